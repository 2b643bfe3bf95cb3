"""The matches of a search, and how one of them differs from the selected point."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import dash_bootstrap_components as dbc
import numpy as np
import pandas as pd
from dash import html

from components.cards import icon
from components.controls import field
from components.diagram import Colours, diagram
from components.terms import explained
from components.verdicts import REASON_WORDS, VERDICT_WORDS, milliseconds, verdict_badge
from tsa_engine.assessment.similar import CLOSE_MS
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.history import TITLES, time_text
from tsa_engine.workspace.similar import VERDICTS

_BARS = {"unit": ("Units", 4), "load": ("Loads", 3), "branch": ("Flows", 3)}
_LEAST_MW = 0.5
_MARKED_SHARE = 0.25  # of the largest change


def filter_bar(kind: str) -> html.Div:
    def choice(name: str, value: str, titles: dict[str, str]) -> dbc.Select:
        options = [{"label": title, "value": key} for key, title in titles.items()]
        return dbc.Select(id=f"similar-{name}", options=options, value=value, size="sm")

    verdicts = {"any": "Any", ",".join(VERDICTS[1:]): "Not secure"} | {v: VERDICT_WORDS[v] for v in VERDICTS}
    date_box: dict[str, Any] = {"type": "date", "size": "sm"}
    return html.Div(
        [
            field("Search in", choice("kind", kind, TITLES)),
            field("From", dbc.Input(id="similar-since", **date_box)),
            field("To", dbc.Input(id="similar-until", **date_box)),
            field("Verdict", choice("verdict", "any", verdicts)),
            dbc.Switch(id="similar-topology", label="Same topology", value=False),
            html.Span(id="similar-scope", className="sw-note"),
        ],
        className="sw-card sw-similar-filters",
    )


def simulated_tag() -> html.Span:
    return html.Span("Simulated", className="sw-tag", title="From the demo history, not from a real grid")


def section_title(time: np.datetime64 | pd.Timestamp) -> str:
    return f"{pd.Timestamp(time):%a} {time_text(time)}"


def match_option(match: dict[str, Any], tickets: int) -> dict[str, Any]:
    score = html.Div(
        [html.Strong(f"{match['similarity']:.0f}"), html.Div(style={"width": f"{match['similarity']}%"})],
        className="sw-score" if match["close"] else "sw-score far",
        title=f"Similarity out of 100, at a distance of {match['distance']:.1f} ms",
    )
    marks = [
        html.Span([icon("journal-text"), f" {tickets}"], title="Work tickets") if tickets else None,
        None if match["same_topology"] else html.Small("≠ outages", title="Its outages are not the same"),
    ]
    # A growing swing or a low voltage is insecure whatever the margin.
    cause = "margin" if match["reason"] in ("", "angle") else f"{REASON_WORDS[match['reason']].lower()},"
    label = [
        score,
        html.Strong(section_title(match["time"])),
        html.Div(marks, className="sw-marks"),
        verdict_badge(match["verdict"]),
        html.Span(f"{cause} {milliseconds(match['margin_s'], signed=True)}", className="sw-note"),
    ]
    return {"value": match["point_id"], "label": html.Div(label, className="sw-match")}


def far_notice(distance_ms: float, is_demo: bool) -> html.Div:
    return html.Div(
        [
            html.Strong([icon("exclamation-circle"), " Nothing is really close."]),
            f" The nearest section is {distance_ms:.0f} ms of CCT away; close is {CLOSE_MS:.0f} ms or less."
            " Do not go by these outcomes.",
            html.Button("Show an example from the demo", id="similar-example", className="btn btn-secondary")
            if is_demo
            else None,
        ],
        className="sw-far",
        role="status",
    )


def comparison(point: dict[str, Any], match: dict[str, Any], changes: pd.DataFrame) -> html.Table:
    """Two rows of `assess`, side by side with their load and outages."""

    def row(title: str, verdict: dict[str, Any], side: str) -> html.Tr:
        out = changes["name"][
            ~changes[f"{side}_on"] & (changes["base_on"] | changes[["point_on", "match_on"]].any(axis=1))
        ]
        differs = (changes["point_on"] != changes["match_on"]).any()
        cells: list[Any] = [
            html.Span(verdict_badge(verdict["verdict"]), title=verdict["message"]),
            REASON_WORDS.get(verdict["reason"], "–"),
            milliseconds(verdict["margin_s"], signed=True),
            f"{changes[f'{side}_mw'][changes['kind'] == 'load'].sum():,.0f} MW",
            (html.Strong if differs else html.Span)(", ".join(out) or "None"),
        ]
        return html.Tr([html.Th(title), *map(html.Td, cells)])

    headings = ("", "Verdict", "Cause", "Margin", "Load", "Outages")
    rows = [row("Selected", point, "point"), row("Match", match, "match")]
    return html.Table(
        [html.Thead(html.Tr([html.Th(explained(text)) for text in headings])), html.Tbody(rows)],
        className="sw-compared",
    )


def difference_bars(changes: pd.DataFrame) -> html.Div:
    """The largest changes of each kind, from the match to the selected point, on one scale."""
    most_mw, parts = max(changes["change_mw"].abs().max(), _LEAST_MW), list[Any]()
    for kind, (title, count) in _BARS.items():
        rows = changes[(changes["kind"] == kind) & (changes["change_mw"].abs() >= _LEAST_MW)]
        parts.append(html.H3(title if len(rows) else f"{title}: the same"))
        for row in rows.sort_values("change_mw", key=abs, ascending=False)[:count].itertuples():
            bar = html.Div(
                className=_sign(row.change_mw), style={"width": f"{50 * abs(row.change_mw) / most_mw:.1f}%"}
            )
            cells = [
                html.Span(row.name),
                html.Div(bar, className="sw-track"),
                html.Span(f"{_signed(row.change_mw)} MW"),
            ]
            title = f"{row.point_mw:.0f} MW at the selected point, {row.match_mw:.0f} MW at the match"
            parts.append(html.Div(cells, title=title))
    return html.Div(parts, className="sw-differences")


def difference_diagram(
    grid: Grid, point: OperatingPoints, changes: pd.DataFrame, fault_href: Callable[[Contingency], str]
) -> html.Div:
    """The selected point, with the change written on each unit and on the flows that changed most."""
    size_mw = changes["change_mw"].abs()
    switched = changes["point_on"] != changes["match_on"]
    largest_mw = size_mw.groupby(changes["kind"] == "load").transform("max")
    marked = switched | (size_mw >= (_MARKED_SHARE * largest_mw).clip(lower=_LEAST_MW))
    colours: dict[str, dict[int, str]] = {kind: {} for kind in _BARS}
    readings: dict[str, dict[int, str]] = {kind: {} for kind in _BARS}
    for row in changes.assign(marked=marked, switched=switched).itertuples():
        if row.marked:
            colours[row.kind][row.element] = f"var(--{_sign(row.change_mw)})"
        if row.point_on:
            text = _signed(row.change_mw) if row.marked or row.kind == "unit" else ""
            readings[row.kind][row.element] = "was out" if row.switched else text
    buses = {int(grid.loads.bus[load]): colour for load, colour in colours["load"].items()}
    marks = Colours(buses, colours["unit"], colours["branch"], readings["unit"], readings["branch"])
    return diagram("similar-diagram", grid, point, fault_href, colours=marks)


def _sign(change_mw: float) -> str:
    return "higher" if change_mw > 0 else "lower"


def _signed(change_mw: float) -> str:
    return f"{round(change_mw):+,d}".replace("-", "−") if round(change_mw) else "0"
