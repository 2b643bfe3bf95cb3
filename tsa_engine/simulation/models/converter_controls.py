"""REECA1 and REECB1: the WECC generic converter controls, which turn orders into limited currents.

While the voltage is outside `dip_pu` to `swell_pu` the regulators freeze and the proportional reactive
injection acts: that is the low-voltage ride-through. REECB1 injects at all times. REECA1 does so only in a
dip, may hold its currents after one, and has current limits that depend on the voltage.
"""

from __future__ import annotations

from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import (
    Known,
    Model,
    Phasor,
    Real,
    Site,
    equation,
    require,
    require_positive,
)
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import interpolate


class Parameters(NamedTuple):
    remote_bus: float
    holds_power_factor: float  # PFFLAG
    has_q_loop: float  # VFLAG
    has_voltage_loop: float  # QFLAG
    active_first: float  # PQFLAG
    dip_pu: float
    swell_pu: float
    trv_s: float
    band_low_pu: float
    band_high_pu: float
    kqv: float
    injection_max_pu: float
    injection_min_pu: float
    v_ref0_pu: float  # 0: the starting voltage
    tp_s: float
    q_max_pu: float
    q_min_pu: float
    v_max_pu: float
    v_min_pu: float
    kqp: float
    kqi: float
    kvp: float
    kvi: float
    tiq_s: float
    p_rise_pu_s: float
    p_fall_pu_s: float
    p_max_pu: float
    p_min_pu: float
    i_max_pu: float
    tpord_s: float
    # REECA1's own.
    injects_in_dips_only: bool = False
    follows_speed: float = 0.0  # PFLAG; unused, since no drive train is modelled and so the speed is 1
    held_iq_pu: float = 0.0  # Iqfrz
    iq_hold_s: float = 0.0  # Thld: after a dip, inject Iqfrz this long; if negative, go on as in the dip
    ip_hold_s: float = 0.0  # Thld2: after a dip, keep its limit on active current this long
    v_bias_pu: float = 0.0  # unused: it cancels against the order that the start works out
    vq1: float = 0.0
    iq1: float = 0.0
    vq2: float = 0.0
    iq2: float = 0.0
    vq3: float = 0.0
    iq3: float = 0.0
    vq4: float = 0.0
    iq4: float = 0.0
    vp1: float = 0.0
    ip1: float = 0.0
    vp2: float = 0.0
    ip2: float = 0.0
    vp3: float = 0.0
    ip3: float = 0.0
    vp4: float = 0.0
    ip4: float = 0.0

    @property
    def takes_voltage_order(self) -> bool:
        return bool(self.has_voltage_loop and not self.has_q_loop)

    def table(self, axis: str) -> list[tuple[float, float]]:
        """The limit of current against voltage on axis `p` or `q`. Later pairs of zeros are unused."""
        first, *rest = ((getattr(self, f"v{axis}{k}"), getattr(self, f"i{axis}{k}")) for k in range(1, 5))
        points = [first, *takewhile(any, rest)]
        return points if any(current for _, current in points) else []


def derive(p: Parameters, _site: Site) -> Parameters:
    require_positive(p, "i_max_pu")
    require_positive(p, "trv_s", "tp_s", "tiq_s", "tpord_s", "ip_hold_s", or_zero=True)
    require(
        p.band_low_pu <= 0 <= p.band_high_pu,
        "its deadband does not include zero",
        band_low_pu=-abs(p.band_low_pu),
        band_high_pu=abs(p.band_high_pu),
    )
    require(p.p_fall_pu_s <= 0, "dPmin is positive", p_fall_pu_s=-p.p_fall_pu_s)
    for axis in "pq":
        require(
            all(a[0] <= b[0] for a, b in pairwise(p.table(axis))), "the voltages of a VDL table do not rise"
        )
    return p


def _injection(p: Parameters, b: Blocks, error_pu: Real) -> Real:
    outside = b.deadband(error_pu, p.band_low_pu, p.band_high_pu)
    return b.limit(p.kqv * outside, p.injection_min_pu, p.injection_max_pu)


def start(p: Parameters, known: Known) -> dict[str, Real]:
    vm, power = abs(known.get("remote_v_pu", known["v_pu"])), known["s_pu"]
    v_ref = p.v_ref0_pu or vm
    injects = (vm < p.dip_pu) | (vm > p.swell_pu) | (not p.injects_in_dips_only)
    iq = known["iq_order_pu"] - injects * _injection(p, Blocks({}), v_ref - vm)
    q_ref = power.imag if p.has_voltage_loop else iq * vm
    return {
        "q_integral_pu": vm,
        "v_integral_pu": iq,
        "p_ref_pu": known["ip_order_pu"] * vm,
        # Where the order is a voltage, it is taken as the change from `v_hold_pu`.
        "q_ref_pu": 0.0 if p.takes_voltage_order else q_ref,
        "q_to_p": q_ref / np.maximum(power.real, 1e-9),
        "v_hold_pu": vm,
        "v_ref_pu": v_ref,
    }


