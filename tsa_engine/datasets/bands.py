"""The paper's task for section similarity: ten bands of a score against a reference section."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from tsa_engine.datasets.section import measure_sections
from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.grid.powerflow import beyond_capacity, solve_power_flow

BANDS = 10
INDICATORS = ("Load level", "Voltage level", "Key buses")
_LOAD_SPREAD, _UNIT_SPREAD = 0.15, 0.35
_VOLTAGE_ROOM_PU = 0.02  # beyond 0.95 to 1.05 pu, or beyond the base case where that lies outside
_KEY_BUSES = 5
_MOST_DRAWS = 20


def band_sections(grid: Grid, count: int, seed: int) -> pd.DataFrame:
    """Sections about the base case: each load within 15% and each unit within 35%, then balanced."""
    rng, units, kept = np.random.default_rng(seed), grid.units, list[pd.DataFrame]()
    base_pu = abs(solve_power_flow(grid, OperatingPoints.base(grid)).v_pu)
    low_pu, high_pu = min(0.95, base_pu.min()) - _VOLTAGE_ROOM_PU, max(1.05, base_pu.max()) + _VOLTAGE_ROOM_PU
    for _ in range(_MOST_DRAWS):
        points = OperatingPoints.base(grid, count // 2 + 1)
        scale = rng.uniform(1 - _LOAD_SPREAD, 1 + _LOAD_SPREAD, points.load_p_mw.shape)
        points.load_p_mw[:] *= scale
        points.load_q_mvar[:] *= scale
        wanted_mw = units.p_mw * rng.uniform(1 - _UNIT_SPREAD, 1 + _UNIT_SPREAD, points.unit_p_mw.shape)
        points.unit_p_mw[:] = np.clip(wanted_mw, units.p_min_mw, units.p_max_mw)
        balance(grid, points, np.ones_like(points.unit_on))
        flow = solve_power_flow(grid, points)
        within = ((abs(flow.v_pu) >= low_pu) & (abs(flow.v_pu) <= high_pu)).all(axis=1)
        usable = flow.solved & within & ~beyond_capacity(grid, points, flow).any(axis=1)
        kept.append(measure_sections(grid, points[usable], flow[usable]))
        if sum(map(len, kept)) >= count:
            return pd.concat(kept, ignore_index=True)[:count]
    raise InputError(f"Too few sections about the base case of {grid.name} have sound voltages.")


def indicators(grid: Grid, sections: pd.DataFrame) -> np.ndarray:
    """How far each section is from the base case: in total load, in mean voltage, and in the angles of the
    buses with the most branches (root mean square).
    """
    base = OperatingPoints.base(grid)
    change = sections - measure_sections(grid, base, solve_power_flow(grid, base)).iloc[0]
    degree = np.bincount(np.concatenate([grid.branches.from_bus, grid.branches.to_bus]))
    key = [f"va_{n}_deg" for n in grid.buses.number[np.argsort(-degree, kind="stable")[:_KEY_BUSES]]]
    voltage_pu = change[[f"vm_{n}_pu" for n in grid.buses.number]].mean(axis=1)
    return np.column_stack(
        [abs(change["demand_mw"]), abs(voltage_pu), np.sqrt((change[key] ** 2).mean(axis=1))]
    )


@dataclass(frozen=True, eq=False)
class Scoring:
    """Turns indicators into a score from 0 to 100, where 100 is most like the base case."""

    means: np.ndarray
    weights: np.ndarray  # in proportion to each indicator's coefficient of variation
    ends: np.ndarray  # the weighted sums that score 100 and 0: their 1st and 99th percentiles

    @classmethod
    def fit(cls, values: np.ndarray) -> Self:
        means = values.mean(axis=0)
        variation = values.std(axis=0) / means
        weights = variation / variation.sum()
        return cls(means, weights, np.percentile(values / means @ weights, [1, 99]))

    def score(self, values: np.ndarray) -> np.ndarray:
        return np.interp(values / self.means @ self.weights, self.ends, [100, 0])


def band_of(score: np.ndarray) -> np.ndarray:
    """0 for a score under 10, up to 9 for one of 90 or more."""
    return np.clip(score * BANDS // 100, 0, BANDS - 1).astype(int)
