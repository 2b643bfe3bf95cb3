"""A grid made ready to simulate, and its operating points made ready to start from."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from tsa_engine.batch import Batch
from tsa_engine.errors import InputError
from tsa_engine.grid.admittance import admittance_of, sum_by_bus
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow
from tsa_engine.grid.sparse import Pattern, analyse
from tsa_engine.simulation.integrator import System
from tsa_engine.simulation.units import Unit, build_units
from tsa_engine.simulation.wiring import compile_kinds

LONGEST_STEP_S = 0.02
SHORTEST_STEP_S = 1e-4
_STABLE_STEP = 2.3  # step times eigenvalue; Runge-Kutta's own limit is 2.78
_ACCURATE_TURN_RAD = 0.4  # of a lightly damped mode in one step
_LEAK_PU = 1e-9  # to earth at every bus, so that a dead one has a solution
_SOURCE_PASSES = 3


@dataclass(frozen=True, eq=False)
class Starts(Batch):
    """Solved operating points as the simulator needs them, one row a point."""

    x: np.ndarray  # states and set points
    y_pu: np.ndarray  # admittance entries, with the loads as constant impedances
    branch_on: np.ndarray
    unit_on: np.ndarray
    generation_mw: np.ndarray  # (point, bus)
    load_mw: np.ndarray
    occupied: np.ndarray  # (point, bus): has load or a running unit
    beyond_limit: np.ndarray  # (point, unit): a controller would have to start outside its limits


class DynamicSystem:
    """Compiled equations, network pattern and step for one grid. Get one from `system_of`."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.units = build_units(grid)
        kinds = sorted({unit.kind for unit in self.units}, key=lambda kind: [m.name for m in kind.models])
        group = np.array([kinds.index(unit.kind) for unit in self.units])
        self.order = np.argsort(group, kind="stable")  # the grid's units in the integrator's order
        self.place = np.argsort(self.order)
        self.to_system_base = grid.units.base_mva / grid.base_mva
        self.unit_y_pu = np.array([unit.y_pu for unit in self.units]) * self.to_system_base
        self.inertia_mws = np.array([unit.h_s for unit in self.units]) * grid.units.base_mva

        ordered = [self.units[index] for index in self.order]
        values = [np.concatenate(unit.parameters) for unit in ordered]
        state_row = np.cumsum([0, *(len(unit.kind.states) for unit in ordered)])
        matrix, pattern = admittance_of(grid), _cheapest_pattern(grid)
        self.arrays = System(
            pattern,
            pattern.slots(matrix.row, matrix.column),
            np.searchsorted(group[self.order], np.arange(len(kinds) + 1)).astype(np.uint32),
            np.array([np.pad(row, (0, max(map(len, values)) - len(row))) for row in values]),
            state_row,
            state_row[-1] + np.cumsum([0, *(1 + len(unit.kind.set_points) for unit in ordered)]),
            np.cumsum([0, *(len(unit.kind.source.results) for unit in ordered)]),
            pattern.position[grid.units.bus[self.order]],
            self.to_system_base[self.order],
            int(state_row[-1]),
            _SOURCE_PASSES if any("v_pu" in kind.source.arguments for kind in kinds) else 1,
        )
        self.advance = compile_kinds(kinds)
        self.step_s = self._choose_step()

    @property
    def has_damping(self) -> bool:
        """False for classical machines with D = 0, whose swings neither grow nor die out."""
        return any(len(unit.kind.states) > 2 or unit.parameters[0].d_pu != 0 for unit in self.units)

    def start(self, points: OperatingPoints, flow: PowerFlow) -> Starts:
        """Put every unit in the steady state that the power flow gives. All points must be solved."""
        grid, on = self.grid, points.unit_on
        v_pu = np.where(on, flow.v_pu[:, grid.units.bus], 1.0)
        i_pu = (flow.unit_s_mva / grid.units.base_mva / v_pu).conj()
        x = np.empty((len(points), self.arrays.held_row[-1]))
        beyond_limit = np.zeros_like(on)
        for index, unit in enumerate(self.units):
            values = unit.start(v_pu[:, index], i_pu[:, index])
            state, held = self.arrays.state_row[self.place[index]], self.arrays.held_row[self.place[index]]
            x[:, held] = on[:, index]
            for row, name in [
                *enumerate(unit.kind.states, state),
                *enumerate(unit.kind.set_points, held + 1),
            ]:
                x[:, row] = values[name]
            # A limit that acts shows as a state that is moved, or that does not stand still.
            after = unit.evaluate(values)
            for name in unit.kind.states:
                beyond_limit[:, index] |= abs(after[name] - values[name]) + abs(after[f"d_{name}"]) > 1e-6

        load_mva = sum_by_bus(grid, grid.loads.bus, flow.load_s_mva)
        y_pu = admittance_of(grid).values_pu(points.branch_on)
        y_pu[:, : load_mva.shape[1]] += (
            load_mva.conj() / grid.base_mva / np.where(load_mva != 0, abs(flow.v_pu), 1.0) ** 2
            + sum_by_bus(grid, grid.units.bus, on * self.unit_y_pu)
            + _LEAK_PU
        )
        return Starts(
            x,
            y_pu,
            points.branch_on,
            on,
            sum_by_bus(grid, grid.units.bus, flow.unit_s_mva.real),
            load_mva.real,
            (load_mva != 0) | sum_by_bus(grid, grid.units.bus, on),
            beyond_limit & on,
        )

    def _choose_step(self) -> float:
        """The longest fraction of `LONGEST_STEP_S` that is stable and accurate for every unit.

        Each unit is linearised twice: on a short circuit, which it only meets at half steps, and on its
        own branches with their far ends held, which is stiffer than any real network.
        """
        grid, buses = self.grid, self.grid.units.bus
        own_y_pu = admittance_of(grid).values_pu(np.ones((1, len(grid.branches.z_pu))))[0, buses]
        own_y_pu[np.bincount(buses)[buses] > 1] = -1e6j  # units on one bus meet each other directly
        needs_hz = [
            max(_step_rate_hz(unit, -1e6j) / 2, _step_rate_hz(unit, y_pu))
            for unit, y_pu in zip(self.units, own_y_pu / self.to_system_base, strict=True)
        ]
        if not max(needs_hz) * SHORTEST_STEP_S < 1:
            raise InputError(
                f"{grid.unit_names[int(np.argmax(needs_hz))]} would need steps under "
                f"{SHORTEST_STEP_S * 1e3:g} ms. Check its gains, and write a negligible time constant as 0."
            )
        return LONGEST_STEP_S / math.ceil(LONGEST_STEP_S * max(needs_hz))


