"""The regressor behind the Explain page's margin, beside a linear model."""

from __future__ import annotations

from typing import Any

from dash import Input, Output, State, callback

from components.cards import card, error_state, slot
from components.tables import plain_table
from pages import engine
from pages.preparation import MODELS, waiting_for
from pages.selection import SELECTION, Selection
from pages.training_panel import training_panel
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study

ORDER = 1
TITLE = "Margin regressor"
_HEADERS = ["Model", "Held-out points", "Count", "Mean error, ms", "9 in 10 within, ms", "Largest error, ms"]


def layout(_study: Study) -> list[Any]:
    return [training_panel("margin"), slot("margin-scores", "Loading the scores")]


@callback(Output("margin-scores", "children"), Input(MODELS, "data"), State(SELECTION, "data"))
def show_scores(_revision: int, selected: dict[str, str]) -> Any:
    selection = Selection(**selected)
    try:
        version = engine.workspace().models.current("margin", selection.study.fingerprint)
    except InputError as error:
        return error_state("The scores cannot be read", str(error))
    if version is None:
        return waiting_for(selection.grid_name, "margin")
    table = plain_table(_HEADERS, [list(row.values()) for row in version.scores["headline"]], "sw-scores")
    return card("Error against the simulated margin", table, flush=True)
