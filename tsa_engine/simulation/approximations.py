"""Fitting a file's dynamic records to a grid, and stating every liberty that this takes."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from typing import Any, get_args

import numpy as np

from tsa_engine.errors import Approximation, InputError, listed
from tsa_engine.grid.network import DynamicRecord, Grid, Loads, Units
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.limits import widen_limits
from tsa_engine.simulation.models import MODELS
from tsa_engine.simulation.models.base import NEGLIGIBLE_S, BadData, Role, Site
from tsa_engine.simulation.models.plant_control import monitored_branch
from tsa_engine.simulation.stand_ins import CONVERTER_NAMES, TYPICAL, near_relative, role_of
from tsa_engine.simulation.units import build_unit, second_shaft, unit_positions

EVENT_MODELS = ("TOGGLE", "TOGGLER", "FAULT", "ALTER")
TYPICAL_SOURCE_PU = 0.3j
_MOST_MENDS = 20
_TYPICAL_OF_ROLE = {"exciter": "SEXS", "converter control": "REECB1"}
_WITHOUT: dict[str | None, str] = {
    "governor": "It is left out, so the mechanical power stays constant.",
    "stabiliser": "It is left out, so swings may be less damped than they are.",
    "plant control": "It is left out, so the converter keeps its starting orders.",
}


@dataclass(frozen=True)
class FittedDynamics:
    grid: Grid
    approximations: tuple[Approximation, ...]
    notes: tuple[str, ...]  # of what changes no result


class _Findings:
    """Sentences with a place, {}, for the names of all that they apply to."""

    def __init__(self) -> None:
        self._names: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)

    def add(self, name: str, problem: str, remedy: str = "") -> None:
        """With no remedy it is a note."""
        self._names[problem, remedy][name] = None

    def of(self, grid: Grid) -> FittedDynamics:
        told = [
            Approximation(problem.replace("{}", listed(names)), remedy)
            for (problem, remedy), names in self._names.items()
        ]
        return FittedDynamics(
            grid, tuple(a for a in told if a.remedy), tuple(a.problem for a in told if not a.remedy)
        )


def fit_dynamics(grid: Grid, records: Sequence[DynamicRecord]) -> FittedDynamics:
    """The grid with dynamics that can be simulated. `InputError` lists what no approximation can mend."""
    found = _Findings()
    by_unit = _sort_records(grid, records, found)
    if records and not any("machine" in roles for roles in by_unit):
        raise InputError(
            f"The dynamic data have no machine model for any unit of {grid.name}. Are they for this network?"
        )
    grid = _with_source_reactances(grid, by_unit, found)
    fitted, problems = [], []
    for index, roles in enumerate(by_unit):
        fitter = _UnitFitter(Site(grid, index), found)
        try:
            fitted.append(fitter.fit(roles, must_run=index == grid.slack or not records))
        except BadData as error:
            if grid.units.in_service[index]:
                problems.append(f"{grid.unit_names[index]}: {error}.")
            fitted.append([])
    if problems:
        raise InputError("\n".join(problems))

    is_wind = np.array([bool(own) and own[0].model == "REGCA1" for own in fitted])
    grid = _without_units(replace(grid, units=replace(grid.units, is_wind=is_wind)), fitted, found)
    fitted = [own for own in fitted if own]
    _check_second_shafts(grid, fitted, found)
    flow = solve_power_flow(grid, OperatingPoints.base(grid))
    for index in (grid.units.in_service & flow.solved[0]).nonzero()[0].tolist():
        fitted[index], widened = widen_limits(Site(grid, index), fitted[index], flow)
        for model, limit in widened:
            found.add(
                _label(grid, index),
                f"The base case starts {model} beyond its limit {limit} at {{}}.",
                "That limit is moved to just past the starting value.",
            )
    return found.of(replace(grid, dynamics=tuple(record for own in fitted for record in own)))


def _label(grid: Grid, index: int) -> str:
    return f"unit {grid.unit_labels[index].replace('_', '/')}"


def _sort_records(
    grid: Grid, records: Sequence[DynamicRecord], found: _Findings
) -> list[dict[Role, DynamicRecord]]:
    positions = unit_positions(grid)
    by_unit: list[dict[Role, DynamicRecord]] = [{} for _ in positions]
    for record in records:
        role, index = role_of(record.model), positions.get((record.bus, record.unit_id))
        if swallowed := [value for value in record.values if role and _is_model_name(value)]:
            raise InputError(
                f"The {record.model} record of bus {record.bus} runs on into one for {swallowed[0]}. "
                "End it with a slash."
            )
        if record.model in EVENT_MODELS:
            found.add(
                record.model, "The event records ({}) are skipped: the contingency list sets the events."
            )
        elif role is None:
            where = f"bus {record.bus}" if record.bus else "no one bus"
            found.add(where, f"The model {record.model}, at {{}}, is not supported.", "It is left out.")
        elif index is None:
            where = f"{record.bus}/{record.unit_id}"
            found.add(where, "The network has no unit {}, so the dynamic data for it are skipped.")
        else:
            if by_unit[index].get(role, record) != record:
                problem = f"There is more than one {role} model for {{}}."
                found.add(_label(grid, index), problem, "The last in the file is used.")
            by_unit[index][role] = record
    return by_unit


def _is_model_name(value: float | str) -> bool:
    return isinstance(value, str) and len(value) > 2 and role_of(value) is not None


def _with_source_reactances(grid: Grid, by_unit: list[dict[Role, DynamicRecord]], found: _Findings) -> Grid:
    z_pu = grid.units.z_source_pu.copy()
    for index in (z_pu.imag <= 0).nonzero()[0].tolist():
        machine = by_unit[index].get("machine")
        if machine and machine.model == "GENCLS" and machine.values[:1] != (0,):
            z_pu[index] = TYPICAL_SOURCE_PU
            problem = "The network data give no source reactance for the GENCLS of {}."
            found.add(_label(grid, index), problem, f"It is set to {TYPICAL_SOURCE_PU.imag:g} pu.")
    return replace(grid, units=replace(grid.units, z_source_pu=z_pu))


class _UnitFitter:
    def __init__(self, site: Site, found: _Findings) -> None:
        self._site, self._found = site, found
        self._records: list[DynamicRecord] = []

    def fit(self, roles: dict[Role, DynamicRecord], must_run: bool) -> list[DynamicRecord]:
        """The unit's records, the machine first; none if it cannot be simulated."""
        if "machine" in roles:
            self._add_machine(roles["machine"])
        if not self._records:
            if must_run:
                self._say(
                    "There is no usable machine model for {}.",
                    "Typical data for a steam unit (GENROU, SEXS, TGOV1) stand in.",
                )
                self._records = [self._typical(name) for name in ("GENROU", "SEXS", "TGOV1")]
            return self._records
        for role in get_args(Role)[1:]:
            if role in roles:
                self._add_controller(role, roles[role])
        return self._records

    def _say(self, problem: str, remedy: str = "") -> None:
        self._found.add(_label(*self._site), problem, remedy)

    def _typical(self, name: str) -> DynamicRecord:
        grid, index = self._site
        bus = int(grid.buses.number[grid.units.named_bus[index]])
        return DynamicRecord(bus, name, str(grid.units.id[index]), tuple(map(float, TYPICAL[name])))

    def _add_machine(self, record: DynamicRecord) -> None:
        if CONVERTER_NAMES.match(record.model) and record.model not in MODELS:
            self._say(
                f"The converter model {record.model} of {{}} is not supported.", "A typical REGCA1 stands in."
            )
            self._records.append(self._typical("REGCA1"))
        elif supported := self._supported(record):
            self._records.append(supported)

    def _add_controller(self, role: Role, record: DynamicRecord) -> None:
        present = {MODELS[own.model].role: own.model for own in self._records}
        machine = present["machine"]
        if role == "stabiliser" and "exciter" not in present:
            self._say(f"The stabiliser {record.model} of {{}} has no exciter to act on, and is skipped.")
            return
        fits = {
            "exciter": machine not in ("GENCLS", "REGCA1"),
            "governor": machine != "REGCA1",
            "converter control": machine == "REGCA1",
            "plant control": "converter control" in present,
        }
        if not fits.get(role, True):
            self._say(
                f"The {role} {record.model} of {{}} has nothing to act on in its {machine}.",
                "It is left out.",
            )
            return
        problem = f"The {role} {record.model} of {{}} is not supported."
        try:
            if supported := self._supported(record):
                self._records.append(supported)
                return
        except BadData as error:
            problem = f"The {role} of {{}} cannot be used: {error}."
        if role in _TYPICAL_OF_ROLE:
            self._records.append(self._typical(_TYPICAL_OF_ROLE[role]))
        self._say(problem, _WITHOUT.get(role) or f"A typical {_TYPICAL_OF_ROLE[role]} stands in.")

    def _supported(self, given: DynamicRecord) -> DynamicRecord | None:
        """The record, or its near relative's, with obvious mends. None if it has no supported form."""
        record, findings = given, []
        if given.model not in MODELS:
            base_mva = float(self._site.grid.units.base_mva[self._site.unit])
            if not (relative := near_relative(given.model, given.values, base_mva)):
                return None
            (name, values), difference = relative
            record = replace(given, model=name, values=values)
            problem = f"The {MODELS[name].role} {given.model} of {{}} is not supported."
            findings.append((problem, f"{name} stands in, {difference}."))
        try:
            record = _mended(record, self._site, findings)
        except BadData as error:
            raise BadData(f"in {given.model}, {error}") from error
        for finding in findings:
            self._say(*finding)
        return record


