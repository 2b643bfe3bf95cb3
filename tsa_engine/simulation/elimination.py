"""The order in which a run's network is factorised, chosen to make each step's solution cheap."""

from __future__ import annotations

import heapq
from collections.abc import Collection

from tsa_engine.grid.admittance import admittance_of
from tsa_engine.grid.network import Grid
from tsa_engine.grid.sparse import Pattern, analyse

_MOST_NEIGHBOURS = 8  # folding away a bus that has more adds more entries than it saves


def cheapest_pattern(grid: Grid, needed: Collection[int]) -> Pattern:
    """A step only touches the corner of the factor that is eliminated last, which has the `needed` buses.

    On a small grid it has no others. On a large one that corner would be dense, so it keeps the hubs too.
    """
    matrix, size = admittance_of(grid), len(grid.buses.number)
    pattern = analyse(size, matrix.row, matrix.column, last=_with_hubs(grid, needed))
    if len(needed) ** 2 <= pattern.solve_cost:
        return analyse(size, matrix.row, matrix.column, last=needed)
    return pattern


def _with_hubs(grid: Grid, needed: Collection[int]) -> set[int]:
    """What is left once other buses have been folded into their neighbours, for as long as that is cheap."""
    neighbours: dict[int, set[int]] = {bus: set() for bus in range(len(grid.buses.number))}
    for a, b in zip(grid.branches.from_bus.tolist(), grid.branches.to_bus.tolist(), strict=True):
        neighbours[a].add(b)
        neighbours[b].add(a)
    queue = sorted((len(around), bus) for bus, around in neighbours.items())
    while queue and queue[0][0] <= _MOST_NEIGHBOURS:
        count, bus = heapq.heappop(queue)
        if bus in needed or bus not in neighbours or count != len(neighbours[bus]):
            continue
        around = neighbours.pop(bus) - {bus}
        for other in around:
            neighbours[other] = (neighbours[other] | around) - {other, bus}
            heapq.heappush(queue, (len(neighbours[other]), other))
    return set(neighbours)
