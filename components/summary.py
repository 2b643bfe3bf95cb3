"""The banner that gives an operating point's verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

import dash_bootstrap_components as dbc
import numpy as np
from dash import dcc, html

from components.cards import fact, icon
from components.verdicts import REASON_WORDS, milliseconds, verdict_badge
from tsa_engine.assessment.headlines import HEADLINES
from tsa_engine.simulation.study import Study

_VIOLATION_KINDS = {
    "Overloads": ("Line", "Transformer"),
    "Voltages": ("Bus",),
    "Unit limits": ("Unit", "Wind"),
}
_NAMED_VIOLATIONS = 2


def verdict_banner(
    result: Mapping[str, Any], study: Study, fault_href: str, explain_href: str, *, to_come: int = 0
) -> html.Section:
    """`result` is a row of `assess`, less `to_come` contingencies; `fault_href` opens its deciding one."""
    verdict, reason, contingencies = result["verdict"], result["reason"], len(study.contingencies)
    simulated = result["deciding_contingency"] if to_come < contingencies else ""
    detail = f"Closest to its limit: {simulated}." if verdict == "secure" else result["message"]
    swing, explain = (
        dcc.Link([f"{words} ", icon("arrow-right")], href=href, className="ms-2") if simulated else None
        for words, href in (("See the swing", fault_href), ("Explain", explain_href))
    )
    top = [
        html.Div(
            [verdict_badge(verdict, large=True), html.Small(REASON_WORDS.get(reason))], className="sw-lead"
        ),
        html.Div(
            [html.Strong(HEADLINES[verdict, reason]), explain, html.Div([detail, swing])], className="sw-why"
        ),
    ]
    if math.isfinite(result["margin_s"]):
        note = f"CCT {milliseconds(result['cct_s'])} · {result['worst_contingency']}"
        top.append(
            fact(
                "Least margin so far" if to_come else "Least margin",
                milliseconds(result["margin_s"], signed=True),
                note,
            )
        )
    if to_come:
        bar = dbc.Progress(value=contingencies - to_come, max=contingencies, style={"height": "0.375rem"})
        top.append(fact("Simulated", f"{contingencies - to_come:,} of {contingencies:,}", bar))
    elif simulated:
        scope = f"Stability only, {contingencies:,} contingencies"
        top.append(fact("Decided by", result["decided_by"].capitalize(), scope))
    rows = [html.Div(top, className="sw-banner-top")]
    if simulated:
        rows.append(_violations(result["violations"], np.isfinite(study.grid.branches.rating_mva).any()))
    return html.Section(rows, className=f"sw-card sw-banner sw-{verdict}")


def _violations(text: str, has_ratings: bool) -> html.Div:
    parts = [html.Span("Not part of the verdict", className="sw-label")]
    for kind, starts in _VIOLATION_KINDS.items():
        found = [item for item in text.split("; ") if item.startswith(starts)]
        named = found if len(found) <= _NAMED_VIOLATIONS else found[:1]
        words = ", ".join(named) + (f" and {len(found) - 1} more" if named != found else "")
        nothing = "none" if has_ratings or kind != "Overloads" else "unknown, as no branch has a rating"
        parts.append(
            html.Span(
                [html.B(f"{kind}: "), words or nothing],
                title="\n".join(found),
                className="found" if found else "",
            )
        )
    return html.Div(parts, className="sw-violations")
