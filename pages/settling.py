"""On a large grid a point's verdict takes a while. This tells the pages that show it when it is whole.

Such a callback takes `Input(SETTLED, "data")`, and reads the verdict with `followed_verdict`.
"""

from __future__ import annotations

import math
import uuid
from typing import Any

from dash import Input, Output, State, callback, dcc, no_update, set_props

from pages.results import progress_of, verdict_of
from pages.selection import SELECTION, Selection
from tsa_engine.errors import InputError

SETTLED = "settled"
_POLL = "settled-poll"


def shell_parts() -> list[Any]:
    return [dcc.Store(id=SETTLED), dcc.Interval(id=_POLL, interval=1000, disabled=True)]


def is_settling(selection: Selection) -> bool:
    """Whether some of the list is still to be simulated. If so, `SETTLED` changes once it has been."""
    if settling := _unfinished(selection):
        set_props(_POLL, {"disabled": False})
    return settling


def followed_verdict(selection: Selection) -> dict[str, Any]:
    """The verdict as far as it is known. Until it is whole it has no margin, which could only fall."""
    unknown = (
        {"margin_s": math.nan, "cct_s": math.nan, "worst_contingency": ""} if is_settling(selection) else {}
    )
    return verdict_of(selection) | unknown


def _unfinished(selection: Selection) -> bool:
    progress = progress_of(selection)
    return bool(progress and progress.simulated < progress.listed)


@callback(
    Output(SETTLED, "data"),
    Output(_POLL, "disabled"),
    Input(_POLL, "n_intervals"),
    State(SELECTION, "data"),
    prevent_initial_call=True,
)
def announce(_ticks: int, selected: dict[str, str]) -> tuple[Any, Any]:
    try:
        return (no_update, no_update) if _unfinished(Selection(**selected)) else (uuid.uuid4().hex, True)
    except InputError:  # the point or its grid has been deleted
        return no_update, True
