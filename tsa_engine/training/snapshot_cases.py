"""The simulated cases that the two-stage models learn from."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from itertools import count

import numpy as np
import pandas as pd

from tsa_engine.batch import Batch
from tsa_engine.datasets.base import POINTS_A_BLOCK, TRAINING_SEED, Progress
from tsa_engine.datasets.cases import Cases, label_cases, random_cases, uprated
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.snapshot import PAPER_HORIZON_S
from tsa_engine.errors import InputError
from tsa_engine.grid.sampling import sample_points
from tsa_engine.learning.imputation import GaussianImputer
from tsa_engine.simulation.study import Study
from tsa_engine.training.snapshot_model import features_from

CLEARING_S = (0.0, 0.55)
HEAVY_LOAD_LEVEL = (0.9, 1.2)
HEAVY_UPRATING = 1.15
_HEAVY_EVERY = 4  # blocks
_NOISY_SHARE, _BLANKED_SHARE = 0.3, 0.25


@dataclass(frozen=True, eq=False)
class Examples(Batch):
    features: np.ndarray  # (case, feature), derived after noise was added and blanks were filled
    unstable: np.ndarray
    operating_point: np.ndarray
    had_blanks: np.ndarray


class CaseSource:
    """An endless, seeded supply. No operating point appears in two of its draws."""

    def __init__(self, study: Study, seed: int, progress: Progress) -> None:
        if seed < 0:
            raise InputError(f"The seed is {seed}; it must not be negative.")
        self._study, self._seed, self._progress = study, TRAINING_SEED + seed, progress
        self._channels, self._blocks = channels_of(study.grid), self._stream()
        self._rng = np.random.default_rng(self._seed)
        values = np.hstack([self._channels.read(next(self._blocks)[1]) for _ in range(_HEAVY_EVERY)])
        self.imputer = GaussianImputer.fit(self._with_some_noise(values[:, ~np.isnan(values[0])]).T)

    def draw(
        self, cases: int, message: str, keep: Callable[[np.ndarray], np.ndarray] | None = None
    ) -> Examples:
        """Measure this many cases, to the end of a block, and label those whose features `keep` marks."""
        parts, seen = [], 0
        while seen < cases:
            self._progress(seen, cases, message)
            block, drawn = next(self._blocks)
            seen += max(len(drawn.faults), POINTS_A_BLOCK)
            values = self._channels.read(drawn)
            rows = (~np.isnan(values[0])).nonzero()[0]
            values = self._with_some_noise(values[:, rows])
            blanked = self._rng.random(len(rows)) < _BLANKED_SHARE
            values[:, blanked] = self._channels.with_blanks(values[:, blanked], self._rng)
            features = features_from(self._study.grid, self.imputer, values).T
            kept = keep(features).nonzero()[0] if keep else np.arange(len(rows))
            chosen = replace(drawn, faults=drawn.faults[rows[kept]])
            heavy = drawn.study is not self._study
            labels = label_cases(chosen, pd.DataFrame({"row": kept}), PAPER_HORIZON_S if heavy else None)
            kept, points = labels.row.to_numpy(), labels.operating_point.to_numpy() + block * POINTS_A_BLOCK
            parts.append(
                Examples(features[kept], (labels.label == "unstable").to_numpy(), points, blanked[kept])
            )
        return Examples.concatenate(parts)

    def _with_some_noise(self, values: np.ndarray) -> np.ndarray:
        noisy = self._rng.random(values.shape[1]) < _NOISY_SHARE
        values[:, noisy] = self._channels.with_noise(values[:, noisy], self._rng)
        return values

    def _stream(self) -> Iterator[tuple[int, Cases]]:
        study, heavy = self._study, uprated(self._study, HEAVY_UPRATING)
        for block in count():
            seed = (self._seed + 1 << 32) + block
            if block % _HEAVY_EVERY == 1:
                points = sample_points(heavy.grid, POINTS_A_BLOCK, seed, load_level=HEAVY_LOAD_LEVEL)
                yield block, random_cases(heavy, points, self._rng, CLEARING_S)
            else:
                points = sample_points(study.grid, POINTS_A_BLOCK, seed)
                yield block, random_cases(study, points, self._rng, CLEARING_S)
