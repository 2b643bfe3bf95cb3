"""What surrounds every page, and the router that fills it.

A page is a module in this folder that registers itself with Dash, giving `path`, `name`, `order` and
`icon` (a Bootstrap icon), and has `layout(selection)`. It is rebuilt when the path or the grid changes, but
not for another point, so that tables and charts keep their sorting and zoom.
"""

from __future__ import annotations

from dataclasses import asdict
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import dash
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html, no_update

from components.cards import error_state
from components.frame import frame, nav_links, point_chip
from pages import engine, preparation
from pages.selection import QUERY, SELECTION, URL, Selection, go_to
from tsa_engine.errors import InputError
from tsa_engine.workspace import BASE_POINT


def layout() -> html.Div:
    return html.Div(
        [
            dcc.Location(id=URL, refresh="callback-nav"),
            dcc.Store(id=SELECTION),
            dcc.Store(id=QUERY),
            dcc.Store(id="shown"),
            dcc.Interval(id="warming-poll", interval=700, disabled=engine.warmed.is_set()),
            *preparation.shell_parts(),
            frame(engine.grid_titles()),
        ]
    )


@callback(
    output={
        "page": Output("page", "children"),
        "shown": Output("shown", "data"),
        "selection": Output(SELECTION, "data"),
        "query": Output(QUERY, "data"),
        "nav": Output("nav", "children"),
        "grid": Output("grid-choice", "value"),
        "chip": Output("point-chip", "children"),
    },
    inputs={"href": Input(URL, "href"), "shown": State("shown", "data")},
)
def route(href: str, shown: dict[str, Any] | None) -> dict[str, Any]:
    url = urlsplit(href)
    query = dict(parse_qsl(url.query))
    selection = Selection(query.pop("grid", engine.DEFAULT_GRID), query.pop("point", BASE_POINT))
    known_grid = selection.grid_name in engine.grid_titles()
    base = Selection(selection.grid_name) if known_grid else Selection()
    pages = {page["path"]: page for page in dash.page_registry.values()}
    path = url.path.rstrip("/") or "/"

    def surroundings(linked: Selection, point_name: str) -> dict[str, Any]:
        return {
            "nav": nav_links(pages.values(), path, linked.href),
            "grid": selection.grid_name if known_grid else "",
            "chip": point_chip(
                point_name, linked.href("/points"), None if selection == base else base.href(path)
            ),
        }

    def refusal(title: str, message: str, link: dcc.Link) -> dict[str, Any]:
        page = error_state(title, message, link)
        return {"page": page, "shown": None, "selection": no_update, "query": no_update}

    try:
        point = selection.point
    except InputError as error:
        title = "Unknown operating point" if known_grid else "Unknown grid"
        link = dcc.Link("Open the base case", href=base.href(path), className="btn btn-primary")
        return surroundings(base, "None") | refusal(title, str(error), link)
    if path not in pages:
        link = dcc.Link("Open the overview", href=selection.href("/"), className="btn btn-primary")
        return surroundings(selection, point.name) | refusal("No such page", f"Nothing is at {path}.", link)

    now = {"path": path, "title": pages[path]["name"], "query": query, **asdict(selection)}

    def changed(*keys: str) -> bool:
        return shown is None or any(shown[key] != now[key] for key in keys)

    return surroundings(selection, point.name) | {
        "page": html.Div(pages[path]["layout"](selection), className="sw-page", key=base.href(path))
        if changed("path", "grid_name")
        else no_update,
        "shown": now,
        "selection": asdict(selection) if changed("grid_name", "point_id") else no_update,
        "query": query if changed("query") else no_update,
    }


@callback(Input("grid-choice", "value"), State(URL, "href"), prevent_initial_call=True)
def choose_grid(grid_name: str, href: str) -> None:
    url = urlsplit(href)
    if grid_name and grid_name != dict(parse_qsl(url.query)).get("grid", engine.DEFAULT_GRID):
        go_to(Selection(grid_name).href(url.path))


@callback(
    Output("warming", "hidden"), Output("warming-poll", "disabled"), Input("warming-poll", "n_intervals")
)
def show_warming(_ticks: int | None) -> tuple[bool, bool]:
    warmed = engine.warmed.is_set()
    return warmed, warmed


clientside_callback(ClientsideFunction("shell", "show"), Input("shown", "data"))
clientside_callback(
    ClientsideFunction("shell", "switchTheme"), Input("theme-switch", "n_clicks"), prevent_initial_call=True
)
