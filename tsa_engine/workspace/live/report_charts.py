"""The geometry of the report's charts. Its template draws them as SVG."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import UTC, tzinfo

import numpy as np
import pandas as pd

from tsa_engine.simulation.trajectory import Trajectory
from tsa_engine.workspace.live.settings import SECOND_NS, moment

WIDTH, HEIGHT, LEFT, BOTTOM, EDGE = 720, 200, 52, 34, 14
_MOST_CURVES = 24
_TIME_STEPS_S = (1, 5, 15, 60, 300, 900, 1800, 3600, 7200, 14_400, 43_200, 86_400)


@dataclass(frozen=True)
class Chart:
    x_title: str
    y_title: str
    x_ticks: list[tuple[float, str]]
    y_ticks: list[tuple[float, str]]
    lines: list[tuple[str, str]]  # a style, and the points of a polyline
    marks: list[tuple[str, float, float]]  # a verdict, and its place


def margin_chart(rows: pd.DataFrame, since_ns: int, until_ns: int, zone: tzinfo | None) -> Chart:
    """`rows` have `time_ns`, `verdict` and `margin_s`. The line breaks where the record has a gap."""
    margins_ms, times_ns = 1000 * rows["margin_s"].fillna(0).to_numpy(), rows["time_ns"].to_numpy()
    x, (y, y_ticks) = _across(since_ns, until_ns), _upwards([0, *margins_ms])
    span_s = (until_ns - since_ns) / SECOND_NS
    step_s = next((s for s in _TIME_STEPS_S if span_s / s <= 8), 86_400 * math.ceil(span_s / 8 / 86_400))
    offset = moment(since_ns, zone or UTC).utcoffset()
    step_ns, offset_ns = step_s * SECOND_NS, round(offset.total_seconds() if offset else 0) * SECOND_NS
    form = "%H:%M:%S" if step_s < 60 else "%H:%M" if span_s <= 86_400 else "%m-%d %H:%M"
    ticks_ns = range(since_ns + -(since_ns + offset_ns) % step_ns, until_ns + 1, step_ns)
    x_ticks = [(x(tick), moment(tick, zone or UTC).strftime(form)) for tick in ticks_ns]
    gaps_ns = np.diff(times_ns)
    breaks = np.flatnonzero(gaps_ns > 4 * np.median(gaps_ns if len(gaps_ns) else 0)) + 1
    lines = [("zero", f"{LEFT},{y(0)} {WIDTH - EDGE},{y(0)}")] + [
        ("calm", _points(map(x, times_ns[part]), map(y, margins_ms[part])))
        for part in np.split(np.arange(len(rows)), breaks)
    ]
    marks = list(zip(rows["verdict"], map(x, times_ns), map(y, margins_ms), strict=True))
    return Chart("Time", "Least margin, ms", x_ticks, y_ticks, lines, marks)


def swing_chart(run: Trajectory) -> Chart:
    """The machines that swing furthest, until shortly after synchronism is lost."""
    shown = run.time_s <= (math.inf if run.lost_at_s is None else run.lost_at_s + 0.05)
    rows = np.flatnonzero(shown)[:: max(shown.sum() // 500, 1)]
    angles_deg = np.where(np.isfinite(run.delta_coi_deg[rows]), run.delta_coi_deg[rows], np.nan)
    units = np.flatnonzero(~np.isnan(angles_deg).any(axis=0))
    units = units[np.argsort(-np.ptp(angles_deg[:, units], axis=0))[:_MOST_CURVES]]
    end_s = float(run.time_s[rows[-1]])
    x, (y, y_ticks) = _across(0, end_s), _upwards([0, *angles_deg[:, units].ravel()])
    lines = [
        (
            "away" if unit in run.separating else "calm",
            _points(map(x, run.time_s[rows]), map(y, angles_deg[:, unit])),
        )
        for unit in units
    ]
    x_ticks = [(x(tick), f"{tick:g}") for tick in _round_numbers(0, end_s) if tick <= end_s]
    return Chart("Time, s", "Rotor angle from the centre, °", x_ticks, y_ticks, lines, [])


def _across(low: float, high: float) -> Callable[[float], float]:
    return lambda value: round(LEFT + (WIDTH - LEFT - EDGE) * ((value - low) / ((high - low) or 1)), 1)


def _upwards(values: Sequence[float]) -> tuple[Callable[[float], float], list[tuple[float, str]]]:
    ticks = _round_numbers(min(values), max(max(values), min(values) + 1))

    def place(value: float) -> float:
        return round(EDGE + (HEIGHT - BOTTOM - EDGE) * (ticks[-1] - value) / (ticks[-1] - ticks[0]), 1)

    return place, [(place(tick), f"{tick:g}".replace("-", "−")) for tick in ticks]


def _round_numbers(low: float, high: float) -> list[float]:
    """Some six, from at or below `low` to at or above `high`."""
    least = ((high - low) or 1) / 6
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return [round(k * step, 9) for k in range(math.floor(low / step), math.ceil(high / step) + 1)]


def _points(xs: map[float], ys: map[float]) -> str:
    return " ".join(f"{x},{y}" for x, y in zip(xs, ys, strict=True))
