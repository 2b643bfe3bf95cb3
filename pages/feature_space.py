"""t-SNE maps of what the models see, layer by layer.

The address says what is shown. The map, the selected case's place and the lasso's cases arrive in three
stores, which the browser joins into the figure.
"""

from __future__ import annotations

from dataclasses import asdict, replace
from typing import Any

import dash
import dash_bootstrap_components as dbc
import numpy as np
from dash import ALL, ClientsideFunction, Input, Output, State, callback, clientside_callback, ctx, dcc, html
from dash.exceptions import PreventUpdate

from components.cards import card, empty_state, error_state, for_point, page_header, waiting_state
from components.charts import graph
from components.controls import view_switch
from components.feature_map import SIDE_BY_SIDE_CASES, colourings, map_figure
from components.feature_panels import SEPARABILITY, lasso_hint, lasso_panel, layer_strip
from components.training import training_progress
from pages import engine
from pages.fault_links import PATH as FAULT_STUDY
from pages.fault_links import read_number
from pages.feature_cases import OPENS, case_href, changed_query, selected_case
from pages.preparation import MODELS, waiting_for
from pages.selection import QUERY, SELECTION, Selection, go_to
from tsa_engine.errors import InputError
from tsa_engine.learning.contrast import contrasts
from tsa_engine.workspace import Job
from tsa_engine.workspace.feature_maps import (
    Drawn,
    FeatureMaps,
    NothingToMapError,
    current_spec,
    opening_layer,
)
from tsa_engine.workspace.feature_sources import SOURCES, MapSpec

PATH = "/features"
dash.register_page(__name__, path=PATH, name="Feature space", order=4, icon="diagram-3")

FIRST_SOURCE = "cnn"
COUNTS = (1000, 3000, 20_000)
_TRAITS_LISTED = 5
_SHOWN, _ROWS = "features-shown", "features-rows"


def layout(_selection: Selection) -> list[Any]:
    chart = graph("features-map", lasso=True)
    opens = dbc.RadioItems(
        id="features-opens", options=OPENS, value=FAULT_STUDY, inline=True, persistence=True, className="ms-2"
    )
    stage = html.Section(
        [
            html.Header(id="features-tools"),
            html.Div(
                [chart, html.Div(waiting_state("Finding the map"), id="features-cover")], className="stage"
            ),
            html.Nav(id="features-layers"),
            html.Footer([html.Span(id="features-caption", className="sw-note"), html.Div(id="features-job")]),
        ],
        className="sw-card",
    )
    clear = html.Button("Clear", id="features-clear", className="btn btn-secondary py-0", hidden=True)
    side = [
        card(
            "Selected case", html.Div(id="features-form"), html.Div(id="features-placed", className="sw-note")
        ),
        card(
            "Cases in the lasso",
            html.Div(lasso_hint(), id="features-lasso"),
            html.Footer(["A click on a case opens", opens], id="features-click"),
            actions=clear,
            flush=True,
        ),
    ]
    purpose = "Cases that a model sees as alike lie together (t-SNE)."
    return [
        page_header("Feature space", purpose, html.Div(id="features-sources")),
        html.Div([stage, *side], className="sw-features"),
        *(
            dcc.Store(id=name)
            for name in (_SHOWN, _ROWS, "features-figure", "features-mark", "features-again")
        ),
        # One tick is allowed after each answer, so that a slow answer is never overtaken.
        dcc.Interval(id="features-poll", interval=600, max_intervals=0),
    ]


def _maps(shown: dict[str, Any] | None) -> FeatureMaps:
    if not shown:
        raise PreventUpdate
    return FeatureMaps(engine.workspace(), MapSpec(**shown["spec"]))


def _spec(selection: Selection, query: dict[str, str], shown: dict[str, Any] | None) -> MapSpec:
    count = read_number(query, "count")
    spec = current_spec(
        engine.workspace(),
        selection.grid_name,
        query.get("source", FIRST_SOURCE),
        COUNTS[0] if count is None else int(count),
        query.get("model"),
    )
    # A history that grows while it is being drawn must not start its map over and over.
    if shown and ctx.triggered_id == "features-poll":
        begun = MapSpec(**shown["spec"])
        if begun.history and replace(spec, sections=begun.sections, count=begun.count) == begun:
            return begun
    return spec


