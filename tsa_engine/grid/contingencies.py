"""Contingencies as users state them."""

from __future__ import annotations

from dataclasses import dataclass

from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid

LONGEST_FAULT_S = 1.0


@dataclass(frozen=True)
class Contingency:
    """A three-phase fault, and the line that is opened to clear it. Buses are given by number."""

    fault_bus: int
    trip_from: int | None = None  # None: no line opens
    trip_to: int | None = None
    circuit: str | None = None
    position: float | None = None  # 0 to 1 along the line from `trip_from`; None: at `fault_bus`
    clearing_s: float | None = None  # None: the study's default

    @property
    def name(self) -> str:
        if self.trip_from is None:
            return f"Bus {self.fault_bus}, no line opens"
        line = f"{self.trip_from}-{self.trip_to}" + (f"/{self.circuit}" if self.circuit else "")
        if self.position is None:
            return f"Bus {self.fault_bus}, open {line}"
        return f"Line {line} at {100 * self.position:g}%"

    def check(self, grid: Grid) -> None:
        """Raise `InputError` unless this can happen on `grid`."""
        grid.bus_index(self.fault_bus)
        if (self.trip_from is None) != (self.trip_to is None):
            raise InputError("Give both ends of the line that opens, or neither.")
        branch = self.branch(grid)
        if self.position is not None:
            if branch is None or not grid.branches.is_line[branch]:
                raise InputError("A position needs a line (not a transformer) in trip_from and trip_to.")
            if not 0 <= self.position <= 1:
                raise InputError(f"The position is {self.position:g}; it must lie between 0 and 1.")
        if self.clearing_s is not None:
            check_clearing_time(self.clearing_s)

    def branch(self, grid: Grid) -> int | None:
        if self.trip_from is None or self.trip_to is None:
            return None
        return grid.branch_index(self.trip_from, self.trip_to, self.circuit)


def check_clearing_time(clearing_s: float) -> None:
    if not 0 <= clearing_s <= LONGEST_FAULT_S:
        raise InputError(
            f"The clearing time is {clearing_s:g} s; it must lie between 0 and {LONGEST_FAULT_S:g} s. "
            "Write 80 ms as 0.08."
        )


def default_contingencies(grid: Grid) -> tuple[Contingency, ...]:
    """A fault at each end of every line, cleared by opening that line."""
    branches, numbers = grid.branches, grid.buses.number
    contingencies = []
    for branch in branches.is_line.nonzero()[0]:
        low, high = sorted(numbers[[branches.from_bus[branch], branches.to_bus[branch]]].tolist())
        circuit = grid.branch_labels[branch].partition("/")[2] or None
        contingencies += [Contingency(bus, low, high, circuit) for bus in (low, high)]
    return tuple(contingencies)
