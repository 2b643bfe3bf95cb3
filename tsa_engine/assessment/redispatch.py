"""What a redispatch may do on one operating point, and how far each candidate is from secure.

A candidate is a row of MW changes, one for each unit, that sum to zero. Every measure here is a *room*:
positive where the requirement is met.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import loading_percent, solve_power_flow
from tsa_engine.simulation.aftermath import FOLLOW_TO_S, LOW_VOLTAGE_PU, Aftermath
from tsa_engine.simulation.cct import LIMIT_MS, CctSearch, to_ms
from tsa_engine.simulation.reach import reachable_share
from tsa_engine.simulation.runs import Simulation
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts

# Advice leaves this much beyond each threshold.
SPARE_MARGIN_MS = 2
SPARE_GROWTH = 0.04
SPARE_VOLTAGE_PU = 0.005
# Smaller changes than these do not count as making a violation worse.
_SAME_PERCENT, _SAME_PU, _SAME_MW = 0.01, 2e-5, 0.05
MOST_LEVERS = 24  # units that one piece of advice may move
_FIRST_SWING_S = 1.0
_LOCKED_SLACK_MW = 1.0  # a locked slack still has to follow the losses by this much


class Redispatch:
    def __init__(self, study: Study, point: OperatingPoints, locked: Collection[int] = ()) -> None:
        grid, units = study.grid, study.grid.units
        flow = solve_power_flow(grid, point)
        self.study, self.slack = study, int(flow.slack[0])
        self.p_mw = flow.unit_s_mva[0].real
        self.point = replace(point, unit_p_mw=self.p_mw[None])
        self.free = point.unit_on[0] & ~units.is_wind & ~np.isin(np.arange(len(self.p_mw)), list(locked))
        # A unit that is past a limit already may stay there.
        down_mw = self.free * np.minimum(units.p_min_mw - self.p_mw, 0.0)
        up_mw = self.free * np.maximum(units.p_max_mw - self.p_mw, 0.0)
        self.low_mw = down_mw * reachable_share(grid, self.point, flow, down_mw)
        self.high_mw = up_mw * reachable_share(grid, self.point, flow, up_mw)
        wanted_ms = to_ms(study.faults.clearing_s + study.settings.marginal_s) + SPARE_MARGIN_MS
        self._needed_ms = np.minimum(np.ceil(wanted_ms), LIMIT_MS)  # the CCT that each contingency must reach
        self._loading = np.maximum(loading_percent(grid, flow)[0] + _SAME_PERCENT, 100.0)
        vm_pu = abs(flow.v_pu[0])
        self._vm_range_pu = (
            np.minimum(vm_pu - _SAME_PU, grid.buses.vm_min_pu),
            np.maximum(vm_pu + _SAME_PU, grid.buses.vm_max_pu),
        )

    def points(self, change_mw: np.ndarray) -> OperatingPoints:
        return replace(self.point[np.zeros(len(change_mw), int)], unit_p_mw=self.p_mw + change_mw)

    def keep_best_levers(self, which: np.ndarray) -> None:
        """Of many free units, keep those that these faults throw hardest, and calm ones with room to rise."""
        if self.free.sum() <= MOST_LEVERS or not len(which):
            return
        throw = np.where(self.free, self.throw(which), np.nan)
        kept = np.argsort(-np.where(self.low_mw < 0, throw, np.nan))[: MOST_LEVERS // 2]
        room = np.where(np.isin(np.arange(len(throw)), kept), np.nan, self.high_mw / (throw + 0.1))
        kept = np.hstack([kept, np.argsort(-room)[: MOST_LEVERS // 2 - 1], self.slack])
        self.free &= np.isin(np.arange(len(throw)), kept)
        self.low_mw, self.high_mw = self.low_mw * self.free, self.high_mw * self.free

    def throw(self, which: np.ndarray) -> np.ndarray:
        """From 0 to 1: each unit's first swing against the widest, in its worst of these faults."""
        faults = self.study.faults[which].lasting(self._needed_ms[which] / 1000)
        run = Simulation(self.study.system, self._starts(np.zeros((1, len(self.p_mw)))), faults)
        run.advance(_FIRST_SWING_S)
        swing_pu = np.nan_to_num(run.swing_pu)
        return (swing_pu / np.maximum(swing_pu.max(axis=1, keepdims=True), 1e-12)).max(axis=0)

    def meeting(self, change_mw: np.ndarray, which: np.ndarray) -> np.ndarray:
        """The candidates that keep the steady limits and meet these contingencies. Cheap tests come first."""
        for passes in (
            lambda rows: self.steady_room(rows) >= 0,
            lambda rows: np.isinf(self.lost_at_s(rows, which)),
            lambda rows: self.late_room(rows, which) >= 0,
        ):
            if len(change_mw):
                change_mw = change_mw[passes(change_mw).all(axis=1)]
        return change_mw

    def steady_room(self, change_mw: np.ndarray) -> np.ndarray:
        """As (candidate, limit): no overload or voltage violation arises or grows; the slack's range."""
        flow = solve_power_flow(self.study.grid, self.points(change_mw))
        vm_pu, moved_mw = abs(flow.v_pu), flow.slack_mw - self.p_mw[self.slack]
        give_mw = _SAME_MW if self.free[self.slack] else _LOCKED_SLACK_MW
        low_mw, high_mw = self.low_mw[self.slack], self.high_mw[self.slack]
        return np.column_stack(
            [
                self._loading - loading_percent(self.study.grid, flow),
                1000 * (vm_pu - self._vm_range_pu[0]),
                1000 * (self._vm_range_pu[1] - vm_pu),
                moved_mw - min(low_mw, -give_mw),
                max(high_mw, give_mw) - moved_mw,
            ]
        )

    def angle_room(self, change_mw: np.ndarray, which: np.ndarray) -> np.ndarray:
        """As (candidate, contingency), in ms. Where even no fault holds, a sooner loss is less room."""
        study = self.study
        faults = study.faults[which].on_points(len(change_mw))
        search = CctSearch(study.system, self._starts(change_mw), faults, study.settings.horizon_s)
        search.bisect(np.arange(len(faults)))
        hopeless_ms = 100 * np.log(np.minimum(search.lost_at_s / study.settings.horizon_s, 1.0))
        cct_ms = np.where(search.lost_ms == 0, hopeless_ms, search.held_ms)
        return cct_ms.reshape(len(change_mw), -1) - self._needed_ms[which]

    def late_room(self, change_mw: np.ndarray, which: np.ndarray) -> np.ndarray:
        """As (candidate, contingency): how clearly the late swing dies out and the voltage recovers."""
        after = Aftermath(self.study, self._starts(change_mw), self.study.faults[which])
        after.follow(after.applies)
        lost_at_s = np.minimum(after.run.lost_at_s, FOLLOW_TO_S)
        growth = np.where(after.run.lost, 1.5 * FOLLOW_TO_S / lost_at_s, np.clip(after.growth, 0.05, 1.5))
        swing = np.log((after.undamped_ratio - SPARE_GROWTH) / growth)
        voltage = 10 * (after.lowest_vm_pu.min(axis=1) - LOW_VOLTAGE_PU - SPARE_VOLTAGE_PU)
        return after.by_point(np.where(after.applies, np.minimum(swing, voltage), 1.0))

    def lost_at_s(self, change_mw: np.ndarray, which: np.ndarray) -> np.ndarray:
        """As (candidate, contingency): when a fault as long as the needed CCT is lost, or infinity."""
        study = self.study
        faults = study.faults[which].lasting(self._needed_ms[which] / 1000).on_points(len(change_mw))
        search = CctSearch(study.system, self._starts(change_mw), faults, study.settings.horizon_s)
        return search.simulate(faults).lost_at_s.reshape(len(change_mw), -1)

    def _starts(self, change_mw: np.ndarray) -> Starts:
        points = self.points(change_mw)
        return self.study.system.start(points, solve_power_flow(self.study.grid, points))
