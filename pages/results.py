"""What the simulator says of the selected point, kept by the study's fingerprint and the point's id.

Callers share these results, and must not change them.
"""

from __future__ import annotations

import time
from functools import lru_cache, partial
from typing import Any

import pandas as pd

from pages import sweeps
from pages.selection import Selection
from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.assessment.sweep import SoFar, sweep
from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.slices import list_cost
from tsa_engine.simulation.study import Study

_ANSWERED_AT_ONCE = 200  # in `list_cost`: the ranking takes a few tenths of a second


def progress_of(selection: Selection) -> SoFar | None:
    """How far a large grid's results have come. None where they come at once, and whole."""
    study, point = selection.study, selection.point
    if point.problem or list_cost(study) <= _ANSWERED_AT_ONCE:
        return None
    return sweeps.so_far((study.fingerprint, selection), partial(sweep, study, point.points))


def verdict_of(selection: Selection) -> dict[str, Any]:
    """The point's row of `assess`; on a large grid, as far as it is known."""
    if progress := progress_of(selection):
        return progress.verdict
    return _verdict(selection.study.fingerprint, selection)


def settled_verdict(selection: Selection) -> dict[str, Any]:
    """`verdict_of`, waiting for the whole list however long that takes."""
    while (progress := progress_of(selection)) and progress.simulated < progress.listed:
        time.sleep(0.1)
    return verdict_of(selection)


def ranking_of(selection: Selection) -> pd.DataFrame:
    """The point's ranking, or `InputError` saying why no fault can be simulated on it."""
    deciding_fault(selection)
    if progress := progress_of(selection):
        return progress.ranking
    return _ranking(selection.study.fingerprint, selection, None)


def finding_of(selection: Selection, fault: Contingency) -> dict[str, Any]:
    """The row that any one fault would have in the ranking."""
    deciding_fault(selection)  # an invalid or impossible point has no ranking
    ranking = _ranking(selection.study.fingerprint, selection, fault)
    if ranking.empty:
        raise InputError(f"{fault.name}: that line or bus is out of service at this operating point.")
    return ranking.iloc[0].to_dict()


def deciding_fault(selection: Selection) -> Contingency:
    """The contingency that set the point's verdict, or `InputError` saying why there is none."""
    verdict = verdict_of(selection)
    for contingency in selection.study.contingencies:
        if contingency.name == verdict["deciding_contingency"]:
            return contingency
    raise InputError(verdict["message"])


@lru_cache(maxsize=256)
def _verdict(_fingerprint: str, selection: Selection) -> dict[str, Any]:
    point = selection.point
    table = unassessed("invalid", [point.problem]) if point.problem else assess(selection.study, point.points)
    return table.iloc[0].to_dict()


@lru_cache(maxsize=256)
def _ranking(_fingerprint: str, selection: Selection, only: Contingency | None) -> pd.DataFrame:
    study = selection.study
    if only:
        study = Study(study.grid, [only], study.settings)
    return rank_contingencies(study, selection.point.points)
