"""The one way from a `Case` to a `Grid`."""

from __future__ import annotations

import cmath
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from tsa_engine.errors import listed
from tsa_engine.formats.networks import tidy
from tsa_engine.formats.networks.case import Case, Unit
from tsa_engine.formats.networks.checks import check_case
from tsa_engine.grid.network import Branches, Buses, Grid, Loads, SwitchedShunts, Units

USUAL_HZ = 60.0
_UNLIMITED_MVAR = 99999.0


@dataclass(frozen=True, eq=False)
class Draft:
    """A grid as its file states it: not yet solved, with no dynamics and without `case.devices`."""

    grid: Grid
    case: Case
    stored_pu: np.ndarray  # complex; NaN at a dead bus, and where the file has none
    has_solution: bool  # not if the file's voltages are missing, or all have the same angle
    switched_shunts: SwitchedShunts  # not yet in the grid, since its base case has their stored settings
    unit_keys: list[tuple[int, str]]  # each unit's bus number and id in the file


def build_grid(case: Case, file_name: str, name: str) -> Draft:
    """A limit of active power that the file does not know is infinite in the draft."""
    check_case(case, file_name)
    tidy.number_units(case)
    tidy.keep_main_island(case, file_name)
    slack = tidy.choose_slack(case, file_name)
    tidy.settle_set_points(case)
    unit_keys = [(unit.bus, unit.id.upper()) for unit in case.units]
    has_solution = (
        len({round(cmath.phase(bus.v_pu), 9) for bus in case.buses if bus.in_service and bus.v_pu}) > 1
    )
    tidy.add_step_ups(case)
    tidy.give_ties_reactance(case)
    tidy.remove_vector_groups(case)

    position = {bus.number: at for at, bus in enumerate(case.buses)}
    stored_pu = np.array([bus.v_pu if bus.in_service and bus.v_pu else np.nan for bus in case.buses], complex)
    grid = Grid(
        name,
        " ".join(case.title.split())[:80] or file_name,
        case.base_mva,
        case.f_hz or USUAL_HZ,
        _buses(case, position),
        _branches(case, position),
        _loads(case, position),
        _units(case, position, unit_keys),
        next(at for at, unit in enumerate(case.units) if unit is slack),
        dynamics=(),
        is_imported=True,
    )
    return Draft(grid, case, stored_pu, has_solution, _switched_shunts(case, position), unit_keys)


def _column(rows: Sequence[Any], field: str, kind: type) -> np.ndarray:
    return np.array([getattr(row, field) for row in rows], kind)


def _places(numbers: Sequence[int], position: dict[int, int]) -> np.ndarray:
    return np.array([position[number] for number in numbers], np.int64)


def _buses(case: Case, position: dict[int, int]) -> Buses:
    shunt_pu = np.zeros(len(position), complex)
    np.add.at(
        shunt_pu, _places([s.bus for s in case.shunts], position), _column(case.shunts, "y_pu", complex)
    )
    low_pu, high_pu = _column(case.buses, "vm_min_pu", float), _column(case.buses, "vm_max_pu", float)
    known = (low_pu < high_pu) & np.isfinite(low_pu + high_pu)
    return Buses(
        _column(case.buses, "number", np.int64),
        shunt_pu,
        np.where(known, low_pu, 0.9),
        np.where(known, high_pu, 1.1),
        np.array(["".join(filter(str.isprintable, bus.name))[:40] for bus in case.buses], str),
        np.maximum(_column(case.buses, "base_kv", float), 0.0),
        _column(case.buses, "area", np.int64),
        np.ones(len(position), complex),
    )


def _switched_shunts(case: Case, position: dict[int, int]) -> SwitchedShunts:
    rows = [(shunt, shunt.control) for shunt in case.shunts if shunt.control]
    regulated = [c.regulated_bus if c.regulated_bus in position else shunt.bus for shunt, c in rows]
    vm_low_pu, vm_high_pu, b_min_pu, b_max_pu = (
        np.array([c[1:] for _, c in rows], float).reshape(-1, 4).T.copy()
    )
    b_pu = np.array([shunt.y_pu.imag for shunt, _ in rows])
    return SwitchedShunts(
        _places([shunt.bus for shunt, _ in rows], position),
        _places(regulated, position),
        vm_low_pu,
        vm_high_pu,
        np.maximum(b_pu - b_min_pu, 0.0),
        np.maximum(b_max_pu - b_pu, 0.0),
    )