def _step_rate_hz(unit: Unit, network_y_pu: complex) -> float:
    """Steps a second that the unit needs when it feeds a stiff voltage through this admittance."""
    states, nudge = unit.kind.states, 1e-6
    v_pu, i_pu = np.ones(len(states) + 1, complex), np.full(len(states) + 1, 0.6 - 0.2j)
    values = unit.start(v_pu, i_pu)
    for column, name in enumerate(states):
        values[name] = values[name] + nudge * (np.arange(len(states) + 1) == column)
    far_pu = network_y_pu * v_pu - i_pu
    after = unit.evaluate(values, lambda source_pu: (source_pu + far_pu) / (unit.y_pu + network_y_pu))
    rates = np.array([np.broadcast_to(after[f"d_{name}"], v_pu.shape) for name in states])
    jacobian = (rates[:, :-1] - rates[:, -1:]) / nudge
    if not np.isfinite(jacobian).all():
        return math.inf
    modes = np.linalg.eigvals(jacobian)
    ringing = abs(modes.imag) > 3 * abs(modes.real)
    # The diagonal is what is left of a control loop once a limit has opened it.
    fastest = max(abs(modes).max(), abs(jacobian.diagonal()).max())
    return max(fastest / _STABLE_STEP, abs(modes[ringing]).max(initial=0) / _ACCURATE_TURN_RAD)


def _cheapest_pattern(grid: Grid) -> Pattern:
    """With the units' buses eliminated last, a step only touches their dense corner of the factor.

    That wins on small grids. On large ones the corner outgrows the whole sparse factor.
    """
    matrix, size, unit_buses = admittance_of(grid), len(grid.buses.number), set(grid.units.bus.tolist())
    pattern = analyse(size, matrix.row, matrix.column)
    if len(unit_buses) ** 2 < pattern.solve_cost:
        return analyse(size, matrix.row, matrix.column, last=unit_buses)
    return pattern


@lru_cache(maxsize=16)
def system_of(grid: Grid) -> DynamicSystem:
    return DynamicSystem(grid)
