"""The Overview's drawer that says what to change."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import dash
import dash_bootstrap_components as dbc
import pandas as pd
from dash import Input, Output, State, callback, dcc, html

from components.advice import advice_panel, headroom_panel
from components.cards import empty_state, for_point, icon, slot, waiting_state
from pages import engine
from pages.results import settled_verdict
from pages.selection import QUERY, SELECTION, Selection, go_to
from tsa_engine.assessment.advice import Advice, advise, is_quick_to_advise
from tsa_engine.assessment.headroom import headroom
from tsa_engine.errors import InputError
from tsa_engine.workspace.history import History

_SEARCHING = "Searching, and simulating each step"
_CHOICE = (State(SELECTION, "data"), State("advice-locked", "value"))


def opener() -> dbc.Button:
    return dbc.Button([icon("sliders"), " What to change"], id="advice-open", size="sm")


def drawer(selection: Selection) -> dbc.Offcanvas:
    grid = selection.grid
    machines = [
        {"label": label, "value": unit}
        for unit, label in enumerate(grid.unit_labels)
        if not grid.units.is_wind[unit]
    ]
    locks = [
        html.Div("Units that must not move", className="sw-label"),
        dbc.Checklist(machines, [], id="advice-locked", inline=True),
        html.Hr(),
    ]
    body = [
        html.Div(locks, id="advice-locks"),
        html.Div(waiting_state(_SEARCHING), id="advice-busy", hidden=True),
        html.Div(slot("advice", _SEARCHING), id="advice-result"),
    ]
    return dbc.Offcanvas(
        body, id="advice-drawer", title="What to change", placement="end", style={"width": "32rem"}
    )


@callback(Output("advice-drawer", "is_open"), Input("advice-open", "n_clicks"), State(QUERY, "data"))
def open_drawer(clicks: int | None, query: dict[str, str] | None) -> Any:
    """The live Overview asks for it in the address, having frozen its section."""
    return True if clicks or "advice" in (query or {}) else dash.no_update


@callback(
    Output("advice", "children"),
    Output("advice-locks", "hidden"),
    Input("advice-drawer", "is_open"),
    Input(SELECTION, "data"),
    Input("advice-locked", "value"),
    running=[
        (Output("advice-busy", "hidden"), False, True),
        (Output("advice-result", "hidden"), True, False),
    ],
    prevent_initial_call=True,
)
def show_advice(is_open: bool, selected: dict[str, str], locked: list[int]) -> Any:
    if not is_open:
        return dash.no_update
    selection = Selection(**selected)
    if not is_quick_to_advise(selection.study):
        narrow = dcc.Link("Narrow the list", href=selection.href("/grids"), className="btn btn-primary")
        why = "Narrow it by area or voltage level, or run “tsa advise”, which has no such limit."
        return for_point(
            selection.key, empty_state("This list is too long for advice here", why, narrow)
        ), True
    verdict = settled_verdict(selection)
    if verdict["verdict"] == "secure":
        return for_point(
            selection.key, *headroom_panel(_headroom(selection.study.fingerprint, selection))
        ), True
    if verdict["verdict"] not in ("marginal", "insecure"):
        return for_point(selection.key, html.P(f"No advice can be given. {verdict['message']}")), True
    actions = [dbc.Button("Open as a what-if", id="advice-try", size="sm")]
    if _is_section(selection):
        actions.append(dbc.Button("File as a work ticket", id="advice-file", size="sm", color="secondary"))
    return for_point(
        selection.key, *advice_panel(selection.grid, _advice_for(selection, locked), *actions)
    ), False


@callback(Input("advice-try", "n_clicks"), *_CHOICE, prevent_initial_call=True)
def open_what_if(clicks: int | None, selected: dict[str, str], locked: list[int]) -> None:
    if clicks:
        selection = Selection(**selected)
        name = f"{selection.point.name}, as advised"
        draft = engine.workspace().draft(selection.grid, _advice_for(selection, locked).point, name)
        dash.set_props("advice-drawer", {"is_open": False})
        go_to(Selection(selection.grid_name, draft.id).href("/"))


@callback(Input("advice-file", "n_clicks"), *_CHOICE, prevent_initial_call=True)
def file_ticket(clicks: int | None, selected: dict[str, str], locked: list[int]) -> None:
    if clicks:
        selection = Selection(**selected)
        advice = _advice_for(selection, locked)
        outcome = (
            f"Advice, not a record of action. The simulator finds the changed point {advice.after.verdict}."
        )
        history = History(selection.study, engine.workspace())
        history.write_ticket(selection.point_id, advice.before.message, advice.text, outcome)
        dash.set_props("advice-file", {"children": "Ticket filed", "disabled": True})


def _is_section(selection: Selection) -> bool:
    try:
        History(selection.study, engine.workspace()).section(selection.point_id)
    except InputError:
        return False
    return True


def _advice_for(selection: Selection, locked: list[int]) -> Advice:
    return _advice(selection.study.fingerprint, selection, frozenset(locked))


@lru_cache(maxsize=64)
def _advice(_fingerprint: str, selection: Selection, locked: frozenset[int]) -> Advice:
    return advise(selection.study, selection.point.points, locked)


@lru_cache(maxsize=64)
def _headroom(_fingerprint: str, selection: Selection) -> pd.DataFrame:
    return headroom(selection.study, selection.point.points)
