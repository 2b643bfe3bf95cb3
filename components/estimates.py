"""How model estimates are told apart from simulated verdicts in a batch's counts."""

from __future__ import annotations

from typing import Any

from dash import html

from components.cards import icon


def count_text(count: int, estimated: int) -> Any:
    if not estimated:
        return f"{count:,}"
    return [f"{count:,} ", html.Small("(estimated)" if estimated == count else f"({estimated:,} estimated)")]


def estimates_note(count: int) -> list[Any] | None:
    if not count:
        return None
    rows = "1 row is a model estimate" if count == 1 else f"{count:,} rows are model estimates"
    return [
        icon("cpu"),
        html.Strong(f"{rows}, shown in italics with ≈."),
        "The simulator's verdict replaces each.",
    ]