def _ride_through(p: Parameters, b: Blocks, error_pu: Real, in_dip: Any) -> Real:
    injection = _injection(p, b, error_pu)
    if not p.injects_in_dips_only:
        return injection
    after: Real = 0.0
    if p.iq_hold_s:
        after = np.where(
            b.hold(in_dip, abs(p.iq_hold_s)), p.held_iq_pu if p.iq_hold_s > 0 else injection, 0.0
        )
    return np.where(in_dip, injection, after)


def _ceiling(p: Parameters, axis: str, sensed_pu: Real, other_pu: Real = None) -> Real:
    """The most current on one axis, beside what the axis with priority takes."""
    room = p.i_max_pu if other_pu is None else np.sqrt(np.maximum(p.i_max_pu**2 - other_pu * other_pu, 0.0))
    return np.minimum(interpolate(sensed_pu, p.table(axis)), room) if p.table(axis) else room


@equation("ip_order_pu", "iq_order_pu")
def control(
    p: Parameters,
    b: Blocks,
    vm_pu: Real,
    s_pu: Phasor,
    p_ref_pu: Real,
    q_ref_pu: Real,
    q_to_p: Real,
    v_hold_pu: Real,
    v_ref_pu: Real,
    remote_v_pu: Phasor = None,
) -> tuple[Real, ...]:
    vm = vm_pu if remote_v_pu is None else abs(remote_v_pu)
    in_dip = (vm < p.dip_pu) | (vm > p.swell_pu)
    free, sensed = np.where(in_dip, 0.0, 1.0), b.lag(vm, p.trv_s)
    divisor = np.maximum(sensed, 0.01)

    def limit_active(ip_pu: Real, ceiling_pu: Real) -> Real:
        if p.ip_hold_s:
            ceiling_pu = np.where(b.hold(in_dip, p.ip_hold_s), b.sample(ceiling_pu, in_dip), ceiling_pu)
        return b.limit(ip_pu, 0.0, ceiling_pu)

    p_order = b.lag(
        p_ref_pu,
        p.tpord_s,
        p.p_min_pu,
        p.p_max_pu,
        lambda rate: free * b.limit(rate, p.p_fall_pu_s, p.p_rise_pu_s),
    )
    ip = p_order / divisor
    if p.active_first:
        ip = limit_active(ip, _ceiling(p, "p", sensed))
    iq_max = _ceiling(p, "q", sensed, ip if p.active_first else None)

    q_wanted = q_ref_pu
    if p.holds_power_factor and not p.takes_voltage_order:
        q_wanted = q_to_p * np.maximum(b.lag(s_pu.real, p.tp_s), 1e-9)
    if p.has_voltage_loop:
        if p.has_q_loop:
            q_error = b.limit(q_wanted, p.q_min_pu, p.q_max_pu) - s_pu.imag
            v_wanted = b.pi("q_integral_pu", q_error, p.kqp, p.kqi, p.v_min_pu, p.v_max_pu, free)
        else:
            v_wanted = b.limit(v_hold_pu + q_wanted, p.v_min_pu, p.v_max_pu)
        iq = b.pi("v_integral_pu", v_wanted - sensed, p.kvp, p.kvi, -iq_max, iq_max, free)
    else:
        iq = b.lag(q_wanted / divisor, p.tiq_s, restrain=lambda rate: free * rate)
    iq = b.limit(iq + _ride_through(p, b, v_ref_pu - sensed, in_dip), -iq_max, iq_max)
    return ip if p.active_first else limit_active(ip, _ceiling(p, "p", sensed, iq)), iq


_REECA1 = (
    "remote_bus holds_power_factor has_q_loop has_voltage_loop follows_speed active_first dip_pu swell_pu "
    "trv_s band_low_pu band_high_pu kqv injection_max_pu injection_min_pu v_ref0_pu held_iq_pu iq_hold_s "
    "ip_hold_s tp_s q_max_pu q_min_pu v_max_pu v_min_pu kqp kqi kvp kvi v_bias_pu tiq_s p_rise_pu_s "
    "p_fall_pu_s p_max_pu p_min_pu i_max_pu tpord_s vq1 iq1 vq2 iq2 vq3 iq3 vq4 iq4 vp1 ip1 vp2 ip2 vp3 "
    "ip3 vp4 ip4"
)
MODELS = tuple(
    Model(
        name,
        "converter control",
        Parameters,
        derive,
        start,
        (control,),
        layout,
        {"injects_in_dips_only": name == "REECA1"},
        links=lambda p, site: site.remote_voltage(p.remote_bus),
        limits=(*((f"{x}_min_pu", f"{x}_max_pu") for x in ("p", "q", "v", "injection")), ("", "i_max_pu")),
    )
    for name, layout in (("REECA1", _REECA1), ("REECB1", ""))
)
