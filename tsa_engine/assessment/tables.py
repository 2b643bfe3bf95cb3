"""Verdicts for a whole scenario table."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tsa_engine.assessment.estimates import assess_fast
from tsa_engine.assessment.verdicts import assess_in_parts, unassessed
from tsa_engine.formats.scenarios import Scenarios
from tsa_engine.simulation.study import Study

if TYPE_CHECKING:
    from tsa_engine.training.screen import Screen

_FAST_CHUNK_ROWS = 1024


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
    if screen:
        chunks = [good[start : start + _FAST_CHUNK_ROWS] for start in range(0, len(good), _FAST_CHUNK_ROWS)]
        tables: Iterator[pd.DataFrame] = (
            assess_fast(study, screen, scenarios.points[rows]).set_axis(rows) for rows in chunks
        )
    else:
        tables = assess_in_parts(study, good, scenarios.points.__getitem__)
    for table in tables:
        parts.append(table)
        progress(len(table))
    return pd.concat([scenarios.labels, pd.concat(parts).sort_index(), scenarios.given], axis=1)
