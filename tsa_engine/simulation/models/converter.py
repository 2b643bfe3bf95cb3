"""REGCA1: the WECC generic grid-following converter, a current source aligned with its terminal voltage.

Active current falls away at low voltage, which is what lets a bolted fault beside it solve.
"""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import (
    Known,
    Model,
    Phasor,
    Real,
    Site,
    equation,
    indispensable,
    require,
    require_positive,
)
from tsa_engine.simulation.models.blocks import Blocks
from tsa_engine.simulation.models.curves import clip
from tsa_engine.simulation.tracing import phasor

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


def derive(p: Parameters, _site: Site) -> Parameters:
    require_positive(p, "filter_s", "high_voltage_gain", or_zero=True)
    require(p.recovery_pu_s > 0, "Rrpwr would never let its active current recover", recovery_pu_s=10.0)
    require(
        p.iq_fall_pu_s < 0 < p.iq_rise_pu_s,
        "Iqrmax or Iqrmin would never let its reactive current recover",
        iq_rise_pu_s=abs(p.iq_rise_pu_s) or 999.0,
        iq_fall_pu_s=-abs(p.iq_fall_pu_s) or -999.0,
    )
    require(
        not p.use_power_limit or p.limit_zero_pu < p.limit_knee_pu,
        "Zerox is not below Brkpt",
        use_power_limit=0,
    )
    require(
        p.no_active_pu < p.full_active_pu, "Lvpnt0 is not below Lvpnt1", no_active_pu=0.4, full_active_pu=0.8
    )
    return indispensable(p, tg_s=0.02)


def _active_share(p: Parameters, vm_pu: Real) -> Real:
    return clip((vm_pu - p.no_active_pu) / (p.full_active_pu - p.no_active_pu), 0.0, 1.0)


def _shed_reactive(p: Parameters, vm_pu: Real) -> Real:
    return p.high_voltage_gain * np.maximum(vm_pu - p.high_voltage_pu, 0.0)


def start(p: Parameters, known: Known) -> dict[str, Real]:
    vm, power = known["vm_pu"], known["s_pu"]
    ip = power.real / vm / np.maximum(_active_share(p, vm), 1e-6)
    iq = power.imag / vm + _shed_reactive(p, vm)
    return {"ip_pu": ip, "iq_pu": iq, "ip_order_pu": ip, "iq_order_pu": iq, "iq_start_pu": iq}


@equation("source_pu")
def source(p: Parameters, b: Blocks, v_pu: Phasor) -> tuple[Phasor]:
    vm = abs(v_pu)
    reactive = np.maximum(b.state("iq_pu") - _shed_reactive(p, vm), p.least_iq_pu)
    return (phasor(b.state("ip_pu") * _active_share(p, vm), -reactive) * v_pu / np.maximum(vm, _NO_ANGLE_PU),)


@equation()
def converter(
    p: Parameters, b: Blocks, vm_pu: Real, ip_order_pu: Real, iq_order_pu: Real, iq_start_pu: Real
) -> None:
    ceiling: Real = math.inf
    if p.use_power_limit:
        filtered = b.lag(vm_pu, p.filter_s)
        ramp = np.maximum(filtered - p.limit_zero_pu, 0.0) / (p.limit_knee_pu - p.limit_zero_pu)
        ceiling = np.where(filtered < p.limit_knee_pu, p.limit_at_knee_pu * ramp, math.inf)
    ip_rate = (ip_order_pu - b.state("ip_pu", high=ceiling)) / p.tg_s
    b.rates["ip_pu"] = b.limit(ip_rate, -math.inf, p.recovery_pu_s)
    # Only the rate towards the side on which the converter started is limited.
    iq_rate = (iq_order_pu - b.state("iq_pu")) / p.tg_s
    b.rates["iq_pu"] = np.where(
        iq_start_pu > 0.0,
        b.limit(iq_rate, -math.inf, p.iq_rise_pu_s),
        b.limit(iq_rate, p.iq_fall_pu_s, math.inf),
    )


MODELS = (
    Model(
        "REGCA1",
        "machine",
        Parameters,
        derive,
        start,
        (converter,),
        source=source,
        limits=(("least_iq_pu", ""),),
    ),
)
