"""Seeded, plausible operating points."""

from __future__ import annotations

from collections.abc import Callable, Iterator

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.grid.powerflow import solve_power_flow

MAX_COUNT = 1_000_000
LOAD_LEVEL = (0.55, 1.05)
LOAD_SPREAD = 0.15  # each bus about the level
DISPATCH_SPREAD = 0.35  # each machine about its share
VOLTAGE_SPREAD_PU = 0.02
OUTAGE_SHARE = 0.2
PLAUSIBLE_VM_PU = (0.9, 1.12)
_BLOCK = 512


def sample_points(
    grid: Grid,
    count: int,
    seed: int,
    outage_share: float = OUTAGE_SHARE,
    load_level: tuple[float, float] = LOAD_LEVEL,
    progress: Callable[[int], object] = lambda drawn: None,
) -> OperatingPoints:
    """Points that solve with every unit within its limits. A larger `count` only adds points at the end."""
    if not 1 <= count <= MAX_COUNT:
        raise InputError(f"The count is {count}; it must lie between 1 and {MAX_COUNT:,}.")
    blocks, stream = [], _stream(grid, seed, outage_share, load_level)
    missing = count
    while missing > 0:
        blocks.append(next(stream)[:missing])
        missing -= len(blocks[-1])
        progress(len(blocks[-1]))
    return OperatingPoints.concatenate(blocks)


def _stream(
    grid: Grid, seed: int, outage_share: float, load_level: tuple[float, float]
) -> Iterator[OperatingPoints]:
    if seed < 0:
        raise InputError(f"The seed is {seed}; it must not be negative.")
    rng = np.random.default_rng(seed)
    while True:
        # Outages are drawn first and kept through redraws, or the hard ones would become rare.
        with_outage = rng.random(_BLOCK) < outage_share
        points = _draw(grid, rng, with_outage, load_level)
        usable = _usable(grid, points)
        for _ in range(4):
            again = (~usable).nonzero()[0]
            points[again] = _draw(grid, rng, with_outage[again], load_level)
            usable[again] = _usable(grid, points[again])
        if not usable.any():
            raise InputError(f"No sampled operating point of {grid.name} solves within its limits.")
        yield points[usable]


def _draw(
    grid: Grid, rng: np.random.Generator, with_outage: np.ndarray, load_level: tuple[float, float]
) -> OperatingPoints:
    units, count = grid.units, len(with_outage)
    points = OperatingPoints.base(grid, count)

    def around_one(spread: float, like: np.ndarray) -> np.ndarray:
        return rng.uniform(1 - spread, 1 + spread, like.shape)

    level = rng.uniform(*load_level, (count, 1))
    scale = level * around_one(LOAD_SPREAD, points.load_p_mw)
    points.load_p_mw[:] = (points.load_p_mw * scale).round(1)
    points.load_q_mvar[:] = (points.load_q_mvar * scale * around_one(LOAD_SPREAD, scale)).round(1)
    points.unit_vm_pu[:] = (points.unit_vm_pu * around_one(VOLTAGE_SPREAD_PU, points.unit_vm_pu)).round(4)
    machine_mw = units.p_mw * level * around_one(DISPATCH_SPREAD, points.unit_p_mw)
    wind_mw = units.p_max_mw * _wind_share(rng, points.unit_p_mw.shape)
    points.unit_p_mw[:] = np.clip(
        np.where(units.is_wind, wind_mw, machine_mw), units.p_min_mw, units.p_max_mw
    )

    # Of the outages, three in four are one line, and the rest are two lines or a unit.
    kind = np.where(with_outage, rng.choice([1, 2, 3], count, p=[0.75, 0.1, 0.15]), 0)
    lines = grid.branches.is_line.nonzero()[0]
    for rows in (((kind == 1) | (kind == 2)).nonzero()[0], (kind == 2).nonzero()[0]):
        points.branch_on[rows, rng.choice(lines, len(rows))] = False
    rows = (kind == 3).nonzero()[0]
    points.unit_on[rows, rng.choice(np.delete(np.arange(len(units.bus)), grid.slack), len(rows))] = False

    balance(grid, points, np.ones_like(points.unit_on))
    points.unit_p_mw[:] = points.unit_p_mw.round(1)
    return points


def _wind_share(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Farms share the weather, and each differs a little from it."""
    return np.clip(rng.uniform(0, 1, (shape[0], 1)) + rng.normal(0, 0.15, shape), 0, 1)


def _usable(grid: Grid, points: OperatingPoints) -> np.ndarray:
    flow = solve_power_flow(grid, points)
    p_mw, vm_pu = flow.unit_s_mva.real, abs(flow.v_pu)
    within = ~points.unit_on | ((p_mw >= grid.units.p_min_mw) & (p_mw <= grid.units.p_max_mw))
    plausible = (vm_pu == 0) | ((vm_pu > PLAUSIBLE_VM_PU[0]) & (vm_pu < PLAUSIBLE_VM_PU[1]))
    return flow.solved & within.all(axis=1) & plausible.all(axis=1)
