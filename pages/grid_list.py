"""The Grids page's editor of the contingency list and the settings. Each change is in force at once."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace
from typing import Any

from dash import ALL, Input, Output, State, callback, ctx, dcc, no_update

from components import contingency_editor as editor
from components.uploads import message
from pages import engine
from pages.grid_import import staged_file
from pages.selection import SELECTION, Selection
from tsa_engine.assessment.grid_tables import contingency_table
from tsa_engine.errors import InputError
from tsa_engine.formats.contingencies import read_contingencies
from tsa_engine.formats.tables import table_bytes
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.study import Study

_SETTINGS = {"list-form": "setting", "box": ALL}


@callback(
    output={
        "rows": Output("list-table", "rowData"),
        "untick": Output("list-table", "deselectAll"),
        "title": Output("list-title", "children"),
        "notice": Output("list-notice", "children"),
        "settings": Output(_SETTINGS, "value"),
        "no_undo": Output("list-undo", "disabled"),
        "shown": Output("list-shown", "data"),
    },
    inputs={
        "_clicks": (Input({"list-action": ALL}, "n_clicks"), Input("list-undo", "n_clicks")),
        "given": {
            "edited": Input("list-table", "cellValueChanged"),
            "file": Input("list-file", "data"),
            "ticked": State("list-table", "selectedRows"),
            "areas": State("list-areas", "value"),
            "min_kv": State("list-min-kv", "value"),
        },
        "_boxes": State({"list-form": ALL, "box": ALL}, "value"),
        "shown": State("list-shown", "data"),
        "selected": State(SELECTION, "data"),
    },
)
def edit_list(
    _clicks: Any, given: dict[str, Any], _boxes: list[Any], shown: str, selected: dict[str, str]
) -> dict[str, Any]:
    """`shown` is the fingerprint of the study in the table, to which its row numbers refer."""
    name, grids = selected["grid_name"], engine.workspace().grids
    # Being put on the page is a trigger too, but one with no value.
    trigger = next((ctx.triggered_prop_ids[each["prop_id"]] for each in ctx.triggered if each["value"]), None)
    action = trigger["list-action"] if isinstance(trigger, dict) else trigger
    for box in ctx.args_grouping["_boxes"]:
        given.setdefault(box["id"]["list-form"], {})[box["id"]["box"]] = box.get("value")

    def change(study: Study) -> Study:
        if study.fingerprint != shown:
            raise InputError("The list was changed elsewhere meanwhile. Here it is as it stands; try again.")
        return _CHANGES[action](study, given)

    notice, refused, is_behind = None, False, engine.study(name).fingerprint != shown
    try:
        if action == "list-file" and "key" not in given["file"]:
            notice = message(given["file"]["text"], given["file"]["kind"])
        elif action == "list-undo":
            grids.undo(name)
        elif action:
            grids.edit(name, change)
            if action == "settings":
                notice = message(editor.settings_text(engine.study(name).settings), "info")
    except InputError as error:
        notice, refused = message(str(error)), True
    study = engine.study(name)
    kind = "your own list" if grids.has_own_list(name) else "a fault at each end of every line"
    settings = editor.settings_cells(study.settings)
    may_overwrite_typing = is_behind or (action in ("settings", "list-undo") and not refused)
    return {
        "rows": editor.contingency_rows(study),
        "untick": not refused or study.fingerprint != shown,
        "title": f"Contingencies: {len(study.contingencies):,}, {kind}",
        "notice": notice,
        "settings": settings if may_overwrite_typing else [no_update] * len(settings),
        "no_undo": not grids.can_undo(name),
        "shown": study.fingerprint,
    }


def _with_fault(study: Study, fault: Contingency, row: int | None = None) -> Study:
    """In place of that row, or else at the top, where it can be seen."""

    def place(each: Contingency) -> tuple[Any, ...]:
        return each.fault_bus, each.branch(study.grid), each.position

    listed = list(study.contingencies)
    is_moved = row is None or place(listed[row]) != place(fault)
    if is_moved and place(fault) in map(place, listed):
        raise InputError(f"{fault.name} is in the list already.")
    listed[slice(0) if row is None else slice(row, row + 1)] = [fault]
    return study.with_list(listed)


def _edited(study: Study, given: dict[str, Any]) -> Study:
    for event in given["edited"]:
        study = _with_fault(study, editor.read_cells(study.grid, event["data"]), event["data"]["row"])
    return study


def _ticked(given: dict[str, Any]) -> set[int]:
    if not given["ticked"]:
        raise InputError("Tick the rows first.")
    return {row["row"] for row in given["ticked"]}


def _removed(study: Study, given: dict[str, Any]) -> Study:
    rows = _ticked(given)
    return study.with_list([fault for row, fault in enumerate(study.contingencies) if row not in rows])


def _retimed(study: Study, given: dict[str, Any]) -> Study:
    rows, clearing_s = _ticked(given), editor.read_clearing_s(given["retime"]["clearing_ms"])
    listed = enumerate(study.contingencies)
    return study.with_list([replace(f, clearing_s=clearing_s) if row in rows else f for row, f in listed])


def _uploaded(study: Study, given: dict[str, Any]) -> Study:
    file = staged_file(given["file"])
    return study.with_list(read_contingencies(study.grid, file.content, file.name))


def _narrowed(study: Study, given: dict[str, Any]) -> Study:
    if not given["areas"] and given["min_kv"] is None:
        raise InputError("Choose an area or a voltage level first.")
    return study.narrowed(given["areas"] or (), given["min_kv"])


_CHANGES: dict[Any, Callable[[Study, dict[str, Any]], Study]] = {
    "list-table": _edited,
    "list-file": _uploaded,
    "add": lambda study, given: _with_fault(study, editor.read_cells(study.grid, given["new"])),
    "remove": _removed,
    "retime": _retimed,
    "narrow": _narrowed,
    "reset": lambda study, _: study.with_list(None),
    "settings": lambda study, given: Study(
        study.grid, study.contingencies, editor.read_settings(given["setting"])
    ),
}


@callback(
    Output("grid-download", "data"),
    Input("list-export", "n_clicks"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def export_list(clicks: int | None, selected: dict[str, str]) -> Any:
    if not clicks:
        return no_update
    study = Selection(**selected).study
    content = table_bytes(contingency_table(study.contingencies), ".csv")
    return dcc.send_bytes(content, f"{study.grid.name}_contingencies.csv")
