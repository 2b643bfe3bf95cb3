"""The table and the forms that change a grid's contingency list and settings, and what their cells mean."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import dash_ag_grid as dag
import dash_bootstrap_components as dbc
import numpy as np
from dash import dcc, html

from components.cards import card
from components.tables import TAB_LEAVES
from components.uploads import drop_button
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import LONGEST_FAULT_S, Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.study import Settings, Study


def contingency_editor(study: Study, upload_url: str) -> list[Any]:
    buses = study.grid.buses
    listed = card(
        html.Span(id="list-title"),
        html.Div(
            [
                _box("new", "bus", "Fault at bus"),
                _box("new", "line", "Line opened", study.grid.branch_labels[0]),
                _box("new", "percent", "% along it", "At the bus"),
                _box("new", "clearing_ms", "Clearing, ms", "Default"),
                _button("add", "Add"),
                html.Span(className="ms-auto"),
                _box("retime", "clearing_ms", "Ticked rows, ms", "Default"),
                _button("retime", "Set time"),
                _button("remove", "Remove"),
            ],
            className="sw-strip sw-list-form",
        ),
        html.Div(html.Div(_table()), className="sw-table"),
        actions=[
            html.Button("Undo", id="list-undo", className="btn btn-secondary", disabled=True),
            _button("reset", "Default list", title="A fault at each end of every line"),
            html.Button("Export", id="list-export", className="btn btn-secondary"),
        ],
        flush=True,
    )
    clearing_ms, marginal_ms, horizon_s = settings_cells(study.settings)
    settings = card(
        "Settings",
        _box("setting", "clearing_ms", "Clearing time where a row gives none, ms", value=clearing_ms),
        _box("setting", "marginal_ms", "A margin is marginal under, ms", value=marginal_ms),
        _box("setting", "horizon_s", "Synchronism must hold for, s", value=horizon_s),
        _button("settings", "Save settings"),
        class_name="sw-add",
    )
    areas = [{"label": f"Area {area}", "value": area} for area in np.unique(buses.area).tolist()]
    levels = [
        {"label": f"{kv:g} kV and above", "value": kv} for kv in np.unique(buses.base_kv).tolist() if kv
    ]
    narrowing = card(
        "Narrow the list",
        dcc.Dropdown(id="list-areas", options=areas, multi=True, placeholder="Every area"),
        dcc.Dropdown(id="list-min-kv", options=levels, placeholder="Every voltage level", searchable=False),
        _button("narrow", "Keep only these faults"),
        class_name="sw-add",
    )
    upload = drop_button("Upload a list", upload_url, "list-file", "It takes the place of this one")
    return [
        html.Div(id="list-notice"),
        html.Div(
            [listed, html.Div([settings, narrowing, upload], className="sw-stack")], className="sw-list"
        ),
        dcc.Store(id="list-file"),
        dcc.Store(id="list-shown", data=study.fingerprint),
    ]


def contingency_rows(study: Study) -> list[dict[str, Any]]:
    buses, at = study.grid.buses, study.faults.bus
    places = zip(buses.name[at].tolist(), buses.area[at].tolist(), buses.base_kv[at].tolist(), strict=True)
    return [
        {"row": row, "key": str(row), "name": name, "area": area, "kv": kv or None} | cells_of(fault)
        for row, (fault, (name, area, kv)) in enumerate(zip(study.contingencies, places, strict=True))
    ]


def cells_of(fault: Contingency) -> dict[str, Any]:
    line = f"{fault.trip_from}-{fault.trip_to}" + (f"/{fault.circuit}" if fault.circuit else "")
    return {
        "bus": fault.fault_bus,
        "line": "" if fault.trip_from is None else line,
        "percent": None if fault.position is None else round(100 * fault.position, 6),
        "clearing_ms": None if fault.clearing_s is None else round(1000 * fault.clearing_s, 6),
    }


def read_cells(grid: Grid, cells: Mapping[str, Any]) -> Contingency:
    bus, percent = _number(cells["bus"], "The bus"), _number(cells["percent"], "The position")
    line = str(cells["line"] or "").strip()
    ends = re.fullmatch(r"([0-9]{1,9})\s*[-–]\s*([0-9]{1,9})(?:\s*/\s*(.+))?", line)
    if line and not ends:
        raise InputError(f"“{line}” is not a line. Write it like {grid.branch_labels[0]}.")
    if percent is not None and not (ends and 0 <= percent <= 100):
        raise InputError("A position needs a line, and lies between 0 and 100% from its first bus.")
    if ends and percent is not None and bus is None:
        bus = int(ends[1])
    if bus is None or bus % 1:
        raise InputError("Give the number of the faulted bus.")
    opened = Contingency(int(bus), int(ends[1]), int(ends[2]), ends[3]) if ends else Contingency(int(bus))
    position = None if percent is None else percent / 100
    fault = replace(opened, position=position, clearing_s=read_clearing_s(cells["clearing_ms"]))
    fault.check(grid)
    return fault


def read_clearing_s(cell: Any) -> float | None:
    clearing_ms = _number(cell, "The clearing time")
    # 0.08 is seconds typed for milliseconds, and would make every margin look wide.
    if clearing_ms and not 1 <= clearing_ms <= 1000 * LONGEST_FAULT_S:
        raise InputError(
            f"The clearing time is {clearing_ms:g} ms; it must be from 1 to {1000 * LONGEST_FAULT_S:g} ms."
        )
    return None if clearing_ms is None else clearing_ms / 1000


def settings_cells(settings: Settings) -> list[str]:
    """In the order of the form."""
    return [
        f"{value:g}" for value in (1000 * settings.clearing_s, 1000 * settings.marginal_s, settings.horizon_s)
    ]


def settings_text(settings: Settings) -> str:
    clearing_ms, marginal_ms, horizon_s = settings_cells(settings)
    return (
        f"Now in force: clearing in {clearing_ms} ms, marginal under {marginal_ms} ms, and {horizon_s} s of "
        "synchronism. Models made under other settings are not used."
    )


def read_settings(cells: Mapping[str, Any]) -> Settings:
    clearing_s, marginal_ms = (
        read_clearing_s(cells["clearing_ms"]),
        _number(cells["marginal_ms"], "The margin"),
    )
    horizon_s = _number(cells["horizon_s"], "The horizon")
    if clearing_s is None or marginal_ms is None or horizon_s is None:
        raise InputError("Give all three settings.")
    if 0 < marginal_ms < 1:
        raise InputError(f"The marginal band is {marginal_ms:g} ms. Write 0.02 s as 20.")
    return Settings(clearing_s, marginal_ms / 1000, horizon_s)


def _number(cell: Any, what: str) -> float | None:
    text = "" if cell is None else str(cell).strip()
    if text and not re.fullmatch(r"-?[0-9]{0,9}\.?[0-9]{1,12}", text):
        raise InputError(f"{what} is “{text}”; it must be a number.")
    return float(text) if text else None


def _box(form: str, name: str, label: str, placeholder: str = "", value: str = "") -> html.Label:
    box = dbc.Input(
        id={"list-form": form, "box": name},
        value=value,
        placeholder=placeholder,
        size="sm",
        autocomplete="off",
    )
    return html.Label([label, box], className="sw-label")


def _button(action: str, text: str, title: str | None = None) -> html.Button:
    return html.Button(text, id={"list-action": action}, className="btn btn-secondary", title=title)


def _table() -> dag.AgGrid:
    def column(field: str, header: str, editable: bool = False, numeric: bool = True) -> dict[str, Any]:
        kind = "agNumberColumnFilter" if numeric else "agTextColumnFilter"
        look = "" if editable else "text-body-secondary"
        return {"field": field, "headerName": header, "editable": editable, "filter": kind, "cellClass": look}

    return dag.AgGrid(
        id="list-table",
        getRowId="params.data.key",
        columnDefs=[
            column("bus", "Fault at bus", True),
            column("line", "Line opened", True, False),
            column("percent", "% along it", True),
            column("clearing_ms", "Clearing, ms", True)
            | {"valueFormatter": {"function": "params.value == null ? 'Default' : params.value"}},
            column("name", "Bus name", numeric=False),
            column("area", "Area") | {"flex": 0.6},
            column("kv", "kV") | {"flex": 0.6},
        ],
        defaultColDef={"flex": 1, "cellDataType": False, "suppressMovable": True},
        dashGridOptions={
            **TAB_LEAVES,
            "rowHeight": 28,
            "headerHeight": 32,
            "animateRows": False,
            "singleClickEdit": True,
            "stopEditingWhenCellsLoseFocus": True,
            "rowSelection": {"mode": "multiRow", "selectAll": "filtered"},
        },
        style={"height": "100%"},
    )
