"""The form that changes one operating point, and its verdict.

Each box is named after a scenario column. One left blank follows the others, and shows in grey what it has
come to.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any

import dash_bootstrap_components as dbc
import numpy as np
import pandas as pd
from dash import dcc, html

from components.cards import card, fact
from components.controls import button
from components.verdicts import REASON_WORDS, milliseconds, verdict_badge
from tsa_engine.formats.scenario_columns import Quantity, quantities
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace import StoredPoint

MOST_ROWS, _LARGEST = 50, 12  # more boxes than that make the browser slow
_DECIMALS = {"load_p_mw": 1, "load_q_mvar": 1, "unit_p_mw": 1, "unit_vm_pu": 3}


@lru_cache(maxsize=32)
def fields_of(grid: Grid, field: str) -> list[Quantity]:
    """The scenario columns that set one field of a point, in the order of its elements."""
    return list(dict.fromkeys(quantity for quantity in quantities(grid).values() if quantity.field == field))


def shown_values(grid: Grid, point: OperatingPoints) -> dict[str, str]:
    return {
        quantity.name: f"{getattr(point, field)[0, quantity.element]:.{decimals}f}"
        for field, decimals in _DECIMALS.items()
        for quantity in fields_of(grid, field)
    }


def point_editor(grid: Grid, start: StoredPoint) -> list[Any]:
    verdict = card(
        "Verdict",
        html.Div(id="edit-verdict", className="sw-slot"),
        html.Div(id="edit-links", className="sw-actions"),
        html.Div(
            [
                dbc.Input(id="edit-name", placeholder="Name", size="sm", maxlength=100),
                button("Save as a batch", "floppy", id="edit-keep"),
            ],
            className="sw-actions",
        ),
        class_name="sw-edit-verdict",
    )
    return [
        html.Div([_units_card(grid, start), _outages_card(grid, start.points)], className="sw-stack"),
        _loads_card(grid),
        verdict,
        dcc.Store(id="edit-start", data=start.id),
        dcc.Store(id="edit-result"),
        dcc.Interval(id="edit-poll", interval=1500, disabled=True),  # while a long list is simulated
    ]


def edit_verdict(row: pd.Series, point: OperatingPoints, contingency_count: int) -> list[Any]:
    facts = [
        fact("Margin", milliseconds(row["margin_s"], signed=True)),
        fact("Critical clearing time", milliseconds(row["cct_s"])),
        fact("Total load", f"{point.load_p_mw.sum():,.0f} MW"),
        fact("Slack output", "–" if pd.isna(row["slack_mw"]) else f"{row['slack_mw']:,.0f} MW"),
    ]
    texts = {
        "Worst contingency": row["worst_contingency"],
        "Message": row["message"],
        "Overloads and voltages, not part of the verdict": row["violations"],
    }
    scope = f"Simulated: stability only, {contingency_count} contingencies"
    return [
        html.Div(
            [
                verdict_badge(row["verdict"], large=True),
                html.Strong(REASON_WORDS.get(row["reason"], "")),
                html.Small(scope if pd.notna(row["margin_s"]) and row["verdict"] != "pending" else ""),
            ],
            className=f"sw-edit-banner sw-{row['verdict']}",
            role="status",
        ),
        html.Div(facts, className="sw-edit-facts"),
        *(
            html.P([html.Span(label, className="sw-label d-block"), text])
            for label, text in texts.items()
            if text
        ),
    ]


def _box(quantity: Quantity, disabled: bool = False) -> html.Td:
    box = dbc.Input(id={"box": quantity.name}, name=quantity.name, autocomplete="off", disabled=disabled)
    return html.Td(html.Label([html.Span(quantity.description, className="visually-hidden"), box]))


def _table(
    kind: str, headers: list[str], row: Callable[[int], html.Tr], names: list[str], sizes_mw: np.ndarray
) -> list[Any]:
    """Every row, or on a large grid the largest few and a list from which to add the others."""
    shown, picker = list(range(len(names))), None
    if len(names) > MOST_ROWS:
        shown = sorted(np.argsort(-sizes_mw, kind="stable")[:_LARGEST].tolist())
        picker = dcc.Dropdown(
            id={"edit": "pick", "kind": kind},
            options=[{"label": name, "value": k} for k, name in enumerate(names) if k not in shown],
            placeholder=f"The {_LARGEST} largest of {len(names):,} are shown. Find another…",
        )
    head = html.Thead(html.Tr([html.Th(text) for text in headers]))
    return [picker, html.Table([head, html.Tbody(list(map(row, shown)), id={"edit": "rows", "kind": kind})])]


def unit_row(grid: Grid, start: OperatingPoints, unit: int) -> html.Tr:
    on, output, voltage = (fields_of(grid, field)[unit] for field in ("unit_on", "unit_p_mw", "unit_vm_pu"))
    label = grid.unit_names[unit] + (" (slack)" if unit == grid.slack else "")
    return html.Tr(
        [
            html.Td(dbc.Switch(id={"switch": on.name}, value=bool(start.unit_on[0, unit]), label=label)),
            _box(output, disabled=unit == grid.slack),
            html.Td(f"{grid.units.p_max_mw[unit]:,.0f}", className="sw-note text-end"),
            _box(voltage),
        ]
    )


def load_row(grid: Grid, load: int) -> html.Tr:
    boxes = (_box(fields_of(grid, field)[load]) for field in ("load_p_mw", "load_q_mvar"))
    return html.Tr([html.Td(f"Bus {grid.buses.number[grid.loads.bus[load]]}"), *boxes])


def _units_card(grid: Grid, start: StoredPoint) -> html.Section:
    headers = ["In service", "Output, MW", "Max, MW", "Voltage, pu"]
    return card(
        "Units and wind farms" if grid.units.is_wind.any() else "Units",
        *_table("unit", headers, partial(unit_row, grid, start.points), grid.unit_names, grid.units.p_mw),
        html.Div(
            "Type over a grey value to fix it. The other units share the imbalance.", className="sw-note"
        ),
        class_name="sw-form flex-fill",
    )


def _outages_card(grid: Grid, start: OperatingPoints) -> html.Section:
    branches = fields_of(grid, "branch_on")
    return card(
        "Out of service",
        dcc.Dropdown(
            id="edit-outages",
            options=[{"value": q.name, "label": q.description.removesuffix(" in service")} for q in branches],
            value=[q.name for q in branches if not start.branch_on[0, q.element]],
            multi=True,
            closeOnSelect=True,
            placeholder="No line or transformer is out",
        ),
        class_name="flex-shrink-0",
    )


def _loads_card(grid: Grid) -> html.Section:
    names = [f"Bus {bus}" for bus in grid.buses.number[grid.loads.bus]]
    picker, table = _table("load", ["", "P, MW", "Q, Mvar"], partial(load_row, grid), names, grid.loads.p_mw)
    return card(
        "Loads",
        html.Label("Load level, % of the starting point", htmlFor="edit-level", className="sw-label"),
        dcc.Slider(
            id="edit-level", min=30, max=150, step=1, value=100, marks={n: f"{n}%" for n in (50, 100, 150)}
        ),
        picker,
        html.Div(table, className="sw-scroll"),
        class_name="sw-form",
    )
