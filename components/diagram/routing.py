"""Wires along a lattice, by A* search: short, with few bends and crossings, and not on top of each other."""

from __future__ import annotations

import heapq

import numpy as np

from tsa_engine.compiled import kernel

FREE, BLOCKED = -1, -2  # any other cell of the ground is a port of the bar with that index
LEVEL, UPRIGHT = 0, 1
_BEND, _CROSSING, _BESIDE_A_BAR = 2.5, 6.0, 1.5
_SHARING = 200.0  # dear, and not forbidden, so that every wire has a way
_DETOUR = 12  # cells that a wire may stray beyond its ends, besides the length of their bars
_PASSES, _MANY_WIRES = 3, 600


def route(ground: np.ndarray, bars: np.ndarray, ends: np.ndarray) -> tuple[list[np.ndarray], np.ndarray]:
    """Each wire's cells as (x, y), from bar to bar, and the count of wires as (x, y, axis).

    `ground` is (x, y); `bars` has rows of (first x, last x, y), and `ends` each wire's two bars.
    """
    used = np.zeros((*ground.shape, 2), np.int16)
    cost, came_from = np.full(used.size, np.inf), np.zeros(used.size, np.int64)
    paths: dict[int, np.ndarray] = {}
    shortest_first = np.argsort(abs(bars[ends[:, 0]] - bars[ends[:, 1]]) @ [1, 1, 2], kind="stable").tolist()
    for wire in shortest_first * (
        1 if len(ends) > _MANY_WIRES else _PASSES
    ):  # a later pass knows of the wires that came after
        if wire in paths:
            _mark(used, paths[wire], -1)
        paths[wire] = _search(ground, used, bars, ends[wire, 0], ends[wire, 1], cost, came_from)
        _mark(used, paths[wire], 1)
    return [paths[wire] for wire in range(len(ends))], used


@kernel
def _mark(used: np.ndarray, path: np.ndarray, change: int) -> None:
    """A corner takes its cell on both axes."""
    for k in range(1, len(path) - 1):
        for axis in (LEVEL, UPRIGHT):
            if path[k - 1, axis] != path[k + 1, axis]:
                used[path[k, 0], path[k, 1], axis] += change


@kernel
def _search(
    ground: np.ndarray,
    used: np.ndarray,
    bars: np.ndarray,
    source: int,
    target: int,
    cost: np.ndarray,
    came_from: np.ndarray,
) -> np.ndarray:
    """A state is a cell and the axis along which it was entered. `cost` is infinite before and after."""
    width, height = ground.shape
    left, right, target_y = bars[target]
    reach = _DETOUR + max(right - left, bars[source, 1] - bars[source, 0])
    low_x, high_x = (
        max(min(left, bars[source, 0]) - reach, 0),
        min(max(right, bars[source, 1]) + reach, width - 1),
    )
    low_y, high_y = (
        max(min(target_y, bars[source, 2]) - reach, 0),
        min(max(target_y, bars[source, 2]) + reach, height - 1),
    )
    queue, touched = [(0.0, 0, 0.0)], [0]
    queue.pop()
    for x in range(bars[source, 0], bars[source, 1] + 1):
        start = (x * height + bars[source, 2]) * 2 + UPRIGHT
        cost[start], came_from[start] = 0.0, -1
        touched.append(start)
        heapq.heappush(queue, (0.0, start, 0.0))
    while True:
        _, state, spent = heapq.heappop(queue)
        if spent > cost[state]:
            continue
        x, y, axis = state // 2 // height, state // 2 % height, state % 2
        if y == target_y and left <= x <= right:
            break
        for dx, dy in ((0, 1), (0, -1), (1, 0), (-1, 0)):
            nx, ny, next_axis = x + dx, y + dy, UPRIGHT if dy else LEVEL
            arrives = dy != 0 and ny == target_y and left <= nx <= right
            is_open = low_x <= nx <= high_x and low_y <= ny <= high_y and ground[nx, ny] != BLOCKED
            if not (arrives or is_open) or (dx != 0 and came_from[state] < 0):  # it leaves a bar upright
                continue
            step = 1 + _SHARING * used[nx, ny, next_axis] + _CROSSING * used[nx, ny, 1 - next_axis]
            if next_axis != axis:
                step += _BEND + _SHARING * used[x, y, next_axis]
            if next_axis == LEVEL and ground[nx, ny] != FREE:
                step += _BESIDE_A_BAR
            after = (nx * height + ny) * 2 + next_axis
            if spent + step < cost[after]:
                cost[after], came_from[after] = spent + step, state
                touched.append(after)
                to_go = max(left - nx, nx - right, 0) + abs(ny - target_y)
                heapq.heappush(queue, (spent + step + 1.01 * to_go, after, spent + step))
    cells = []
    while state >= 0:
        cells.append((state // 2 // height, state // 2 % height))
        state = came_from[state]
    for state in touched:
        cost[state] = np.inf
    return np.array(cells[::-1])
