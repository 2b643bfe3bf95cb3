"""Simulating what the image classifier learns from, is calibrated on and is scored on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import chain

import numpy as np
import pandas as pd
from scipy.special import expit

from tsa_engine.datasets import pmu
from tsa_engine.datasets.base import Datasets, Progress, block_draws
from tsa_engine.datasets.cases import Cases, label_cases, random_cases
from tsa_engine.datasets.window import CLEARING_S, FEATURES, Layout, Traces, record
from tsa_engine.datasets.window_training import lessons
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.learning.guard import RangeGuard
from tsa_engine.learning.image_cnn import ImageCnn
from tsa_engine.learning.scoring import Thresholds
from tsa_engine.simulation.study import Study

_FIELD_SHARE = 0.4  # of the training images are seen through simulated PMUs
_SCALING_CASES = 8000
_LABEL_BLUR_S = 0.001  # the CCT behind a margin is only bracketed
_WIDE_MARGIN_S = 0.06
# Frames a second and noise level. The thresholds for recordings are the most cautious of these.
_HARDEST_RECORDINGS = ((25, 1.0), (25, 0.0), (60, 1.0))


@dataclass(frozen=True, eq=False)
class Examples:
    inputs: np.ndarray  # of the network, in half precision
    unstable: np.ndarray  # as a probability
    margin: np.ndarray
    guard: RangeGuard


def simulate_examples(
    study: Study, layout: Layout, network: ImageCnn, count: int, seed: int, progress: Progress
) -> Examples:
    """Only the network's inputs are kept. Without `warm_start`, it learns its scaling on the way."""
    rng, noise = np.random.default_rng(seed), pmu.noise_of(study.grid, layout)

    def pictured() -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for lesson in lessons(study, seed):
            traces = record(lesson.cases, layout, pmu.RECORD_UNTIL_S)
            field = rng.random(len(traces)) < _FIELD_SHARE
            images = np.concatenate([traces[~field].images(), pmu.field_images(traces[field], noise, rng)])
            sound = np.isfinite(images).all(axis=(1, 2))
            yield images[sound], np.concatenate([lesson.margin_s[~field], lesson.margin_s[field]])[sound]

    supply = pictured()
    first = [next(supply)]
    if not network.warm_start:
        while sum(len(images) for images, _ in first) < min(count, _SCALING_CASES):
            first.append(next(supply))
        network.fit_scaling(np.concatenate([images for images, _ in first]))
    inputs = np.empty((count, *network.inputs(first[0][0][:1]).shape[1:]), np.float16)
    margin_s, ends, done = np.empty(count), [], 0
    for images, margins_s in chain(first, supply):
        progress(done, count, "Simulating cases")
        block = network.inputs(images[: count - done])
        rows, done = slice(done, done + len(block)), done + len(block)
        inputs[rows], margin_s[rows] = block, margins_s[: len(block)]
        ends += [block.min(axis=0).ravel(), block.max(axis=0).ravel()]
        if done == count:
            break
    return Examples(inputs, *targets(margin_s), RangeGuard.fit(np.array(ends)))


def targets(margin_s: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The network's two: P(unstable), and the margin from -1 to 1."""
    return expit(-margin_s / _LABEL_BLUR_S), np.tanh(margin_s / _WIDE_MARGIN_S)


def unseen_cases(
    study: Study, count: int, seed: int, progress: Progress
) -> Iterator[tuple[Cases, pd.DataFrame]]:
    """The cases of the `window` data set with this seed, a block at a time, and their outcomes."""
    frames = Datasets(study).stream(replace(FEATURES, label_points=_outcomes), count, seed, progress)
    for block, frame in enumerate(frames):
        if len(frame):
            cases = random_cases(study, *block_draws(study.grid, seed, block), CLEARING_S)
            yield replace(cases, faults=cases.faults[frame.case_row.to_numpy()]), frame


def _outcomes(study: Study, points: OperatingPoints, rng: np.random.Generator) -> pd.DataFrame:
    cases = random_cases(study, points, rng, CLEARING_S)
    return label_cases(cases, pd.DataFrame({"case_row": np.arange(len(cases.faults))}))


def unseen_traces(
    study: Study, layout: Layout, count: int, seed: int, progress: Progress
) -> Iterator[tuple[Traces, pd.DataFrame]]:
    for cases, frame in unseen_cases(study, count, seed, progress):
        yield record(cases, layout, pmu.RECORD_UNTIL_S), frame


def calibrate(
    study: Study, layout: Layout, network: ImageCnn, count: int, seed: int, progress: Progress
) -> tuple[Thresholds, Thresholds]:
    """The thresholds for simulated images and for recordings, from cases that the network has not seen."""
    rng, noise = np.random.default_rng(seed), pmu.noise_of(study.grid, layout)
    chances, labels = [], []
    for traces, frame in unseen_traces(
        study, layout, count, seed, lambda a, b, _: progress(a, b, "Calibrating")
    ):
        views = [pmu.frame_images(pmu.frames(traces, hz, k * noise, rng)) for hz, k in _HARDEST_RECORDINGS]
        chances.append([network.predict_proba(images)[:, 1] for images in (traces.images(), *views)])
        labels.append((frame.label == "unstable").to_numpy())
    each = [Thresholds.calibrate(p_unstable, np.concatenate(labels)) for p_unstable in np.hstack(chances)]
    return each[0], most_cautious(each)


def most_cautious(each: list[Thresholds]) -> Thresholds:
    return Thresholds(min(t.stable_below for t in each), max(t.unstable_from for t in each))
