"""Three autoencoders that train together: the published classifier, and a regressor that asks for labels."""

from __future__ import annotations

from copy import deepcopy
from dataclasses import dataclass
from pathlib import Path
from typing import Self, TypeVar

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin, clone

from tsa_engine.learning.ssae import SSAE, Progress, SSAEClassifier, SSAERegressor, quiet

MEMBERS = 3
NO_LABEL = -1
Network = TypeVar("Network", bound=SSAE)


def _members(network: Network, x: np.ndarray, progress: Progress) -> list[Network]:
    """Three pre-trained copies that differ in their seeds."""
    members = []
    for k in range(MEMBERS):
        member = clone(network).set_params(seed=MEMBERS * network.seed + k, warm_start=True)
        members.append(member.pretrain(x, lambda *_, k=k: progress(k, MEMBERS, "Pre-training")))
    return members


@dataclass(eq=False, repr=False)
class TriTrainingClassifier(ClassifierMixin, BaseEstimator):
    """Tri-training SSAE as Wei and others published it.

    Each network learns a bootstrap sample of the labelled rows. In each round it also learns the unlabelled
    rows to which both others give one class with a probability over `confidence`. The three vote.
    `pseudo_labels_` holds those classes as (round, member, unlabelled row): a position in `classes_`, or -1.
    """

    network: SSAEClassifier
    confidence: float = 0.95
    rounds: int = 4

    def fit(self, x: np.ndarray, y: np.ndarray, unlabelled: np.ndarray, progress: Progress = quiet) -> Self:
        self.classes_, y = np.unique(y, return_inverse=True)
        rng = np.random.default_rng(self.network.seed)
        # Drawn within each class, so that no sample lacks one.
        by_class = [(y == k).nonzero()[0] for k in range(len(self.classes_))]
        samples = [np.concatenate([rng.choice(rows, len(rows)) for rows in by_class]) for _ in range(MEMBERS)]
        pretrained = _members(self.network, np.concatenate([x, unlabelled]), progress)
        pseudo = np.full((MEMBERS, len(unlabelled)), NO_LABEL)
        history: list[np.ndarray] = []
        while True:
            self.members_ = []
            for start, rows, given in zip(pretrained, samples, pseudo, strict=True):
                progress(len(history), self.rounds + 1, f"Tri-training round {len(history)}")
                taken = given != NO_LABEL
                inputs = np.concatenate([x[rows], unlabelled[taken]])
                self.members_.append(deepcopy(start).fit(inputs, np.concatenate([y[rows], given[taken]])))
            before, pseudo = pseudo, self._agreed(unlabelled)
            if len(history) == self.rounds or (pseudo == before).all():
                break
            history.append(pseudo)
        self.pseudo_labels_ = np.array(history, int).reshape(len(history), *pseudo.shape)
        return self

    def _agreed(self, x: np.ndarray) -> np.ndarray:
        p = np.array([member.predict_proba(x) for member in self.members_])
        said = np.where(p.max(axis=2) > self.confidence, p.argmax(axis=2), NO_LABEL)
        one, other = np.roll(said, 1, axis=0), np.roll(said, 2, axis=0)
        return np.where(one == other, one, NO_LABEL)

    def predict_proba(self, x: np.ndarray) -> np.ndarray:
        return np.mean([member.predict_proba(x) for member in self.members_], axis=0)

    def predict(self, x: np.ndarray) -> np.ndarray:
        """The majority's class; of three different ones, the most probable."""
        p = np.array([member.predict_proba(x) for member in self.members_])
        votes = (p == p.max(axis=2, keepdims=True)).sum(axis=0)
        return self.classes_[(votes + p.mean(axis=0)).argmax(axis=1)]


@dataclass(eq=False, repr=False)
class TriTrainingRegressor(RegressorMixin, BaseEstimator):
    """Three networks with regression heads, each taught every labelled row.

    They give each other no labels. Their disagreement says how far to trust them, and which rows are worth
    labelling (`most_disputed`). With `warm_start`, a further `fit` goes on from the present weights.
    """

    network: SSAERegressor
    warm_start: bool = False

    def fit(
        self,
        x: np.ndarray,
        y: np.ndarray,
        unlabelled: np.ndarray | None = None,
        weight: np.ndarray | float = 1.0,
        progress: Progress = quiet,
    ) -> Self:
        if not (self.warm_start and hasattr(self, "members_")):
            rows = x if unlabelled is None else np.concatenate([x, unlabelled])
            self.members_ = _members(self.network, rows, progress)
        for k, member in enumerate(self.members_):

            def report(done: int, total: int, _message: str, k: int = k) -> None:
                progress(k * total + done, MEMBERS * total, f"Fine-tuning network {k + 1} of {MEMBERS}")

            member.set_params(steps=self.network.steps).fit(x, y, weight=weight, progress=report)
        return self

    def predict_each(self, x: np.ndarray) -> np.ndarray:
        """As (member, row, head)."""
        return np.array([member.predict(x) for member in self.members_])

    def predict(self, x: np.ndarray) -> np.ndarray:
        return self.predict_each(x).mean(axis=0)

    def save(self, folder: Path) -> None:
        for k, member in enumerate(self.members_):
            member.save(folder / f"network-{k}.safetensors")

    @classmethod
    def load(cls, folder: Path) -> Self:
        members = [SSAERegressor.load(folder / f"network-{k}.safetensors") for k in range(MEMBERS)]
        model = cls(clone(members[0]))
        model.members_ = members
        return model


def most_disputed(readings: np.ndarray, count: int) -> np.ndarray:
    """Which rows to label, from readings as (member, row, quantity) whose signs are what matters.

    Rows are taken in turn where a sign is most in doubt and where the members lie furthest apart.
    """
    spread = readings.std(axis=0) + 1e-12
    in_doubt = (abs(readings.mean(axis=0)) / spread).min(axis=1).argsort()
    apart = (-spread / spread.mean(axis=0)).min(axis=1).argsort()
    turns = np.column_stack([in_doubt, apart]).ravel()
    return turns[np.sort(np.unique(turns, return_index=True)[1])][:count]
