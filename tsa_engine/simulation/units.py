"""Joining a grid's dynamic records into units, each a machine with its controllers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, cached_property
from graphlib import TopologicalSorter
from typing import Any, get_args

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.grid.network import DynamicRecord, Grid
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.models.base import (
    BadData,
    Equation,
    Metered,
    Model,
    Role,
    Site,
    SpeedOf,
    identifier,
    require,
)
from tsa_engine.simulation.models.blocks import Blocks

_TERMINAL = ("v_pu", "vm_pu", "i_pu", "s_pu")
_AT_REST = 1e-6


@cache
def _in_order(models: tuple[Model, ...]) -> list[tuple[int, Equation]]:
    """Each equation with its model's position, and after those whose results it needs."""
    steps = [(index, e) for index, model in enumerate(models) for e in model.equations]
    needs = {step: [o for o in steps if set(o[1].results) & set(step[1].arguments)] for step in steps}
    return list(TopologicalSorter(needs).static_order())


@dataclass(frozen=True)
class Unit:
    models: tuple[Model, ...]  # the machine first
    parameters: tuple[Any, ...]  # one NamedTuple a model
    links: tuple[tuple[str, Metered | SpeedOf], ...] = ()

    @property
    def source(self) -> Equation:
        source = self.models[0].source
        assert source is not None
        return source

    @property
    def y_pu(self) -> complex:
        return complex(self.parameters[0].g_pu, self.parameters[0].b_pu)

    @property
    def h_s(self) -> float:
        """Zero for a converter, which has no rotor angle, and infinite for an infinite bus."""
        return getattr(self.parameters[0], "h_s", 0.0)

    @cached_property
    def states(self) -> tuple[Any, ...]:
        """Their keys in `Blocks`. A synchronous machine's start with `delta_rad` and `dw_pu`."""
        rates = self.start(np.ones(1, complex), np.full(1, 0.5 + 0j))[1].rates
        return tuple(dict.fromkeys([*(("delta_rad", "dw_pu") if self.h_s else ()), *rates]))

    @cached_property
    def set_points(self) -> tuple[str, ...]:
        equations = [self.source, *(e for _, e in _in_order(self.models))]
        supplied = {*_TERMINAL, *(name for e in equations for name in e.results)}
        return tuple(dict.fromkeys(name for e in equations for name in e.required if name not in supplied))

    def start(
        self, v_pu: np.ndarray, i_pu: np.ndarray, voltage_at: Callable[[int], np.ndarray] | None = None
    ) -> tuple[dict[Any, Any], Blocks]:
        """States and set points for steady running at this terminal voltage and current, evaluated.

        Without other buses' voltages, the unit measures at its own terminal what it would measure there.
        """
        values: dict[Any, Any] = {"v_pu": v_pu, "vm_pu": abs(v_pu), "i_pu": i_pu, "s_pu": v_pu * i_pu.conj()}
        if voltage_at:
            values |= {name: link.of(voltage_at) for name, link in self.links if isinstance(link, Metered)}
        for model, parameters in zip(self.models, self.parameters, strict=True):
            values |= model.start(parameters, values)
        self.inject(values)
        return values, self.evaluate(values)

    def is_beyond_limit(self, values: dict[Any, Any], blocks: Blocks, i_pu: np.ndarray) -> np.ndarray:
        """For a start: a limit that acts shows as a wrong current, or a state that does not rest."""
        moved = sum(abs(value - values[state]) for state, value in blocks.moved.items())
        return ~(abs(values["i_pu"] - i_pu) + moved + sum(map(abs, blocks.rates.values())) < _AT_REST)

    def inject(self, values: dict[Any, Any]) -> None:
        """Add the source equation's results to `values`."""
        self.source.apply(self.parameters[0], Blocks(values), values)

    def evaluate(self, values: dict[Any, Any], limited: bool = True) -> Blocks:
        """After `inject`, add the other equations' results to `values`, and give the states' derivatives."""
        v_pu = values["v_pu"]
        i_pu = values["source_pu"] - v_pu * self.y_pu if self.y_pu else values["source_pu"]
        values |= {"vm_pu": abs(v_pu), "i_pu": i_pu, "s_pu": v_pu * np.conj(i_pu)}
        blocks = Blocks(values, limited)
        for index, step in _in_order(self.models):
            step.apply(self.parameters[index], blocks, values)
        return blocks


