"""Similar sections for a whole scenario table, from whatever state the workspace is in."""

from __future__ import annotations

from collections.abc import Callable

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import Scenarios
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.workspace import preparation
from tsa_engine.workspace.demo import DAYS, build_demo
from tsa_engine.workspace.history import TITLES, History
from tsa_engine.workspace.similar import ENCODER, Filters, Search, check_top
from tsa_engine.workspace.tickets import Ticket

_FIRST_COLUMNS = ("scenario", "rank", "time", "distance", "cct_s")


def find_similar(
    history: History,
    scenarios: Scenarios,
    top: int = 5,
    filters: Filters | None = None,
    kind: str | None = None,
    progress: Progress = quiet,
    say: Callable[[str], None] = lambda _line: None,
) -> pd.DataFrame:
    """Up to `top` matches for each scenario, in the table's order. One with none gets a row that says why.

    `kind` is `own` or `demo`: by default the user's own history, if there is one. A missing demo or encoder
    is built first, and `say` is told so.
    """
    check_top(top, len(scenarios))
    kind, valid = kind or history.usual_kind(), np.flatnonzero(scenarios.problems == "")
    if not len(valid):
        raise InputError(f"No row can be read. {scenarios.problems[0]}")
    _make_ready(history, kind, progress, say)
    if filters and filters.verdicts:  # a section without a verdict would be passed over
        history.confirm_all(kind, progress)
    labels = scenarios.labels
    times = (
        labels["time"].to_numpy() if "time" in labels else np.full(len(labels), np.datetime64("NaT", "ns"))
    )
    table = Search(history, kind, progress).matches(
        scenarios.points[valid], times[valid], top, filters, progress
    )
    tickets = {time: history.tickets.near(kind, time) for time in table["time"].unique()}
    table = table.assign(
        query=valid[table["query"]],
        history=TITLES[kind],
        tickets=[len(tickets[time]) for time in table["time"]],
        ticket=[_nearest_text(tickets[time]) for time in table["time"]],
        note=np.where(table["close"], "", "Not really close."),
    )
    table = table.set_index("query").astype({"rank": "Int64", "tickets": "Int64"})
    table = table.astype(dict.fromkeys(("close", "same_topology"), "boolean"))
    table = pd.DataFrame({"scenario": labels["scenario"]}).join(table).sort_index(kind="stable")
    if len(without := table.index[table["rank"].isna()].to_numpy()):
        unsolved = solve_power_flow(history.grid, scenarios.points[without]).message
        table.loc[without, "note"] = [
            problem or message or "No section passes the filters."
            for problem, message in zip(scenarios.problems[without], unsolved, strict=True)
        ]
    return table[[*_FIRST_COLUMNS, *table.columns.difference(_FIRST_COLUMNS, sort=False)]].reset_index(
        drop=True
    )


def _make_ready(history: History, kind: str, progress: Progress, say: Callable[[str], None]) -> None:
    name = history.grid.name
    if history.batch(kind) is None:
        if kind == "own" or history.demo_is_removed():
            raise InputError(
                f"{TITLES[kind]} of {name} has no sections. Add your own with tsa history import FILE, "
                "or build the simulated demo with tsa history demo."
            )
        say(f"{name} has no history yet: building a demo of {DAYS['quick']} simulated days.")
        build_demo(history, DAYS["quick"])
    if history.workspace.models.current(ENCODER, history.study.fingerprint) is None:
        preparation.check_brief(history.workspace, history.study, ENCODER)
        say(f"{name} has no section encoder yet: training one, which is done once.")
        preparation.train(history.workspace, history.study, ENCODER, progress=progress)


def _nearest_text(tickets: list[Ticket]) -> str:
    if not tickets:
        return ""
    parts = {"Risk": tickets[0].risk, "Measures": tickets[0].measures, "Text": tickets[0].text}
    return " | ".join(f"{name}: {' '.join(text.split())}" for name, text in parts.items() if text)
