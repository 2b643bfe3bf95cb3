"""A fault's window as the image classifier sees it, and the verdicts drawn from it."""

from __future__ import annotations

import numpy as np
from dash import html

from components.cards import card
from components.charts import Figure, figure, graph
from components.verdicts import chance_text, verdict_badge
from tsa_engine.datasets.window import REGIONS, WINDOW_S, Layout, layout_of
from tsa_engine.grid.network import Grid
from tsa_engine.training.window_model import WindowModel

BASIS = f"From the fault's first {1000 * WINDOW_S[-1]:g} ms."
_GREYS = [[0, "#000"], [1, "#fff"]]
_GAP = 0.02
_LEAST_HEIGHT = 0.16  # of a region, so that its name has room


def window_cards(prefix: str, grid: Grid, image: np.ndarray, model: WindowModel | None) -> list[html.Section]:
    """The image, and its 2D-PCA reduction if there is a model to give it."""

    def note(text: str) -> html.Span:
        return html.Span(text, className="sw-note")

    size = note(f"{image.shape[0]} channels × {image.shape[1]} instants; white is high")
    cards = [
        card(
            "Image that the CNN reads",
            graph(f"{prefix}-image", image_figure(grid, image)),
            actions=size,
            flush=True,
        )
    ]
    if model is not None:
        reduced = model.network.reduce(image[None])[0]
        chart = graph(f"{prefix}-reduced", reduced_figure(layout_of(grid), reduced))
        cards.append(card("2D-PCA", chart, actions=note(" × ".join(map(str, reduced.shape))), flush=True))
    return cards


def image_figure(grid: Grid, image: np.ndarray) -> Figure:
    """Each region has a fixed range from black to white, so that two faults can be compared by eye."""
    ranges = {"vm": (0.0, 1.1), "delta": (-120.0, 120.0), "pe": (0.0, 1.2 * float(grid.units.p_mw.max()))}
    x = np.rint(1000 * WINDOW_S).tolist()
    return _regions(layout_of(grid), image, x, ranges, "%{z} at %{x} ms", "Time from the fault's start, ms")


def reduced_figure(layout: Layout, reduced: np.ndarray) -> Figure:
    reach = float(np.quantile(abs(reduced), 0.97)) or 1.0
    x, ranges = list(range(1, reduced.shape[1] + 1)), dict.fromkeys(REGIONS, (-reach, reach))
    return _regions(layout, reduced, x, ranges, "Component %{x}: %{z}", "Component")


def _regions(
    layout: Layout,
    values: np.ndarray,
    x: list,
    ranges: dict[str, tuple[float, float]],
    hover: str,
    x_title: str,
) -> Figure:
    present = [key for key in REGIONS if key in layout.region]
    heights = np.maximum([(layout.region == key).mean() for key in present], _LEAST_HEIGHT)
    heights *= (1 - _GAP * (len(present) - 1)) / heights.sum()
    traces, axes, top = [], {}, 1.0
    for number, (key, height) in enumerate(zip(present, heights.tolist(), strict=True), 1):
        rows, suffix = (layout.region == key).nonzero()[0], "" if number == 1 else number
        traces.append(
            {
                "type": "heatmap",
                "x": x,
                "y": [layout.rows[row].description for row in rows],
                "z": values[rows].astype(float).round(3).tolist(),
                "zmin": ranges[key][0],
                "zmax": ranges[key][1],
                "colorscale": _GREYS,
                "showscale": False,
                "yaxis": f"y{suffix}",
                "hovertemplate": f"%{{y}}<br>{hover}<extra></extra>",
            }
        )
        axes[f"yaxis{suffix}"] = {
            "domain": [max(top - height, 0), top],
            "tickvals": [layout.rows[rows[len(rows) // 2]].description],
            "ticktext": [REGIONS[key].replace(" ", "<br>")],
            **{"autorange": "reversed", "ticks": "", "showgrid": False, "fixedrange": True},
        }
        top -= height + _GAP
    xaxis = {"title": {"text": x_title}, "anchor": traces[-1]["yaxis"], "showgrid": False, "fixedrange": True}
    return figure(traces, xaxis=xaxis, margin={"l": 46, "r": 12, "t": 10, "b": 40}, **axes)


def recording_verdict(verdict: str, p_unstable: float | None, message: str) -> html.Div:
    chance = None if p_unstable is None else html.Small(f"{chance_text(p_unstable)} unstable")
    return html.Div(
        [
            html.Div(
                [html.Strong("Image CNN"), html.Small("A model's estimate. No simulation confirms it.")]
            ),
            html.Div([verdict_badge(verdict, large=True), chance]),
            html.P(message or BASIS),
        ],
        className="sw-judge",
    )
