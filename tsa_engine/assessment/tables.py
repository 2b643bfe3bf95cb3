"""Verdicts for a whole scenario table."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.formats.scenarios import Scenarios
from tsa_engine.simulation.study import Study

_CHUNK_ROWS = 128


def assess_scenarios(
    study: Study, scenarios: Scenarios, progress: Callable[[int], object] = lambda rows: None
) -> pd.DataFrame:
    """One row a scenario, in order: its labels, its verdict, then the quantities that it gave.

    The result is itself a scenario table, so it can be mended and assessed again. `progress` is told how
    many more rows are done.
    """
    good, bad = np.flatnonzero(scenarios.problems == ""), np.flatnonzero(scenarios.problems != "")
    parts = []
    if len(bad) or not len(good):
        parts.append(unassessed("invalid", scenarios.problems[bad].tolist()).set_axis(bad))
        progress(len(bad))
    for start in range(0, len(good), _CHUNK_ROWS):
        rows = good[start : start + _CHUNK_ROWS]
        parts.append(assess(study, scenarios.points[rows]).set_axis(rows))
        progress(len(rows))
    return pd.concat([scenarios.labels, pd.concat(parts).sort_index(), scenarios.given], axis=1)
