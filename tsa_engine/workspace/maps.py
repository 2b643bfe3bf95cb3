"""Stability maps in the model store: one line of versions for each study, contingency and thresholds."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from filelock import FileLock
from pandas.api.types import is_datetime64_any_dtype

from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.datasets.clearing import cct_from_margin
from tsa_engine.files import DamagedError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.training import stability_map as method
from tsa_engine.training.stability_map import StabilityMap, Thresholds
from tsa_engine.workspace.batches import StoredBatch
from tsa_engine.workspace.jobs import Priority, task
from tsa_engine.workspace.models import ModelVersion
from tsa_engine.workspace.preparation import datasets
from tsa_engine.workspace.workspace import StoredPoint, Workspace

METHOD = "stability-map"
_EXTENDED = "extended"  # as a size, it keeps `prepare` from replacing a map that holds the user's points


@dataclass(frozen=True)
class MapChoice:
    """Which of a study's maps. The default is the one that `prepare` builds."""

    fault: Contingency | None = None
    thresholds_s: Thresholds | None = None

    def fingerprint(self, study: Study) -> str:
        method.check_thresholds(self.thresholds_s)
        limits = "".join(f"-{threshold_s:g}" for threshold_s in self.thresholds_s or ())
        return method.mapped_study(study, self.fault).fingerprint + limits

    def to_json(self) -> dict[str, Any]:
        return asdict(self)

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        fault, thresholds_s = stored["fault"], stored["thresholds_s"]
        return cls(fault and Contingency(**fault), thresholds_s and tuple(thresholds_s))


def current_version(workspace: Workspace, study: Study, choice: MapChoice) -> ModelVersion | None:
    return workspace.models.current(METHOD, choice.fingerprint(study))


def load_map(workspace: Workspace, version: ModelVersion) -> StabilityMap:
    return workspace.models.load(version, method.load)


def ensure_map(
    workspace: Workspace, study: Study, choice: MapChoice, progress: Progress = quiet
) -> ModelVersion:
    """The version in use, built first if there is none or it is damaged."""
    with _lock(workspace, study, choice):
        with suppress(DamagedError):
            if version := current_version(workspace, study, choice):
                return version
        return rebuild_map(workspace, study, choice, progress)


def rebuild_map(
    workspace: Workspace, study: Study, choice: MapChoice, progress: Progress = quiet
) -> ModelVersion:
    sections = datasets(workspace, study).folder
    built = method.build_map(study, choice.fault, choice.thresholds_s, progress=progress, sections=sections)
    return _store(workspace, study, choice, built, "quick")


def add_batch(
    workspace: Workspace, study: Study, choice: MapChoice, batch: StoredBatch, progress: Progress = quiet
) -> ModelVersion:
    """A new version with the batch's points too. Its `scores["change"]` says what changed, and from which."""
    readable = batch.problems() == ""
    known_cct_s = None
    if choice.fault is None:
        results = workspace.results(study, batch.id)
        settled = (results["decided_by"] == "simulation") & (results["verdict"] != "uncertain")
        known_cct_s = cct_from_margin(study, np.where(settled, results["margin_s"], np.nan))[readable]
    points = batch.points(0, batch.size)[readable]
    with _lock(workspace, study, choice):
        old = current_version(workspace, study, choice) or rebuild_map(workspace, study, choice, progress)
        new, change = method.extend_map(study, load_map(workspace, old), points, progress, known_cct_s)
        change["skipped"]["invalid"] = int((~readable).sum())
        change |= {"source": batch.name, "previous": old.id}
        return _store(workspace, study, choice, new, _EXTENDED, change=change)


def points_before(workspace: Workspace, grid: Grid, point: StoredPoint, count: int) -> OperatingPoints:
    """The readable points that precede this one in its batch or history: by time, if every row has one."""
    none = point.points[:0]
    if point.batch_id is None:
        return none
    batch = workspace.batches.get(grid, point.batch_id)
    times = batch.labels().get("time")
    timed = is_datetime64_any_dtype(times) and times.notna().all()
    order = times.argsort(kind="stable").to_numpy() if timed else np.arange(batch.size)
    earlier = order[: (order == int(point.id.partition("-")[2]) - 1).argmax()]
    rows = earlier[batch.problems()[earlier] == ""][-count:].tolist()
    return OperatingPoints.concatenate([none, *(batch.points(row, row + 1) for row in rows)])


def _store(
    workspace: Workspace, study: Study, choice: MapChoice, built: StabilityMap, size: str, **scores: Any
) -> ModelVersion:
    trained, fingerprint = method.packaged(study.grid, built, **scores), choice.fingerprint(study)
    return workspace.models.add(
        METHOD, trained, grid=study.grid.name, fingerprint=fingerprint, size=size, seed=0
    )


def _lock(workspace: Workspace, study: Study, choice: MapChoice) -> FileLock:
    """Two additions at once would each start from the same version, and one would be lost."""
    return FileLock(workspace.folder / "jobs" / f"map-{choice.fingerprint(study)}.lock")


@task(Priority.UPLOAD)
def build_job(folder: Path, progress: Progress, grid: str, choice: dict[str, Any]) -> None:
    workspace = Workspace.open(folder)
    with _lock(workspace, workspace.study(grid), MapChoice.from_json(choice)):
        rebuild_map(workspace, workspace.study(grid), MapChoice.from_json(choice), progress)


@task(Priority.UPLOAD)
def add_job(folder: Path, progress: Progress, grid: str, choice: dict[str, Any], batch_id: int) -> None:
    workspace = Workspace.open(folder)
    study = workspace.study(grid)
    batch = workspace.batches.get(study.grid, batch_id)
    add_batch(workspace, study, MapChoice.from_json(choice), batch, progress)
