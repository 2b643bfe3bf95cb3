"""The presenter's tour. The browser keeps the step; this sets up each step's example and opens its page."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import asdict
from typing import Any

import dash
from dash import ClientsideFunction, Input, Output, State, callback, clientside_callback, html

from components.tour import SCRIPT, tour_bar
from pages import engine
from pages.feature_space import COUNTS, FIRST_SOURCE
from pages.preparation import MODELS
from pages.selection import REPLAY, URL, Selection
from tsa_engine.errors import InputError
from tsa_engine.workspace import BASE_POINT, maps
from tsa_engine.workspace.examples import example_section
from tsa_engine.workspace.feature_maps import FeatureMaps, current_spec
from tsa_engine.workspace.history import History
from tsa_engine.workspace.live.replay import Replay
from tsa_engine.workspace.similar import ENCODER

_PATHS = list(SCRIPT)
_NEEDS = {"/explain": "margin", "/features": "image-cnn", "/similar": ENCODER, "/models": "two-stage"}
_LEAD_IN = 3  # sections that the replay plays before the example
_SAMPLE_SIZE = 100


def bar() -> html.Section:
    titles = {page["path"]: page["name"] for page in dash.page_registry.values()}
    return tour_bar([{"title": titles[path], "words": words} for path, words in SCRIPT.items()])


@callback(
    Output(URL, "href", allow_duplicate=True),
    Output("tour-example", "data", allow_duplicate=True),
    Input("tour-move", "data"),
    State("tour-example", "data"),
    State("shown", "data"),
    prevent_initial_call=True,
)
def open_step(move: dict[str, int], kept: dict[str, str] | None, shown: dict[str, Any] | None) -> Any:
    path, example = _PATHS[move["step"]], _still_there(kept)
    begins = example is None or path == "/"
    if example is None or path in ("/", "/similar"):  # the tickets may have come since the start
        example = _choose(example or Selection(_grid_for(shown)), replay=begins)
    if begins:
        _fill_pages(example)
    replays = path == "/" and example.point_id != BASE_POINT
    return (Selection(example.grid_name, REPLAY) if replays else example).href(path), asdict(example)


def _still_there(kept: dict[str, str] | None) -> Selection | None:
    with suppress(InputError):
        if kept and Selection(**kept).point:
            return Selection(**kept)
    return None


def _grid_for(shown: dict[str, Any] | None) -> str:
    """The grid in view, unless it is an imported one with no demo history to take examples from."""
    if shown and shown["grid_name"] in engine.grid_titles():
        study = engine.study(shown["grid_name"])
        if not study.grid.is_imported or History(study, engine.workspace()).summary("demo").simulated:
            return shown["grid_name"]
    return engine.DEFAULT_GRID


def _choose(example: Selection, replay: bool) -> Selection:
    """With `replay`, the replay is set to run into the section. With no demo, the base case stands in."""
    feed = engine.feed(example.grid_name)
    player, history = Replay(feed), feed.history
    if history.demo_is_removed():
        return Selection(example.grid_name)
    if replay:
        player.start("demo")  # on a first start, this also finds the first sections in trouble
    section_id = example_section(history, None if example.point_id == BASE_POINT else example.point_id)
    if section_id and replay:
        batch, row = history.section(section_id)
        player.control(time_ns=int(batch.time(max(row - _LEAD_IN, 0)).astype("datetime64[ns]").astype(int)))
    return Selection(example.grid_name, section_id or BASE_POINT)


def _fill_pages(example: Selection) -> None:
    """A sample if there are no points, and the maps of later steps, so that nobody waits for them."""
    workspace, study = engine.workspace(), example.study
    with suppress(InputError):  # each page says why it has nothing to show
        if not workspace.batches.of(study.grid):
            workspace.assess(workspace.generate(study.grid, _SAMPLE_SIZE, seed=1))
        if study.grid.is_imported:
            return
        features = FeatureMaps(workspace, current_spec(workspace, example.grid_name, FIRST_SOURCE, COUNTS[0]))
        if features.job() is None:
            features.start()
        choice = maps.MapChoice()
        if not maps.current_version(workspace, study, choice):
            workspace.jobs.submit(maps.build_job, grid=example.grid_name, choice=choice.to_json())


@callback(
    Output("tour-wait", "children"),
    Input("tour-step", "data"),
    Input("tour-example", "data"),
    Input(MODELS, "data"),
)
def say_what_is_missing(step: int | None, kept: dict[str, str] | None, _revision: int) -> str | None:
    needed, example = None if step is None else _NEEDS.get(_PATHS[step]), _still_there(kept)
    if needed and example and not engine.workspace().models.current(needed, example.study.fingerprint):
        return "Its model is not trained yet: carry on, and come back."
    return None


clientside_callback(
    ClientsideFunction("tour", "move"),
    Output("tour-step", "data"),
    Output("tour-move", "data"),
    Output("tour-example", "data"),
    [Input(f"tour-{button}", "n_clicks") for button in ("start", "back", "next", "end")],
    State("tour-step", "data"),
    State("tour-script", "data"),
    prevent_initial_call=True,
)
clientside_callback(
    ClientsideFunction("tour", "show"),
    Output("tour", "hidden"),
    Output("tour-back", "disabled"),
    [Output(f"tour-{part}", "children") for part in ("count", "title", "words", "next")],
    Input("tour-step", "data"),
    State("tour-script", "data"),
)
