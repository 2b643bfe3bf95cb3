"""Power system stabilisers with one input: IEEEST and STAB1. Their output `vs_pu` goes to the exciter."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
from numpy.polynomial import polynomial

from tsa_engine.simulation.models.base import (
    NEGLIGIBLE_S,
    Known,
    Model,
    Phasor,
    Real,
    Site,
    equation,
    require,
    require_positive,
)
from tsa_engine.simulation.models.blocks import DERIVATIVE_FILTER_S, Blocks

SPEED, FREQUENCY, POWER, ACCELERATING_POWER, VOLTAGE, VOLTAGE_RATE = range(1, 7)


class Ieeest(NamedTuple):
    input_code: float
    remote_bus: float
    a1: float
    a2: float
    a3: float
    a4: float
    a5: float
    a6: float
    t1_s: float
    t2_s: float
    t3_s: float
    t4_s: float
    t5_s: float
    t6_s: float
    ks: float
    vs_max_pu: float
    vs_min_pu: float
    cut_out_above_pu: float  # of terminal voltage; 0: never
    cut_out_below_pu: float
    f_hz: float = 0.0
    numerator: tuple[float, ...] = ()  # of the filter; empty if there is none
    denominator: tuple[float, ...] = ()


def _factor(first: float, second: float) -> np.ndarray:
    """1 + first s + second s^2, without the terms that only matter within a negligible time."""
    if abs(second) >= NEGLIGIBLE_S * max(abs(first), NEGLIGIBLE_S):
        return np.array([1.0, first, second])
    return np.array([1.0, first] if abs(first) >= NEGLIGIBLE_S else [1.0])


def derive_ieeest(p: Ieeest, site: Site) -> Ieeest:
    require(p.input_code in range(1, 7), "its input code is not one of 1 to 6")
    require_positive(p, "a1", "a2", "a3", "a4", "t2_s", "t4_s", "t6_s", or_zero=True)
    require(p.t6_s > 0 or p.t5_s == 0, "its washout has no time constant")
    numerator, denominator = _factor(p.a5, p.a6), polynomial.polymul(_factor(p.a1, p.a2), _factor(p.a3, p.a4))
    if len(denominator) > 1:
        require(len(numerator) <= len(denominator), "its filter has more zeros than poles", a6=0.0)
        p = p._replace(numerator=tuple(numerator.tolist()), denominator=tuple(denominator.tolist()))
    return p._replace(f_hz=site.grid.f_hz)


def start_ieeest(p: Ieeest, known: Known) -> dict[str, Real]:
    v_pu = known.get("remote_v_pu", known["v_pu"])
    power = known["s_pu"].real
    at_rest = {POWER: power, ACCELERATING_POWER: known["pm_pu"] - power, VOLTAGE: abs(v_pu)}
    return {"input_at_rest": at_rest.get(int(p.input_code), 0.0), "bus_angle_rad": np.angle(v_pu)}


@equation("vs_pu")
def ieeest(
    p: Ieeest,
    b: Blocks,
    v_pu: Phasor,
    vm_pu: Real,
    s_pu: Phasor,
    pm_pu: Real,
    input_at_rest: Real,
    remote_v_pu: Phasor = None,
) -> tuple[Real]:
    measured_pu = v_pu if remote_v_pu is None else remote_v_pu
    inputs = {
        SPEED: lambda: b.state("dw_pu"),
        FREQUENCY: lambda: b.frequency("bus_angle_rad", measured_pu, p.f_hz),
        POWER: lambda: s_pu.real,
        ACCELERATING_POWER: lambda: pm_pu - s_pu.real,
        VOLTAGE: lambda: abs(measured_pu),
        VOLTAGE_RATE: lambda: b.washout(abs(measured_pu), 1.0, DERIVATIVE_FILTER_S),
    }
    signal = inputs[int(p.input_code)]() - input_at_rest
    if p.denominator:
        signal = b.transfer(signal, p.numerator, p.denominator)
    signal = p.ks * b.lead_lag(b.lead_lag(signal, p.t1_s, p.t2_s), p.t3_s, p.t4_s)
    # With T5 = 0 the washout's numerator is 1.
    vs = b.limit(
        b.washout(signal, p.t5_s, p.t6_s) if p.t5_s else b.lag(signal, p.t6_s), p.vs_min_pu, p.vs_max_pu
    )
    if p.cut_out_above_pu:
        vs = np.where(vm_pu > p.cut_out_above_pu, 0.0, vs)
    return (np.where(vm_pu < p.cut_out_below_pu, 0.0, vs) if p.cut_out_below_pu else vs,)


class Stab1(NamedTuple):
    gain: float  # K / T
    t_s: float
    first_ratio: float  # T1 / T3
    t3_s: float
    second_ratio: float  # T2 / T4
    t4_s: float
    vs_max_pu: float


def derive_stab1(p: Stab1, _site: Site) -> Stab1:
    require_positive(p, "t_s")
    require_positive(p, "t3_s", "t4_s", "vs_max_pu", or_zero=True)
    return p


@equation("vs_pu")
def stab1(p: Stab1, b: Blocks) -> tuple[Real]:
    signal = b.lead_lag(b.washout(b.state("dw_pu"), p.gain * p.t_s, p.t_s), p.first_ratio * p.t3_s, p.t3_s)
    return (b.limit(b.lead_lag(signal, p.second_ratio * p.t4_s, p.t4_s), -p.vs_max_pu, p.vs_max_pu),)


MODELS = (
    Model(
        "IEEEST",
        "stabiliser",
        Ieeest,
        derive_ieeest,
        start_ieeest,
        (ieeest,),
        links=lambda p, site: (
            site.remote_voltage(p.remote_bus) if p.input_code in (FREQUENCY, VOLTAGE, VOLTAGE_RATE) else {}
        ),
        limits=(("vs_min_pu", "vs_max_pu"),),
    ),
    Model("STAB1", "stabiliser", Stab1, derive_stab1, lambda _p, _known: {}, (stab1,)),
)
