"""Simulated days in the life of a grid: the sections of the demo history."""

from __future__ import annotations

import numpy as np

from tsa_engine.grid.admittance import largest_island
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.grid.powerflow import beyond_capacity, solve_power_flow
from tsa_engine.simulation.sampling import IMPORTED_VOLTAGE_SPREAD_PU

FIRST_DAY = np.datetime64("2025-01-01", "ns")
SECTIONS_A_DAY = 96
_WEDNESDAY = 2  # the first day, counted from Monday

# Load at every second hour from midnight, as a share of the day's peak.
_HOMES = (0.72, 0.66, 0.65, 0.74, 0.88, 0.87, 0.86, 0.84, 0.89, 1.0, 0.96, 0.84)
_INDUSTRY = (0.80, 0.79, 0.79, 0.86, 0.98, 1.0, 0.99, 1.0, 0.97, 0.90, 0.85, 0.82)
_WEEK = (0.99, 1.0, 1.0, 1.0, 0.98, 0.92, 0.89)
_MEAN_PEAK = 0.83  # of the base case's load


def demo_days(grid: Grid, first: int, stop: int) -> tuple[np.ndarray, OperatingPoints]:
    """Times and points of the days from `first` up to `stop`. A day is the same whichever range holds it.

    A section that the grid could not run is left out, as a gap in the record.
    """
    quarters = np.arange(first * SECTIONS_A_DAY, stop * SECTIONS_A_DAY)
    days, units = quarters / SECTIONS_A_DAY, grid.units
    points = OperatingPoints.base(grid, len(days))
    # Load is planned for what the machines can carry on a still day.
    firm = 1 - 0.5 * units.p_mw[units.is_wind].sum() / units.p_mw.sum()
    scale = firm * _load_scale(days, len(grid.loads.bus))
    points.load_p_mw[:] = (points.load_p_mw * scale).round(1)
    power_factor = 1 + 0.04 * _drift(days, 3, 12, scale.shape[1])
    points.load_q_mvar[:] = (points.load_q_mvar * scale * power_factor).round(1)

    count = len(units.bus)
    level = points.load_p_mw.sum(axis=1, keepdims=True) / grid.loads.p_mw.sum()
    market = 1 + 0.09 * _drift(days, 4, 40, count) + 0.06 * _drift(days, 5, 4, count)
    weather = 0.4 + 0.27 * _drift(days, 6, 20, 1) + 0.08 * _drift(days, 7, 2, count)
    wind_mw = units.p_max_mw * weather
    if grid.is_imported:  # its farms may be able to give more than it can take, and are then curtailed
        wind_mw = np.minimum(wind_mw, units.p_mw * level)
    wanted_mw = np.where(units.is_wind, wind_mw, units.p_mw * level * market)
    points.unit_p_mw[:] = np.clip(wanted_mw, units.p_min_mw, units.p_max_mw)
    points.unit_vm_pu[:] = (points.unit_vm_pu * (1 + _set_point_drift(grid, days))).round(4)

    _plan_maintenance(grid, points, days)
    balance(grid, points, np.ones_like(points.unit_on))
    points.unit_p_mw[:] = points.unit_p_mw.round(1)
    flow = solve_power_flow(grid, points)
    runs = flow.solved & ~beyond_capacity(grid, points, flow).any(axis=1)
    return (FIRST_DAY + quarters * np.timedelta64(24 * 60 // SECTIONS_A_DAY, "m"))[runs], points[runs]


def _drift(days: np.ndarray, stream: int, hours: float, count: int) -> np.ndarray:
    """`count` smooth random series of spread near one, which forget their past in about `hours`."""
    knot, part = np.divmod(days * 24 / hours, 1)
    knot, blend = knot.astype(int), (1 - np.cos(np.pi * part))[:, None] / 2
    values = np.random.default_rng(stream).normal(size=(knot[-1] + 2, count))
    return values[knot] * (1 - blend) + values[knot + 1] * blend


def _set_point_drift(grid: Grid, days: np.ndarray) -> np.ndarray:
    """It stays within the sampler's spread, or the models would find every section unfamiliar."""
    drift = _drift(days, 8, 16, len(grid.units.bus))
    if not grid.is_imported:
        return 0.007 * drift
    return 0.8 * IMPORTED_VOLTAGE_SPREAD_PU * np.tanh(drift[:, grid.set_point_leaders])


def _load_scale(days: np.ndarray, count: int) -> np.ndarray:
    """Each bus is its own mix of homes and industry. Winter is the peak, with a lesser one in summer."""
    homes, industry = (
        np.interp(days, np.arange(12) / 12, shape, period=1)[:, None] for shape in (_HOMES, _INDUSTRY)
    )
    mix = np.random.default_rng(0).uniform(0.2, 1, count)
    week = np.interp(days + _WEDNESDAY, np.arange(7) + 0.5, _WEEK, period=7)
    year = 2 * np.pi * (days - 20) / 365
    season = 1 + 0.03 * np.cos(year) + 0.035 * np.cos(2 * year) + 0.02 * _drift(days, 1, 60, 1)[:, 0]
    daily = (mix * homes + (1 - mix) * industry) * (1 + 0.03 * _drift(days, 2, 3, count))
    return _MEAN_PEAK * (week * season)[:, None] * daily


def _plan_maintenance(grid: Grid, points: OperatingPoints, days: np.ndarray) -> None:
    """Lines go out for a working day, and now and then a unit for a weekend."""
    closed = grid.branches.in_service
    lines = (grid.branches.is_line & closed).nonzero()[0]
    without_each = closed & (np.arange(len(closed)) != lines[:, None])
    lines = lines[(largest_island(grid, without_each) == largest_island(grid, closed[None])).all(axis=1)]
    units = np.setdiff1d(grid.units.in_service.nonzero()[0], grid.slack)
    for week in range(int(days[0] + _WEDNESDAY) // 7, int(days[-1] + _WEDNESDAY) // 7 + 1):
        rng, hours = np.random.default_rng([9, week]), 24 * (days + _WEDNESDAY - 7 * week)
        for weekday in range(5):
            if len(lines) and rng.random() < 0.35:
                start = 24 * weekday + rng.integers(7, 10)
                end = start + rng.integers(5, 10)
                points.branch_on[(hours >= start) & (hours < end), rng.choice(lines)] = False
        if len(units) and rng.random() < 0.3:
            points.unit_on[(hours >= 24 * 5 + 6) & (hours < 24 * 6 + 16), rng.choice(units)] = False
