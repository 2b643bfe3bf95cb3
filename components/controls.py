"""Buttons, fields, switches between views, and drawers."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from components.cards import icon


def button(label: str, icon_name: str, primary: bool = False, **props: Any) -> html.Button:
    kind = "primary" if primary else "secondary"
    return html.Button([icon(icon_name), f" {label}"], className=f"btn btn-{kind}", **props)


def field(label: str, control: Any) -> html.Label:
    return html.Label([html.Span(label, className="sw-label"), control])


def named(name: str, control: Any) -> html.Label:
    """A control whose purpose is plain to the eye, with a name for screen readers."""
    return html.Label([html.Span(name, className="visually-hidden"), control], className="sw-named")


def view_switch(views: Mapping[str, tuple[str, str]], chosen: str) -> html.Div:
    """`views` gives each one's title and address."""
    return html.Div(_links(views, chosen, "btn btn-secondary"), className="btn-group")


def tab_links(tabs: Mapping[str, tuple[str, str]], chosen: str) -> list[dcc.Link]:
    """`tabs` gives each one's title and address."""
    return _links(tabs, chosen, "")


def drawer(drawer_id: str, title: str, body: Any, **props: Any) -> dbc.Offcanvas:
    return dbc.Offcanvas(body, id=drawer_id, title=title, placement="end", **props)


def _links(views: Mapping[str, tuple[str, str]], chosen: str, class_name: str) -> list[dcc.Link]:
    return [
        dcc.Link(title, href=href, className=f"{class_name}{' active' * (name == chosen)}")
        for name, (title, href) in views.items()
    ]
