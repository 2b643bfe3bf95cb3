"""REGCA1: the WECC generic grid-following converter, a current source aligned with its terminal voltage.

Active current falls away at low voltage, which is what lets a bolted fault beside it solve.
"""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import NamedTuple

from tsa_engine.compiled import inlined
from tsa_engine.simulation.lanes import Phasor, Real, conj, maximum, minimum, phasor, where
from tsa_engine.simulation.models.base import Model, Nameplate, equation, require, require_positive
from tsa_engine.simulation.models.blocks import clip, lag, magnitude

_NO_ANGLE_PU = 0.01  # under this voltage there is nothing to follow, and the current fades


class Parameters(NamedTuple):
    use_power_limit: float  # Lvplsw
    tg_s: float
    recovery_pu_s: float  # Rrpwr
    limit_knee_pu: float  # Brkpt
    limit_zero_pu: float  # Zerox
    limit_at_knee_pu: float  # Lvpl1
    high_voltage_pu: float  # Volim
    full_active_pu: float  # Lvpnt1
    no_active_pu: float  # Lvpnt0
    least_iq_pu: float  # Iolim
    filter_s: float
    high_voltage_gain: float
    iq_rise_pu_s: float
    iq_fall_pu_s: float
    acceleration: float  # of PSS/E's network solution; unused
    g_pu: float = 0.0
    b_pu: float = 0.0


def derive(p: Parameters, _nameplate: Nameplate) -> Parameters:
    require_positive(p, "tg_s", "recovery_pu_s")
    require_positive(p, "filter_s", or_zero=True)
    require(p.limit_zero_pu < p.limit_knee_pu, "Zerox must be below Brkpt")
    require(p.no_active_pu < p.full_active_pu, "Lvpnt0 must be below Lvpnt1")
    return p


@inlined
def active_share(p: Parameters, vm_pu: Real) -> Real:
    return clip((vm_pu - p.no_active_pu) / (p.full_active_pu - p.no_active_pu), 0.0, 1.0)


@inlined
def shed_reactive(p: Parameters, vm_pu: Real) -> Real:
    return p.high_voltage_gain * maximum(vm_pu - p.high_voltage_pu, 0.0)


def start(p: Parameters, known: Mapping[str, Phasor]) -> dict[str, Real]:
    vm, power = abs(known["v_pu"]), known["v_pu"] * conj(known["i_pu"])
    ip = power.real / vm / maximum(active_share(p, vm), 1e-6)
    iq = power.imag / vm + shed_reactive(p, vm)
    return {
        "ip_pu": ip,
        "iq_pu": iq,
        "v_filtered_pu": vm,
        "ip_order_pu": ip,
        "iq_order_pu": iq,
        "iq_start_pu": iq,
    }


@equation("source_pu")
def source(p: Parameters, v_pu: Phasor, ip_pu: Real, iq_pu: Real) -> tuple[Phasor, ...]:
    vm = magnitude(v_pu)
    current = phasor(ip_pu * active_share(p, vm), -maximum(iq_pu - shed_reactive(p, vm), p.least_iq_pu))
    return (current * v_pu / maximum(vm, _NO_ANGLE_PU),)


@equation("ip_pu", "d_ip_pu", "d_iq_pu", "d_v_filtered_pu")
def converter(
    p: Parameters,
    v_pu: Phasor,
    ip_pu: Real,
    iq_pu: Real,
    v_filtered_pu: Real,
    ip_order_pu: Real,
    iq_order_pu: Real,
    iq_start_pu: Real,
) -> tuple[Real, ...]:
    filtered, d_filtered = lag(v_filtered_pu, magnitude(v_pu), p.filter_s)
    ip = ip_pu
    if p.use_power_limit:
        ramp = maximum(filtered - p.limit_zero_pu, 0.0) / (p.limit_knee_pu - p.limit_zero_pu)
        ip = minimum(ip, where(filtered < p.limit_knee_pu, p.limit_at_knee_pu * ramp, math.inf))
    d_ip = minimum(lag(ip, ip_order_pu, p.tg_s)[1], p.recovery_pu_s)
    # Only the rate towards the side on which the converter started is limited.
    d_iq = lag(iq_pu, iq_order_pu, p.tg_s)[1]
    d_iq = where(iq_start_pu > 0.0, minimum(d_iq, p.iq_rise_pu_s), maximum(d_iq, p.iq_fall_pu_s))
    return ip, d_ip, d_iq, d_filtered


MODEL = Model("REGCA1", "machine", Parameters, derive, start, (converter,), source)
