"""How a device model is declared.

A model is a set of equations that exchange values by name. An equation takes its parameters `p` and the
unit's `Blocks`, which hold the states. Its other arguments are looked up among the results of the unit's
other equations, its links to the rest of the grid, and the terminal's `v_pu`, `vm_pu`, `i_pu` and `s_pu`. A
name that nothing supplies takes its default if it has one. Otherwise it is a set point, held at the value
that a `start` function gave it: that is how a machine with no exciter gets a constant `efd_pu`.

Equations run on NumPy arrays and are traced for compiling, so they may branch on parameters but not on
signals. Everything is per unit on the unit's own MVA base.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, reduce
from operator import add
from typing import Any, Literal, NamedTuple

from tsa_engine.errors import InputError
from tsa_engine.grid.admittance import admittance_of
from tsa_engine.grid.network import Grid

Role = Literal["machine", "exciter", "governor", "stabiliser", "converter control", "plant control"]
Real = Any  # a real value of one run, of an array of runs, or on a tape
Phasor = Any  # likewise, complex
Known = Mapping[str, Any]

NEGLIGIBLE_S = 1e-3  # a shorter lag is bypassed, or lengthened to this where a model cannot do without it


class Metered(NamedTuple):
    """A link that is a weighted sum of bus voltages: a remote voltage, or a branch's current."""

    buses: tuple[int, ...]
    weights: tuple[complex, ...]

    def of(self, voltage_at: Callable[[int], Phasor]) -> Phasor:
        return reduce(add, (voltage_at(bus) * weight for bus, weight in zip(*self, strict=True)))


class SpeedOf(NamedTuple):
    """A link to another unit's speed."""

    unit: int


class BadData(ValueError):
    """What is wrong with a record, and the values that would mend it if that is obvious."""

    def __init__(self, problem: str, **mend: float) -> None:
        super().__init__(problem)
        self.mend = mend


class Site(NamedTuple):
    """Where a model stands: what it may need from the grid's data."""

    grid: Grid
    unit: int

    @property
    def z_source_pu(self) -> complex:
        return complex(self.grid.units.z_source_pu[self.unit])

    def remote_voltage(self, number: float, name: str = "remote_v_pu") -> dict[str, Metered]:
        """A link of this name, unless a record's `remote_bus` is 0 or the unit's own."""
        if number in (0, self.grid.buses.number[self.grid.units.bus[self.unit]]):
            return {}
        require(number in self.grid.buses.number, "its remote bus is not in the network", remote_bus=0)
        return {name: Metered((self.grid.bus_index(int(number)),), (1.0,))}

    def branch(self, from_bus: float, to_bus: float, circuit: float | str) -> int:
        for name in (identifier(circuit), None):  # a lone circuit is meant, whatever it is called
            try:
                return self.grid.branch_index(int(from_bus), int(to_bus), name)
            except InputError:
                continue
        raise BadData("its monitored branch is not in the network", from_bus=0, to_bus=0)

    def current_into(self, branch: int, bus: int) -> Metered:
        """At the end that is at this bus, on the unit's base."""
        grid = self.grid
        ends = int(grid.branches.from_bus[branch]), int(grid.branches.to_bus[branch])
        stamps_pu = admittance_of(grid).stamps_pu[branch].reshape(2, 2)[ends.index(bus)]
        return Metered(ends, tuple((stamps_pu * grid.base_mva / grid.units.base_mva[self.unit]).tolist()))


@dataclass(frozen=True, eq=False)
class Equation:
    function: Callable[..., Any]
    results: tuple[str, ...]

    @cached_property
    def arguments(self) -> dict[str, Any]:
        """Each with its default, or `inspect.Parameter.empty`."""
        return {a.name: a.default for a in list(inspect.signature(self.function).parameters.values())[2:]}

    @cached_property
    def required(self) -> list[str]:
        return [name for name, default in self.arguments.items() if default is inspect.Parameter.empty]

    def apply(self, parameters: Any, blocks: Any, values: dict[Any, Any]) -> None:
        """Evaluate, adding the results to `values`."""
        results = self.function(parameters, blocks, **{a: values[a] for a in self.arguments if a in values})
        values.update(zip(self.results, results or (), strict=True))


def equation(*results: str) -> Callable[[Callable[..., Any]], Equation]:
    return lambda function: Equation(function, results)


@dataclass(frozen=True, eq=False)
class Model:
    name: str
    role: Role
    # A NamedTuple of floats, which a family may share.
    parameters: Any
    # Checks the parameters and fills in the rest.
    derive: Callable[[Any, Site], Any]
    # Steady state: from the terminal's values and what earlier models set, the named states and set points.
    start: Callable[[Any, Known], dict[str, Any]]
    equations: tuple[Equation, ...]
    # The parameters in a DYR record, in order; by default those that have no default.
    layout: str = ""
    # The parameters that tell this model from the rest of its family.
    preset: Mapping[str, float] = field(default_factory=dict)
    # Machines only. Its results are phasors: first `source_pu`, a current in parallel with the
    # admittance `p.g_pu + j p.b_pu`.
    source: Equation | None = None
    # What it measures elsewhere in the grid, by name.
    links: Callable[[Any, Site], Mapping[str, Metered]] = lambda _p, _site: {}
    # Pairs of parameters that are a lower and an upper limit; one of the two may be blank.
    limits: tuple[tuple[str, str], ...] = ()

    @cached_property
    def fields(self) -> tuple[str, ...]:
        defaults = self.parameters._field_defaults
        return tuple(self.layout.split() or (f for f in self.parameters._fields if f not in defaults))

    def read(self, values: Sequence[Any], site: Site) -> Any:
        """Checked parameters from a record's values, or `BadData`."""
        if len(values) != len(self.fields):
            raise BadData(f"the record takes {len(self.fields)} values, and {len(values)} are given")
        named = dict(zip(self.fields, values, strict=True))
        for name, value in named.items():
            require(name.endswith("_id") or not isinstance(value, str), f"{name} must be a number")
            require(name.endswith("_id") or abs(value) < 1e12, f"{name} is out of all range")
        p = self.derive(self.parameters(**named, **self.preset), site)
        for low, high in filter(all, self.limits):
            lowest, highest = getattr(p, low), getattr(p, high)
            require(lowest <= highest, f"{low} is above {high}", **{low: highest, high: lowest})
        return p


def identifier(value: float | str) -> str:
    """A unit's or circuit's id, which a record may give as a number."""
    return value if isinstance(value, str) else f"{value:g}"


def require(condition: bool, problem: str, **mend: float) -> None:
    if not condition:
        raise BadData(problem, **mend)


def require_positive(p: Any, *names: str, or_zero: bool = False) -> None:
    for name in names:
        value = getattr(p, name)
        wanted = "zero or more" if or_zero else "positive"
        require(value > 0 or (or_zero and value == 0), f"{name} is {value:g}; it must be {wanted}")


def indispensable(p: Any, **short_s: float) -> Any:
    """The parameters with these time constants no shorter than `NEGLIGIBLE_S`. `short_s` mends a zero."""
    require_positive(p, *short_s, or_zero=True)
    for name, mend_s in short_s.items():
        require(getattr(p, name) > 0, f"{name} is 0; it must be positive", **{name: mend_s})
    return p._replace(**{name: max(getattr(p, name), NEGLIGIBLE_S) for name in short_s})
