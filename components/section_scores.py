"""How the section encoder and the ten-band classifiers score."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from dash import html

from components.charts import ACCENT, NEUTRAL, Figure, figure
from components.tables import plain_table


def closeness_table(rows: Sequence[dict[str, Any]]) -> html.Div:
    cells = [[name, *(f"{value:.1f}" for value in values)] for name, *values in map(dict.values, rows)]
    return plain_table(list(rows[0]), cells)


def band_figure(rows: Sequence[dict[str, Any]]) -> Figure:
    """The first row is the stored model, and the others are its baselines."""
    bars = {
        "type": "bar",
        "orientation": "h",
        "y": [row["model"] for row in rows],
        "x": [100 * row["accuracy"] for row in rows],
        "text": [f"{row['accuracy']:.1%}" for row in rows],
        "textposition": "outside",
        "cliponaxis": False,
        "marker": {"color": [ACCENT, *[NEUTRAL] * (len(rows) - 1)]},
        "customdata": [[row["errors"], 100 * row["within_one_band"], row["training_cpu_s"]] for row in rows],
        "hovertemplate": "%{customdata[0]} errors; %{customdata[1]:.1f}% within one band<br>"
        "Trained in %{customdata[2]} s of processor time<extra></extra>",
    }
    return figure(
        [bars],
        xaxis={"title": {"text": "Sections put in the right band, %"}, "range": [0, 100], "fixedrange": True},
        yaxis={"autorange": "reversed", "fixedrange": True, "ticklabelstandoff": 6},
        margin={"r": 48},
    )


def band_confusion_figure(counts: Sequence[Sequence[int]]) -> Figure:
    bands = [f"{10 * band}–{10 * band + 10}" for band in range(len(counts))]
    cells = {
        "type": "heatmap",
        "x": bands,
        "y": bands,
        "z": counts,
        "text": [[count or "" for count in row] for row in counts],
        "texttemplate": "%{text}",
        "colorscale": [[0, f"{ACCENT}00"], [1, f"{ACCENT}66"]],
        "showscale": False,
        "hoverinfo": "skip",
    }
    axis = {"type": "category", "showgrid": False, "fixedrange": True}
    return figure(
        [cells], xaxis=axis | {"title": {"text": "Band given"}}, yaxis=axis | {"title": {"text": "True band"}}
    )
