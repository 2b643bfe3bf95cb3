"""One verdict for each operating point."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Iterator
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.assessment.tally import tally_points
from tsa_engine.compiled import free_threads, parallel_map
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow, beyond_capacity, solve_power_flow, violations
from tsa_engine.simulation.cluster import spread
from tsa_engine.simulation.slices import list_cost, points_a_chunk
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

PENDING = "pending"
"""What stands in place of a verdict that is not there yet."""

_BLANK: dict[str, Any] = {
    "verdict": "",
    "reason": "",
    "decided_by": "simulation",
    "worst_contingency": "",
    "cct_s": math.nan,
    "margin_s": math.nan,
    "slack_mw": math.nan,
    "violations": "",
    "message": "",
    "deciding_contingency": "",
}
NUMBER_COLUMNS = ("cct_s", "margin_s", "slack_mw")
_CHUNKS_A_PART = 2
_SLOW_LIST = 10_000  # in `list_cost`: a point takes seconds


def assess(study: Study, points: OperatingPoints) -> pd.DataFrame:
    """Simulate the study's contingencies on every point. The result has one row a point, in their order.

    `worst_contingency`, `cct_s` and `margin_s` belong to the contingency with the least margin.
    `deciding_contingency` is the one that set the verdict, which for a growing swing is often another.
    """
    rounds = math.ceil(len(points) / points_a_chunk(study) / free_threads())
    chunks = np.array_split(np.arange(len(points)), max(min(rounds * free_threads(), len(points)), 1))
    results = parallel_map(lambda chunk: _assess_chunk(study, points[chunk]), chunks)
    return verdict_frame([row for rows in results for row in rows])


def assess_in_parts(
    study: Study, rows: np.ndarray, take: Callable[[np.ndarray], OperatingPoints]
) -> Iterator[pd.DataFrame]:
    """`assess` of `take(rows)`, some seconds' work at a time, indexed by row. A cluster shares the parts."""
    size = max(_CHUNKS_A_PART * points_a_chunk(study) if list_cost(study) < _SLOW_LIST else 0, free_threads())
    parts = [rows[first : first + size] for first in range(0, len(rows), size)]
    for part, table in zip(parts, spread(assess, study, map(take, parts)), strict=True):
        yield table.set_axis(part)


def unassessed(verdict: str, messages: Iterable[str]) -> pd.DataFrame:
    """Rows like those of `assess` for points that never reached the simulator."""
    return verdict_frame([{"verdict": verdict, "decided_by": "", "message": message} for message in messages])


def verdict_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame([_BLANK | row for row in rows], columns=list(_BLANK))
    return frame.astype(dict.fromkeys(NUMBER_COLUMNS, float))


def _assess_chunk(study: Study, points: OperatingPoints) -> list[dict[str, Any]]:
    rows, ready, starts = check_points(study, points)
    if len(ready):
        for point, tally in zip(ready, tally_points(study, starts), strict=True):
            rows[point] |= tally.row
    return rows


def check_points(
    study: Study, points: OperatingPoints, flow: PowerFlow | None = None
) -> tuple[list[dict[str, Any]], np.ndarray, Starts]:
    """What the steady state says of each point; which points go on to be simulated; and their starts."""
    grid = study.grid
    flow = solve_power_flow(grid, points) if flow is None else flow
    rows: list[dict[str, Any]] = [
        {"slack_mw": slack_mw, "violations": text}
        for slack_mw, text in zip(flow.slack_mw.round(3).tolist(), violations(grid, flow), strict=True)
    ]
    for point in (~flow.solved).nonzero()[0]:
        rows[point] |= {"verdict": "no_solution", "message": flow.message[point]}
    solved = flow.solved.nonzero()[0]
    starts = study.system.start(points[solved], flow[solved])
    overloaded = beyond_capacity(grid, points, flow)[solved]
    possible = ~(overloaded | starts.beyond_limit).any(axis=1)
    for row in (~possible).nonzero()[0]:
        unit = overloaded[row].argmax()
        p_mw = flow.unit_s_mva[solved[row], unit].real
        message = (
            f"{grid.unit_names[unit]} would have to run at {p_mw:.0f} MW; "
            f"its range is {grid.units.p_min_mw[unit]:g} to {grid.units.p_max_mw[unit]:g} MW."
            if overloaded[row].any()
            else study.limit_message(starts.beyond_limit[row].argmax())
        )
        rows[solved[row]] |= {"verdict": "uncertain", "reason": "limits", "message": message}
    return rows, solved[possible], starts[possible]
