"""How far each unit's output can move before one of its controllers would start beyond a limit."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow, solve_power_flow
from tsa_engine.simulation.system import system_of

_LEVELS = 200  # of output, at which the controllers are tried


def reachable_share(
    grid: Grid, point: OperatingPoints, flow: PowerFlow, change_mva: np.ndarray
) -> np.ndarray:
    """The part of each unit's change that it can make from one solved point, at that point's voltages."""
    copies, shares = np.zeros(_LEVELS, int), np.linspace(0, 1, _LEVELS + 1)[1:, None]
    flows = replace(flow[copies], unit_s_mva=flow.unit_s_mva + shares * change_mva)
    beyond = system_of(grid).start(point[copies], flows).beyond_limit
    return np.where(beyond.any(axis=0), beyond.argmax(axis=0) / _LEVELS, 1.0)


def reachable_limit(
    grid: Grid, base: np.ndarray, limit: np.ndarray, axis: complex, spare: float
) -> np.ndarray:
    """A limit of active (`axis` 1) or reactive (1j) power, drawn in to what the base case can reach.

    One that has to move goes `spare` of the unit's MVA base further, but never past the `base` output.
    """
    point = OperatingPoints.base(grid)
    share = reachable_share(grid, point, solve_power_flow(grid, point), axis * (limit - base))
    change, spare_mva = share * (limit - base), spare * grid.units.base_mva
    return np.where(share < 1, base + change - np.clip(change, -spare_mva, spare_mva), limit)
