"""Scoring the two-stage models and their baselines on cases that none of them has seen."""

from __future__ import annotations

from dataclasses import asdict
from typing import Any

import numpy as np

from tsa_engine.datasets.base import TEST_SEED
from tsa_engine.datasets.channels import channels_of
from tsa_engine.datasets.snapshot import FEATURES, snapshot_features
from tsa_engine.learning.baselines import best_threshold, fit_baselines
from tsa_engine.learning.scoring import score
from tsa_engine.training import Request
from tsa_engine.training.snapshot_cases import Examples
from tsa_engine.training.snapshot_model import SnapshotModel, channel_values, features_from

UNSEEN, NOISY, BLANKED = "Unseen cases", "With 1% vector error", "With 10% of channels missing"
_RULE_FEATURE = "heading_spread_deg"
_PLOTTED = 1500
_BIN_EDGES = (0, 0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 0.99, 1)


class Examination:
    """The test cases: as simulated, with noise, and with blanks."""

    def __init__(self, request: Request, cases: int) -> None:
        self._request, self._grid = request, request.study.grid
        frame = request.datasets.frame(FEATURES, cases, TEST_SEED, request.progress)
        self._unstable = (frame.label == "unstable").to_numpy()
        self._values = channel_values(self._grid, frame)

    def of_model(self, model: SnapshotModel, name: str) -> dict[str, Any]:
        """`headline` rows, and what the charts of the unseen cases are drawn from."""
        channels, rng, unstable = channels_of(self._grid), np.random.default_rng(TEST_SEED), self._unstable
        clean = model.judge(self._grid, self._values)
        rows = [self._row(name, UNSEEN, clean.p_unstable, clean.verdict)]
        for condition, spoil in ((NOISY, channels.with_noise), (BLANKED, channels.with_blanks)):
            judged = model.judge(self._grid, spoil(self._values, rng))
            rows.append(self._row(name, condition, judged.p_unstable, judged.verdict))
        rows.append(self._row(f"{name}, stage one alone", UNSEEN, clean.p_stage_one))
        bins = np.digitize(clean.p_unstable, _BIN_EDGES[1:-1])
        return {
            "headline": rows,
            "band": model.estimator.band_,
            "thresholds": asdict(model.thresholds),
            "stage_two_share": float((clean.stage == 2).mean()),
            "confusion": {
                truth: {
                    verdict: int((clean.verdict[cases] == verdict).sum())
                    for verdict in ("stable", "uncertain", "unstable")
                }
                for truth, cases in (("stable", ~unstable), ("unstable", unstable))
            },
            "calibration": [
                {
                    "predicted": float(clean.p_unstable[bins == k].mean()),
                    "observed": float(unstable[bins == k].mean()),
                    "cases": int((bins == k).sum()),
                }
                for k in np.unique(bins)
            ],
            "sample": {
                "p_stage_one": clean.p_stage_one[:_PLOTTED].round(7).tolist(),
                "p_unstable": clean.p_unstable[:_PLOTTED].round(7).tolist(),
                "unstable": unstable[:_PLOTTED].tolist(),
            },
        }

    def of_baselines(self, model: SnapshotModel, examples: Examples, most_cases: int) -> list[dict[str, Any]]:
        """Rows for baselines with the model's own inputs and stage one's cases. They have no `uncertain`."""
        request, table = self._request, features_from(self._grid, model.imputer, self._values)
        rows, X = [], examples.features[:, model.columns]
        for name, used, fitted in fit_baselines(X, examples.unstable, most_cases, request.seed):
            rows.append(self._row(f"{name}, {used:,} cases", UNSEEN, fitted.predict(table[model.columns].T)))
            request.progress(len(rows), 4, "Training the baselines")
        column = [feature.name for feature in snapshot_features(self._grid)].index(_RULE_FEATURE)
        limit_deg = best_threshold(examples.features[:, column], examples.unstable)
        return [
            *rows,
            self._row(f"Rule: angle 150 ms ahead over {limit_deg:.0f}°", UNSEEN, table[column] > limit_deg),
        ]

    def _row(
        self, name: str, test: str, p_unstable: np.ndarray, verdicts: np.ndarray | None = None
    ) -> dict[str, Any]:
        return {"model": name, "test": test, **score(p_unstable.astype(float), self._unstable, verdicts)}
