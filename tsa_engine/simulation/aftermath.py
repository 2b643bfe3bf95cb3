"""What follows each contingency when it is cleared on time: the late swing and the voltage's recovery."""

from __future__ import annotations

import numpy as np

from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.faults import Faults, can_happen
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

FOLLOW_TO_S = 20.0
SWING_WINDOW_S = 5.0
LOW_VOLTAGE_PU = 0.8
# A swing is undamped if its last window is this large against the one before. The second figure is for
# machines with no damping at all, whose swing only wavers.
UNDAMPED_RATIO = 0.97
GROWING_RATIO = 1.5
# A machine with under this share of the inertia is judged alone if its swing is this many times the whole's.
LIGHT_SHARE, STANDS_OUT = 0.02, 2.0
_STILL_PU = 1e-5  # a speed swing below this has died out


def undamped_ratio(study: Study) -> float:
    return UNDAMPED_RATIO if study.system.has_damping else GROWING_RATIO


def _growth(inertia_mws: np.ndarray, swing_pu: np.ndarray) -> np.ndarray:
    """From swings as (window, run, unit): that of the whole system, or of a light machine that stands out."""
    share = inertia_mws / np.maximum(inertia_mws.sum(axis=1, keepdims=True), 1e-9)
    whole_pu = np.sqrt((share * swing_pu**2).sum(axis=2, keepdims=True))
    sizes_pu = np.dstack(
        [whole_pu, swing_pu * ((share < LIGHT_SHARE) & (swing_pu[1] > STANDS_OUT * whole_pu[1]))]
    )
    return np.where(sizes_pu[1] > _STILL_PU, sizes_pu[1] / np.maximum(sizes_pu[0], 1e-30), 0.0).max(axis=1)


class Aftermath:
    """Arrays have one entry a fault: every contingency on the first point, then on the second, and so on."""

    def __init__(self, study: Study, starts: Starts, contingencies: Faults, refine: int = 1) -> None:
        self.study, self.starts = study, starts
        self.faults = faults = contingencies.on_points(len(starts))
        self.applies = can_happen(study.grid, faults, starts.branch_on)

        self.search = CctSearch(study.system, starts, faults, study.settings.horizon_s, refine)
        self.run = self.search.simulate(faults, watch=True)
        self.search.learn(np.arange(len(faults)), self.run)
        self.lowest_vm_pu = np.full((len(faults), len(study.grid.buses.number)), np.inf)
        self._watch_voltage(~self.run.lost)
        self.growth = np.zeros(len(faults))
        self.undamped_ratio = undamped_ratio(study)

    def by_point(self, values: np.ndarray) -> np.ndarray:
        return values.reshape(len(self.starts), -1)

    def follow(self, which: np.ndarray) -> None:
        """Set `growth`: a swing's last window against the one before; infinite if lost, 0 if it died out.

        No swing counts as clearly dying out at the horizon: a slow, growing mode can hide under fast,
        damped ones until after it.
        """
        run, swings_pu = self.run, []
        run.advance(FOLLOW_TO_S - 2 * SWING_WINDOW_S, which)
        for until_s in (FOLLOW_TO_S - SWING_WINDOW_S, FOLLOW_TO_S):
            run.advance(until_s, which, watch=until_s == FOLLOW_TO_S)
            swings_pu.append(run.swing_pu)
        self._watch_voltage(which & ~run.lost)
        ratio = _growth(run.inertia_mws, np.array(swings_pu))
        self.growth = np.select([~which | run.failed, run.lost], [0.0, np.inf], ratio)

    def _watch_voltage(self, which: np.ndarray) -> None:
        run = self.run
        judged = (
            (which & ~run.failed)[:, None]
            & run.in_main_island
            & (self.starts.load_mw != 0)[self.faults.point]
        )
        np.minimum(self.lowest_vm_pu, run.peak_vm_pu, out=self.lowest_vm_pu, where=judged)
