"""Ordered levels from subspace-extension clusters, and the nearest-neighbour rule on their boundary."""

from __future__ import annotations

from typing import Self

import numpy as np
from scipy.spatial import KDTree
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from tsa_engine.learning.subspaces import NOISE, SubspaceClustering

NEIGHBOURS = 5
_REACH = 2.0  # times the widest gap between a training sample and its nearest


def merge_into_levels(clusters: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """For each sample, the commonest level in its cluster. Noise counts as one cluster."""
    counts = np.zeros((clusters.max() + 2, levels.max() + 1), int)
    np.add.at(counts, (clusters, levels), 1)
    return counts.argmax(axis=1)[clusters]


class LevelClassifier(ClassifierMixin, BaseEstimator):
    """Levels are 0, 1, 2 and so on, from the worst. A point takes that of its five nearest boundary samples.

    With `supervised`, boxes are grown within each level, and samples on a frontier between levels are
    boundary samples too. Without, the levels only name the clusters, as in the paper.
    """

    def __init__(
        self, weights: np.ndarray | None = None, supervised: bool = True, random_state: int = 0
    ) -> None:
        self.weights = weights
        self.supervised = supervised
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        self.clustering_ = SubspaceClustering(self.weights, random_state=self.random_state)
        self.levels_, self.boundary_, self.reach_ = np.zeros(0, int), np.zeros(0, bool), 0.0
        return self.partial_fit(X, y)

    def partial_fit(self, X: np.ndarray, y: np.ndarray) -> Self:
        if not hasattr(self, "clustering_"):
            return self.fit(X, y)
        old, clustering = len(self.levels_), self.clustering_
        clustering.partial_fit(X, y if self.supervised else None)
        self.levels_ = levels = np.concatenate([self.levels_, y])
        space = self.place(clustering.samples_)
        gaps, nearest = KDTree(space).query(space[old:], np.arange(1, min(NEIGHBOURS + 1, len(space)) + 1))
        if not old:
            self.reach_ = _REACH * float(gaps[:, :2].max())

        clustered = clustering.labels_ != NOISE
        if self.supervised:
            boundary = clustering.boundary_ | ~clustered
            boundary[:old] = self.boundary_
            boundary[nearest[(levels[nearest] != levels[old:, None]).any(axis=1)]] = True
        else:
            boundary = clustering.boundary_ & clustered
        self.boundary_ = boundary if boundary.sum() >= NEIGHBOURS else np.ones_like(boundary)
        return self

    def place(self, X: np.ndarray) -> np.ndarray:
        """Points in the space where distances are measured."""
        check_is_fitted(self)
        return np.asarray(X, float) * self.clustering_.scale_

    def votes(self, X: np.ndarray) -> np.ndarray:
        """The levels of each point's nearest boundary samples, lowest first."""
        space, clustering = self.place(X), self.clustering_
        levels = self.levels_ if self.supervised else merge_into_levels(clustering.labels_, self.levels_)
        tree = KDTree(self.place(clustering.samples_[self.boundary_]))
        nearest = tree.query(space, np.arange(1, min(NEIGHBOURS, tree.n) + 1))[1]
        return np.sort(levels[self.boundary_][nearest], axis=1)

    def predict(self, X: np.ndarray) -> np.ndarray:
        """The middle vote, which is the majority's if there is one; at most one above the lowest vote."""
        votes = self.votes(X)
        return np.minimum(votes[:, (votes.shape[1] - 1) // 2], votes[:, 0] + 1)

    def covers(self, X: np.ndarray) -> np.ndarray:
        """Whether some sample is near enough to each point for its level to mean anything."""
        return KDTree(self.place(self.clustering_.samples_)).query(self.place(X))[0] <= self.reach_

    def arrays(self) -> dict[str, np.ndarray]:
        """All that was learned, to be stored and given to `restore`."""
        return {
            f"{prefix}{name}": np.array(value, order="C")
            for prefix, part in (("", self), ("clustering_.", self.clustering_))
            for name, value in vars(part).items()
            if name.endswith("_") and name != "clustering_"
        }

    def restore(self, arrays: dict[str, np.ndarray]) -> Self:
        self.clustering_ = SubspaceClustering(self.weights, random_state=self.random_state)
        for key, value in arrays.items():
            prefix, _, name = key.rpartition(".")
            setattr(self.clustering_ if prefix else self, name, value if value.ndim else value.item())
        return self
