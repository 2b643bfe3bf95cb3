"""Updating an image classifier as labelled cases arrive (Peng et al., section 2.2)."""

from __future__ import annotations

import copy
import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.learning.image_cnn import ImageCnn

LEAST_BATCH, MOST_MEMORY = 50, 50_000
_PASSES = 12  # over the remembered cases, in a retraining
_RETRAINING_BATCH = 128
_RETRAINING_RATE = 0.0005
_SURE = 1.28  # standard deviations: nine times in ten it is not luck


@dataclass(frozen=True)
class UpdateSettings:
    batch: int = 400  # K: W is updated after this many new cases
    memory: int = 2000  # N: from this many of the newest
    floor: float = 0.97  # the network is retrained when a batch's accuracy is lower
    oldest: int = 10  # or when this many batches have passed without a retraining

    def __post_init__(self) -> None:
        whole = isinstance(self.batch, int) and isinstance(self.memory, int)
        if not (whole and LEAST_BATCH <= self.batch <= self.memory <= MOST_MEMORY):
            raise InputError(
                f"K and N must be whole numbers: K at least {LEAST_BATCH}, and N from K to {MOST_MEMORY:,}."
            )
        if not (isinstance(self.floor, int | float) and 0 <= self.floor <= 1):
            raise InputError("The accuracy floor must lie between 0 and 1. Write 97% as 0.97.")


@dataclass(frozen=True)
class Step:
    cases: int  # seen so far
    accuracy: float  # on the newest batch, before anything was learned from it
    retrained: bool  # otherwise only W was updated
    kept: bool  # the candidate beat the network before it on the held-out cases


def for_retraining(network: ImageCnn, steps: int, batch_size: int, learning_rate: float) -> ImageCnn:
    """A copy that goes on from these weights, with its convolutions held. The original never changes."""
    twin = copy.copy(network)
    twin.warm_start, twin.conv_steps, twin.steps = True, 0, steps
    twin.batch_size, twin.learning_rate = batch_size, learning_rate
    return twin


def update_online(
    network: ImageCnn, images: np.ndarray, y: np.ndarray, held_out: np.ndarray, settings: UpdateSettings
) -> Iterator[tuple[Step, ImageCnn]]:
    """After each batch, what happened and the network now in use. `held_out` cases are never learned from."""
    age = 0
    for first in range(0, len(y), settings.batch):
        end = min(first + settings.batch, len(y))
        accuracy = float((network.predict(images[first:end]) == y[first:end]).mean())
        newest = np.arange(max(end - settings.memory, 0), end)
        learned, judged = newest[~held_out[newest]], newest[held_out[newest]]
        age, retrained, kept = age + 1, False, False
        if len(learned) > 1 and len(judged):
            steps = math.ceil(_PASSES * len(learned) / _RETRAINING_BATCH)
            candidate = for_retraining(network, steps, _RETRAINING_BATCH, _RETRAINING_RATE)
            candidate.realign(images[learned])
            if retrained := accuracy < settings.floor or age >= settings.oldest:
                candidate.fit(images[learned], y[learned])
                age = 0
            if kept := _badness(candidate, images[judged], y[judged]) < _badness(
                network, images[judged], y[judged]
            ):
                network = candidate
        yield Step(end, accuracy, retrained, kept), network


def clearly_better(wrong_before: np.ndarray, wrong_after: np.ndarray) -> bool:
    """McNemar's test, on the cases where only one of the two is wrong."""
    mended, broken = (wrong_before & ~wrong_after).sum(), (wrong_after & ~wrong_before).sum()
    return bool(mended - broken > _SURE * math.sqrt(mended + broken))


def _badness(network: ImageCnn, images: np.ndarray, y: np.ndarray) -> tuple[int, float]:
    """The number of errors, and then the squared error to break a tie."""
    second = network.predict_proba(images)[:, 1]
    return int(((second >= 0.5) != y).sum()), float(((second - y) ** 2).sum())
