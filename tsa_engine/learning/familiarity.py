"""Whether rows of switches and measurements are like those that a model learned from."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from tsa_engine.learning.guard import RangeGuard

LEAST_REPEATS = 30  # of a pattern of switches, for it to be known
_RANGE_ROOM = 0.05  # of a column's span
_DISTANCE_QUANTILE, _DISTANCE_ROOM = 0.99, 1.15
_RIDGE = 1e-3


def patterns_of(switches: np.ndarray) -> np.ndarray:
    """Each row of booleans as one value that can be sorted and compared."""
    packed = np.ascontiguousarray(np.packbits(switches, axis=1))
    return packed.view(f"V{packed.shape[1]}").ravel()


@dataclass(frozen=True, eq=False)
class Familiarity:
    """Three tests: the pattern of switches, each column's range, and how the `free` columns go together.

    The last is a Mahalanobis distance, after the switches' own effect is taken out. It catches rows whose
    values are each ordinary but never came together.
    """

    switch: np.ndarray  # marks columns
    free: np.ndarray
    known: np.ndarray  # patterns, as (pattern, switch)
    ranges: RangeGuard
    whitening: np.ndarray  # from the free columns, the switches and a one, to uncorrelated unit scores
    furthest: float

    @classmethod
    def fit(cls, x: np.ndarray, switch: np.ndarray, free: np.ndarray, barred: np.ndarray) -> Self:
        """The patterns of the `barred` rows never count as known."""
        patterns, repeats = np.unique(x[:, switch] != 0, axis=0, return_counts=True)
        repeats[np.isin(patterns_of(patterns), patterns_of(barred[:, switch] != 0))] = 0
        causes = np.column_stack([x[:, switch], np.ones(len(x))])
        effect = np.linalg.lstsq(causes, x[:, free])[0]
        rest = x[:, free] - causes @ effect
        scale = np.where(rest.std(axis=0) > 1e-6, rest.std(axis=0), 1.0)
        variances, axes = np.linalg.eigh((rest / scale).T @ (rest / scale) / len(x))
        to_scores = axes / np.sqrt(variances + _RIDGE) / scale[:, None]
        distance = np.linalg.norm(rest @ to_scores, axis=1)
        return cls(
            switch,
            free,
            patterns[repeats >= LEAST_REPEATS],
            RangeGuard.fit(x, _RANGE_ROOM),
            np.vstack([to_scores, -effect @ to_scores]),
            float(_DISTANCE_ROOM * np.quantile(distance, _DISTANCE_QUANTILE)),
        )

    def new_pattern(self, x: np.ndarray) -> np.ndarray:
        return ~np.isin(patterns_of(x[:, self.switch] != 0), patterns_of(self.known))

    def out_of_range(self, x: np.ndarray) -> np.ndarray:
        scores = np.column_stack([x[:, self.free], x[:, self.switch], np.ones(len(x))]) @ self.whitening
        return self.ranges.outside(x) | ~(np.linalg.norm(scores, axis=1) <= self.furthest)

    def to_json(self) -> dict[str, Any]:
        arrays = {name: getattr(self, name).tolist() for name in ("switch", "free", "known", "whitening")}
        return arrays | {"ranges": self.ranges.to_json(), "furthest": self.furthest}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        switch, free = np.array(stored["switch"]), np.array(stored["free"])
        known = np.array(stored["known"], bool).reshape(-1, switch.sum())
        ranges = RangeGuard.from_json(stored["ranges"])
        return cls(switch, free, known, ranges, np.array(stored["whitening"]), stored["furthest"])
