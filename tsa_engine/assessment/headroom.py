"""How far each machine of a secure point could rise."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tsa_engine.assessment.redispatch import Redispatch
from tsa_engine.assessment.verdicts import assess
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.slices import likeliest_first, part_of
from tsa_engine.simulation.study import Study

_RESOLUTION_MW = 5
_MOST_ROWS, _FIRST_WATCHED = 10, 16
_STEADY_LIMIT = "A steady-state limit"


def headroom(study: Study, point: OperatingPoints) -> pd.DataFrame:
    """A row a running machine: `unit`, `p_mw`, `headroom_mw`, `limited_by`, and whether that is `critical`.

    The other machines give way in proportion to their output. The point was simulated as secure at the
    headroom given, which is within 5 MW of where it stops being so. Of more than 10 machines, the rows are
    those that the likeliest faults throw hardest.
    """
    problem = Redispatch(study, point)
    watched = likeliest_first(study, study.start(point))[:_FIRST_WATCHED]
    thrown = np.argsort(-problem.throw(watched), kind="stable")
    moving = np.sort(thrown[problem.free[thrown]][:_MOST_ROWS])
    give_mw = np.where(np.arange(len(problem.p_mw)) == moving[:, None], 0.0, -problem.low_mw)
    directions = -give_mw / np.maximum(give_mw.sum(axis=1, keepdims=True), 1e-9)
    directions[np.arange(len(moving)), moving] = 1.0
    secure_mw = np.zeros(len(moving))
    beyond_mw = np.floor(np.minimum(problem.high_mw[moving], give_mw.sum(axis=1)))
    limited_by = np.where(
        beyond_mw < np.floor(problem.high_mw[moving]), "The other units' minimum", "Its maximum output"
    ).astype(object)

    def attempt(judge: Study, which: np.ndarray, trial_mw: np.ndarray) -> np.ndarray:
        """Note how these rises fare, and return the units whose rise is not secure."""
        rows = assess(judge, problem.points(directions[which] * trial_mw[:, None]))
        holds = (rows.verdict == "secure").to_numpy()
        secure_mw[which[holds]], beyond_mw[which[~holds]] = trial_mw[holds], trial_mw[~holds]
        limited_by[which[~holds]] = rows.deciding_contingency[~holds].replace("", _STEADY_LIMIT)
        return which[~holds]

    # A few contingencies guide the bisection. The whole list confirms its result, or adds to them.
    names = np.array([contingency.name for contingency in study.contingencies])
    unconfirmed = np.flatnonzero(beyond_mw > 0)
    attempt(part_of(study, watched), unconfirmed, beyond_mw[unconfirmed])
    while len(unconfirmed):
        while len(wide := np.flatnonzero(beyond_mw - secure_mw > _RESOLUTION_MW)):
            attempt(part_of(study, watched), wide, (secure_mw + beyond_mw)[wide] // 2)
        unconfirmed = unconfirmed[secure_mw[unconfirmed] > 0]
        unconfirmed = attempt(study, unconfirmed, secure_mw[unconfirmed])
        secure_mw[unconfirmed] = 0.0
        watched = np.union1d(watched, np.flatnonzero(np.isin(names, limited_by[unconfirmed])))
    return pd.DataFrame(
        {
            "unit": [study.grid.unit_names[unit] for unit in moving],
            "p_mw": problem.p_mw[moving].round(1),
            "headroom_mw": secure_mw,
            "limited_by": limited_by,
            "critical": (beyond_mw > secure_mw) & (limited_by != _STEADY_LIMIT),
        }
    ).sort_values(["critical", "headroom_mw"], ascending=[False, True])
