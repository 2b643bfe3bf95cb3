"""The search for the smallest securing redispatch: linear programs on simulated sensitivities."""

from __future__ import annotations

from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

import numpy as np

from tsa_engine.assessment.linear_step import STABILITY_PRICE, cheapest, linearise
from tsa_engine.assessment.redispatch import Redispatch
from tsa_engine.simulation.slices import list_cost

_MOST_ROUNDS = 16
_FIRST_REACHES_MW, _LEAST_REACH_MW = (160.0, 50.0, 400.0), 3.0
_NUDGE_MW = 30.0  # CCTs come in whole milliseconds, so their nudge is large
_POLISHED_UP_TO = 500  # in `list_cost`
_NEW_A_ROUND = 3  # contingencies that join the watched ones


class Shortfall(NamedTuple):
    """One entry a contingency: negative where it falls short."""

    angle: np.ndarray
    late: np.ndarray

    @property
    def total(self) -> float:
        """A lost swing weighs more than a late one that falls short."""
        return float(np.where(self.angle < 0, 10 - self.angle, np.maximum(-self.late, 0)).sum())

    @property
    def met(self) -> bool:
        return self.total == 0


class Search:
    """Descents from no change, which share what they learn of the contingencies that matter."""

    def __init__(self, problem: Redispatch) -> None:
        self.problem = problem
        self._every = np.arange(len(problem.study.faults))
        self._suspects = self._every[:0]  # those that have ever fallen short
        self._at_rest = self._check(np.zeros(len(problem.p_mw)), self._every)
        problem.keep_best_levers(self._suspects)

    def steps(self) -> Iterator[tuple[np.ndarray, float]]:
        """Changes in whole MW that respect the steady limits, each with its total shortfall.

        Late swings make the problem far from convex, so it is descended with several lengths of first step.
        Where the list is costly, the first descent has to do.
        """
        if list_cost(self.problem.study) > _POLISHED_UP_TO:
            yield from self._descend(_FIRST_REACHES_MW[0])
            return
        for reach_mw in _FIRST_REACHES_MW:
            steps = list(self._descend(reach_mw))
            yield from steps
            if met := [change_mw for change_mw, shortfall in steps if shortfall == 0]:
                yield self._trim(min(met, key=moved_mw)), 0.0

    def _check(self, change_mw: np.ndarray, which: np.ndarray) -> Shortfall:
        angle, late = np.zeros((2, len(self._every)))
        if len(which):
            lost_at_s = self.problem.lost_at_s(change_mw[None], which)[0]
            angle[which], holding = -1 / lost_at_s, which[np.isinf(lost_at_s)]
            if len(holding):
                late[holding] = self.problem.late_room(change_mw[None], holding)[0]
        self._suspects = np.union1d(self._suspects, np.flatnonzero((angle < 0) | (late < 0)))
        return Shortfall(angle, late)

    def _check_all(self, change_mw: np.ndarray) -> Shortfall:
        """The rest of the list is only worth simulating once the suspects are met."""
        short = self._check(change_mw, self._suspects)
        return self._check(change_mw, np.setdiff1d(self._every, self._suspects)) if short.met else short

    def _descend(self, reach_mw: float) -> Iterator[tuple[np.ndarray, float]]:
        """Each round adds the contingencies that fall short to those being watched, measures how each unit
        moves them, and steps to the cheapest change that they would allow.
        """
        problem, short = self.problem, self._at_rest
        angle = late = self._every[:0]
        change_mw, step_mw = np.zeros((2, len(problem.p_mw)))
        best_mw, tried, push = np.inf, set(), 0.0
        for _ in range(_MOST_ROUNDS):
            if (problem.steady_room(change_mw[None]) >= 0).all():
                yield change_mw, short.total
                best_mw = min(best_mw, moved_mw(change_mw)) if short.met else best_mw
            angle, late = _join(angle, short.angle), _join(late, short.late)
            tried.add(change_mw.tobytes())

            nudge_mw = np.clip(reach_mw / 2, _NUDGE_MW / 2, _NUDGE_MW)
            stability = [
                linearise(problem, partial(room_of, which=which), change_mw, nudge_mw, STABILITY_PRICE)
                for room_of, which in ((problem.angle_room, angle), (problem.late_room, late))
                if len(which)
            ]
            # Until something is secure, aim ever further past the limits: steps that creep up never arrive.
            push = 0.0 if best_mw < np.inf else push + 0.5
            target_mw = cheapest(problem, stability, change_mw, reach_mw, 0.5 + push)
            if target_mw is None or (short.met and moved_mw(target_mw) > 0.985 * best_mw):
                return
            if (target_mw - change_mw) @ step_mw < 0 or target_mw.tobytes() in tried:
                reach_mw = min(reach_mw, abs(target_mw - change_mw).max()) / 2
                if reach_mw < _LEAST_REACH_MW and (best_mw < np.inf or target_mw.tobytes() in tried):
                    return
                reach_mw = max(reach_mw, 2 * _LEAST_REACH_MW)
            change_mw, step_mw = target_mw, target_mw - change_mw
            short = self._check_all(change_mw)

    def _trim(self, change_mw: np.ndarray) -> np.ndarray:
        """Take back what the linear steps overshot: the same MW from one raised and one lowered unit."""
        problem, trimmed_mw, eye = self.problem, change_mw, np.eye(len(change_mw))
        size_mw = 2.0 ** np.floor(np.log2(max(moved_mw(change_mw) / 16, 1)))
        while size_mw >= 1 and len(self._suspects):
            raised, lowered = np.nonzero(np.outer(trimmed_mw >= size_mw, trimmed_mw <= -size_mw))
            trials_mw = problem.meeting(trimmed_mw + size_mw * (eye[lowered] - eye[raised]), self._suspects)
            if len(trials_mw):
                trimmed_mw = trials_mw[np.count_nonzero(trials_mw, axis=1).argmin()]
            else:
                size_mw /= 2
        if trimmed_mw is change_mw or self._check(trimmed_mw, np.setdiff1d(self._every, self._suspects)).met:
            return trimmed_mw
        return self._trim(change_mw)  # with the new suspects


def moved_mw(change_mw: np.ndarray) -> float:
    """The MW raised, which equal the MW lowered."""
    return float(abs(change_mw).sum() / 2)


def _join(watched: np.ndarray, room: np.ndarray) -> np.ndarray:
    short = [k for k in np.argsort(room) if room[k] < 0 and k not in watched]
    return np.append(watched, short[:_NEW_A_ROUND]).astype(int)
