"""Single faults on operating points, and their simulated labels: the cases of the post-fault methods."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.grid.admittance import largest_island
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.faults import Faults, branches_after, opens_branch
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

FAULTS_A_POINT = 8
_UPRATED_LIMITS = ("valve_max_pu", "vr_max_pu")


@dataclass(frozen=True, eq=False)
class Cases:
    """Faults along lines, each cleared by opening its line, that leave the grid in one piece."""

    study: Study
    starts: Starts
    faults: Faults


def random_cases(
    study: Study, points: OperatingPoints, rng: np.random.Generator, clearing_s: tuple[float, float]
) -> Cases:
    """Up to `FAULTS_A_POINT` on each point, anywhere on any line, lasting any time in the range."""
    count = FAULTS_A_POINT * len(points)
    lines = (study.grid.branches.is_line & study.grid.branches.in_service).nonzero()[0]
    if not len(lines):
        raise InputError(f"{study.grid.name} has no line in service, so there is no fault to learn from.")
    branch = rng.choice(lines, count)
    point = np.arange(count) // FAULTS_A_POINT
    return _possible(study, points, point, branch, rng.random(count), rng.uniform(*clearing_s, count))


def uprated(study: Study, factor: float) -> Study:
    """The study with its machines' output, valve and regulator limits raised, for loads that need it."""
    grid = study.grid
    units = replace(grid.units, p_max_mw=grid.units.p_max_mw * np.where(grid.units.is_wind, 1, factor))
    dynamics = []
    for record in grid.dynamics:
        fields = zip(MODELS[record.model].fields, record.values, strict=True)
        values = tuple(float(value) * factor if name in _UPRATED_LIMITS else value for name, value in fields)
        dynamics.append(replace(record, values=values))
    return Study(replace(grid, units=units, dynamics=tuple(dynamics)), study.contingencies, study.settings)


def grid_of_cases(
    study: Study, load_levels: Sequence[float], positions: Sequence[float], clearing_s: Sequence[float]
) -> Cases:
    """Every combination on every line, as the papers lay theirs out. Machines follow the load, `uprated`."""
    study = uprated(study, max(1.0, *load_levels))
    grid, levels = study.grid, np.array(load_levels)[:, None]
    points = OperatingPoints.base(grid, len(levels))
    points.load_p_mw[:] *= levels
    points.load_q_mvar[:] *= levels
    points.unit_p_mw[:] *= np.where(grid.units.is_wind, np.minimum(levels, 1), levels)
    balance(grid, points, np.ones_like(points.unit_on))
    combinations = product(range(len(points)), grid.branches.is_line.nonzero()[0], positions, clearing_s)
    return _possible(study, points, *map(np.array, zip(*combinations, strict=True)))


def _possible(
    study: Study,
    points: OperatingPoints,
    point: np.ndarray,
    branch: np.ndarray,
    position: np.ndarray,
    clearing_s: np.ndarray,
) -> Cases:
    grid = study.grid
    flow = solve_power_flow(grid, points)
    starts = study.system.start(points, flow)
    faults = Faults(point, grid.branches.from_bus[branch], branch, position, clearing_s)
    inside = largest_island(grid, branches_after(faults, points.branch_on))
    whole = (inside | ~starts.occupied[point]).all(axis=1)
    steady = flow.solved & ~starts.beyond_limit.any(axis=1)
    return Cases(study, starts, faults[whole & steady[point] & opens_branch(faults, points.branch_on)])


def label_cases(cases: Cases, features: pd.DataFrame, horizon_s: float | None = None) -> pd.DataFrame:
    """Put the outcome beside each case's features. A run that fails has no label, and its row is left out."""
    study, faults = cases.study, cases.faults
    search = CctSearch(study.system, cases.starts, faults, horizon_s or study.settings.horizon_s)
    run = search.simulate(faults)
    outcomes = {
        "label": np.where(run.lost, "unstable", "stable"),
        "operating_point": faults.point,
        "case_branch": faults.branch,
        "case_position": faults.position,
        "case_clearing_s": faults.clearing_s,
        "case_peak_spread_deg": run.peak_spread_deg,
        "case_lost_at_s": run.lost_at_s,
    }
    return pd.concat([features, pd.DataFrame(outcomes)], axis=1)[~run.failed].reset_index(drop=True)


def contingency_of(grid: Grid, branch: int, position: float, clearing_s: float) -> Contingency:
    """The contingency behind a row's `case_` columns."""
    from_bus, to_bus = grid.buses.number[
        [grid.branches.from_bus[branch], grid.branches.to_bus[branch]]
    ].tolist()
    circuit = grid.branch_labels[branch].partition("/")[2] or None
    return Contingency(from_bus, from_bus, to_bus, circuit, position, clearing_s)
