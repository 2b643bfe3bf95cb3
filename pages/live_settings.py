"""The live Overview's drawer for the feed's settings, and its upload of a forecast."""

from __future__ import annotations

from typing import Any
from urllib.parse import quote

import dash
import dash_bootstrap_components as dbc
import flask
from dash import Input, Output, State, callback, ctx, dcc, html

from components.controls import drawer, field
from components.uploads import message
from pages import api, engine
from pages.selection import REPLAY, Selection
from tsa_engine.errors import InputError
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.outlook import set_forecast
from tsa_engine.workspace.live.settings import clock_text

_FIELDS = ("folder", "whole_files", "zone", "stale_s", "clear_after", "deadband_ms")
_BUTTONS = {"save": "Save", "unpin": "Unpin the columns", "end": "End the feed"}


def feed_drawer() -> dbc.Offcanvas:
    def setting(title: str, name: str, placeholder: str = "") -> html.Label:
        return field(title, dbc.Input(id=f"feed-{name}", placeholder=placeholder))

    buttons = [
        dbc.Button(title, id=f"feed-{name}", size="sm", color="primary" if name == "save" else "secondary")
        for name, title in _BUTTONS.items()
    ]
    body = [
        setting("Folder to watch, on the server", "folder", "None"),
        dbc.Checkbox(id="feed-whole_files", label="Files appear there complete, so need no last line break"),
        setting("Time zone of stamps that name none", "zone", "The server's, or such as Europe/Berlin"),
        html.Div(
            [
                setting("Stale after, s", "stale_s", "Automatic"),
                setting("Sections to clear", "clear_after"),
                setting("Deadband, ms", "deadband_ms"),
            ],
            className="d-flex gap-2",
        ),
        html.Div(buttons, className="d-flex gap-2"),
        html.Div(id="feed-notice"),
        html.Div(id="feed-facts"),
    ]
    form = html.Div(body, className="sw-feed-form")
    return drawer("feed-drawer", "Feed", form)


@callback(
    [Output(f"feed-{name}", "value") for name in _FIELDS],
    Input("feed-drawer", "is_open"),
    State("live-view", "data"),
    # Locked until they are filled, or early typing would be lost.
    running=[(Output(f"feed-{name}", "disabled"), True, False) for name in _FIELDS],
    prevent_initial_call=True,
)
def fill_form(_is_open: bool, live: dict[str, str]) -> list[Any]:
    now = engine.feed(live["grid"]).settings
    numbers = [
        f"{value:g}" if value is not None else ""
        for value in (now.stale_s, now.clear_after, 1000 * now.deadband_s)
    ]
    return [now.folder, now.whole_files, now.zone, *numbers]


@callback(
    Output("feed-notice", "children"),
    Output("feed-facts", "children"),
    Input("feed-drawer", "is_open"),
    [Input(f"feed-{name}", "n_clicks") for name in _BUTTONS],
    State("live-view", "data"),
    [State(f"feed-{name}", "value") for name in _FIELDS],
    prevent_initial_call=True,
)
def change_feed(*values: Any) -> tuple[Any, list[Any]]:
    live, folder, whole_files, zone, stale_s, clear_after, deadband_ms = values[-7:]
    feed, notice = engine.feed(live["grid"]), None
    action = ctx.triggered_id if ctx.triggered[0]["value"] else None
    try:
        if action == "feed-save":
            feed.configure(
                folder=(folder or "").strip().strip('"'),
                whole_files=bool(whole_files),
                zone=(zone or "").strip(),
                stale_s=_number(stale_s) if (stale_s or "").strip() else None,
                clear_after=_number(clear_after),
                deadband_s=_number(deadband_ms) / 1000,
            )
            notice = message("Saved.", "info")
        elif action == "feed-unpin":
            feed.unpin()
            notice = message("The next section pins the columns afresh.", "info")
        elif action == "feed-end":
            feed.end()
            notice = message("The feed is ended. Its sections and alarms are kept.", "info")
    except InputError as error:
        notice = message(str(error))
    engine.monitor().changed()
    return notice, _facts(feed)


def _number(text: str | None) -> float:
    try:
        number = float((text or "").replace(",", "."))
    except ValueError:
        raise InputError(f"“{text or ''}” is not a number.") from None
    return int(number) if number.is_integer() else number


def _facts(feed: Feed) -> list[Any]:
    columns, zone = feed.columns, feed.settings.tzinfo
    unread = [
        html.Li([html.Small(clock_text(row["received_ns"], zone)), html.Br(), row["problem"]])
        for row in feed.unread(10)
    ]
    return [
        message(feed.folder_problem) if feed.folder_problem else None,
        html.H3("Over HTTP"),
        html.P(["Post sections as JSON to ", html.Code(api.sections_address(feed.grid.name))]),
        html.H3("Pinned columns"),
        html.P(
            f"{', '.join(columns[:12])}{f' and {len(columns) - 12} more' * (len(columns) > 12)}. "
            "Any quantity without a column keeps its base value."
            if columns
            else "None yet: the first section pins them."
        ),
        html.H3("Data that could not be used"),
        html.Ul(unread) if unread else html.P("None."),
        dcc.Link("Open the replay", href=Selection(feed.grid.name, REPLAY).href("/")),
    ]


def forecast_address(grid_name: str) -> str:
    return f"/_live/{quote(grid_name)}/forecast"


@dash.get_app().server.post("/_live/<grid_name>/forecast")
def upload_forecast(grid_name: str) -> dict[str, str]:
    try:
        batch = set_forecast(engine.feed(grid_name), api.body(), flask.request.args["name"])
    except InputError as error:
        return {"kind": "error", "text": str(error)}
    used = batch.columns.get("used", [])
    named = ", ".join(used[:4]) + f" and {len(used) - 4} more" * (len(used) > 4)
    rest = " The rest is as in the newest live section, or else the base case." * bool(
        batch.columns.get("defaulted")
    )
    return {"kind": "info", "text": f"{batch.name} gives {named} for {batch.size:,} times.{rest}"}


@callback(Output("forecast-notice", "children"), Input("forecast-reply", "data"), prevent_initial_call=True)
def show_forecast_reply(reply: dict[str, str]) -> html.Div | None:
    marks: dict[str, Any] = {"data-do": "dismiss"}
    close = html.Button("×", className="sw-icon-button", title="Dismiss", **marks)
    return message(reply["text"], reply["kind"], close) if reply else None
