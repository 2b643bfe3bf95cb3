"""The online update's course and the bus-40 experiment's scores."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from dash import html

from components.charts import ACCENT, DOUBT, NEUTRAL, WARNING, Figure, figure
from components.tables import plain_table
from tsa_engine.training.bus40_experiment import TESTS

_OTHERS = ((NEUTRAL, "dot"), (DOUBT, "dash"), (NEUTRAL, "dashdot"), (DOUBT, "dot"))


def batches_figure(runs: Sequence[Mapping[str, Any]], floor: float) -> Figure:
    """Each run's accuracy on every batch as it arrived. The first run's retrainings are marked."""

    def points(steps: Sequence[Mapping[str, Any]], name: str, **style: Any) -> dict[str, Any]:
        return {
            "x": [step["cases"] for step in steps],
            "y": [step["accuracy"] for step in steps],
            "name": name,
            "hovertemplate": f"{name}<br>%{{y:.2%}} on the batch up to case %{{x:,}}<extra></extra>",
            **style,
        }

    first, *others = runs
    traces = [points(first["steps"], first["name"], mode="lines+markers", line={"color": ACCENT}, zorder=1)]
    for run, (colour, dash) in zip(others, _OTHERS, strict=False):
        line = {"color": colour, "width": 1.2, "dash": dash}
        traces.append(points(run["steps"], run["name"], mode="lines", line=line))
    for kept, name, symbol in (
        (True, "Retrained", "diamond"),
        (False, "Retrained, no better", "diamond-open"),
    ):
        steps = [step for step in first["steps"] if step["retrained"] and step["kept"] == kept]
        marker = {"color": WARNING, "symbol": symbol, "size": 12, "line": {"width": 1.5, "color": WARNING}}
        traces.append(points(steps, name, mode="markers", marker=marker, zorder=2))
    level = {"type": "line", "xref": "paper", "x0": 0, "x1": 1, "y0": floor, "y1": floor}
    label = {"text": f"Floor {floor:.1%}", "textposition": "end", "yanchor": "bottom"}
    return figure(
        traces,
        xaxis={"title": {"text": "New cases seen"}, "rangemode": "tozero", "tickformat": ","},
        yaxis={
            "title": {"text": "Accuracy on the batch"},
            "tickformat": ".1%",
            "autorangeoptions": {"include": [floor - 0.002, 1]},
        },
        shapes=[level | {"line": {"color": NEUTRAL, "width": 1}, "label": label}],
        showlegend=True,
    )


def experiment_table(rows: Sequence[Mapping[str, Any]]) -> html.Div:
    def accuracy(scores: Mapping[str, float]) -> list[Any]:
        return [f"{scores['accuracy']:.2%} ", html.Small(f"({scores['errors']:,})")]

    cells = [
        [row["model"], row.get("retrainings", "–"), *(accuracy(row[key]) for key in TESTS)] for row in rows
    ]
    return plain_table(["Accuracy (errors)", "Retrainings", *TESTS.values()], cells, "sw-experiment-scores")
