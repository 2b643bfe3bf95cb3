"""A grid's fixed data, as one array a quantity.

Everything refers to a bus by its position in `Grid.buses`; `Buses.number` is what users see.
"""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from tsa_engine.errors import InputError


@dataclass(frozen=True, eq=False)
class Buses:
    number: np.ndarray
    shunt_pu: np.ndarray  # complex admittance to earth
    vm_min_pu: np.ndarray
    vm_max_pu: np.ndarray
    name: np.ndarray  # text
    base_kv: np.ndarray  # 0 if unknown
    area: np.ndarray
    v_start_pu: np.ndarray  # complex: where the power flow starts


@dataclass(frozen=True, eq=False)
class Branches:
    """Lines and transformers as pi sections on the system base, with the tap at the `from` end."""

    from_bus: np.ndarray
    to_bus: np.ndarray
    circuit: np.ndarray  # text
    z_pu: np.ndarray  # complex series impedance
    b_pu: np.ndarray  # total charging
    tap: np.ndarray  # complex ratio
    rating_mva: np.ndarray  # infinite if unknown
    is_line: np.ndarray
    from_shunt_pu: np.ndarray  # complex admittance at the bus, which leaves with the branch
    to_shunt_pu: np.ndarray
    in_service: np.ndarray  # in the base case


@dataclass(frozen=True, eq=False)
class Loads:
    """At most one load a bus, as it is at 1 pu voltage."""

    bus: np.ndarray
    p_mw: np.ndarray
    q_mvar: np.ndarray
    current_mva: np.ndarray  # complex: the part of P + jQ that grows with the voltage
    impedance_mva: np.ndarray  # and the part that grows with its square


@dataclass(frozen=True, eq=False)
class Units:
    """Everything that generates: synchronous machines and wind farms."""

    bus: np.ndarray
    id: np.ndarray  # text, unique on its bus
    p_mw: np.ndarray  # the slack's is its solved base output
    vm_pu: np.ndarray  # to be held at `regulated_bus`
    p_min_mw: np.ndarray
    p_max_mw: np.ndarray
    q_min_mvar: np.ndarray
    q_max_mvar: np.ndarray
    base_mva: np.ndarray
    z_source_pu: np.ndarray  # complex, on the unit's base
    is_wind: np.ndarray
    in_service: np.ndarray  # in the base case
    regulated_bus: np.ndarray
    q_mvar: np.ndarray  # units that regulate one bus start from these outputs
    q_weight: np.ndarray  # and share any change in proportion to these
    named_bus: np.ndarray  # `bus`, or the far side of a step-up transformer that the import added


@dataclass(frozen=True, eq=False)
class SwitchedShunts:
    """Shunts that move to keep a voltage in a band. Their base settings are part of `Buses.shunt_pu`."""

    bus: np.ndarray
    regulated_bus: np.ndarray
    vm_low_pu: np.ndarray
    vm_high_pu: np.ndarray
    b_down_pu: np.ndarray  # how far the susceptance can fall from the base setting
    b_up_pu: np.ndarray  # and how far it can rise


NO_SWITCHED_SHUNTS = SwitchedShunts(*np.zeros((2, 0), np.int64), *np.zeros((4, 0)))


@dataclass(frozen=True)
class DynamicRecord:
    """One model of one unit, with its values in the order of a PSS/E DYR record."""

    bus: int  # the bus's number
    model: str
    unit_id: str
    values: tuple[float | str, ...]  # text is the id of a unit or a circuit


@dataclass(frozen=True, eq=False)
class Grid:
    name: str
    title: str
    base_mva: float
    f_hz: float
    buses: Buses
    branches: Branches
    loads: Loads
    units: Units
    slack: int  # position in `units`
    dynamics: tuple[DynamicRecord, ...]
    switched_shunts: SwitchedShunts = NO_SWITCHED_SHUNTS
    is_imported: bool = False  # its reactive limits are enforced; a built-in grid's are only reported
    approximations: tuple[str, ...] = ()  # what the user accepted in order to import it

    @cached_property
    def unit_labels(self) -> list[str]:
        """Each unit as it appears in column names: `38`, or `38_2` where a bus has several."""
        numbers = self.buses.number[self.units.named_bus].tolist()
        sharing = Counter(numbers)
        return [
            f"{number}_{unit_id}" if sharing[number] > 1 else str(number)
            for number, unit_id in zip(numbers, self.units.id, strict=True)
        ]

    @cached_property
    def set_point_leaders(self) -> np.ndarray:
        """For each unit, the first that regulates the same bus. Their set points must move together."""
        _, first, group = np.unique(self.units.regulated_bus, return_index=True, return_inverse=True)
        return first[group]

    @cached_property
    def unit_names(self) -> list[str]:
        """Each unit as a dispatcher says it: `Unit 38`, `Wind farm 33`."""
        return [
            f"{'Wind farm' if wind else 'Unit'} {label.replace('_', '/')}"
            for label, wind in zip(self.unit_labels, self.units.is_wind, strict=True)
        ]

    @cached_property
    def branch_labels(self) -> list[str]:
        """Each branch as `16-17`, or `16-17/2` where circuits run in parallel."""
        labels = [""] * len(self.branches.from_bus)
        for (low, high), circuits in self._corridors.items():
            for circuit, branch in circuits.items():
                labels[branch] = f"{low}-{high}/{circuit}" if len(circuits) > 1 else f"{low}-{high}"
        return labels

    def bus_index(self, number: int) -> int:
        if number not in self._bus_positions:
            numbers = self.buses.number
            raise InputError(
                f"{self.name} has no bus {number}. Its buses run from {numbers.min()} to {numbers.max()}."
            )
        return self._bus_positions[number]

    def branch_index(self, from_bus: int, to_bus: int, circuit: str | None = None) -> int:
        """The branch between two bus numbers, in either order. Parallel branches need their circuit."""
        self.bus_index(from_bus), self.bus_index(to_bus)
        circuits = self._corridors.get((min(from_bus, to_bus), max(from_bus, to_bus)))
        if circuits is None:
            there = ", ".join(f"{a}-{b}" for a, b in self._corridors if from_bus in (a, b))
            raise InputError(f"{self.name} has no line {from_bus}-{to_bus}. Bus {from_bus} has {there}.")
        if circuit is None and len(circuits) == 1:
            return next(iter(circuits.values()))
        circuit = circuit and circuit.upper()
        if circuit not in circuits:
            raise InputError(f"Line {from_bus}-{to_bus} needs one of these circuits: {', '.join(circuits)}.")
        return circuits[circuit]

    @cached_property
    def _bus_positions(self) -> dict[int, int]:
        return {number: position for position, number in enumerate(self.buses.number.tolist())}

    @cached_property
    def _corridors(self) -> dict[tuple[int, int], dict[str, int]]:
        ends = self.buses.number[np.stack([self.branches.from_bus, self.branches.to_bus], axis=1)]
        corridors: dict[tuple[int, int], dict[str, int]] = {}
        for branch, (low, high) in enumerate(np.sort(ends, axis=1).tolist()):
            corridors.setdefault((low, high), {})[str(self.branches.circuit[branch])] = branch
        return corridors