def _branches(case: Case, position: dict[int, int]) -> Branches:
    rows = case.branches
    circuits = tidy.distinct_ids([frozenset((b.from_bus, b.to_bus)) for b in rows], [b.circuit for b in rows])
    renamed = [
        f"{row.from_bus}-{row.to_bus}/{row.circuit} is {circuit}"
        for row, circuit in zip(rows, circuits, strict=True)
        if row.circuit and row.circuit.upper() != circuit
    ]
    if renamed:
        case.notes.append(f"Circuit ids that repeat or hold punctuation were changed: {listed(renamed)}.")
    rating_mva = _column(rows, "rating_mva", float)
    rated = (rating_mva > 0) & ~np.isin(rating_mva, (9900, 9999, 99999)) & (rating_mva < 1e6)
    if not rated.all():
        case.notes.append(f"Branches with no rating are never shown as overloaded ({(~rated).sum():,}).")
    return Branches(
        _places([row.from_bus for row in rows], position),
        _places([row.to_bus for row in rows], position),
        np.array(circuits, str),
        _column(rows, "z_pu", complex),
        _column(rows, "b_pu", float),
        _column(rows, "tap", complex),
        np.where(rated, rating_mva, np.inf),
        _column(rows, "is_line", bool),
        _column(rows, "from_shunt_pu", complex),
        _column(rows, "to_shunt_pu", complex),
        _column(rows, "in_service", bool),
    )


def _loads(case: Case, position: dict[int, int]) -> Loads:
    """A bus with a device gets a load, which is to stand in for it."""
    numbers = [load.bus for load in case.loads] + [bus for d in case.devices for bus, _ in d.drawn_mva]
    buses, load = np.unique(_places(numbers, position), return_inverse=True)
    parts_mva = np.zeros((3, len(buses)), complex)
    for part_mva, field in zip(parts_mva, ("power_mva", "current_mva", "impedance_mva"), strict=True):
        np.add.at(part_mva, load[: len(case.loads)], _column(case.loads, field, complex))
    total_mva = parts_mva.sum(axis=0)
    return Loads(buses, total_mva.real.copy(), total_mva.imag.copy(), *parts_mva[1:])


def _units(case: Case, position: dict[int, int], keys: list[tuple[int, str]]) -> Units:
    rows, named = case.units, [bus for bus, _ in keys]
    plant_mva: Counter[int] = Counter()
    for row, bus in zip(rows, named, strict=True):
        plant_mva[bus] += row.base_mva * row.in_service  # type: ignore[assignment]
    weights = [
        max(row.q_percent, 0.01) * row.base_mva / max(plant_mva[bus], row.base_mva)
        for row, bus in zip(rows, named, strict=True)
    ]
    p_min_mw, p_max_mw = np.array([_active_range_mw(row) for row in rows]).T.copy()
    return Units(
        bus=_places([row.bus for row in rows], position),
        id=np.array(tidy.distinct_ids([*named], [row.id for row in rows]), str),
        p_mw=_column(rows, "p_mw", float),
        vm_pu=_column(rows, "vm_pu", float),
        p_min_mw=p_min_mw,
        p_max_mw=p_max_mw,
        q_min_mvar=np.clip(_column(rows, "q_min_mvar", float), -_UNLIMITED_MVAR, _UNLIMITED_MVAR),
        q_max_mvar=np.clip(_column(rows, "q_max_mvar", float), -_UNLIMITED_MVAR, _UNLIMITED_MVAR),
        base_mva=_column(rows, "base_mva", float),
        z_source_pu=_column(rows, "z_source_pu", complex),
        is_wind=np.zeros(len(rows), bool),
        in_service=_column(rows, "in_service", bool),
        regulated_bus=_places([row.regulated_bus or row.bus for row in rows], position),
        q_mvar=_column(rows, "q_mvar", float),
        q_weight=np.array(weights),
        named_bus=_places(named, position),
    )


def _active_range_mw(unit: Unit) -> tuple[float, float]:
    """A limit is a placeholder if it is huge for the machine, or if both are 0 although it runs."""
    low_mw, high_mw = unit.p_min_mw, unit.p_max_mw
    if not low_mw <= high_mw or (low_mw == high_mw == 0 and abs(unit.p_mw) > 0.01):
        return -math.inf, math.inf
    huge_mw = max(0.99 * tidy.NO_LIMIT, 2 * unit.base_mva, 2 * abs(unit.p_mw))
    is_placeholder = [abs(mw) >= huge_mw or abs(mw) in (tidy.NO_LIMIT, 99999) for mw in (low_mw, high_mw)]
    return -math.inf if is_placeholder[0] else low_mw, math.inf if is_placeholder[1] else high_mw