def unit_positions(grid: Grid) -> dict[tuple[int, str], int]:
    """Each unit's position, by the bus number and id that records know it by."""
    keys = zip(grid.buses.number[grid.units.named_bus].tolist(), grid.units.id.tolist(), strict=True)
    return {key: position for position, key in enumerate(keys)}


def build_units(grid: Grid) -> list[Unit]:
    """One `Unit` for each of the grid's. Raises `InputError` with every problem in the dynamic data."""
    positions = unit_positions(grid)
    records: dict[tuple[int, str], list[DynamicRecord]] = defaultdict(list)
    for record in grid.dynamics:
        records[record.bus, record.unit_id].append(record)
    problems = [
        f"The dynamic data name a unit {unit_id!r} at bus {bus}, which {grid.name} does not have."
        for bus, unit_id in sorted(records.keys() - positions.keys())
    ]
    units = []
    for key, index in positions.items():
        try:
            units.append(build_unit(records[key], Site(grid, index)))
        except BadData as error:
            problems.append(f"{grid.unit_names[index]}: {error}.")
    for index in range(0 if problems else len(units)):
        try:
            if second := second_shaft(grid, units, index):
                units[second[0]] = second[1]
        except BadData as error:
            problems.append(f"{grid.unit_names[index]}: in IEEEG1, {error}.")
    if problems:
        raise InputError("\n".join(problems))
    return units


def build_unit(records: Iterable[DynamicRecord], site: Site) -> Unit:
    parts: dict[str, tuple[Model, Any]] = {}
    links: dict[str, Metered] = {}
    for record in records:
        require(record.model in MODELS, f"the model {record.model} is not supported; use {', '.join(MODELS)}")
        model = MODELS[record.model]
        require(model.role not in parts, f"it has more than one {model.role} model")
        try:
            parts[model.role] = model, model.read(record.values, site)
            links |= model.links(parts[model.role][1], site)
        except BadData as error:
            raise BadData(f"in {model.name}, {error}") from error
    require("machine" in parts, "the dynamic data have no machine model for it")
    return _join(parts.values(), tuple(links.items()))


def _join(parts: Iterable[tuple[Model, Any]], links: tuple[Any, ...]) -> Unit:
    models, parameters = zip(*sorted(parts, key=lambda part: get_args(Role).index(part[0].role)), strict=True)
    unit = Unit(models, parameters, links)
    try:
        assert unit.states
    except KeyError as error:
        raise BadData(f"{' and '.join(model.name for model in models)} do not work together") from error
    return unit


def second_shaft(grid: Grid, units: Sequence[Unit], index: int) -> tuple[int, Unit] | None:
    """The other machine of a cross-compound unit, with a copy of the governor on this one's speed."""
    for model, p in zip(units[index].models, units[index].parameters, strict=True):
        if getattr(p, "second_bus", 0):
            other = unit_positions(grid).get((int(p.second_bus), identifier(p.second_id)), index)
            require(
                other != index
                and units[other].h_s > 0
                and all(m.role != "governor" for m in units[other].models),
                "its second machine is missing or has a governor of its own",
                second_bus=0,
            )
            governor = p.on_second_shaft(float(grid.units.base_mva[index] / grid.units.base_mva[other]))
            parts = [*zip(units[other].models, units[other].parameters, strict=True), (model, governor)]
            return other, _join(parts, (*units[other].links, ("governed_dw_pu", SpeedOf(index))))
    return None
