"""Columns that would let a model score well without learning anything."""

from __future__ import annotations

import numpy as np

# An honest measurement errs near the boundary. A leak errs only where a label was mistyped or rounded.
_SLIPS = 0.002


def gives_label_away(values: np.ndarray, unstable: np.ndarray) -> bool:
    """Whether one class fills one range of the values, and the other class the rest. NaN is a value too.

    That covers a threshold, a band (an angle within its limits) and a column that is blank for one class.
    """
    _, level = np.unique(values, return_inverse=True)
    share = np.where(unstable, 1 / unstable.sum(), -1 / (~unstable).sum())
    blank = np.isnan(values)
    by_level = np.concatenate([[0], np.bincount(level[~blank], share[~blank]).cumsum()])
    # The best range's share of one class, less its share of the other: 1 if it parts them exactly.
    parted = max(
        (sign * by_level - np.minimum.accumulate(sign * by_level)).max() + max(sign * share[blank].sum(), 0)
        for sign in (1, -1)
    )
    return bool(parted >= 1 - 2 * _SLIPS)


def counts_rows(values: np.ndarray) -> bool:
    """Whether the values are distinct whole numbers that rise down the table or leave no gap."""
    if not (values == np.round(values)).all() or len(np.unique(values)) < len(values):
        return False
    return bool((np.diff(values) > 0).all() or np.ptp(values) == len(values) - 1)
