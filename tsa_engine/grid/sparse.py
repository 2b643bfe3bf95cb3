"""Sparse LU factorisation on a fixed pattern, with no pivoting.

Outages and faults change a network's values but not its pattern, so the pattern is analysed once a grid.
The numeric routines ask only that their elements can be added, multiplied and divided: the power flow
gives them real numbers, and the simulator the complex values of many runs at once.
"""

from __future__ import annotations

import heapq
from collections.abc import Collection
from typing import Any, NamedTuple

import numpy as np

from tsa_engine.compiled import inlined
from tsa_engine.errors import InputError

MOST_WORK, MOST_WORK_A_NODE = 30_000_000, 3000  # multiplications in one factorisation: the sum of both


class Pattern(NamedTuple):
    """Compressed rows of L and U together, in elimination order."""

    position: np.ndarray  # each node's row
    row_start: np.ndarray
    column: np.ndarray
    diagonal: np.ndarray
    kept_from: int  # right-hand sides are zero in the rows before this one
    kept_start: np.ndarray  # each row's first slot in a column from `kept_from` on

    def slots(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Where the entries between these nodes are stored."""
        size = len(self.position)
        keys = np.repeat(np.arange(size), np.diff(self.row_start)) * size + self.column
        wanted = self.position[rows].astype(np.int64) * size + self.position[columns]
        return np.searchsorted(keys, wanted).astype(np.uint32)

    @property
    def solve_cost(self) -> int:
        return int((self.row_start[1:] - self.kept_start)[self.kept_from :].sum())


def analyse(size: int, rows: np.ndarray, columns: np.ndarray, last: Collection[int] = ()) -> Pattern:
    """Order the nodes by minimum degree and find the fill. Nodes in `last` are eliminated after the rest."""
    neighbours: list[set[int]] = [set() for _ in range(size)]
    for row, column in zip(rows.tolist(), columns.tolist(), strict=True):
        if row != column:
            neighbours[row].add(column)
            neighbours[column].add(row)
    filled = [{node} for node in range(size)]
    position = np.full(size, -1)
    queue = [(node in last, len(neighbours[node]), node) for node in range(size)]
    heapq.heapify(queue)
    eliminated = work = 0
    while queue:
        _, degree, node = heapq.heappop(queue)
        if position[node] >= 0 or degree != len(neighbours[node]):
            continue
        work += degree * degree * (node not in last)
        if work > MOST_WORK + MOST_WORK_A_NODE * size:
            raise InputError(
                "The network is meshed far more densely than any real one, and cannot be solved."
            )
        position[node], eliminated = eliminated, eliminated + 1
        filled[node] |= neighbours[node]
        for other in neighbours[node]:
            filled[other].add(node)
            neighbours[other] |= neighbours[node]
            neighbours[other] -= {other, node}
            heapq.heappush(queue, (other in last, len(neighbours[other]), other))

    by_row = [np.sort(position[list(filled[node])]) for node in np.argsort(position)]
    row_start = np.cumsum([0, *map(len, by_row)])
    kept_from = size - len(last) if last else 0
    diagonal = row_start[:-1] + [np.searchsorted(entries, row) for row, entries in enumerate(by_row)]
    kept_start = row_start[:-1] + [np.searchsorted(entries, kept_from) for entries in by_row]
    # Unsigned indices spare numba its check for negative ones.
    return Pattern(
        position.astype(np.uint32),
        row_start.astype(np.uint32),
        np.concatenate(by_row).astype(np.uint32),
        diagonal.astype(np.uint32),
        kept_from,
        kept_start.astype(np.uint32),
    )


@inlined
def factorise(pattern: Pattern, values: Any, scratch: Any) -> None:
    """Replace `values` by L and U, with each pivot stored as its reciprocal."""
    row_start, column, diagonal = pattern.row_start, pattern.column, pattern.diagonal
    for row in range(len(diagonal)):
        for slot in range(row_start[row], row_start[row + 1]):
            scratch[column[slot]] = values[slot]
        for slot in range(row_start[row], diagonal[row]):
            pivot = column[slot]
            multiplier = scratch[pivot] * values[diagonal[pivot]]
            scratch[pivot] = multiplier
            for upper in range(diagonal[pivot] + np.uint32(1), row_start[pivot + 1]):
                scratch[column[upper]] = scratch[column[upper]] - multiplier * values[upper]
        for slot in range(row_start[row], row_start[row + 1]):
            values[slot] = scratch[column[slot]]
        values[diagonal[row]] = 1.0 / scratch[row]


@inlined
def substitute_forward(pattern: Pattern, factors: Any, x: Any) -> None:
    for row in range(pattern.kept_from, len(pattern.diagonal)):
        total = x[row]
        for slot in range(pattern.kept_start[row], pattern.diagonal[row]):
            total = total - factors[slot] * x[pattern.column[slot]]
        x[row] = total


@inlined
def substitute_back(pattern: Pattern, factors: Any, x: Any, first: int, stop: int) -> None:
    """Finish the solution in rows `first` to `stop`; the rows from `stop` on must be finished already."""
    for row in range(stop - 1, first - 1, -1):
        total = x[row]
        # Downwards, so that the row finished last is needed last.
        for slot in range(pattern.row_start[row + 1] - 1, pattern.diagonal[row], -1):
            at = np.uint32(slot)
            total = total - factors[at] * x[pattern.column[at]]
        x[row] = total * factors[pattern.diagonal[row]]
