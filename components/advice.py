"""A redispatch, or a secure point's headroom."""

from __future__ import annotations

from typing import Any

import dash_bootstrap_components as dbc
import numpy as np
import pandas as pd
from dash import html

from components.cards import fact
from components.verdicts import REASON_WORDS, milliseconds, verdict_badge
from tsa_engine.assessment.advice import Advice
from tsa_engine.grid.network import Grid


def advice_panel(grid: Grid, advice: Advice, *actions: Any) -> list[Any]:
    moving = np.flatnonzero(advice.change_mw)
    if not len(moving):
        return [html.P(advice.text, className="fw-semibold")]
    moves = [
        (
            grid.unit_names[unit],
            f"{advice.change_mw[unit]:+.0f} MW".replace("-", "−"),
            f"{advice.point.unit_p_mw[0, unit]:.0f} MW",
        )
        for unit in moving[advice.change_mw[moving].argsort()]
    ]
    outcomes = [
        fact(
            when,
            verdict_badge(row.verdict),
            " · ".join(
                filter(
                    None, [f"Margin {milliseconds(row.margin_s, signed=True)}", REASON_WORDS.get(row.reason)]
                )
            ),
        )
        for when, row in (("Now", advice.before), ("After the change", advice.after))
    ]
    return [
        html.P(advice.text, className="fw-semibold"),
        html.Div(outcomes, className="d-flex gap-4 mb-3"),
        _table(("Unit", "Change", "New schedule"), moves),
        html.P(
            f"{advice.moved_mw:.0f} MW moved. Simulated against every contingency. No load is shed, and no "
            "overload or voltage violation is made worse.",
            className="sw-note",
        ),
        html.Div(list(actions), className="d-flex gap-2 align-items-center"),
    ]


def headroom_panel(headroom: pd.DataFrame) -> list[Any]:
    rows = [
        (
            html.B(row.unit) if row.critical else row.unit,
            f"{row.p_mw:.0f} MW",
            f"+{row.headroom_mw:.0f} MW",
            row.limited_by,
        )
        for row in headroom.itertuples()
    ]
    return [
        html.P("The point is secure. Each unit could rise this far and keep it so.", className="fw-semibold"),
        _table(("Unit", "Output", "Headroom", "Limited by"), rows),
        html.P(
            "One unit at a time, with the others giving way in proportion. Simulated, for stability only. "
            "Units in bold meet a stability limit before their own.",
            className="sw-note",
        ),
    ]


def _table(headers: tuple[str, ...], rows: list[Any]) -> dbc.Table:
    def cells(kind: Any, values: Any) -> html.Tr:
        styles = ("text-nowrap", "text-nowrap text-end", "text-nowrap text-end", "ps-3")
        return html.Tr([kind(value, className=style) for value, style in zip(values, styles, strict=False)])

    return dbc.Table(
        [html.Thead(cells(html.Th, headers)), html.Tbody([cells(html.Td, r) for r in rows])], size="sm"
    )