@callback(
    output={
        name: Output(f"features-{name}", "children")
        for name in ("sources", "tools", "cover", "layers", "caption", "job")
    }
    | {
        "figure": Output("features-figure", "data"),
        "shown": Output(_SHOWN, "data"),
        "ticks": Output("features-poll", "max_intervals"),
        "no_choice": Output("features-click", "hidden"),
    },
    inputs={
        "selected": Input(SELECTION, "data"),
        "query": Input(QUERY, "data"),
        "_changes": [Input(MODELS, "data"), Input("features-again", "data")],
        "ticks": Input("features-poll", "n_intervals"),
        "shown": State(_SHOWN, "data"),
    },
)
def show_maps(
    selected: dict[str, str], query: dict[str, str], _changes: list, ticks: int | None, shown: dict | None
) -> dict[str, Any]:
    selection, source, ticks = Selection(**selected), query.get("source", FIRST_SOURCE), ticks or 0
    switch = {
        key: (kind.TITLE, selection.href(PATH, **{**query, "source": key, "layer": None}))
        for key, kind in SOURCES.items()
    }
    parts: dict[str, Any] = dict.fromkeys(("tools", "cover", "layers", "caption", "job", "figure", "shown"))
    parts |= {"sources": view_switch(switch, source), "ticks": ticks, "no_choice": source == "table"}
    try:
        maps = FeatureMaps(engine.workspace(), _spec(selection, query, shown))
        job = maps.job()  # before the maps, which are then complete if it is done
        drawn = maps.drawn()
    except InputError as error:
        return parts | {"cover": _refusal(selection, source, error)}
    if drawn and drawn.complete:
        job = None
    elif job is None or job.state == "done":
        if maps.spec.model is None and selection.grid.is_imported:  # its cases may take long to simulate
            return parts | {"cover": waiting_for(selection.grid_name, maps.source.METHOD)}
        job = maps.start()
    now = {"spec": asdict(maps.spec), "key": maps.key, "ready": list(drawn.maps) if drawn else []}
    parts |= {"shown": now, "ticks": ticks + bool(job and job.active)}
    layer = drawn and (query["layer"] if query.get("layer") in drawn.titles else opening_layer(drawn.titles))
    if job and not (drawn and layer in drawn.maps):
        parts["cover"] = _unfinished(job)
    elif job:
        parts["job"] = _job_line(job)
    elif maps.spec.model is None:
        parts["job"] = waiting_for(selection.grid_name, maps.source.METHOD, compact=True)
    if now == shown:
        parts["shown"] = dash.no_update
        if set(ctx.triggered_prop_ids.values()) == {"features-poll"}:
            return parts | dict.fromkeys(("sources", "tools", "layers", "caption", "figure"), dash.no_update)
    return parts | _view(maps, drawn, layer or "", selection, query)


def _view(
    maps: FeatureMaps, drawn: Drawn | None, layer: str, selection: Selection, query: dict[str, str]
) -> dict[str, Any]:
    def href(**changes: object) -> str:
        return selection.href(PATH, **(query | changes))

    def switch(label: str, name: str, titles: dict[str, str], chosen: str) -> html.Div:
        links = view_switch({key: (title, href(**{name: key})) for key, title in titles.items()}, chosen)
        return html.Div([html.Span(label, className="sw-label"), links])

    counts = {str(count): f"{count:,}" for count in COUNTS}
    size = switch("Cases", "count", counts, query.get("count", str(COUNTS[0])))
    if drawn is None:
        return {"tools": [size]}
    offered, layered = colourings(drawn.cases), len(drawn.titles) > 1
    colouring = query["colour"] if query.get("colour") in offered else "label"
    together = layered and query.get("view") == "all"
    tools = [switch("Colour", "colour", offered, colouring), size]
    if layered:
        tools.insert(
            0, switch("", "view", {"one": "One layer", "all": "Side by side"}, "all" if together else "one")
        )
    caption = f"t-SNE of {maps.source.describe(len(drawn.cases))}"
    if together and len(drawn.cases) > SIDE_BY_SIDE_CASES:
        caption += f"; at most {SIDE_BY_SIDE_CASES:,} are shown side by side"
    layers = list(drawn.titles) if together else [layer]
    return {
        "tools": tools,
        "figure": map_figure(drawn, layers, colouring, f"{maps.key} {together}"),
        "layers": None if together else layer_strip(drawn, layer, lambda key: href(layer=key)),
        "caption": f"{caption}. {SEPARABILITY}",
    }


def _job_line(job: Job) -> list[Any]:
    action = "cancel" if job.active else "start"
    button = html.Button(
        "Cancel" if job.active else "Draw again",
        id={"type": "features-act", "action": action},
        className="btn btn-secondary py-0",
    )
    return [training_progress(job), button]


def _unfinished(job: Job) -> html.Div:
    if job.state == "failed":
        return error_state("The map cannot be drawn", job.message, _job_line(job)[1])
    title = "Drawing the map" if job.active else "The map is not drawn"
    return empty_state(title, "It is drawn once, and then kept.", *_job_line(job), icon_name="diagram-3")


def _refusal(selection: Selection, source: str, error: InputError) -> html.Div:
    if not isinstance(error, NothingToMapError):
        link = dcc.Link("Start again", href=selection.href(PATH), className="btn btn-primary")
        return error_state("This cannot be mapped", str(error), link)
    title, action, href = {
        "table": ("No table of your own yet", "Open your tables", selection.href("/models", tab="own-table")),
        "history": ("No history yet", "Open Similar sections", selection.href("/similar")),
    }[source]
    return empty_state(title, str(error), dcc.Link(action, href=href, className="btn btn-primary"))


