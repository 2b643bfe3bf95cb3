"""The navigation rail and the top bar."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from components.cards import icon, waiting_state


def frame(grid_titles: dict[str, str]) -> html.Div:
    grids = [{"label": title, "value": name} for name, title in grid_titles.items()]
    top_bar = [
        html.Span("Swingwatch", className="sw-brand"),
        html.Label("Grid", htmlFor="grid-choice", className="sw-label"),
        dbc.Select(id="grid-choice", options=grids, size="sm"),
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
        html.Button(
            icon("circle-half"),
            id="theme-switch",
            className="sw-icon-button ms-auto",
            title="Switch between light and dark",
        ),
    ]
    return html.Div(
        [
            html.Div(html.Img(src="/assets/logo.svg", alt=""), className="sw-logo"),
            html.Header(top_bar, className="sw-top"),
            html.Nav(id="nav", className="sw-rail"),
            html.Main(waiting_state("Loading the grid"), id="page", className="sw-main"),
        ],
        className="sw-frame",
    )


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
