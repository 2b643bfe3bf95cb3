"""The Operating points page's second view: one point, edited by hand."""

from __future__ import annotations

from typing import Any

import pandas as pd
from dash import (
    ALL,
    MATCH,
    ClientsideFunction,
    Input,
    Output,
    Patch,
    State,
    callback,
    clientside_callback,
    ctx,
    no_update,
)

from components.batches import point_links
from components.cards import error_state
from components.point_editor import edit_verdict, fields_of, load_row, point_editor, shown_values, unit_row
from pages import engine, fault_links
from pages.points_routes import notice_of
from pages.results import progress_of, verdict_of
from pages.selection import QUERY, SELECTION, Selection, go_to
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.errors import InputError
from tsa_engine.workspace.edits import edit_point, same_point
from tsa_engine.workspace.workspace import DRAFT_PREFIX, point_id

EDITED = ", edited"


@callback(
    Output("points-editor", "children"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
    Input("points-reset", "n_clicks"),
    State("points-editing", "data"),
)
def open_editor(chosen: dict[str, str], query: dict[str, str], _clicks: int, editing: dict[str, str]) -> Any:
    """The selection follows the edits, so the form starts afresh only when something else moves it."""
    selection = Selection(**chosen)
    if query.get("view") != "edit":
        return None
    if ctx.triggered_id == "points-reset":
        selection = Selection(selection.grid_name, editing["start"])
    elif list(ctx.triggered_prop_ids.values()) == [SELECTION] and (
        selection.point_id.startswith(DRAFT_PREFIX) or selection.point_id == editing.get("id")
    ):
        return no_update
    if (start := selection.point).problem:
        return error_state(f"{start.name} cannot be edited", f"{start.problem}\nMend the row in its file.")
    return point_editor(selection.grid, start)


@callback(
    Output({"edit": "rows", "kind": MATCH}, "children"),
    Output({"edit": "pick", "kind": MATCH}, "options"),
    Input({"edit": "pick", "kind": MATCH}, "value"),
    State({"edit": "pick", "kind": MATCH}, "options"),
    State("edit-start", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def add_row(element: int | None, options: list[dict[str, Any]], start_id: str, chosen: dict[str, str]) -> Any:
    others = [option for option in options if option["value"] != element]
    if element is None or len(others) == len(options):
        return no_update
    start, rows = Selection(chosen["grid_name"], start_id), Patch()
    is_unit = ctx.triggered_id["kind"] == "unit"
    rows.append(
        unit_row(start.grid, start.point.points, element) if is_unit else load_row(start.grid, element)
    )
    return rows, others


@callback(
    Output("edit-verdict", "children"),
    Output("edit-links", "children"),
    Output("edit-keep", "disabled"),
    Output("edit-result", "data"),
    Output("edit-poll", "disabled"),
    Input("edit-poll", "n_intervals"),
    Input("edit-level", "value"),
    Input("edit-outages", "value"),
    Input({"box": ALL}, "value"),
    Input({"switch": ALL}, "value"),
    State("edit-start", "data"),
    State(SELECTION, "data"),
)
def follow_edits(
    _ticks: int | None,
    level: float | None,
    outages: list[str],
    _boxes: list,
    _switches: list,
    start_id: str,
    chosen: dict[str, str],
) -> tuple[Any, ...]:
    selection = Selection(chosen["grid_name"], start_id)
    study, grid = selection.study, selection.grid
    boxes, switches = ctx.inputs_list[3:]
    changes = {
        "load_scale": (level or 100) / 100,
        **{line.name: line.name not in outages for line in fields_of(grid, "branch_on")},
        **{box["id"]["box"]: box["value"] for box in boxes if (box.get("value") or "").strip()},
        **{switch["id"]["switch"]: switch["value"] for switch in switches},
    }
    try:
        start = selection.point
        point = edit_point(grid, start.points, changes)
    except InputError as error:
        return error_state("No verdict", str(error)), None, True, no_update, True
    if not same_point(point, start.points):
        draft = engine.workspace().draft(grid, point, start.name.removesuffix(EDITED) + EDITED)
        selection = Selection(selection.grid_name, draft.id)
    row, progress = pd.Series(verdict_of(selection)), progress_of(selection)
    values = shown_values(grid, point)
    values[fields_of(grid, "unit_p_mw")[grid.slack].name] = f"{row['slack_mw']:.1f}".replace("nan", "–")
    return (
        edit_verdict(row, point, len(study.contingencies)),
        point_links(selection.href("/"), selection.href(fault_links.PATH)),
        False,
        {"id": selection.point_id, "start": start_id, "values": values},
        row["verdict"] != PENDING and (progress is None or progress.simulated == progress.listed),
    )


@callback(
    Output("points-event", "data", allow_duplicate=True),
    Input("edit-keep", "n_clicks"),
    State("edit-name", "value"),
    State("edit-result", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def keep(clicks: int | None, name: str | None, result: dict[str, Any], chosen: dict[str, str]) -> Any:
    if not clicks:
        return no_update
    selection = Selection(chosen["grid_name"], result["id"])
    try:
        point = selection.point
        batch = engine.workspace().keep(selection.grid, point.points, (name or "").strip() or point.name)
    except InputError as error:
        return notice_of(error)
    engine.workspace().assess(batch)
    go_to(Selection(selection.grid_name, point_id(batch.id, 0)).href("/points"))
    return {"batch": batch.id}


clientside_callback(
    ClientsideFunction("points", "showEdit"), Output("points-editing", "data"), Input("edit-result", "data")
)
