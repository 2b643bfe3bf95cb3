"""A layout for any grid: busbars on a lattice with their units and loads, and right-angled wires between."""

from __future__ import annotations

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from components.diagram.geometry import Bar, Layout, Point, Side, Wire
from components.diagram.placement import arrangements, pack
from components.diagram.routing import BLOCKED, FREE, route
from tsa_engine.grid.network import Grid

PITCH = 20
_UNIT_CELLS = 3  # wide and high, with its reading
_BORDER = 1
_MARGIN = (3, 1)  # cells left round the drawing, where readings may go
_DIGIT_WIDTH, _OVERHANG = 8, 7
# The cells that a reading covers, beside the cell that it belongs to.
_READING_CELLS: dict[Side, tuple[tuple[int, int], ...]] = {
    "right": ((1, 0), (2, 0), (3, 0)),
    "left": ((-1, 0), (-2, 0), (-3, 0)),
    "below": ((-1, 1), (0, 1), (1, 1)),
    "above": ((-1, -1), (0, -1), (1, -1)),
}


@dataclass(frozen=True)
class _Station:
    """A bus and what hangs on it, in cells. Its box has the number, then the bar, and room for wires."""

    number: int
    units: int
    has_load: bool
    branches: int
    outward: int  # -1 if units and load hang above the bar, and 1 if below

    @property
    def label_cells(self) -> int:
        return -(-(_DIGIT_WIDTH * len(str(self.number)) + 10) // PITCH)

    @property
    def slots(self) -> int:
        taken = _UNIT_CELLS * self.units + self.has_load
        return max(taken, self.branches, (taken + self.branches) // 2 + 1)

    def rows(self, direction: int) -> int:
        hanging = _UNIT_CELLS if self.units else self.has_load
        return max(2, 1 + hanging * (direction == self.outward))

    @property
    def size(self) -> tuple[int, int]:
        return self.label_cells + self.slots + 2, self.rows(-1) + 1 + self.rows(1)

    @property
    def unit_slots(self) -> range:
        return range(1, _UNIT_CELLS * self.units, _UNIT_CELLS)

    def claim(self, ground: np.ndarray, index: int, x: int, y: int) -> None:
        ground[x : x + self.slots, y - 1 : y + 2] = index
        ground[x - self.label_cells : x + self.slots, y] = BLOCKED
        for depth in range(1, _UNIT_CELLS + 1):
            ground[x : x + _UNIT_CELLS * self.units, y + depth * self.outward] = BLOCKED
        if self.has_load:
            ground[x + self.slots - 1, y + self.outward] = BLOCKED

    def bar(self, x: int, y: int, wired: list[int]) -> Bar:
        """No longer than what is on it needs."""
        side: Side = "above" if self.outward < 0 else "below"
        units, load = [x + slot for slot in self.unit_slots], [x + self.slots - 1] * self.has_load
        columns = [*units, *load, *wired] or [x]
        return Bar(
            PITCH * min(columns) - _OVERHANG,
            PITCH * max(columns) + _OVERHANG,
            PITCH * y,
            load=(PITCH * load[0], side) if load else None,
            units=tuple((PITCH * column, side, side) for column in units),
        )


def lay_out(grid: Grid) -> Layout:
    """Of a few tries, the one whose wires are simplest."""
    numbers = grid.buses.number
    ends = np.column_stack([grid.branches.from_bus, grid.branches.to_bus])
    ends = np.take_along_axis(ends, np.argsort(numbers[ends], axis=1), axis=1)
    tries = [_laid_out(grid, ends, tried) for tried in arrangements(len(numbers), np.unique(ends, axis=0))]
    return min(tries, key=lambda tried: tried[0])[1]


def _laid_out(grid: Grid, ends: np.ndarray, positions: np.ndarray) -> tuple[float, Layout]:
    """How tangled it is, and the layout."""
    numbers, count = grid.buses.number, len(grid.buses.number)
    pull_down = np.bincount(ends.ravel(), (positions[ends[:, ::-1], 1] - positions[ends, 1]).ravel(), count)
    tallies = (
        np.bincount(at, minlength=count).tolist() for at in (grid.units.bus, grid.loads.bus, ends.ravel())
    )
    stations = [
        _Station(number, units, loads > 0, branches, -1 if pull > 0 else 1)
        for number, units, loads, branches, pull in zip(numbers.tolist(), *tallies, pull_down, strict=True)
    ]
    sizes = np.array([station.size for station in stations])
    corners = pack(positions, sizes) + _BORDER
    places = (corners + [(station.label_cells + 1, station.rows(-1)) for station in stations]).tolist()

    ground = np.full((corners + sizes).max(axis=0) + _BORDER + 1, FREE)
    ground[[0, -1]] = ground[:, [0, -1]] = BLOCKED
    for index, (station, (x, y)) in enumerate(zip(stations, places, strict=True)):
        station.claim(ground, index, x, y)
    spans = np.array([(x, x + s.slots - 1, y) for s, (x, y) in zip(stations, places, strict=True)])
    paths, used = route(ground, spans, ends)

    drawn = np.argwhere((ground[1:-1, 1:-1] != FREE) | used[1:-1, 1:-1].any(axis=2)) + 1
    first, last = np.maximum(drawn.min(axis=0) - _MARGIN, 0), drawn.max(axis=0) + _MARGIN
    kept = slice(first[0], last[0] + 1), slice(first[1], last[1] + 1)
    ground, used, paths = ground[kept], used[kept], [path - first for path in paths]
    places = (places - first).tolist()
    ground[[0, -1]] = ground[:, [0, -1]] = BLOCKED

    wired: list[list[int]] = [[] for _ in stations]
    for (low, high), path in zip(ends.tolist(), paths, strict=True):
        wired[low].append(int(path[0, 0]))
        wired[high].append(int(path[-1, 0]))
    bars = {
        s.number: s.bar(x, y, columns) for s, (x, y), columns in zip(stations, places, wired, strict=True)
    }
    wires_at = used.sum(axis=2)
    empty = (ground != BLOCKED) & (wires_at == 0)
    wires = {
        label: _wire(path, wires_at, empty) for label, path in zip(grid.branch_labels, paths, strict=True)
    }
    bends = sum(len(wire.path) - 2 for wire in wires.values())
    crossings = used.all(axis=2).sum() - bends
    tangle = sum(map(len, paths)) + 3 * bends + 15 * crossings + 1000 * (used > 1).sum()
    return tangle, Layout(PITCH * (ground.shape[0] - 1), PITCH * (ground.shape[1] - 1), bars, wires)


def _wire(cells: np.ndarray, wires_at: np.ndarray, empty: np.ndarray) -> Wire:
    """Its symbols go far from its corners and off any crossing. Its reading takes its cells from `empty`."""
    steps = np.diff(cells, axis=0)
    corners = [0, *(np.flatnonzero((steps[1:] != steps[:-1]).any(axis=1)) + 1).tolist(), len(steps)]
    path: list[Point] = [(x, y) for x, y in (PITCH * cells[corners]).tolist()]
    spots = []
    for run, (start, stop) in enumerate(pairwise(corners)):
        for k, (x, y) in enumerate(cells[start + 1 : stop].tolist(), start + 1):
            sides: tuple[Side, ...] = ("right", "left") if steps[k, 1] else ("below", "above")
            rank = wires_at[x, y] > 1, -min(k - start, stop - k, 2), abs(2 * k - len(steps))
            spots.append((rank, run, x, y, sides))
    spots.sort()
    for (crossed, *_), run, x, y, sides in spots:
        for side in () if crossed else sides:
            covered = [(x + dx, y + dy) for dx, dy in _READING_CELLS[side]]
            if all(0 <= cell[0] < len(empty) and empty[cell] for cell in covered):
                empty[tuple(np.transpose(covered))] = False
                return Wire(path, run, (PITCH * x, PITCH * y), side)
    if not spots:
        return Wire(path, 0, (path[0][0], (path[0][1] + path[1][1]) / 2), None)
    _, run, x, y, _ = spots[0]
    return Wire(path, run, (PITCH * x, PITCH * y), None)
