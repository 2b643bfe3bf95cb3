"""The comparison of screening methods, as a job. Its result is filed, and goes stale, like a model."""

from __future__ import annotations

from functools import partial
from pathlib import Path

from tsa_engine.training import Request, Size, label_curves
from tsa_engine.workspace.jobs import Priority, Progress, task
from tsa_engine.workspace.preparation import current_model, datasets
from tsa_engine.workspace.workspace import Workspace


@task(Priority.TRAINING)
def compare_job(folder: Path, progress: Progress, grid: str, size: Size) -> None:
    workspace = Workspace.open(folder)
    study = workspace.study(grid)
    request = Request(
        study, size, 0, datasets(workspace, study), progress, partial(current_model, workspace, study)
    )
    workspace.models.add(
        label_curves.NAME,
        label_curves.compare(request),
        grid=grid,
        fingerprint=study.fingerprint,
        size=size,
        seed=0,
    )
