"""The two-stage CatBoost models, full and light, beside their baselines."""

from __future__ import annotations

from typing import Any

from dash import Input, Output, State, callback, html

from components.cards import card, error_state, slot
from components.charts import graph
from components.training import scores_table
from components.two_stage import calibration_figure, confusion_matrix, probability_figure
from pages import engine
from pages.preparation import MODELS, waiting_for
from pages.selection import SELECTION, Selection
from pages.training_panel import training_panel
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study
from tsa_engine.training.snapshot_scores import UNSEEN

ORDER = 0
TITLE = "Two-stage CatBoost"
_METHODS = {"Two stages": "two-stage", "Light model": "two-stage-light"}


def layout(_study: Study) -> list[Any]:
    panels = html.Div([training_panel(name) for name in _METHODS.values()], className="sw-two-stage-panels")
    return [panels, slot("two-stage-scores", "Loading the scores")]


@callback(Output("two-stage-scores", "children"), Input(MODELS, "data"), State(SELECTION, "data"))
def show_scores(_revision: int, selected: dict[str, str]) -> html.Div:
    selection, models = Selection(**selected), engine.workspace().models
    try:
        versions = {
            title: models.current(name, selection.study.fingerprint) for title, name in _METHODS.items()
        }
    except InputError as error:
        return error_state("The scores cannot be read", str(error))
    scores = {title: version.scores for title, version in versions.items() if version}
    if "Two stages" not in scores:
        return waiting_for(selection.grid_name, "two-stage")

    full = scores["Two stages"]
    rows = [row for own in scores.values() for row in own["headline"]]
    rows.sort(
        key=lambda row: (row["test"] != UNSEEN, row["test"], row["model"].partition(",")[0] not in _METHODS)
    )
    summary = html.P(
        f"{rows[0]['cases']:,} simulated faults on unseen operating points, judged 10 ms after "
        f"clearing. Stage two decided {full['stage_two_share']:.0%} of them.",
        className="sw-note px-3 pt-2",
    )
    calibration = calibration_figure({title: own["calibration"] for title, own in scores.items()})
    note = html.Span(
        "Accuracy makes every case choose. Stage one and the baselines never say uncertain.",
        className="sw-note",
    )
    return html.Div(
        [
            card(
                "Confusion matrix: the model's verdicts",
                confusion_matrix(full["confusion"]),
                summary,
                flush=True,
            ),
            card("Probabilities", graph("two-stage-probabilities", probability_figure(full)), flush=True),
            card("Calibration", graph("two-stage-calibration", calibration), flush=True),
            card("Models and baselines", scores_table(rows), actions=note, flush=True),
        ],
        className="sw-two-stage",
    )
