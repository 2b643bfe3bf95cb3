"""Where the estimators meet a grid: one module for each kind of stored model.

Each module has `TITLE`, `train(request) -> Trained` and `load(folder) -> model`. One that judges
faults also has `predict(model, study, table) -> DataFrame`.
"""

from __future__ import annotations

import importlib
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Protocol

from tsa_engine.datasets.base import Datasets, Progress
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study

Size = Literal["quick", "full"]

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


@dataclass(frozen=True)
class Trained:
    model: Savable
    features: list[str]
    data: str  # what it learned from, in a line
    scores: dict[str, Any]  # JSON; `scores["headline"]` is a flat table of rows for people to read


def method(name: str) -> Any:
    if name not in PREPARED:
        raise InputError(f"There is no method {name!r}. Choose one of: {', '.join(PREPARED)}.")
    return importlib.import_module(f"tsa_engine.training.{name.replace('-', '_')}")
