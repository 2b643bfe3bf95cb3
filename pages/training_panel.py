"""The panel that trains one method for the selected grid, and lists and restores its versions."""

from __future__ import annotations

import json
from typing import Any

import dash_bootstrap_components as dbc
from dash import ALL, MATCH, Input, Output, State, callback, ctx, html

from components.cards import card
from components.training import training_progress, versions_table
from pages import engine
from pages.preparation import MODELS, POLL, training_jobs, wake
from pages.selection import SELECTION, Selection
from tsa_engine.datasets.base import MAX_SEED
from tsa_engine.errors import InputError
from tsa_engine.training import method
from tsa_engine.workspace import Job
from tsa_engine.workspace.preparation import train_job

_TIMES = "The Grids page estimates the time, and can fit the work to a budget"


def training_panel(name: str) -> html.Section:
    """One for each method may be on a page."""
    controls = [
        html.Label(
            ["Seed", dbc.Input(id=_id("seed", name), type="number", value=0, size="sm")], className="sw-seed"
        ),
        html.Button("Train quick", id=_id("quick", name), className="btn btn-secondary", title=_TIMES),
        html.Button("Train full", id=_id("full", name), className="btn btn-secondary", title=_TIMES),
        html.Button("Cancel", id=_id("cancel", name), className="btn btn-secondary", disabled=True),
    ]
    return card(
        method(name).TITLE,
        html.Div(id=_id("progress", name)),
        html.Div(id=_id("versions", name)),
        actions=controls,
        flush=True,
        class_name="sw-training-panel",
    )


def _id(part: str, name: Any) -> dict[str, Any]:
    return {"type": f"train-{part}", "method": name}


def _restore_id(name: Any, version: Any) -> dict[str, Any]:
    return _id("restore", name) | {"version": version}


def _jobs(grid_name: str, name: str) -> list[Job]:
    """The active jobs that train this method: its own, and the grid's preparation."""
    jobs = [(job, json.loads(job.arguments)) for job in training_jobs()]
    return [job for job, given in jobs if given["grid"] == grid_name and given.get("name", name) == name]


@callback(
    Output(_id("progress", MATCH), "children"),
    Output(_id("quick", MATCH), "disabled"),
    Output(_id("full", MATCH), "disabled"),
    Output(_id("cancel", MATCH), "disabled"),
    Input(_id("quick", MATCH), "n_clicks"),
    Input(_id("full", MATCH), "n_clicks"),
    Input(_id("cancel", MATCH), "n_clicks"),
    Input(POLL, "n_intervals"),
    Input("preparing", "children"),  # so that the last poll is read after the shell has read it
    Input(_id("seed", MATCH), "value"),
    State(SELECTION, "data"),
)
def show_training(*values: Any) -> tuple[Any, bool, bool, bool]:
    *_, seed, selected = values
    name, grid_name = ctx.outputs_list[0]["id"]["method"], Selection(**selected).grid_name
    jobs = engine.workspace().jobs
    clicked = {
        ctx.triggered_prop_ids[t["prop_id"]]["type"]
        for t in ctx.triggered
        if t["value"] and "n_clicks" in t["prop_id"]
    }
    sound_seed = isinstance(seed, int) and 0 <= seed <= MAX_SEED
    if "train-cancel" in clicked:
        for job in _jobs(grid_name, name):
            jobs.cancel(job.id)
    elif clicked and sound_seed:
        size = "full" if "train-full" in clicked else "quick"
        jobs.submit(train_job, grid=grid_name, name=name, size=size, seed=seed)
        wake()
    if active := _jobs(grid_name, name):
        return training_progress(active[-1]), True, True, False
    if not sound_seed:
        complaint = f"The seed must be a whole number from 0 to {MAX_SEED:,}."
        return html.Div(complaint, className="sw-training sw-job-failed", role="alert"), True, True, True
    own = (
        jobs.find(train_job, grid=grid_name, name=name, size=size, seed=seed) for size in ("quick", "full")
    )
    ended = [job for job in own if job and job.state != "done"]
    return training_progress(ended[-1]) if ended else None, False, False, True


@callback(
    Output(_id("versions", MATCH), "children"),
    Input(_restore_id(MATCH, ALL), "n_clicks"),
    Input(MODELS, "data"),
    State(SELECTION, "data"),
)
def show_versions(clicks: list[int | None], _revision: int, selected: dict[str, str]) -> Any:
    name, study = ctx.outputs_list["id"]["method"], Selection(**selected).study
    models = engine.workspace().models
    try:
        if any(clicks) and isinstance(ctx.triggered_id, dict):
            models.activate(ctx.triggered_id["version"])
            wake()
        current = models.current(name, study.fingerprint)
    except InputError:
        current = None  # it is damaged, which its own result says; the others can still be restored
    versions = models.versions(name, study.grid.name)
    return versions_table(versions, current, study.fingerprint, lambda version: _restore_id(name, version))
