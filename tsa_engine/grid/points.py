"""Operating points, in batches, and the rule that balances them."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsa_engine.batch import Batch
from tsa_engine.grid.network import Grid


@dataclass(frozen=True, eq=False)
class OperatingPoints(Batch):
    """Loads, dispatch and outages. Every array is (point, element), in the grid's order."""

    load_p_mw: np.ndarray
    load_q_mvar: np.ndarray
    unit_p_mw: np.ndarray  # a schedule: the slack's output comes from the power flow
    unit_vm_pu: np.ndarray
    unit_on: np.ndarray
    branch_on: np.ndarray

    @classmethod
    def base(cls, grid: Grid, count: int = 1) -> Self:
        """`count` writable copies of the grid's base case."""
        rows: Sequence[np.ndarray] = (
            grid.loads.p_mw,
            grid.loads.q_mvar,
            grid.units.p_mw * grid.units.in_service,
            grid.units.vm_pu,
            grid.units.in_service,
            grid.branches.in_service,
        )
        return cls(*(np.tile(row, (count, 1)) for row in rows))


def balance(grid: Grid, points: OperatingPoints, free: np.ndarray) -> None:
    """Share each point's imbalance, in place, among the running machines that `free` marks.

    They move in proportion to their base output and stay within their limits. The slack covers what
    remains in the power flow.
    """
    load_mw = points.load_p_mw.sum(axis=1)
    needed_mw = load_mw + (grid.units.p_mw * grid.units.in_service).sum() - grid.loads.p_mw.sum()
    if grid.is_imported and grid.loads.p_mw.any():
        # On a large grid the change in losses would swamp one slack, so it is foreseen.
        level = abs(points.load_p_mw).sum(axis=1) / abs(grid.loads.p_mw).sum()
        needed_mw += np.maximum(needed_mw - load_mw, 0.0) * (level**2 - 1)
    dispatch(grid, points, free, needed_mw)


def dispatch(grid: Grid, points: OperatingPoints, free: np.ndarray, needed_mw: np.ndarray) -> None:
    """As `balance`, to a given total output for each point."""
    units, p_mw = grid.units, points.unit_p_mw
    p_mw[~points.unit_on] = 0.0
    # A unit that the base case runs past a limit may stay there, but goes no further.
    low_mw, high_mw = np.minimum(units.p_min_mw, units.p_mw), np.maximum(units.p_max_mw, units.p_mw)
    share = np.where(free & points.unit_on & ~units.is_wind, np.maximum(units.p_mw, 0.0), 0.0)
    while share.any():
        total = share.sum(axis=1)
        rate = (needed_mw - p_mw.sum(axis=1)) / np.where(total > 0, total, np.inf)
        wanted_mw = p_mw + rate[:, None] * share
        p_mw[:] = np.where(share > 0, np.clip(wanted_mw, low_mw, high_mw), p_mw)
        limited = p_mw != wanted_mw
        share[limited | ~limited.any(axis=1, keepdims=True)] = 0.0
