"""The online update and the bus-40 experiment, here or as jobs.

Nothing is stored until the end, so the old model answers throughout, and a crash leaves it in use.
"""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any

from tsa_engine.datasets.base import TRAINING_SEED, Datasets, Progress, quiet
from tsa_engine.datasets.window import FEATURES, layout_of
from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table
from tsa_engine.learning.online import UpdateSettings, clearly_better
from tsa_engine.learning.scoring import Thresholds
from tsa_engine.simulation.study import Study
from tsa_engine.training import Size, Trained, bus40_experiment, image_cnn
from tsa_engine.training.window_cases import calibrate, most_cautious
from tsa_engine.training.window_model import WindowModel
from tsa_engine.training.window_update import NewCases, NoModel, follow, widened
from tsa_engine.workspace.jobs import Priority, task
from tsa_engine.workspace.models import ModelVersion
from tsa_engine.workspace.own_tables import OwnTables
from tsa_engine.workspace.workspace import Workspace

UPDATES = "image-cnn-update"  # what each update did, whether or not it gave a new model
UPLOADED_CASES = "window-cases"  # their folder
MOST_SIMULATED = 100_000
_UPDATE_SEED = TRAINING_SEED + 700_000_000


def check_count(count: int, settings: UpdateSettings) -> None:
    if not (isinstance(count, int) and settings.batch <= count <= MOST_SIMULATED):
        raise InputError(
            f"Simulate a whole number of cases from K = {settings.batch:,} to {MOST_SIMULATED:,}."
        )


def new_cases(
    workspace: Workspace,
    study: Study,
    table: Table | None,
    count: int,
    settings: UpdateSettings,
    progress: Progress = quiet,
) -> NewCases:
    """Those of the table, or else `count` simulated ones that no earlier update has seen."""
    if table is None:
        check_count(count, settings)
        seed = _UPDATE_SEED + len(workspace.models.versions(UPDATES, study.grid.name))
        frame = Datasets(study).frame(FEATURES, count, seed, progress)
        return NewCases.simulated(study.grid, frame, frame.operating_point)
    cases = NewCases.read(study.grid, table)
    if len(table) < settings.batch:
        raise InputError(
            f"{table.name} has {len(table):,} cases, and an update takes K = {settings.batch:,}."
        )
    if not cases.held_out.any():
        raise InputError(f"{table.name} has too few operating points for some to be held out. It needs five.")
    return cases


def update_model(
    workspace: Workspace, study: Study, cases: NewCases, settings: UpdateSettings, progress: Progress = quiet
) -> ModelVersion:
    """Run the update, and promote its result if that is clearly better. Returns the update's record."""
    parent, old = _in_use(workspace, study)
    network, steps = follow(old.network, cases, settings, progress)
    held_out = cases.held_out
    images, unstable = cases.images[held_out], cases.unstable[held_out]
    p_unstable = network.predict_proba(images)[:, 1]
    before, after = old.network.predict(images) != unstable, (p_unstable >= 0.5) != unstable
    tally = (
        f"Of {len(unstable):,} held-out cases the updated model got {after.sum():,} wrong, "
        f"against {before.sum():,} before"
    )
    filed: dict[str, Any] = {"grid": parent.grid, "fingerprint": parent.fingerprint}
    filed |= {"size": parent.size, "seed": parent.seed}
    promoted, summary = False, f"{tally}. That is not clearly better, so the model in use stays."
    if clearly_better(before, after):
        plan, layout = image_cnn.PLANS[parent.size], layout_of(study.grid)
        seed = image_cnn.CALIBRATION_SEED + parent.seed
        own = Thresholds.calibrate(p_unstable, unstable)
        exact, field = calibrate(study, layout, network, plan.calibration, seed, progress)
        guard = widened(old.guard, network, cases.images)
        model = WindowModel(network, guard, most_cautious([exact, own]), most_cautious([field, own]))
        scores = {"headline": image_cnn.examine(model, study, layout, plan.test, progress)}
        progress(1, 1, "Storing the model")
        promoted = workspace.models.current(image_cnn.NAME, study.fingerprint) == parent
        trained = Trained(
            model, parent.features, f"Version {parent.id}, updated online on {cases.source}", scores
        )
        version = workspace.models.add(image_cnn.NAME, trained, activate=promoted, **filed)
        summary = (
            f"{tally}. It is now in use, as version {version.id}."
            if promoted
            else f"{tally}. It is stored but not in use, as another model was chosen meanwhile."
        )
    record = {"summary": summary, "promoted": promoted, "steps": steps, "floor": settings.floor}
    return workspace.models.add(UPDATES, Trained(NoModel(), [], cases.source, record), **filed)


def run_experiment(
    workspace: Workspace, study: Study, size: Size, settings: UpdateSettings, progress: Progress = quiet
) -> ModelVersion:
    parent, model = _in_use(workspace, study)
    result = bus40_experiment.run(study, model.network, size, settings, progress)
    result = replace(result, data=f"The {parent.size} model {parent.id}, updated on {result.data}")
    return workspace.models.add(
        bus40_experiment.NAME, result, grid=parent.grid, fingerprint=parent.fingerprint, size=size, seed=0
    )


def _in_use(workspace: Workspace, study: Study) -> tuple[ModelVersion, WindowModel]:
    version = workspace.models.current(image_cnn.NAME, study.fingerprint)
    if version is None:
        raise InputError(f"There is no {image_cnn.TITLE} for {study.grid.name} to update. Train one first.")
    return version, workspace.models.load(version, image_cnn.load)


@task(Priority.TRAINING)
def update_job(
    folder: Path, progress: Progress, grid: str, settings: dict[str, Any], count: int, upload: str | None
) -> None:
    workspace, chosen = Workspace.open(folder), UpdateSettings(**settings)
    study = workspace.study(grid)
    progress(0, 1, "Reading the cases")
    table = OwnTables(workspace, UPLOADED_CASES).table(upload) if upload else None
    update_model(
        workspace, study, new_cases(workspace, study, table, count, chosen, progress), chosen, progress
    )


@task(Priority.TRAINING)
def experiment_job(folder: Path, progress: Progress, grid: str, settings: dict[str, Any], size: Size) -> None:
    workspace = Workspace.open(folder)
    run_experiment(workspace, workspace.study(grid), size, UpdateSettings(**settings), progress)
