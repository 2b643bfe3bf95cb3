"""REECB1: the WECC generic converter control, which turns power and voltage orders into limited currents.

While the voltage is outside `dip_pu` to `swell_pu` the regulators freeze and only the proportional reactive
injection acts: that is the low-voltage ride-through.
"""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tsa_engine.compiled import inlined
from tsa_engine.simulation.lanes import Phasor, Real, conj, maximum, minimum, spread, sqrt, where
from tsa_engine.simulation.models.base import Model, Nameplate, equation, require, require_positive
from tsa_engine.simulation.models.blocks import clip, deadband, lag, limited_lag, limited_pi, magnitude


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


def derive(p: Parameters, _nameplate: Nameplate) -> Parameters:
    require(p.remote_bus == 0, "control of a remote bus is not supported")
    require_positive(p, "i_max_pu")
    require_positive(p, "trv_s", "tp_s", "tiq_s", "tpord_s", or_zero=True)
    require(p.band_low_pu <= 0 <= p.band_high_pu, "its deadband must include zero")
    return p


@inlined
def injection(p: Parameters, error_pu: Real) -> Real:
    return clip(
        p.kqv * deadband(error_pu, p.band_low_pu, p.band_high_pu), p.injection_min_pu, p.injection_max_pu
    )


def start(p: Parameters, known: Mapping[str, Phasor]) -> dict[str, Real]:
    vm, power = abs(known["v_pu"]), known["v_pu"] * conj(known["i_pu"])
    v_ref = p.v_ref0_pu or vm
    iq = known["iq_order_pu"] - injection(p, v_ref - vm)
    q_ref = power.imag if p.has_voltage_loop else iq * vm
    return {
        "v_sensed_pu": vm,
        "p_sensed_pu": power.real,
        "q_integral_pu": vm,
        "iq_held_pu": iq,
        "p_order_pu": known["ip_order_pu"] * vm,
        "p_ref_pu": known["ip_order_pu"] * vm,
        "q_ref_pu": q_ref,
        "q_to_p": q_ref / maximum(power.real, 1e-9),
        "v_hold_pu": vm,
        "v_ref_pu": v_ref,
    }


@equation(
    *("ip_order_pu", "iq_order_pu", "q_integral_pu", "iq_held_pu", "p_order_pu"),
    *("d_v_sensed_pu", "d_p_sensed_pu", "d_q_integral_pu", "d_iq_held_pu", "d_p_order_pu"),
)
def control(
    p: Parameters,
    v_pu: Phasor,
    source_pu: Phasor,
    v_sensed_pu: Real,
    p_sensed_pu: Real,
    q_integral_pu: Real,
    iq_held_pu: Real,
    p_order_pu: Real,
    p_ref_pu: Real,
    q_ref_pu: Real,
    q_to_p: Real,
    v_hold_pu: Real,
    v_ref_pu: Real,
) -> tuple[Real, ...]:
    vm, power = magnitude(v_pu), v_pu * conj(source_pu)
    free = where((vm < p.dip_pu) | (vm > p.swell_pu), 0.0, 1.0)
    sensed, d_sensed = lag(v_sensed_pu, vm, p.trv_s)
    p_sensed, d_p_sensed = lag(p_sensed_pu, power.real, p.tp_s)
    divisor = maximum(sensed, 0.01)

    p_order, d_p_order = limited_lag(p_order_pu, p_ref_pu, p.tpord_s, p.p_min_pu, p.p_max_pu)
    d_p_order = clip(d_p_order, p.p_fall_pu_s, p.p_rise_pu_s)
    ip = clip(p_order / divisor, 0.0, p.i_max_pu)
    iq_max = sqrt(maximum(p.i_max_pu**2 - ip * ip, 0.0)) if p.active_first else spread(p.i_max_pu)

    q_wanted = q_to_p * maximum(p_sensed, 1e-9) if p.holds_power_factor else q_ref_pu
    v_wanted, q_integral, d_q_integral = clip(v_hold_pu, p.v_min_pu, p.v_max_pu), q_integral_pu, spread(0.0)
    if p.has_voltage_loop and p.has_q_loop:
        q_error = clip(q_wanted, p.q_min_pu, p.q_max_pu) - power.imag
        v_wanted, q_integral, d_q_integral = limited_pi(
            q_integral, q_error, p.kqp, p.kqi, p.v_min_pu, p.v_max_pu
        )
    if p.has_voltage_loop:
        iq, iq_held, d_iq_held = limited_pi(iq_held_pu, v_wanted - sensed, p.kvp, p.kvi, -iq_max, iq_max)
    else:
        iq_held, d_iq_held = lag(iq_held_pu, q_wanted / divisor, p.tiq_s)
        iq = iq_held
    iq = clip(iq + injection(p, v_ref_pu - sensed), -iq_max, iq_max)
    ip = minimum(ip, sqrt(maximum(p.i_max_pu**2 - iq * iq, 0.0)))
    return (
        ip,
        iq,
        q_integral,
        iq_held,
        p_order,
        d_sensed,
        d_p_sensed,
        free * d_q_integral,
        free * d_iq_held,
        free * d_p_order,
    )


MODEL = Model("REECB1", "converter control", Parameters, derive, start, (control,))
