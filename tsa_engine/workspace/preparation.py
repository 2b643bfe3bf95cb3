"""Training a grid's models into the workspace, here or as a job, and getting them back."""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from time import monotonic
from typing import Any

from tsa_engine.datasets.base import Datasets, Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.files import is_sound, write_sealed
from tsa_engine.simulation.study import Study
from tsa_engine.training import NEEDS, PREPARED, Effort, Request, Size, method
from tsa_engine.workspace.demo import DAYS, build_demo, confirm_demo, demo_is_complete, demo_reaches
from tsa_engine.workspace.history import History
from tsa_engine.workspace.jobs import Priority, task
from tsa_engine.workspace.models import ModelVersion
from tsa_engine.workspace.planning import (
    DEMO,
    EFFORTS,
    Step,
    demo_days,
    duration_text,
    plan_steps,
    title_of,
)
from tsa_engine.workspace.similar import encode_histories
from tsa_engine.workspace.workspace import Workspace

BUDGET_LIMITS_MIN = (0.1, 100_000)
BRIEF_S = 180  # what a command may spend, unasked, on a model that an imported grid lacks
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
    share: float = 1.0,
) -> ModelVersion:
    """Train a new version on simulated data, and put it in use. `share` is of that size's cases."""

    def other_model(other: str) -> Any:
        has = _effort_in_use(workspace, study, other)
        if has is None or (size == "full" and share == 1 and has.size == "quick"):
            train(workspace, study, other, size, seed, progress, share)
        return current_model(workspace, study, other)

    trained = method(name).train(
        Request(study, size, seed, datasets(workspace, study), progress, other_model, share)
    )
    if share < 1:
        data = f"{trained.data} ({Effort(size, share)}, to fit a time budget)"
        trained = replace(trained, data=data, scores=trained.scores | {"share": share})
    return workspace.models.add(
        name, trained, grid=study.grid.name, fingerprint=study.fingerprint, size=size, seed=seed
    )


def check_brief(workspace: Workspace, study: Study, name: str) -> None:
    """Before training that nobody asked for: raise `InputError` if, on an imported grid, it would be long."""
    if study.grid.is_imported:
        present = {each: _effort_in_use(workspace, study, each) for each in NEEDS.get(name, ())}
        steps = plan_steps(datasets(workspace, study), present | {name: None}, "quick")
        if (seconds := sum(step.seconds for step in steps)) > BRIEF_S:
            raise InputError(
                f"No {name} model fits {study.grid.name} with this list and these settings, and training one "
                f"would take about {duration_text(seconds)}. "
                f"Run tsa prepare --budget MINUTES, or tsa train {name}."
            )


def budget_seconds(minutes: object) -> float | None:
    if minutes is None:
        return None
    low, high = BUDGET_LIMITS_MIN
    if not (isinstance(minutes, int | float) and low <= minutes <= high):
        raise InputError(f"The time budget must lie between {low} and {high:,} minutes.")
    return 60.0 * minutes


def plan(
    workspace: Workspace, study: Study, size: Size = "quick", budget_s: float | None = None
) -> list[Step]:
    """What `prepare` would do now."""
    return plan_steps(datasets(workspace, study), efforts_in_use(workspace, study), size, budget_s)


