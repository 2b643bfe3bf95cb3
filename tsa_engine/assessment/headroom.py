"""How far each machine of a secure point could rise."""

from __future__ import annotations

import numpy as np
import pandas as pd

from tsa_engine.assessment.redispatch import Redispatch
from tsa_engine.assessment.verdicts import assess
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study

_RESOLUTION_MW = 5
_STEADY_LIMIT = "A steady-state limit"


def headroom(study: Study, point: OperatingPoints) -> pd.DataFrame:
    """A row a running machine: `unit`, `p_mw`, `headroom_mw`, `limited_by`, and whether that is `critical`.

    The other machines give way in proportion to their output. The point was simulated as secure at the
    headroom given, which is within 5 MW of where it stops being so.
    """
    problem = Redispatch(study, point)
    moving = np.flatnonzero(problem.free)
    give_mw = np.where(np.arange(len(problem.p_mw)) == moving[:, None], 0.0, -problem.low_mw)
    directions = -give_mw / np.maximum(give_mw.sum(axis=1, keepdims=True), 1e-9)
    directions[np.arange(len(moving)), moving] = 1.0
    secure_mw, trial_mw = (
        np.zeros(len(moving)),
        np.floor(np.minimum(problem.high_mw[moving], give_mw.sum(axis=1))),
    )
    beyond_mw = trial_mw.copy()
    limited_by = np.where(
        trial_mw < np.floor(problem.high_mw[moving]), "The other units' minimum", "Its maximum output"
    ).astype(object)
    open_ = np.flatnonzero(trial_mw > 0)
    while len(open_):
        rows = assess(study, problem.points(directions[open_] * trial_mw[open_, None]))
        holds = (rows.verdict == "secure").to_numpy()
        secure_mw[open_[holds]], beyond_mw[open_[~holds]] = trial_mw[open_[holds]], trial_mw[open_[~holds]]
        limited_by[open_[~holds]] = rows.deciding_contingency[~holds].replace("", _STEADY_LIMIT)
        trial_mw = (secure_mw + beyond_mw) // 2
        open_ = np.flatnonzero(beyond_mw - secure_mw > _RESOLUTION_MW)
    return pd.DataFrame(
        {
            "unit": [study.grid.unit_names[unit] for unit in moving],
            "p_mw": problem.p_mw[moving].round(1),
            "headroom_mw": secure_mw,
            "limited_by": limited_by,
            "critical": (beyond_mw > secure_mw) & (limited_by != _STEADY_LIMIT),
        }
    ).sort_values(["critical", "headroom_mw"], ascending=[False, True])
