"""Choosing the integrator's step from the eigenvalues of each linearised unit."""

from __future__ import annotations

import math
from collections.abc import Sequence

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.grid.admittance import admittance_of
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.units import Unit

LONGEST_STEP_S = 0.02
SHORTEST_STEP_S = 1e-4
_STABLE_STEP = 2.3  # step times eigenvalue; Runge-Kutta's own limit is 2.78
_ACCURATE_TURN_RAD = 0.4  # of a lightly damped mode in one step
_SWINGING_SHARE = 0.01  # the speed's participation in a mode that moves the rotor
_SHORT_CIRCUIT_PU = -1e6j


def choose_step_s(grid: Grid, units: Sequence[Unit]) -> float:
    """The longest fraction of `LONGEST_STEP_S` that is stable and accurate for every unit."""
    needs_hz = step_rates_hz(grid, units)
    if not max(needs_hz) * SHORTEST_STEP_S < 1:
        raise InputError(
            f"{grid.unit_names[int(np.argmax(needs_hz))]} would need steps under "
            f"{SHORTEST_STEP_S * 1e3:g} ms. Check its gains and its inertia."
        )
    return LONGEST_STEP_S / max(math.ceil(LONGEST_STEP_S * max(needs_hz)), 1)


def step_rates_hz(grid: Grid, units: Sequence[Unit]) -> list[float]:
    """Steps a second that each unit needs.

    It is linearised twice: on a short circuit, which it only meets at half steps, and on its own branches
    with their far ends held, which is stiffer than any real network.
    """
    buses = grid.units.bus
    own_y_pu = admittance_of(grid).values_pu(np.ones((1, len(grid.branches.z_pu))))[0, buses]
    own_y_pu[np.bincount(buses)[buses] > 1] = _SHORT_CIRCUIT_PU  # units on one bus meet each other directly
    return [
        max(_rate_hz(unit, _SHORT_CIRCUIT_PU) / 2, _rate_hz(unit, y_pu))
        for unit, y_pu in zip(units, own_y_pu * grid.base_mva / grid.units.base_mva, strict=True)
    ]


def _rate_hz(unit: Unit, network_y_pu: complex) -> float:
    """When the unit feeds a stiff voltage through this admittance, and none of its limits acts."""
    states, nudge = unit.states, 1e-6
    v_pu, i_pu = np.ones(len(states) + 1, complex), np.full(len(states) + 1, 0.6 - 0.2j)
    values = unit.start(v_pu, i_pu)[0]
    for state, column in zip(states, np.eye(len(states) + 1), strict=False):
        values[state] = values[state] + nudge * column
    unit.inject(values)
    values["v_pu"] = (values["source_pu"] + network_y_pu * v_pu - i_pu) / (unit.y_pu + network_y_pu)
    after = unit.evaluate(values, limited=False).rates
    rates = np.array([after.get(state, 0.0) + 0 * v_pu.real for state in states])
    jacobian = (rates[:, :-1] - rates[:, -1:]) / nudge
    if not np.isfinite(jacobian).all():
        return math.inf
    modes, shapes = np.linalg.eig(jacobian)
    # Other ringing, in a regulator's minor loop, only has to die out as it should.
    of_rotor = abs(shapes[1] * np.linalg.pinv(shapes)[:, 1]) > _SWINGING_SHARE if unit.h_s else False
    ringing = abs(modes.imag) > abs(modes.real) * np.where(of_rotor | (modes.real > 0), 3, 30)
    # The diagonal is what is left of a control loop once a limit has opened it.
    fastest = max(abs(modes).max(), abs(jacobian.diagonal()).max())
    return max(fastest / _STABLE_STEP, abs(modes[ringing]).max(initial=0) / _ACCURATE_TURN_RAD)
