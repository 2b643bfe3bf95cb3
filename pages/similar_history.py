"""The rest of the Similar sections page: searching and writing tickets, and managing the history."""

from __future__ import annotations

import json
import uuid
from typing import Any

import dash
import dash_bootstrap_components as dbc
import flask
import pandas as pd
from dash import Input, Output, State, callback, clientside_callback, ctx, dcc, html, no_update, set_props

from components.cards import card, empty_state, error_state
from components.controls import button
from components.history import PART_TITLES, history_cards, history_counts, import_notice, ticket_item
from components.similar import section_title
from pages import engine
from pages.points_routes import notice_of
from pages.preparation import training_jobs
from pages.selection import SELECTION, Selection, go_to
from tsa_engine.errors import InputError
from tsa_engine.formats.tables.limits import check_bytes
from tsa_engine.workspace.batches import HISTORIES
from tsa_engine.workspace.demo import DAYS, build_demo, confirm_demo_job
from tsa_engine.workspace.history import History

PATH = "/similar"
EVENT = "similar-event"  # a notice
STATE = "similar-state"  # changes when sections or tickets do
_PREFIX = "/_history"
_TICKETS_SHOWN = 50

routes = flask.Blueprint("history", __name__, url_prefix=f"{_PREFIX}/<grid_name>")
routes.register_error_handler(InputError, notice_of)


@routes.post("/<any(sections, tickets):what>")
def upload(grid_name: str, what: str) -> dict[str, str]:
    name, history = flask.request.args["name"], history_of(Selection(grid_name))
    check_bytes(name, flask.request.content_length or 0)
    read = history.import_sections if what == "sections" else history.import_tickets
    imported = read(flask.request.get_data(), name)
    history.keep_assessed()
    return import_notice(what, imported)


dash.get_app().server.register_blueprint(routes)


def history_of(selection: Selection) -> History:
    return History(selection.study, engine.workspace())


def _told(text: str, kind: str = "info") -> None:
    set_props(EVENT, {"data": {"kind": kind, "text": text, "at": uuid.uuid4().hex}})


@callback(
    Output(STATE, "data"),
    Input("similar-poll", "n_intervals"),
    Input(EVENT, "data"),
    State(STATE, "data"),
    State(SELECTION, "data"),
)
def follow_history(_ticks: int | None, _event: Any, seen: list[Any] | None, selected: dict[str, str]) -> Any:
    history = history_of(Selection(**selected))
    history.keep_assessed()
    batches = {kind: history.batch(kind) for kind in HISTORIES}
    now = [[batch and [batch.id, batch.size], history.tickets.count(kind)] for kind, batch in batches.items()]
    return no_update if now == seen else now


# Tickets


def tickets_view(_history: History) -> list[Any]:
    box = dbc.Input(
        id="tickets-words", type="search", placeholder="Search for words", size="sm", debounce=250
    )
    actions = [
        box,
        button("Write", "pencil", id="ticket-open", title="Write a ticket on the selected section"),
    ]
    found = html.Div(id="tickets-found", className="sw-tickets", tabIndex=0)
    return [card("Work tickets", found, actions=actions, flush=True, class_name="flex-fill")]


@callback(
    Output("tickets-found", "children"),
    Input("tickets-words", "value"),
    Input(STATE, "data"),
    State(SELECTION, "data"),
)
def show_tickets(words: str | None, _state: Any, selected: dict[str, str]) -> Any:
    selection = Selection(**selected)
    history = history_of(selection)
    try:
        tickets = history.tickets.search(words or "", _TICKETS_SHOWN + 1)
    except InputError as error:
        return error_state("No search", str(error))
    if not tickets:
        hint = (
            "None holds all those words." if words else "Write one on a match, or import them under History."
        )
        return empty_state("No tickets", hint, icon_name="journal")
    items: list[Any] = []
    for ticket in tickets[:_TICKETS_SHOWN]:
        links: list[Any] = [html.Span("No section at this time", className="sw-note")]
        if section_id := history.section_near(ticket.history, ticket.time):
            section = Selection(selection.grid_name, section_id)
            links = [
                dcc.Link("Similar sections", href=section.href(PATH)),
                dcc.Link("Overview", href=section.href("/")),
            ]
        items.append(ticket_item(ticket, *links))
    if len(tickets) > _TICKETS_SHOWN:
        items.append(
            html.Div(f"The first {_TICKETS_SHOWN} are shown. Add a word to narrow them.", className="sw-note")
        )
    return items


