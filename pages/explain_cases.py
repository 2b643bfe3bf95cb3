"""The case that the Explain page's address names, with its explanation and what is shown round it."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
import pandas as pd
from dash import html

from components.explanation import fault_banner, fault_controls, margin_banner, row_banner, row_controls
from pages import engine
from pages.fault_links import PATH as FAULT_STUDY
from pages.fault_links import fault_query, read_clearing_ms, read_fault, read_number
from pages.preparation import ready_model
from pages.results import deciding_fault, finding_of
from pages.selection import Selection
from pages.settling import followed_verdict
from tsa_engine.assessment.explanation import Explanation, explain_fault, explain_margin, explain_row
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.learning.tree_shap import ShapSample
from tsa_engine.simulation.trajectory import simulate
from tsa_engine.workspace.own_tables import OwnTables
from tsa_engine.workspace.shap_samples import fault_sample

METHODS = {"margin": "margin", "fault": "two-stage"}


@dataclass(frozen=True)
class Case:
    explanation: Explanation
    banner: html.Section
    sample: Callable[[], ShapSample]  # may take a second the first time
    controls: list[Any] = field(default_factory=list)
    address: dict[str, Any] = field(default_factory=dict)  # its parameters, with defaults filled in
    simulated: float | None = None
    fault: Contingency | None = None


def kind_of(query: Mapping[str, str]) -> str:
    if "model" in query or query.get("kind") == "row":
        return "row"
    return "fault" if query.get("kind") == "fault" or query.keys() & {"bus", "trip", "position"} else "margin"


def case_of(selection: Selection, query: Mapping[str, str]) -> Case | None:
    """None while there is no model for it."""
    kind = kind_of(query)
    if kind == "row":
        return _row(query)
    deciding_fault(selection)  # an invalid or impossible point has nothing to explain
    model = ready_model(selection.grid_name, METHODS[kind])
    if model is None:
        return None
    return _margin(model, selection) if kind == "margin" else _fault(model, selection, query)


def _margin(model: Any, selection: Selection) -> Case:
    explanation, result = (
        explain_margin(model, selection.study, selection.point.points),
        followed_verdict(selection),
    )
    simulated_ms = 1000 * result["margin_s"] if np.isfinite(result["margin_s"]) else None
    banner = margin_banner(explanation, result, selection.href(FAULT_STUDY))
    return Case(explanation, banner, lambda: model.sample, simulated=simulated_ms)


def _fault(model: Any, selection: Selection, query: Mapping[str, str]) -> Case:
    study, point, workspace = selection.study, selection.point.points, engine.workspace()
    named = read_fault(query) or deciding_fault(selection)
    fault = next((listed for listed in study.contingencies if listed.name == named.name), named)
    finding = finding_of(selection, fault)
    clearing_ms = read_clearing_ms(query, finding["clearing_s"])
    timed = replace(fault, clearing_s=clearing_ms / 1000)
    explanation = explain_fault(model, study, timed, point)
    href = selection.href(FAULT_STUDY, **fault_query(fault), clearing_ms=clearing_ms)
    version = workspace.models.current(METHODS["fault"], study.fingerprint)
    assert version
    return Case(
        explanation,
        fault_banner(explanation, simulate(study, timed, point), finding, href),
        partial(fault_sample, workspace, study, version),
        fault_controls([contingency.name for contingency in study.contingencies], fault.name, clearing_ms),
        {**fault_query(fault), "clearing_ms": query.get("clearing_ms")},
        fault=fault,
    )


def _row(query: Mapping[str, str]) -> Case | None:
    tables = OwnTables(engine.workspace())
    versions = tables.versions()
    if not (versions or "model" in query):
        return None
    model_id = query.get("model") or versions[0].id
    model, own_id = tables.model(model_id), engine.workspace().models.version(model_id).scores["table"]["id"]
    table_id = query.get("table", own_id)
    table = tables.table(table_id)
    number = read_number(query, "row")
    position = model.held_out[0] if table_id == own_id else 0
    if number is not None:
        if number not in table.rows:
            span = f"{table.rows[0]:,} to {table.rows[-1]:,}"
            raise InputError(f"{table.name} has no case in row {number:g}. Its rows run from {span}.")
        position = int((table.rows == number).argmax())
    inputs, problems, outcomes = _rows_of(model_id, table_id)
    if problems[position]:
        raise InputError(problems[position])
    explanation = explain_row(model, inputs.iloc[position])
    seen = table_id == own_id and position not in model.held_out
    return Case(
        explanation,
        row_banner(explanation, outcomes[position], seen),
        lambda: model.sample,
        row_controls(versions, model_id, table, int(table.rows[position])),
        {"model": model_id, "table": table_id},
    )


@lru_cache(maxsize=2)
def _rows_of(model_id: str, table_id: str) -> tuple[pd.DataFrame, np.ndarray, pd.Series]:
    tables = OwnTables(engine.workspace())
    model, table = tables.model(model_id), tables.table(table_id)
    return *model.read(table), model.outcomes(table)
