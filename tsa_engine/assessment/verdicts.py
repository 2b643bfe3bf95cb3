"""One verdict for each operating point."""

from __future__ import annotations

import math
from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.compiled import free_threads, parallel_map
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow, beyond_capacity, solve_power_flow, violations
from tsa_engine.simulation.aftermath import FOLLOW_TO_S
from tsa_engine.simulation.runs import RETRY_REFINEMENT
from tsa_engine.simulation.screening import VERDICT_AND_REASON, Finding, Screening
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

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
VERDICT_COLUMNS = tuple(_BLANK)
_FAULTS_A_CHUNK = 2400


def assess(study: Study, points: OperatingPoints) -> pd.DataFrame:
    """Simulate the study's contingencies on every point. The result has one row a point, in their order.

    `worst_contingency`, `cct_s` and `margin_s` belong to the contingency with the least margin.
    `deciding_contingency` is the one that set the verdict, which for a growing swing is often another.
    """
    rounds = math.ceil(len(points) * max(len(study.faults), 1) / _FAULTS_A_CHUNK / free_threads())
    chunks = np.array_split(np.arange(len(points)), max(min(rounds * free_threads(), len(points)), 1))
    results = parallel_map(lambda chunk: _assess_chunk(study, points[chunk]), chunks)
    return verdict_frame([row for rows in results for row in rows])


def unassessed(verdict: str, messages: Iterable[str]) -> pd.DataFrame:
    """Rows like those of `assess` for points that never reached the simulator."""
    return verdict_frame([{"verdict": verdict, "decided_by": "", "message": message} for message in messages])


def verdict_frame(rows: list[dict[str, Any]]) -> pd.DataFrame:
    frame = pd.DataFrame([_BLANK | row for row in rows], columns=list(_BLANK))
    return frame.astype(dict.fromkeys(("cct_s", "margin_s", "slack_mw"), float))


def _assess_chunk(study: Study, points: OperatingPoints) -> list[dict[str, Any]]:
    rows, ready, starts = check_points(study, points)
    if len(ready):
        for point, row in zip(ready, _judge(study, starts), strict=True):
            rows[point] |= row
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


def _judge(study: Study, starts: Starts, refine: int = 1) -> list[dict[str, Any]]:
    if not study.contingencies:
        return [{"verdict": "uncertain", "message": "The contingency list is empty."}] * len(starts)
    screening = Screening(study, starts, every_cct=False, refine=refine)
    findings = screening.by_point(screening.findings)
    rows = summarise(screening)
    again = (findings == Finding.FAILED).any(axis=1).nonzero()[0]
    if refine == 1 and len(again):
        for point, row in zip(again, _judge(study, starts[again], RETRY_REFINEMENT), strict=True):
            rows[point] = row
    return rows


def summarise(screening: Screening) -> list[dict[str, Any]]:
    """Each point's verdict, from the findings of its contingencies."""
    contingencies = screening.study.contingencies
    findings, margins_s = screening.by_point(screening.findings), screening.by_point(screening.margin_s)
    # Among equal findings, the worst is the one that shows its kind of trouble most.
    badness = {
        Finding.UNDAMPED: np.where(screening.run.lost, 1e9 - screening.run.lost_at_s, screening.growth),
        Finding.LOW_VOLTAGE: -screening.lowest_vm_pu.min(axis=1),
        Finding.ISLANDING: screening.run.cut_off_mw.max(axis=1),
    }
    least_margin = np.nan_to_num(-screening.margin_s, nan=-1e9)
    rows = []
    for point, (found, margin_s) in enumerate(zip(findings, margins_s, strict=True)):
        finding, first = Finding(found.max()), point * len(contingencies)
        verdict, reason = VERDICT_AND_REASON[finding]
        row: dict[str, Any] = {"verdict": verdict, "reason": reason}
        if finding == Finding.NOT_APPLICABLE:
            rows.append(row | {"message": "Every contingency of the list is on a line or bus that is out."})
            continue
        scores = badness.get(finding, least_margin)[first : first + len(found)]
        deciding = int(np.where(found == finding, scores, -np.inf).argmax())
        row["deciding_contingency"] = contingencies[deciding].name
        row["message"] = _message(screening, finding, first + deciding, contingencies[deciding].name)
        if not np.isnan(margin_s).all():
            worst = np.nanargmin(margin_s)
            row["worst_contingency"], row["margin_s"] = contingencies[worst].name, margin_s[worst]
            row["cct_s"] = screening.search.held_ms[first + worst].clip(0) / 1000
        rows.append(row)
    return rows


def _message(screening: Screening, finding: Finding, fault: int, name: str) -> str:
    run, lost_ms = screening.run, screening.search.lost_ms[fault]
    clearing = f"the protection takes {1000 * screening.faults.clearing_s[fault]:g} ms"
    match finding:
        case Finding.NEGATIVE_MARGIN if lost_ms == 0:
            return f"{name}: opening the line loses synchronism even with no fault."
        case Finding.NEGATIVE_MARGIN | Finding.SMALL_MARGIN:
            return f"{name}: a fault of {lost_ms} ms loses synchronism, and {clearing}."
        case Finding.UNDAMPED if run.lost[fault]:
            return f"{name}: the swing grows, and synchronism is lost after {run.lost_at_s[fault]:.1f} s."
        case Finding.UNDAMPED:
            return f"{name}: the swing is not dying out {FOLLOW_TO_S:g} s after the fault."
        case Finding.LOW_VOLTAGE:
            vm_pu = screening.lowest_vm_pu[fault]
            bus = screening.study.grid.buses.number[vm_pu.argmin()]
            return f"{name}: the voltage at bus {bus} does not recover above {vm_pu.min():.3f} pu."
        case Finding.FAILED:
            return f"{name}: the simulation failed, even with shorter steps."
        case Finding.ISLANDING:
            generation_mw, load_mw = run.cut_off_mw[fault]
            return (
                f"{name}: with this point's outages, it cuts off {generation_mw:.0f} MW of generation "
                f"and {load_mw:.0f} MW of load."
            )
    judged = screening.by_point(screening.applies)[screening.faults.point[fault]].sum()
    return f"Stability only, {judged} {'contingency' if judged == 1 else 'contingencies'}."
