"""Adding batches of operating points, listing them, and the panel that shows one."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from components.cards import card, icon
from components.controls import button, field
from components.jobs import STATE_WORDS
from components.results_query import WORDS
from components.results_table import results_table
from components.uploads import drop_button, message
from tsa_engine.workspace import Job, StoredBatch
from tsa_engine.workspace.verdicts import SEVERITY
from tsa_engine.workspace.workspace import MAX_GENERATED

_KINDS = {
    "uploaded": ("file-earmark-spreadsheet", "Uploaded"),
    "generated": ("shuffle", "Simulated sample, generated"),
    "edited": ("pencil", "Edited by hand, saved"),
}


def data(**values: Any) -> dict[str, Any]:
    """`data-` attributes, by which points.js finds what to do."""
    return {f"data-{name}": value for name, value in values.items()}


def point_links(overview_href: str, fault_href: str) -> list[dcc.Link]:
    return [
        dcc.Link("Open in Overview", href=overview_href, className="btn btn-secondary"),
        dcc.Link("Open in Fault study", href=fault_href, className="btn btn-secondary"),
    ]


def notice(text: str, kind: str) -> html.Div:
    dismiss = html.Button(icon("x-lg"), className="sw-icon-button", title="Dismiss", **data(dismiss=""))
    return message(text, kind, dismiss)


def add_card(base_url: str) -> html.Section:
    def number(label: str, name: str, **props: Any) -> html.Label:
        box = dbc.Input(id=f"points-{name}", type="number", step=1, size="sm", **props)
        return field(label, box)

    return card(
        "Add points",
        drop_button("Upload a scenario table", f"{base_url}/batches", "points-event", id="points-upload"),
        html.Div(
            [
                html.Span("Template", className="sw-label me-auto"),
                button(
                    "CSV", "download", title="Template as CSV", **data(download=f"{base_url}/template.csv")
                ),
                button(
                    "Excel",
                    "download",
                    title="Template as xlsx",
                    **data(download=f"{base_url}/template.xlsx"),
                ),
            ],
            className="sw-actions",
        ),
        html.Div(
            [
                number("Sample size", "count", value=200, min=1, max=MAX_GENERATED),
                number("Seed", "seed", value=1, min=0),
                html.Button("Generate", id="points-generate", className="btn btn-secondary"),
            ],
            className="sw-generate",
        ),
        class_name="sw-add",
    )


def batch_option(batch: StoredBatch, job: Job | None) -> dict[str, Any]:
    note = _size(batch)
    if job is None or job.state != "done":
        note += f" · {STATE_WORDS[job.state] if job else 'Not started'}"
    label = [icon(_KINDS[batch.kind][0]), html.Strong(batch.name), html.Small(note)]
    return {"value": batch.id, "label": html.Div(label, title=batch.name)}


def batch_panel(batch: StoredBatch, batch_url: str) -> html.Section:
    """The parts that change while verdicts arrive are left empty, for the page to fill."""
    created = f"{_size(batch)} · {_KINDS[batch.kind][1]} {batch.created_at.astimezone():%Y-%m-%d %H:%M}"
    actions = [
        html.Span("Export", className="sw-label"),
        button("CSV", "download", title="Results as CSV", **data(download=f"{batch_url}/results.csv")),
        button("Excel", "download", title="Results as xlsx", **data(download=f"{batch_url}/results.xlsx")),
        button("Delete", "trash", id="points-delete"),
    ]
    counts = [
        html.Button(
            [
                html.Span(WORDS[verdict], className=f"sw-verdict sw-{verdict}"),
                html.Strong(id={"count": verdict}),
            ],
            id={"chip": verdict},
            className="sw-count",
            title=f"Show only these: {WORDS[verdict].lower()}",
            hidden=True,
            **data(verdict=WORDS[verdict]),
        )
        for verdict in SEVERITY
    ]
    job = [
        html.Div(id="points-progress", className="sw-job"),
        button("Cancel", "stop-fill", id="points-cancel"),
        button("Resume", "play-fill", id="points-resume"),
    ]
    tools = [
        button("Clear filters", "funnel", id="points-unfilter", **data(unfilter="")),
        button("Open the worst", "arrow-right-circle", primary=True, id="points-worst", disabled=True),
    ]
    return card(
        [html.Span(batch.name, title=batch.name), html.Small(created)],
        html.Div(job, id="points-job", className="sw-strip", hidden=True),
        html.Div(id="points-estimates", className="sw-strip sw-estimates-note"),
        html.Div([*counts, html.Div(tools, className="sw-actions ms-auto")], className="sw-strip flex-wrap"),
        _column_report(batch.columns) if batch.columns else None,
        html.Div(html.Div(results_table(batch.labels(), f"{batch_url}/rows")), className="sw-table"),
        html.Div(id="points-chosen", className="sw-strip sw-chosen-bar"),
        dcc.ConfirmDialog(
            id="points-confirm", message=f"Delete “{batch.name}” and its verdicts from the workspace?"
        ),
        dcc.Store(id="points-shown", data=batch.id),
        dcc.Store(id="points-seen"),
        actions=actions,
        flush=True,
        class_name="sw-batch",
    )


def _size(batch: StoredBatch) -> str:
    return f"{batch.size:,} point{'s' * (batch.size != 1)}"


def _column_report(columns: dict[str, list[str]]) -> html.Details:
    def listed(title: str, names: Sequence[str]) -> html.P:
        return html.P([html.Strong(f"{title}: "), ", ".join(names) or "none"])

    used, defaulted, ignored = columns["used"], columns["defaulted"], columns["ignored"]
    summary = f"Columns: {len(used)} used, {len(defaulted)} defaulted, {len(ignored)} ignored"
    return html.Details(
        [
            html.Summary(summary + (f" ({', '.join(ignored)})" if ignored else "")),
            html.Div(
                [
                    listed("Used", used),
                    listed("Ignored, and passed through to the results", ignored),
                    listed("Defaulted: base values, with units sharing the imbalance", defaulted),
                ]
            ),
        ],
        className="sw-columns",
    )
