"""A network as every reader hands it over: rows that name buses by number, in per unit on the system base."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from typing import NamedTuple

from tsa_engine.errors import Approximation


@dataclass(slots=True)
class Bus:
    where: str  # its place in the file, for messages
    number: int
    name: str = ""
    base_kv: float = 0.0
    area: int = 1
    v_pu: complex | None = None  # the stored solution
    vm_min_pu: float = 0.9
    vm_max_pu: float = 1.1
    is_swing: bool = False
    in_service: bool = True
    is_added: bool = False  # the file has no such bus: a star point, or a machine's terminal


@dataclass(slots=True)
class Load:
    """Each part as it is drawn at 1 pu voltage."""

    where: str
    bus: int
    power_mva: complex
    current_mva: complex = 0j
    impedance_mva: complex = 0j


class ShuntControl(NamedTuple):
    regulated_bus: int
    vm_low_pu: float
    vm_high_pu: float
    b_min_pu: float
    b_max_pu: float


@dataclass(slots=True)
class Shunt:
    where: str
    bus: int
    y_pu: complex
    control: ShuntControl | None = None


@dataclass(slots=True)
class Unit:
    where: str
    bus: int
    id: str
    p_mw: float
    q_mvar: float
    vm_pu: float | None  # None: it keeps `q_mvar` and regulates nothing
    base_mva: float
    q_min_mvar: float = -math.inf
    q_max_mvar: float = math.inf
    p_min_mw: float = -math.inf
    p_max_mw: float = math.inf
    in_service: bool = True
    z_source_pu: complex = 0j  # on `base_mva`; 0 if the format has none
    regulated_bus: int | None = None
    q_percent: float = 100.0  # its plant's part in regulating that bus
    step_up_z_pu: complex = 0j  # on `base_mva`
    step_up_ratio: float = 1.0
    is_rated: bool = True  # otherwise `base_mva` is only a stand-in
    is_doubtful: bool = False  # it runs only if the stored voltages show its output


@dataclass(slots=True)
class Branch:
    where: str
    from_bus: int
    to_bus: int
    circuit: str  # "" to have one chosen
    z_pu: complex
    b_pu: float = 0.0
    tap: complex = 1 + 0j
    rating_mva: float = 0.0
    is_line: bool = True
    in_service: bool = True
    from_shunt_pu: complex = 0j
    to_shunt_pu: complex = 0j


@dataclass(slots=True)
class Device:
    """Something with no model here, such as a DC line. It can only be held at constant power."""

    where: str
    kind: str  # in the plural
    name: str
    drawn_mva: list[tuple[int, complex]]  # by bus, as scheduled
    is_exact: bool = False  # otherwise a stored solution knows better


@dataclass
class Case:
    format: str
    base_mva: float
    f_hz: float | None  # None if the format has none
    title: str = ""
    buses: list[Bus] = field(default_factory=list)
    loads: list[Load] = field(default_factory=list)  # those in service
    shunts: list[Shunt] = field(default_factory=list)  # those in service
    units: list[Unit] = field(default_factory=list)
    branches: list[Branch] = field(default_factory=list)
    devices: list[Device] = field(default_factory=list)  # those in service
    notes: list[str] = field(default_factory=list)
    approximations: list[Approximation] = field(default_factory=list)
    _last_number: int = 0

    def add_bus(self, where: str, name: str, like: Bus, v_pu: complex | None) -> Bus:
        """A bus that the file only implies, numbered after all of its own."""
        self._last_number = (self._last_number or max(bus.number for bus in self.buses)) + 1
        bus = Bus(where, self._last_number, name, like.base_kv, like.area, v_pu, 0.0, 2.0, is_added=True)
        self.buses.append(bus)
        return bus
