"""Nearest neighbours in a time series, where the moments around a good match are no further news."""

from __future__ import annotations

import numpy as np


def nearest_apart(cost: np.ndarray, times: np.ndarray, count: int, spacing: np.timedelta64) -> np.ndarray:
    """Up to `count` positions, cheapest first, each at least `spacing` from those before it.

    A position whose cost is not finite is never chosen.
    """
    reach = 64 * count
    while True:
        # The cheapest few settle the answer, unless they crowd together.
        limit = np.partition(cost, reach)[reach] if reach < len(cost) else np.inf
        rest = np.flatnonzero(cost <= limit if np.isfinite(limit) else np.isfinite(cost))
        rest, chosen = rest[np.argsort(cost[rest], kind="stable")], list[int]()
        while len(rest) and len(chosen) < count:
            chosen.append(rest[0])
            rest = rest[1:][abs(times[rest[1:]] - times[rest[0]]) >= spacing]
        if len(chosen) == count or not np.isfinite(limit):
            return np.array(chosen, int)
        reach *= 8
