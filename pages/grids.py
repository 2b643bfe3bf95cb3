"""The Grids page: choosing, importing and checking a grid. The URL's `tab` names the open tab."""

from __future__ import annotations

from functools import partial
from typing import Any

import dash
from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update

from components.cards import card, page_header, slot
from components.contingency_editor import contingency_editor
from components.controls import tab_links
from components.diagram import diagram
from components.grid_report import grid_links, grid_summary, import_form, values_table
from pages import engine, grid_preparation
from pages.fault_links import fault_href
from pages.grid_import import UPLOAD_URL
from pages.selection import QUERY, SELECTION, Selection, go_to
from tsa_engine.assessment.grid_tables import model_values
from tsa_engine.grid.points import OperatingPoints

PATH = "/grids"
TABS = {
    "report": "Report and diagram",
    "values": "Model values",
    "list": "Contingencies and settings",
    "prepare": "Prepare models",
}

dash.register_page(__name__, path=PATH, name="Grids", order=8, icon="bezier2")


def layout(_selection: Selection) -> list[Any]:
    listed = card(
        "Grids", html.Nav(id="grid-links", className="sw-grid-links"), flush=True, class_name="flex-fill"
    )
    shown = [
        html.Div(id="import-busy", className="sw-notice", role="status", hidden=True),
        html.Div(id="import-outcome"),
        html.Nav(id="grid-tabs", className="sw-tabs"),
        slot("grid-tab", "Loading"),
    ]
    return [
        page_header(
            "Grids", "Import and check a grid, set the faults that it is judged on, and prepare its models."
        ),
        html.Div(
            [
                html.Div([import_form(UPLOAD_URL), listed], className="sw-stack"),
                html.Div(shown, className="sw-stack"),
            ],
            className="sw-grids",
        ),
        dcc.Download(id="grid-download"),
    ]


@callback(
    Output("grid-links", "children"),
    Output("grid-tabs", "children"),
    Output("grid-tab", "children"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
)
def show_tab(selected: dict[str, str], query: dict[str, str]) -> tuple[Any, ...]:
    selection = Selection(**selected)
    tab, study = query["tab"] if query.get("tab") in TABS else "report", selection.study
    if tab == "report":
        body = _report(selection)
    elif tab == "values":
        table = html.Div(html.Div(values_table(model_values(study.grid))), className="sw-table")
        body = [card("Dynamic data, as they were read", table, flush=True, class_name="flex-fill")]
    elif tab == "list":
        body = contingency_editor(study, UPLOAD_URL)
    else:
        body = grid_preparation.panel(study)
    return (
        grid_links(
            engine.grid_titles(), selection.grid_name, lambda name: Selection(name).href(PATH, tab=tab)
        ),
        tab_links({name: (title, selection.href(PATH, tab=name)) for name, title in TABS.items()}, tab),
        html.Div(body, className="sw-tab", key=f"{tab} {study.fingerprint}"),
    )


def _report(selection: Selection) -> list[Any]:
    name = selection.grid_name
    record = engine.workspace().grids.record(name)
    warning = dcc.ConfirmDialog(
        id="grid-delete",
        message=f"Delete {name}, with its files, contingency list and settings?\n"
        "Its operating points and history are kept, and return if you import it again under this name.",
    )
    delete = record and [
        html.Button("Delete", id="grid-ask-delete", className="btn btn-secondary"),
        warning,
    ]
    summary = card(
        selection.grid.title, *grid_summary(selection.study, record), actions=delete, class_name="sw-report"
    )
    drawing = card("One-line diagram, base case", slot("grid-drawing", "Laying out the diagram"), flush=True)
    return [html.Div([summary, drawing], className="sw-grid-report")]


@callback(Output("grid-drawing", "children"), Input("grid-drawing", "id"), State(SELECTION, "data"))
def draw(_shown: str, selected: dict[str, str]) -> html.Div:
    base = Selection(selected["grid_name"])
    return diagram("base-diagram", base.grid, OperatingPoints.base(base.grid), partial(fault_href, base))


@callback(
    Output("grid-download", "data", allow_duplicate=True),
    Input({"grid-original": ALL}, "n_clicks"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def download_original(clicks: list[int | None], selected: dict[str, str]) -> Any:
    if not any(clicks):
        return no_update
    file = engine.workspace().grids.original(selected["grid_name"], ctx.triggered_id["grid-original"])
    return dcc.send_bytes(file.content, file.name)


@callback(Output("grid-delete", "displayed"), Input("grid-ask-delete", "n_clicks"), prevent_initial_call=True)
def ask_to_delete(clicks: int | None) -> bool:
    return bool(clicks)


@callback(Input("grid-delete", "submit_n_clicks"), State(SELECTION, "data"), prevent_initial_call=True)
def delete_grid(clicks: int | None, selected: dict[str, str]) -> None:
    if clicks:
        engine.workspace().grids.delete(selected["grid_name"])
        go_to(Selection().href(PATH))
