"""Connects each unit's equations to the integrator's arrays, and has them compiled.

Only loads and stores are here; the physics stays in `models`.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from tsa_engine.grid.network import Grid
from tsa_engine.simulation.machine_code import MachineCode
from tsa_engine.simulation.models.base import SpeedOf
from tsa_engine.simulation.tracing import Tape
from tsa_engine.simulation.units import Unit

# A unit's base rows. Those of its links follow.
_STATE, _HELD, _KEPT, _BUS = range(4)


class Wiring:
    """The rows of a grid's units, taken in `order`, and the two functions that the integrator calls."""

    def __init__(self, grid: Grid, units: Sequence[Unit], order: np.ndarray, bus_row: np.ndarray) -> None:
        units, unit_bus = [units[index] for index in order], grid.units.bus[order]
        to_system_base = grid.units.base_mva[order] / grid.base_mva
        self.state_row = np.cumsum([0, *(len(unit.states) for unit in units)])
        self.held_row = self.state_row[-1] + np.cumsum([0, *(1 + len(unit.set_points) for unit in units)])
        self.kept_row = np.cumsum([0, *(len(unit.source.results) for unit in units)])
        self._bus_row, self._place = bus_row, np.argsort(order)
        rows = np.column_stack(
            [self.state_row[:-1], self.held_row[:-1], self.kept_row[:-1], bus_row[unit_bus]]
        )
        own_rows, all_rows = rows.tolist(), rows.tolist()
        self.inject = MachineCode(list(map(_inject, units, to_system_base.tolist())), own_rows)
        self.differentiate = MachineCode(list(map(self._differentiate, units, all_rows)), all_rows)

    def _differentiate(self, unit: Unit, base_rows: list[int]) -> Tape:
        """Adds the rows of the unit's links to `base_rows`."""

        def base(row: int) -> int:
            base_rows.append(int(row))
            return len(base_rows) - 1

        tape, online, values = _load(unit)
        values |= {name: tape.load_phasor("kept", _KEPT, k) for k, name in enumerate(unit.source.results)}
        for name, link in unit.links:
            if isinstance(link, SpeedOf):  # which stays at zero while that unit is out of service
                values[name] = tape.load(("x", base(self.state_row[self._place[link.unit]]), 1))
            else:
                values[name] = link.of(lambda bus: tape.load_phasor("voltage", base(self._bus_row[bus])))
        blocks = unit.evaluate(values)
        for k, state in enumerate(unit.states):
            if state in blocks.moved:
                tape.store(("x", _STATE, k), blocks.moved[state])
            tape.store(("rate", _STATE, k), np.where(online, blocks.rates.get(state, 0.0), 0.0))
        return tape


def _load(unit: Unit) -> tuple[Tape, Any, dict[Any, Any]]:
    tape = Tape()
    values: dict[Any, Any] = {state: tape.load(("x", _STATE, k)) for k, state in enumerate(unit.states)}
    # The set points of a unit follow its `online` flag.
    values |= {name: tape.load(("x", _HELD, k)) for k, name in enumerate(unit.set_points, 1)}
    values["v_pu"] = tape.load_phasor("voltage", _BUS)
    return tape, tape.load(("x", _HELD, 0)) > 0.5, values


def _inject(unit: Unit, to_system_base: float) -> Tape:
    tape, _, values = _load(unit)
    unit.inject(values)
    for k, name in enumerate(unit.source.results):
        tape.store_phasor("kept", _KEPT, k, values[name])
    injected = values["source_pu"] * (tape.load(("x", _HELD, 0)) * to_system_base)
    tape.store_phasor("current", _BUS, 0, tape.load_phasor("current", _BUS) + injected)
    return tape
