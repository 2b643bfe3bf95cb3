"""Seeded, plausible operating points."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import lru_cache

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance, dispatch
from tsa_engine.grid.powerflow import PowerFlow, solve_power_flow
from tsa_engine.simulation.reach import reachable_limit
from tsa_engine.simulation.system import system_of

MAX_COUNT = 1_000_000
LOAD_LEVEL = (0.55, 1.05)
LOAD_SPREAD = 0.15  # each bus about the level
DISPATCH_SPREAD = 0.35  # each machine about its share
VOLTAGE_SPREAD_PU = 0.02
IMPORTED_VOLTAGE_SPREAD_PU = 0.005  # more would set neighbours against each other, up to their limits
OUTAGE_SHARE = 0.2
PLAUSIBLE_VM_PU = (0.9, 1.12)
_ABOUT_BASE_PU = 0.05  # also plausible, where the base case is near those voltages or past them
_IMPORTED_REACH = (1.0, 1.0, 0.5, 0.25, 0.1, 0.02)  # by draw: some grids only solve near their base case
_REACTIVE_SPARE = 0.05  # of the MVA base, since other voltages and outputs move what a controller allows
_BLOCK, _SMALLEST_BLOCK, _BLOCK_BUSES = 512, 8, 2**15


def sample_points(
    grid: Grid,
    count: int,
    seed: int,
    outage_share: float = OUTAGE_SHARE,
    load_level: tuple[float, float] = LOAD_LEVEL,
    progress: Callable[[int], object] = lambda drawn: None,
) -> OperatingPoints:
    """Points that solve with units and controllers within limits. A larger `count` only adds to the end."""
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
    rng, barren = np.random.default_rng(seed), 0
    size = min(max(_BLOCK_BUSES // len(grid.buses.number), _SMALLEST_BLOCK), _BLOCK)
    while barren < _BLOCK // 4:
        # Outages are drawn first and kept through redraws, or the hard ones would become rare.
        with_outage = rng.random(size) < outage_share
        points, usable = OperatingPoints.base(grid, size), np.zeros(size, bool)
        for reach in _IMPORTED_REACH if grid.is_imported else (1.0,) * 5:
            if (again := (~usable).nonzero()[0]).size:
                drawn = _draw(grid, rng, with_outage[again], load_level, reach)
                usable[again], points[again] = _settle(grid, drawn), drawn
        barren = 0 if usable.any() else barren + size
        yield points[usable]
    raise InputError(f"No sampled operating point of {grid.name} solves within its limits.")


def _draw(
    grid: Grid,
    rng: np.random.Generator,
    with_outage: np.ndarray,
    load_level: tuple[float, float],
    reach: float,
) -> OperatingPoints:
    """A `reach` under 1 narrows every spread about the base case."""
    units, count = grid.units, len(with_outage)
    points = OperatingPoints.base(grid, count)

    def around_one(spread: float, like: np.ndarray) -> np.ndarray:
        return rng.uniform(1 - reach * spread, 1 + reach * spread, like.shape)

    level = rng.uniform(*load_level, (count, 1))
    level += (1 - min(2 * reach, 1)) * (np.clip(1, *load_level) - level)
    scale, decimals = level * around_one(LOAD_SPREAD, points.load_p_mw), _decimals(grid)
    points.load_p_mw[:] = (points.load_p_mw * scale).round(decimals)
    points.load_q_mvar[:] = (points.load_q_mvar * scale * around_one(LOAD_SPREAD, scale)).round(decimals)
    spread_pu = IMPORTED_VOLTAGE_SPREAD_PU if grid.is_imported else VOLTAGE_SPREAD_PU
    points.unit_vm_pu[:] = (
        points.unit_vm_pu * around_one(spread_pu, points.unit_vm_pu)[:, grid.set_point_leaders]
    ).round(4)
    machine_mw = units.p_mw * level * around_one(DISPATCH_SPREAD, points.unit_p_mw)
    wind_mw = reach * units.p_max_mw * _wind_share(rng, points.unit_p_mw.shape) + (1 - reach) * units.p_mw
    points.unit_p_mw[:] = np.clip(
        np.where(units.is_wind, wind_mw, machine_mw), units.p_min_mw, units.p_max_mw
    )

    # Of the outages, three in four are one line, and the rest are two lines or a unit.
    kind = np.where(with_outage, rng.choice([1, 2, 3], count, p=[0.75, 0.1, 0.15]), 0)
    lines = (grid.branches.is_line & grid.branches.in_service).nonzero()[0]
    others = np.setdiff1d(units.in_service.nonzero()[0], [grid.slack])
    for on, among, rows in (
        (points.branch_on, lines, (kind == 1) | (kind == 2)),
        (points.branch_on, lines, kind == 2),
        (points.unit_on, others, kind == 3),
    ):
        if among.size:
            on[rows.nonzero()[0], rng.choice(among, rows.sum())] = False

    balance(grid, points, np.ones_like(points.unit_on))
    _round_outputs(grid, points)
    return points


def _decimals(grid: Grid) -> int:
    """Of MW and Mvar: more where the loads are small."""
    sizes_mw = abs(grid.loads.p_mw[grid.loads.p_mw != 0])
    return 1 if sizes_mw.size and np.median(sizes_mw) >= 10 else 4


def _round_outputs(grid: Grid, points: OperatingPoints) -> None:
    rounded_mw = np.clip(points.unit_p_mw.round(_decimals(grid)), grid.units.p_min_mw, grid.units.p_max_mw)
    points.unit_p_mw[:] = np.where(points.unit_on, rounded_mw, 0.0)


def _wind_share(rng: np.random.Generator, shape: tuple[int, ...]) -> np.ndarray:
    """Farms share the weather, and each differs a little from it."""
    return np.clip(rng.uniform(0, 1, (shape[0], 1)) + rng.normal(0, 0.15, shape), 0, 1)


def _settle(grid: Grid, points: OperatingPoints) -> np.ndarray:
    """Which points are usable. On an imported grid, what the slack cannot take first moves to other units."""
    flow = solve_power_flow(grid, points)
    low_mw, high_mw = grid.units.p_min_mw, grid.units.p_max_mw
    rows = ((flow.slack_mw < low_mw[flow.slack]) | (flow.slack_mw > high_mw[flow.slack])).nonzero()[0]
    if grid.is_imported and rows.size:
        eased, slack, inset_mw = points[rows], flow.slack[rows], 0.1 * (high_mw - low_mw)
        wanted_mw = np.clip(flow.slack_mw[rows], (low_mw + inset_mw)[slack], (high_mw - inset_mw)[slack])
        eased.unit_p_mw[np.arange(len(rows)), slack] = wanted_mw
        dispatch(
            grid, eased, np.arange(len(low_mw)) != slack[:, None], flow.unit_s_mva[rows].real.sum(axis=1)
        )
        _round_outputs(grid, eased)
        points[rows], flow[rows] = eased, solve_power_flow(grid, eased)

    can_start = ~_beyond_limit(grid, points, flow)
    if (rows := (~can_start).nonzero()[0]).size:
        points[rows] = eased = _ease_set_points(grid, points[rows])
        flow[rows] = solve_power_flow(grid, eased)
        can_start[rows] = ~_beyond_limit(grid, eased, flow[rows])
    p_mw, vm_pu, base_pu = flow.unit_s_mva.real, abs(flow.v_pu), abs(grid.buses.v_start_pu)
    within = ~points.unit_on | ((p_mw >= low_mw) & (p_mw <= high_mw))
    lowest_pu = np.minimum(PLAUSIBLE_VM_PU[0], base_pu - _ABOUT_BASE_PU)
    highest_pu = np.maximum(PLAUSIBLE_VM_PU[1], base_pu + _ABOUT_BASE_PU)
    plausible = (vm_pu == 0) | ((vm_pu > lowest_pu) & (vm_pu < highest_pu))
    return flow.solved & can_start & within.all(axis=1) & plausible.all(axis=1)


def _beyond_limit(grid: Grid, points: OperatingPoints, flow: PowerFlow) -> np.ndarray:
    """Which points of an imported grid would start a controller beyond its limit."""
    beyond = np.zeros(len(points), bool)
    if grid.is_imported and grid.dynamics:
        starts = system_of(grid).start(points[flow.solved], flow[flow.solved])
        beyond[flow.solved] = starts.beyond_limit.any(axis=1)
    return beyond


def _ease_set_points(grid: Grid, points: OperatingPoints) -> OperatingPoints:
    """Each set point becomes the voltage that the units hold with no more Mvar than they can give."""
    vm_pu = abs(solve_power_flow(_with_reachable_mvar(grid), points).v_pu[:, grid.units.regulated_bus])
    return replace(points, unit_vm_pu=np.where(vm_pu > 0, vm_pu.round(4), points.unit_vm_pu))


@lru_cache(maxsize=4)
def _with_reachable_mvar(grid: Grid) -> Grid:
    units, far_mvar = grid.units, 2 * grid.units.base_mva  # files write any huge number for no limit
    low_mvar, high_mvar = (
        reachable_limit(
            grid,
            units.q_mvar,
            limit.clip(units.q_mvar - far_mvar, units.q_mvar + far_mvar),
            1j,
            _REACTIVE_SPARE,
        )
        for limit in (units.q_min_mvar, units.q_max_mvar)
    )
    return replace(grid, units=replace(units, q_min_mvar=low_mvar, q_max_mvar=high_mvar))
