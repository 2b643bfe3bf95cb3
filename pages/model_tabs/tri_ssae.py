"""The screening model, and what each of its ideas is worth when labels are few."""

from __future__ import annotations

from typing import Any

from dash import Input, Output, State, callback, ctx, dcc, html, no_update

from components.cards import card, empty_state, error_state, slot
from components.charts import graph
from components.screening import accuracy_figure, rounds_figure, screening_facts
from components.training import training_progress
from pages import engine
from pages.preparation import MODELS, waiting_for
from pages.selection import SELECTION, Selection
from pages.training_panel import training_panel
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study
from tsa_engine.training import label_curves, tri_ssae
from tsa_engine.workspace.label_curves import compare_job

ORDER = 1
TITLE = tri_ssae.TITLE
_BUTTONS = {"quick": "Compare quick", "full": "Compare full", "cancel": "Cancel"}


def layout(_study: Study) -> list[Any]:
    scores = card("Scores on unseen points", slot("screening-scores", "Loading the scores"))
    buttons = [
        html.Button(label, id=f"curves-{name}", className="btn btn-secondary", disabled=True)
        for name, label in _BUTTONS.items()
    ]
    comparison = card(
        "Learning from few labels",
        slot("curves", "Loading the comparison"),
        actions=[html.Div(id="curves-progress"), *buttons],
        flush=True,
        class_name="sw-label-curves-card",
    )
    return [
        html.Div([training_panel(tri_ssae.NAME), scores], className="sw-two-stage-panels"),
        comparison,
        dcc.Interval(id="curves-poll", interval=1000, disabled=True),
        dcc.Store(id="curves-revision"),
    ]


@callback(Output("screening-scores", "children"), Input(MODELS, "data"), State(SELECTION, "data"))
def show_scores(_revision: int, selected: dict[str, str]) -> html.Div:
    selection = Selection(**selected)
    try:
        version = engine.workspace().models.current(tri_ssae.NAME, selection.study.fingerprint)
    except InputError as error:
        return error_state("The scores cannot be read", str(error))
    if version is None:
        return waiting_for(selection.grid_name, tri_ssae.NAME, compact=True)
    return screening_facts(version.scores)


@callback(
    Output("curves-progress", "children"),
    Output("curves-revision", "data"),
    Output("curves-poll", "disabled"),
    [Output(f"curves-{name}", "disabled") for name in _BUTTONS],
    [Input(f"curves-{name}", "n_clicks") for name in _BUTTONS],
    Input("curves-poll", "n_intervals"),
    State("curves-revision", "data"),
    State(SELECTION, "data"),
)
def follow_comparison(*values: Any) -> tuple[Any, ...]:
    *_, known, selected = values
    workspace, grid_name = engine.workspace(), Selection(**selected).grid_name
    clicked = {t["prop_id"] for t in ctx.triggered if t["value"]}
    for size in label_curves.PLANS:
        if f"curves-{size}.n_clicks" in clicked:
            workspace.jobs.submit(compare_job, grid=grid_name, size=size)
        elif "curves-cancel.n_clicks" in clicked and (
            job := workspace.jobs.find(compare_job, grid=grid_name, size=size)
        ):
            workspace.jobs.cancel(job.id)
    jobs = [workspace.jobs.find(compare_job, grid=grid_name, size=size) for size in label_curves.PLANS]
    active = [job for job in jobs if job and job.active]
    shown = active or [job for job in jobs if job and job.state == "failed"]
    revision = workspace.models.revision()  # read after the jobs, so it is final if none is active
    return (
        training_progress(shown[0]) if shown else None,
        no_update if revision == known else revision,
        not active,
        *(bool(active), bool(active), not active),
    )


@callback(
    Output("curves", "children"),
    Input("curves-revision", "data"),
    State(SELECTION, "data"),
)
def show_comparison(_revision: int, selected: dict[str, str]) -> html.Div:
    try:
        version = engine.workspace().models.current(
            label_curves.NAME, Selection(**selected).study.fingerprint
        )
    except InputError as error:
        return error_state("The comparison cannot be read", str(error))
    if version is None:
        return empty_state(
            "No comparison for this grid yet",
            "Compare trains the SSAE alone, tri-training, CCT heads, CatBoost and a linear model on the same "
            "few simulated labels, and draws their accuracy. The quick size takes a few minutes.",
            icon_name="graph-up",
        )
    note = (
        f"{version.data}; one seed. The model in use has CCT heads. Pseudo-labels belong to tri-training "
        "as published; purity is the share of them that the simulator agrees with."
    )
    return html.Div(
        [
            html.H3("Accuracy against the number of labels"),
            html.H3("Pseudo-labels by round"),
            html.Div(graph("curves-accuracy", accuracy_figure(version.scores["headline"]))),
            html.Div(graph("curves-rounds", rounds_figure(version.scores["rounds"]))),
            html.P(note, className="sw-note"),
        ],
        className="sw-label-curves",
    )
