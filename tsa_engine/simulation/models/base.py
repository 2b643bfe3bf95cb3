"""How a device model is declared.

A model is a set of equations that exchange values by name. An equation's arguments, after its parameters
`p`, are looked up among the states of the unit, the results of its other equations and the terminal voltage
`v_pu`. A name that nothing supplies is a set point, held at the value that a `start` function gave it: that
is how a machine with no exciter gets a constant `efd_pu`. A result named `d_<state>` is that state's
derivative, and a result named like a state replaces it, which is how a limit stops winding up.

Everything is per unit on the unit's own MVA base.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

from tsa_engine.compiled import inlined

Role = Literal["machine", "exciter", "governor", "converter control"]


class Nameplate(NamedTuple):
    """What a model may need from the grid's data."""

    z_source_pu: complex
    f_hz: float


@dataclass(frozen=True)
class Equation:
    function: Callable[..., Any]
    results: tuple[str, ...]

    @property
    def arguments(self) -> tuple[str, ...]:
        return tuple(inspect.signature(self.function).parameters)[1:]

    def apply(self, parameters: Any, values: dict[str, Any]) -> None:
        """Evaluate in NumPy, adding the results to `values`."""
        results = self.function(parameters, *(values[name] for name in self.arguments))
        values.update(zip(self.results, results, strict=True))


def equation(*results: str) -> Callable[[Callable[..., Any]], Equation]:
    return lambda function: Equation(inlined(function), results)


@dataclass(frozen=True)
class Model:
    name: str
    role: Role
    # A NamedTuple of floats. Its fields without a default are those of the DYR record, in order.
    parameters: Any
    # Checks the parameters and fills in the rest.
    derive: Callable[[Any, Nameplate], Any]
    # Steady state: from `v_pu`, `i_pu` and what earlier models set, the values of states and set points.
    start: Callable[[Any, Mapping[str, Any]], dict[str, Any]]
    equations: tuple[Equation, ...]
    # Machines only. Its results are phasors: first `source_pu`, a current in parallel with the
    # admittance `p.g_pu + j p.b_pu`.
    source: Equation | None = None

    @property
    def fields(self) -> tuple[str, ...]:
        return tuple(f for f in self.parameters._fields if f not in self.parameters._field_defaults)

    @property
    def states(self) -> tuple[str, ...]:
        return tuple(name[2:] for e in self.equations for name in e.results if name.startswith("d_"))


def require(condition: bool, problem: str) -> None:
    if not condition:
        raise ValueError(problem)


def require_positive(p: Any, *names: str, or_zero: bool = False) -> None:
    for name in names:
        value = getattr(p, name)
        wanted = "zero or more" if or_zero else "positive"
        require(value > 0 or (or_zero and value == 0), f"{name} is {value:g}; it must be {wanted}")
