"""The Feature space's cases: the selected one, which is placed in the map, and where a mapped one opens."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from components.feature_panels import choice, number
from components.own_table import model_options
from pages import engine
from pages.explain_links import PATH as EXPLAIN
from pages.explain_links import explain_row_href
from pages.fault_links import PATH as FAULT_STUDY
from pages.fault_links import fault_query, read_clearing_ms, read_fault, read_number
from pages.results import deciding_fault, finding_of, verdict_of
from pages.selection import Selection
from tsa_engine.datasets.mapped_faults import fault_name, fault_of
from tsa_engine.errors import InputError
from tsa_engine.workspace.feature_sources import FaultSource, OwnTable, Sections, Source
from tsa_engine.workspace.own_tables import OwnTables
from tsa_engine.workspace.workspace import point_id

OPENS = {FAULT_STUDY: "Fault study", EXPLAIN: "Explain"}


@dataclass(frozen=True)
class SelectedCase:
    name: str
    raw: Callable[[], np.ndarray]
    form: list[Any]


def selected_case(source: Source, selection: Selection, query: Mapping[str, str]) -> SelectedCase:
    if isinstance(source, OwnTable):
        return _row(source, query)
    point = selection.point
    if point.problem:
        raise InputError(verdict_of(selection)["message"])
    if isinstance(source, Sections):
        return SelectedCase(point.name, partial(source.raw_of, point.points), [])
    assert isinstance(source, FaultSource)
    named, listed = read_fault(query) or deciding_fault(selection), selection.study.contingencies
    fault = next((each for each in listed if each.name == named.name), named)
    clearing_ms = read_clearing_ms(query, finding_of(selection, fault)["clearing_s"])
    timed = replace(fault, clearing_s=clearing_ms / 1000)
    names = list(dict.fromkeys(each.name for each in (*listed, fault)))
    form = [choice("fault", "Fault", names, fault.name), number("clearing_ms", "Cleared in, ms", clearing_ms)]
    return SelectedCase(
        f"{point.name}: {fault_name(timed)}", partial(source.raw_of, point.points, timed), form
    )


def _row(source: OwnTable, query: Mapping[str, str]) -> SelectedCase:
    tables = OwnTables(engine.workspace())
    given = read_number(query, "row")
    row = int(tables.table(source.card["id"]).rows[source.model.held_out[0]] if given is None else given)
    models = choice("model", "Model", model_options(tables.versions()), source.spec.model or "")
    return SelectedCase(f"Row {row}", partial(source.raw_of, row), [models, number("row", "Row", row)])


def changed_query(selection: Selection, query: Mapping[str, str], name: str, value: Any) -> dict[str, Any]:
    """The address's parameters once the form's field `name` has this value. None drops one."""
    if name == "model":
        return {**query, "model": value, "row": None}
    if name != "fault":
        return {**query, name: value}
    for fault in selection.study.contingencies:
        if fault.name == value:
            return {**query, "trip": None, "position": None, **fault_query(fault)}
    return dict(query)


def case_href(source: Source, selection: Selection, case: pd.Series, path: str) -> str:
    """A row of a table opens in Explain whatever `path` is, having no fault to study."""
    if isinstance(source, OwnTable):
        return explain_row_href(selection, source.spec.model or "", row=int(case.row))
    if isinstance(source, Sections):
        return Selection(source.spec.grid, point_id(source.spec.history, int(case.row))).href(path)
    grid = source.study.grid
    point, fault = fault_of(grid, case)
    stored = engine.workspace().draft(grid, point, f"Simulated point {case.group + 1}")
    query = {**fault_query(fault), "clearing_ms": round(1000 * case.clearing_s)}
    return Selection(source.spec.grid, stored.id).href(path, **query)
