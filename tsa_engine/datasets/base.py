"""Seeded data sets, made block by block so that any size streams and a larger one extends a smaller."""

from __future__ import annotations

import pkgutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count, tee
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.files import is_sound, write_sealed
from tsa_engine.formats.tables import table_bytes
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.cluster import spread
from tsa_engine.simulation.sampling import sample_points
from tsa_engine.simulation.study import Study

FEATURE_SETS = ("snapshot", "window", "section")  # each is `FEATURES` in the module of that name
POINTS_A_BLOCK = 256
LEAST_CLASS_SHARE = 0.3
# Seeds that people type are small, so data that they generate never repeat a model's training data.
TRAINING_SEED = 1_000_000_000
TEST_SEED = 2_000_000_000
MAX_SEED = TRAINING_SEED - 1

Progress = Callable[[int, int, str], None]


def quiet(_done: int, _total: int, _message: str) -> None:
    """A `Progress` that reports nowhere."""


@dataclass(frozen=True)
class Feature:
    name: str  # the column
    description: str  # as a dispatcher says it, with its unit: "Unit 38 output, MW"
    # Where it belongs on the diagram, as positions in the grid.
    bus: int | None = None
    unit: int | None = None
    branch: int | None = None
    controllable: bool = False  # a dispatcher can set it


@dataclass(frozen=True)
class FeatureSet:
    """`label_points(study, points, rng)` gives rows of features, `label` and `operating_point` (a position in
    `points`). Further columns start with `case_`: they tell of the case or its outcome and are never inputs.
    """

    name: str
    features: Callable[[Grid], list[Feature]]
    label_points: Callable[[Study, OperatingPoints, np.random.Generator], pd.DataFrame]
    worth_keeping: bool = False  # slow to make and small to store


def feature_set(name: str) -> FeatureSet:
    if name not in FEATURE_SETS:
        raise InputError(f"There is no feature set {name!r}. Choose one of: {', '.join(FEATURE_SETS)}.")
    return pkgutil.resolve_name(f"tsa_engine.datasets.{name}:FEATURES")


def block_points(grid: Grid, seed: int, block: int) -> OperatingPoints:
    if seed < 0:
        raise InputError(f"The seed is {seed}; it must not be negative.")
    return sample_points(grid, POINTS_A_BLOCK, (seed + 1 << 32) + block)


def block_draws(grid: Grid, seed: int, block: int) -> tuple[OperatingPoints, np.random.Generator]:
    """A block's points, and the generator that draws its cases."""
    return block_points(grid, seed, block), np.random.default_rng([seed, block])


def point_of(grid: Grid, seed: int, operating_point: int) -> OperatingPoints:
    """The point behind a data set's `operating_point`."""
    block, row = divmod(operating_point, POINTS_A_BLOCK)
    return block_points(grid, seed, block)[row]


def _simulate_block(features: FeatureSet, seed: int, study: Study, block: int) -> pd.DataFrame:
    frame = features.label_points(study, *block_draws(study.grid, seed, block))
    frame["operating_point"] += block * POINTS_A_BLOCK
    return frame


@dataclass(frozen=True)
class Datasets:
    """A study's data sets. With a `folder`, blocks that are worth keeping are simulated only once."""

    study: Study
    folder: Path | None = None

    def _path(self, features: FeatureSet, seed: int, block: int) -> Path | None:
        if self.folder and features.worth_keeping:
            return self.folder / self.study.fingerprint / f"{features.name}-{seed}-{block}.parquet"
        return None

    def is_stored(self, features: FeatureSet, seed: int, block: int) -> bool:
        path = self._path(features, seed, block)
        return path is not None and is_sound(path)

    def block(self, features: FeatureSet, seed: int, block: int) -> pd.DataFrame:
        return next(self.blocks(features, seed, [block]))

    def blocks(self, features: FeatureSet, seed: int, numbers: Iterable[int]) -> Iterator[pd.DataFrame]:
        """These blocks, in order. A cluster simulates those that are not stored, several ahead."""
        planned, to_simulate = tee((block, self.is_stored(features, seed, block)) for block in numbers)
        missing = (block for block, stored in to_simulate if not stored)
        simulated = spread(partial(_simulate_block, features, seed), self.study, missing)
        for block, stored in planned:
            path = self._path(features, seed, block)
            if stored:
                yield pd.read_parquet(path)
                continue
            frame = next(simulated)
            if path:
                write_sealed(path, table_bytes(frame, path.suffix))
            yield frame

    def stream(
        self, features: FeatureSet, rows: int, seed: int, progress: Progress = quiet, balanced: bool = True
    ) -> Iterator[pd.DataFrame]:
        """`rows` unseen cases. `balanced` passes over cases of a class that would crowd the other out."""
        if rows < 1:
            raise InputError(f"The count is {rows}; it must be at least 1.")
        taken, seen, blocks = [0, 0], 0, self.blocks(features, seed, count())
        while True:
            progress(sum(taken), rows, f"Simulating {features.name} cases")
            if sum(taken) == rows:
                return
            if seen > 100 * (sum(taken) + 20):
                raise InputError(
                    "Almost every case on this grid has the same outcome, so there is no data set."
                )
            frame, keep = next(blocks), []
            for row, unstable in enumerate((frame.label == "unstable").tolist()):
                crowds = balanced and taken[unstable] > max((1 - LEAST_CLASS_SHARE) * (sum(taken) + 1) - 1, 0)
                if sum(taken) < rows and not crowds:
                    taken[unstable] += 1
                    keep.append(row)
            seen += max(len(frame), POINTS_A_BLOCK)
            yield frame.iloc[keep]

    def frame(
        self, features: FeatureSet, rows: int, seed: int, progress: Progress = quiet, balanced: bool = True
    ) -> pd.DataFrame:
        return pd.concat(self.stream(features, rows, seed, progress, balanced), ignore_index=True)
