"""The search for critical clearing times, on a 1 ms grid, for many faults at once."""

from __future__ import annotations

import numpy as np

from tsa_engine.grid.contingencies import LONGEST_FAULT_S
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.runs import Simulation
from tsa_engine.simulation.system import DynamicSystem, Starts

LIMIT_MS = round(1000 * LONGEST_FAULT_S)
# A fault can hold although a shorter one is lost on a later swing. Such a run always swings wide, so the
# search looks below any run that passes this angle, until it has seen `LOOK_BELOW_MS` hold in a row.
NEAR_LIMIT_DEG = 170.0
NEAR_LIMIT_UNDAMPED_DEG = 120.0
LOOK_BELOW_MS = 20
_ALL = slice(None)
_SCAN_MS = 4  # looked at in one round


def to_ms(time_s: np.ndarray | float) -> np.ndarray:
    return np.round(np.multiply(time_s, 1000), 6)


class CctSearch:
    """Each CCT's bracket: the shortest fault seen lost, and the longest below it seen to hold."""

    def __init__(
        self, system: DynamicSystem, starts: Starts, faults: Faults, horizon_s: float, refine: int = 1
    ) -> None:
        self.system, self.starts, self.faults = system, starts, faults
        self.horizon_s, self.refine = horizon_s, refine
        self._near_deg = NEAR_LIMIT_DEG if system.has_damping else NEAR_LIMIT_UNDAMPED_DEG
        count = len(faults)
        self.lost_ms, self.held_ms = np.full(count, LIMIT_MS + 1), np.full(count, -1)
        self.lost_at_s = np.full(count, np.inf)  # of the run at `lost_ms`
        self.lost_delta_rad = np.full((count, len(system.units)), np.nan)
        self.held_peak_deg = np.zeros(count)  # of the run at `held_ms`
        self.failed = np.zeros(count, bool)
        self._unsure = np.zeros(count, bool)  # a loss may hide below `held_ms`
        self._unopened = faults.branch >= 0
        self._scan_all = np.zeros(count, bool)  # a loss may hide anywhere below it

    @property
    def found(self) -> np.ndarray:
        return (self.lost_ms - self.held_ms == 1) & ~self._unsure & ~self.failed

    @property
    def cct_s(self) -> np.ndarray:
        """NaN unless found. 0 if opening the line alone loses synchronism, 1 if no fault up to 1 s does."""
        return np.where(self.found, np.maximum(self.held_ms, 0) / 1000, np.nan)

    def simulate(self, faults: Faults, watch: bool = False) -> Simulation:
        run = Simulation(self.system, self.starts, faults, refine=self.refine)
        # Most losses come early; stopping here frees their lanes.
        run.advance(0.4 * self.horizon_s)
        run.advance(self.horizon_s, watch=watch)
        return run

    def learn(self, which: np.ndarray, run: Simulation, rows: np.ndarray | slice = _ALL) -> None:
        """Take in one finished run for each fault in `which`; `rows` says which run is each one's."""
        lasted_ms, lost, failed = to_ms(run.faults.clearing_s)[rows], run.lost[rows], run.failed[rows]
        self.failed[which] |= failed
        shorter = lost & (lasted_ms < self.lost_ms[which])
        now = which[shorter]
        self.lost_ms[now] = np.ceil(lasted_ms[shorter])
        self.lost_at_s[now] = run.lost_at_s[rows][shorter]
        self.lost_delta_rad[now] = run.delta_rad[rows][shorter]
        outdone = self.held_ms >= self.lost_ms
        self.held_ms[outdone], self._unsure[outdone] = -1, False
        longer = ~lost & ~failed & (self.held_ms[which] < lasted_ms) & (lasted_ms < self.lost_ms[which])
        now = which[longer]
        self.held_ms[now] = np.floor(lasted_ms[longer])
        self.held_peak_deg[now] = run.peak_spread_deg[rows][longer]
        self._unsure[now] = self.held_peak_deg[now] > self._near_deg

    def open_without_fault(self, which: np.ndarray) -> None:
        """A fault can offset the loss of its line, and hold although opening that line alone is lost.

        Faults that open the same line share one run. If it swings wide, no duration is taken on trust.
        """
        which = which[self._unopened[which]]
        if not len(which):
            return
        self._unopened[which] = False
        keys = self.faults.point[which] * self.starts.branch_on.shape[1] + self.faults.branch[which]
        _, first, rows = np.unique(keys, return_index=True, return_inverse=True)
        run = self.simulate(self.faults[which[first]].lasting(np.zeros(len(first))))
        self.learn(which, run, rows)
        self._scan_all[which] = ((run.peak_spread_deg > self._near_deg) & ~run.lost)[rows]

    def probe(self, which: np.ndarray, lasting_ms: np.ndarray) -> None:
        if len(which):
            self.learn(which, self.simulate(self.faults[which].lasting(lasting_ms / 1000)))

    def bisect(self, which: np.ndarray, width_ms: int = 1, up_to_ms: int = LIMIT_MS) -> None:
        """Narrow these faults' brackets, except those that hold at `up_to_ms`."""
        while True:
            wide = (self.lost_ms - self.held_ms > width_ms) & (self.held_ms < up_to_ms) & ~self.failed
            which = which[wide[which]]
            if not len(which):
                return
            held_ms = self.held_ms[which]
            # Long CCTs are rare, so an open range is climbed in doublings.
            climb_ms = np.clip(2 * held_ms, 128, up_to_ms)
            self.probe(which, np.minimum((held_ms + self.lost_ms[which]) // 2, climb_ms))

    def find(self, which: np.ndarray) -> None:
        """Pin these faults' CCTs down to the first loss of synchronism."""
        self.open_without_fault(which)
        self.bisect(which)
        # A run next to a loss is near its limit, however little it swings.
        self._unsure[which] |= (self.held_ms[which] >= 0) & (self.lost_ms[which] <= LIMIT_MS)
        self.look_below(which)

    def look_below(self, which: np.ndarray) -> None:
        """Make sure that nothing shorter than `held_ms` is lost, or else find the CCT down there."""
        which = which[
            (self._unsure | self._scan_all)[which] & ~self.failed[which] & (self.held_ms[which] >= 0)
        ]
        self._unsure[which] = False
        top_ms = self.held_ms.copy()  # the run of holds being counted starts here
        seen_ms = top_ms.copy()
        while len(which):
            lasting_ms = np.maximum(seen_ms[which, None] - np.arange(1, _SCAN_MS + 1), 0)
            run = self.simulate(self.faults[np.repeat(which, _SCAN_MS)].lasting(lasting_ms.ravel() / 1000))
            lost, peak_deg = run.lost.reshape(-1, _SCAN_MS), run.peak_spread_deg.reshape(-1, _SCAN_MS)
            self.failed[which] |= run.failed.reshape(-1, _SCAN_MS).any(axis=1)
            hit = np.flatnonzero(lost.any(axis=1))
            shortest = hit * _SCAN_MS + _SCAN_MS - 1 - lost[hit, ::-1].argmax(axis=1)
            now = which[hit]
            self.lost_ms[now] = lasting_ms.ravel()[shortest]
            self.lost_at_s[now], self.lost_delta_rad[now] = run.lost_at_s[shortest], run.delta_rad[shortest]
            top_ms[now] = self.held_ms[now] = self.lost_ms[now] - 1
            seen_ms[which] = lasting_ms[:, -1]
            going = (peak_deg[:, -1] > self._near_deg) & (top_ms - seen_ms < LOOK_BELOW_MS)[which]
            going |= self._scan_all[which]
            which = which[going & (seen_ms[which] > 0) & ~self.failed[which]]
