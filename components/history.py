"""Work tickets, the form that writes one, and the cards that manage the two histories."""

from __future__ import annotations

from typing import Any

import dash_bootstrap_components as dbc
import pandas as pd
from dash import dcc, html

from components.cards import card, fact
from components.controls import field
from components.jobs import job_progress
from components.similar import section_title, simulated_tag
from components.uploads import drop_button
from components.verdicts import VERDICT_WORDS, verdict_badge
from tsa_engine.formats.tickets import MAX_PART_CHARACTERS
from tsa_engine.workspace import Job
from tsa_engine.workspace.history import TITLES, Imported, Summary, time_text
from tsa_engine.workspace.tickets import Ticket

PART_TITLES = {"risk": "Risk", "measures": "Measures taken", "text": "Notes"}
_ORIGINS = {"imported": "Imported", "written": "Written here", "simulator": "By the simulator"}
_REFUSALS_SHOWN = 200


def ticket_item(ticket: Ticket, *links: Any) -> html.Article:
    heading = [
        html.Strong(section_title(ticket.time)),
        html.Span(_ORIGINS[ticket.origin], className="sw-note"),
        simulated_tag() if ticket.history == "demo" else None,
        html.Div(list(links), className="sw-actions"),
    ]
    parts = [
        html.P([html.Span(title, className="sw-label"), getattr(ticket, part)])
        for part, title in PART_TITLES.items()
        if getattr(ticket, part)
    ]
    return html.Article([html.Header(heading), *parts], className="sw-ticket")


def ticket_form() -> dbc.Modal:
    boxes = [
        field(title, dbc.Textarea(id=f"ticket-{part}", value="", rows=2, maxlength=MAX_PART_CHARACTERS))
        for part, title in PART_TITLES.items()
    ]
    footer = [
        html.Span(id="ticket-error", className="sw-job-failed me-auto", role="alert"),
        html.Button("Save the ticket", id="ticket-save", className="btn btn-primary"),
    ]
    return dbc.Modal(
        [
            dbc.ModalHeader(html.Strong("Write a work ticket")),
            dbc.ModalBody(
                [dbc.RadioItems(id="ticket-section", options=[]), *boxes], className="sw-ticket-form"
            ),
            dbc.ModalFooter(footer),
        ],
        id="ticket-form",
        backdrop="static",
        fade=False,
    )


def history_cards(upload_url: str) -> list[html.Section]:
    def drop(what: str, hint: str) -> html.Button:
        return drop_button(
            f"Import {what}", f"{upload_url}/{what}", "similar-event", hint, id=f"history-{what}"
        )

    moment: dict[str, Any] = {"type": "datetime-local", "size": "sm"}
    own = [
        html.P("Sections that you import, and the tickets on them. A repeated import adds nothing twice."),
        html.Div(id="history-own", className="sw-history-counts"),
        html.Div(
            [
                drop("sections", "A scenario table with a time column"),
                drop("tickets", "Columns: time, risk, measures, text"),
            ],
            className="sw-history-drops",
        ),
        html.Div(
            html.Button("Simulate the rest", id="history-resume", className="btn btn-secondary", hidden=True)
        ),
    ]
    demo = [
        html.P(
            "Made-up days of load, dispatch and maintenance, judged by the simulator, whose tickets say what "
            "it found. Never searched together with your own."
        ),
        html.Div(id="history-demo", className="sw-history-counts"),
        html.Div(
            [
                html.Button("Build the demo", id="history-build", className="btn btn-secondary", hidden=True),
                html.Button(
                    "Remove the demo", id="history-remove", className="btn btn-secondary", hidden=True
                ),
            ],
            className="sw-actions",
        ),
        dcc.ConfirmDialog(
            id="history-confirm",
            message="Remove the simulated sections and the simulator's tickets? People's tickets stay.",
        ),
    ]
    choose = [
        html.Label("Open the section nearest to", htmlFor="history-moment", className="text-nowrap"),
        dbc.Input(id="history-moment", **moment),
        html.Button("Open", id="history-open", className="btn btn-secondary"),
        html.Span("It becomes the selected point on every page, and can take a ticket.", className="sw-note"),
    ]
    return [
        card(TITLES["own"], *own),
        card(TITLES["demo"], *demo),
        card("Go to a section", html.Div(choose, className="sw-actions"), class_name="sw-history-choose"),
    ]


def history_counts(summary: Summary, job: Job | None) -> list[Any]:
    def moment(time: pd.Timestamp) -> str:
        return time_text(time) if summary.sections else "–"

    facts = [
        fact("Sections", f"{summary.sections:,}"),
        fact("First", moment(summary.first)),
        fact("Last", moment(summary.last)),
        fact("Tickets", f"{summary.tickets:,}"),
    ]
    verdicts = [
        html.Span([verdict_badge(verdict), f" {summary.verdicts[verdict]:,}"])
        for verdict in VERDICT_WORDS
        if verdict in summary.verdicts
    ]
    parts = [
        html.Div(facts, className="sw-history-facts"),
        html.Div(verdicts, className="sw-history-verdicts"),
    ]
    if summary.simulated < summary.sections:
        progress = job_progress(job, summary.simulated, summary.sections)[: 3 if job else 2]
        parts.append(html.Div([html.Span("Verdicts", className="sw-label"), *progress], className="sw-job"))
    return parts


def import_notice(what: str, imported: Imported) -> dict[str, str]:
    """As `components.batches.notice` takes it."""
    refused, columns = imported.refused, imported.columns
    counts = f"{imported.added:,} added, {imported.repeated:,} already there, {len(refused):,} refused"
    lines = [f"{what.capitalize()}: {counts}."]
    if columns.defaulted:
        lines[0] += f" Columns: {len(columns.used)} used, {len(columns.defaulted)} left to their defaults."
    if columns.ignored:
        lines[0] += f" Not stored: {', '.join(columns.ignored)}."
    lines += refused[:_REFUSALS_SHOWN]
    if len(refused) > _REFUSALS_SHOWN:
        lines.append(f"And {len(refused) - _REFUSALS_SHOWN:,} more, which the tsa history command lists.")
    return {"kind": "error" if refused else "info", "text": "\n".join(lines)}
