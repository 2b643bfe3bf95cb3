"""A post-fault model's verdict, as it is shown beside the simulation's."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from dash import dcc, html

from components.terms import explained
from components.verdicts import chance_text, verdict_badge


@dataclass(frozen=True)
class ModelVerdict:
    verdict: str
    p_unstable: float | None  # None where the model could not look at the fault
    note: str  # how it decided, or why it is uncertain
    explanation_href: str | None = None


def model_verdict(title: str, said: ModelVerdict) -> html.Div:
    parts: list[Any] = [html.Span(explained(title)), verdict_badge(said.verdict)]
    if said.p_unstable is not None:
        parts.append(html.Span(f"{chance_text(said.p_unstable)} unstable"))
    parts.append(html.Span(said.note, className="sw-note", title=said.note))
    if said.explanation_href:
        parts.append(dcc.Link("Why?", href=said.explanation_href))
    return html.Div(parts, className="sw-model-verdict")
