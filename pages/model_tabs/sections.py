"""The encoder behind Similar sections, and the ten-band task of the paper that it follows."""

from __future__ import annotations

from typing import Any

from dash import Input, Output, State, callback, html

from components.cards import card, error_state, slot
from components.charts import graph
from components.section_scores import band_confusion_figure, band_figure, closeness_table
from pages import engine
from pages.preparation import MODELS, waiting_for
from pages.selection import SELECTION, Selection
from pages.training_panel import training_panel
from tsa_engine.errors import InputError
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.similar import ENCODER

ORDER = 2
TITLE = "Section similarity"
_BANDS = "section-bands"


def layout(_study: Study) -> list[Any]:
    panels = [training_panel(ENCODER), training_panel(_BANDS)]
    return [html.Div(panels, className="sw-two-stage-panels"), slot("section-scores", "Loading the scores")]


@callback(Output("section-scores", "children"), Input(MODELS, "data"), State(SELECTION, "data"))
def show_scores(_revision: int, selected: dict[str, str]) -> html.Div:
    selection, models = Selection(**selected), engine.workspace().models
    try:
        encoder, bands = (models.current(name, selection.study.fingerprint) for name in (ENCODER, _BANDS))
    except InputError as error:
        return error_state("The scores cannot be read", str(error))

    def note(text: str) -> html.Span:
        return html.Span(text, className="sw-note")

    closeness = card(
        "How close the nearest section is",
        closeness_table(encoder.scores["headline"]) if encoder else waiting_for(selection.grid_name, ENCODER),
        actions=note("Mean differences between a held-out section and its match. Less is better."),
        flush=True,
    )
    if bands is None:
        return html.Div([closeness, waiting_for(selection.grid_name, _BANDS)], className="sw-section-scores")
    weights = ", ".join(f"{name.lower()} {weight:.0%}" for name, weight in bands.scores["weights"].items())
    accuracy = card(
        "Ten bands of similarity to the base case",
        graph("band-accuracy", band_figure(bands.scores["headline"])),
        actions=note("A quick run trains the baselines briefly." if bands.size == "quick" else ""),
        flush=True,
    )
    confusion = card(
        "The score output, band by band",
        graph("band-confusion", band_confusion_figure(bands.scores["confusion"])),
        actions=note(f"Score: {weights}"),
        flush=True,
    )
    return html.Div([closeness, accuracy, confusion], className="sw-section-scores")