def _mended(record: DynamicRecord, site: Site, findings: list[tuple[str, str]]) -> DynamicRecord:
    model, where = MODELS[record.model], f"In the {record.model} of {{}},"
    if len(record.values) > len(model.fields):
        if any(record.values[len(model.fields) :]):
            problem = (
                f"{where} there are {len(record.values)} values, and the model takes {len(model.fields)}."
            )
            findings.append((problem, "Those at the end are ignored."))
        record = replace(record, values=record.values[: len(model.fields)])
    for attempt in range(_MOST_MENDS + 1):
        try:
            p = model.read(record.values, site)
            model.links(p, site)
            break
        except BadData as error:
            if not error.mend or attempt == _MOST_MENDS:
                raise
            named = dict(zip(model.fields, record.values, strict=True)) | error.mend
            record = replace(record, values=tuple(named[name] for name in model.fields))
            changed = " and ".join(f"{name} to {value:.3g}" for name, value in error.mend.items())
            findings.append((f"{where} {error}.", f"The import sets {changed}."))
    times_s = (
        float(value) for name, value in zip(model.fields, record.values, strict=True) if _is_time(name)
    )
    if any(0 < t_s < NEGLIGIBLE_S for t_s in times_s):
        findings.append(
            (f"{where} a time constant under {NEGLIGIBLE_S * 1e3:g} ms is taken as negligible.", "")
        )
    branch = monitored_branch(p, site) if model.role == "plant control" else None
    if branch is not None and site.grid.branches.is_line[branch]:
        findings.append(
            (
                f"{where} the monitored branch is a line, which may be opened.",
                "The controller then goes on seeing the flow that the voltages at its ends would drive.",
            )
        )
    return record


