"""Scoring and calibration, the same for every method. `unstable` arrays are boolean."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np


def split_by_group(groups: np.ndarray, shares: Sequence[float], seed: int) -> list[np.ndarray]:
    """Row positions for each share, with no group on two sides."""
    names, group = np.unique(groups, return_inverse=True)
    rank = np.random.default_rng(seed).permutation(len(names))[group]
    part = np.searchsorted(np.cumsum(shares)[:-1] / sum(shares) * len(names), rank, side="right")
    return [(part == k).nonzero()[0] for k in range(len(shares))]


@dataclass(frozen=True)
class Thresholds:
    """On P(unstable): `stable` below the first, `unstable` from the second on, and `uncertain` between."""

    stable_below: float = 0.5
    unstable_from: float = 0.5

    @classmethod
    def calibrate(
        cls, p_unstable: np.ndarray, unstable: np.ndarray, missed: float = 0.001, false_alarms: float = 0.005
    ) -> Thresholds:
        """From held-out cases, so that both rates hold with 90% confidence on cases like them.

        That takes 2.3 / `missed` unstable cases. With fewer, all that is known is that none was missed.
        """
        low = _order_statistic(p_unstable[unstable], missed)
        high = np.nextafter(-_order_statistic(-p_unstable[~unstable], false_alarms), np.inf)
        return cls(float(min(low, 0.5)), float(max(high, 0.5)))

    def verdicts(self, p_unstable: np.ndarray) -> np.ndarray:
        sure = [p_unstable < self.stable_below, p_unstable >= self.unstable_from]
        return np.select(sure, ["stable", "unstable"], "uncertain")


def _order_statistic(values: np.ndarray, rate: float) -> float:
    from scipy.stats import binom

    if not len(values):
        return -np.inf
    allowed = max(int(binom.ppf(0.1, len(values), rate)) - 1, 0)
    return float(np.sort(values)[allowed])


def score(
    p_unstable: np.ndarray, unstable: np.ndarray, verdicts: np.ndarray | None = None
) -> dict[str, float]:
    """`accuracy` makes every case choose, at 0.5. The other rates are those of `verdicts`, if given."""
    verdicts = Thresholds().verdicts(p_unstable) if verdicts is None else verdicts
    counts = {
        "cases": len(unstable),
        "unstable_cases": int(unstable.sum()),
        "errors": int(((p_unstable >= 0.5) != unstable).sum()),
        "missed_cases": int((unstable & (verdicts == "stable")).sum()),
        "false_alarm_cases": int((~unstable & (verdicts == "unstable")).sum()),
        "uncertain_cases": int((verdicts == "uncertain").sum()),
    }
    return {
        "accuracy": 1 - counts["errors"] / counts["cases"],
        "missed": counts["missed_cases"] / max(counts["unstable_cases"], 1),
        "false_alarms": counts["false_alarm_cases"] / max(counts["cases"] - counts["unstable_cases"], 1),
        "uncertain": counts["uncertain_cases"] / counts["cases"],
        **counts,
    }
