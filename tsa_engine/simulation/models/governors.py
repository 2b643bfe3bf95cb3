"""Turbines and their governors: TGOV1, IEEEG1 and IEESGO for steam, GAST for gas, HYGOV for water."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from tsa_engine.simulation.models.base import (
    Known,
    Model,
    Real,
    Site,
    equation,
    indispensable,
    require,
    require_positive,
)
from tsa_engine.simulation.models.blocks import Blocks

_SHUT_PU = 1e-4  # added to gate and flow, so that a shut gate has a head
_QUICKEST_WATER_S = 0.04  # the water's time constant, TW times the gate, would vanish as the gate shuts


def start_at_order(_p: object, known: Known) -> dict[str, Real]:
    return {"p_ref_pu": known["pm_pu"]}


class Tgov1(NamedTuple):
    droop_pu: float
    t1_s: float
    valve_max_pu: float
    valve_min_pu: float
    t2_s: float
    t3_s: float
    dt_pu: float


def derive_tgov1(p: Tgov1, _site: Site) -> Tgov1:
    require_positive(p, "droop_pu")
    require_positive(p, "t1_s", "t3_s", or_zero=True)
    return p


@equation("pm_pu")
def tgov1(p: Tgov1, b: Blocks, p_ref_pu: Real) -> tuple[Real]:
    dw = b.state("dw_pu")
    valve = b.lag(p_ref_pu - dw / p.droop_pu, p.t1_s, p.valve_min_pu, p.valve_max_pu)
    return (b.lead_lag(valve, p.t2_s, p.t3_s) - p.dt_pu * dw,)


class Ieeeg1(NamedTuple):
    """K1, K3, K5 and K7 drive this machine. The others drive a cross-compound unit's second machine."""

    second_bus: float
    second_id: float | str
    gain: float
    t1_s: float
    t2_s: float
    t3_s: float
    opening_pu_s: float
    closing_pu_s: float
    valve_max_pu: float
    valve_min_pu: float
    t4_s: float
    k1: float
    k2: float
    t5_s: float
    k3: float
    k4: float
    t6_s: float
    k5: float
    k6: float
    t7_s: float
    k7: float
    k8: float

    @property
    def shares(self) -> tuple[float, ...]:
        return self.k1, self.k3, self.k5, self.k7

    def on_second_shaft(self, to_its_base: float) -> Ieeeg1:
        """The same governor as the second machine sees it."""
        k1, k3, k5, k7 = (k * to_its_base for k in (self.k2, self.k4, self.k6, self.k8))
        require(k1 + k3 + k5 + k7 > 0, "it gives its second machine no power", second_bus=0)
        return self._replace(second_bus=0, k1=k1, k3=k3, k5=k5, k7=k7)


def derive_ieeeg1(p: Ieeeg1, _site: Site) -> Ieeeg1:
    require_positive(p, "gain", "t1_s", "t4_s", "t5_s", "t6_s", "t7_s", or_zero=True)
    require(sum(p.shares) > 0, "K1, K3, K5 and K7 give its machine no power")
    require(p.closing_pu_s <= 0, "its closing rate is positive", closing_pu_s=-p.closing_pu_s)
    require_positive(p, "opening_pu_s", or_zero=True)
    return indispensable(p, t3_s=0.02)


def start_ieeeg1(p: Ieeeg1, known: Known) -> dict[str, Real]:
    return {"p_ref_pu": known["pm_pu"] / sum(p.shares)}


@equation("pm_pu")
def ieeeg1(p: Ieeeg1, b: Blocks, p_ref_pu: Real, governed_dw_pu: Real = None) -> tuple[Real]:
    dw = b.state("dw_pu") if governed_dw_pu is None else governed_dw_pu
    order = p_ref_pu - p.gain * b.lead_lag(dw, p.t2_s, p.t1_s)
    steam = b.lag(
        order,
        p.t3_s,
        p.valve_min_pu,
        p.valve_max_pu,
        lambda rate: b.limit(rate, p.closing_pu_s, p.opening_pu_s),
    )
    pm: Real = 0.0
    for stage, t_s in enumerate((p.t4_s, p.t5_s, p.t6_s, p.t7_s)):
        if any(p.shares[stage:]):
            steam = b.lag(steam, t_s)
            pm = pm + p.shares[stage] * steam
    return (pm,)


class Ieesgo(NamedTuple):
    t1_s: float
    t2_s: float
    t3_s: float
    t4_s: float
    t5_s: float
    t6_s: float
    gain: float
    k2: float
    k3: float
    valve_max_pu: float
    valve_min_pu: float


def derive_ieesgo(p: Ieesgo, _site: Site) -> Ieesgo:
    require_positive(p, "gain", "t1_s", "t3_s", "t4_s", "t5_s", "t6_s", or_zero=True)
    return p


