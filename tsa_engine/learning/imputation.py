"""Filling blanks from the other columns, for measurements that are highly redundant."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

_RIDGE = 1e-4  # of each column's variance
_CELLS_AT_ONCE = 4_000_000


@dataclass(frozen=True, eq=False)
class GaussianImputer:
    """A blank takes its expected value given the row's other cells, as if the columns were jointly normal."""

    mean: np.ndarray
    scale: np.ndarray
    precision: np.ndarray  # the inverse of the correlation matrix

    @classmethod
    def fit(cls, X: np.ndarray) -> Self:
        """From complete rows."""
        mean, scale = X.mean(axis=0, dtype=float), np.maximum(X.std(axis=0, dtype=float), 1e-9)
        standard = (X - mean) / scale
        correlation = standard.T @ standard / len(X) + _RIDGE * np.eye(len(mean))
        return cls(mean, scale, np.ascontiguousarray(np.linalg.inv(correlation)))

    def disagreement(self, X: np.ndarray, columns: slice) -> np.ndarray:
        """How far each of these columns lies from what a row's other cells imply, in standard deviations."""
        weights = self.precision[columns] / np.sqrt(self.precision.diagonal()[columns, None]) / self.scale
        return X @ weights.T.astype(X.dtype) - weights @ self.mean

    def transform(self, X: np.ndarray) -> np.ndarray:
        blank = np.isnan(X)
        if not blank.any():
            return X
        filled, counts = X.copy(order="K"), blank.sum(axis=1)
        # Rows with equally many blanks solve systems of one size, and so can be solved together.
        for count in np.unique(counts[counts > 0]):
            alike = (counts == count).nonzero()[0]
            at_once = max(_CELLS_AT_ONCE // max(count**2, X.shape[1]), 1)
            for rows in np.split(alike, range(at_once, len(alike), at_once)):
                columns = blank[rows].nonzero()[1].reshape(len(rows), count)
                known = np.where(blank[rows], 0.0, (X[rows] - self.mean) / self.scale)
                pull = np.take_along_axis(known @ self.precision, columns, axis=1)
                among = self.precision[columns[:, :, None], columns[:, None, :]]
                standard = -np.linalg.solve(among, pull[..., None])[..., 0]
                filled[rows[:, None], columns] = self.mean[columns] + self.scale[columns] * standard
        return filled
