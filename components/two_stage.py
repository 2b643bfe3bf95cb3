"""The two-stage model's scores as a confusion matrix and charts."""

from __future__ import annotations

from typing import Any

import numpy as np
from dash import html
from scipy.special import logit

from components.charts import ACCENT, ALARM, DOUBT, NEUTRAL, Figure, figure
from components.tables import plain_table
from components.verdicts import verdict_badge

_TICKS = {0.0001: "0.01%", 0.01: "1%", 0.5: "50%", 0.99: "99%", 0.9999: "99.99%"}
_LEAST_P = 1e-6


def confusion_matrix(confusion: dict[str, dict[str, int]]) -> html.Div:
    """Simulated outcomes down, the model's verdicts across."""
    verdicts = list(confusion["stable"])

    def cell(truth: str, verdict: str) -> html.Span:
        count = confusion[truth][verdict]
        return html.Span(
            f"{count:,}", className="wrong" if count and verdict not in (truth, "uncertain") else ""
        )

    rows = [[verdict_badge(truth), *(cell(truth, verdict) for verdict in verdicts)] for truth in confusion]
    return plain_table(["Simulated", *map(verdict_badge, verdicts)], rows, "sw-confusion")


def probability_figure(scores: dict[str, Any]) -> Figure:
    """Stage one's probability against the final one, on log-odds scales."""
    sample = {name: np.array(values) for name, values in scores["sample"].items()}
    traces = [
        {
            "type": "scatter",
            "mode": "markers",
            "name": name,
            "x": _scaled(sample["p_stage_one"][rows]),
            "y": _scaled(sample["p_unstable"][rows]),
            "customdata": np.column_stack([sample["p_stage_one"], sample["p_unstable"]])[rows].tolist(),
            "hovertemplate": "Stage one %{customdata[0]:.2%}, final %{customdata[1]:.2%}",
            "marker": {"color": colour, "symbol": symbol, "size": 5, "opacity": 0.7},
        }
        for name, rows, colour, symbol in (
            ("Simulated stable", ~sample["unstable"], NEUTRAL, "circle"),
            ("Simulated unstable", sample["unstable"], ALARM, "x"),
        )
    ]
    band, unsure = _scaled(scores["band"]), _scaled(list(scores["thresholds"].values()))
    shade = {"type": "rect", "layer": "below", "opacity": 0.16, "line": {"width": 0}, "showlegend": True}
    axis = {"tickvals": _scaled(list(_TICKS)), "ticktext": list(_TICKS.values())}
    return figure(
        traces,
        xaxis={"title": {"text": "Stage one: probability of instability"}, **axis},
        yaxis={"title": {"text": "Final probability"}, **axis},
        shapes=[
            {**shade, "name": "Stage two's band", "fillcolor": ACCENT, "yref": "paper"}
            | {"x0": band[0], "x1": band[1], "y0": 0, "y1": 1},
            {**shade, "name": "Uncertain", "fillcolor": DOUBT, "xref": "paper"}
            | {"x0": 0, "x1": 1, "y0": unsure[0], "y1": unsure[1]},
        ],
    )


def calibration_figure(bins_by_model: dict[str, list[dict[str, float]]]) -> Figure:
    """How often cases given a probability were in fact unstable."""
    traces = [
        {
            "type": "scatter",
            "mode": "lines+markers",
            "name": name,
            "x": [row["predicted"] for row in bins],
            "y": [row["observed"] for row in bins],
            "customdata": [row["cases"] for row in bins],
            "hovertemplate": "Predicted %{x:.1%}, observed %{y:.1%} of %{customdata:,} cases",
            "line": {"color": colour, "dash": dash, "width": 1.5},
        }
        for (name, bins), (colour, dash) in zip(
            bins_by_model.items(), ((ACCENT, "solid"), (NEUTRAL, "dash")), strict=False
        )
    ]
    axis = {"tickformat": ".0%", "range": [-0.04, 1.04], "dtick": 0.25}
    ideal = {"type": "line", "x0": 0, "y0": 0, "x1": 1, "y1": 1, "line": {"color": NEUTRAL, "width": 0.5}}
    return figure(
        traces,
        xaxis={"title": {"text": "Predicted probability"}, **axis},
        yaxis={"title": {"text": "Share that were unstable"}, **axis},
        shapes=[ideal],
        showlegend=True,
    )


def _scaled(probabilities: Any) -> list[float]:
    return logit(np.clip(probabilities, _LEAST_P, 1 - _LEAST_P)).round(3).tolist()
