"""Simulating a study's contingencies on some operating points, and judging each one."""

from __future__ import annotations

from enum import IntEnum

import numpy as np

from tsa_engine.simulation.aftermath import LOW_VOLTAGE_PU, Aftermath
from tsa_engine.simulation.cct import LIMIT_MS, to_ms
from tsa_engine.simulation.faults import newly_cuts_off
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts


class Finding(IntEnum):
    """What one contingency shows, from harmless to worst."""

    NOT_APPLICABLE = 0  # the fault would be on a dead line or bus
    SECURE = 1
    ISLANDING = 2
    SMALL_MARGIN = 3
    FAILED = 4
    LOW_VOLTAGE = 5
    UNDAMPED = 6
    NEGATIVE_MARGIN = 7


VERDICT_AND_REASON = {
    Finding.NOT_APPLICABLE: ("uncertain", ""),
    Finding.SECURE: ("secure", ""),
    Finding.ISLANDING: ("marginal", "islanding"),
    Finding.SMALL_MARGIN: ("marginal", "angle"),
    Finding.FAILED: ("uncertain", "numerical"),
    Finding.LOW_VOLTAGE: ("insecure", "voltage"),
    Finding.UNDAMPED: ("insecure", "undamped"),
    Finding.NEGATIVE_MARGIN: ("insecure", "angle"),
}


class Screening(Aftermath):
    """With `every_cct` false, only as much is simulated as each point's verdict and worst CCT need.

    `known_margin_s` is the least that other contingencies have shown; no larger one is searched for.
    """

    def __init__(
        self, study: Study, starts: Starts, every_cct: bool, refine: int = 1, known_margin_s: float = np.nan
    ) -> None:
        super().__init__(study, starts, study.faults, refine)
        self._known_margin_s = known_margin_s
        faults = self.faults
        self._clearing_ms = to_ms(faults.clearing_s)
        if every_cct:
            self.search.find(self.applies.nonzero()[0])
        else:
            self._find_worst()

        # Nothing that the later swing shows could outrank a negative margin.
        negative = self._under(0.0)
        settled = negative if every_cct else np.isin(faults.point, faults.point[negative & self.applies])
        self.follow(self.applies & ~settled & (not known_margin_s < 0))

    @property
    def margin_s(self) -> np.ndarray:
        """NaN where the CCT was not needed, or cannot be had."""
        return np.where(self.applies, self.search.cct_s - self.faults.clearing_s, np.nan).round(9)

    @property
    def findings(self) -> np.ndarray:
        study, starts = self.study, self.starts
        cuts_off = newly_cuts_off(study.grid, study.faults, starts.branch_on, starts.occupied)
        tests = {
            Finding.NOT_APPLICABLE: ~self.applies,
            Finding.NEGATIVE_MARGIN: self._under(0.0),
            Finding.UNDAMPED: self.growth > self.undamped_ratio,
            Finding.LOW_VOLTAGE: self.lowest_vm_pu.min(axis=1) < LOW_VOLTAGE_PU,
            Finding.FAILED: self.search.failed | self.run.failed,
            Finding.SMALL_MARGIN: self._under(self.study.settings.marginal_s),
            Finding.ISLANDING: cuts_off.ravel(),
        }
        return np.select(list(tests.values()), list(tests), Finding.SECURE)

    def _under(self, margin_s: float) -> np.ndarray:
        return self.search.lost_ms - 1 < self._clearing_ms + to_ms(margin_s)

    def _find_worst(self) -> None:
        """Find one likely CCT a point, and show that the others hold at its margin or else find theirs."""
        search, point = self.search, self.faults.point
        which = self.applies.nonzero()[0]
        search.open_without_fault(which)
        if np.isnan(self._known_margin_s):
            self._find_most_severe(self.applies)
        band_ms = np.minimum(np.ceil(self._clearing_ms + to_ms(self.study.settings.marginal_s)), LIMIT_MS)
        search.probe(which, np.maximum(band_ms, self._worst_ms())[which])
        while True:
            # A point whose first search failed has no margin yet; the band is then what matters.
            worst_ms = np.where(np.isnan(self._least_margin_s())[point], band_ms, self._worst_ms())
            open_ = self.applies & ~search.failed & ~search.found
            doubtful = open_ & (search.held_ms < worst_ms)
            if not doubtful.any():
                search.look_below(open_.nonzero()[0])
                return
            untried = (doubtful & (search.lost_ms > worst_ms)).nonzero()[0]
            search.probe(untried, worst_ms[untried])
            self._find_most_severe(doubtful & (search.lost_ms <= worst_ms))

    def _least_margin_s(self) -> np.ndarray:
        return np.fmin.reduce(self.by_point(self.margin_s), axis=1, initial=self._known_margin_s)

    def _worst_ms(self) -> np.ndarray:
        """How long each fault would last at its point's least margin so far."""
        margin_ms = to_ms(np.nan_to_num(self._least_margin_s()))[self.faults.point]
        return np.clip(np.ceil(self._clearing_ms + margin_ms), 0, LIMIT_MS)

    def _find_most_severe(self, candidates: np.ndarray) -> None:
        """Search, for each point, the candidate that was lost soonest, or else that swung hardest."""
        search = self.search
        severity = np.where(search.lost_at_s < np.inf, 1e4 - search.lost_at_s, search.held_peak_deg)
        table = self.by_point(np.where(candidates, severity, -1.0))
        chosen = table.argmax(axis=1) + table.shape[1] * np.arange(len(table))
        search.find(chosen[candidates[chosen]])
