"""Verdicts for a whole scenario table."""

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.formats.scenarios import Scenarios
from tsa_engine.simulation.study import Study


def assess_scenarios(study: Study, scenarios: Scenarios) -> pd.DataFrame:
    """One row a scenario, in order: its labels, its verdict, then the quantities that it gave.

    The result is itself a scenario table, so it can be mended and assessed again.
    """
    good = scenarios.problems == ""
    parts = []
    if good.any():
        parts.append(assess(study, scenarios.points[good]).set_axis(np.flatnonzero(good)))
    if not good.all():
        parts.append(unassessed("invalid", scenarios.problems[~good]).set_axis(np.flatnonzero(~good)))
    return pd.concat([scenarios.labels, pd.concat(parts).sort_index(), scenarios.given], axis=1)
