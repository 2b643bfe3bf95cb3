"""The banner that gives an operating point's verdict."""

from __future__ import annotations

import math
from collections.abc import Mapping
from typing import Any

from dash import dcc, html

from components.cards import fact, icon
from components.verdicts import REASON_WORDS, milliseconds, verdict_badge

_HEADLINES = {
    ("secure", ""): "The grid would survive every fault in the list.",
    ("insecure", "angle"): "A fault would pull machines out of step before the protection clears it.",
    ("insecure", "undamped"): "After a fault, the machines would keep swinging instead of settling.",
    ("insecure", "voltage"): "After a fault, a load's voltage would not recover.",
    ("marginal", "angle"): "The protection would clear a fault only just in time.",
    ("marginal", "islanding"): "With these outages, a fault would cut off part of the grid.",
    ("uncertain", "numerical"): "A simulation failed, so this point is not known to be secure.",
    ("uncertain", "limits"): "The units cannot run like this, so no fault was simulated.",
    ("uncertain", ""): "No fault was simulated.",
    ("no_solution", ""): "This point has no steady state, so no fault was simulated.",
    ("invalid", ""): "This row could not be read, so it has no verdict.",
}
_VIOLATION_KINDS = {
    "Overloads": ("Line", "Transformer"),
    "Voltages": ("Bus",),
    "Unit limits": ("Unit", "Wind"),
}
_NAMED_VIOLATIONS = 2


def verdict_banner(
    result: Mapping[str, Any], contingencies: int, fault_href: str, explain_href: str
) -> html.Section:
    """`result` is a row of `assess`; `fault_href` opens its deciding contingency."""
    verdict, reason, simulated = result["verdict"], result["reason"], result["deciding_contingency"]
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
            [html.Strong(_HEADLINES[verdict, reason]), explain, html.Div([detail, swing])], className="sw-why"
        ),
    ]
    if math.isfinite(result["margin_s"]):
        note = f"CCT {milliseconds(result['cct_s'])} · {result['worst_contingency']}"
        top.append(fact("Least margin", milliseconds(result["margin_s"], signed=True), note))
    if simulated:
        scope = f"Stability only, {contingencies} contingencies"
        top.append(fact("Decided by", result["decided_by"].capitalize(), scope))
    rows = [html.Div(top, className="sw-banner-top")]
    if simulated:
        rows.append(_violations(result["violations"]))
    return html.Section(rows, className=f"sw-card sw-banner sw-{verdict}")


def _violations(text: str) -> html.Div:
    parts = [html.Span("Not part of the verdict", className="sw-label")]
    for kind, starts in _VIOLATION_KINDS.items():
        found = [item for item in text.split("; ") if item.startswith(starts)]
        named = found if len(found) <= _NAMED_VIOLATIONS else found[:1]
        words = ", ".join(named) + (f" and {len(found) - 1} more" if named != found else "")
        parts.append(
            html.Span(
                [html.B(f"{kind}: "), words or "none"],
                title="\n".join(found),
                className="found" if found else "",
            )
        )
    return html.Div(parts, className="sw-violations")
