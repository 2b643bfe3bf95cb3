"""Where the selected point lies among the low, medium and high regions of a contingency."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import lru_cache
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, urlencode

import dash
import dash_bootstrap_components as dbc
import numpy as np
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.exceptions import PreventUpdate

from components import map_panels
from components.cards import card, empty_state, error_state, for_point, icon, page_header, slot, waiting_state
from components.charts import Figure, graph
from components.map_figure import LAYERS, Marks, map_caption, map_figure
from pages import engine, map_samples
from pages.fault_links import fault_query, read_fault
from pages.map_links import PATH, map_href, read_choice, stored_map
from pages.results import deciding_fault, finding_of
from pages.selection import QUERY, SELECTION, Selection, go_to
from pages.settling import SETTLED, followed_verdict
from tsa_engine.assessment import levels
from tsa_engine.datasets.clearing import cct_from_margin
from tsa_engine.datasets.section import section_features
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.training import Effort
from tsa_engine.training.pace import pace_of
from tsa_engine.training.stability_map import LEVELS, StabilityMap, demand, mapped_study, measure
from tsa_engine.workspace import maps
from tsa_engine.workspace.planning import duration_text

_MOST_BUSES = 300  # for which every bus is simulated while the user waits

dash.register_page(__name__, path=PATH, name="Stability map", order=6, icon="map")

WORST = "worst"
TRACK_POINTS = 12


def layout(_selection: Selection) -> list[Any]:
    def axis(name: str, **options: Any) -> dcc.Dropdown:
        return dcc.Dropdown(id=f"map-{name}", maxHeight=360, **options)

    axes = [
        axis("x", clearable=False),
        html.Span("by", className="sw-label"),
        axis("y", clearable=False),
        axis("z", placeholder="Third axis"),
    ]
    layers = dbc.Checklist(
        id="map-layers",
        options=[{"label": label, "value": layer} for layer, label in LAYERS.items()],
        value=["samples", "track"],
        inline=True,
        persistence=True,
        persistence_type="session",
    )
    watch_note = html.Span("Estimated changes of one, with the others following it", className="sw-note")
    buses_note = html.Span(id="map-buses-note", className="sw-note")
    panels = [
        card(
            "Map",
            html.Div([layers, html.Div(id="map-key")], className="sw-map-tools"),
            graph("map-figure"),
            html.P(id="map-caption", className="sw-note"),
            actions=axes,
            flush=True,
            class_name="sw-map-card",
        ),
        card("What to watch", html.Div(id="map-watch"), actions=watch_note, flush=True),
        card(
            "Level of each bus",
            slot("map-buses", "Simulating a fault at each bus"),
            actions=buses_note,
            flush=True,
        ),
    ]
    banner = html.Div(slot("map-banner", "Placing the point"), className="sw-banner-place")
    return [
        page_header(
            "Stability map",
            "How long a fault can this point stand (its CCT), and what would change that?",
            html.Label("Fault", htmlFor="map-fault", className="sw-label"),
            dcc.Dropdown(id="map-fault", clearable=False, maxHeight=400),
            html.Button(
                [icon("sliders me-2"), "Samples and levels"], id="map-open", className="btn btn-secondary"
            ),
        ),
        html.Div(
            [
                html.Div(waiting_state("Loading the map"), id="map-status"),
                html.Button("Cancel", id="map-cancel", className="btn btn-secondary", hidden=True),
                html.Button("Build the map", id="map-build", className="btn btn-primary", hidden=True),
            ],
            id="map-waiting",
            className="sw-card",
        ),
        html.Div([banner, html.Div(panels, className="sw-map-panels")], id="map-ready", hidden=True),
        map_samples.panel(),
        dcc.Store(id="map-version"),
        dcc.Interval(id="map-poll", interval=500, disabled=True),
    ]


def _fault_key(fault: Contingency | None) -> str:
    return urlencode(fault_query(fault)) if fault else WORST


@callback(
    Output("map-fault", "options"),
    Output("map-fault", "value"),
    Input(QUERY, "data"),
    State(SELECTION, "data"),
)
def offer_faults(query: dict[str, str], selected: dict[str, str]) -> tuple[list[Any], str | None]:
    study = Selection(**selected).study
    try:
        chosen = read_fault(query)
    except InputError:
        chosen = None
    faults = [
        *map(Contingency, study.grid.buses.number.tolist()),
        *study.contingencies,
        *filter(None, [chosen]),
    ]
    names = {WORST: "Worst of all contingencies"} | {_fault_key(fault): fault.name for fault in faults}
    return [{"label": name, "value": key} for key, name in names.items()], _fault_key(chosen)


@callback(
    Input("map-fault", "value"), State(QUERY, "data"), State(SELECTION, "data"), prevent_initial_call=True
)
def choose_fault(key: str, query: dict[str, str], selected: dict[str, str]) -> None:
    fault = read_fault(dict(parse_qsl(key)))
    try:
        unchanged = fault == read_fault(query)
    except InputError:
        unchanged = fault is None  # the list stands at its first entry while the address is refused
    if not unchanged:
        go_to(map_href(Selection(**selected), maps.MapChoice(fault)))


@callback(
    output={
        "version": Output("map-version", "data"),
        "status": Output("map-status", "children"),
        "hide_waiting": Output("map-waiting", "hidden"),
        "hide_ready": Output("map-ready", "hidden"),
        "hide_cancel": Output("map-cancel", "hidden"),
        "hide_build": Output("map-build", "hidden"),
        "idle": Output("map-poll", "disabled"),
    },
    inputs={
        "query": Input(QUERY, "data"),
        "_events": [
            Input("map-poll", "n_intervals"),
            Input("map-cancel", "n_clicks"),
            Input("map-build", "n_clicks"),
            Input(map_samples.CHANGED, "data"),
        ],
        "selected": State(SELECTION, "data"),
        "shown": State("map-version", "data"),
    },
)
def find_map(
    query: dict[str, str], _events: Any, selected: dict[str, str], shown: str | None
) -> dict[str, Any]:
    """Show the map that the address names. A missing one is built, unless that was cancelled."""
    selection, workspace = Selection(**selected), engine.workspace()

    def state(
        status: Any, version: str | None = None, active: bool = False, build: bool = False
    ) -> dict[str, Any]:
        hidden = {"hide_waiting": bool(version), "hide_ready": not version, "hide_cancel": not active}
        changed = no_update if version == shown else version
        return {"version": changed, "status": status, "hide_build": not build, "idle": not active, **hidden}

    try:
        choice = read_choice(query)
        choice.fingerprint(selection.study)
    except InputError as error:
        link = dcc.Link("Open the default map", href=selection.href(PATH), className="btn btn-primary")
        return state(error_state("No such map", str(error), link))

    arguments = {"grid": selection.grid_name, "choice": choice.to_json()}
    job = workspace.jobs.find(maps.build_job, **arguments)  # before the map, which exists if the job is done
    if job and "map-cancel.n_clicks" in dash.ctx.triggered_prop_ids:
        workspace.jobs.cancel(job.id)
        job = workspace.jobs.find(maps.build_job, **arguments)
    if "map-build.n_clicks" in dash.ctx.triggered_prop_ids:
        job = workspace.jobs.submit(maps.build_job, **arguments)
    try:
        if version := maps.current_version(workspace, selection.study, choice):
            maps.load_map(workspace, version)
            return state(None, version.id)
    except InputError as error:
        if not (job and job.active):
            return state(error_state("The map cannot be read", str(error)), build=True)

    if job is None or job.state == "done":
        if selection.grid.is_imported:
            return state(_unasked(selection, choice), build=True)
        job = workspace.jobs.submit(maps.build_job, **arguments)
    if job.active:
        name = choice.fault.name if choice.fault else "the worst of all contingencies"
        return state(map_panels.building(name, job.done, job.message), active=True)
    if job.state == "failed":
        return state(error_state("The map could not be built", job.message), build=True)
    return state(empty_state("No map yet", "Building it was cancelled.", icon_name="map"), build=True)


def _unasked(selection: Selection, choice: maps.MapChoice) -> html.Div:
    mapped = mapped_study(selection.study, choice.fault)
    seconds = pace_of(mapped).seconds(demand(mapped, Effort("quick")))
    link = dcc.Link("or prepare all models", href=selection.href("/grids", tab="prepare"))
    words = [f"It takes about {duration_text(seconds)} on this grid. Build it now, ", link, "."]
    return empty_state("No map yet", words, icon_name="map")


class _Placed(NamedTuple):
    """The selected point on a map."""

    map: StabilityMap
    estimate: dict[str, Any]
    marks: Marks


@lru_cache(maxsize=32)
def _place(version_id: str, selection: Selection) -> _Placed:
    stability_map, point, workspace = stored_map(version_id), selection.point, engine.workspace()
    estimate = levels.estimate_levels(selection.study, stability_map, point.points).iloc[0].to_dict()
    if point.problem:
        estimate |= {"level": "", "status": "invalid", "message": point.problem}
    mapped, solved = estimate["status"] == "mapped", estimate["status"] in ("mapped", "outside")
    values = measure(selection.grid, point.points)[0]
    track = measure(selection.grid, maps.points_before(workspace, selection.grid, point, TRACK_POINTS))
    higher = levels.nearest_higher(stability_map, values, LEVELS.index(estimate["level"])) if mapped else None
    newest = workspace.models.version(version_id).scores.get("change", {}).get("added", 0)
    marks = Marks(values if solved else None, mapped, track[np.isfinite(track).all(axis=1)], higher, newest)
    return _Placed(stability_map, estimate, marks)


def _placed(version_id: str | None, selected: dict[str, str]) -> tuple[Selection, _Placed]:
    """Does nothing while there is no map, or while the page is giving way to another grid's."""
    selection = Selection(**selected)
    if not version_id or engine.workspace().models.version(version_id).grid != selection.grid.name:
        raise PreventUpdate
    return selection, _place(version_id, selection)


