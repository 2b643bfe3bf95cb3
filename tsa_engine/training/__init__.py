"""Where the estimators meet a grid: one module for each kind of stored model.

Each module has `TITLE`, `train(request) -> Trained`, `load(folder) -> model`, and `demand(study, effort)`:
the work that training takes, or `InputError` if the grid is beyond the method. `workspace/judges.py` lists
those that give verdicts on a table.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

import numpy as np

from tsa_engine.datasets.base import POINTS_A_BLOCK, Datasets, Progress
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study

Size = Literal["quick", "full"]
_FEWEST_OF_A_KIND = 30

# What `prepare` builds, in order; a later one may use an earlier one.
PREPARED = (
    "two-stage",
    "two-stage-light",
    "margin",
    "tri-ssae",
    "section-encoder",
    "image-cnn",
    "stability-map",
    "section-bands",
)
# These draw faults of their own, so the contingency list has no bearing on them.
POST_FAULT = ("two-stage", "two-stage-light", "image-cnn", "image-cnn-update", "bus-40")
NEEDS = {"two-stage-light": ("two-stage",)}


@dataclass(frozen=True)
class Effort:
    """A size, or a share of its cases."""

    size: Size
    share: float = 1.0

    def __str__(self) -> str:
        return self.size if self.share == 1 else f"{self.share:.0%} of {self.size}"

    @property
    def rank(self) -> tuple[bool, float]:
        return self.size == "full", self.share

    def of(self, cases: int) -> int:
        return round(self.share * cases)

    def of_sections(self, count: int) -> int:
        """Sections are simulated in whole blocks, and two are the least that can be split and scored."""
        blocks = max(round(self.of(count) / POINTS_A_BLOCK), 2)
        return count if self.share == 1 else min(blocks * POINTS_A_BLOCK, count)


class Savable(Protocol):
    def save(self, folder: Path) -> None: ...


@dataclass(frozen=True)
class Request:
    study: Study
    size: Size
    seed: int
    datasets: Datasets
    progress: Progress  # raises once the job has been cancelled
    model: Callable[[str], Any]  # another method's current model, trained first if there is none
    share: float = 1.0  # of that size's cases

    @property
    def effort(self) -> Effort:
        return Effort(self.size, self.share)


@dataclass(frozen=True)
class Trained:
    model: Savable
    features: list[str]
    data: str  # what it learned from, in a line
    scores: dict[str, Any]  # JSON; `scores["headline"]` is a flat table of rows for people to read


def check_outcomes(unstable: np.ndarray) -> None:
    """Raise `InputError` unless both outcomes are common enough to be learned."""
    for outcome, count in (("unstable", int(unstable.sum())), ("stable", int((~unstable).sum()))):
        if count < max(_FEWEST_OF_A_KIND, len(unstable) / 100):
            raise InputError(
                f"Only {count:,} of {len(unstable):,} simulated faults on this grid are {outcome}, "
                "which is too few to learn from."
            )


def method(name: str) -> Any:
    if name not in PREPARED:
        raise InputError(f"There is no method {name!r}. Choose one of: {', '.join(PREPARED)}.")
    return importlib.import_module(f"tsa_engine.training.{name.replace('-', '_')}")
