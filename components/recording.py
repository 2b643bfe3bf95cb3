"""An uploaded recording: its curves, and the table that maps its columns to a grid's channels."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence

import dash_ag_grid as dag
import numpy as np
import pandas as pd

from components.charts import ACCENT, NEUTRAL, Figure, figure
from components.tables import TAB_LEAVES
from tsa_engine.datasets.window import WINDOW_S
from tsa_engine.formats.recordings import Recording

MOST_CURVES = 60
_BUCKETS = 600


def column_groups(columns: Sequence[str]) -> dict[str, list[str]]:
    """Columns whose names differ only in their numbers, under that name with # for each number."""
    groups: dict[str, list[str]] = {}
    for column in columns:
        groups.setdefault(re.sub(r"\d+", "#", column), []).append(column)
    return groups


def recording_figure(recording: Recording, columns: Sequence[str], fault_at_s: float | None) -> Figure:
    """The columns as they are in the file. A long one keeps each stretch's highest and lowest value."""
    time_s, traces = recording.time_s, []
    # Seconds since 1970 would leave no digits for the axis to show.
    origin_s = float(time_s[0]) if abs(time_s[0]) > 1e5 else 0.0
    for column in columns[:MOST_CURVES]:
        values = recording.values[column].to_numpy()
        rows = _extremes(values)
        traces.append(
            {
                "x": (time_s[rows] - origin_s).round(6).tolist(),
                "y": values[rows].round(6).tolist(),
                "mode": "lines",
                "line": {"color": NEUTRAL, "width": 1},
                "meta": column.replace("&", "&amp;").replace("<", "&lt;"),
                "hovertemplate": "%{meta}<br>%{y} at %{x:.3f} s<extra></extra>",
            }
        )
    shapes = []
    if fault_at_s is not None:
        x0, x1 = (fault_at_s - origin_s + WINDOW_S[[0, -1]]).tolist()
        shapes = [
            {"type": "rect", "yref": "paper", "y0": 0, "y1": 1, "x0": x0, "x1": x1, "layer": "below"}
            | {"fillcolor": ACCENT, "opacity": 0.15, "line": {"width": 0}}
        ]
    title = "Time from the first row, s" if origin_s else "Time, s"
    title += " (shaded: the window around the fault)" if shapes else ""
    return figure(traces, showlegend=False, shapes=shapes, xaxis={"title": {"text": title}})


def _extremes(values: np.ndarray) -> np.ndarray:
    size = len(values) // _BUCKETS
    if size < 3:
        return np.arange(len(values))
    starts = np.arange(0, len(values), size)
    buckets = np.pad(values, (0, -len(values) % size), mode="edge").reshape(-1, size)
    ends = [np.nan_to_num(sign * buckets, nan=-np.inf).argmax(axis=1) for sign in (1, -1)]
    return np.unique(np.minimum(starts + np.array(ends), len(values) - 1))


def mapping_table(table_id: str, mapping: pd.DataFrame, columns: Sequence[str]) -> dag.AgGrid:
    """`mapping` is a `map_frame`. Its `column` and `scale` can be edited."""
    editable: Mapping[str, object] = {"editable": True, "singleClickEdit": True, "cellClass": "sw-mappable"}
    return dag.AgGrid(
        id=table_id,
        rowData=mapping.to_dict("records"),
        getRowId="params.data.channel",
        columnDefs=[
            {"field": "description", "headerName": "Channel", "flex": 4},
            {"field": "column", "headerName": "Column in the file", "flex": 6, **editable}
            | {"cellEditor": "agSelectCellEditor", "cellEditorParams": {"values": ["", *columns]}},
            {"field": "scale", "headerName": "Multiply by", "flex": 2, "cellDataType": "number", **editable},
            {"field": "status", "headerName": "State", "flex": 2}
            | {"cellClassRules": {"sw-stale": "params.value != 'in use'"}},
        ],
        defaultColDef={"resizable": False, "suppressMovable": True, "sortable": False},
        dashGridOptions={"rowHeight": 26, "headerHeight": 28, "stopEditingWhenCellsLoseFocus": True}
        | TAB_LEAVES,
        className="sw-ranking",
        style={"height": None, "width": None},
    )
