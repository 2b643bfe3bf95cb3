"""t-SNE maps (van der Maaten and Hinton, 2008) by openTSNE, held as plain arrays for storing."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from tsa_engine.learning.contrast import neighbours_apart

DIMENSIONS = 50
PERPLEXITY = 30
_LARGEST_SCORE = 5.0  # in standard deviations, so that one wild cell does not own an axis
_PHASES = ((75, 12.0), (200, 1.0))  # steps and exaggeration
STEPS = sum(steps for steps, _ in _PHASES)
_THETA = 0.8  # of Barnes-Hut
_SURROUNDINGS = 60  # the mapped rows among which a new one is placed


@dataclass(frozen=True, eq=False)
class Projection:
    """Onto the leading principal components, where distances are cheap."""

    centre: np.ndarray
    scale: np.ndarray
    limit: np.ndarray
    axes: np.ndarray  # (column, component)

    @classmethod
    def fit(cls, rows: np.ndarray, standardise: bool) -> Self:
        """`standardise` is for columns in different units. Only they may hold NaN, read as the mean."""
        from sklearn.utils.extmath import randomized_svd

        centre, scale, limit = rows.mean(axis=0), np.ones(rows.shape[1], np.float32), np.inf
        if standardise:
            known = np.ma.masked_invalid(rows.astype(float))
            centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
            scale, limit = np.where(spread > 1e-6 * abs(centre), spread, 1), _LARGEST_SCORE
        parts = centre, scale, np.array([limit], np.float32)
        axes = randomized_svd(_scores(rows, *parts), min(DIMENSIONS, *rows.shape), n_iter=2, random_state=0)[
            2
        ]
        return cls(*parts, np.ascontiguousarray(axes.T))

    def transform(self, rows: np.ndarray) -> np.ndarray:
        return _scores(rows, self.centre, self.scale, self.limit) @ self.axes


def _scores(rows: np.ndarray, centre: np.ndarray, scale: np.ndarray, limit: np.ndarray) -> np.ndarray:
    scores = ((rows - centre) / scale).clip(-limit, limit).astype(np.float32, copy=False)
    scores[np.isnan(scores)] = 0
    return scores


@dataclass(frozen=True, eq=False)
class TsneMap:
    vectors: np.ndarray
    places: np.ndarray  # (row, 2)
    neighbours: np.ndarray  # of each vector, outside its own group

    @classmethod
    def fit(
        cls,
        vectors: np.ndarray,
        groups: np.ndarray,
        rightwards: np.ndarray,
        threads: int = 1,
        stepped: Callable[[int], None] = lambda _steps: None,
    ) -> Self:
        """The finished map is turned so that the rows marked `rightwards` lie to the right of the others."""
        from openTSNE import TSNEEmbedding
        from openTSNE.affinity import PerplexityBasedNN

        perplexity = min(PERPLEXITY, (len(vectors) - 1) // 3)
        affinities = PerplexityBasedNN(vectors, perplexity, method="exact", n_jobs=threads)
        start = np.random.default_rng(0).normal(0, 1e-6, (len(vectors), 2))
        start[:, : vectors.shape[1]] += 1e-4 * vectors[:, :2] / (vectors[:, 0].std() or 1)
        embedding, done = TSNEEmbedding(start, affinities, theta=_THETA, n_jobs=threads), 0
        for steps, exaggeration in _PHASES:
            embedding.optimize(
                steps,
                inplace=True,
                exaggeration=exaggeration,
                callbacks=lambda step, _error, _places, done=done: stepped(done + step),
            )
            done += steps
        places = np.asarray(embedding) @ [1, 1j]
        places *= np.exp(-1j * np.angle(places[rightwards].sum()))  # the map is centred
        return cls(
            vectors, np.c_[places.real, places.imag].astype(np.float32), neighbours_apart(vectors, groups)
        )

    def place(self, vector: np.ndarray) -> np.ndarray:
        """Where one more row belongs. The map stays as it is."""
        from openTSNE import TSNEEmbedding
        from openTSNE.affinity import PerplexityBasedNN

        near = np.argsort(np.linalg.norm(self.vectors - vector, axis=1))[:_SURROUNDINGS]
        affinities = PerplexityBasedNN(
            self.vectors[near], 5, method="exact", knn_kwargs={"algorithm": "kd_tree"}
        )
        placed = TSNEEmbedding(self.places[near], affinities).prepare_partial(vector[None], k=1)
        return np.asarray(placed.optimize(50, learning_rate=0.1, exaggeration=1.5, max_grad_norm=0.25))[0]

    def is_remote(self, vector: np.ndarray) -> bool:
        """Further from the map's rows than any of them is from another. Its place then says little."""
        widest = np.linalg.norm(self.vectors - self.vectors[self.neighbours[:, 0]], axis=1).max()
        return bool(np.linalg.norm(self.vectors - vector, axis=1).min() > widest)
