"""The screening model's scores, and how it compares with others when labels are few."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import pandas as pd
from dash import html

from components.cards import fact
from components.charts import ACCENT, DOUBT, NEUTRAL, WARNING, Figure, figure
from tsa_engine.training import label_curves as curves

_LOOKS = {
    curves.CCT_HEADS_ASKING: (ACCENT, "solid", "circle"),
    curves.CCT_HEADS: (ACCENT, "dash", "circle-open"),
    curves.TRI_TRAINING: (DOUBT, "solid", "diamond"),
    curves.SSAE_ALONE: (DOUBT, "dash", "diamond-open"),
    curves.CATBOOST: (WARNING, "solid", "square"),
    curves.LINEAR: (NEUTRAL, "dot", "x"),
}


def screening_facts(scores: dict[str, Any]) -> html.Div:
    rates = scores["headline"][0]
    parts = f"{scores['cct_error_intact_ms']:.1f} ms intact, {scores['cct_error_outage_ms']:.1f} with outages"
    facts = [
        fact("Worst CCT, mean error", f"{scores['cct_error_ms']:.1f} ms", parts),
        fact("Accuracy", f"{rates['accuracy']:.1%}", f"insecure or not, of {rates['cases']:,}"),
        fact("Decided by the model", f"{scores['decided']:.0%}", "the rest are simulated"),
        fact(
            "Wrongly called secure",
            f"{scores['false_secure']:,}",
            f"{scores['wrong_decisions']:,} wrong in all",
        ),
    ]
    return html.Div(facts, className="sw-screening-facts")


def accuracy_figure(rows: Sequence[dict[str, Any]]) -> Figure:
    """Rows of `learning.scoring.score`, each with its `model` and number of `labels`."""
    table, traces = pd.DataFrame(rows), []
    for name, (colour, dash, symbol) in _LOOKS.items():
        own = table[table["model"] == name]
        traces.append(
            {
                "name": name,
                "x": own["labels"].tolist(),
                "y": own["accuracy"].tolist(),
                "customdata": own["missed"].tolist(),
                "mode": "lines+markers",
                "line": {"color": colour, "dash": dash, "width": 2},
                "marker": {"symbol": symbol, "size": 7},
                "hovertemplate": f"{name}, %{{x:,}} labels<br>Accuracy %{{y:.1%}}<br>"
                "Missed instability %{customdata:.1%}<extra></extra>",
            }
        )
    ticks = sorted(set(table["labels"].tolist()))
    return figure(
        traces,
        xaxis={"title": {"text": "Simulated labels"}, "type": "log", "tickvals": ticks, "tickformat": ","},
        yaxis={"title": {"text": "Accuracy on unseen points"}, "tickformat": ".0%"},
        legend={"orientation": "v", "x": 1.01, "xanchor": "left", "y": 1, "yanchor": "top"},
    )


def rounds_figure(rows: Sequence[dict[str, Any]]) -> Figure:
    """The published form's pseudo-labels by round: how many above, how many of them right below."""
    traces = []
    table = pd.DataFrame(rows, columns=["labels", "round", "count", "purity"])
    symbols = ("circle", "square", "diamond", "triangle-up", "x")
    for (labels, own), colour, symbol in zip(
        table.groupby("labels"), (NEUTRAL, WARNING, ACCENT, DOUBT, NEUTRAL), symbols, strict=False
    ):
        name = f"{labels:,} labels"
        for column, axis, shown in (
            ("count", "y", "%{y:,.0f} pseudo-labels"),
            ("purity", "y2", "%{y:.1%} right"),
        ):
            traces.append(
                {
                    "name": name,
                    "legendgroup": name,
                    "showlegend": axis == "y",
                    "x": own["round"].tolist(),
                    "y": own[column].tolist(),
                    "yaxis": axis,
                    "mode": "lines+markers",
                    "line": {"color": colour, "width": 2},
                    "marker": {"symbol": symbol, "size": 7},
                    "hovertemplate": f"{name}, round %{{x}}<br>{shown}<extra></extra>",
                }
            )
    return figure(
        traces,
        xaxis={"title": {"text": "Round"}, "dtick": 1, "anchor": "y2"},
        yaxis={
            "title": {"text": "Count a network"},
            "domain": [0.54, 1],
            "tickformat": ",",
            "rangemode": "tozero",
        },
        yaxis2={"title": {"text": "Purity"}, "domain": [0, 0.46], "tickformat": ".0%"},
        margin={"t": 30},
    )
