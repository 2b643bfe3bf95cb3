"""The image classifier on the Fault study: its verdict on the simulated fault, and the image behind it."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from dash import Input, Output, callback, html, no_update

from components.cards import card, empty_state, error_state, slot
from components.model_verdicts import ModelVerdict
from components.window import BASIS, window_cards
from pages.preparation import MODELS, ready_model
from pages.selection import Selection
from tsa_engine.datasets.recorded import Window, simulated_window
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.training import image_cnn
from tsa_engine.training.window_model import WindowModel


def window_row() -> html.Div:
    return html.Div(slot("fault-window", "Drawing the image"), className="sw-window-place")


def _window(selection: Selection, fault: Contingency) -> Window:
    return simulated_window(selection.study, fault, selection.point.points)


def cnn_verdict(model: WindowModel, selection: Selection, fault: Contingency) -> ModelVerdict:
    verdict, p_unstable, message = model.judge_window(_window(selection, fault))
    return ModelVerdict(verdict, p_unstable, message or BASIS)


def usable_model(grid_name: str) -> WindowModel | None:
    """None while it is not ready or is damaged, which its verdict's place says."""
    try:
        return ready_model(grid_name, image_cnn.NAME)
    except InputError:
        return None


@callback(Output("fault-window", "children"), Input("fault-run", "data"), Input(MODELS, "data"))
def show_window(request: dict[str, Any] | None, _revision: int) -> Any:
    if request is None:
        return no_update
    selection = Selection(**request["selection"])
    try:
        image_cnn.check_channels(selection.grid)
    except InputError as error:
        return card("Image", empty_state("There is no image", str(error), icon_name="image"))
    window = _window(
        selection, replace(Contingency(**request["fault"]), clearing_s=request["clearing_ms"] / 1000)
    )
    if window.image is None:
        return card("Image", error_state("There is no image", window.problem))
    cards = window_cards("fault", selection.grid, window.image, usable_model(selection.grid_name))
    return html.Div(cards, className="sw-window")
