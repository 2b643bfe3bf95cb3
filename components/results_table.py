"""The table of a batch's verdicts. It asks the server for a block of rows at a time (see points.js)."""

from __future__ import annotations

from typing import Any

import dash_ag_grid as dag
import pandas as pd

from components.ranking import EXPLAIN_COLUMN
from components.results_query import COMPARISONS, WORDS, needs_time_column, own_columns
from components.tables import TAB_LEAVES
from components.terms import meaning

TABLE = "points-table"

_TEXT = {"filter": "agTextColumnFilter", "filterParams": {"filterOptions": ["contains", "equals"]}}
_NUMBER = {
    "filter": "agNumberColumnFilter",
    "filterParams": {"filterOptions": list(COMPARISONS)},
    "cellClass": "text-end",
}


def results_table(labels: pd.DataFrame, rows_url: str) -> dag.AgGrid:
    def column(field: str, header: str, width: int, kind: dict[str, Any], **more: Any) -> dict[str, Any]:
        tooltip = {"tooltipField": field} if kind is _TEXT else {}
        return (
            {"field": field, "headerName": header, "minWidth": width, "flex": width} | kind | tooltip | more
        )

    verdict_classes = {
        f"sw-{verdict}": f"params.data && params.data.kind == '{verdict}'" for verdict in WORDS
    }
    columns = [
        column("row", "#", 72, _NUMBER, filter=False),
        column("scenario", "Scenario", 145, _TEXT),
        *([column("time", "Time", 145, _TEXT)] if needs_time_column(labels) else []),
        column("verdict", "Verdict", 118, _TEXT, cellClass="sw-verdict", cellClassRules=verdict_classes),
        EXPLAIN_COLUMN,
        column("decided_by", "Decided by", 124, _TEXT),
        column("reason", "Reason", 122, _TEXT),
        column(
            "margin_ms",
            "Margin, ms",
            124,
            _NUMBER,
            valueFormatter={"function": "signed(params.value)"},
            headerTooltip=meaning("Margin"),
        ),
        column("cct_ms", "CCT, ms", 104, _NUMBER, headerTooltip=meaning("CCT")),
        column("worst_contingency", "Worst contingency", 170, _TEXT),
        column("message", "Message", 260, _TEXT),
        column("violations", "Overloads and voltages", 220, _TEXT),
        column("slack_mw", "Slack, MW", 118, _NUMBER, headerTooltip=meaning("Slack")),
        *(
            column(field, name, 130, _NUMBER if labels[name].dtype.kind in "iuf" else _TEXT)
            for field, name in own_columns(labels).items()
        ),
    ]
    return dag.AgGrid(
        id=TABLE,
        columnDefs=columns,
        rowModelType="infinite",
        rowClassRules={
            "sw-chosen": "isChosen(params.data)",
            "sw-estimate": "params.data && params.data.estimate",
        },
        eventListeners={"rowClicked": ["chooseRow(params)"], "cellKeyDown": ["chooseRowByKey(params)"]},
        dashGridOptions={
            "context": {"url": rows_url},
            "rowHeight": 28,
            "headerHeight": 32,
            "cacheBlockSize": 100,
            "maxBlocksInCache": 3,
            "maxConcurrentDatasourceRequests": 1,  # Dash holds one request at a time
            "blockLoadDebounceMillis": 30,
            "animateRows": False,
            "tooltipShowDelay": 600,
            "enableCellTextSelection": True,
            **TAB_LEAVES,
        },
        style={"height": "100%"},
    )
