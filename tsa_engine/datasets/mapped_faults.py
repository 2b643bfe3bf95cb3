"""Unseen faults for a map, with outcomes and margins, stated so that each can be run again exactly."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from tsa_engine.datasets.base import POINTS_A_BLOCK, block_points, point_of
from tsa_engine.datasets.cases import Cases, contingency_of, random_cases
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.cct import CctSearch, to_ms
from tsa_engine.simulation.study import Study

_SEED = 0  # training data start at TRAINING_SEED
_BRACKET_MS = 4


def mapped_faults(
    study: Study, count: int, clearing_s: tuple[float, float]
) -> Iterator[tuple[Cases, pd.DataFrame]]:
    """Blocks of cases and their rows, `count` in all. Durations are whole ms, and positions whole percent."""
    block = 0
    while count:
        points = block_points(study.grid, _SEED, block)
        cases = random_cases(study, points, np.random.default_rng([_SEED, block]), clearing_s)
        faults = cases.faults[:count]
        faults = replace(
            faults, position=faults.position.round(2).clip(0.01, 0.99), clearing_s=faults.clearing_s.round(3)
        )
        search, every = (
            CctSearch(study.system, cases.starts, faults, study.settings.horizon_s),
            np.arange(len(faults)),
        )
        run = search.simulate(faults)
        lost, sound = run.lost.copy(), ~run.failed
        if not sound.any():
            raise InputError("No fault on a line of this grid can be simulated without splitting it.")
        search.learn(every, run)
        search.bisect(every, _BRACKET_MS)
        cct_ms = np.where(search.failed, np.nan, np.maximum((search.held_ms + search.lost_ms - 1) / 2, 0))
        rows = pd.DataFrame(
            {
                "label": np.where(lost, "unstable", "stable"),
                "margin_ms": cct_ms - to_ms(faults.clearing_s),
                "group": block * POINTS_A_BLOCK + faults.point,
                "branch": faults.branch,
                "position": faults.position,
                "clearing_s": faults.clearing_s,
            }
        )[sound]
        rows["name"] = [
            fault_name(contingency_of(study.grid, *case))
            for case in zip(rows.branch, rows.position, rows.clearing_s, strict=True)
        ]
        yield replace(cases, faults=faults[sound]), rows
        count, block = count - len(rows), block + 1


def fault_name(fault: Contingency) -> str:
    return f"{fault.name}, {1000 * (fault.clearing_s or 0):.0f} ms"


def fault_of(grid: Grid, row: pd.Series) -> tuple[OperatingPoints, Contingency]:
    """The operating point and the fault behind a row."""
    fault = contingency_of(grid, int(row.branch), float(row.position), float(row.clearing_s))
    return point_of(grid, _SEED, int(row.group)), fault
