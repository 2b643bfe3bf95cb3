"""Cutting work into pieces of bounded size, and putting the likeliest trouble in the first."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import numpy as np
from scipy import sparse

from tsa_engine.grid.admittance import admittance_of
from tsa_engine.simulation.lanes import LANES
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

# Work is counted in runs of this many states at the longest step; `ieee39` is about one.
_STATES_A_RUN, _USUAL_STEP_S = 120, 0.02
_RUNS_A_CHUNK = 2400
_LEAST_SLICE, _MOST_SLICE = 2 * LANES, 512
_COLUMNS_A_SOLVE = 256
_FAULTS_A_LINE = 2  # of the hardest faults, for each turn of the gravest lines
_EARTH_PU = 1e-6  # at every bus, in place of a slack


def run_cost(study: Study) -> float:
    """What one fault costs, roughly, against one on the 39-bus grid."""
    return study.system.arrays.state_count / _STATES_A_RUN * _USUAL_STEP_S / study.system.step_s


def list_cost(study: Study) -> float:
    return run_cost(study) * len(study.faults)


def points_a_chunk(study: Study) -> int:
    """How many points to screen together: enough to fill the lanes while their CCTs are searched."""
    by_time = max(_RUNS_A_CHUNK // max(list_cost(study), 1), LANES)
    return int(max(min(by_time, _RUNS_A_CHUNK // max(len(study.faults), 1)), 1))


def is_long(study: Study) -> bool:
    """Whether even one point's contingencies are too many to hold at once."""
    return len(study.faults) > 2 * _MOST_SLICE


def part_of(study: Study, rows: np.ndarray) -> Study:
    return Study(study.grid, [study.contingencies[row] for row in rows], study.settings)


def faults_a_slice(study: Study) -> int:
    """Some seconds' work on one point."""
    return int(np.clip(_RUNS_A_CHUNK / run_cost(study) // LANES * LANES, 4 * _LEAST_SLICE, _MOST_SLICE))


def growing_slices(study: Study, rows: np.ndarray) -> Iterator[np.ndarray]:
    """Short at first, so that results come early."""
    size, most = _LEAST_SLICE, faults_a_slice(study)
    while len(rows):
        yield rows[:size]
        rows, size = rows[size:], min(2 * size, most)


def likeliest_first(study: Study, starts: Starts) -> np.ndarray:
    """The list's positions for one point: by turns, the hardest fault and the gravest loss of a line.

    This only orders the work. Every contingency is simulated all the same.
    """
    scores = _throw(study, starts), _angle_across_rad(study, starts)
    places = [np.argsort(np.argsort(-score, kind="stable")) for score in scores]
    return np.argsort(np.minimum(places[0], _FAULTS_A_LINE * places[1]), kind="stable")


def _factor_of(matrix: sparse.sparray) -> Any:
    from scipy.sparse.linalg import splu

    return splu(matrix.tocsc(), "MMD_AT_PLUS_A", diag_pivot_thresh=0.01)


def _throw(study: Study, starts: Starts) -> np.ndarray:
    """In proportion to the angle that the worst-hit machine gains before each fault clears.

    A bolted fault at bus b leaves a machine at bus u the share 1 - Z[u, b] / Z[b, b] of its voltage, and
    about the square of that of its power.
    """
    grid, faults, system = study.grid, study.faults, study.system
    matrix, size = admittance_of(grid), len(grid.buses.number)
    factor = _factor_of(sparse.coo_array((starts.y_pu[0], (matrix.row, matrix.column))))
    inertia_mws = np.bincount(grid.units.bus, system.inertia_mws * starts.unit_on[0], size)
    machines = inertia_mws.nonzero()[0]
    p_mw = starts.generation_mw[0, machines].clip(0)

    buses, at = np.unique(faults.bus, return_inverse=True)
    throw = np.empty(len(buses))
    for first in range(0, len(buses), _COLUMNS_A_SOLVE):
        some = buses[first : first + _COLUMNS_A_SOLVE]
        z_pu = factor.solve((np.arange(size)[:, None] == some).astype(complex))
        left = abs(1 - z_pu[machines] / z_pu[some, np.arange(len(some))]) ** 2
        throw[first : first + len(some)] = ((1 - left).T * p_mw / inertia_mws[machines]).max(
            axis=1, initial=0
        )
    return throw[at] * faults.clearing_s**2


def _angle_across_rad(study: Study, starts: Starts) -> np.ndarray:
    """The angle between the ends of each contingency's line once it is open, in a DC power flow."""
    grid, branches = study.grid, study.grid.branches
    eye = sparse.eye_array(len(grid.buses.number), format="csc")
    ends = eye[:, branches.from_bus] - eye[:, branches.to_bus]
    b_pu = starts.branch_on[0] / abs(branches.z_pu)
    factor = _factor_of((ends * b_pu) @ ends.T + _EARTH_PU * eye)
    across_rad = ends.T @ factor.solve((starts.generation_mw[0] - starts.load_mw[0]) / grid.base_mva)

    lines, at = np.unique(study.faults.branch, return_inverse=True)
    left = np.empty(len(lines))  # the share of a transfer between its ends that goes round the line
    for first in range(0, len(lines), _COLUMNS_A_SOLVE):
        some = slice(first, first + _COLUMNS_A_SOLVE)
        pairs = ends[:, lines[some]].toarray()
        left[some] = 1 - b_pu[lines[some]] * (pairs * factor.solve(pairs)).sum(axis=0)
    meshed = (lines >= 0) & (left > 1e-3)
    return np.where(meshed, abs(across_rad[lines]) / np.maximum(left, 1e-3), 0.0)[at]
