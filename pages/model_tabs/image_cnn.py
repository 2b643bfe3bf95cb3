"""The image classifier: its scores, its online update, and the paper's bus-40 experiment."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import dash_bootstrap_components as dbc
from dash import Input, Output, State, callback, ctx, dcc, html

from components.cards import card, empty_state, error_state, slot
from components.charts import graph
from components.online import batches_figure, experiment_table
from components.training import scores_table, training_progress
from components.uploads import drop_zone, message
from pages import engine
from pages.preparation import MODELS, waiting_for, wake
from pages.selection import SELECTION, Selection
from pages.training_panel import training_panel
from pages.uploads import upload_address
from tsa_engine.errors import InputError
from tsa_engine.grid.bus40 import GRIDS
from tsa_engine.learning.online import UpdateSettings
from tsa_engine.simulation.study import Study
from tsa_engine.training import bus40_experiment, image_cnn
from tsa_engine.workspace import Job
from tsa_engine.workspace.online import UPDATES, UPLOADED_CASES, check_count, experiment_job, update_job

ORDER = 2
TITLE = image_cnn.TITLE
_UPLOAD = upload_address(UPLOADED_CASES)
_FIELDS = {
    "batch": ("K, cases a batch", UpdateSettings.batch),
    "memory": ("N, cases kept", UpdateSettings.memory),
    "floor": ("Accuracy floor", UpdateSettings.floor),
    "count": ("Cases to simulate", 4000),
}
_STARTERS = {
    "simulate": "Update on simulated cases",
    "quick": "Run the experiment",
    "full": "Run it full size",
}


def layout(_study: Study) -> list[Any]:
    def button(name: str, words: str) -> html.Button:
        return html.Button(words, id=f"online-{name}", className="btn btn-secondary", disabled=True)

    fields = [
        html.Label(
            [words, dbc.Input(id=f"online-{name}", type="number", value=value, size="sm", persistence=True)]
        )
        for name, (words, value) in _FIELDS.items()
    ]
    start = {name: button(name, words) for name, words in _STARTERS.items()}
    form = [
        html.Div(fields, className="sw-online-fields"),
        start["simulate"],
        drop_zone("Update on a labelled window data set", _UPLOAD, "online-uploaded"),
    ]
    update = card(
        "Online update",
        html.Div(form, className="sw-online-form"),
        html.Div(id="online-update-status"),
        slot("online-update", "Loading"),
        actions=button("cancel", "Cancel"),
        flush=True,
    )
    experiment = card(
        "Bus-40 experiment",
        html.Div(id="online-experiment-status"),
        slot("online-experiment", "Loading"),
        actions=[start["quick"], start["full"]],
        flush=True,
    )
    scores = card("Scores on unseen cases", slot("cnn-scores", "Loading the scores"), flush=True)
    return [
        html.Div([training_panel(image_cnn.NAME), scores], className="sw-cnn-panels"),
        html.Div([update, experiment], className="sw-cnn-panels sw-online"),
        dcc.Interval(id="online-poll", interval=1000, disabled=True),
        dcc.Store(id="online-watched"),
    ]


@callback(
    Output("cnn-scores", "children"),
    Output("online-update", "children"),
    Output("online-experiment", "children"),
    Input(MODELS, "data"),
    State(SELECTION, "data"),
)
def show_results(_revision: int, selected: dict[str, str]) -> tuple[Any, Any, Any]:
    selection, models = Selection(**selected), engine.workspace().models
    try:
        model, update, experiment = (
            models.current(name, selection.study.fingerprint)
            for name in (image_cnn.NAME, UPDATES, bus40_experiment.NAME)
        )
    except InputError as error:
        return error_state("The scores cannot be read", str(error)), None, None
    scores = (
        scores_table(model.scores["headline"])
        if model
        else waiting_for(selection.grid_name, image_cnn.NAME, True)
    )
    return scores, _update(update), _experiment(experiment, selection.grid_name)


def _update(record: Any) -> Any:
    if record is None:
        how = (
            "After every K new cases the 2D-PCA is refitted to the newest N, and the network is retrained "
            "if its accuracy fell under the floor. The model in use goes on answering, and gives way only "
            "to a better one."
        )
        return empty_state("No update yet", how, icon_name="arrow-repeat")
    chart = batches_figure([{"name": "Accuracy", "steps": record.scores["steps"]}], record.scores["floor"])
    words = f"{record.created[:16].replace('T', ' ')} UTC, {record.data}. {record.scores['summary']}"
    return [html.P(words, className="sw-online-note"), graph("online-batches", chart)]


def _experiment(record: Any, grid_name: str) -> Any:
    what = (
        "The grid gains a unit on a new bus 40, at bus 4, and lines 4-20 and 4-27. A copy of the model is "
        "updated as the changed grid's cases arrive, for several K and N. The model in use is left as it is."
    )
    if grid_name not in GRIDS:
        return empty_state(f"It needs {' or '.join(GRIDS)}", what, icon_name="diagram-3")
    if record is None:
        return empty_state("Not run yet", f"{what} It takes about a minute.", icon_name="diagram-3")
    return [
        graph("online-runs", batches_figure(record.scores["runs"], record.scores["floor"])),
        experiment_table(record.scores["rows"]),
        html.P(f"{record.data}. No test case was learned from.", className="sw-online-note sw-note"),
    ]


def _active(grid_name: str) -> list[Job]:
    jobs = [
        job
        for job in engine.workspace().jobs.unfinished()
        if job.task in (update_job.name, experiment_job.name)
    ]
    return [job for job in jobs if json.loads(job.arguments)["grid"] == grid_name]


def _start(name: str, grid_name: str, values: dict[str, Any], upload: str | None) -> None:
    jobs, count = engine.workspace().jobs, values.pop("count")
    settings = UpdateSettings(**values)
    if name in ("quick", "full"):
        jobs.submit(experiment_job, grid=grid_name, settings=asdict(settings), size=name)
        return
    if not upload:
        check_count(count, settings)
    jobs.submit(update_job, grid=grid_name, settings=asdict(settings), count=count, upload=upload)


@callback(
    Output("online-update-status", "children"),
    Output("online-experiment-status", "children"),
    Output("online-watched", "data"),
    Output("online-poll", "disabled"),
    [Output(f"online-{name}", "disabled") for name in (*_STARTERS, "cancel")],
    {
        "_clicks": [Input(f"online-{name}", "n_clicks") for name in (*_STARTERS, "cancel")],
        "reply": Input("online-uploaded", "data"),
        "_ticks": [Input("online-poll", "n_intervals"), Input(MODELS, "data")],
        "values": {name: State(f"online-{name}", "value") for name in _FIELDS},
        "watched": State("online-watched", "data"),
        "selected": State(SELECTION, "data"),
    },
)
def follow_jobs(
    _clicks: list,
    reply: dict[str, str] | None,
    _ticks: list,
    values: dict,
    watched: list | None,
    selected: dict,
) -> tuple[Any, ...]:
    """One job at a time for a grid. It is found in the workspace, so it is followed on coming back too."""
    selection, workspace = Selection(**selected), engine.workspace()
    grid_name, status = selection.grid_name, dict[str, Any]()
    asked = {t["prop_id"].partition(".")[0].removeprefix("online-") for t in ctx.triggered if t["value"]}
    try:
        if "cancel" in asked:
            for job in _active(grid_name):
                workspace.jobs.cancel(job.id)
        elif "uploaded" in asked and reply and "text" in reply:
            status[update_job.name] = message(reply["text"], reply["kind"])
        elif name := next(iter(asked & {*_STARTERS, "uploaded"}), None):
            if _active(grid_name):
                raise InputError("An update or an experiment is running. Try again when it has ended.")
            _start(name, grid_name, values, reply["table"] if reply and name == "uploaded" else None)
        ready = workspace.models.current(image_cnn.NAME, selection.study.fingerprint) is not None
    except InputError as error:
        status[update_job.name], ready = message(str(error)), True

    if active := _active(grid_name):
        watched = [active[0].task, active[0].arguments]
        status.setdefault(active[0].task, training_progress(active[0]))
    elif watched:
        task = update_job if watched[0] == update_job.name else experiment_job
        ended = workspace.jobs.find(task, **json.loads(watched[1]))
        if ended and ended.state == "done":
            watched = None
            wake()
        elif ended:
            status.setdefault(
                ended.task, message(ended.message) if ended.message else training_progress(ended)
            )
    blocked = bool(active) or not ready
    return (
        *(status.get(update_job.name), status.get(experiment_job.name), watched, not active),
        *(blocked, *[blocked or grid_name not in GRIDS] * 2, not active),
    )
