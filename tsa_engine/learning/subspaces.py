"""Subspace-extension clustering: boxes grown around samples for as long as their residual rises.

Wang and Guan, "Application of an unsupervised clustering algorithm to power grid security level assessment".
"""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils.validation import validate_data

SIGNIFICANT = 1.96
NOISE = -1
# How many samples a box holds at each step. The last bounds the work for a box, so that cost is linear.
GROWTH = np.array([2, 5, 12, 30])


def residual(held: np.ndarray, volume: np.ndarray, total: np.ndarray | int) -> np.ndarray:
    """How far a box's count exceeds that of `total` samples spread evenly over the unit cube."""
    expected = volume * total
    mean = (held + expected) / 2
    return (held - expected) / np.sqrt(np.maximum(mean * (1 - mean / total) / 2, 1e-12))


class SubspaceClustering(ClusterMixin, BaseEstimator):
    """Clusters of any shape, which take in later samples with no refit.

    A box is a cube about its seed, once the features are scaled to the unit cube and multiplied by
    `weights`. Given classes `y`, boxes are grown within each class, and stop at a sample of another.
    A group of boxes that holds fewer than `least_cluster` samples is noise.

    For each sample: `samples_`, `classes_of_`, `labels_` (its cluster, or -1) and `boundary_`.
    For each significant optimal box: `box_seeds_` and `box_radii_`.
    """

    def __init__(
        self, weights: np.ndarray | None = None, least_cluster: int = 10, random_state: int = 0
    ) -> None:
        self.weights = weights
        self.least_cluster = least_cluster
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        X = validate_data(self, X, dtype=float)
        span = np.ptp(X, axis=0)
        self.weights_ = np.where(span > 0, 1.0 if self.weights is None else self.weights, 0.0)
        self.scale_ = self.weights_ / np.where(span > 0, span, 1)
        self.samples_, self.boundary_ = X[:0], np.zeros(0, bool)
        self.box_radii_ = np.zeros(0)
        self.classes_of_, self.box_seeds_, self.groups_ = np.zeros((3, 0), int)
        return self._extend(X, y)

    def partial_fit(self, X: np.ndarray, y: np.ndarray | None = None) -> Self:
        """Grow boxes for the new samples alone. The scaling and the earlier boxes stay as they are."""
        if not hasattr(self, "samples_"):
            return self.fit(X, y)
        return self._extend(validate_data(self, X, dtype=float, reset=False), y)

    @property
    def labels_(self) -> np.ndarray:
        """Clusters are numbered from the largest."""
        sizes = np.bincount(self.groups_)
        number = np.argsort(np.argsort(-sizes, kind="stable"))
        return np.where(sizes >= self.least_cluster, number, NOISE)[self.groups_]

    def box_corners(self) -> tuple[np.ndarray, np.ndarray]:
        """Each box's lowest and highest corner, in the features' own units and within their range."""
        seeds, half = (
            self.samples_[self.box_seeds_],
            self.box_radii_[:, None] / np.maximum(self.scale_, 1e-30),
        )
        low, high = self.samples_.min(axis=0), self.samples_.max(axis=0)
        return np.maximum(seeds - half, low), np.minimum(seeds + half, high)

    def _extend(self, X: np.ndarray, y: np.ndarray | None) -> Self:
        old, old_boxes = len(self.samples_), len(self.box_seeds_)
        self.samples_ = np.concatenate([self.samples_, X])
        self.classes_of_ = np.concatenate([self.classes_of_, np.zeros(len(X), int) if y is None else y])
        self.boundary_ = np.concatenate([self.boundary_, np.zeros(len(X), bool)])
        tree = KDTree(self.samples_ * self.scale_, balanced_tree=False)

        waiting = np.arange(tree.n) >= old
        box, sample = self._pairs(self.box_seeds_, self.box_radii_, tree, waiting.nonzero()[0])
        waiting[sample] = False
        links = [(self.box_seeds_[box], sample), *self._grow(tree, waiting)]

        # A box is connected to another if a box of its own size around the other's seed would touch it.
        seeds, radii = self.box_seeds_, self.box_radii_
        for near, others in ((slice(old_boxes, None), seeds), (slice(old_boxes), seeds[old_boxes:])):
            box, other = self._pairs(seeds[near], 2 * radii[near], tree, others)
            links.append((seeds[near][box], other))
        self._join(links)
        return self

    def _grow(self, tree: KDTree, waiting: np.ndarray) -> list[tuple[np.ndarray, np.ndarray]]:
        """Visit every waiting sample. Gives each significant box as links from its seed to its samples."""
        candidates = waiting.nonzero()[0]
        neighbours, optimal, maximal, radius, significant = self._boxes_around(tree, candidates)
        row_of = dict(zip(candidates.tolist(), range(len(candidates)), strict=True))
        kept = []
        for start in np.random.default_rng(self.random_state).permutation(candidates).tolist():
            seeds = [start] if waiting[start] else []
            while seeds:
                seed = seeds.pop()
                row, waiting[seed] = row_of[seed], False
                if not significant[row]:
                    continue
                kept.append(row)
                waiting[neighbours[row, : optimal[row]]] = False
                shell = neighbours[row, optimal[row] : maximal[row]]
                shell = shell[waiting[shell] & (self.classes_of_[shell] == self.classes_of_[seed])]
                waiting[shell], self.boundary_[shell] = False, True
                seeds += shell.tolist()
        self.box_seeds_ = np.concatenate([self.box_seeds_, candidates[kept]])
        self.box_radii_ = np.concatenate([self.box_radii_, radius[kept]])
        inside = np.arange(neighbours.shape[1]) < optimal[kept, None]
        return [(np.repeat(candidates[kept], optimal[kept]), neighbours[kept][inside])]

    def _boxes_around(self, tree: KDTree, seeds: np.ndarray) -> tuple[np.ndarray, ...]:
        """Each seed's neighbours, nearest first; how many of them its optimal and its maximal box hold;
        and the optimal box's radius and significance. Growth depends on the samples alone, not on the order
        of the visits, so it is worked out for all seeds at once.
        """
        held = np.unique(np.minimum(GROWTH, tree.n))
        distances, neighbours = tree.query(tree.data[seeds], np.arange(1, held[-1] + 1), p=np.inf)
        radii, classes = distances[:, held - 1], self.classes_of_[seeds, None]
        weights = self.weights_[self.weights_ > 0]
        volume = np.minimum(2 * radii[:, :, None] / weights, 1).prod(axis=2)
        mixed = (self.classes_of_[neighbours] != classes).cumsum(axis=1)[:, held - 1] > 0
        residuals = np.where(mixed, -np.inf, residual(held, volume, np.bincount(self.classes_of_)[classes]))

        stops = np.ones_like(mixed)
        stops[:, :-2] = residuals[:, 1:-1] <= residuals[:, :-2]
        step = stops.argmax(axis=1)
        best = np.arange(len(seeds)), step
        maximal = held[np.minimum(step + 1, len(held) - 1)]
        return neighbours, held[step], maximal, radii[best], residuals[best] >= SIGNIFICANT

    def _pairs(
        self, seeds: np.ndarray, radii: np.ndarray, tree: KDTree, samples: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each cube, by its position, with each of `samples` that lies in it and is of its class."""
        found = KDTree(tree.data[samples]).query_ball_point(tree.data[seeds], radii, p=np.inf)
        cube = np.repeat(np.arange(len(seeds)), [len(inside) for inside in found])
        sample = samples[[index for inside in found for index in inside]]
        alike = self.classes_of_[seeds[cube]] == self.classes_of_[sample]
        return cube[alike], sample[alike]

    def _join(self, links: list[tuple[np.ndarray, np.ndarray]]) -> None:
        """Merge the groups of linked samples. A new sample starts in a group of its own."""
        count = len(self.samples_)
        groups = np.concatenate([self.groups_, np.arange(len(self.groups_), count)])
        ends = tuple(groups[np.concatenate(side)] for side in zip(*links, strict=True))
        graph = coo_array((np.ones(len(ends[0]), bool), ends), (count, count))
        self.groups_ = connected_components(graph, directed=False)[1][groups]
