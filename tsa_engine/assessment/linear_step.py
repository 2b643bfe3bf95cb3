"""One step of the search for a redispatch: sensitivities, and the cheapest change that they allow."""

from __future__ import annotations

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from tsa_engine.assessment.redispatch import Redispatch

_STEADY_NUDGE_MW, _STEADY_PASSES = 1.0, 3
# What a shortfall that one MW would mend costs, against one MW moved.
STABILITY_PRICE, _STEADY_PRICE = 50.0, 5000.0
_UNIT_PRICE = 1.5  # of moving a unit at all: each one is a telephone call


class Linear(NamedTuple):
    """Rooms near a change: `room + slope @ (change - at_mw)`."""

    room: np.ndarray
    slope: np.ndarray  # (room, unit)
    at_mw: np.ndarray
    price: float


def linearise(
    problem: Redispatch,
    room_of: Callable[[np.ndarray], np.ndarray],
    at_mw: np.ndarray,
    nudge_mw: float,
    price: float,
) -> Linear:
    """Nudge each free unit against the slack, whose own slope is then zero."""
    units = np.flatnonzero(problem.free & (np.arange(len(at_mw)) != problem.slack))
    nudges_mw = np.where(problem.p_mw[units] + at_mw[units] > nudge_mw, -nudge_mw, nudge_mw)
    changes_mw = np.tile(at_mw, (len(units) + 1, 1))
    changes_mw[np.arange(1, len(units) + 1), units] += nudges_mw
    room = room_of(changes_mw)
    slope = np.zeros((room.shape[1], len(at_mw)))
    slope[:, units] = np.nan_to_num((room[1:] - room[0]).T / nudges_mw)
    return Linear(room[0], slope, at_mw, price)


def cheapest(
    problem: Redispatch, stability: list[Linear], from_mw: np.ndarray, reach_mw: float, beyond_mw: float
) -> np.ndarray | None:
    """The steady limits cost little to measure, so they are linearised again at each answer."""
    low_mw = np.ceil(np.maximum(problem.low_mw, from_mw - reach_mw))
    high_mw = np.floor(np.minimum(problem.high_mw, from_mw + reach_mw))
    change_mw = from_mw
    for done in range(2 * _STEADY_PASSES):
        steady = linearise(problem, problem.steady_room, change_mw, _STEADY_NUDGE_MW, _STEADY_PRICE)
        if np.isnan(steady.room).any():
            return None
        if done >= _STEADY_PASSES and (steady.room >= 0).all():
            break
        limits = [(steady, 0.02 * done), *((linear, beyond_mw) for linear in stability)]
        answer_mw = _solve(limits, low_mw, high_mw, whole=done >= _STEADY_PASSES - 1)
        if answer_mw is None:
            return None
        change_mw = answer_mw
    return change_mw


def _solve(
    limits: list[tuple[Linear, float]], low_mw: np.ndarray, high_mw: np.ndarray, whole: bool
) -> np.ndarray | None:
    """The unknowns: each unit's MW up, its MW down, whether it moves; then each limit's shortfall."""
    from scipy.optimize import Bounds, LinearConstraint, milp

    slopes, floors, prices = [], [], []
    for linear, beyond_mw in limits:
        size = np.ptp(linear.slope, axis=1)  # the most that moving one MW can do
        at_zero = linear.room - linear.slope @ linear.at_mw
        least = at_zero + np.minimum(linear.slope * low_mw, linear.slope * high_mw).sum(axis=1)
        binds = (size > 1e-6) & (least < beyond_mw * size)
        slopes.append(linear.slope[binds] / size[binds, None])
        floors.append(beyond_mw - at_zero[binds] / size[binds])
        prices.append(np.full(binds.sum(), linear.price))
    slope, price, units = np.vstack(slopes), np.concatenate(prices), len(low_mw)
    eye, sizes = np.eye(units), [units, units, units, len(price)]
    span_mw = np.maximum(abs(low_mw), abs(high_mw))
    result = milp(
        np.concatenate([np.repeat([0.5, 0.5, _UNIT_PRICE * whole], units), price]),
        integrality=np.repeat([whole, whole, whole, False], sizes),
        bounds=Bounds(
            np.concatenate([np.maximum(low_mw, 0), np.maximum(-high_mw, 0), np.zeros(units + len(price))]),
            np.concatenate(
                [np.maximum(high_mw, 0), np.maximum(-low_mw, 0), np.repeat([1, np.inf], sizes[2:])]
            ),
        ),
        constraints=[
            LinearConstraint(
                np.hstack([slope, -slope, 0 * slope, np.eye(len(price))]), np.concatenate(floors)
            ),
            LinearConstraint(np.repeat([1.0, -1.0, 0.0, 0.0], sizes), 0, 0),
            LinearConstraint(np.hstack([eye, eye, -eye * span_mw, 0 * slope.T]), ub=0),
        ],
        options={"mip_rel_gap": 0.01, "node_limit": 200},
    )
    if result.x is None:
        return None
    change_mw = result.x[:units] - result.x[units : 2 * units]
    return change_mw.round() + 0.0 if whole else change_mw
