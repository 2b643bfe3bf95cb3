"""Figures of Tree-SHAP contributions: one case's waterfall, and a model's habits over many cases."""

from __future__ import annotations

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from components.charts import ACCENT, ALARM, NEUTRAL, WARNING, Figure, figure
from components.diagram import Colours
from tsa_engine.assessment.explanation import Explanation, number_text
from tsa_engine.learning.tree_shap import ShapSample

TOP_FEATURES = 20
_STEPS = 11  # named steps of a waterfall
_SWARM_CASES = 250
_LABEL_LENGTH = 52
_LOW_TO_HIGH = [[0, "#2f9e9e"], [0.5, "#b4bcc6"], [1, "#8a4fd0"]]
_CASE_MARK = {"symbol": "diamond", "size": 10, "color": WARNING, "line": {"width": 1, "color": "#1c2631"}}


def waterfall_figure(explanation: Explanation, simulated: float | None = None) -> Figure:
    """From the average case to this one. What a dispatcher can set comes last, after a subtotal."""
    scale, table = explanation.scale, explanation.table
    named = table.iloc[:_STEPS]
    named = named[named.contribution.abs() > 0]
    steps: list[tuple[str, float, str]] = [("<b>Average case</b>", explanation.base, "absolute")]

    def add_steps(part: pd.DataFrame, others: str) -> None:
        shown, rest = part[part.index.isin(named.index)], part[~part.index.isin(named.index)]
        steps.extend((_label(row.reading), row.contribution, "relative") for row in shown.itertuples())
        if len(rest):
            steps.append((f"<i>{len(rest)} other {others}</i>", rest.contribution.sum(), "relative"))

    given, settable = table[~table.controllable], table[table.controllable]
    shapes, notes = [], []
    add_steps(given, "conditions" if len(settable) else "inputs")
    if len(settable):
        steps.append(("<b>With average settings</b>", explanation.base + given.contribution.sum(), "total"))
        first = len(steps)
        add_steps(settable, "settings")
        band = {"xref": "paper", "x0": 0, "x1": 1, "y0": first - 0.5, "y1": len(steps) - 0.5}
        shapes.append({"type": "rect", "layer": "below", "fillcolor": NEUTRAL, "opacity": 0.13, **band})
        shapes[-1]["line"] = {"width": 0}
        for text, start, end in (("Given", 1, first - 1), ("<b>You can set</b>", first, len(steps))):
            place = {"xref": "paper", "x": 1, "xanchor": "left", "y": (start + end - 1) / 2}
            notes.append({"text": text, "textangle": 90, "showarrow": False, **place})
    steps.append(("<b>Model's estimate</b>", explanation.output, "total"))

    labels, amounts, measures = zip(*steps, strict=True)
    ends = np.cumsum([0, *(amount * (measure != "total") for _, amount, measure in steps)])
    reach = [*ends, *([] if simulated is None else [simulated])]
    pad = 0.16 * (np.ptp(reach) or 1)
    shapes.append(_vertical(0, NEUTRAL, "solid"))
    if simulated is not None:
        shapes.append(_vertical(simulated, WARNING, "dash"))
        place = {"x": simulated, "yref": "paper", "y": 1, "yanchor": "bottom"}
        notes.append({"text": f"Simulated {scale.text(simulated)}", "showarrow": False, **place})
    safer, worse = {"marker": {"color": ACCENT}}, {"marker": {"color": ALARM}}
    trace = {
        "type": "waterfall",
        "orientation": "h",
        "y": list(range(len(steps))),
        "x": amounts,
        "measure": measures,
        "text": [scale.text(amount) for amount in amounts],
        "textposition": "outside",
        "cliponaxis": False,
        "hoverinfo": "skip",
        "increasing": safer if scale.higher_is_safer else worse,
        "decreasing": worse if scale.higher_is_safer else safer,
        "totals": {"marker": {"color": NEUTRAL}},
        "connector": {"line": {"color": NEUTRAL, "width": 1}},
    }
    return figure(
        [trace],
        xaxis={
            "title": {"text": scale.title},
            "range": [min(reach) - pad, max(reach) + pad],
            "fixedrange": True,
        },
        yaxis=_rows_axis(list(labels)) | {"showgrid": False, "tickfont": {"size": 12}},
        shapes=shapes,
        annotations=notes,
        margin={"t": 22, "r": 26},
    )


def importance_figure(explanation: Explanation, sample: ShapSample) -> Figure:
    top = sample.importance.iloc[:TOP_FEATURES]
    trace = {
        "type": "bar",
        "orientation": "h",
        "y": list(range(len(top))),
        "x": top.tolist(),
        "customdata": top.index.tolist(),
        "marker": {"color": NEUTRAL},
        "hovertemplate": "%{x:.3g}<extra></extra>",
    }
    return figure(
        [trace],
        xaxis={"title": {"text": f"Mean |contribution|, {explanation.scale.unit}"}, "fixedrange": True},
        yaxis=_rows_axis([_label(text) for text in explanation.table.description[top.index]]),
        margin={"t": 26},
    )