@equation("pm_pu")
def ieesgo(p: Ieesgo, b: Blocks, p_ref_pu: Real) -> tuple[Real]:
    short_s, long_s = sorted((p.t1_s, p.t3_s))
    relief = p.gain * b.lead_lag(b.lag(b.state("dw_pu"), short_s), p.t2_s, long_s)
    high = b.lag(b.limit(p_ref_pu - relief, p.valve_min_pu, p.valve_max_pu), p.t4_s)
    middle = b.lag(p.k2 * high, p.t5_s)
    return ((1 - p.k2) * high + (1 - p.k3) * middle + b.lag(p.k3 * middle, p.t6_s),)


class Gast(NamedTuple):
    droop_pu: float
    t1_s: float
    t2_s: float
    t3_s: float
    load_limit_pu: float  # AT
    kt: float
    valve_max_pu: float
    valve_min_pu: float
    dt_pu: float


def derive_gast(p: Gast, _site: Site) -> Gast:
    require_positive(p, "droop_pu")
    require_positive(p, "t1_s", "t2_s", "kt", or_zero=True)
    return indispensable(p, t3_s=0.02)


def start_gast(_p: Gast, known: Known) -> dict[str, Real]:
    return dict.fromkeys(("p_ref_pu", "exhaust_pu"), known["pm_pu"])


@equation("pm_pu")
def gast(p: Gast, b: Blocks, p_ref_pu: Real) -> tuple[Real]:
    dw, exhaust = b.state("dw_pu"), b.state("exhaust_pu")
    order = np.minimum(p_ref_pu - dw / p.droop_pu, p.load_limit_pu + p.kt * (p.load_limit_pu - exhaust))
    fuel = b.lag(b.lag(order, p.t1_s, p.valve_min_pu, p.valve_max_pu), p.t2_s)
    b.rates["exhaust_pu"] = (fuel - exhaust) / p.t3_s
    return (fuel - p.dt_pu * dw,)


class Hygov(NamedTuple):
    droop_pu: float
    temporary_droop_pu: float
    tr_s: float
    tf_s: float
    tg_s: float
    gate_speed_pu_s: float
    valve_max_pu: float
    valve_min_pu: float
    tw_s: float
    turbine_gain: float
    dt_pu: float
    no_load_flow_pu: float


def derive_hygov(p: Hygov, _site: Site) -> Hygov:
    require_positive(p, "temporary_droop_pu", "tr_s", "turbine_gain")
    require_positive(p, "droop_pu", "tg_s", "gate_speed_pu_s", or_zero=True)
    return indispensable(p, tf_s=0.02, tw_s=0.1)


def start_hygov(p: Hygov, known: Known) -> dict[str, Real]:
    flow = known["pm_pu"] / p.turbine_gain + p.no_load_flow_pu
    return {"speed_error_pu": 0.0, "gate_order_pu": flow, "flow_pu": flow, "gate_ref_pu": flow}


@equation("pm_pu")
def hygov(p: Hygov, b: Blocks, gate_ref_pu: Real) -> tuple[Real]:
    dw, error, flow = b.state("dw_pu"), b.state("speed_error_pu"), b.state("flow_pu")
    order = b.state("gate_order_pu", p.valve_min_pu, p.valve_max_pu)
    b.rates["speed_error_pu"] = change = (p.droop_pu * (gate_ref_pu - order) - dw - error) / p.tf_s
    speed = (change + error / p.tr_s) / p.temporary_droop_pu
    b.rates["gate_order_pu"] = b.limit(speed, -p.gate_speed_pu_s, p.gate_speed_pu_s)
    gate = np.maximum(b.lag(order, p.tg_s), 0.0)
    velocity = np.maximum(flow + _SHUT_PU, 0.0) / (gate + _SHUT_PU)
    head = velocity * velocity
    b.rates["flow_pu"] = (1.0 - head) * np.minimum((gate + _SHUT_PU) / _QUICKEST_WATER_S, 1 / p.tw_s)
    return (p.turbine_gain * head * (flow - p.no_load_flow_pu) - p.dt_pu * gate * dw,)


_VALVE = (("valve_min_pu", "valve_max_pu"),)
MODELS = (
    Model("TGOV1", "governor", Tgov1, derive_tgov1, start_at_order, (tgov1,), limits=_VALVE),
    Model("IEEEG1", "governor", Ieeeg1, derive_ieeeg1, start_ieeeg1, (ieeeg1,), limits=_VALVE),
    Model("IEESGO", "governor", Ieesgo, derive_ieesgo, start_at_order, (ieesgo,), limits=_VALVE),
    Model(
        "GAST", "governor", Gast, derive_gast, start_gast, (gast,), limits=(*_VALVE, ("", "load_limit_pu"))
    ),
    Model("HYGOV", "governor", Hygov, derive_hygov, start_hygov, (hygov,), limits=_VALVE),
)