def prepare(
    workspace: Workspace,
    study: Study,
    size: Size = "quick",
    progress: Progress = quiet,
    budget_s: float | None = None,
) -> dict[str, str]:
    """Train whatever the study lacks at this size, and give the reason for each part that was skipped.

    A model is never replaced by a smaller one, and one that cannot be trained does not hold up the others.
    With a budget, what remains is planned again after each part, and work stops when the time is up.
    """
    history, names = History(study, workspace), [*PREPARED, DEMO]
    deadline = None if budget_s is None else monotonic() + budget_s
    reasons: dict[str, str] = {}

    def stage(name: str) -> Progress:
        def report(done: int, total: int, message: str) -> None:
            steps = names.index(name) * _STEPS + _STEPS * done // max(total, 1)
            progress(steps, len(names) * _STEPS, f"{title_of(name)}: {message}")
            if deadline is not None and done < total and monotonic() > deadline:
                raise InputError("The time budget ran out before it was finished.")

        return report

    def step_for(name: str) -> Step | None:
        present = efforts_in_use(workspace, study)
        if deadline is None:
            has = present[name]
            return Step(name, Effort(size)) if has is None or has.rank < Effort(size).rank else None
        left = {other: present[other] for other in names[names.index(name) :]}
        steps = plan_steps(datasets(workspace, study), left, size, deadline - monotonic())
        return next((step for step in steps if step.name == name), None)

    if deadline is None:  # stored first, so that it can be searched early, and simulated last
        with suppress(InputError):  # its turn below gives the reason
            build_demo(history, DAYS[size])
    for name in names:
        progress(names.index(name) * _STEPS, len(names) * _STEPS, f"{title_of(name)}: Planning")
        try:
            lacking = [other for other in NEEDS.get(name, ()) if other in reasons]
            if lacking and _effort_in_use(workspace, study, lacking[0]) is None:
                raise InputError(f"It is made from the {title_of(lacking[0])} model, which was skipped.")
            step = step_for(name)
            if step and step.effort is None:
                reasons[name] = step.reason
            elif step and step.effort and name != DEMO:
                train(workspace, study, name, step.effort.size, 0, stage(name), step.effort.share)
            elif step and step.effort:
                build_demo(history, demo_days(step.effort))
                encode_histories(history, stage(name))
                confirm_demo(history, stage(name))
        except InputError as error:
            reasons[name] = str(error)
        write_sealed(_reasons_path(workspace, study), json.dumps(reasons).encode())
    encode_histories(history, lambda _done, _total, message: progress(1, 1, f"History: {message}"))
    return reasons


def skipped(workspace: Workspace, study: Study) -> dict[str, str]:
    """Why the study's last preparation left out each part that it did."""
    path = _reasons_path(workspace, study)
    return json.loads(path.read_text("utf-8")) if is_sound(path) else {}


def is_prepared(workspace: Workspace, study: Study) -> bool:
    """Every part is there, or was skipped for a reason."""
    missing = {name for name, effort in efforts_in_use(workspace, study).items() if effort is None}
    return missing <= skipped(workspace, study).keys()


def efforts_in_use(workspace: Workspace, study: Study) -> dict[str, Effort | None]:
    """For each method and then the demo history: the size of what the study has, or None."""
    efforts = {name: _effort_in_use(workspace, study, name) for name in PREPARED}
    history = History(study, workspace)
    if history.demo_is_removed():
        return efforts | {DEMO: EFFORTS[-1]}
    reached = [effort for effort in EFFORTS if demo_reaches(history, demo_days(effort))]
    return efforts | {DEMO: reached[-1] if reached and demo_is_complete(history) else None}


def _effort_in_use(workspace: Workspace, study: Study, name: str) -> Effort | None:
    try:
        version = workspace.models.current(name, study.fingerprint)
    except InputError:  # its card is damaged
        return None
    if version is None:
        return None
    # Any other size, such as that of a map which the user has added to, is never replaced.
    return Effort("quick" if version.size == "quick" else "full", version.scores.get("share", 1.0))


def _reasons_path(workspace: Workspace, study: Study) -> Path:
    return workspace.folder / "datasets" / study.fingerprint / "skipped.json"


class _StudyChangedError(Exception):
    pass


@task(Priority.TRAINING)
def prepare_job(
    folder: Path, progress: Progress, grid: str, size: Size, budget_s: float | None = None
) -> None:
    workspace = Workspace.open(folder)
    study = workspace.study(grid)

    def while_in_force(done: int, total: int, message: str) -> None:
        progress(done, total, message)
        if grid not in workspace.grid_titles() or workspace.study(grid).fingerprint != study.fingerprint:
            raise _StudyChangedError

    try:
        prepare(workspace, study, size, while_in_force, budget_s)
    except _StudyChangedError:
        raise InputError("The grid, its list or its settings were changed meanwhile.") from None


@task(Priority.TRAINING)
def train_job(folder: Path, progress: Progress, grid: str, name: str, size: Size, seed: int) -> None:
    workspace = Workspace.open(folder)
    train(workspace, workspace.study(grid), name, size, seed, progress)