@callback(
    Output("map-banner", "children"),
    Input("map-version", "data"),
    Input(SELECTION, "data"),
    Input(SETTLED, "data"),
)
def show_level(version_id: str | None, selected: dict[str, str], _settled: str | None) -> html.Div:
    selection, placed = _placed(version_id, selected)
    study = placed.map.study_of(selection.study)
    try:
        simulated = (
            finding_of(selection, study.contingencies[0]) if placed.map.fault else followed_verdict(selection)
        )
    except InputError:
        simulated = None
    cct_s = float(cct_from_margin(study, simulated["margin_s"])) if simulated else math.nan
    return for_point(selection.key, map_panels.level_banner(placed.map, placed.estimate, simulated, cct_s))


@callback(
    [Output(f"map-{axis}", prop) for prop in ("options", "value") for axis in "xyz"],
    Output("map-key", "children"),
    Input("map-version", "data"),
    State(SELECTION, "data"),
    [State(f"map-{axis}", prop) for axis, prop in (("x", "options"), *((axis, "value") for axis in "xyz"))],
)
def offer_axes(
    version_id: str | None, selected: dict[str, str], offered: Any, *axes: int | None
) -> list[Any]:
    """The key quantities come first. The user's axes stay for as long as those do."""
    selection, placed = _placed(version_id, selected)
    features, key = section_features(selection.grid), placed.map.key.tolist()
    varying = np.ptp(placed.map.values, axis=0).nonzero()[0].tolist()
    columns = list(dict.fromkeys([*key, *varying]))
    options = [
        {"label": features[c].description + (" (key)" if c in key else ""), "value": c} for c in columns
    ]
    chosen = axes if options == offered else (*columns[:2], None)
    return [options, options, options, *chosen, map_panels.level_key(placed.map)]


