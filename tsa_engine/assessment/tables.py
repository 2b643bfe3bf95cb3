"""Verdicts for a whole scenario table."""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tsa_engine.assessment.estimates import assess_fast
from tsa_engine.assessment.verdicts import assess, unassessed
from tsa_engine.formats.scenarios import Scenarios
from tsa_engine.simulation.study import Study

if TYPE_CHECKING:
    from tsa_engine.training.screen import Screen

_CHUNK_ROWS, _FAST_CHUNK_ROWS = 128, 1024


def assess_scenarios(
    study: Study,
    scenarios: Scenarios,
    progress: Callable[[int], object] = lambda rows: None,
    screen: Screen | None = None,
) -> pd.DataFrame:
    """One row a scenario, in order: its labels, its verdict, then the quantities that it gave.

    The result is itself a scenario table, so it can be mended and assessed again. `progress` is told how
    many more rows are done. With a `screen`, only the rows that this model is unsure of are simulated.
    """
    good, bad = np.flatnonzero(scenarios.problems == ""), np.flatnonzero(scenarios.problems != "")
    parts = []
    if len(bad) or not len(good):
        parts.append(unassessed("invalid", scenarios.problems[bad].tolist()).set_axis(bad))
        progress(len(bad))
    size = _FAST_CHUNK_ROWS if screen else _CHUNK_ROWS
    for start in range(0, len(good), size):
        rows = good[start : start + size]
        points = scenarios.points[rows]
        parts.append((assess_fast(study, screen, points) if screen else assess(study, points)).set_axis(rows))
        progress(len(rows))
    return pd.concat([scenarios.labels, pd.concat(parts).sort_index(), scenarios.given], axis=1)