def _is_time(name: str) -> bool:
    return name.endswith("_s") and not name.endswith(("_pu_s", "kf_s"))


def _without_units(grid: Grid, fitted: list[list[DynamicRecord]], found: _Findings) -> Grid:
    """Units with no dynamics leave the grid. Those that run leave their output as a negative load."""
    kept, units, loads = np.array([bool(own) for own in fitted]), grid.units, grid.loads
    if kept.all():
        return grid
    netted = ~kept & units.in_service
    for index in (~kept).nonzero()[0].tolist():
        if netted[index]:
            problem = "There is no usable machine model for {}."
            found.add(
                _label(grid, index), problem, "The output in the base case is netted off the load at the bus."
            )
        else:
            note = "Out of service and with no usable machine model, and so left out of the grid: {}."
            found.add(_label(grid, index), note)
    flow = solve_power_flow(grid, OperatingPoints.base(grid))
    output_mva = (flow.unit_s_mva[0] if flow.solved[0] else units.p_mw + 1j * units.q_mvar)[netted]
    buses = np.union1d(loads.bus, units.bus[netted])
    columns: dict[str, Any] = {}
    for field in fields(Loads):
        columns[field.name] = np.zeros(len(buses), getattr(loads, field.name).dtype)
        columns[field.name][np.searchsorted(buses, loads.bus)] = getattr(loads, field.name)
    for name, output in (("p_mw", output_mva.real), ("q_mvar", output_mva.imag)):
        np.subtract.at(columns[name], np.searchsorted(buses, units.bus[netted]), output)
    return replace(
        grid,
        loads=Loads(**(columns | {"bus": buses})),
        units=Units(**{field.name: getattr(units, field.name)[kept] for field in fields(Units)}),
        slack=int(kept[: grid.slack].sum()),
    )


def _check_second_shafts(grid: Grid, fitted: list[list[DynamicRecord]], found: _Findings) -> None:
    """A cross-compound governor that cannot drive its second machine drives its first alone."""
    compound = [
        (index, position)
        for index, own in enumerate(fitted)
        for position, record in enumerate(own)
        if record.model == "IEEEG1" and record.values[0]
    ]
    units = [build_unit(own, Site(grid, index)) for index, own in enumerate(fitted)] if compound else []
    for index, position in compound:
        try:
            if second := second_shaft(grid, units, index):
                units[second[0]] = second[1]
        except BadData as error:
            record = fitted[index][position]
            fitted[index][position] = replace(record, values=(0.0, *record.values[1:]))
            found.add(
                _label(grid, index), f"In the IEEEG1 of {{}}, {error}.", "It drives its first machine alone."
            )
