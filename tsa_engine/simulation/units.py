"""Joining a grid's dynamic records into units, each a machine with its controllers."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from graphlib import TopologicalSorter
from typing import Any, get_args

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.grid.network import DynamicRecord, Grid
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.models.base import Equation, Model, Nameplate, Role


@dataclass(frozen=True)
class UnitKind:
    """A combination of models, the machine first. Units of one kind share their compiled code."""

    models: tuple[Model, ...]

    @property
    def source(self) -> Equation:
        source = self.models[0].source
        assert source is not None
        return source

    @cached_property
    def states(self) -> tuple[str, ...]:
        """A synchronous machine's start with `delta_rad` and `dw_pu`."""
        return tuple(state for model in self.models for state in model.states)

    @cached_property
    def equations(self) -> list[tuple[int, Equation]]:
        """Each with its model's position, and after those whose results it needs."""
        steps = [(index, e) for index, model in enumerate(self.models) for e in model.equations]
        needs = {
            step: [o for o in steps if o != step and set(o[1].results) & set(step[1].arguments)]
            for step in steps
        }
        return list(TopologicalSorter(needs).static_order())

    @cached_property
    def set_points(self) -> tuple[str, ...]:
        equations = [self.source, *(e for _, e in self.equations)]
        supplied = {"v_pu", *self.states, *(name for e in equations for name in e.results)}
        return tuple(dict.fromkeys(name for e in equations for name in e.arguments if name not in supplied))


@dataclass(frozen=True)
class Unit:
    kind: UnitKind
    parameters: tuple[Any, ...]  # one NamedTuple a model

    @property
    def y_pu(self) -> complex:
        return complex(self.parameters[0].g_pu, self.parameters[0].b_pu)

    @property
    def h_s(self) -> float:
        """Zero for a converter, which has no rotor angle."""
        return getattr(self.parameters[0], "h_s", 0.0)

    def start(self, v_pu: np.ndarray, i_pu: np.ndarray) -> dict[str, Any]:
        """States and set points for steady running at this terminal voltage and current."""
        values: dict[str, Any] = {"v_pu": v_pu, "i_pu": i_pu}
        for model, parameters in zip(self.kind.models, self.parameters, strict=True):
            values |= model.start(parameters, values)
        return values

    def evaluate(self, values: dict[str, Any], v_pu: Any = None) -> dict[str, Any]:
        """Every equation's results in NumPy. `v_pu` may give the terminal voltage from the source current."""
        values = dict(values)
        self.kind.source.apply(self.parameters[0], values)
        if v_pu is not None:
            values["v_pu"] = v_pu(values["source_pu"])
        for index, step in self.kind.equations:
            step.apply(self.parameters[index], values)
        return values


def build_units(grid: Grid) -> list[Unit]:
    """One `Unit` for each of the grid's. Raises `InputError` with every problem in the dynamic data."""
    keys = list(zip(grid.buses.number[grid.units.bus].tolist(), grid.units.id.tolist(), strict=True))
    records: dict[tuple[int, str], list[DynamicRecord]] = defaultdict(list)
    for record in grid.dynamics:
        records[record.bus, record.unit_id].append(record)
    problems = [
        f"The dynamic data name a unit {unit_id!r} at bus {bus}, which {grid.name} does not have."
        for bus, unit_id in sorted(records.keys() - set(keys))
    ]
    units = []
    for index, key in enumerate(keys):
        try:
            unit = _build_unit(records[key], Nameplate(complex(grid.units.z_source_pu[index]), grid.f_hz))
            units.append(unit)
        except ValueError as error:
            problems.append(f"{grid.unit_names[index]}: {error}.")
    if problems:
        raise InputError("\n".join(problems))
    return units


def _build_unit(records: list[DynamicRecord], nameplate: Nameplate) -> Unit:
    by_role: dict[str, tuple[Model, Any]] = {}
    for record in records:
        if record.model not in MODELS:
            raise ValueError(f"the model {record.model} is not supported; use {', '.join(MODELS)}")
        model = MODELS[record.model]
        if model.role in by_role:
            raise ValueError(f"it has more than one {model.role} model")
        if len(record.values) != len(model.fields):
            raise ValueError(
                f"{model.name} takes {len(model.fields)} values, and {len(record.values)} are given"
            )
        try:
            by_role[model.role] = model, model.derive(model.parameters(*record.values), nameplate)
        except ValueError as error:
            raise ValueError(f"in {model.name}, {error}") from error
    if "machine" not in by_role:
        raise ValueError("the dynamic data have no machine model for it")
    models, parameters = zip(*(by_role[role] for role in get_args(Role) if role in by_role), strict=True)
    unit = Unit(UnitKind(models), parameters)
    try:
        unit.evaluate(unit.start(np.ones(1, complex), np.full(1, 0.5 + 0j)))
    except KeyError as error:
        raise ValueError(f"{' and '.join(model.name for model in models)} do not work together") from error
    return unit
