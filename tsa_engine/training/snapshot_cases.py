"""The simulated cases that the two-stage models learn from."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsa_engine.batch import Batch
from tsa_engine.datasets.base import TRAINING_SEED, Progress
from tsa_engine.datasets.cases import Cases, label_cases, random_cases, uprated
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.snapshot import PAPER_HORIZON_S
from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.learning.imputation import GaussianImputer
from tsa_engine.simulation.sampling import sample_points
from tsa_engine.simulation.study import Study
from tsa_engine.training.snapshot_model import features_from

CLEARING_S = (0.0, 0.55)
POINTS_A_BLOCK = 480  # about what the sampler solves at once
HEAVY_LOAD_LEVEL = (0.8, 1.2)
HEAVY_UPRATING = 1.15
_HEAVY_EVERY = 4  # blocks
_NOISY_SHARE, _BLANKED_SHARE = 0.25, 0.2


@dataclass(frozen=True, eq=False)
class Examples(Batch):
    features: np.ndarray  # (case, feature), derived after noise was added and blanks were filled
    unstable: np.ndarray
    operating_point: np.ndarray
    had_blanks: np.ndarray


class CaseSource:
    """An endless, seeded supply, in which no operating point is used twice.

    Most blocks are on sampled points. The rest lie around the base dispatch at loads up to 120%, with uprated
    machines, and are labelled over 10 s, since heavy loads lose synchronism late.
    """

    def __init__(self, study: Study, seed: int, progress: Progress) -> None:
        if seed < 0:
            raise InputError(f"The seed is {seed}; it must not be negative.")
        self._study, self._heavy = study, uprated(study, HEAVY_UPRATING)
        self._seed, self._progress, self._block = TRAINING_SEED + seed, progress, 0
        self._channels, self._rng = channels_of(study.grid), np.random.default_rng(self._seed)
        values = np.hstack([self._channels.read(self._next_cases(True)) for _ in range(2)])
        self.imputer = GaussianImputer.fit(self._with_some_noise(values[:, ~np.isnan(values[0])]).T)

    def draw(
        self,
        cases: int,
        message: str,
        keep: Callable[[np.ndarray], np.ndarray] | None = None,
        heavy: bool = True,
    ) -> Examples:
        """Measure this many cases, to the end of a block, and label those whose features `keep` marks."""
        parts, seen = [], 0
        while seen < cases:
            self._progress(seen, cases, message)
            drawn = self._next_cases(heavy)
            seen += max(len(drawn.faults), POINTS_A_BLOCK)
            if len(drawn.faults):
                parts.append(self._examples(drawn, keep))
        if not parts:
            raise InputError("Every line's opening splits this grid, so there is no fault to learn from.")
        return Examples.concatenate(parts)

    def _examples(self, cases: Cases, keep: Callable[[np.ndarray], np.ndarray] | None) -> Examples:
        values = self._channels.read(cases)
        rows = (~np.isnan(values[0])).nonzero()[0]
        values = self._with_some_noise(values[:, rows])
        blanked = self._rng.random(len(rows)) < _BLANKED_SHARE
        values[:, blanked] = self._channels.with_blanks(values[:, blanked], self._rng)
        features = features_from(self._study.grid, self.imputer, values).T
        kept = keep(features).nonzero()[0] if keep else np.arange(len(rows))
        horizon_s = PAPER_HORIZON_S if cases.study is self._heavy else None
        labels = label_cases(
            replace(cases, faults=cases.faults[rows[kept]]), pd.DataFrame({"row": kept}), horizon_s
        )
        kept, points = labels.row.to_numpy(), labels.operating_point.to_numpy() + self._block * POINTS_A_BLOCK
        return Examples(features[kept], (labels.label == "unstable").to_numpy(), points, blanked[kept])

    def _with_some_noise(self, values: np.ndarray) -> np.ndarray:
        noisy = self._rng.random(values.shape[1]) < _NOISY_SHARE
        values[:, noisy] = self._channels.with_noise(values[:, noisy], self._rng)
        return values

    def _next_cases(self, heavy: bool) -> Cases:
        self._block += 1
        if heavy and self._block % _HEAVY_EVERY == 1:
            return random_cases(
                self._heavy, _heavy_points(self._heavy.grid, self._rng), self._rng, CLEARING_S
            )
        points = sample_points(self._study.grid, POINTS_A_BLOCK, (self._seed + 1 << 32) + self._block)
        return random_cases(self._study, points, self._rng, CLEARING_S)


def _heavy_points(grid: Grid, rng: np.random.Generator) -> OperatingPoints:
    points, level = (
        OperatingPoints.base(grid, POINTS_A_BLOCK),
        rng.uniform(*HEAVY_LOAD_LEVEL, (POINTS_A_BLOCK, 1)),
    )

    def spread(size: float, like: np.ndarray) -> np.ndarray:
        return rng.uniform(1 - size, 1 + size, like.shape)

    scale = level * spread(0.05, points.load_p_mw)
    points.load_p_mw[:] *= scale
    points.load_q_mvar[:] *= scale
    points.unit_vm_pu[:] *= spread(0.005, points.unit_vm_pu)
    p_mw = points.unit_p_mw * np.where(grid.units.is_wind, np.minimum(level, 1), level)
    points.unit_p_mw[:] = np.minimum(p_mw * spread(0.08, p_mw), grid.units.p_max_mw)
    balance(grid, points, np.ones_like(points.unit_on))
    return points
