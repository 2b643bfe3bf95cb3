"""The Models page: one tab for each module in `model_tabs`. The URL's `tab` names the open one."""

from __future__ import annotations

import importlib
import pkgutil
from typing import Any

import dash
from dash import Input, Output, callback, dcc, html

from components.cards import page_header, slot
from components.controls import tab_links
from pages import model_tabs
from pages.selection import QUERY, SELECTION, Selection

PATH = "/models"

dash.register_page(__name__, path=PATH, name="Models", order=7, icon="cpu")

_MODULES = {
    module.name.replace("_", "-"): importlib.import_module(f"{model_tabs.__name__}.{module.name}")
    for module in pkgutil.iter_modules(model_tabs.__path__)
}
TABS = dict(sorted(_MODULES.items(), key=lambda item: item[1].ORDER))


def layout(_selection: Selection) -> list[Any]:
    return [
        page_header("Models", "Train the models, and see how they score on simulated cases they never saw."),
        html.Nav(id="model-tabs", className="sw-tabs"),
        slot("model-tab", "Loading"),
    ]


@callback(
    Output("model-tabs", "children"),
    Output("model-tab", "children"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
)
def show_tab(selected: dict[str, str], query: dict[str, str]) -> tuple[list[dcc.Link], html.Div]:
    selection = Selection(**selected)
    shown = query["tab"] if query.get("tab") in TABS else next(iter(TABS))
    links = tab_links(
        {name: (tab.TITLE, selection.href(PATH, tab=name)) for name, tab in TABS.items()}, shown
    )
    return links, html.Div(TABS[shown].layout(selection.study), className="sw-tab", key=shown)