def beeswarm_figure(explanation: Explanation, sample: ShapSample) -> Figure:
    """A row for each of the top features and a dot for each stored case, coloured by its value's rank."""
    names = sample.importance.index[:TOP_FEATURES]
    values, amounts = sample.values[names][:_SWARM_CASES], sample.contributions[names][:_SWARM_CASES]
    offsets = _swarm(amounts.to_numpy())
    bar = {"tickvals": [0.04, 0.96], "ticktext": ["Low", "High"], "thickness": 8, "outlinewidth": 0}
    dots = {
        "type": "scatter",
        "mode": "markers",
        "x": _compact(amounts.to_numpy().ravel()),
        "y": _compact((offsets + np.arange(len(names))).ravel()),
        "marker": {
            "size": 4,
            "color": _compact(values.rank(pct=True).fillna(0.5).to_numpy().ravel()),
            "cmin": 0,
            "cmax": 1,
            "colorscale": _LOW_TO_HIGH,
            "colorbar": bar | {"title": {"text": "The input's value", "side": "right"}, "xpad": 4},
        },
        "hoverinfo": "skip",
        "showlegend": False,
    }
    case = explanation.table.loc[names]
    return figure(
        [dots, _this_case(case, case.contribution.tolist(), list(range(len(names))))],
        xaxis={"title": {"text": _contribution_title(explanation)}, "fixedrange": True},
        yaxis=_rows_axis([_label(text) for text in case.description]),
        shapes=[_vertical(0, NEUTRAL, "solid")],
        showlegend=True,
        margin={"t": 26},
    )


def dependence_figure(explanation: Explanation, sample: ShapSample, name: str) -> Figure:
    case = explanation.table.loc[[name]]
    dots = {
        "type": "scatter",
        "mode": "markers",
        "name": "Held-out cases",
        "x": sample.values[name].tolist(),
        "y": _compact(sample.contributions[name].to_numpy()),
        "marker": {"size": 5, "color": NEUTRAL, "opacity": 0.7},
        "hovertemplate": "%{x:.4g}: %{y:+.3g}<extra></extra>",
    }
    return figure(
        [dots, _this_case(case, case.value.tolist(), case.contribution.tolist())],
        xaxis={"title": {"text": _label(case.description[name])}},
        yaxis={"title": {"text": _contribution_title(explanation)}},
        margin={"t": 26},
    )


def contribution_colours(explanation: Explanation) -> Colours:
    """Each element in the colour of its direction, the stronger the more it contributes."""
    totals = {kind: explanation.by_element(kind) for kind in ("bus", "unit", "branch")}
    largest = max((abs(amount) for part in totals.values() for amount in part.values()), default=0) or 1

    def colour(amount: float) -> str:
        tone = ACCENT if (amount > 0) == explanation.scale.higher_is_safer else ALARM
        return f"color-mix(in srgb, {tone} {45 + 55 * np.sqrt(abs(amount) / largest):.0f}%, var(--wire))"

    return Colours(
        *(
            {element: colour(amount) for element, amount in part.items() if abs(amount) >= 0.03 * largest}
            for part in totals.values()
        )
    )


def _label(text: str) -> str:
    """Plotly reads tags in its labels, and an analyst's column may be called anything."""
    return escape(text if len(text) <= _LABEL_LENGTH else f"{text[:30]}…{text[-20:]}", quote=False)


def _contribution_title(explanation: Explanation) -> str:
    return f"Contribution to {explanation.scale.of}"


def _rows_axis(labels: list[str]) -> dict[str, Any]:
    return {
        "tickvals": list(range(len(labels))),
        "ticktext": labels,
        "range": [len(labels) - 0.4, -0.6],
        "fixedrange": True,
        "ticklabelstandoff": 6,
    }


def _vertical(x: float, colour: str, dash: str) -> dict[str, Any]:
    line = {"color": colour, "width": 1 if dash == "solid" else 2, "dash": dash}
    return {
        "type": "line",
        "layer": "below",
        "x0": x,
        "x1": x,
        "yref": "paper",
        "y0": 0,
        "y1": 1,
        "line": line,
    }


def _this_case(rows: pd.DataFrame, x: list[float], y: list[Any]) -> dict[str, Any]:
    return {
        "type": "scatter",
        "mode": "markers",
        "name": "This case",
        "x": x,
        "y": y,
        "customdata": rows.index.tolist(),
        "marker": _CASE_MARK,
        "hovertext": [f"{_label(r.reading)}: {number_text(r.contribution)}" for r in rows.itertuples()],
        "hoverinfo": "text",
    }


def _swarm(amounts: np.ndarray) -> np.ndarray:
    """Offsets within a row that fan out the dots which would cover one another."""
    bins = pd.DataFrame(np.round(60 * amounts / (np.abs(amounts).max() or 1)))
    place = bins.apply(lambda column: column.groupby(column).cumcount()).to_numpy()
    offsets = (place + 1) // 2 * np.where(place % 2, 1, -1)
    return 0.36 * offsets / np.maximum(np.abs(offsets).max(axis=0), 6)


def _compact(values: np.ndarray) -> list[float]:
    return values.astype(float).round(4).tolist()
