"""t-SNE maps as figures: one large, side by side, or as thumbnails. A colour always has a shape too."""

from __future__ import annotations

import math
from html import escape
from typing import Any
from urllib.parse import quote

import numpy as np
import pandas as pd

from components.charts import ACCENT, ALARM, CLEAR, DOUBT, NEUTRAL, WARNING, Figure, figure
from components.verdicts import VERDICT_WORDS
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.workspace.feature_maps import Drawn

SIDE_BY_SIDE_CASES = 3000  # in each panel
_WEBGL_FROM = 1500  # points
_THUMBNAIL_CASES = 400
_SCALES = {"probability": (0, 1), "margin": (-150, 150)}
_SHADES = 20  # Plotly's WebGL markers take wrong colours once a chart has used over 255
_COLOURINGS = {
    "label": ("Label", "label"),
    "probability": ("Probability", "p_unstable"),
    "margin": ("Margin", "margin_ms"),
    "error": ("Error", "verdict"),
}
_PANEL = "rgba(127,139,153,0.07)"
_NO_LABEL = "No label"
# In the order of drawing, so that what matters most lies on top.
_MARKS = {
    _NO_LABEL: (NEUTRAL, "circle-open"),
    "Right": (NEUTRAL, "circle"),
    "Stable": (NEUTRAL, "circle"),
    "Secure": (NEUTRAL, "circle"),
    "Uncertain": (DOUBT, "diamond"),
    "No solution": (DOUBT, "cross"),
    "Marginal": (WARNING, "square"),
    "False alarm": (WARNING, "square"),
    "Unstable": (ALARM, "triangle-up"),
    "Insecure": (ALARM, "triangle-up"),
    "Missed instability": (ALARM, "x"),
}
_SAFE_TO_UNSAFE = [[0, ACCENT], [0.5, "#b9b4a6"], [1, ALARM]]


def colourings(cases: pd.DataFrame) -> dict[str, str]:
    """The titles of those that these cases allow."""
    return {key: title for key, (title, column) in _COLOURINGS.items() if column in cases}


def label_words(cases: pd.DataFrame) -> pd.Series:
    return cases.label.mask(cases.label == PENDING).map(VERDICT_WORDS).fillna(_NO_LABEL)


def error_words(cases: pd.DataFrame) -> pd.Series:
    """How the model's verdict stands to the label."""
    kinds = {
        _NO_LABEL: label_words(cases) == _NO_LABEL,
        "Right": cases.verdict == cases.label,
        "Uncertain": cases.verdict == "uncertain",
        "False alarm": cases.verdict == "unstable",
    }
    return pd.Series(np.select(list(kinds.values()), list(kinds), "Missed instability"), cases.index)


def share_text(separability: float | None) -> str:
    return "–" if separability is None else f"{separability:.1%}"


def map_figure(drawn: Drawn, layers: list[str], colouring: str, revision: str) -> Figure:
    """A panel for each layer. `customdata` holds each point's case, and `layout.meta` each layer's axes."""
    several, scores = len(layers) > 1, drawn.separability()
    cases = drawn.cases
    if several:
        cases = cases.iloc[:: math.ceil(len(cases) / SIDE_BY_SIDE_CASES)]
    styles = _styles(cases, colouring, len(layers))
    columns = math.ceil(math.sqrt(len(layers)))
    rows = math.ceil(len(layers) / columns)
    traces, titles = [], []
    axes: dict[str, str] = {}
    layout: dict[str, Any] = {}
    for panel, key in enumerate(layers):
        row, column = divmod(panel, columns)
        n = str(panel + 1) if panel else ""
        top, left = 1 - row / rows, column / columns
        plain = {"visible": False, "uirevision": f"{revision} {key}"}
        layout[f"xaxis{n}"] = {
            **plain,
            "anchor": f"y{n}",
            "domain": [left + 0.008, left + 1 / columns - 0.008],
        }
        layout[f"yaxis{n}"] = {
            **plain,
            "anchor": f"x{n}",
            "domain": [max(top - 1 / rows, 0) + 0.01, top - 0.05 * several],
        }
        if several:
            state = share_text(scores[key]) if key in drawn.maps else "drawing…"
            place = {"xref": "paper", "yref": "paper", "x": left + 0.5 / columns, "y": top - 0.01}
            text = f"<b>{drawn.titles[key]}</b>  {state}"
            titles.append({**place, "xanchor": "center", "yanchor": "top", "text": text, "showarrow": False})
        if key in drawn.maps:
            for style in styles:
                x, y = drawn.maps[key].places[style["customdata"]].T.astype(float).round(2).tolist()
                traces.append(
                    {**style, "x": x, "y": y, "xaxis": f"x{n}", "yaxis": f"y{n}", "showlegend": not axes}
                )
            axes[key] = n
    return figure(
        traces,
        **layout,
        annotations=titles,
        meta=axes,
        coloraxis=_colour_axis(colouring),
        dragmode="lasso",
        plot_bgcolor=_PANEL if several else CLEAR,
        font={"size": 12},
        uirevision=revision,
        legend={"x": 0, "xanchor": "left", "itemsizing": "constant"},
        margin={"l": 8, "r": 8, "t": 30, "b": 4},
    )


