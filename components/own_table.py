"""The pieces of the Models page's tab for an analyst's own tables."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
import pandas as pd
from dash import dcc, html

from components.cards import icon
from components.controls import named
from components.tables import plain_table
from components.training import scores_table
from components.uploads import message
from components.verdicts import chance_text, verdict_badge
from tsa_engine.datasets.labelled import KEEPABLE, Labelled
from tsa_engine.formats.tables import Table
from tsa_engine.training.own_table import LEARNERS
from tsa_engine.workspace.models import ModelVersion

_ROWS_SHOWN = 50


def table_options(cards: Mapping[str, Mapping[str, Any]]) -> list[dict[str, Any]]:
    return [{"label": f"{card['name']}, {card['rows']:,} rows", "value": key} for key, card in cards.items()]


def model_options(versions: Sequence[ModelVersion]) -> list[dict[str, Any]]:
    return [{"label": f"{v.scores['table']['name']}, {v.method}, {v.id}", "value": v.id} for v in versions]


def roles_form(table: Table, label: str | None, group: str | None) -> list[Any]:
    def field(title: str, control: Any) -> html.Div:
        return html.Div([html.Label(title, htmlFor=control.id, className="sw-label"), control])

    def column(name: str, value: str | None, placeholder: str, multi: bool = False) -> dcc.Dropdown:
        return dcc.Dropdown(table.headers, value, id=f"own-{name}", placeholder=placeholder, multi=multi)

    methods = [{"label": learner.title, "value": name} for name, learner in LEARNERS.items()]
    fields = [
        field("Label column", column("label", label, "Choose")),
        field("Value that means unstable", dcc.Dropdown(id="own-unstable", placeholder="Choose")),
        field("Group column: its rows are never split", column("group", group, "None")),
        field("Columns to leave out", column("ignore", None, "None", multi=True)),
    ]
    actions = [
        named("Method", dbc.Select(id="own-method", options=methods, value=methods[0]["value"], size="sm")),
        html.Button("Train", id="own-train", className="btn btn-primary", disabled=True),
        html.Button("Cancel", id="own-cancel", className="btn btn-secondary", disabled=True),
    ]
    return [
        html.Div(fields, className="sw-own-fields"),
        html.Div(id="own-check"),
        dbc.Checklist(id="own-keep", options=[], value=[]),
        html.Div(actions, className="sw-actions"),
        html.Div(id="own-progress"),
        dcc.Store(id="own-roles"),
        dcc.Store(id="own-job"),
        dcc.Interval(id="own-poll", interval=600, disabled=True),
    ]


def cases_summary(cases: Labelled) -> html.Div:
    unstable = int(cases.unstable.sum())
    counts = f"{len(cases.unstable) - unstable:,} stable and {unstable:,} unstable rows"
    return message("\n".join([f"{counts}, with {cases.features.shape[1]:,} inputs.", *cases.notes]), "info")


def keep_options(cases: Labelled) -> list[dict[str, Any]]:
    return [
        {"label": f"Keep {header} on purpose, although it {why}", "value": header}
        for header, why in cases.suspect.items()
        if why in KEEPABLE
    ]


def model_summary(version: ModelVersion, explain_href: str) -> list[Any]:
    words = " ".join(
        [f"Trained {version.created[:16].replace('T', ' ')} UTC on {version.data}.", *version.scores["notes"]]
    )
    link = dcc.Link(["Explain a row ", icon("arrow-right")], href=explain_href, className="btn btn-secondary")
    return [
        scores_table(version.scores["headline"]),
        html.Div([html.Span(words, className="sw-note me-auto"), link], className="sw-actions sw-own-foot"),
    ]


def predictions_summary(table: Table, predictions: pd.DataFrame, href: Callable[[int], str]) -> list[Any]:
    """The count of each verdict, and the first rows. `href` gives a row's explanation, by its number."""
    counts = predictions.verdict.value_counts()
    tally = [
        html.Span([verdict_badge(word), f" {counts.get(word, 0):,}"])
        for word in ("unstable", "uncertain", "stable")
    ]
    exports = [
        html.Button([icon("download"), f" {title}"], id={"own-export": suffix}, className="btn btn-secondary")
        for title, suffix in (("CSV", ".csv"), ("Excel", ".xlsx"))
    ]
    rows = [
        [
            number,
            verdict_badge(row.verdict),
            "–" if row.reason == "invalid" else chance_text(row.p_unstable),
            None if row.reason == "invalid" else dcc.Link("Explain", href=href(number)),
            row.message,
        ]
        for number, row in zip(table.rows[:_ROWS_SHOWN].tolist(), predictions.itertuples(), strict=False)
    ]
    extent = f"First {len(rows)} rows of {table.name}" if len(rows) < len(table) else table.name
    return [
        html.Div(
            [*tally, html.Span(extent, className="sw-note me-auto text-truncate"), *exports],
            className="sw-own-tally",
        ),
        plain_table(
            ["Row", "Model's verdict", "Chance of instability", "", "Why in doubt"], rows, "sw-predictions"
        ),
    ]
