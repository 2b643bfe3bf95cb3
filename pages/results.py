"""What the simulator says of the selected point, kept by the study's fingerprint and the point's id.

Callers share these results, and must not change them.
"""

from __future__ import annotations

from functools import lru_cache
from typing import Any

import pandas as pd

from pages.selection import Selection
from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.study import Study


def verdict_of(selection: Selection) -> dict[str, Any]:
    """The point's row of `assess`."""
    return _verdict(selection.study.fingerprint, selection)


def ranking_of(selection: Selection) -> pd.DataFrame:
    """The point's ranking, or `InputError` saying why no fault can be simulated on it."""
    return _ranking(selection.study.fingerprint, selection, None)


def finding_of(selection: Selection, fault: Contingency) -> dict[str, Any]:
    """The row that any one fault would have in the ranking."""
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
    deciding_fault(selection)  # an invalid or impossible point has no ranking
    study = selection.study
    if only:
        study = Study(study.grid, [only], study.settings)
    return rank_contingencies(study, selection.point.points)
