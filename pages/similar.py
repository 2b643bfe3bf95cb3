"""Similar sections: the history's nearest sections to the selected point, and what was done about them."""

from __future__ import annotations

from datetime import date
from functools import partial
from typing import Any

import dash
import dash_bootstrap_components as dbc
import numpy as np
from dash import Input, Output, State, callback, dcc, html, no_update
from dash.exceptions import PreventUpdate

from components.batches import notice
from components.cards import card, empty_state, error_state, for_point, page_header, slot, waiting_state
from components.controls import button, view_switch
from components.diagram import legend
from components.history import ticket_form, ticket_item
from components.similar import (
    comparison,
    difference_bars,
    difference_diagram,
    far_notice,
    filter_bar,
    match_option,
    section_title,
    simulated_tag,
)
from components.terms import explained
from pages import engine
from pages.fault_links import fault_href
from pages.preparation import MODELS, ready_model, waiting_for
from pages.results import verdict_of
from pages.selection import QUERY, SELECTION, Selection, go_to
from pages.settling import SETTLED, followed_verdict
from pages.similar_history import EVENT, PATH, STATE, history_of, history_view, tickets_view
from tsa_engine.assessment.similar import differences
from tsa_engine.errors import InputError
from tsa_engine.workspace.demo import demo_is_complete
from tsa_engine.workspace.examples import example_section
from tsa_engine.workspace.history import TITLES, History
from tsa_engine.workspace.similar import ENCODER, Filters, Search

TOP = 10
_VIEWS = {"matches": "Matches", "tickets": "Tickets", "history": "History"}

dash.register_page(__name__, path=PATH, name="Similar sections", order=5, icon="clock-history")


def layout(_selection: Selection) -> list[Any]:
    return [
        page_header(
            "Similar sections",
            "When did the grid last look like this, how did it fare, and what was done?",
            html.Div(id="similar-views"),
        ),
        html.Div(id="similar-notice"),
        html.Div(id="similar-view", className="sw-slot"),
        ticket_form(),
        dcc.Interval(id="similar-poll", interval=2000),
        dcc.Store(id=EVENT, data={}),
        dcc.Store(id=STATE),
        dcc.Store(id="similar-shown"),
    ]


def _matches_view(history: History) -> list[Any]:
    listing = [
        html.Div(id="similar-far"),
        dbc.RadioItems(id="similar-list", options=[], className="sw-batches"),
    ]
    side = [
        card(
            "Largest differences",
            html.Div(id="similar-bars"),
            actions=html.Span("Selected minus match", className="sw-note"),
            flush=True,
        ),
        card(
            "Tickets within 3 hours",
            html.Div(id="similar-tickets", className="sw-tickets", tabIndex=0),
            actions=button("Write", "pencil", id="ticket-open", title="Write a work ticket"),
            flush=True,
        ),
    ]
    panels = [
        card(
            "Nearest sections",
            html.Div(listing, id="similar-listing", className="sw-result"),
            actions=html.Span(explained("Similarity, of 100"), className="sw-note"),
            flush=True,
        ),
        card(
            html.Span(id="similar-title"),
            slot("similar-comparison", "Comparing"),
            actions=html.Div(id="similar-links", className="sw-actions"),
            flush=True,
        ),
        html.Div(side, className="sw-stack"),
    ]
    return [
        filter_bar(history.usual_kind()),
        html.Div(waiting_state("Searching the history"), id="similar-message", className="sw-card"),
        html.Div(panels, className="sw-similar"),
    ]


@callback(
    Output("similar-views", "children"),
    Output("similar-view", "children"),
    Output("similar-shown", "data"),
    Input(SELECTION, "data"),
    Input(QUERY, "data"),
    State("similar-shown", "data"),
)
def show_view(selected: dict[str, str], query: dict[str, str], shown: str | None) -> tuple[Any, ...]:
    selection = Selection(**selected)
    view = query["view"] if query.get("view") in _VIEWS else "matches"
    links = view_switch(
        {name: (title, selection.href(PATH, view=name)) for name, title in _VIEWS.items()}, view
    )
    if view == shown:
        return links, no_update, no_update
    if shown:
        dash.set_props(EVENT, {"data": {}})  # a notice belongs to the view that gave it
    build = {"matches": _matches_view, "tickets": tickets_view, "history": history_view}[view]
    return links, html.Div(build(history_of(selection)), className="sw-similar-view", key=view), view


@callback(Output("similar-notice", "children"), Input(EVENT, "data"))
def show_notice(event: dict[str, Any]) -> Any:
    return notice(event["text"], event["kind"]) if "text" in event else None


