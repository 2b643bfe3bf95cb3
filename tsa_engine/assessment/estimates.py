"""Verdicts from the screening model, and the fast assessment that simulates only what it leaves open."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import assess, check_points, verdict_frame
from tsa_engine.compiled import parallel_map
from tsa_engine.datasets.section import measure_sections
from tsa_engine.formats.scenarios import scenarios_from_table
from tsa_engine.formats.tables import Table
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.screening import VERDICT_AND_REASON, Finding
from tsa_engine.simulation.study import Study

if TYPE_CHECKING:
    from tsa_engine.training.screen import Reading, Screen

BY_MODEL = "model"
ESTIMATE_COLUMNS = ("label", "p_unstable", "estimated_cct_s", "urgency")
_POINTS_A_CHUNK = 1024
_TROUBLE = {
    Finding.NEGATIVE_MARGIN: "loses synchronism before the protection clears it",
    Finding.UNDAMPED: "leaves a swing that does not die out",
    Finding.SMALL_MARGIN: "leaves a small margin",
    Finding.ISLANDING: "cuts off generation or load, with this point's outages",
}


def estimate(study: Study, screen: Screen, points: OperatingPoints) -> pd.DataFrame:
    """Rows like those of `assess`, with nothing simulated. Where the model is not sure, `uncertain`.

    What the steady state settles (`no_solution`, `limits`) is exact, and reads as in `assess`. The other rows
    also fill `ESTIMATE_COLUMNS`, sure or not. `urgency` is highest where the simulator is needed most: over 2
    for a row that is left open, then over 1 for one in danger, then the secure ones by their doubt.
    """
    chunks = np.array_split(np.arange(len(points)), len(points) // _POINTS_A_CHUNK + 1)
    frames = parallel_map(lambda chunk: _estimate_chunk(study, screen, points[chunk]), chunks)
    return pd.concat(frames, ignore_index=True)


def assess_fast(study: Study, screen: Screen, points: OperatingPoints) -> pd.DataFrame:
    """Like `assess`, but the model's verdict stands wherever it is sure."""
    table = estimate(study, screen, points).drop(columns=list(ESTIMATE_COLUMNS))
    left_open = np.flatnonzero(table["reason"] == BY_MODEL)
    if len(left_open):
        table.loc[left_open] = assess(study, points[left_open]).set_axis(left_open)
    return table


def predict(model: Screen, study: Study, table: Table) -> pd.DataFrame:
    """For each row of a scenario table: `unstable` if it is surely insecure, `stable` if surely not."""
    scenarios = scenarios_from_table(study.grid, table)
    readable = np.flatnonzero(scenarios.problems == "")
    said = (
        estimate(study, model, scenarios.points[readable]).set_axis(readable).reindex(range(len(scenarios)))
    )
    said = said.fillna({"label": "", "verdict": "invalid", "message": pd.Series(scenarios.problems)})
    return pd.DataFrame(
        {
            "scenario": scenarios.labels["scenario"],
            "verdict": said["label"].mask(said["label"] == "", said["verdict"]),
            "p_unstable": said["p_unstable"],
            "cct_s": said["estimated_cct_s"],
            "decided_by": said["decided_by"],
            "worst_contingency": said["worst_contingency"],
            "message": said["message"].where(said["label"].isin(["", "uncertain"]), ""),
        }
    )


def is_estimate(results: pd.DataFrame) -> pd.Series:
    return results["decided_by"] == BY_MODEL


def _estimate_chunk(study: Study, screen: Screen, points: OperatingPoints) -> pd.DataFrame:
    flow = solve_power_flow(study.grid, points)
    rows, ready, _ = check_points(study, points, flow)
    table = verdict_frame(rows).assign(label="", **dict.fromkeys(ESTIMATE_COLUMNS[1:], np.nan))
    if len(ready):
        reading = screen.read(study, measure_sections(study.grid, points[ready], flow[ready]))
        for name, values in _columns(study, reading).items():
            table.loc[ready, name] = values
    return table


def _columns(study: Study, reading: Reading) -> dict[str, Any]:
    names = np.array([contingency.name for contingency in study.contingencies], object)
    finding, sure, familiar = reading.finding, reading.sure, reading.familiar
    verdict, reason = np.array([VERDICT_AND_REASON[kind] for kind in Finding], object)[finding].T
    deciding = np.select(
        [finding == Finding.UNDAMPED, finding == Finding.ISLANDING, finding == Finding.LOW_VOLTAGE],
        [names[reading.least_damped], names[reading.islanding], ""],
        names[reading.worst],
    )
    trouble = np.array([_TROUBLE.get(kind, "") for kind in Finding], object)[finding]
    messages = {
        "The model does not know these outages well enough.": reading.new_topology,
        "The point lies outside the range that the model learned from.": reading.out_of_range,
        "The point is too near a limit for the model to tell.": ~sure,
        "Model estimate, stability only.": finding == Finding.SECURE,
        "Model estimate: a voltage does not recover.": finding == Finding.LOW_VOLTAGE,
    }
    clearing_s = study.faults.clearing_s[reading.worst]
    cct_s = np.minimum(reading.margin_s + clearing_s, 1.0).round(3)
    by_danger = 0.5 - np.clip(reading.margin_s, -0.49, 0.49)
    return {
        "verdict": np.where(sure, verdict, "uncertain"),
        "reason": np.where(sure, reason, BY_MODEL),
        "decided_by": BY_MODEL,
        "worst_contingency": np.where(familiar, names[reading.worst], ""),
        "cct_s": np.where(familiar, cct_s, np.nan),
        "margin_s": np.where(familiar, (cct_s - clearing_s).round(9), np.nan),
        "message": np.select(
            list(messages.values()), list(messages), "Model estimate: " + deciding + " " + trouble + "."
        ),
        "deciding_contingency": np.where(sure, deciding, ""),
        "label": reading.label,
        "p_unstable": reading.p_unstable,
        "estimated_cct_s": cct_s,
        "urgency": np.select(
            [~sure, finding != Finding.SECURE],
            [2 + reading.p_unstable, 1 + by_danger],
            1 / (1 + reading.sureness),
        ),
    }
