"""What the Grids page shows of a grid: the list of grids, the import form, and the import's report."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import dash_ag_grid as dag
import dash_bootstrap_components as dbc
import numpy as np
import pandas as pd
from dash import dcc, html

from components.cards import card, icon
from components.charts import ACCENT, NEUTRAL, figure, graph
from components.controls import button
from components.tables import TAB_LEAVES, plain_table
from components.uploads import drop_button
from tsa_engine.errors import Approximation
from tsa_engine.grid.builtin import BUILT_IN
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.grid_files import ImportRecord
from tsa_engine.workspace.grids import NAME_LENGTH


def grid_links(titles: Mapping[str, str], chosen: str, href: Callable[[str], str]) -> list[dcc.Link]:
    return [
        dcc.Link(
            [html.Strong(title), html.Small(f"Built in: {name}" if name in BUILT_IN else "Imported")],
            href=href(name),
            className="active" if name == chosen else "",
        )
        for name, title in sorted(titles.items(), key=lambda item: item[0] in BUILT_IN)
    ]


def import_form(url: str) -> html.Section:
    def file_place(part: str, title: str, hint: str) -> html.Div:
        drop = drop_button(title, url, f"import-{part}", hint, id=f"import-{part}-drop")
        parts = [drop, html.Div(id=f"import-{part}-name"), dcc.Store(id=f"import-{part}")]
        return html.Div(parts, className="sw-import-file")

    return card(
        "Import a grid",
        file_place("network", "Network", "PSS/E RAW, MATPOWER or pandapower"),
        file_place("dynamics", "Dynamic data", "PSS/E DYR, or a machine table"),
        button(
            "Blank machine table",
            "download",
            id="import-template",
            title="A row for each unit of the chosen network, to fill in if you have no DYR file",
            disabled=True,
        ),
        html.Label(
            ["Name", dbc.Input(id="import-name", size="sm", maxlength=NAME_LENGTH, autocomplete="off")],
            className="sw-label",
        ),
        dbc.Checkbox(id="import-replace", label="Replace the grid of that name", value=False),
        html.Button("Import", id="import-start", className="btn btn-primary", disabled=True),
        class_name="sw-add",
    )


def approximations_offer(approximations: Sequence[Approximation], file_name: str) -> html.Section:
    """What stopped an import, and the choice to accept what would stand in for it."""
    rows = [[each.problem, each.remedy] for each in approximations]
    buttons = [
        html.Button("Cancel", id={"import-choice": "cancel"}, className="btn btn-secondary"),
        html.Button(
            "Import with these approximations", id={"import-choice": "accept"}, className="btn btn-primary"
        ),
    ]
    return card(
        f"{file_name} cannot be simulated exactly as it is",
        html.P("Nothing was imported. If you accept these approximations, every result on the grid says so."),
        plain_table(["Not supported", "Approximation"], rows),
        actions=buttons,
        flush=True,
        class_name="sw-offer",
    )


def grid_summary(study: Study, record: ImportRecord | None) -> list[Any]:
    grid = study.grid
    counts = (
        record.report["counts"] if record else {"buses": len(grid.buses.number), "units": len(grid.units.bus)}
    )
    models = pd.Series([each.model for each in grid.dynamics]).value_counts()
    levels = ", ".join(f"{kv:g}" for kv in np.unique(grid.buses.base_kv)[::-1] if kv)
    lines = {
        "Holds": ", ".join(f"{what}: {count:,}" for what, count in counts.items() if count).capitalize(),
        "System": f"{grid.loads.p_mw.sum():,.0f} MW of load, {grid.f_hz:g} Hz"
        + (levels and f"; {levels} kV"),
        "Models": ", ".join(f"{count} {model}" for model, count in models.items()),
    }
    if record is None:
        return [_terms({"Source": "Built in", **lines})]
    report, imported = record.report, record.created[:16].replace("T", " ")
    files = [
        html.Button([icon("download"), f" {name}"], id={"grid-original": part}, className="btn btn-link")
        for part, name in record.files.items()
    ]
    source = [f"{report['format']}, imported {imported} UTC", html.Div(files)]
    return [
        _check(report["is_solved_case"], "Power flow", report["voltage_explanation"], _voltage_chart(report)),
        _check(report["starts_flat"], "Flat start", report["flat_explanation"]),
        _listed("Approximations that you accepted", report["approximations"], "sw-accepted"),
        _terms({"Source": source, **lines, "Time step": f"{1000 * report['step_s']:.3g} ms"}),
        _listed("Notes", report["notes"]),
    ]


def values_table(values: pd.DataFrame) -> dag.AgGrid:
    """One row a record."""
    text = values["parameter"] + " " + values["value"]
    records = text.groupby([values["bus"], values["unit_id"], values["model"]], sort=False).agg(",  ".join)
    return dag.AgGrid(
        id="grid-values",
        rowData=records.rename("values").reset_index().to_dict("records"),
        columnDefs=[
            {"field": "bus", "headerName": "Bus", "width": 110, "filter": "agNumberColumnFilter"},
            {"field": "unit_id", "headerName": "Unit", "width": 70},
            {"field": "model", "headerName": "Model", "width": 120, "filter": True},
            {"field": "values", "headerName": "Values, as simulated", "flex": 1, "filter": True}
            | {"wrapText": True, "autoHeight": True, "cellClass": "sw-values"},
        ],
        defaultColDef={"floatingFilter": True},
        dashGridOptions={"rowHeight": 28, "headerHeight": 32, "enableCellTextSelection": True} | TAB_LEAVES,
        style={"height": "100%"},
    )


def _check(passed: bool, title: str, explanation: str, *more: Any) -> html.Div:
    word = html.Span(f"{title}: {'passed' if passed else 'check this'}", className="sw-verdict")
    tone = "sw-secure" if passed else "sw-marginal"
    return html.Div([word, html.P(explanation), *more], className=tone)


def _terms(lines: Mapping[str, Any]) -> html.Dl:
    return html.Dl([part for term, text in lines.items() for part in (html.Dt(term), html.Dd(text))])


def _listed(title: str, sentences: Sequence[str], class_name: str = "") -> html.Div | None:
    items = html.Ul([html.Li(sentence) for sentence in sentences])
    return html.Div([html.H3(title), items], className=class_name) if sentences else None


def _voltage_chart(report: Mapping[str, Any]) -> html.Div | None:
    if not report["voltages"]:
        return None
    buses, stored_pu, solved_pu = zip(*report["voltages"], strict=True)
    shared = {"x": list(map(str, buses)), "mode": "markers", "hovertemplate": "%{y:.4f} pu"}
    size = 9 if len(buses) < 200 else 5
    traces = [
        shared | {"y": stored_pu, "name": "In the file", "marker": {"symbol": "circle-open", "size": size}},
        shared | {"y": solved_pu, "name": "Solved", "marker": {"size": size / 2.2}},
    ]
    chart = figure(
        traces,
        colorway=[NEUTRAL, ACCENT],
        hovermode="x unified",
        xaxis={"title": {"text": "Bus"}, "type": "category", "nticks": 10, "showgrid": False},
        yaxis={"title": {"text": "Voltage, pu"}},
    )
    return html.Div(graph("grid-voltages", chart), className="sw-voltages")
