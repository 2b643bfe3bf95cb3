"""How verdicts, outcomes and times are worded and marked."""

from __future__ import annotations

import math

from dash import html

VERDICT_WORDS = {
    "insecure": "Insecure",
    "marginal": "Marginal",
    "secure": "Secure",
    "uncertain": "Uncertain",
    "no_solution": "No solution",
    "invalid": "Invalid",
    "pending": "Simulating",
    "stable": "Stable",
    "unstable": "Unstable",
    "failed": "Simulation failed",
}
SEVERITY = {"secure": 0, "marginal": 1, "invalid": 2, "uncertain": 3, "no_solution": 4, "insecure": 5}
REASON_WORDS = {
    "angle": "Rotor angle",
    "undamped": "Growing swing",
    "voltage": "Low voltage",
    "islanding": "Islanding",
    "model": "Model in doubt",
    "numerical": "Simulation failed",
    "limits": "Beyond limits",
}


def verdict_badge(verdict: str, large: bool = False) -> html.Span:
    """A verdict or a fault's outcome as a word, a shape and, if abnormal, a colour.

    Table cells get the same look from the classes `sw-verdict sw-<verdict>`.
    """
    return html.Span(VERDICT_WORDS[verdict], className=f"sw-verdict sw-{verdict}{' large' if large else ''}")


def milliseconds(seconds: float, signed: bool = False) -> str:
    """`0.08` as `80 ms`, and a dash for no value."""
    if not math.isfinite(seconds):
        return "–"
    return f"{round(1000 * seconds):{'+' if signed else ''}d} ms".replace("-", "−")


def chance_text(probability: float) -> str:
    return "< 0.1%" if probability < 0.001 else "> 99.9%" if probability > 0.999 else f"{probability:.1%}"
