"""A grid made ready to simulate, and its operating points made ready to start from."""

from __future__ import annotations

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from tsa_engine.batch import Batch
from tsa_engine.grid.admittance import admittance_of, sum_by_bus
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow, bus_angles_rad, nearest_turn_rad
from tsa_engine.grid.regulation import switched_pu
from tsa_engine.simulation.elimination import cheapest_pattern
from tsa_engine.simulation.integrator import System
from tsa_engine.simulation.models.base import Metered
from tsa_engine.simulation.step import choose_step_s
from tsa_engine.simulation.units import Unit, build_units
from tsa_engine.simulation.wiring import Wiring

_LEAK_PU = 1e-9  # to earth at every bus, so that a dead one has a solution
_SOURCE_PASSES = 3
_INFINITE_BUS_WEIGHT = 10  # its inertia in the centre of inertia, against that of all other machines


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
        self.step_s = choose_step_s(grid, self.units)
        # The grid's units in the integrator's order, where like units lie together.
        self.order = np.argsort([" ".join(m.name for m in unit.models) for unit in self.units], kind="stable")
        self.place = np.argsort(self.order)
        self.to_system_base = grid.units.base_mva / grid.base_mva
        self.unit_y_pu = np.array([unit.y_pu for unit in self.units]) * self.to_system_base
        inertia_mws = np.array([unit.h_s for unit in self.units]) * grid.units.base_mva
        heaviest_mws = _INFINITE_BUS_WEIGHT * max(inertia_mws[inertia_mws < np.inf].sum(), grid.base_mva)
        self.inertia_mws = np.minimum(inertia_mws, heaviest_mws)

        links = [link for unit in self.units for _, link in unit.links if isinstance(link, Metered)]
        needed = {*grid.units.bus.tolist(), *(bus for link in links for bus in link.buses)}
        matrix, pattern = admittance_of(grid), cheapest_pattern(grid, needed)
        self._wiring = wiring = Wiring(grid, self.units, self.order, pattern.position)
        self.arrays = System(
            pattern,
            pattern.slots(matrix.row, matrix.column),
            wiring.inject.address,
            wiring.differentiate.address,
            wiring.state_row,
            wiring.held_row,
            wiring.kept_row,
            pattern.position[grid.units.bus[self.order]],
            int(wiring.state_row[-1]),
            _SOURCE_PASSES if any("v_pu" in unit.source.arguments for unit in self.units) else 1,
        )

    def __reduce__(self) -> tuple[Any, ...]:
        return system_of, (self.grid,)  # the addresses of its code hold in this process only

    @property
    def has_damping(self) -> bool:
        """False for classical machines with D = 0, whose swings neither grow nor die out."""
        return any(
            len(unit.states) > 2 or getattr(unit.parameters[0], "d_pu", 0) != 0
            for unit in self.units
            if unit.h_s < np.inf
        )

    def start(self, points: OperatingPoints, flow: PowerFlow) -> Starts:
        """Put every unit in the steady state that the power flow gives. All points must be solved."""
        grid, on = self.grid, points.unit_on
        x = np.empty((len(points), self.arrays.held_row[-1]))
        beyond_limit = np.zeros_like(on)
        for index, unit in enumerate(self.units):
            values, beyond_limit[:, index] = start_unit(grid, index, unit, on[:, index], flow)
            state, held = self.arrays.state_row[self.place[index]], self.arrays.held_row[self.place[index]]
            x[:, held] = on[:, index]
            for row, name in [*enumerate(unit.states, state), *enumerate(unit.set_points, held + 1)]:
                x[:, row] = values[name]

        # A phasor gives a rotor's angle only within a turn, but synchronism is judged on the whole of it.
        machines = self.inertia_mws > 0
        rotors = self.arrays.state_row[self.place[machines]]
        terminal_rad = bus_angles_rad(grid, flow, points.branch_on)[:, grid.units.bus[machines]]
        x[:, rotors] = nearest_turn_rad(x[:, rotors], terminal_rad)
        load_mva = sum_by_bus(grid, grid.loads.bus, flow.load_s_mva)
        y_pu = admittance_of(grid).values_pu(points.branch_on)
        y_pu[:, : load_mva.shape[1]] += (
            load_mva.conj() / grid.base_mva / np.where(load_mva != 0, abs(flow.v_pu), 1.0) ** 2
            + sum_by_bus(grid, grid.units.bus, on * self.unit_y_pu)
            + switched_pu(grid, flow.v_pu)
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
            beyond_limit,
        )


def start_unit(
    grid: Grid, index: int, unit: Unit, on: np.ndarray, flow: PowerFlow
) -> tuple[dict[Any, Any], np.ndarray]:
    """A unit's states and set points at each point, and whether a limit keeps it from resting there."""
    v_pu = np.where(on, flow.v_pu[:, grid.units.bus[index]], 1.0)
    i_pu = (flow.unit_s_mva[:, index] / grid.units.base_mva[index] / v_pu).conj()
    values, blocks = unit.start(v_pu, i_pu, lambda bus: flow.v_pu[:, bus])
    return values, on & unit.is_beyond_limit(values, blocks, i_pu)


@lru_cache(maxsize=16)
def system_of(grid: Grid) -> DynamicSystem:
    return DynamicSystem(grid)
