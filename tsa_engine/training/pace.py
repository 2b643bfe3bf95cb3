"""How fast this machine simulates a grid, and so how long a method's work would take."""

from __future__ import annotations

import time
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tsa_engine.datasets.base import LEAST_CLASS_SHARE
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.study import Study

RUNS_TO_LABEL, RUNS_TO_ASSESS = 10.0, 3.0  # for each contingency of a section
_LONG_ENOUGH_S = 0.1  # for a timing
_KEPT_S = 20
_FLOWS_A_POINT = 2.0  # the sampler draws again what it cannot use
_TIMED_CLEARING_S = 0.1


@dataclass(frozen=True)
class Demand:
    """The work of one training."""

    faults: float = 0  # runs to the horizon, or their equal in shorter ones
    points: float = 0  # sampled and solved
    sections: int = 0  # labelled by the whole list; the methods share these, so each is simulated once
    fit_s: float = 0  # of learning, on two cores


@dataclass(frozen=True)
class Pace:
    """Seconds on the clock for each of a batch, with all threads in use."""

    fault_s: float
    point_s: float
    crowding: float = 1.0  # seconds on the clock for one of the processor, where other work competes

    def seconds(self, demand: Demand) -> float:
        """Without the sections."""
        return demand.faults * self.fault_s + demand.points * self.point_s + demand.fit_s * self.crowding


def balanced_draws(cases: int) -> float:
    """About how many cases are simulated to get this many with both outcomes well represented."""
    return cases * LEAST_CLASS_SHARE / 0.15


def pace_of(study: Study) -> Pace:
    """Measuring takes a fraction of a second, or a few faults' time on a large grid.

    It is soon done again, since one busy moment would otherwise spoil every later plan.
    """
    return _measure(study.grid, study.settings.horizon_s, int(time.monotonic() // _KEPT_S))


@lru_cache(maxsize=16)
def _measure(grid: Grid, horizon_s: float, _period: int) -> Pace:
    study = Study(grid)
    if not study.contingencies:  # a grid with no line
        study = study.with_list([Contingency(int(grid.buses.number[0]))])
    starts, listed = study.start(), study.faults

    def simulate(count: int) -> None:
        faults = listed[np.linspace(0, len(listed) - 1, count).astype(int)]
        faults = faults.lasting(np.full(count, _TIMED_CLEARING_S))
        CctSearch(study.system, starts, faults, horizon_s).simulate(faults)

    def solve(count: int) -> None:
        points = OperatingPoints.base(grid, count)
        for values in (points.load_p_mw, points.load_q_mvar, points.unit_p_mw):
            values *= np.linspace(0.7, 1, count)[:, None]
        balance(grid, points, np.ones_like(points.unit_on))
        solve_power_flow(grid, points)

    each_s, clock_s, processor_s = [], 0.0, 0.0
    for work, count in ((simulate, 32), (solve, 8)):
        work(1)  # compiles, or loads what was compiled
        while True:
            started, processor_before_s = time.perf_counter(), time.process_time()
            work(count)
            if (took_s := time.perf_counter() - started) >= _LONG_ENOUGH_S:
                break
            count *= 4
        each_s.append(took_s / count)
        clock_s, processor_s = clock_s + took_s, processor_s + time.process_time() - processor_before_s
    return Pace(each_s[0], _FLOWS_A_POINT * each_s[1], max(clock_s / max(processor_s, 1e-3), 1.0))
