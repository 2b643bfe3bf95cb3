"""Figures of Tree-SHAP contributions: one case's waterfall, and a model's habits over many cases."""

from __future__ import annotations

from html import escape
from typing import Any

import numpy as np
import pandas as pd

from components.charts import ACCENT, ALARM, CLEAR, NEUTRAL, WARNING, Figure, figure
from components.diagram import Colours
from tsa_engine.assessment.explanation import Explanation, number_text
from tsa_engine.learning.tree_shap import ShapSample

TOP_FEATURES = 20
_STEPS = 11  # named steps of a waterfall
_SWARM_CASES = 250
_LINE_LENGTH = 42
_LABEL_LENGTH = 78
_LOW_TO_HIGH = [[0, "#2f9e9e"], [0.5, "#b4bcc6"], [1, "#8a4fd0"]]
_ZERO_LINE = {
    "type": "line",
    "layer": "below",
    "x0": 0,
    "x1": 0,
    "yref": "paper",
    "y0": 0,
    "y1": 1,
    "line": {"color": NEUTRAL, "width": 1},
}
_BARS: dict[str, Any] = {
    "orientation": "h",
    "textposition": "outside",
    "cliponaxis": False,
    "hoverinfo": "skip",
}
_CASE_MARK = {"symbol": "diamond", "size": 8, "color": WARNING, "line": {"width": 1, "color": "#1c2631"}}


def waterfall_figure(explanation: Explanation, simulated: float | None = None) -> Figure:
    """From the average case to this one. What a dispatcher can set comes last, after a subtotal."""
    scale, table = explanation.scale, explanation.causes
    named = table.iloc[: _STEPS + (len(table) == _STEPS + 1)]
    named = named[named.contribution.abs() > 0]
    steps: list[tuple[str, float, str]] = [(f"<b>{explanation.base_title}</b>", explanation.base, "absolute")]

    def add_steps(part: pd.DataFrame, others: str) -> None:
        shown, rest = part[part.index.isin(named.index)], part[~part.index.isin(named.index)]
        steps.extend((_wrapped(row.reading), row.contribution, "relative") for row in shown.itertuples())
        if len(rest):
            steps.append(
                (
                    f"<i>{len(rest)} other {others}{'s' * (len(rest) > 1)}</i>",
                    rest.contribution.sum(),
                    "relative",
                )
            )

    given, settable = table[~table.controllable], table[table.controllable]
    shapes, notes = [], []
    add_steps(given, "condition" if len(settable) else "input")
    if len(settable):
        steps.append(("<b>With average settings</b>", explanation.base + given.contribution.sum(), "total"))
        first = len(steps)
        add_steps(settable, "setting")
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
    shapes.append(_ZERO_LINE)
    safer, worse = {"marker": {"color": ACCENT}}, {"marker": {"color": ALARM}}
    trace = _BARS | {
        "type": "waterfall",
        "y": list(range(len(steps))),
        "x": amounts,
        "measure": measures,
        "text": [scale.text(amount) for amount in amounts],
        "increasing": safer if scale.higher_is_safer else worse,
        "decreasing": worse if scale.higher_is_safer else safer,
        "totals": {"marker": {"color": NEUTRAL}},
        "connector": {"line": {"color": NEUTRAL, "width": 1}},
    }
    traces, rows = [trace], list(labels)
    if simulated is not None:
        bar = {
            "type": "bar",
            "x": [simulated],
            "y": [len(rows)],
            "text": [scale.text(simulated)],
            "width": 0.8,
        }
        outline = {"color": CLEAR, "line": {"color": NEUTRAL, "width": 2}}
        traces.append(_BARS | bar | {"marker": outline})
        rows.append("<b>Simulated</b>")
    return figure(
        traces,
        showlegend=False,
        xaxis={
            "title": {"text": scale.title},
            "range": [min(reach) - pad, max(reach) + pad],
            "fixedrange": True,
        },
        yaxis=_rows_axis(rows) | {"showgrid": False},
        shapes=shapes,
        annotations=notes,
        margin={"t": 6, "r": 26},
    )


