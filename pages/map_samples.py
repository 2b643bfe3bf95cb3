"""The Stability map's side panel: adding points to the map, undoing that, and choosing its thresholds."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

import dash
import dash_bootstrap_components as dbc
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.exceptions import PreventUpdate

from components.controls import drawer, field, named
from components.jobs import job_progress
from components.map_panels import change_report, map_facts
from pages import engine
from pages.map_links import map_href, read_choice, stored_map
from pages.selection import QUERY, SELECTION, Selection, go_to
from tsa_engine.errors import InputError
from tsa_engine.training.stability_map import check_thresholds
from tsa_engine.workspace import maps
from tsa_engine.workspace.batches import HISTORIES

CHANGED = "map-changed"  # a store that is written when another version may have come into use


def panel() -> html.Div:
    def button(text: str, name: str, kind: str = "secondary", **options: Any) -> html.Button:
        return html.Button(text, id=f"map-{name}", className=f"btn btn-{kind}", **options)

    def threshold(level: str) -> html.Label:
        return field(f"{level.capitalize()} from, ms", dbc.Input(id=f"map-{level}", type="number", size="sm"))

    body = [
        html.Div(id="map-facts"),
        html.H3("Add history or an upload"),
        html.P("Each point is simulated and joins the map, with no refit.", className="sw-note"),
        html.Div(
            [
                named(
                    "Points to add",
                    dbc.Select(id="map-batch", size="sm", placeholder="Nothing is stored yet"),
                ),
                button("Add", "add", "primary"),
                button("Cancel", "stop", hidden=True),
            ],
            className="sw-actions",
        ),
        dcc.Link("Upload a table of operating points", id="map-upload", href="/points"),
        html.Div(id="map-adding", role="status"),
        html.Div(id="map-change"),
        button("Undo this addition", "undo", hidden=True),
        html.H3("Levels"),
        html.P(
            "Other thresholds make another map. A point whose margin is marginal or worse is always low.",
            className="sw-note",
        ),
        html.Div(
            [threshold("medium"), threshold("high"), button("Apply", "apply"), button("Thirds", "thirds")],
            className="sw-actions align-items-end",
        ),
        html.Div(id="map-refusal", role="alert"),
    ]
    return html.Div(
        [
            drawer("map-panel", "Samples and levels", body, backdrop=False),
            dcc.Store(id=CHANGED),
            dcc.Interval(id="map-add-poll", interval=500, disabled=True),
        ],
        className="d-none",
    )


@callback(Output("map-panel", "is_open"), Input("map-open", "n_clicks"), prevent_initial_call=True)
def open_panel(_clicks: int) -> bool:
    return True


@callback(
    Output("map-batch", "options"),
    Output("map-batch", "value"),
    Output("map-upload", "href"),
    Input("map-panel", "is_open"),
    State(SELECTION, "data"),
    State("map-batch", "value"),
)
def offer_batches(
    _open: bool, selected: dict[str, str], chosen: str | None
) -> tuple[list[Any], str | None, str]:
    selection, stored = Selection(**selected), engine.workspace().batches
    batches = [stored.history(selection.grid, kind) for kind in HISTORIES] + [*stored.of(selection.grid)]
    names = {
        str(batch.id): f"{batch.name} · {batch.size:,} points" for batch in batches if batch and batch.size
    }
    options = [{"label": name, "value": batch_id} for batch_id, name in names.items()]
    return options, chosen if chosen in names else next(iter(names), None), selection.href("/points")


@callback(
    Output("map-facts", "children"),
    Output("map-change", "children"),
    Output("map-undo", "hidden"),
    Output("map-medium", "value"),
    Output("map-high", "value"),
    Output("map-open", "disabled"),
    Input("map-version", "data"),
)
def show_version(version_id: str | None) -> tuple[Any, ...]:
    if not version_id:
        return None, None, True, no_update, no_update, True
    stability_map, change = (
        stored_map(version_id),
        engine.workspace().models.version(version_id).scores.get("change"),
    )
    thresholds_ms = [round(1000 * threshold_s, 3) for threshold_s in stability_map.thresholds_s]
    return map_facts(stability_map), change and change_report(change), not change, *thresholds_ms, False


@callback(
    output={
        "progress": Output("map-adding", "children"),
        "idle": Output("map-add-poll", "disabled"),
        "hide_stop": Output("map-stop", "hidden"),
        "locked": [Output("map-add", "disabled"), Output("map-batch", "disabled")],
        "changed": Output(CHANGED, "data"),
    },
    inputs={
        "batch_id": Input("map-batch", "value"),
        "query": Input(QUERY, "data"),
        "_events": [
            Input("map-add", "n_clicks"),
            Input("map-stop", "n_clicks"),
            Input("map-add-poll", "n_intervals"),
        ],
        "selected": State(SELECTION, "data"),
    },
)
def add_points(
    batch_id: str | None, query: dict[str, str], _events: Any, selected: dict[str, str]
) -> dict[str, Any]:
    jobs, pressed, job = engine.workspace().jobs, dash.ctx.triggered_prop_ids.values(), None
    try:
        arguments = {"grid": selected["grid_name"], "choice": read_choice(query).to_json()}
    except InputError:
        raise PreventUpdate from None
    if batch_id:
        find = jobs.submit if "map-add" in pressed else jobs.find
        job = find(maps.add_job, batch_id=int(batch_id), **arguments)
    stopped = "map-stop" in pressed
    if job and stopped:
        jobs.cancel(job.id)
    active, watched = (
        bool(job and job.active and not stopped),
        bool({"map-add", "map-add-poll"} & set(pressed)),
    )
    progress: Any = None
    if job and active:
        progress = job_progress(job, job.done, job.total)
    elif job and watched and job.state == "failed":
        progress = html.Span(job.message, className="sw-refusal")
    return {
        "progress": progress,
        "idle": not active,
        "hide_stop": not active,
        "locked": [active or not batch_id] * 2,
        "changed": batch_id if watched and not active else no_update,
    }


@callback(
    Output(CHANGED, "data", allow_duplicate=True),
    Input("map-undo", "n_clicks"),
    State("map-version", "data"),
    prevent_initial_call=True,
)
def undo(_clicks: int, version_id: str) -> str:
    models = engine.workspace().models
    if change := models.version(version_id).scores.get("change"):
        models.activate(change["previous"])
    return version_id


@callback(
    Output("map-refusal", "children"),
    Input("map-apply", "n_clicks"),
    Input("map-thirds", "n_clicks"),
    State("map-medium", "value"),
    State("map-high", "value"),
    State(QUERY, "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def choose_thresholds(
    _apply: int,
    _thirds: int,
    medium_ms: float | None,
    high_ms: float | None,
    query: dict[str, str],
    selected: dict[str, str],
) -> html.Span | None:
    thresholds_s = (
        None if dash.ctx.triggered_id == "map-thirds" else ((medium_ms or 0) / 1000, (high_ms or 0) / 1000)
    )
    try:
        check_thresholds(thresholds_s)
        go_to(map_href(Selection(**selected), replace(read_choice(query), thresholds_s=thresholds_s)))
    except InputError as error:
        return html.Span(str(error), className="sw-refusal")
    return None