@callback(
    output={
        "message": Output("similar-message", "children"),
        "scope": Output("similar-scope", "children"),
        "far": Output("similar-far", "children"),
        "options": Output("similar-list", "options"),
        "chosen": Output("similar-list", "value"),
        "point": Output("similar-listing", "data-point"),
    },
    inputs={
        "selected": Input(SELECTION, "data"),
        "kind": Input("similar-kind", "value"),
        "days": [Input("similar-since", "value"), Input("similar-until", "value")],
        "verdicts": Input("similar-verdict", "value"),
        "same_topology": Input("similar-topology", "value"),
        "_changes": [Input(STATE, "data"), Input(MODELS, "data")],
        "chosen": State("similar-list", "value"),
        "listed_for": State("similar-listing", "data-point"),
    },
)
def show_matches(
    selected: dict[str, str],
    kind: str,
    days: list[str | None],
    verdicts: str,
    same_topology: bool,
    _changes: list[Any],
    chosen: str | None,
    listed_for: str | None,
) -> dict[str, Any]:
    selection = Selection(**selected)
    history = history_of(selection)
    result: dict[str, Any] = {
        "message": None,
        "scope": None,
        "far": None,
        "options": [],
        "chosen": None,
        "point": selection.key,
    }
    try:
        if obstacle := _obstacle(selection, history, kind):
            return result | {"message": obstacle}
        wanted = () if verdicts == "any" else tuple(verdicts.split(","))
        filters = Filters(_day(days[0]), _day(days[1]), wanted, same_topology)
        found = Search(history, kind).matches(selection.point.points, _time_of(selection), TOP, filters)
    except InputError as error:
        return result | {"message": error_state("No search", str(error))}
    summary = history.summary(kind)
    result["scope"] = f"{summary.sections:,} sections, {summary.first:%Y-%m-%d} to {summary.last:%Y-%m-%d}"
    if wanted and summary.simulated < summary.sections:
        result["scope"] = f"Only {summary.simulated:,} of {summary.sections:,} sections are simulated so far"
    if found.empty:
        hint = "Widen the dates, or allow other verdicts and topologies. A section is not its own match."
        return result | {"message": empty_state("No section passes the filters", hint, icon_name="funnel")}
    matches, ids = found.to_dict("records"), found["point_id"].tolist()
    stays = (
        chosen in ids
        and listed_for == selection.key
        and set(dash.ctx.triggered_prop_ids.values()) <= {STATE, MODELS}
    )
    return result | {
        "far": None if matches[0]["close"] else far_notice(matches[0]["distance"], kind == "demo"),
        "options": [match_option(match, len(history.tickets.near(kind, match["time"]))) for match in matches],
        "chosen": chosen if stays else ids[0],
    }


@callback(Input("similar-example", "n_clicks"), State(SELECTION, "data"), prevent_initial_call=True)
def open_example(clicks: int | None, selected: dict[str, str]) -> None:
    selection = Selection(**selected)
    if clicks and (section_id := example_section(history_of(selection))):
        go_to(Selection(selection.grid_name, section_id).href(PATH))


def _obstacle(selection: Selection, history: History, kind: str) -> html.Div | None:
    """What to show in place of matches, if there can be none."""
    if ready_model(selection.grid_name, ENCODER) is None:
        return waiting_for(selection.grid_name, ENCODER)
    if history.batch(kind) is None:
        link = dcc.Link(
            "Manage the history", href=selection.href(PATH, view="history"), className="btn btn-primary"
        )
        return empty_state(f"{TITLES[kind]} is empty", "Import your own sections, or build the demo.", link)
    verdict = verdict_of(selection)
    if verdict["verdict"] in ("invalid", "no_solution"):
        return empty_state(
            "This point has no steady state to compare", verdict["message"], icon_name="search"
        )
    return None


def _day(text: str | None) -> date | None:
    try:
        return date.fromisoformat(text) if text else None
    except ValueError:
        raise InputError(f"{text} is not a date.") from None


def _time_of(selection: Selection) -> np.ndarray:
    point = selection.point
    batch = engine.workspace().batches.get(selection.grid, point.batch_id) if point.batch_id else None
    return np.array([batch.time(point.row) if batch else None], "datetime64[ns]")


@callback(
    Output("similar-title", "children"),
    Output("similar-links", "children"),
    Output("similar-comparison", "children"),
    Output("similar-bars", "children"),
    Output("similar-tickets", "children"),
    Input("similar-list", "value"),
    Input(SETTLED, "data"),
    State(SELECTION, "data"),
)
def show_match(match_id: str | None, _settled: str | None, selected: dict[str, str]) -> tuple[Any, ...]:
    selection = Selection(**selected)
    history, match = history_of(selection), Selection(selection.grid_name, match_id or "")
    try:
        batch, row = history.section(match.point_id)
    except InputError:  # there is no match, or its history has just been removed
        raise PreventUpdate from None
    point, time = selection.point.points, batch.time(row)
    changes = differences(selection.grid, point, match.point.points)
    outcome = history.confirm(batch, np.array([row])).iloc[0].to_dict()
    key = legend(
        ("higher", "Output, load or flow higher than at the match, MW"),
        ("lower", "Lower"),
        ("out", "Out of service"),
    )
    drawing = difference_diagram(selection.grid, point, changes, partial(fault_href, selection))
    waiting = batch.kind == "demo" and not demo_is_complete(history)
    absence = (
        "The demo's follow once its days up to here are simulated."
        if waiting
        else "None was written around this time."
    )
    tickets = [ticket_item(ticket) for ticket in history.tickets.near(batch.kind, time)]
    return (
        [f"Against {section_title(time)} ", simulated_tag() if batch.kind == "demo" else None],
        [
            dcc.Link("Search from it", href=match.href(PATH), className="btn btn-secondary"),
            dcc.Link("Open in Overview", href=match.href("/"), className="btn btn-secondary"),
        ],
        for_point(selection.key, comparison(followed_verdict(selection), outcome, changes), drawing, key),
        for_point(selection.key, difference_bars(changes)),
        tickets or empty_state("No tickets", absence, icon_name="journal"),
    )