def _styles(cases: pd.DataFrame, colouring: str, panels: int) -> list[dict[str, Any]]:
    """A trace, as yet without places, for each shape."""
    words = error_words(cases) if colouring == "error" else label_words(cases)
    size = float(np.clip(300 / math.sqrt(len(cases) * panels), 3.5, 8))
    hover, styles = _hover_texts(cases), []
    for word, (colour, symbol) in _MARKS.items():
        marked = cases[words == word]
        if marked.empty:
            continue
        rare = colouring == "error" and colour != NEUTRAL
        marker = {"color": colour, "symbol": symbol, "opacity": 0.5 if colour == NEUTRAL else 0.85}
        if colouring in _SCALES:
            low, high = _SCALES[colouring]
            step = (high - low) / _SHADES
            values = (marked[_COLOURINGS[colouring][1]].clip(low, high) / step).round() * step
            if values.notna().any():
                marker |= {
                    "color": values.fillna(0).round(2).tolist(),
                    "coloraxis": "coloraxis",
                    "opacity": 0.85,
                }
        styles.append(
            {
                "type": "scattergl" if len(cases) * panels >= _WEBGL_FROM else "scatter",
                "mode": "markers",
                "name": f"{word} ({len(marked):,})",
                "legendgroup": word,
                "customdata": marked.index.tolist(),
                "text": hover[marked.index].tolist(),
                "hoverinfo": "text",
                "marker": {**marker, "size": size + 3 * rare + (symbol == "triangle-up")},
                "unselected": {"marker": {"opacity": 0.22}},
                "selected": {"marker": {"opacity": 1}},
            }
        )
    return styles


def _hover_texts(cases: pd.DataFrame) -> pd.Series:
    text = cases.name.map(escape) + "<br>" + label_words(cases)
    if "margin_ms" in cases:
        text += cases.margin_ms.map(lambda ms: f", margin {ms:+.0f} ms" if math.isfinite(ms) else "")
    if "verdict" in cases:
        text += "<br>Model: " + cases.verdict + cases.p_unstable.map(", P(unstable) {:.1%}".format)
    return text


def _colour_axis(colouring: str) -> dict[str, Any]:
    bar: dict[str, Any] = {"thickness": 10, "len": 0.6, "outlinewidth": 0}
    if colouring == "probability":
        bar |= {"title": {"text": "Model's P(unstable)", "side": "right"}, "tickformat": ".0%"}
        return {"colorscale": _SAFE_TO_UNSAFE, "cmin": 0, "cmax": 1, "colorbar": bar}
    end = _SCALES["margin"][1]
    bar |= {
        "title": {"text": "Simulated margin, ms", "side": "right"},
        "tickvals": [-end, 0, end],
        "ticktext": [f"≤ −{end}", "0", f"≥ {end}"],
    }
    return {"colorscale": _SAFE_TO_UNSAFE, "reversescale": True, "cmin": -end, "cmax": end, "colorbar": bar}


def thumbnail(places: np.ndarray, cases: pd.DataFrame) -> str:
    """The address of a small picture of a map, coloured by label."""
    step = math.ceil(len(cases) / _THUMBNAIL_CASES)
    places, words = places[::step], label_words(cases.iloc[::step]).to_numpy()
    dots = ((places - places.min(axis=0)) / (np.ptp(places, axis=0) + 1e-9) * [150, -100]).astype(int)
    paths = []
    for word, (colour, _) in _MARKS.items():
        moves = "".join(f"M{x} {y}h0" for x, y in dots[words == word].tolist())
        paths.append(f"<path stroke='{colour}' d='{moves}'/>")
    svg = (
        "<svg xmlns='http://www.w3.org/2000/svg' viewBox='-4 -104 158 108' stroke-width='4' "
        f"stroke-linecap='round' opacity='.8'>{''.join(paths)}</svg>"
    )
    return "data:image/svg+xml," + quote(svg, safe=" ='/:")