@callback(
    Input("ticket-open", "n_clicks"),
    State("similar-list", "value", allow_optional=True),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def open_form(clicks: int | None, match_id: str | None, selected: dict[str, str]) -> None:
    """The form offers whichever of the selected point and the match are sections."""
    if not clicks:
        return
    selection, options = Selection(**selected), []
    for role, section_id in (("match", match_id or ""), ("selected section", selection.point_id)):
        try:
            batch, row = history_of(selection).section(section_id)
        except InputError:
            continue
        label = f"On the {role}, {section_title(batch.time(row))}{' (simulated)' * (batch.kind == 'demo')}"
        options.append({"label": label, "value": section_id})
    if not options:
        _told("A ticket belongs to a section. Choose a match, or go to a section under History.")
        return
    set_props("ticket-section", {"options": options, "value": options[0]["value"]})
    set_props("ticket-error", {"children": ""})
    set_props("ticket-form", {"is_open": True})


@callback(
    Input("ticket-save", "n_clicks"),
    State("ticket-section", "value"),
    State(SELECTION, "data"),
    *(State(f"ticket-{part}", "value") for part in PART_TITLES),
    prevent_initial_call=True,
)
def save_ticket(clicks: int | None, section_id: str, selected: dict[str, str], *parts: str | None) -> None:
    """On a refusal the form stays open, with its text."""
    if not clicks:
        return
    try:
        new = history_of(Selection(**selected)).write_ticket(section_id, *(part or "" for part in parts))
    except InputError as error:
        set_props("ticket-error", {"children": str(error)})
        return
    for part in PART_TITLES:
        set_props(f"ticket-{part}", {"value": ""})
    set_props("ticket-form", {"is_open": False})
    _told("The ticket is saved." if new else "That section has this ticket already.")


# The history


def history_view(history: History) -> list[Any]:
    return [html.Div(history_cards(f"{_PREFIX}/{history.grid.name}"), className="sw-history")]


@callback(
    Output("history-own", "children"),
    Output("history-demo", "children"),
    Output("history-resume", "hidden"),
    Output("history-build", "children"),
    Output("history-build", "hidden"),
    Output("history-remove", "hidden"),
    Input("similar-poll", "n_intervals"),
    Input(STATE, "data"),
    Input("history-own", "id"),
    State(SELECTION, "data"),
)
def show_counts(_ticks: int | None, _state: Any, _id: str, selected: dict[str, str]) -> tuple[Any, ...]:
    selection, workspace = Selection(**selected), engine.workspace()
    history = history_of(selection)
    own, demo = history.batch("own"), history.summary("demo")
    demo_job = workspace.jobs.find(confirm_demo_job, grid=selection.grid_name)
    if not (demo_job and demo_job.active):
        preparing = (
            job for job in training_jobs() if json.loads(job.arguments)["grid"] == selection.grid_name
        )
        demo_job = next(preparing, demo_job)
    own_job = workspace.assessment(own) if own else None
    complete = 0 < demo.sections == demo.simulated
    return (
        history_counts(history.summary("own"), own_job),
        history_counts(demo, demo_job),
        not (own_job and own_job.state in ("cancelled", "failed")),
        "Simulate the rest" if demo.sections else "Build the demo",
        complete or bool(demo.sections and demo_job and demo_job.active),
        not demo.sections,
    )


@callback(
    Input("history-build", "n_clicks"),
    Input("history-confirm", "submit_n_clicks"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def change_demo(_build: int | None, _remove: int | None, selected: dict[str, str]) -> None:
    if not ctx.triggered[0]["value"]:
        return
    selection = Selection(**selected)
    history = history_of(selection)
    if ctx.triggered_id == "history-build":
        history.allow_demo()
        build_demo(history, DAYS["quick"])
        engine.workspace().jobs.submit(confirm_demo_job, grid=selection.grid_name)
        _told("The demo can be searched now. Its tickets follow when the simulator has judged every section.")
        return
    if (demo := history.batch("demo")) and selection.point.batch_id == demo.id:
        go_to(Selection(selection.grid_name).href(PATH, view="history"))
    if job := engine.workspace().jobs.find(confirm_demo_job, grid=selection.grid_name):
        engine.workspace().jobs.cancel(job.id)
    history.remove("demo")
    _told("The demo is removed, and stays away until you build it again. Tickets that people wrote are kept.")


@callback(Input("history-resume", "n_clicks"), State(SELECTION, "data"), prevent_initial_call=True)
def resume_own(clicks: int | None, selected: dict[str, str]) -> None:
    if clicks and (batch := history_of(Selection(**selected)).batch("own")):
        engine.workspace().assess(batch)


@callback(
    Input("history-open", "n_clicks"),
    State("history-moment", "value"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def open_section(clicks: int | None, moment: str | None, selected: dict[str, str]) -> None:
    if not clicks:
        return
    selection, time = Selection(**selected), pd.to_datetime(moment or "", errors="coerce")
    if pd.isna(time):
        _told("Enter a date and a time.", "error")
        return
    for kind in HISTORIES:
        if section_id := history_of(selection).section_near(kind, time):
            go_to(Selection(selection.grid_name, section_id).href(PATH))
            return
    _told(f"No section lies within 3 hours of {section_title(time)}.", "error")


clientside_callback(
    "clicks => Boolean(clicks)", Output("history-confirm", "displayed"), Input("history-remove", "n_clicks")
)
