"""The server's one workspace and its studies, shared by all pages."""

from __future__ import annotations

import os
import threading
from functools import cache

from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.assessment.verdicts import assess
from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.trajectory import simulate
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.monitor import Monitor
from tsa_engine.workspace.preparation import is_prepared, prepare_job

DEFAULT_GRID = "ieee39"

loaded, warmed = threading.Event(), threading.Event()
_loading = threading.Lock()


@cache
def workspace() -> Workspace:
    return Workspace.open()


@cache
def monitor() -> Monitor:
    return Monitor(workspace())


def feed(grid_name: str) -> Feed:
    return Feed(study(grid_name), workspace())


def grid_titles() -> dict[str, str]:
    """The grids on offer, by name."""
    return workspace().grid_titles()


def study(grid_name: str) -> Study:
    if grid_name not in grid_titles():
        raise InputError(f"There is no grid “{grid_name}”. The grids are {', '.join(grid_titles())}.")
    with _loading:
        return workspace().study(grid_name)


def start() -> None:
    """Open the workspace; then, in the background, start feeds, warm the simulator and see to jobs."""
    workspace().database.keep_connections()
    monitor()
    threading.Thread(target=_warm, name="warm-simulator", daemon=True).start()


def prepare_models(grid_name: str, retry: bool = False) -> None:
    """Have the grid's missing models trained in the background, unless TSA_PREPARE is 0.

    A preparation that was cancelled or has failed stays so, unless `retry` is given.
    """
    if os.environ.get("TSA_PREPARE") == "0" or is_prepared(workspace(), study(grid_name)):
        return
    job = workspace().jobs.find(prepare_job, grid=grid_name, size="quick")
    if retry or job is None or job.state == "done":
        workspace().jobs.submit(prepare_job, grid=grid_name, size="quick")


def _warm() -> None:
    try:
        try:
            default = study(DEFAULT_GRID)
        finally:
            monitor().start()
            loaded.set()
        assess(default, OperatingPoints.base(default.grid))
        rank_contingencies(default)
        simulate(default, default.contingencies[0])
        workspace().resume_jobs()
        prepare_models(DEFAULT_GRID, retry=True)
    finally:
        warmed.set()
