"""The navigation rail and the top bar."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from components.cards import icon, waiting_state
from components.controls import drawer, field
from tsa_engine.workspace.live.alarms import MAX_NOTE


def frame(grid_titles: dict[str, str], tour_bar: html.Section) -> html.Div:
    top_bar = [
        html.Span("Swingwatch", className="sw-brand"),
        html.Label("Grid", htmlFor="grid-choice", className="sw-label"),
        dbc.Select(id="grid-choice", options=grid_options(grid_titles), size="sm"),
        html.Div(id="approximations"),
        html.Span("Operating point", className="sw-label"),
        html.Div(id="point-chip", className="sw-chip"),
        html.Div(
            [
                html.Span(className="sw-spinner"),
                "Preparing the simulator. A first start takes up to a minute.",
            ],
            id="warming",
            className="sw-warming",
            role="status",
            hidden=True,
        ),
        html.Div(id="preparing", className="sw-preparing"),
        html.Div(
            [
                live_part("pill"),
                html.Span(id="live-age", role="status"),
                live_part("bell", **{"aria-live": "assertive"}),
            ],
            className="sw-feed ms-auto",
        ),
        html.Button(
            icon("circle-half"),
            id="theme-switch",
            className="sw-icon-button",
            title="Switch between light and dark",
        ),
    ]
    helps = [
        html.Button([icon(shape), html.Span(name)], id=button_id, title=title)
        for button_id, shape, name, title in (
            ("tour-start", "play-circle", "Tour", "A five-minute tour of every page"),
            ("terms-open", "question-circle", "Terms", "What the terms on this page mean"),
        )
    ]
    return html.Div(
        [
            html.A("Skip to the page", href="#page", className="sw-skip"),
            html.Div(html.Img(src="/assets/logo.svg", alt=""), className="sw-logo"),
            html.Header(top_bar, className="sw-top"),
            html.Div([html.Nav(id="nav"), *helps], className="sw-rail"),
            html.Main(waiting_state("Loading the grid"), id="page", className="sw-main", tabIndex=0),
            tour_bar,
            drawer("terms-drawer", "Terms", html.Div(id="terms", className="sw-terms", tabIndex=0)),
            _alarm_drawer(),
        ],
        className="sw-frame",
    )


def live_part(name: str, class_name: str = "", **props: Any) -> html.Div:
    """A place that `assets/live.js` keeps filled with the part of this name."""
    props["data-part"] = name
    return html.Div(id=f"live-{name}", className=class_name, **props)


def grid_options(grid_titles: dict[str, str]) -> list[Any]:
    return [{"label": title, "value": name} for name, title in grid_titles.items()]


def approximations_link(approximations: Sequence[str], href: str) -> dcc.Link | None:
    if not approximations:
        return None
    words: list[Any] = [icon("exclamation-triangle"), " Approximated"]
    return dcc.Link(words, href=href, title="\n".join(approximations), className="sw-approximated")


def _alarm_drawer() -> dbc.Offcanvas:
    form = [
        field(
            "Note",
            dbc.Input(id="alarm-note", placeholder="What was seen, what is being done", maxLength=MAX_NOTE),
        ),
        field("Your name", dbc.Input(id="alarm-operator", maxLength=100, persistence=True)),
    ]
    body = [html.Div(form, className="sw-alarm-form"), live_part("alarms", "sw-alarms")]
    return drawer("alarm-drawer", "Alarms", body)


def nav_links(pages: Iterable[dict[str, Any]], path: str, href: Callable[[str], str]) -> list[dcc.Link]:
    return [
        dcc.Link(
            [icon(page["icon"]), html.Span(page["name"])],
            href=href(page["path"]),
            className="active" if page["path"] == path else "",
        )
        for page in pages
    ]


def point_chip(name: str, choose_href: str, base_href: str | None) -> list[dcc.Link]:
    """The selected point's name, and a way back to the base case unless it is that."""
    links = [dcc.Link(name, href=choose_href, title="Choose another operating point", id="point-name")]
    if base_href:
        links.append(dcc.Link(icon("x-lg"), href=base_href, title="Back to the base case"))
    return links
