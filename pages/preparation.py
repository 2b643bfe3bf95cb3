"""Models as pages meet them: prepared in the background, waited for, and announced when they change.

A callback that needs a model takes `Input(MODELS, "data")`, so that it runs again when one has been trained
or restored, and shows `waiting_for(...)` while `ready_model(...)` is None.
"""

from __future__ import annotations

import json
import uuid
from typing import Any

from dash import ALL, Input, Output, State, callback, ctx, dcc, html, no_update, set_props

from components.cards import icon
from components.training import training_progress
from pages import engine
from pages.selection import Selection
from tsa_engine.training import method
from tsa_engine.workspace import Job
from tsa_engine.workspace.preparation import current_model, prepare_job, skipped, train_job

MODELS = "models"
POLL = "models-poll"


def shell_parts() -> list[Any]:
    return [
        dcc.Store(id=MODELS, data=engine.workspace().models.revision()),
        dcc.Interval(id=POLL, interval=1000),
    ]


def ready_model(grid_name: str, name: str) -> Any | None:
    """The method's model for the grid, or None while none fits it. A damaged one raises `InputError`."""
    return current_model(engine.workspace(), engine.study(grid_name), name)


def waiting_for(grid_name: str, name: str, compact: bool = False) -> html.Div:
    """What stands in for a model's result. A built-in grid's models are prepared unasked."""
    if not engine.study(grid_name).grid.is_imported:
        engine.prepare_models(grid_name)
    place = {"type": "model-wait", "grid": grid_name, "key": f"{name} {uuid.uuid4().hex}"}
    title = html.H3(f"{method(name).TITLE} is not ready yet")
    body = html.Div(_wait(place), id=place, className="sw-model-wait-body")
    class_name = "sw-model-wait compact" if compact else "sw-state sw-model-wait"
    return html.Div([icon("hourglass-split"), title, body], className=class_name)


def training_jobs() -> list[Job]:
    return [
        job for job in engine.workspace().jobs.unfinished() if job.task in (prepare_job.name, train_job.name)
    ]


def wake() -> None:
    """From inside a callback that has started a job or changed a model, make the shell look again."""
    set_props(POLL, {"disabled": False})


def _wait(place: dict[str, str]) -> list[Any]:
    running = [job for job in training_jobs() if json.loads(job.arguments)["grid"] == place["grid"]]
    if running:
        return [training_progress(running[0]), html.P("This fills in by itself when the model is trained.")]
    if place["grid"] not in engine.grid_titles():
        return []
    study = engine.study(place["grid"])
    reason = skipped(engine.workspace(), study).get(place["key"].split()[0])
    if reason or study.grid.is_imported:
        href = Selection(place["grid"]).href("/grids", tab="prepare")
        why = f"It was skipped. {reason}" if reason else "An imported grid's models are trained when you ask."
        return [
            html.P(why),
            dcc.Link("Prepare the models", href=href, className="btn btn-secondary", title=why),
        ]
    ended = engine.workspace().jobs.find(prepare_job, grid=place["grid"], size="quick")
    button = html.Button(
        "Prepare the models", id=place | {"type": "model-prepare"}, className="btn btn-secondary"
    )
    return [training_progress(ended) if ended and ended.state != "done" else None, button]


@callback(
    Output(MODELS, "data"),
    Output(POLL, "disabled"),
    Output("preparing", "children"),
    Output({"type": "model-wait", "grid": ALL, "key": ALL}, "children"),
    Input(POLL, "n_intervals"),
    Input({"type": "model-wait", "grid": ALL, "key": ALL}, "id"),
    State(MODELS, "data"),
)
def follow_training(_ticks: int | None, places: list[dict[str, str]], known: int) -> tuple[Any, ...]:
    warming = not engine.warmed.is_set()
    jobs = training_jobs()  # read before the revision, which is then final if there are none
    revision = engine.workspace().models.revision()
    status = None
    if jobs and not warming:
        grid_name = json.loads(jobs[0].arguments)["grid"]
        words: list[Any] = ["Training", html.Span(f" models for {grid_name}")]
        link = dcc.Link(words, href=f"/models?grid={grid_name}", title=f"{grid_name}: {jobs[0].message}")
        status = [link, training_progress(jobs[0])]
    waits = [_wait(place) for place in places]
    return no_update if revision == known else revision, not (jobs or warming), status, waits


@callback(Input({"type": "model-prepare", "grid": ALL, "key": ALL}, "n_clicks"), prevent_initial_call=True)
def prepare_on_request(_clicks: list[int | None]) -> None:
    if ctx.triggered_id and ctx.triggered[0]["value"]:
        grid_name = ctx.triggered_id["grid"]
        engine.study(grid_name)
        engine.workspace().jobs.submit(prepare_job, grid=grid_name, size="quick")
        wake()
