"""The Overview while it follows the feed or the replay. `assets/live.js` keeps its parts up to date."""

from __future__ import annotations

from datetime import UTC
from functools import lru_cache
from typing import Any

import dash
import dash_bootstrap_components as dbc
import pandas as pd
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, dcc, html

from components.cards import card, icon, page_header
from components.charts import Figure, figure, graph
from components.controls import drawer, field
from components.frame import live_part
from components.ranking import weak_spot_key
from components.trend import MOST_MARKS, trend_figure
from components.uploads import drop_button
from pages import engine, live_settings
from pages.live_display import is_replay
from pages.selection import Selection, go_to
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.workspace.live import periods
from tsa_engine.workspace.live.monitor import REPLAY_TREND
from tsa_engine.workspace.live.outlook import outlook
from tsa_engine.workspace.live.replay import Replay
from tsa_engine.workspace.live.report import SHIFT_NS
from tsa_engine.workspace.live.settings import read_time

PURPOSE = "Would the grid survive its next fault, and where is it weakest?"
BUTTON = "btn btn-sm btn-secondary"


def action_button(icon_name: str, title: str, action: str, class_name: str = BUTTON) -> html.Button:
    """`action` is one of those in `assets/live.js`."""
    marks: dict[str, Any] = {"data-do": action}
    return html.Button([icon(icon_name), f" {title}"], className=class_name, **marks)


def layout(grid_name: str, view: str) -> list[Any]:
    forecast = drop_button("Look ahead", live_settings.forecast_address(grid_name), "forecast-reply")
    side = [
        card(
            "Contingencies, worst first",
            live_part("ranking", "sw-live-ranking"),
            actions=live_part("ranked", "sw-note"),
            flush=True,
        ),
        card(
            "Margin trend",
            live_part("outlook", "sw-outlook"),
            graph("live-trend"),
            actions=html.Div(
                forecast, title="Upload a forecast or an outage plan: a scenario table with times"
            ),
            flush=True,
        ),
    ]
    panels = [
        card("One-line diagram", live_part("diagram", "sw-slot"), actions=weak_spot_key(), flush=True),
        html.Div(side, className="sw-overview-side"),
    ]
    return [
        page_header(
            "Overview",
            PURPOSE,
            action_button("snow", "Freeze", "freeze"),
            action_button("broadcast", "Feed", "feed"),
            action_button("printer", "Shift report", "report"),
            action_button("sliders", "What to change", "advice", "btn btn-sm btn-primary"),
        ),
        html.Div([live_part("bar"), live_part("alarm-line")], className="sw-live-bar"),
        html.Div(id="forecast-notice"),
        html.Div(
            [live_part("banner", "sw-slot"), html.Div(id="live-doubt", role="alert")],
            className="sw-banner-place sw-live-banner",
        ),
        html.Div(panels, className="sw-overview sw-live"),
        dcc.Store(id="live-view", data={"grid": grid_name, "view": view}),
        dcc.Store(id="live-trend-version"),
        dcc.Store(id="live-diagram-whole"),
        dcc.Store(id="forecast-reply"),
        live_settings.feed_drawer(),
        _report_drawer(),
    ]


def _report_drawer() -> dbc.Offcanvas:
    body = [
        html.P("One printable file: verdicts, worst contingencies, causes, alarms and advice."),
        *(
            field(title, dbc.Input(id=f"report-{end}", type="datetime-local"))
            for title, end in (("From", "since"), ("To", "until"))
        ),
        html.P(
            "Left empty, the period is the last eight hours. Times are as on the display.",
            className="sw-note",
        ),
        html.Div(action_button("download", "Download the report", "period-report", "btn btn-primary")),
    ]
    form = html.Div(body, className="sw-feed-form")
    return drawer("report-drawer", "Shift report", form)


clientside_callback(
    ClientsideFunction("live", "mount"),
    Output("live-diagram", "children"),
    Input("live-diagram-whole", "data"),
    prevent_initial_call=True,
)


@callback(
    Output("live-trend", "figure"),
    Input("live-trend-version", "data"),
    Input("live-trend", "relayoutData"),
    State("live-view", "data"),
    prevent_initial_call=True,
)
def show_trend(version: str | None, zoom: dict[str, Any] | None, live: dict[str, str]) -> Any:
    if version is None:
        return dash.no_update
    window = (
        tuple(zoom[f"xaxis.range[{end}]"] for end in (0, 1)) if zoom and "xaxis.range[0]" in zoom else None
    )
    return _trend(live["grid"], live["view"], version, window)


@lru_cache(maxsize=8)
def _trend(grid_name: str, view: str, _version: str, window: tuple[str, str] | None) -> Figure:
    feed = engine.feed(grid_name)
    at = Replay(feed).position() if is_replay(feed, view) else None
    reading = (Replay(feed) if is_replay(feed, view) else feed).reading()
    until_ns = reading.time_ns or feed.clock()
    since_ns = Replay(feed).time_before(at, REPLAY_TREND) if at else until_ns - SHIFT_NS
    zone = UTC if at else feed.settings.tzinfo
    if window:
        since_ns, until_ns = read_time(window[0], zone), min(read_time(window[1], zone), until_ns)
    past = periods.thinned(
        feed, at.kind if at else "live", since_ns, until_ns, MOST_MARKS - 2, reading.time_ns
    )
    ahead = outlook(feed, at.time_ns if at else feed.clock())
    coming = ahead.rows[ahead.rows["verdict"] != PENDING] if ahead else past[:0]
    if past.empty and coming.empty and not window:
        return figure([], xaxis={"visible": False}, yaxis={"visible": False})
    past, coming = (
        rows.assign(time=pd.to_datetime(rows["time_ns"], utc=True).dt.tz_convert(shown_zone))
        for rows, shown_zone in ((past, zone), (coming, feed.settings.tzinfo))
    )
    return trend_figure(past, reading.point_id, window, coming)


@callback(Input("live-trend", "clickData"), State("live-view", "data"), prevent_initial_call=True)
def freeze_mark(click: dict[str, Any] | None, live: dict[str, str]) -> None:
    if click:
        go_to(Selection(live["grid"], click["points"][0]["customdata"]).href("/"))
