"""The classifiers that the stacked autoencoder of Wang, Lu, Cao and others is compared with."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.cluster import KMeans

from tsa_engine.learning.ssae import Progress, quiet


@dataclass(eq=False, repr=False)
class MatrixCNN(ClassifierMixin, BaseEstimator):
    """Lays each standardised row out as a square: two 3x3 convolutions with pooling, then a dense layer.

    Classes are whole numbers from 0.
    """

    steps: int = 1000
    batch_size: int = 64
    learning_rate: float = 0.005
    threads: int = 1
    seed: int = 0

    def fit(self, x: np.ndarray, y: np.ndarray, progress: Progress = quiet) -> Self:
        import torch
        from torch import nn

        torch.set_num_threads(self.threads)
        rng, images, target = np.random.default_rng(self.seed), _squares(x), torch.from_numpy(y)
        pooled = math.ceil(images.shape[-1] / 4)
        self.network_ = nn.Sequential(
            *(nn.Conv2d(1, 8, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()),
            *(nn.Conv2d(8, 16, 3, padding=1), nn.MaxPool2d(2, ceil_mode=True), nn.ReLU()),
            *(nn.Flatten(), nn.Linear(16 * pooled**2, 64), nn.ReLU(), nn.Linear(64, int(y.max()) + 1)),
        ).to(memory_format=torch.channels_last)
        # Drawn here, because torch's own generator is shared with every other job in the process.
        for weights in self.network_.parameters():
            spread = weights[0].numel() ** -0.5 if weights.ndim > 1 else 0.0
            weights.data.copy_(torch.from_numpy(rng.normal(0, spread, weights.shape)))
        optimiser = torch.optim.AdamW(self.network_.parameters(), weight_decay=0.1, fused=True)
        for step in range(self.steps):
            if step % 50 == 0:
                progress(step, self.steps, "Training")
            rows = rng.integers(len(x), size=self.batch_size)
            optimiser.param_groups[0]["lr"] = self.learning_rate * (1 - step / self.steps)
            optimiser.zero_grad()
            nn.functional.cross_entropy(self.network_(images[rows]), target[rows]).backward()
            optimiser.step()
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.network_(_squares(x)).argmax(dim=1).numpy()


@dataclass(eq=False, repr=False)
class ClusterVote(ClassifierMixin, BaseEstimator):
    """k-means, with each cluster given the commonest class of its members."""

    clusters: int = 10
    seed: int = 0

    def fit(self, x: np.ndarray, y: np.ndarray) -> Self:
        self.kmeans_ = KMeans(self.clusters, random_state=self.seed).fit(x)
        members = (y[self.kmeans_.labels_ == cluster] for cluster in range(self.clusters))
        self.votes_ = np.array([np.bincount(classes, minlength=1).argmax() for classes in members])
        return self

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.votes_[self.kmeans_.predict(x)]


def _squares(x: np.ndarray) -> Any:
    import torch

    side = math.ceil(math.sqrt(x.shape[1]))
    padded = np.pad(x.astype(np.float32), ((0, 0), (0, side**2 - x.shape[1])))
    return torch.from_numpy(padded).reshape(-1, 1, side, side)
