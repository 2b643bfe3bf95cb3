"""Noticing inputs that are unlike the training data."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Self

import numpy as np

MARGIN = 0.25  # of a column's span, allowed beyond each end of it
MOST_BLANK = 0.3  # of a row's cells, unless training rows had more


@dataclass(frozen=True, eq=False)
class RangeGuard:
    """Each column's allowed range. A column that never varied allows only that value. NaN is a blank."""

    low: np.ndarray
    high: np.ndarray
    most_blank: float

    @classmethod
    def fit(cls, X: np.ndarray, margin: float = MARGIN) -> Self:
        low, high = np.fmin.reduce(X).astype(float), np.fmax.reduce(X).astype(float)
        room = margin * (high - low) + 1e-6 * np.maximum(abs(low), 1)
        most_blank = max(float(np.isnan(X).mean(axis=1).max()), MOST_BLANK)
        return cls(np.nan_to_num(low - room), np.nan_to_num(high + room), most_blank)

    def cells_outside(self, X: np.ndarray) -> np.ndarray:
        low, high = (end.astype(np.result_type(X, np.float32)) for end in (self.low, self.high))
        return np.less(X, low) | np.greater(X, high)

    def outside(self, X: np.ndarray) -> np.ndarray:
        """The rows with a value out of range, or with too many blanks."""
        blanks = np.isnan(X)
        too_blank = blanks.any() and blanks.mean(axis=1) > self.most_blank
        return self.cells_outside(X).any(axis=1) | too_blank

    def to_json(self) -> dict:
        return {"low": self.low.tolist(), "high": self.high.tolist(), "most_blank": self.most_blank}

    @classmethod
    def from_json(cls, stored: dict) -> Self:
        return cls(np.array(stored["low"]), np.array(stored["high"]), stored["most_blank"])