def importance_figure(explanation: Explanation, sample: ShapSample) -> Figure:
    """A row for each top feature: its importance, and a beeswarm of the stored cases coloured by value."""
    top = sample.importance.iloc[:TOP_FEATURES]
    names, rows = top.index, list(range(len(top)))
    bars = {
        "type": "bar",
        "orientation": "h",
        "xaxis": "x2",
        "y": rows,
        "x": top.tolist(),
        "customdata": names.tolist(),
        "marker": {"color": NEUTRAL},
        "hovertemplate": "%{x:.3g}<extra></extra>",
        "showlegend": False,
    }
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
    size_title = {"text": f"Mean size, {explanation.scale.unit}"}
    return figure(
        [bars, dots, _this_case(case, case.contribution.tolist(), rows)],
        xaxis={"title": {"text": _contribution_title(explanation)}, "domain": [0.33, 1], "fixedrange": True},
        xaxis2={"title": size_title, "domain": [0, 0.28], "anchor": "y", "fixedrange": True},
        yaxis=_rows_axis([_label(text) for text in case.description]) | {"anchor": "x2", "showgrid": False},
        shapes=[_ZERO_LINE],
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
        xaxis={
            "title": {"text": _wrapped(case.description[name])},
            "range": _bulk(sample.values[name], case.value[name]),
        },
        yaxis={"title": {"text": _contribution_title(explanation)}},
        margin={"t": 26},
    )


def contribution_colours(explanation: Explanation) -> Colours:
    """Each element in the colour of its direction, the stronger the more it contributes."""
    totals = {kind: explanation.by_element(kind) for kind in ("bus", "unit", "branch")}
    largest = max((abs(amount) for part in totals.values() for amount in part.values()), default=0) or 1

    def colour(amount: float) -> str:
        tone = ACCENT if (amount > 0) == explanation.scale.higher_is_safer else ALARM
        return f"color-mix(in srgb, {tone} {30 + 70 * np.sqrt(abs(amount) / largest):.0f}%, var(--wire))"

    return Colours(
        *(
            {element: colour(amount) for element, amount in part.items() if abs(amount) >= 0.05 * largest}
            for part in totals.values()
        )
    )


def _label(text: str) -> str:
    """Plotly reads tags in its labels, and an analyst's column may be called anything."""
    return escape(text if len(text) <= _LABEL_LENGTH else f"{text[:50]}…{text[-25:]}", quote=False)


def _wrapped(text: str) -> str:
    """A long label on two lines, broken at the space nearest its middle."""
    label = _label(text)
    spaces = [at for at, character in enumerate(label) if character == " "]
    if len(text) <= _LINE_LENGTH or not spaces:
        return label
    at = min(spaces, key=lambda at: abs(at - len(label) / 2))
    return f"{label[:at]}<br>{label[at + 1 :]}"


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


def _bulk(values: pd.Series, shown: float) -> list[float] | None:
    """A range that holds `shown` and all but the far outliers, which would squeeze the rest into a line."""
    low, high = values.quantile([0.1, 0.9])
    if not low < high:
        return None
    near = values[values.between(2 * low - high, 2 * high - low)]
    low, high = np.fmin(near.min(), shown), np.fmax(near.max(), shown)
    return [low - 0.05 * (high - low), high + 0.05 * (high - low)]


def _swarm(amounts: np.ndarray) -> np.ndarray:
    """Offsets within a row that fan out the dots which would cover one another."""
    bins = pd.DataFrame(np.round(60 * amounts / (np.abs(amounts).max() or 1)))
    place = bins.apply(lambda column: column.groupby(column).cumcount()).to_numpy()
    offsets = (place + 1) // 2 * np.where(place % 2, 1, -1)
    return 0.36 * offsets / np.maximum(np.abs(offsets).max(axis=0), 6)


def _compact(values: np.ndarray) -> list[float]:
    return values.astype(float).round(4).tolist()
