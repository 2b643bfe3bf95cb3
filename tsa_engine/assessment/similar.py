"""Searching a history for the sections most like a point, and saying how two points differ."""

from __future__ import annotations

import zlib
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol, Self

import numpy as np
import pandas as pd

from tsa_engine.batch import Batch
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.learning.neighbours import nearest_apart

SPACING = np.timedelta64(6, "h")
"""Matches lie at least this far from each other, and from the section that is searched for."""

CLOSE_MS = 20.0
"""A match at a greater distance is not really close: it is the width of the marginal band."""

_SAME_MS = 0.01


class Encoder(Protocol):
    def embed(self, grid: Grid, points: OperatingPoints) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class Entries(Batch):
    """Points as the search sees them."""

    time: np.ndarray  # NaT for a point without one
    topology: np.ndarray  # equal where the same lines and units are in service
    vector: np.ndarray  # NaN where the power flow has no solution

    @classmethod
    def of(cls, encoder: Encoder, grid: Grid, points: OperatingPoints, times: np.ndarray) -> Self:
        switches = np.packbits(np.hstack([points.unit_on, points.branch_on]), axis=1)
        topology = np.array([zlib.crc32(row.tobytes()) for row in switches], np.uint32)
        return cls(times.astype("datetime64[ns]"), topology, encoder.embed(grid, points))

    @cached_property
    def _half_square(self) -> np.ndarray:
        return np.einsum("ij,ij->i", self.vector, self.vector) / 2

    def nearest(self, query: Entries, count: int, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Rows and distances, in ms, for one query, among the rows that the mask `allowed` marks.

        An entry with the query's time and state is the query itself, and is left out with its neighbours.
        """
        time, vector = query.time[0], query.vector[0]
        cost = np.where(allowed, self._half_square - self.vector @ vector, np.inf)
        if (np.linalg.norm(self.vector[self.time == time] - vector, axis=1) < _SAME_MS).any():
            cost[abs(self.time - time) < SPACING] = np.inf
        rows = nearest_apart(cost, self.time, count, SPACING)
        distance_ms = np.linalg.norm(self.vector[rows] - vector, axis=1).astype(float)
        order = np.argsort(distance_ms, kind="stable")
        return rows[order], distance_ms[order]


def similarity(distance_ms: np.ndarray) -> np.ndarray:
    """100 for the same section, and 50 at the edge of what is close."""
    return 100 / (1 + (distance_ms / CLOSE_MS) ** 2)


def differences(grid: Grid, point: OperatingPoints, match: OperatingPoints) -> pd.DataFrame:
    """A row for each unit, load and branch of two points that solve: its `kind`, `element` and `name`, its
    power and status at each, and `change_mw` from the match to the point.

    A flow counts in the direction that it has at the point, or at the match if the branch is out.
    """
    both = OperatingPoints.concatenate([point, match])
    flow, numbers = solve_power_flow(grid, both), grid.buses.number
    sent_mw = flow.from_s_mva.real
    forward = np.where(both.branch_on[0], sent_mw[0], sent_mw[1]) >= 0
    branch_names = [
        f"{'Line' if is_line else 'Transformer'} {label}"
        for label, is_line in zip(grid.branch_labels, grid.branches.is_line, strict=True)
    ]
    load_names = [f"Load {number}" for number in numbers[grid.loads.bus]]
    kinds = {
        "unit": (grid.unit_names, flow.unit_s_mva.real, both.unit_on),
        "load": (load_names, both.load_p_mw, np.ones_like(both.load_p_mw, bool)),
        "branch": (branch_names, np.where(forward, sent_mw, -sent_mw), both.branch_on),
    }
    usually_on = {"unit": grid.units.in_service, "load": True, "branch": grid.branches.in_service}
    tables = [
        pd.DataFrame(
            {"kind": kind, "element": range(len(names)), "name": names}
            | {"point_mw": p_mw[0], "match_mw": p_mw[1], "change_mw": p_mw[0] - p_mw[1]}
            | {"point_on": on[0], "match_on": on[1], "base_on": usually_on[kind]}
        )
        for kind, (names, p_mw, on) in kinds.items()
    ]
    return pd.concat(tables, ignore_index=True)
