"""The bus admittance matrix of a grid under any outages, and its islands."""

from __future__ import annotations

from functools import lru_cache

import numpy as np
from scipy import sparse

from tsa_engine.compiled import kernel
from tsa_engine.grid.network import Grid


class Admittance:
    """The matrix as a list of entries; the first ones are the diagonal, in bus order."""

    def __init__(self, grid: Grid) -> None:
        branches, size = grid.branches, len(grid.buses.number)
        f, t = branches.from_bus, branches.to_bus
        series = 1 / branches.z_pu
        own = series + 0.5j * branches.b_pu
        tap = branches.tap
        # Each branch's share of the entries (from, from), (from, to), (to, from) and (to, to).
        at_from, at_to = own / abs(tap) ** 2 + branches.from_shunt_pu, own + branches.to_shunt_pu
        self.stamps_pu = np.stack([at_from, -series / tap.conj(), -series / tap, at_to], axis=1)
        mutual, inverse = np.unique(np.stack([f * size + t, t * size + f], axis=1), return_inverse=True)
        self.branch_entries = np.column_stack([f, size + inverse, t])
        self.row = np.concatenate([np.arange(size), mutual // size])
        self.column = np.concatenate([np.arange(size), mutual % size])
        self._shunt_pu = grid.buses.shunt_pu
        self._per_branch = sparse.csr_array(
            (self.stamps_pu.ravel(), (self.branch_entries.ravel(), np.repeat(np.arange(len(f)), 4))),
            shape=(len(self.row), len(f)),
        )

    def values_pu(self, branch_on: np.ndarray) -> np.ndarray:
        """The entries as (case, entry), for branch states given as (case, branch)."""
        values = np.ascontiguousarray((self._per_branch @ branch_on.T).T)
        values[:, : len(self._shunt_pu)] += self._shunt_pu
        return values


@lru_cache(maxsize=16)
def admittance_of(grid: Grid) -> Admittance:
    return Admittance(grid)


def sum_by_bus(grid: Grid, buses: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Add (case, element) values up into (case, bus)."""
    totals = np.zeros((len(values), len(grid.buses.number)), values.dtype)
    np.add.at(totals.T, buses, values.T)
    return totals


def largest_island(grid: Grid, branch_on: np.ndarray) -> np.ndarray:
    """Which buses, as (case, bus), lie in the island that has the most of them."""
    inside = np.empty((len(branch_on), len(grid.buses.number)), bool)
    _mark_largest(grid.branches.from_bus, grid.branches.to_bus, np.ascontiguousarray(branch_on), inside)
    return inside


@kernel
def _mark_largest(
    from_bus: np.ndarray, to_bus: np.ndarray, branch_on: np.ndarray, inside: np.ndarray
) -> None:
    count = inside.shape[1]
    parent, size = np.empty(count, np.int64), np.empty(count, np.int64)
    for case in range(len(branch_on)):
        for bus in range(count):
            parent[bus], size[bus] = bus, 0
        for branch in range(len(from_bus)):
            if branch_on[case, branch]:
                a, b = from_bus[branch], to_bus[branch]
                while parent[a] != a:
                    parent[a] = parent[parent[a]]
                    a = parent[a]
                while parent[b] != b:
                    parent[b] = parent[parent[b]]
                    b = parent[b]
                parent[max(a, b)] = min(a, b)
        largest = 0
        for bus in range(count):  # a parent never follows its child, so one pass finds every root
            root = parent[bus] = parent[parent[bus]]
            size[root] += 1
            if size[root] > size[largest]:
                largest = root
        for bus in range(count):
            inside[case, bus] = parent[bus] == largest