@callback(
    Output("map-figure", "figure"),
    Output("map-caption", "children"),
    Input("map-version", "data"),
    Input(SELECTION, "data"),
    Input("map-layers", "value"),
    [Input(f"map-{axis}", "value") for axis in "xyz"],
)
def show_map(
    version_id: str | None, selected: dict[str, str], layers: list[str], *chosen: int | None
) -> tuple[Figure, str]:
    selection, placed = _placed(version_id, selected)
    axes, features = [axis for axis in chosen if axis is not None], section_features(selection.grid)
    if len(axes) < 2:
        raise PreventUpdate
    caption = map_caption(placed.map, features, axes, layers, placed.marks.mapped)
    return map_figure(placed.map, features, axes, layers, placed.marks), caption


@callback(
    Output("map-watch", "children"),
    Input("map-version", "data"),
    Input(SELECTION, "data"),
    State(QUERY, "data"),
)
def show_watch(version_id: str | None, selected: dict[str, str], query: dict[str, str]) -> html.Div:
    selection, placed = _placed(version_id, selected)
    marks, features = placed.marks, section_features(selection.grid)
    rooms = levels.headroom(placed.map, marks.present) if marks.mapped and marks.present is not None else []
    parts: list[Any] = [map_panels.watch_table(placed.map, features, marks.present, rooms)]
    if marks.higher is not None:
        name = f"What-if: map sample {marks.higher + 1}"
        draft = engine.workspace().draft(selection.grid, placed.map.points[marks.higher], name)
        href = map_href(replace(selection, point_id=draft.id), read_choice(query))
        parts.append(map_panels.higher_sample(placed.map, features, marks.higher, href))
    return for_point(selection.key, *parts)


@lru_cache(maxsize=256)
def _bus_cct_s(_fingerprint: str, selection: Selection, with_list: bool) -> np.ndarray:
    deciding_fault(selection)  # an invalid or impossible point is not simulated
    return levels.bus_cct_s(selection.study, selection.point.points, with_list)


@callback(
    Output("map-buses", "children"),
    Output("map-buses-note", "children"),
    Input("map-version", "data"),
    Input(SELECTION, "data"),
)
def show_buses(version_id: str | None, selected: dict[str, str]) -> tuple[html.Div, str]:
    """The buses' faults are of the map's kind, since its thresholds sort them."""
    selection, placed = _placed(version_id, selected)
    buses = len(selection.grid.buses.number)
    if buses > _MOST_BUSES:
        why = f"A CCT at each of {buses:,} buses takes too long here. The Overview ranks the listed faults."
        return empty_state("No levels by bus", why, icon_name="diagram-3"), ""
    with_list = placed.map.fault is None or placed.map.fault.trip_from is not None
    try:
        cct_s = _bus_cct_s(selection.study.fingerprint, selection, with_list)
    except InputError as error:
        refusal = empty_state("No fault can be simulated", str(error), icon_name="diagram-3")
        return for_point(selection.key, refusal), ""

    def href(fault: Contingency) -> str:
        return map_href(selection, maps.MapChoice(fault))

    parts = map_panels.bus_levels(placed.map, selection.grid, selection.point.points, cct_s, href)
    kind = "the worst fault there" if with_list else "no line opens"
    return for_point(selection.key, *parts), f"Simulated, {kind}. Click a bus for its map"
