"""Placing boxes on a lattice so that joined ones lie near each other, and few joins cross."""

from __future__ import annotations

import json
import subprocess
import sys
from itertools import product
from pathlib import Path

import numpy as np

_ASPECT = 1.6  # of the space that a diagram usually gets
_SMALL = 300  # nodes, up to which several starts are tried
_STARTS = 6
_FILL = (0.36, 0.25)  # the share of the ground that boxes cover, in a small and in a large graph
_FLOW_STEPS = 40


def arrangements(count: int, edges: np.ndarray) -> list[np.ndarray]:
    """Seeded tries at positions as (node, xy), each with its long axis level. A large graph gets one."""
    if count < 3:
        return [np.column_stack([np.arange(count), np.arange(count)]).astype(float)]
    if count > _SMALL:
        return [_levelled(_graphviz(count, edges, [("sfdp", 1)])[0])]
    tries = _graphviz(count, edges, list(product(("neato", "sfdp"), range(1, _STARTS + 1))))
    tries.sort(key=lambda tried: crossings(tried, edges))
    return [_levelled(tried) for tried in tries[: max(2 * _SMALL // count, 2)]]


def _levelled(positions: np.ndarray) -> np.ndarray:
    positions = positions - positions.mean(axis=0)
    positions = positions @ np.linalg.svd(positions, full_matrices=False).Vh.T
    return positions * np.where(positions[0] > 0, -1, 1)  # the first node lies up and to the left


def crossings(positions: np.ndarray, edges: np.ndarray) -> int:
    """Of straight lines."""
    start, end = (positions[edges[:, side]] @ [1, 1j] for side in (0, 1))
    left_of = [((point - start[:, None]) * (end - start).conj()[:, None]).imag for point in (start, end)]
    straddles = left_of[0] * left_of[1] < -1e-6
    return int((straddles & straddles.T).sum()) // 2


def pack(positions: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The corner cell of each box of (width, height) cells: the free place nearest to its position."""
    areas = sizes.prod(axis=1)
    room = np.sqrt(areas.sum() / _FILL[len(areas) > _SMALL] * np.array([_ASPECT, 1 / _ASPECT]))
    unit = (positions - positions.min(axis=0)) / (np.ptp(positions, axis=0) + 1e-9)
    centres = (_evened(unit, areas) - 0.5) * room
    wanted = np.round(centres - sizes / 2).astype(int)
    order = np.argsort(np.hypot(*centres.T), kind="stable")  # from the middle outwards
    corners = np.zeros_like(wanted)
    for done, node in enumerate(order):
        placed = order[:done]
        low, high = corners[placed] - sizes[node] + 1, corners[placed] + sizes[placed]
        corners[node] = _nearest_free(wanted[node], low, high)
    return _without_gaps(corners, sizes)


def _evened(positions: np.ndarray, areas: np.ndarray) -> np.ndarray:
    """Positions in the unit square, drawn from its crowded parts to its empty ones by a smooth flow."""
    from scipy.ndimage import gaussian_filter, map_coordinates

    cells = int(np.clip(3 * np.sqrt(len(areas)), 16, 160))
    at = (0.05 + 0.9 * positions) * cells
    for blur in np.geomspace(cells / 5, 2.5, _FLOW_STEPS):
        mass, *_ = np.histogram2d(at[:, 0], at[:, 1], bins=cells, range=[(0, cells)] * 2, weights=areas)
        level = np.log(gaussian_filter(mass, blur) + 0.3 * mass.mean())
        slopes = [map_coordinates(slope, at.T - 0.5, order=1, mode="nearest") for slope in np.gradient(level)]
        at = np.clip(at - 0.25 * blur**2 * np.column_stack(slopes), 0, cells)
    return at / cells


def _nearest_free(wanted: np.ndarray, low: np.ndarray, high: np.ndarray) -> np.ndarray:
    """The cell nearest to `wanted` that lies in no rectangle from `low` up to `high`."""
    radius = 8
    while True:
        origin, steps = wanted - radius, np.arange(-radius, radius + 1)
        distance = np.hypot(steps[:, None], steps)
        near = ((high > origin) & (low <= wanted + radius)).all(axis=1)
        for x0, y0, x1, y1 in np.maximum(np.hstack([low[near] - origin, high[near] - origin]), 0).tolist():
            distance[x0:x1, y0:y1] = np.inf
        if distance.min() <= radius:
            return origin + np.unravel_index(distance.argmin(), distance.shape)
        radius *= 2


def _without_gaps(corners: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Rows and columns that no box touches are dropped."""
    corners = corners - corners.min(axis=0)
    for axis in (0, 1):
        start, stop = corners[:, axis], corners[:, axis] + sizes[:, axis]
        covering = np.bincount(start, minlength=stop.max() + 1) - np.bincount(stop)
        corners[:, axis] -= np.cumsum(np.cumsum(covering) == 0)[start]
    return corners


def _graphviz(count: int, edges: np.ndarray, tries: list[tuple[str, int]]) -> list[np.ndarray]:
    program = [sys.executable, "-P", str(Path(__file__).with_name("springs.py"))]
    given = json.dumps([count, edges.tolist(), tries])
    answer = subprocess.run(program, input=given, capture_output=True, text=True, check=True)
    return list(np.array(json.loads(answer.stdout)))
