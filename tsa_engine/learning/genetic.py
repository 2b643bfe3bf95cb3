"""Genetic selection of a few features, and of their weights, for a nearest-neighbour rule."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple, Self

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import rankdata
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import validate_data

_NEIGHBOURS = 5
_COPY_CORRELATION = 0.9995
_COST_OF_A_FEATURE = 0.005  # it must lower the error by this share to stay
_LEAST_WEIGHT = 0.02


class _Individual(NamedTuple):
    error: float
    genes: dict[int, float]  # weight by feature


class GeneticSelector(TransformerMixin, BaseEstimator):
    """Picks at most `most` features whose five nearest neighbours best tell the rank of a target.

    Fitness is the leave-one-out error on at most `fitness_samples` samples. Constant features are never
    picked, nor a copy of an earlier feature, so put the preferred ones first. `features_` are column
    positions, heaviest first, and `weights_` apply to them once scaled to the unit cube.
    """

    def __init__(
        self,
        most: int = 5,
        population: int = 24,
        generations: int = 25,
        fitness_samples: int = 2000,
        random_state: int = 0,
    ) -> None:
        self.most = most
        self.population = population
        self.generations = generations
        self.fitness_samples = fitness_samples
        self.random_state = random_state

    def fit(self, X: np.ndarray, y: np.ndarray, progress: Callable[[int], object] = lambda _: None) -> Self:
        """`progress` is told the number of each generation."""
        X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        rng = np.random.default_rng(self.random_state)
        rows = rng.permutation(len(X))[: self.fitness_samples]
        usable = _distinct_columns(X[rows])
        if not len(usable):
            self.features_, self.weights_ = np.zeros(1, int), np.ones(1)
            return self
        unit = X[rows][:, usable] / np.ptp(X[:, usable], axis=0)
        pool = _GenePool(unit, rankdata(y[rows]) / len(rows), self.most, rng)
        people = sorted((pool.founder() for _ in range(self.population)), key=lambda one: one.error)
        for generation in range(self.generations):
            progress(generation)
            # Tournaments of two: the list is sorted, so the lower position wins.
            parents = rng.integers(len(people), size=(self.population, 2, 2)).min(axis=2)
            people += [pool.child(people[a].genes, people[b].genes) for a, b in parents]
            people = _fittest(people, self.population)
        genes = sorted(people[0].genes.items(), key=lambda gene: -gene[1])
        self.features_ = usable[[feature for feature, _ in genes]]
        self.weights_ = np.array([weight for _, weight in genes])
        return self

    def transform(self, X: np.ndarray) -> np.ndarray:
        return validate_data(self, X, reset=False)[:, self.features_]


def _distinct_columns(X: np.ndarray) -> np.ndarray:
    varying = (np.ptp(X, axis=0) > 1e-9 * np.maximum(abs(X).max(axis=0), 1)).nonzero()[0]
    standard = (X[:, varying] - X[:, varying].mean(axis=0)) / X[:, varying].std(axis=0)
    copies = np.triu(abs(standard.T @ standard) > _COPY_CORRELATION * len(X), 1)
    return varying[~copies.any(axis=0)]


def _fittest(people: list[_Individual], count: int) -> list[_Individual]:
    """The best of each set of features, so that one set cannot take the population over."""
    best: dict[frozenset[int], _Individual] = {}
    for one in sorted(people, key=lambda one: one.error):
        best.setdefault(frozenset(one.genes), one)
    return list(best.values())[:count]


class _GenePool:
    """Breeds and judges. A linear fit proposes features and weights; only the neighbours' error selects."""

    def __init__(self, unit: np.ndarray, target: np.ndarray, most: int, rng: np.random.Generator) -> None:
        self.unit, self.target, self.rng = unit - unit.mean(axis=0), target - target.mean(), rng
        self.most = min(most, unit.shape[1])
        self.gram, self.moment = self.unit.T @ self.unit, self.unit.T @ self.target

    def founder(self) -> _Individual:
        features: list[int] = []
        while len(features) < self.most:
            features.append(self._newcomer(features))
        return self._judged(self._fitted(features))

    def child(self, mother: dict[int, float], father: dict[int, float]) -> _Individual:
        rng, kind = self.rng, self.rng.random()
        if kind < 0.35:
            return self._judged({f: weight * rng.lognormal(0, 0.3) for f, weight in mother.items()})
        if kind < 0.55:
            both = father | mother
            chosen = rng.permutation(list(both))[: self.most].tolist()
            return self._judged({feature: both[feature] for feature in chosen})
        features = rng.permutation(list(mother))[: self.most - rng.integers(1, 3)].tolist()
        while not features or (len(features) < self.most and rng.random() < 0.85):
            features.append(self._newcomer(features))
        return self._judged(self._fitted(features))

    def _solve(self, features: list[int], right: np.ndarray) -> np.ndarray:
        return np.linalg.solve(self.gram[np.ix_(features, features)] + 1e-6 * np.eye(len(features)), right)

    def _newcomer(self, features: list[int]) -> int:
        """A feature at random, the likelier the more it adds to a linear fit on `features`."""
        shares = self._solve(features, self.gram[features])
        unexplained = self.gram.diagonal() - (shares * self.gram[features]).sum(axis=0)
        # Near-copies of the chosen features are held back: their differences mean little to a distance.
        gain = (self.moment - shares.T @ self.moment[features]) ** 2 / (
            unexplained + 0.05 * self.gram.diagonal()
        )
        odds = (gain / max(gain.max(), 1e-30)) ** 3 + 1e-4
        odds[features] = 0
        return int(self.rng.choice(len(odds), p=odds / odds.sum()))

    def _fitted(self, features: list[int]) -> dict[int, float]:
        slopes = abs(self._solve(features, self.moment[features])) + 1e-12
        return dict(zip(features, slopes.tolist(), strict=True))

    def _judged(self, genes: dict[int, float]) -> _Individual:
        weights = np.maximum(np.array(list(genes.values())) / max(genes.values()), _LEAST_WEIGHT)
        space = self.unit[:, list(genes)] * weights
        count = min(_NEIGHBOURS + 1, len(space))
        nearest = KDTree(space, balanced_tree=False).query(space, np.arange(1, count + 1))[1]
        # Among duplicates a sample need not be its own nearest.
        others = nearest != np.arange(len(space))[:, None]
        estimate = (self.target[nearest] * others).sum(axis=1) / others.sum(axis=1)
        error = abs(estimate - self.target).mean() * (1 + _COST_OF_A_FEATURE * len(genes))
        return _Individual(error, dict(zip(genes, weights.tolist(), strict=True)))
