"""The controls of the fault study."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import dash_bootstrap_components as dbc
from dash import dcc, html

from components.cards import icon
from components.ranking import cct_text
from tsa_engine.grid.contingencies import LONGEST_FAULT_S, Contingency
from tsa_engine.simulation.study import Study

OWN_FAULT = "own"
NO_LINE = "none"


def fault_form(
    study: Study,
    fault: Contingency,
    finding: Mapping[str, Any],
    clearing_ms: int,
    spans_s: Sequence[float],
    span_s: float,
) -> html.Div:
    """`finding` is the fault's row of the ranking, and `spans_s` the run lengths on offer."""
    grid, branch = study.grid, fault.branch(study.grid)
    names = [contingency.name for contingency in study.contingencies]
    listed = [{"label": name, "value": name} for name in names]
    if fault.name not in names:
        listed.insert(0, {"label": fault.name, "value": OWN_FAULT})
    ends = grid.buses.number[grid.branches.from_bus], grid.buses.number[grid.branches.to_bus]
    at_bus = (ends[0] == fault.fault_bus) | (ends[1] == fault.fault_bus)
    lines = [{"label": "None", "value": NO_LINE}] + [
        {"label": label + ("" if grid.branches.is_line[index] else " (transformer)"), "value": label}
        for index, label in sorted(enumerate(grid.branch_labels), key=lambda item: not at_bus[item[0]])
    ]
    on_line = branch is not None and bool(grid.branches.is_line[branch])
    position = dbc.Input(
        id="fault-position",
        type="number",
        value=None if fault.position is None else round(100 * fault.position, 6),
        placeholder="At the bus",
        disabled=not on_line,
        debounce=True,
        size="sm",
    )
    span = dbc.RadioItems(
        id="fault-span",
        options=[{"label": f"{seconds:g} s", "value": seconds} for seconds in spans_s],
        value=span_s,
        className="sw-segments",
        inputClassName="btn-check",
        labelClassName="btn btn-secondary",
    )
    buses = [str(number) for number in grid.buses.number]
    opened = NO_LINE if branch is None else grid.branch_labels[branch]
    return html.Div(
        [
            _field(
                "Fault", _select("fault-listed", listed, fault.name if fault.name in names else OWN_FAULT)
            ),
            _field("Bus", _select("fault-bus", buses, str(fault.fault_bus))),
            _field("Line opened", _select("fault-line", lines, opened)),
            _field(f"% from bus {fault.trip_from}" if on_line else "% along the line", position),
            _clearing_field(finding, clearing_ms),
            _field("Simulate for", span),
        ],
        className="sw-fault-form",
    )


def replay_controls() -> html.Div:
    """`assets/replay.js` drives these itself, so that playing costs no callbacks."""
    return html.Div(
        [
            html.Button(
                icon("play-fill"), id="replay-play", className="btn btn-primary", title="Play or pause"
            ),
            html.Button(
                "¼ speed", id="replay-speed", className="btn btn-secondary", title="Change the speed"
            ),
            html.Div(id="replay-track"),
            html.Span(id="replay-time"),
        ],
        className="sw-replay",
    )


def _clearing_field(finding: Mapping[str, Any], clearing_ms: int) -> html.Div:
    cct_ms = 1000 * finding["cct_s"]
    needed_ms = max(300, clearing_ms, 1.5 * cct_ms if math.isfinite(cct_ms) else 0)
    top_ms = min(100 * math.ceil(needed_ms / 100), round(1000 * LONGEST_FAULT_S))
    marks: dict[Any, Any] = {0: "0", top_ms: str(top_ms)}
    if math.isfinite(cct_ms):
        marks = {ms: text for ms, text in marks.items() if abs(ms - cct_ms) > top_ms / 7}
        marks[round(cct_ms)] = {"label": f"CCT {cct_text(finding)}", "style": {"fontWeight": 700}}
    slider = dcc.Slider(
        0, top_ms, 1, id="fault-clearing", value=clearing_ms, marks=marks, included=False, updatemode="drag"
    )
    safe_share = cct_ms / top_ms if math.isfinite(cct_ms) else 1
    return _field("Clearing time, ms", slider, style={"--cct": f"{safe_share:.1%}"})


def _select(select_id: str, options: list[Any], value: str) -> dbc.Select:
    return dbc.Select(id=select_id, options=options, value=value, size="sm")


def _field(label: str, control: Any, style: dict[str, str] | None = None) -> html.Div:
    return html.Div([html.Label(label, htmlFor=control.id, className="sw-label"), control], style=style)
