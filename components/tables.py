"""What tables have in common."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dash import html

from components.terms import explained

TAB_LEAVES = {"tabToNextCell": {"function": "false"}, "tabToNextHeader": {"function": "false"}}
"""Options for an AG Grid: the arrow keys move within it, and Tab moves past it."""
ENTER_CLICKS = {"cellKeyDown": ["clickOnEnter(params)"]}
"""Its `eventListeners`, if a click on a cell opens something."""


def plain_table(headers: Sequence[Any], rows: Sequence[Sequence[Any]], class_name: str = "") -> html.Div:
    """A short table that needs no sorting. It takes the focus, so that the keys can scroll it."""
    head = html.Thead(html.Tr([html.Th(explained(header)) for header in headers]))
    body = html.Tbody([html.Tr([html.Td(cell) for cell in row]) for row in rows])
    return html.Div(html.Table([head, body]), className=f"sw-plain-table {class_name}", tabIndex=0)