@callback(
    Output("features-again", "data"),
    Input({"type": "features-act", "action": ALL}, "n_clicks"),
    State(_SHOWN, "data"),
    State("features-again", "data"),
    prevent_initial_call=True,
)
def act_on_job(clicks: list[int | None], shown: dict[str, Any] | None, acts: int | None) -> int:
    if not (any(clicks) and ctx.triggered_id):
        raise PreventUpdate
    maps = _maps(shown)
    if ctx.triggered_id["action"] == "start":
        maps.start()
    elif job := maps.job():
        engine.workspace().jobs.cancel(job.id)
    return (acts or 0) + 1


@callback(
    Output("features-mark", "data"),
    Output("features-form", "children"),
    Output("features-placed", "children"),
    Input(_SHOWN, "data"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
    State("features-mark", "data"),
)
def place_case(
    shown: dict[str, Any] | None, selected: dict[str, str], query: dict[str, str], before: dict | None
) -> tuple[Any, Any, Any]:
    if not (shown and shown["ready"]):
        return None, None, "It is placed in the map once that is drawn."
    maps, selection, form = _maps(shown), Selection(**selected), []
    try:
        case = selected_case(maps.source, selection, query)
        mark, form = {"key": shown["key"], "point": selection.point_id, "name": case.name}, case.form
        same = before is not None and mark.items() <= before.items()
        if same and before and list(before["places"]) == shown["ready"]:
            raise PreventUpdate
        places, remote = maps.place(case.raw(), shown["ready"])
    except InputError as error:
        return None, form or dash.no_update, html.Span(f"It cannot be placed. {error}", role="alert")
    note: list[Any] = [html.B(case.name), " is at the ring. The map was not refitted for it."]
    if remote:
        titles = ", ".join(map(maps.source.layers().__getitem__, remote))
        note[1] = f" is at the ring, but only roughly where it is unlike every mapped case: {titles}."
    return (
        mark | {"places": places},
        dash.no_update if same else form,
        for_point(selection.key, html.Span(note)),
    )


@callback(
    Input({"type": "features-setting", "name": ALL}, "value"),
    State(SELECTION, "data"),
    State(QUERY, "data"),
    prevent_initial_call=True,
)
def choose_case(_values: list[Any], selected: dict[str, str], query: dict[str, str]) -> None:
    if len(ctx.triggered_prop_ids) == 1 and ctx.triggered_id and ctx.triggered[0]["value"] is not None:
        selection = Selection(**selected)
        changed = changed_query(selection, query, ctx.triggered_id["name"], ctx.triggered[0]["value"])
        go_to(selection.href(PATH, **changed))


clientside_callback(
    ClientsideFunction("features", "lasso"),
    Output(_ROWS, "data"),
    Input("features-map", "selectedData"),
    Input("features-clear", "n_clicks"),
    Input(_SHOWN, "data"),
    State(_ROWS, "data"),
)
clientside_callback(
    ClientsideFunction("features", "join"),
    Output("features-map", "figure"),
    Input("features-figure", "data"),
    Input(_ROWS, "data"),
    Input("features-mark", "data"),
    Input(SELECTION, "data"),
    State(_SHOWN, "data"),
)


@callback(
    Output("features-lasso", "children"),
    Output("features-clear", "hidden"),
    Input(_ROWS, "data"),
    State(_SHOWN, "data"),
    prevent_initial_call=True,
)
def list_lasso(lasso: dict[str, Any] | None, shown: dict[str, Any] | None) -> tuple[Any, bool]:
    drawn = _maps(shown).drawn() if lasso and shown and lasso["key"] == shown["key"] else None
    if not (lasso and drawn):
        return lasso_hint(), True
    chosen = np.isin(drawn.cases.index, lasso["rows"])
    apart = contrasts(_maps(shown).traits(), chosen, _TRAITS_LISTED)
    return lasso_panel(drawn.cases[chosen], len(chosen), apart), False


@callback(
    Input("features-map", "clickData"),
    Input({"type": "features-cases", "name": ALL}, "cellClicked"),
    State("features-opens", "value"),
    State(_SHOWN, "data"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def open_case(
    _point: Any, _cells: Any, path: str, shown: dict[str, Any] | None, selected: dict[str, str]
) -> None:
    clicked = ctx.triggered[0]["value"] if ctx.triggered else None
    maps = _maps(shown)
    if clicked and (drawn := maps.drawn()):
        row = int(clicked["rowId"] if "rowId" in clicked else clicked["points"][0]["customdata"])
        go_to(case_href(maps.source, Selection(**selected), drawn.cases.iloc[row], path))
