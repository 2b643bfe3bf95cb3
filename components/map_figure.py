"""A stability map as a picture, over two or three quantities in their own units."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np
from scipy.ndimage import distance_transform_edt
from scipy.spatial import ConvexHull, KDTree, QhullError

from components.charts import ACCENT, DOUBT, NEUTRAL, WARNING, Figure, figure
from tsa_engine.assessment.levels import UNMAPPED, decimals_of, levels_along, name_of
from tsa_engine.datasets.base import Feature
from tsa_engine.training.stability_map import LEVELS, StabilityMap

LAYERS = {
    "samples": "Samples",
    "boundary": "Boundary samples",
    "boxes": "Boxes",
    "clusters": "Clusters",
    "track": "Track",
}
LEVEL_COLOURS = (WARNING, ACCENT, NEUTRAL)
MOST_SAMPLES = 1200
MOST_BOXES = 300

_SYMBOLS = ("diamond", "square", "circle")
_INK, _PAPER = "#1c2631", "#ffffff"  # marks have one inside and one outside, to read on both grounds
_CAMERA = {"eye": {"x": 0.8, "y": -1.85, "z": 0.35}, "center": {"x": 0, "y": 0, "z": -0.22}}
_CELLS = (130, 90)
_LABEL_CLEARANCE = 0.15  # of an axis
_SHADED_REACH = 0.05  # of an axis: how far from a sample the ground is still shaded


@dataclass(frozen=True)
class Marks:
    """Rows of all the features. `present` is None for a point with no power flow."""

    present: np.ndarray | None
    mapped: bool
    track: np.ndarray  # oldest first
    higher: int | None  # the nearest sample of a higher level
    newest: int  # how many of the last samples came with the latest addition


def range_text(stability_map: StabilityMap, level: int) -> str:
    low_ms, high_ms = (f"{1000 * edge_s:g}" for edge_s in stability_map.ranges_s[level])
    if level == 1 and low_ms == high_ms:
        return "none"
    return (f"under {high_ms} ms", f"{low_ms} to {high_ms} ms", f"{low_ms} ms or more")[level]


def map_figure(
    stability_map: StabilityMap,
    features: Sequence[Feature],
    axes: Sequence[int],
    layers: Collection[str],
    marks: Marks,
) -> Figure:
    view, flat = _View(stability_map, features, list(axes)), len(axes) == 2
    traces, labels = view.regions(marks) if flat else ([], [])
    if "boxes" in layers and set(axes) <= set(stability_map.key):
        traces += view.boxes()
    rows = _thinned(np.arange(len(stability_map.cct_s)), MOST_SAMPLES)
    if "samples" in layers:
        traces += view.samples(rows, "Sample", size=3.5 if flat else 2, opacity=0.6)
    if "boundary" in layers:
        traces += view.samples(
            rows[stability_map.classifier.boundary_[rows]], "Boundary sample", "-open", size=6
        )
    if "clusters" in layers:
        traces += view.clusters()
    if marks.newest and "samples" in layers:
        added = _thinned(np.arange(len(stability_map.cct_s))[-marks.newest :], MOST_SAMPLES // 4)
        look = {"symbol": "cross", "color": DOUBT, "size": 5}
        traces.append(view.trace(stability_map.values[added], "Added last", marker=look, showlegend=True))
    traces += view.present(marks, "track" in layers)

    titles: dict[str, Any] = {
        f"{axis}axis": {"title": {"text": features[c].description}}
        for axis, c in zip("xyz", axes, strict=False)
    }
    if not flat:
        plain = {
            "showbackground": False,
            "gridcolor": NEUTRAL,
            "color": NEUTRAL,
            "zeroline": False,
        }
        scene = {name: axis | plain for name, axis in titles.items()}
        if marks.present is not None:  # or the samples in front could hide it
            place = dict(zip("xyz", marks.present[list(axes)].tolist(), strict=True))
            pointer = {"ax": 70, "ay": -50, "arrowcolor": NEUTRAL, "bordercolor": NEUTRAL, "bgcolor": _PAPER}
            scene["annotations"] = [{"text": "<b>This point</b>", **place, **pointer}]
        titles = {"scene": scene | {"aspectmode": "cube", "camera": _CAMERA}}
    return figure(
        traces,
        **titles,
        annotations=labels,
        margin={"t": 28} if flat else {"t": 28, "l": 0, "r": 0, "b": 0},
        showlegend=True,
        legend={"x": 0, "xanchor": "left", "itemclick": False, "itemdoubleclick": False},
        uirevision=f"{stability_map.fingerprint}{axes}",
    )


def map_caption(
    stability_map: StabilityMap,
    features: Sequence[Feature],
    axes: Sequence[int],
    layers: Collection[str],
    mapped: bool,
) -> str:
    """What the picture leaves out."""
    hidden = [name_of(features[column]) for column in stability_map.key if column not in axes]
    sentences = []
    if hidden:
        sentences.append(f"Not on an axis: {'; '.join(hidden)}.")
    if len(axes) == 3:
        sentences.append("Regions are shaded only over two axes.")
    elif hidden:
        start = "this point's values" if mapped else "their averages"
        sentences.append(
            f"The shading is a slice: these start at {start} and follow the axes as they usually do. "
            "Samples keep their own values, so some lie on another level's ground."
        )
    if "boxes" in layers and not set(axes) <= set(stability_map.key):
        sentences.append("Boxes exist only over key quantities.")
    elif "boxes" in layers and (boxes := len(stability_map.classifier.clustering_.box_seeds_)) > MOST_BOXES:
        sentences.append(f"{MOST_BOXES} of {boxes:,} boxes are drawn.")
    if {"samples", "boundary"} & set(layers) and len(stability_map.cct_s) > MOST_SAMPLES:
        sentences.append(f"{MOST_SAMPLES:,} of {len(stability_map.cct_s):,} samples are drawn.")
    return " ".join(sentences)


def _thinned(rows: np.ndarray, most: int) -> np.ndarray:
    return rows[np.linspace(0, len(rows) - 1, min(most, len(rows))).round().astype(int)]


class _View:
    def __init__(self, stability_map: StabilityMap, features: Sequence[Feature], axes: list[int]) -> None:
        self.map, self.axes, self.levels = stability_map, axes, stability_map.classifier.levels_
        self.shown = stability_map.values[:, axes].astype(float)
        self.hover = "<br>".join(
            f"{features[column].description}: %{{{axis}:,.{decimals_of(features[column])}f}}"
            for axis, column in zip("xyz", axes, strict=False)
        )

    def line(self, places: np.ndarray, **look: Any) -> dict[str, Any]:
        """A trace through `places`, which are in the axes' own columns. NaN lifts the pen."""
        coordinates = dict(zip("xyz", places.astype(float).round(4).T.tolist(), strict=False))
        kind = "scatter" if len(self.axes) == 2 else "scatter3d"
        return {
            "type": kind,
            "mode": "lines",
            "showlegend": False,
            "hoverinfo": "skip",
            **coordinates,
            **look,
        }

    def trace(self, values: np.ndarray, name: str, note: str = "", /, **look: Any) -> dict[str, Any]:
        hover = {"hoverinfo": "all", "hovertemplate": f"{name}{note}<br>{self.hover}<extra></extra>"}
        return self.line(values[:, self.axes], **{"mode": "markers", "name": name} | hover | look)

    def regions(self, marks: Marks) -> tuple[list[dict[str, Any]], list[dict[str, Any]]]:
        """The shaded slice, and each level's label: deep in its region, and clear of the point and track."""
        low, span = self.shown.min(axis=0), np.maximum(np.ptp(self.shown, axis=0), 1e-9)
        xs, ys = (low[k] + span[k] * np.linspace(-0.03, 1.03, cells) for k, cells in enumerate(_CELLS))
        places = np.stack(np.meshgrid(xs, ys), axis=2)
        gaps = KDTree(self.shown / span).query(places / span, distance_upper_bound=_SHADED_REACH)[0]
        levels, near = np.full(gaps.shape, UNMAPPED), np.isfinite(gaps)
        anchor = marks.present if marks.mapped and marks.present is not None else self.map.values.mean(axis=0)
        levels[near] = levels_along(self.map, anchor, self.axes, places[near])
        shading = {
            "type": "heatmap",
            "x": xs.round(5).tolist(),
            "y": ys.round(5).tolist(),
            "z": np.where(levels == UNMAPPED, np.array(None), levels).tolist(),
            "zmin": 0,
            "zmax": 2,
            "colorscale": [[level / 2, colour] for level, colour in enumerate(LEVEL_COLOURS)],
            "opacity": 0.24,
            "showscale": False,
            "hoverinfo": "skip",
        }
        marked, labels = np.vstack([marks.track, anchor])[:, self.axes], []
        clearance = KDTree(marked / span).query(places / span)[0].clip(max=_LABEL_CLEARANCE)
        for level in np.unique(levels[levels != UNMAPPED]).tolist():
            depth = distance_transform_edt(np.pad(levels == level, 1))[1:-1, 1:-1]
            x, y = places.reshape(-1, 2)[(np.sqrt(depth) * (clearance + 0.01)).argmax()]
            text = f"<b>{LEVELS[level].capitalize()}</b><br>{range_text(self.map, level)}"
            frame = {"bordercolor": LEVEL_COLOURS[level], "bgcolor": _PAPER, "borderpad": 3}
            labels.append({"x": x, "y": y, "text": text, "showarrow": False, **frame})
        return [shading], labels

    def samples(self, rows: np.ndarray, name: str, style: str = "", **marker: Any) -> list[dict[str, Any]]:
        traces = []
        for level, colour in enumerate(LEVEL_COLOURS):
            own = rows[self.levels[rows] == level]
            traces.append(
                self.trace(
                    self.map.values[own],
                    name,
                    f", {LEVELS[level]}: simulated CCT %{{customdata}} ms",
                    customdata=(1000 * self.map.cct_s[own]).round().tolist(),
                    marker={"color": colour, "symbol": _SYMBOLS[level] + style, **marker},
                )
            )
        return traces

    def boxes(self) -> list[dict[str, Any]]:
        clustering, count = self.map.classifier.clustering_, len(self.axes)
        drawn = _thinned(np.arange(len(clustering.box_seeds_)), MOST_BOXES)
        columns = [self.map.key.tolist().index(axis) for axis in self.axes]
        low, high = (corner[drawn][:, None, columns] for corner in clustering.box_corners())
        corners = np.array(list(product((0, 1), repeat=count)))
        edges = [
            (a, b, a * np.nan) for a in corners for b in corners if (b >= a).all() and (b - a).sum() == 1
        ]
        paths = low + (high - low) * np.concatenate(edges)
        levels = self.levels[clustering.box_seeds_[drawn]]
        return [
            self.line(
                paths[levels == level].reshape(-1, count), line={"color": colour, "width": 0.7}, opacity=0.6
            )
            for level, colour in enumerate(LEVEL_COLOURS)
        ]

    def clusters(self) -> list[dict[str, Any]]:
        """Each cluster's outline, named at its last corner. One with no area has none."""
        clusters, traces = self.map.classifier.clustering_.labels_, []
        for cluster in range(clusters.max() + 1):
            places, level = self.shown[clusters == cluster], self.levels[clusters == cluster][0]
            try:
                hull = ConvexHull(places / np.ptp(self.shown, axis=0))
            except QhullError:
                continue
            colour = LEVEL_COLOURS[level]
            name = f"Cluster {cluster + 1}: {len(places):,} {LEVELS[level]} samples"
            look = {"hoverinfo": "text", "hovertext": name}
            if len(self.axes) == 2:
                outline = places[[*hull.vertices, hull.vertices[0]]]
                traces.append(self.line(outline, line={"color": colour, "width": 2}, **look))
                top = outline[outline[:, 1].argmax(), None]
                traces.append(
                    self.line(top, mode="text", text=f"Cluster {cluster + 1}", textposition="top center")
                )
            else:
                solid = self.line(
                    places[hull.vertices], type="mesh3d", alphahull=0, color=colour, opacity=0.15
                )
                traces.append(solid | look)
        return traces

    def present(self, marks: Marks, with_track: bool) -> list[dict[str, Any]]:
        if marks.present is None:
            return []
        traces, scale = [], 1 if len(self.axes) == 2 else 0.6

        def mark(symbol: str, size: float, inside: str, outside: str) -> dict[str, Any]:
            line = {"color": outside, "width": 1.5}
            return {"marker": {"symbol": symbol, "size": size * scale, "color": inside, "line": line}}

        if with_track and len(marks.track):
            path = np.vstack([marks.track, marks.present])
            name = f"The {len(marks.track)} points before" if len(marks.track) > 1 else "The point before"
            look = mark("circle", 6, _INK, _PAPER) | {"line": {"color": NEUTRAL, "width": 1.5}}
            traces.append(self.trace(path, name, mode="lines+markers", showlegend=True, **look))
        if marks.higher is not None:
            look = mark(*(("star", 16) if len(self.axes) == 2 else ("diamond", 9)), _INK, _PAPER)
            traces.append(
                self.trace(self.map.values[[marks.higher]], "Nearest higher sample", showlegend=True, **look)
            )
        name = "This point" if marks.mapped else "This point, outside the map"
        look = mark("circle", 15, _PAPER, _INK) if marks.mapped else mark("circle", 14, DOUBT, _PAPER)
        look["marker"]["line"]["width"] *= 2 if marks.mapped else 1
        return [*traces, self.trace(marks.present[None], name, showlegend=True, **look)]
