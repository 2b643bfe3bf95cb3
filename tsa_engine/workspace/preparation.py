"""Training a grid's models into the workspace, here or as a job, and getting them back."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from tsa_engine.datasets.base import Datasets, Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study
from tsa_engine.training import PREPARED, Request, Size, method
from tsa_engine.workspace.demo import DAYS, build_demo, confirm_demo, demo_is_complete
from tsa_engine.workspace.history import History
from tsa_engine.workspace.jobs import Priority, task
from tsa_engine.workspace.models import ModelVersion
from tsa_engine.workspace.similar import encode_histories
from tsa_engine.workspace.workspace import Workspace

_STEPS = 1000  # of progress for each model, and for the history


def datasets(workspace: Workspace, study: Study) -> Datasets:
    return Datasets(study, workspace.folder / "datasets")


def current_model(workspace: Workspace, study: Study, name: str) -> Any | None:
    """The model in use for this study, or None if none fits it."""
    version = workspace.models.current(name, study.fingerprint)
    return version and workspace.models.load(version, method(name).load)


def train(
    workspace: Workspace,
    study: Study,
    name: str,
    size: Size = "quick",
    seed: int = 0,
    progress: Progress = quiet,
) -> ModelVersion:
    """Train a new version on simulated data, and put it in use."""

    def other_model(other: str) -> Any:
        if _is_missing(workspace, study, other, size):
            train(workspace, study, other, size, seed, progress)
        return current_model(workspace, study, other)

    trained = method(name).train(
        Request(study, size, seed, datasets(workspace, study), progress, other_model)
    )
    return workspace.models.add(
        name, trained, grid=study.grid.name, fingerprint=study.fingerprint, size=size, seed=seed
    )


def prepare(workspace: Workspace, study: Study, size: Size = "quick", progress: Progress = quiet) -> None:
    """Train whatever the study lacks at this size. A full model is never replaced by a quick one.

    A method that cannot be trained on this grid does not hold up the others; the error comes at the end.
    The demo history is stored first, so that it can be searched early, and simulated last.
    """

    def stage(index: int, title: str) -> Progress:
        def report(done: int, total: int, message: str) -> None:
            steps = index * _STEPS + _STEPS * done // max(total, 1)
            progress(steps, (len(PREPARED) + 1) * _STEPS, f"{title}: {message}")

        return report

    history, failures = History(study, workspace), []
    build_demo(history, DAYS[size])
    for index, name in enumerate(PREPARED):
        if _is_missing(workspace, study, name, size):
            try:
                train(workspace, study, name, size, progress=stage(index, method(name).TITLE))
            except InputError as error:
                failures.append(f"{method(name).TITLE}: {error}")
    encode_histories(history, stage(len(PREPARED), "History"))
    confirm_demo(history, stage(len(PREPARED), "Demo history"))
    if failures:
        raise InputError("\n".join(failures))


def is_prepared(workspace: Workspace, study: Study) -> bool:
    untrained = any(_is_missing(workspace, study, name, "quick") for name in PREPARED)
    return not untrained and demo_is_complete(History(study, workspace))


def _is_missing(workspace: Workspace, study: Study, name: str, size: Size) -> bool:
    try:
        version = workspace.models.current(name, study.fingerprint)
    except InputError:  # its card is damaged
        return True
    return version is None or (size == "full" and version.size == "quick")


@task(Priority.TRAINING)
def prepare_job(folder: Path, progress: Progress, grid: str, size: Size) -> None:
    workspace = Workspace.open(folder)
    prepare(workspace, workspace.study(grid), size, progress)


@task(Priority.TRAINING)
def train_job(folder: Path, progress: Progress, grid: str, name: str, size: Size, seed: int) -> None:
    workspace = Workspace.open(folder)
    train(workspace, workspace.study(grid), name, size, seed, progress)
