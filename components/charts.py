"""The one Plotly template, and the graph that shows a figure.

Trace colours are chosen to read on both grounds; the stylesheet colours text, grid lines and hover labels,
so a figure never depends on the theme.
"""

from __future__ import annotations

from typing import Any

from dash import dcc

NEUTRAL = "#7f8b99"
ACCENT = "#3b8fd1"
ALARM = "#e0492f"
WARNING = "#d99a00"
DOUBT = "#a070d6"
CLEAR = "rgba(0,0,0,0)"

_AXIS = {"automargin": True, "zeroline": False, "title": {"standoff": 6, "font": {"size": 12}}}
TEMPLATE = {
    "layout": {
        "font": {"family": "-apple-system, 'Segoe UI', Roboto, 'Liberation Sans', Arial", "size": 11},
        "paper_bgcolor": CLEAR,
        "plot_bgcolor": CLEAR,
        "colorway": [NEUTRAL, ACCENT, WARNING, DOUBT, ALARM],
        "margin": {"l": 56, "r": 16, "t": 12, "b": 28},
        "xaxis": _AXIS,
        "yaxis": _AXIS,
        "hovermode": "closest",
        "legend": {"orientation": "h", "x": 1, "xanchor": "right", "y": 1, "yanchor": "bottom"},
        "modebar": {"bgcolor": CLEAR, "color": NEUTRAL, "activecolor": ACCENT},
    }
}

Figure = dict[str, Any]


def figure(traces: list[dict[str, Any]], **layout: Any) -> Figure:
    """A figure as plain data, which is far quicker to build than `go.Figure`."""
    return {"data": traces, "layout": {"template": TEMPLATE, **layout}}


def graph(graph_id: str, shown: Figure | None = None, lasso: bool = False) -> dcc.Graph:
    """A chart that fills its parent and offers nothing that would leave this server."""
    return dcc.Graph(
        id=graph_id,
        figure=shown or figure([], xaxis={"visible": False}, yaxis={"visible": False}),
        responsive=True,
        className="sw-graph",
        config={
            "displaylogo": False,
            "showSendToCloud": False,
            "showTips": False,
            "modeBarButtonsToRemove": ["select2d", "autoScale2d", "zoomIn2d", "zoomOut2d"]
            + ([] if lasso else ["lasso2d"]),
        },
    )
