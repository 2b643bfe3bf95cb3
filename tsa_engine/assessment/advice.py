"""What to change: the smallest redispatch that makes a point secure."""

from __future__ import annotations

from collections.abc import Callable, Collection
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.assessment.descent import Search, moved_mw
from tsa_engine.assessment.redispatch import Redispatch
from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.compiled import parallel_map
from tsa_engine.formats.scenarios import Scenarios, scenario_frame
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.slices import list_cost
from tsa_engine.simulation.study import Study

_QUICK_UP_TO = 8000  # in `list_cost`
_NEAR_MISSES = 6  # that are assessed in full, if no change meets every contingency
_WORTH_SHOWING_S = 0.002  # of margin gained, where the verdict itself does not improve


@dataclass(frozen=True, eq=False)
class Advice:
    """`before` and `after` are rows of `assess`, so both have been simulated against the whole list."""

    point: OperatingPoints  # with the change made
    change_mw: np.ndarray  # one for each unit; they sum to zero
    before: pd.Series
    after: pd.Series
    text: str

    @property
    def moved_mw(self) -> float:
        return moved_mw(self.change_mw)


def is_quick_to_advise(study: Study) -> bool:
    """Whether advice, or headroom, comes within about a minute."""
    return list_cost(study) <= _QUICK_UP_TO


def advise(study: Study, point: OperatingPoints, locked: Collection[int] = ()) -> Advice:
    """`locked` holds positions in `grid.units`. Wind farms and loads are never moved.

    If nothing found is secure, the result is the best that was, which may be no change at all.
    """
    before = assess(study, point).iloc[0]
    unchanged = np.zeros(len(study.grid.units.bus))
    if before.verdict not in ("marginal", "insecure"):
        text = "No change is needed." if before.verdict == "secure" else f"No advice: {before.message}"
        return Advice(point, unchanged, before, before, text)

    problem = Redispatch(study, point, locked)
    steps = [step for step in Search(problem).steps() if step[0].any()] if problem.free.sum() > 1 else []
    # The search saw each contingency at one clearing time; the verdict looks further, and has the last word.
    best, after = unchanged, before
    steps.sort(key=lambda step: (step[1], moved_mw(step[0])))
    for change_mw, shortfall in steps[: sum(step[1] == 0 for step in steps) + _NEAR_MISSES]:
        row = assess(study, problem.points(change_mw[None])).iloc[0]
        if _is_better(row, after):
            best, after = change_mw, row
        if shortfall == 0 and _standing(row) >= _standing_of("marginal", "islanding"):
            break

    changed = replace(point, unit_p_mw=point.unit_p_mw + best)
    text = _describe(study, best)
    if after.verdict != "secure":
        why = "An outage lets a fault split the grid, which no redispatch mends. " * (
            after.reason == "islanding"
        )
        text = (
            f"No redispatch was found that makes this point secure. {why}{text and f'The best found: {text}'}"
        )
    return Advice(changed, best, before, after, text.strip())


def advise_scenarios(
    study: Study,
    scenarios: Scenarios,
    locked: Collection[int] = (),
    progress: Callable[[int], object] = lambda rows: None,
) -> pd.DataFrame:
    """The table with every machine's advised output, then `moved_mw`, `advice` and the new verdict."""
    machines = scenario_frame(study.grid, scenarios.points[:0]).filter(regex="^gen_.*_p_mw$").columns
    outputs_mw = np.full((len(scenarios), len(machines)), np.nan)

    def advise_row(row: int) -> dict[str, Any]:
        if problem := scenarios.problems[row]:
            result = unassessed("invalid", [problem]).iloc[0].to_dict()
        else:
            advice = advise(study, scenarios.points[row], locked)
            # Only the slack's schedule can fall below zero, and the power flow does not use it.
            outputs_mw[row] = advice.point.unit_p_mw[0, ~study.grid.units.is_wind].clip(0)
            result = {"moved_mw": advice.moved_mw, "advice": advice.text, **advice.after}
        progress(1)
        return result

    rows = parallel_map(advise_row, range(len(scenarios)))
    given = scenarios.given.copy()
    for name, column_mw in zip(machines, outputs_mw.T, strict=True):
        given[name] = pd.Series(column_mw, given.index).where(scenarios.problems == "", given.get(name))
    results = pd.DataFrame(rows, given.index, ["moved_mw", "advice", *unassessed("", []).columns])
    return pd.concat([scenarios.labels, given, results], axis=1)


def _standing_of(verdict: str, reason: str) -> int:
    order = {"insecure": 1 + (reason != "angle"), "marginal": 3 + (reason == "islanding"), "secure": 5}
    return order.get(verdict, 0)


def _standing(row: pd.Series) -> int:
    return _standing_of(row.verdict, row.reason)


def _is_better(row: pd.Series, best: pd.Series) -> bool:
    """Margin counts only where it is what is lacking."""
    gains = row.reason == "angle" and row.margin_s >= best.margin_s + _WORTH_SHOWING_S
    return _standing(row) > _standing(best) or (_standing(row) == _standing(best) and gains)


def _describe(study: Study, change_mw: np.ndarray) -> str:
    order = sorted(np.flatnonzero(change_mw), key=lambda unit: (change_mw[unit] > 0, -abs(change_mw[unit])))
    moves = ", ".join(
        f"{'raise' if change_mw[unit] > 0 else 'lower'} {study.grid.unit_names[unit].lower()} "
        f"by {abs(change_mw[unit]):.0f} MW"
        for unit in order
    )
    return moves and f"{moves[0].upper()}{moves[1:]}."
