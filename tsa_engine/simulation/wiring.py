"""Generates the loops that feed each kind of unit's equations from the integrator's arrays.

The generated module only loads, calls and stores; the physics stays in `models`. It is written to the cache
folder because numba can only keep machine code for functions that come from a file.
"""

from __future__ import annotations

import hashlib
import importlib.util
import sys
import threading
from collections.abc import Callable, Iterable, Iterator, Sequence

from tsa_engine.compiled import cache_folder, write_cached
from tsa_engine.simulation.models.base import Equation, Model
from tsa_engine.simulation.units import UnitKind

_MODULE = """\
from tsa_engine.compiled import inlined, kernel
from tsa_engine.simulation.integrator import integrate
from tsa_engine.simulation.models import MODELS

{names}


@inlined
def inject(system, x, kept, voltage, current):
{inject}


@inlined
def differentiate(system, x, kept, voltage, rate):
{differentiate}


@kernel
def advance(system, runs, span, work):
    integrate(inject, differentiate, system, runs, span, work)
"""
_importing = threading.Lock()


def compile_kinds(kinds: Sequence[UnitKind]) -> Callable[..., None]:
    """The integrator for a system whose units are of these kinds, in this order."""
    source = _MODULE.format(
        names="\n".join(sorted({line for kind in kinds for line in _names(kind)})),
        inject="\n".join(_loop(group, kind, _inject(kind)) for group, kind in enumerate(kinds)),
        differentiate="\n".join(_loop(group, kind, _differentiate(kind)) for group, kind in enumerate(kinds)),
    )
    name = f"swingwatch_kernel_{hashlib.sha256(source.encode()).hexdigest()[:16]}"
    with _importing:
        if name not in sys.modules:
            path = cache_folder() / f"{name}.py"
            if not path.exists():
                write_cached(path, source)
            spec = importlib.util.spec_from_file_location(name, path)
            assert spec and spec.loader
            module = importlib.util.module_from_spec(spec)
            spec.loader.exec_module(module)
            sys.modules[name] = module
        return sys.modules[name].advance


def _alias(model: Model, step: Equation) -> str:
    return f"{model.name}_{step.function.__name__}"


def _names(kind: UnitKind) -> Iterator[str]:
    for model in kind.models:
        yield f"{model.name} = MODELS[{model.name!r}].parameters"
        if model.source:
            yield f"{_alias(model, model.source)} = MODELS[{model.name!r}].source.function"
        for index, step in enumerate(model.equations):
            yield f"{_alias(model, step)} = MODELS[{model.name!r}].equations[{index}].function"


def _loop(group: int, kind: UnitKind, body: Iterable[str]) -> str:
    head = [
        "state, held = system.state_row[unit], system.held_row[unit]",
        "keep, bus = system.kept_row[unit], system.bus_row[unit]",
        "values = system.parameters[unit]",
        "v_pu = voltage[bus]",
    ]
    loop = f"    for unit in range(system.kind_start[{group}], system.kind_start[{group + 1}]):"
    return "\n        ".join([loop, *head, *body])


def _call(kind: UnitKind, index: int, step: Equation) -> Iterator[str]:
    model = kind.models[index]
    first = sum(len(earlier.parameters._fields) for earlier in kind.models[:index])
    values = ", ".join(f"values[{first + k}]" for k in range(len(model.parameters._fields)))
    # The set points of a unit follow its `online` flag.
    places = {name: f"x[state + {k}]" for k, name in enumerate(kind.states)}
    places |= {name: f"x[held + {k}]" for k, name in enumerate(kind.set_points, 1)}
    arguments = ", ".join(places.get(name, name) for name in step.arguments)
    yield f"{', '.join(step.results)}, = {_alias(model, step)}({model.name}({values}), {arguments})"
    yield from (f"{places[name]} = {name}" for name in step.results if name in kind.states)


def _inject(kind: UnitKind) -> Iterator[str]:
    yield from _call(kind, 0, kind.source)
    yield from (f"kept[keep + {k}] = {name}" for k, name in enumerate(kind.source.results))
    yield "current[bus] = current[bus] + source_pu * (x[held] * system.to_system_base[unit])"


def _differentiate(kind: UnitKind) -> Iterator[str]:
    yield from (f"{name} = kept[keep + {k}]" for k, name in enumerate(kind.source.results))
    for index, step in kind.equations:
        yield from _call(kind, index, step)
    yield from (f"rate[state + {k}] = d_{name}" for k, name in enumerate(kind.states))
