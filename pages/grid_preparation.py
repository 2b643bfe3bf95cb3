"""The Grids page's plan for preparing the models, and its start."""

from __future__ import annotations

import json
from typing import Any

import dash_bootstrap_components as dbc
from dash import Input, Output, State, callback, ctx, dcc, html, no_update

from components.cards import card, error_state, slot
from components.tables import plain_table
from components.training import training_progress
from pages import engine
from pages.preparation import MODELS, POLL, training_jobs, wake
from pages.selection import SELECTION, Selection
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study
from tsa_engine.training import Size
from tsa_engine.training.pace import pace_of
from tsa_engine.workspace import preparation
from tsa_engine.workspace.planning import duration_text, title_of

_USUAL_BUDGET_MIN = 10


def panel(study: Study) -> list[Any]:
    size = dbc.RadioItems(
        id="prepare-size",
        options=[{"label": "Quick", "value": "quick"}, {"label": "Full", "value": "full"}],
        value="quick",
        className="sw-segments",
        inputClassName="btn-check",
        labelClassName="btn btn-secondary",
    )
    budget = dbc.Input(
        id="prepare-budget",
        type="number",
        value=_USUAL_BUDGET_MIN if study.grid.is_imported else None,
        placeholder="No limit",
        size="sm",
        debounce=400,
    )
    controls = [
        html.Div(["Size, at most", size], className="sw-label"),
        html.Label(["Time budget, minutes", budget], className="sw-label"),
        html.Button("Prepare", id="prepare-start", className="btn btn-primary"),
        html.Button("Cancel", id="prepare-cancel", className="btn btn-secondary", disabled=True),
        html.Div(id="prepare-progress"),
    ]
    note = (
        "Verdicts, rankings, fault studies and advice come from the simulator and need no model. "
        "Models fit one contingency list and its settings, so settle those first."
    )
    return [
        card(
            "Prepare the models",
            html.Div(controls, className="sw-strip sw-list-form"),
            slot("prepare-plan", "Timing the simulator on this grid"),
            html.P(note, className="sw-note m-2 px-1"),
            flush=True,
            class_name="sw-prepare",
        ),
        dcc.Store(id="prepare-busy", data=False),
    ]


@callback(
    Output("prepare-plan", "children"),
    Input("prepare-size", "value"),
    Input("prepare-budget", "value"),
    Input("prepare-busy", "data"),
    Input(MODELS, "data"),
    State(SELECTION, "data"),
)
def show_plan(size: Size, minutes: float | None, busy: bool, _revision: int, selected: dict[str, str]) -> Any:
    workspace, study = engine.workspace(), Selection(**selected).study
    try:
        steps = {
            s.name: s for s in preparation.plan(workspace, study, size, preparation.budget_seconds(minutes))
        }
    except InputError as error:
        return error_state("No plan", str(error))
    reasons, rows = preparation.skipped(workspace, study), []
    for name, has in preparation.efforts_in_use(workspace, study).items():
        step = None if busy else steps.get(name)
        planned = str(step.effort or "skip").capitalize() if step else ""
        last_time = f"Skipped last time. {reasons[name]}" if name in reasons and not has else ""
        rows.append(
            [
                title_of(name),
                str(has).capitalize() if has else html.Span("Not ready", className="text-body-secondary"),
                planned,
                duration_text(step.seconds) if step and step.effort else "",
                (step and step.reason) or last_time,
            ]
        )
    planned_s = [step.seconds for step in steps.values() if step.effort]
    total = f"About {duration_text(sum(planned_s))} in all." if planned_s else "Nothing to train."
    fault_ms = float(f"{1000 * pace_of(study).fault_s:.2g}")
    pace = f" A fault takes {fault_ms:g} ms here, and the list has {len(study.faults):,}."
    return [
        plain_table(["Model", "In use", "Plan", "Time", ""], rows),
        None
        if busy
        else html.P([html.Strong(total), pace], id="prepare-total", className="mx-2 mt-2 mb-0 px-1"),
    ]


@callback(
    Output("prepare-progress", "children"),
    Output("prepare-start", "disabled"),
    Output("prepare-cancel", "disabled"),
    Output("prepare-busy", "data"),
    Input("prepare-start", "n_clicks"),
    Input("prepare-cancel", "n_clicks"),
    Input(POLL, "n_intervals"),
    Input("preparing", "children"),  # so that the last poll is read after the shell has read it
    Input("prepare-size", "value"),
    Input("prepare-budget", "value"),
    State("prepare-busy", "data"),
    State(SELECTION, "data"),
)
def follow_preparation(*values: Any) -> tuple[Any, ...]:
    *_, size, minutes, was_busy, selected = values
    name, jobs = selected["grid_name"], engine.workspace().jobs
    clicked = {trigger["prop_id"] for trigger in ctx.triggered if trigger["value"]}
    try:
        budget_s = preparation.budget_seconds(minutes)
    except InputError:  # which the plan shows
        budget_s, size = None, None
    arguments = {"grid": name, "size": size} | ({"budget_s": budget_s} if budget_s else {})
    if "prepare-start.n_clicks" in clicked and size:
        jobs.submit(preparation.prepare_job, **arguments)
        wake()
    active = [job for job in training_jobs() if json.loads(job.arguments)["grid"] == name]
    if "prepare-cancel.n_clicks" in clicked:
        while active:
            jobs.cancel(active.pop().id)
    job = active[0] if active else jobs.find(preparation.prepare_job, **arguments)
    busy = bool(active)
    progress = training_progress(job) if job and job.state != "done" else None
    return progress, busy or not size, not busy, no_update if busy == was_busy else busy
