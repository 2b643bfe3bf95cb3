"""The ten-band task of Wang, Lu, Cao and others: their three methods, and the SSAE with a score output."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from tsa_engine.compiled import thread_count
from tsa_engine.datasets.bands import BANDS, INDICATORS, Scoring, band_of, band_sections, indicators
from tsa_engine.datasets.base import TEST_SEED, TRAINING_SEED
from tsa_engine.datasets.section import section_features
from tsa_engine.simulation.study import Study
from tsa_engine.training import Effort, Request, Trained
from tsa_engine.training.pace import Demand

if TYPE_CHECKING:
    from tsa_engine.learning.ssae import SSAERegressor

TITLE = "Ten-band classifier"
TRAINING_SECTIONS, TEST_SECTIONS = 8000, 2000
STEPS = {"quick": 1000, "full": 5000}
SCORE_STEPS = 3000  # more, for the stored model
OURS = "SSAE, score output (ours)"
_PAPER_CLUSTERED = 260


@dataclass(frozen=True)
class BandModel:
    network: SSAERegressor  # of the score

    def predict(self, x: np.ndarray) -> np.ndarray:
        return band_of(self.network.predict(x)[:, 0])

    def save(self, folder: Path) -> None:
        self.network.save(folder / "ssae.safetensors")


def load(folder: Path) -> BandModel:
    from tsa_engine.learning.ssae import SSAERegressor

    return BandModel(SSAERegressor.load(folder / "ssae.safetensors"))


def demand(study: Study, effort: Effort) -> Demand:
    step_s = 4e-3 + 1.5e-5 * len(section_features(study.grid))
    sections = effort.of(TRAINING_SECTIONS + TEST_SECTIONS)
    return Demand(points=sections, fit_s=(STEPS[effort.size] + SCORE_STEPS / 4) * step_s)


def train(request: Request) -> Trained:
    from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
    from sklearn.metrics import confusion_matrix
    from sklearn.preprocessing import StandardScaler

    from tsa_engine.learning.band_baselines import ClusterVote, MatrixCNN
    from tsa_engine.learning.ssae import SSAEClassifier, SSAERegressor

    grid, steps = request.study.grid, STEPS[request.size]
    request.progress(0, 1, "Solving sections")
    known = band_sections(grid, request.effort.of(TRAINING_SECTIONS), TRAINING_SEED + request.seed)
    unseen = band_sections(grid, request.effort.of(TEST_SECTIONS), TEST_SEED)
    scoring = Scoring.fit(indicators(grid, known))
    score, true_band = (
        scoring.score(indicators(grid, known)),
        band_of(scoring.score(indicators(grid, unseen))),
    )
    x, band, x_test = known.to_numpy(), band_of(score), unseen.to_numpy()
    scaler = StandardScaler().fit(x)
    z, z_test = scaler.transform(x), scaler.transform(x_test)

    shared: dict[str, Any] = {"threads": thread_count(), "seed": request.seed}
    small: dict[str, Any] = shared | {"hidden": (64, 32, 10), "activation": "silu"}
    ours = BandModel(SSAERegressor(steps=steps + SCORE_STEPS, **small))
    softmax = SSAEClassifier(steps=steps, weight_decay=0.3, **small)
    published = SSAEClassifier(steps=steps, learning_rate=0.01, weight_decay=0.4, **shared)
    cnn = MatrixCNN(steps=steps, learning_rate=0.01, **shared)
    clusters, linear = ClusterVote(BANDS, request.seed), LinearDiscriminantAnalysis()
    progress, few = request.progress, slice(_PAPER_CLUSTERED)
    contenders: dict[str, tuple[Any, Any, np.ndarray]] = {
        OURS: (partial(ours.network.fit, x, score[:, None], progress=progress), ours, x_test),
        "SSAE, softmax, SiLU units": (partial(softmax.fit, x, band, progress=progress), softmax, x_test),
        "SAE as published": (partial(published.fit, x, band, progress=progress), published, x_test),
        "CNN": (partial(cnn.fit, z, band, progress), cnn, z_test),
        f"k-means, {_PAPER_CLUSTERED} sections": (partial(clusters.fit, z[few], band[few]), clusters, z_test),
        "k-means": (partial(clusters.fit, z, band), clusters, z_test),
        "Linear discriminant": (partial(linear.fit, z, band), linear, z_test),
    }
    headline = []
    for name, (fit, model, test_inputs) in contenders.items():
        started_s = time.process_time()
        fit()
        cost_s, miss = time.process_time() - started_s, abs(model.predict(test_inputs) - true_band)
        headline.append(
            {"model": name, "accuracy": float((miss == 0).mean()), "errors": int((miss > 0).sum())}
            | {"within_one_band": float((miss <= 1).mean()), "training_cpu_s": round(cost_s, 1)}
        )
    scores = {
        "headline": headline,
        "weights": dict(zip(INDICATORS, scoring.weights.tolist(), strict=True)),
        "confusion": confusion_matrix(true_band, ours.predict(x_test), labels=range(BANDS)).tolist(),
    }
    data = f"{len(known):,} simulated sections, tested on {len(unseen):,} others"
    return Trained(ours, list(known), data, scores)
