"""What surrounds every page, and the router that fills it.

A page is a module in this folder that registers itself with Dash, giving `path`, `name`, `order` and
`icon` (a Bootstrap icon), and has `layout(selection)`. It is rebuilt when the path, the grid or its study
changes, but not for another point, so that tables and charts keep their sorting and zoom.
"""

from __future__ import annotations

from dataclasses import asdict
from typing import Any
from urllib.parse import parse_qsl, urlsplit

import dash
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html, no_update

from components.cards import error_state
from components.frame import approximations_link, frame, grid_options, nav_links, point_chip
from components.terms import glossary
from pages import engine, live_overview, preparation, settling, tour
from pages.live_display import has_source, newest_section
from pages.selection import LIVE, QUERY, REPLAY, SELECTION, URL, Selection, go_to
from tsa_engine.errors import InputError
from tsa_engine.workspace import BASE_POINT
from tsa_engine.workspace.live.feed import started_feeds


def layout() -> html.Div:
    return html.Div(
        [
            dcc.Location(id=URL, refresh="callback-nav"),
            dcc.Store(id=SELECTION),
            dcc.Store(id=QUERY),
            dcc.Store(id="shown"),
            dcc.Store(id="grids-changed"),
            dcc.Interval(id="warming-poll", interval=700, disabled=engine.warmed.is_set()),
            *preparation.shell_parts(),
            *settling.shell_parts(),
            frame(engine.grid_titles(), tour.bar()),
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
        "grids": Output("grid-choice", "options"),
        "approximations": Output("approximations", "children"),
        "chip": Output("point-chip", "children"),
    },
    inputs={
        "href": Input(URL, "href"),
        "_news": Input("grids-changed", "data"),
        "shown": State("shown", "data"),
    },
)
def route(href: str, _news: str | None, shown: dict[str, Any] | None) -> dict[str, Any]:
    url, titles = urlsplit(href), engine.grid_titles()
    query, path = dict(parse_qsl(url.query)), url.path.rstrip("/") or "/"
    grid_name = query.pop("grid", None) or _usual_grid()
    known_grid = grid_name in titles
    base = Selection(grid_name) if known_grid else Selection()
    pages = {page["path"]: page for page in dash.page_registry.values()}
    asked = Selection(grid_name, query.pop("point", BASE_POINT))
    approximations: tuple[str, ...] = ()

    def surroundings(linked: Selection, point_name: str) -> dict[str, Any]:
        return {
            "nav": nav_links(pages.values(), path, linked.href),
            "grid": grid_name if known_grid else "",
            "grids": grid_options(titles),
            "approximations": approximations_link(approximations, linked.href("/grids")),
            "chip": point_chip(
                point_name, linked.href("/points"), None if asked == base else base.href(path)
            ),
        }

    def refusal(title: str, message: str, link: dcc.Link) -> dict[str, Any]:
        page = error_state(title, message, link)
        return {"page": page, "shown": None, "selection": no_update, "query": no_update}

    try:
        study = asked.study
    except InputError as error:
        title = "This grid cannot be read" if known_grid else "Unknown grid"
        words, target = ("Open Grids", "/grids") if known_grid else ("Open the base case", path)
        link = dcc.Link(words, href=Selection().href(target), className="btn btn-primary")
        return surroundings(base, "None") | refusal(title, str(error), link)
    approximations = study.grid.approximations
    try:
        if path == "/" and "point" not in dict(parse_qsl(url.query)) and has_source(grid_name):
            asked = Selection(grid_name, LIVE)
        follows = asked.point_id in (LIVE, REPLAY)
        view = asked.point_id if follows and path == "/" else ""
        if not follows or view:
            selection = base if view else asked
        elif shown and (shown["path"], shown["asked"]) == (path, asked.key):
            selection = Selection(grid_name, shown["point_id"])
        else:
            selection = Selection(grid_name, newest_section(grid_name, asked.point_id) or BASE_POINT)
        name = "Newest section" if view else selection.point.name
    except InputError as error:
        link = dcc.Link("Open the base case", href=base.href(path), className="btn btn-primary")
        return surroundings(base, "None") | refusal("Unknown operating point", str(error), link)
    if path not in pages:
        link = dcc.Link("Open the overview", href=asked.href("/"), className="btn btn-primary")
        return surroundings(asked, name) | refusal("No such page", f"Nothing is at {path}.", link)

    # The page that edits the study, and the live Overview, see to a change of it themselves.
    fingerprint = "" if view or path == "/grids" else study.fingerprint
    now = {"path": path, "title": pages[path]["name"], "query": query, **asdict(selection)}
    now |= {"asked": asked.key, "view": view, "fingerprint": fingerprint, "grids": list(titles)}

    def changed(*keys: str) -> bool:
        return shown is None or any(shown[key] != now[key] for key in keys)

    page: Any = no_update
    if changed("path", "grid_name", "view", "fingerprint"):
        content = live_overview.layout(grid_name, view) if view else pages[path]["layout"](selection)
        page = html.Div(content, className="sw-page", key=f"{base.href(path)} {view} {fingerprint}")
    return surroundings(asked, name) | {
        "page": page,
        "shown": now,
        "selection": asdict(selection) if changed("grid_name", "point_id") else no_update,
        "query": query if changed("query") else no_update,
    }


def _usual_grid() -> str:
    """An address that names no grid opens the one with real data."""
    return next(iter(started_feeds(engine.workspace())), engine.DEFAULT_GRID)


@callback(
    Input("grid-choice", "value"), State(URL, "href"), State("shown", "data"), prevent_initial_call=True
)
def choose_grid(grid_name: str, href: str, shown: dict[str, Any] | None) -> None:
    url = urlsplit(href)
    in_view = dict(parse_qsl(url.query)).get("grid") or (shown["grid_name"] if shown else _usual_grid())
    if grid_name and grid_name != in_view:
        follows = shown and shown["view"] and has_source(grid_name)
        go_to(Selection(grid_name, LIVE if follows else BASE_POINT).href(url.path))


@callback(
    Output("warming", "hidden"), Output("warming-poll", "disabled"), Input("warming-poll", "n_intervals")
)
def show_warming(_ticks: int | None) -> tuple[bool, bool]:
    warmed = engine.warmed.is_set()
    return warmed, warmed


@callback(
    Output("terms", "children"),
    Output("terms-drawer", "is_open"),
    Input("terms-open", "n_clicks"),
    State("shown", "data"),
    prevent_initial_call=True,
)
def open_terms(_clicks: int, shown: dict[str, Any] | None) -> tuple[list[Any], bool]:
    return glossary(shown["path"] if shown else ""), True


clientside_callback(ClientsideFunction("shell", "show"), Input("shown", "data"))
clientside_callback(
    ClientsideFunction("shell", "switchTheme"), Input("theme-switch", "n_clicks"), prevent_initial_call=True
)
