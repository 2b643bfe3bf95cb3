"""The Fault study of an uploaded recording. The URL's `recording` names it, or is `new`."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import dash_bootstrap_components as dbc
from dash import Input, Output, State, callback, ctx, dcc, html, no_update

from components.cards import card, empty_state, error_state, icon, slot
from components.charts import Figure, graph
from components.controls import named, view_switch
from components.recording import MOST_CURVES, column_groups, mapping_table, recording_figure
from components.uploads import drop_zone, message
from components.window import recording_verdict, window_cards
from pages import engine
from pages.fault_links import PATH
from pages.preparation import MODELS, ready_model, waiting_for
from pages.selection import SELECTION, Selection, go_to
from pages.uploads import upload_address
from tsa_engine.datasets.recorded import Window, cut_window
from tsa_engine.errors import InputError
from tsa_engine.formats.channel_maps import map_frame, map_from_rows
from tsa_engine.formats.recordings import Recording, recording_from_table
from tsa_engine.training import image_cnn
from tsa_engine.workspace.channel_maps import keep_map, kept_map
from tsa_engine.workspace.own_tables import OwnTables

NEW = "new"
_QUESTION = "Will the system hold?"
_FOLDER = "recordings"
_UPLOAD = upload_address(_FOLDER)


def _files() -> OwnTables:
    return OwnTables(engine.workspace(), _FOLDER)


@lru_cache(maxsize=2)
def _recording(recording_id: str) -> Recording:
    return recording_from_table(_files().table(recording_id))


def fault_views(selection: Selection, recorded: bool) -> html.Div:
    views = {
        "simulated": ("Simulate a fault", selection.href(PATH)),
        "recorded": ("Judge a recording", selection.href(PATH, recording=NEW)),
    }
    return view_switch(views, "recorded" if recorded else "simulated")


def recording_view(selection: Selection, recording_id: str) -> html.Div:
    files = _files().cards()
    chooser = dbc.Select(
        id="recording-file",
        options=[{"label": file["name"], "value": key} for key, file in files.items()],
        value=recording_id if recording_id in files else None,
        placeholder="Earlier recordings",
        disabled=not files,
    )
    remove = dcc.ConfirmDialogProvider(
        html.Button(
            icon("trash"), className="sw-icon-button", title="Remove", disabled=recording_id not in files
        ),
        id="recording-remove",
        message="Remove this recording from the workspace? The channel mapping stays.",
    )
    top = [
        drop_zone("Upload a recording", _UPLOAD, "recording-uploaded"),
        named("Recording", chooser),
        remove,
    ]
    body: list[Any] = [html.Div(top, className="sw-recording-top"), html.Div(id="recording-notice")]
    try:
        body += (
            _empty(selection)
            if recording_id == NEW
            else _panels(_files().table(recording_id).name, recording_id)
        )
    except InputError as error:
        body.append(error_state("This file cannot be read as a recording", str(error)))
    body.append(dcc.Store(id="recording-id", data=recording_id))
    return html.Div(body, className="sw-fault", key=f"{selection.grid_name} {recording_id}")


def _empty(selection: Selection) -> list[Any]:
    needs = (
        "A table with a time column, and the bus voltages, rotor angles and unit outputs of "
        f"{selection.grid_name}, from 40 ms before a fault to 350 ms after its start, at 25 frames a second "
        "or more. What Swingwatch's own simulator writes reads as it is. Other column names are mapped here "
        "once, and the mapping is kept."
    )
    return [empty_state("No recording chosen", needs, icon_name="activity")]


def _panels(name: str, recording_id: str) -> list[Any]:
    groups = column_groups(list(_recording(recording_id).values))
    options = [
        {"label": f"{key} ({_count(len(group))})" if len(group) > 1 else group[0], "value": key}
        for key, group in groups.items()
    ]
    shown = dbc.Select(
        id="recording-group", options=options, value=max(groups, key=lambda k: len(groups[k])), size="sm"
    )
    keep = html.Button("Keep this mapping", id="recording-keep", className="btn btn-primary")
    return [
        html.Div(slot("recording-window", "Looking for the fault"), className="sw-window-place"),
        html.Div(
            [
                card(name, graph("recording-curves"), actions=named("Columns shown", shown), flush=True),
                card(
                    "Channels",
                    html.Div(id="recording-refusal"),
                    slot("recording-mapping", "Matching the columns"),
                    actions=[html.Span(id="recording-tally", className="sw-note"), keep],
                    flush=True,
                ),
            ],
            className="sw-recording",
        ),
        dcc.Store(id="recording-kept"),
        dcc.Store(id="recording-fault-at"),
    ]


def _count(columns: int) -> str:
    return f"{columns} columns" if columns <= MOST_CURVES else f"first {MOST_CURVES} of {columns:,} columns"


@callback(
    Output("recording-notice", "children"),
    Input("recording-uploaded", "data"),
    Input("recording-file", "value"),
    Input("recording-remove", "submit_n_clicks"),
    State("recording-id", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def choose(
    reply: dict[str, str] | None, chosen: str | None, removals: int | None, shown: str, selected: dict
) -> Any:
    if ctx.triggered_id == "recording-uploaded" and reply:
        if "text" in reply:
            return message(reply["text"], reply["kind"])
        chosen = reply["table"]
    elif ctx.triggered_id == "recording-remove" and removals and shown in _files().cards():
        _files().remove(shown)
        chosen = NEW
    if chosen and chosen != shown:
        go_to(Selection(**selected).href(PATH, recording=chosen))
    return None


@callback(
    Output("recording-kept", "data"),
    Output("recording-refusal", "children"),
    Input("recording-keep", "n_clicks"),
    State("recording-map", "rowData", allow_optional=True),
    State("recording-id", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def keep(clicks: int | None, rows: list[dict] | None, recording_id: str, selected: dict) -> tuple[Any, Any]:
    if not (clicks and rows):
        return no_update, None
    try:
        grid, columns = Selection(**selected).grid, list(_recording(recording_id).values)
        keep_map(engine.workspace(), grid, columns, map_from_rows(grid, columns, rows))
    except InputError as error:
        return no_update, message(str(error))
    return clicks, None


@callback(
    Output("recording-mapping", "children"),
    Output("recording-tally", "children"),
    Input("recording-kept", "data"),
    State("recording-id", "data"),
    State(SELECTION, "data"),
)
def show_mapping(kept: int | None, recording_id: str, selected: dict[str, str]) -> tuple[Any, str]:
    try:
        grid, columns = Selection(**selected).grid, list(_recording(recording_id).values)
        mapping = map_frame(grid, columns, kept_map(engine.workspace(), grid))
    except InputError as error:
        return error_state("The channels cannot be mapped", str(error)), ""
    tally = ", ".join(f"{count} {status}" for status, count in mapping.status.value_counts().items())
    return html.Div(
        mapping_table("recording-map", mapping, columns), className="sw-slot", key=str(kept)
    ), tally


@callback(
    Output("recording-window", "children"),
    Output("recording-fault-at", "data"),
    Input("recording-kept", "data"),
    Input(MODELS, "data"),
    State("recording-id", "data"),
    State(SELECTION, "data"),
)
def judge(_kept: int | None, _revision: int, recording_id: str, selected: dict[str, str]) -> tuple[Any, Any]:
    selection, model = Selection(**selected), None
    try:
        window = cut_window(
            selection.grid, _recording(recording_id), kept_map(engine.workspace(), selection.grid)
        )
        model = ready_model(selection.grid_name, image_cnn.NAME)
    except InputError as error:
        window = Window(str(error))
    if model:
        body = [recording_verdict(*model.judge_window(window))]
    elif window.problem:
        body = [recording_verdict("uncertain", None, window.problem)]
    else:
        body = [waiting_for(selection.grid_name, image_cnn.NAME)]
    if window.image is None:
        return card(_QUESTION, *body, flush=True), window.fault_at_s
    quality = (
        "The recording is as fine and as clean as a simulation."
        if window.exact
        else "The recording is made of frames or holds noise, so the model must be surer before it answers."
    )
    body.append(
        html.Div(
            html.P(f"The fault starts just after {window.fault_at_s:,.3f} s. {quality}"), className="sw-judge"
        )
    )
    cards = window_cards("recording", selection.grid, window.image, model)
    return html.Div([*cards, card(_QUESTION, *body, flush=True)], className="sw-window"), window.fault_at_s


@callback(
    Output("recording-curves", "figure"),
    Input("recording-group", "value"),
    Input("recording-fault-at", "data"),
    State("recording-id", "data"),
)
def plot(group: str, fault_at_s: float | None, recording_id: str) -> Figure:
    recording = _recording(recording_id)
    return recording_figure(recording, column_groups(list(recording.values))[group], fault_at_s)
