"""Faults as arrays, and as the timed changes of admittance that the integrator plays."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from tsa_engine.batch import Batch
from tsa_engine.grid.admittance import admittance_of, largest_island
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid

_FAULT_Y_PU = 1 / 1e-4j


@dataclass(frozen=True, eq=False)
class Faults(Batch):
    """One row a run. Each fault starts at time 0."""

    point: np.ndarray  # which of the operating points it strikes
    bus: np.ndarray
    branch: np.ndarray  # opens as the fault clears; -1 for none
    position: np.ndarray  # along that branch from its `from` end; NaN for a fault at `bus`
    clearing_s: np.ndarray

    @classmethod
    def of(cls, grid: Grid, contingencies: Sequence[Contingency], default_clearing_s: float) -> Self:
        """The contingencies on point 0."""
        count = len(contingencies)
        point, bus, line = np.zeros((3, count), np.int64)
        faults = cls(point, bus, line, np.full(count, np.nan), np.full(count, default_clearing_s, float))
        for row, contingency in enumerate(contingencies):
            contingency.check(grid)
            branch = contingency.branch(grid)
            faults.bus[row] = grid.bus_index(contingency.fault_bus)
            faults.branch[row] = -1 if branch is None else branch
            if contingency.position is not None:
                same_way = grid.buses.number[grid.branches.from_bus[branch]] == contingency.trip_from
                faults.position[row] = contingency.position if same_way else 1 - contingency.position
            if contingency.clearing_s is not None:
                faults.clearing_s[row] = contingency.clearing_s
        return faults

    def on_points(self, count: int) -> Self:
        """All of these faults on point 0, then all on point 1, and so on."""
        return replace(
            self[np.tile(np.arange(len(self)), count)], point=np.repeat(np.arange(count), len(self))
        )

    def lasting(self, clearing_s: np.ndarray) -> Self:
        return replace(self, clearing_s=clearing_s)


class Changes(NamedTuple):
    """Events as (run, change): four admittance entries that are added to between two times."""

    span_s: np.ndarray
    entry: np.ndarray
    y_pu: np.ndarray


def opens_branch(faults: Faults, branch_on: np.ndarray) -> np.ndarray:
    """A line that is out already has nothing to open; a fault at its bus still happens."""
    return (faults.branch >= 0) & branch_on[faults.point, faults.branch]


def branches_after(faults: Faults, branch_on: np.ndarray) -> np.ndarray:
    """Which branches are closed, as (run, branch), once each fault has cleared."""
    after, opening = branch_on[faults.point], (faults.branch >= 0).nonzero()[0]
    after[opening, faults.branch[opening]] = False
    return after


def can_happen(grid: Grid, faults: Faults, branch_on: np.ndarray) -> np.ndarray:
    """The fault is on a live bus or line."""
    live_bus = largest_island(grid, branch_on)[faults.point, faults.bus]
    return np.where(np.isnan(faults.position), live_bus, opens_branch(faults, branch_on))


def newly_cuts_off(
    grid: Grid, contingencies: Faults, branch_on: np.ndarray, occupied: np.ndarray
) -> np.ndarray:
    """As (point, contingency): it cuts off an occupied bus that it would not with no outages."""
    usually = largest_island(grid, branches_after(contingencies, grid.branches.in_service[None]))
    inside = largest_island(grid, branches_after(contingencies.on_points(len(branch_on)), branch_on))
    return (occupied[:, None] & usually & ~inside.reshape(len(branch_on), *usually.shape)).any(axis=2)


def network_changes(grid: Grid, faults: Faults, branch_on: np.ndarray) -> Changes:
    """Two changes a run: the fault while it lasts, and the open line from then on."""
    matrix, count = admittance_of(grid), len(faults)
    span_s = np.zeros((count, 2, 2))
    span_s[:, 0, 1] = span_s[:, 1, 0] = faults.clearing_s
    span_s[:, 1, 1] = np.inf
    entry = np.repeat(matrix.branch_entries[faults.branch][:, None], 2, axis=1)
    y_pu = np.zeros((count, 2, 4), complex)
    opening, at_bus = opens_branch(faults, branch_on), np.isnan(faults.position)
    y_pu[opening, 1] = -matrix.stamps_pu[faults.branch[opening]]
    entry[at_bus, 0, 0], y_pu[at_bus, 0, 0] = faults.bus[at_bus], _fault_y_pu(grid)
    along = opening & ~at_bus
    if along.any():
        y_pu[along, 0] = y_pu[along, 1] + _faulted_line_pu(grid, faults.branch[along], faults.position[along])
    return Changes(span_s, entry, y_pu)


def _fault_y_pu(grid: Grid) -> complex:
    """On a small system base the same per-unit shunt would be a far milder fault."""
    return _FAULT_Y_PU * max(100 / grid.base_mva, 1.0)


def _faulted_line_pu(grid: Grid, branch: np.ndarray, position: np.ndarray) -> np.ndarray:
    """The stamps of a line as two pi sections, with the faulted node between them eliminated."""
    position = np.clip(position, 1e-7, 1 - 1e-7)
    near, far = 1 / (grid.branches.z_pu[branch] * [position, 1 - position])
    charging = 0.5j * grid.branches.b_pu[branch]
    middle = near + far + charging + _fault_y_pu(grid)
    mutual = -near * far / middle
    own_near = near * (middle - near) / middle + charging * position + grid.branches.from_shunt_pu[branch]
    own_far = far * (middle - far) / middle + charging * (1 - position) + grid.branches.to_shunt_pu[branch]
    return np.stack([own_near, mutual, mutual, own_far], axis=1)
