"""What must hold of a case, whichever format it came from."""

from __future__ import annotations

import cmath
from collections.abc import Iterator
from itertools import islice

from tsa_engine.errors import InputError
from tsa_engine.formats.networks.case import Case

MAX_BUSES = 100_000
MAX_BRANCHES = 200_000
MAX_UNITS = 20_000
_LARGEST_NUMBER = 10**9
_PROBLEMS_SHOWN = 10


def check_case(case: Case, name: str) -> None:
    """Raise `InputError` with the first problems."""
    for rows, most, what in ((case.buses, MAX_BUSES, "buses"), (case.branches, MAX_BRANCHES, "branches")):
        if not rows:
            raise InputError(f"{name} holds no {what}.")
        if len(rows) > most:
            raise InputError(f"{name} has {len(rows):,} {what}; the limit is {most:,}.")
    if len(case.units) > MAX_UNITS:
        raise InputError(f"{name} has {len(case.units):,} units; the limit is {MAX_UNITS:,}.")
    if case.f_hz is not None and not 10 <= case.f_hz <= 400:
        raise InputError(f"{name} gives a frequency of {case.f_hz:g} Hz; it must lie between 10 and 400.")
    if problems := list(islice(_problems(case), _PROBLEMS_SHOWN)):
        raise InputError("\n".join(problems))


def _ordinary(*values: complex) -> bool:
    return all(cmath.isfinite(value) and abs(value) < 1e9 for value in values)


def _problems(case: Case) -> Iterator[str]:
    numbers: set[int] = set()
    for bus in case.buses:
        if bus.number in numbers:
            yield f"{bus.where}: bus {bus.number} is given twice."
        elif not (0 <= bus.number < _LARGEST_NUMBER and abs(bus.area) < _LARGEST_NUMBER):
            yield f"{bus.where}: bus and area numbers must lie between 0 and {_LARGEST_NUMBER:,}."
        elif not _ordinary(bus.base_kv, bus.v_pu or 0):
            yield f"{bus.where}: a voltage of bus {bus.number} is no ordinary number."
        numbers.add(bus.number)

    rows: list[tuple[str, list[int], list[complex]]] = [
        *((r.where, [r.bus], [r.power_mva, r.current_mva, r.impedance_mva]) for r in case.loads),
        *((r.where, [r.bus], [r.y_pu]) for r in case.shunts),
        *((r.where, [b for b, _ in r.drawn_mva], [s for _, s in r.drawn_mva]) for r in case.devices),
        *(
            (r.where, [r.bus, r.regulated_bus or r.bus], [r.p_mw, r.q_mvar, r.z_source_pu, r.step_up_z_pu])
            for r in case.units
        ),
        *(
            (r.where, [r.from_bus, r.to_bus], [r.z_pu, r.b_pu, r.tap, r.from_shunt_pu, r.to_shunt_pu])
            for r in case.branches
        ),
    ]
    first = case.buses[0].number
    for where, buses, values in rows:
        for number in set(buses) - numbers:
            cause = " Is a title line missing above the first bus?" * (
                number < first and "RAW" in case.format
            )
            yield f"{where} names bus {number}, which the file lacks.{cause}"
        if not _ordinary(*values):
            yield f"{where}: a value is missing, or is no ordinary number."

    keys = set()
    for unit in case.units:
        if (key := (unit.bus, unit.id.upper())) in keys and unit.id:
            yield f"{unit.where}: bus {unit.bus} has two units with the id {unit.id!r}."
        keys.add(key)
        if not 1e-6 < unit.base_mva < 1e9:
            yield f"{unit.where}: the machine base is {unit.base_mva:g} MVA; it must be positive."
        if not 0.5 <= unit.step_up_ratio <= 2 and unit.step_up_z_pu:
            yield f"{unit.where}: the step-up ratio is {unit.step_up_ratio:g}; it must be near 1."
        if not unit.in_service:
            continue
        if unit.vm_pu is not None and not 0.5 <= unit.vm_pu <= 1.5:
            yield f"{unit.where}: the set point is {unit.vm_pu:g} pu; it must lie between 0.5 and 1.5."
        if not unit.q_min_mvar <= unit.q_max_mvar:
            yield f"{unit.where}: the lower reactive limit is above the upper one."
    for branch in case.branches:
        if branch.from_bus == branch.to_bus:
            yield f"{branch.where}: the branch joins bus {branch.from_bus} to itself."
        if not 0.01 < abs(branch.tap) < 100:
            yield f"{branch.where}: the ratio is {abs(branch.tap):g} pu; it must be near 1."
