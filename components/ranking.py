"""A point's contingencies, worst first."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from typing import Any

import dash_ag_grid as dag
import pandas as pd
from dash import html

from components.diagram import WeakSpot, legend
from components.tables import ENTER_CLICKS, TAB_LEAVES
from components.terms import meaning
from components.verdicts import REASON_WORDS, SEVERITY, VERDICT_WORDS, milliseconds
from tsa_engine.grid.contingencies import Contingency

EXPLAIN_COLUMN = {
    "colId": "explain",
    "headerName": "",
    "valueGetter": {"function": "params.data && 'Explain'"},
    "tooltipField": None,
    "tooltipValueGetter": {"function": "params.value"},
    "cellClass": "sw-explain-link",
    "sortable": False,
    "resizable": False,
    "width": 26,
    "minWidth": 26,
}


def cct_text(finding: Mapping[str, Any]) -> str:
    """The CCT of a row of the ranking."""
    return "> 1 s" if finding["cct_s"] >= 1 else milliseconds(finding["cct_s"])


def margin_text(finding: Mapping[str, Any]) -> str:
    if finding["cct_s"] >= 1:
        return f"> {milliseconds(finding['margin_s'])}"
    return milliseconds(finding["margin_s"], signed=True)


def finding_text(finding: Mapping[str, Any]) -> str:
    """The verdict, or its reason where the margin beside it would not explain it."""
    plain = finding["reason"] in ("", "angle")
    return VERDICT_WORDS[finding["verdict"]] if plain else REASON_WORDS[finding["reason"]]


def shorten_runs(units: str) -> str:
    """`Units 31, 33, 34, 35` as `Units 31, 33–35`."""
    word, _, listed = units.partition(" ")
    runs: list[list[str]] = []
    for label in listed.split(", "):
        if runs and runs[-1][-1].isdigit() and label == str(int(runs[-1][-1]) + 1):
            runs[-1].append(label)
        else:
            runs.append([label])
    shortened = ", ".join(f"{run[0]}–{run[-1]}" if len(run) > 2 else ", ".join(run) for run in runs)
    return f"{word} {shortened}".strip()


def worst_first(ranking: pd.DataFrame) -> pd.DataFrame:
    return ranking.assign(rank=-ranking["verdict"].map(SEVERITY)).sort_values(["rank", "cct_s"])


def weak_spots(ranking: pd.DataFrame, contingencies: Sequence[Contingency]) -> list[WeakSpot]:
    faults = {contingency.name: contingency for contingency in contingencies}
    return [
        WeakSpot(faults[row["contingency"]], row["verdict"], f"{finding_text(row)}, CCT {cct_text(row)}")
        for row in ranking[ranking["verdict"] != "secure"].to_dict("records")
    ]


def weak_spot_key() -> html.Div:
    return legend(
        ("insecure", "Insecure fault"),
        ("marginal", "Marginal fault"),
        ("loading", "Flow, % of rating"),
        ("abnormal", "Beyond limit"),
        ("out", "Out of service"),
    )


def ranking_table(
    table_id: str, ranking: pd.DataFrame, hrefs: Mapping[str, str], longest_name: int
) -> dag.AgGrid:
    """`hrefs` gives each contingency's address by its name; a clicked cell reports it as `rowId`.

    Room is kept for a name of `longest_name` characters, since more rows may follow.
    """
    rows = [
        {
            "href": hrefs[finding["contingency"]],
            "contingency": finding["contingency"],
            "cct": cct_text(finding),
            "margin": margin_text(finding),
            "cct_s": finding["cct_s"] if math.isfinite(finding["cct_s"]) else None,
            "margin_s": finding["margin_s"] if math.isfinite(finding["margin_s"]) else None,
            "machines": shorten_runs(finding["critical_machines"]) or "–",
            "verdict": finding["verdict"],
            "finding": finding_text(finding),
            "detail": _detail(finding),
        }
        for finding in worst_first(ranking).to_dict("records")
    ]

    def time_column(name: str, title: str, flex: int) -> dict[str, Any]:
        return {
            "field": f"{name}_s",
            "headerName": title,
            "headerTooltip": meaning(title),
            "valueFormatter": {"function": f"params.data.{name}"},
            "type": "rightAligned",
            "flex": flex,
            "minWidth": 4.4 * flex,
        }

    marks = {f"sw-{verdict}": f"params.data.verdict == '{verdict}'" for verdict in SEVERITY}
    return dag.AgGrid(
        id=table_id,
        rowData=rows,
        getRowId="params.data.href",
        columnDefs=[
            EXPLAIN_COLUMN,
            {"field": "contingency", "headerName": "Fault", "flex": 30, "minWidth": 12 + 6.9 * longest_name},
            time_column("cct", "CCT", 14),
            time_column("margin", "Margin", 16),
            {
                "field": "machines",
                "headerName": "Critical machines",
                "headerTooltip": meaning("Critical machines"),
                "flex": 24,
            },
            {
                "field": "finding",
                "headerName": "Verdict",
                "cellClass": "sw-verdict",
                "cellClassRules": marks,
                "flex": 29,
                "minWidth": 126,
            },
        ],
        defaultColDef={"resizable": False, "suppressMovable": True, "tooltipField": "detail"},
        dashGridOptions={"rowHeight": 28, "headerHeight": 30, "animateRows": False, "tooltipShowDelay": 600}
        | TAB_LEAVES,
        eventListeners=ENTER_CLICKS,
        className="sw-ranking",
        style={"height": None},
    )


def _detail(finding: Mapping[str, Any]) -> str:
    parts = [f"{finding['contingency']}: {VERDICT_WORDS[finding['verdict']].lower()}."]
    if finding["critical_machines"]:
        parts.append(f"{finding['critical_machines']} would break away first.")
    if finding["cut_off_mw"]:
        parts.append(f"Cuts off {finding['cut_off_mw']:.0f} MW.")
    return " ".join(parts)
