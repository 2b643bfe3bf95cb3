"""Operating points: add batches of them, watch their verdicts arrive, and choose one."""

from __future__ import annotations

from typing import Any

import dash
import dash_bootstrap_components as dbc
from dash import (
    ALL,
    ClientsideFunction,
    Input,
    Output,
    State,
    callback,
    clientside_callback,
    ctx,
    dcc,
    html,
    no_update,
)
from dash.exceptions import PreventUpdate

from components.batches import add_card, batch_option, batch_panel, notice, point_links
from components.cards import card, empty_state, page_header
from components.controls import button, view_switch
from components.estimates import count_text, estimates_note
from components.jobs import job_progress
from components.results_table import TABLE
from pages import engine, fault_links, points_editing  # noqa: F401 (it registers the editor's callbacks)
from pages.points_routes import PREFIX, notice_of, routes
from pages.selection import QUERY, SELECTION, Selection, go_to
from tsa_engine.assessment.estimates import is_estimate
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.errors import InputError
from tsa_engine.workspace.verdicts import SEVERITY, worst_row
from tsa_engine.workspace.workspace import point_id

PATH = "/points"

dash.register_page(__name__, path=PATH, name="Operating points", order=1, icon="table")
dash.get_app().server.register_blueprint(routes)


def layout(selection: Selection) -> list[Any]:
    batch_list = dbc.RadioItems(id="points-list", options=[], className="sw-batches")
    side = [
        add_card(f"{PREFIX}/{selection.grid_name}"),
        card("Batches", batch_list, flush=True, class_name="flex-fill"),
    ]
    return [
        page_header(
            "Operating points",
            "Upload, generate or edit operating points, and see which would survive the next fault.",
            button("Undo all edits", "arrow-counterclockwise", id="points-reset", hidden=True),
            html.Div(id="points-views"),
        ),
        html.Div(id="points-notice"),
        html.Div(
            [html.Div(side, className="sw-stack"), html.Div(id="points-panel", className="sw-slot")],
            id="points-batches",
            className="sw-points",
            hidden=True,
        ),
        html.Div(id="points-editor", className="sw-editor"),
        dcc.Interval(id="points-poll", interval=1000),
        dcc.Store(id="points-event", data={"batch": selection.point.batch_id}),  # a notice, a batch to show
        dcc.Store(id="points-listed"),
        dcc.Store(id="points-current"),
        dcc.Store(id="points-editing", data={}),
    ]


