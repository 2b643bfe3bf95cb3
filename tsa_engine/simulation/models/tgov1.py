"""TGOV1: a steam turbine with a droop governor, a valve with limits and a reheater."""

from __future__ import annotations

from collections.abc import Mapping
from typing import NamedTuple

from tsa_engine.simulation.lanes import Real
from tsa_engine.simulation.models.base import Model, Nameplate, equation, require, require_positive
from tsa_engine.simulation.models.blocks import lead_lag, limited_lag


class Parameters(NamedTuple):
    droop_pu: float
    t1_s: float
    valve_max_pu: float
    valve_min_pu: float
    t2_s: float
    t3_s: float
    dt_pu: float


def derive(p: Parameters, _nameplate: Nameplate) -> Parameters:
    require_positive(p, "droop_pu")
    require_positive(p, "t1_s", "t3_s", or_zero=True)
    require(p.t3_s > 0 or p.t2_s == 0, "t3_s must be positive where t2_s is not zero")
    require(p.valve_min_pu <= p.valve_max_pu, "valve_min_pu must not be above valve_max_pu")
    return p


def start(_p: Parameters, known: Mapping[str, Real]) -> dict[str, Real]:
    return dict.fromkeys(("valve_pu", "reheat_pu", "p_ref_pu"), known["pm_pu"])


@equation("pm_pu", "valve_pu", "d_valve_pu", "d_reheat_pu")
def turbine(p: Parameters, dw_pu: Real, p_ref_pu: Real, valve_pu: Real, reheat_pu: Real) -> tuple[Real, ...]:
    valve, d_valve = limited_lag(
        valve_pu, p_ref_pu - dw_pu / p.droop_pu, p.t1_s, p.valve_min_pu, p.valve_max_pu
    )
    steam, d_reheat = lead_lag(reheat_pu, valve, p.t2_s, p.t3_s)
    return steam - p.dt_pu * dw_pu, valve, d_valve, d_reheat


MODEL = Model("TGOV1", "governor", Parameters, derive, start, (turbine,))