@callback(
    Output("points-views", "children"),
    Output("points-batches", "hidden"),
    Output("points-reset", "hidden"),
    Output("points-poll", "disabled"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
)
def show_view(chosen: dict[str, str], query: dict[str, str]) -> tuple[Any, ...]:
    selection, editing = Selection(**chosen), query.get("view") == "edit"
    views = {
        "batches": ("Batches", selection.href(PATH)),
        "edit": ("Edit by hand", selection.href(PATH, view="edit")),
    }
    return view_switch(views, "edit" if editing else "batches"), editing, not editing, editing


@callback(Output("points-notice", "children"), Input("points-event", "data"))
def show_notice(event: dict[str, Any]) -> Any:
    return notice(event["text"], event["kind"]) if "text" in event else None


@callback(
    Output("points-list", "options"),
    Output("points-list", "value"),
    Output("points-listed", "data"),
    Output("points-current", "data"),
    Input("points-poll", "n_intervals"),
    Input("points-event", "data"),
    Input("points-list", "value"),
    State("points-listed", "data"),
    State(SELECTION, "data"),
)
def list_batches(
    _ticks: int,
    event: dict[str, Any],
    batch_id: int | None,
    seen: dict[str, Any] | None,
    chosen: dict[str, str],
) -> tuple[Any, ...]:
    """Only what has changed is sent, so that a poll never disturbs a click."""
    workspace = engine.workspace()
    jobs = {batch: workspace.assessment(batch) for batch in workspace.batches.of(Selection(**chosen).grid)}
    ids = [batch.id for batch in jobs]
    seen = seen or {}
    asked = event.get("batch") if event != seen.get("event") else None
    wanted = next((one for one in (asked, batch_id, *ids) if one in ids), 0)
    now = {"states": [[b.id, job and job.state] for b, job in jobs.items()], "batch": wanted, "event": event}
    if now == seen:
        return (no_update,) * 4
    options = [batch_option(batch, job) for batch, job in jobs.items()]
    return options, wanted, now, no_update if wanted == seen.get("batch") else wanted


@callback(Output("points-panel", "children"), Input("points-current", "data"), State(SELECTION, "data"))
def show_batch(batch_id: int | None, chosen: dict[str, str]) -> Any:
    selection = Selection(**chosen)
    if batch_id is None:
        return no_update
    if not batch_id:
        hint = (
            "Upload a scenario table with one row an operating point, or generate a sample. "
            "Every point is simulated against each contingency, and its verdict appears here."
        )
        return card("Verdicts", empty_state("No operating points yet", hint), class_name="flex-fill")
    batch = engine.workspace().batches.get(selection.grid, batch_id)
    panel = batch_panel(batch, f"{PREFIX}/{selection.grid_name}/batches/{batch_id}")
    return html.Div(panel, className="sw-slot", key=str(batch_id))


@callback(
    Output("points-seen", "data"),
    Output("points-progress", "children"),
    Output("points-estimates", "children"),
    Output("points-job", "hidden"),
    Output("points-cancel", "hidden"),
    Output("points-resume", "hidden"),
    Output("points-worst", "disabled"),
    Output({"count": ALL}, "children"),
    Output({"chip": ALL}, "hidden"),
    Input("points-poll", "n_intervals"),
    Input("points-event", "data"),
    Input("points-shown", "data"),
    State("points-seen", "data"),
    State(SELECTION, "data"),
)
def follow_batch(_ticks: int, _event: Any, batch_id: int, seen: str | None, chosen: dict[str, str]) -> Any:
    workspace, selection = engine.workspace(), Selection(**chosen)
    try:
        batch = workspace.batches.get(selection.grid, batch_id)
        job = workspace.assessment(batch)
        results = workspace.results(selection.study, batch_id, estimates=True)
    except InputError:
        if batch_id in [batch.id for batch in workspace.batches.of(selection.grid)]:
            raise
        raise PreventUpdate from None  # just deleted; the list is about to move on
    # The job alone does not tell: a chunk that is under way is still stored after a cancel.
    arrived = results["decided_by"].value_counts().to_dict()
    if (now := repr((batch_id, job, selection.study.fingerprint, arrived))) == seen:
        raise PreventUpdate
    counts = results["verdict"].value_counts().reindex(SEVERITY, fill_value=0)
    estimated = results["verdict"][is_estimate(results)].value_counts().reindex(SEVERITY, fill_value=0)
    active, waiting = bool(job and job.active), counts[PENDING] + estimated.sum()
    return (
        now,
        job_progress(job, batch.size - waiting, batch.size),
        estimates_note(estimated.sum()),
        not waiting,
        not active,
        active,
        worst_row(results) is None,
        [count_text(*both) for both in zip(counts, estimated, strict=True)],
        [
            not count and verdict not in ("insecure", "marginal", "secure")
            for verdict, count in counts.items()
        ],
    )


@callback(Output("points-chosen", "children"), Input(SELECTION, "data"), Input("points-shown", "data"))
def show_chosen(chosen: dict[str, str], batch_id: int) -> Any:
    selection = Selection(**chosen)
    point = selection.point
    if point.batch_id != batch_id:
        return html.Span("Click a row to make it the selected point on every page.", className="sw-note")
    name = html.Div([html.Span("Selected", className="sw-label"), html.Strong(point.name), point.problem])
    if point.problem:
        return name
    edit = dcc.Link("Edit a copy", href=selection.href(PATH, view="edit"), className="btn btn-secondary")
    return [name, edit, *point_links(selection.href("/"), selection.href(fault_links.PATH))]


@callback(
    Output("points-event", "data", allow_duplicate=True),
    Input("points-generate", "n_clicks"),
    State("points-count", "value"),
    State("points-seed", "value"),
    State(SELECTION, "data"),
    running=[
        (Output("points-generate", "disabled"), True, False),
        (Output("points-generate", "children"), "Drawing…", "Generate"),
    ],
    prevent_initial_call=True,
)
def generate(clicks: int, count: int, seed: int, chosen: dict[str, str]) -> dict[str, Any]:
    try:
        batch = engine.workspace().generate(Selection(**chosen).grid, count, seed)
    except InputError as error:
        return notice_of(error) | {"click": clicks}
    engine.workspace().assess(batch)
    return {"batch": batch.id}


@callback(
    Output("points-event", "data", allow_duplicate=True),
    Input("points-cancel", "n_clicks"),
    Input("points-resume", "n_clicks"),
    Input("points-worst", "n_clicks"),
    Input("points-confirm", "submit_n_clicks"),
    State("points-shown", "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def act_on_batch(*arguments: Any) -> Any:
    *_, batch_id, chosen = arguments
    if not ctx.triggered[0]["value"]:  # the buttons have only just appeared
        return no_update
    workspace, selection = engine.workspace(), Selection(**chosen)
    try:
        batch = workspace.batches.get(selection.grid, batch_id)
    except InputError as error:
        return notice_of(error)
    match ctx.triggered_id:
        case "points-cancel":
            workspace.cancel(batch)
        case "points-resume":
            workspace.assess(batch)
        case "points-worst":
            if (row := worst_row(workspace.results(selection.study, batch_id, estimates=True))) is not None:
                go_to(Selection(selection.grid_name, point_id(batch_id, row)).href("/"))
            return no_update
        case "points-confirm":
            if selection.point.batch_id == batch_id:
                go_to(Selection(selection.grid_name).href(PATH))
            workspace.delete(batch)
            return {"kind": "info", "text": f"Deleted “{batch.name}”."}
    return {}


clientside_callback(
    "clicks => Boolean(clicks)", Output("points-confirm", "displayed"), Input("points-delete", "n_clicks")
)
clientside_callback(ClientsideFunction("points", "loadRows"), Input(TABLE, "getRowsRequest"))
clientside_callback(ClientsideFunction("points", "refreshRows"), Input("points-seen", "data"))
clientside_callback(ClientsideFunction("points", "markChosen"), Input("points-chosen", "children"))
