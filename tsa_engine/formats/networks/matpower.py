"""MATPOWER cases (.m)."""

from __future__ import annotations

import cmath
import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from tsa_engine.errors import Approximation, InputError, listed
from tsa_engine.formats.networks.case import Branch, Bus, Case, Device, Load, Shunt, Unit
from tsa_engine.formats.networks.checks import MAX_BRANCHES
from tsa_engine.formats.networks.matlab import COLUMNS, read_fields

_COLUMNS = {**COLUMNS, "dcline": ["F_BUS", "T_BUS", "BR_STATUS", "PF", "PT", "QF", "QT"]}
_WHOLE = {"BUS_I", "BUS_TYPE", "BUS_AREA", "GEN_BUS", "F_BUS", "T_BUS"}
_LIMITS = {"QMAX", "QMIN", "PMAX", "PMIN", "RATE_A", "RATE_B", "RATE_C", "VMAX", "VMIN", "MBASE"}
_EXTENSIONS = ("storage", "switch", "convdc", "dcconv", "bus3p")  # equipment that other programs add
_LOAD_BUS, _SWING, _ISOLATED = 1, 3, 4


def parse_matpower(text: str, name: str) -> Case:
    fields = read_fields(text, name, {*_COLUMNS, "baseMVA", "bus_name"})
    if missing := [field for field in ("baseMVA", *COLUMNS) if not isinstance(fields.get(field), np.ndarray)]:
        raise InputError(f"{name} does not give {listed(f'mpc.{field}' for field in missing)} as numbers.")
    if fields["baseMVA"].size != 1 or not 1e-3 <= fields["baseMVA"].item() < 1e9:
        raise InputError(f"{name}: mpc.baseMVA must be one positive number.")
    case = Case("MATPOWER", fields["baseMVA"].item(), None)
    names = fields.get("bus_name")
    names = names if isinstance(names, list) and len(names) == len(fields["bus"]) else []
    kinds, base_kv = {}, {}
    for at, (where, row) in enumerate(_rows(fields, "bus", name)):
        number, kind = row["BUS_I"], row["BUS_TYPE"]
        if not _LOAD_BUS <= kind <= _ISOLATED:
            raise InputError(f"{where}: the bus type is {kind}; it must be one of 1 to 4.")
        kinds[number], base_kv[number] = kind, row["BASE_KV"]
        case.buses.append(
            Bus(
                where,
                number,
                names[at] if names else "",
                row["BASE_KV"],
                row["BUS_AREA"],
                cmath.rect(row["VM"], math.radians(row["VA"])),
                row["VMIN"],
                row["VMAX"],
                is_swing=kind == _SWING,
                in_service=kind != _ISOLATED,
            )
        )
        if s_mva := complex(row["PD"], row["QD"]):
            case.loads.append(Load(where, number, s_mva))
        if y_mva := complex(row["GS"], row["BS"]):
            case.shunts.append(Shunt(where, number, y_mva / case.base_mva))
    for where, row in _rows(fields, "gen", name):
        vm_pu = None if kinds.get(row["GEN_BUS"]) == _LOAD_BUS else row["VG"]
        base_mva = row["MBASE"] if 0 < row["MBASE"] < math.inf else None
        limits = (row[column] for column in ("QMIN", "QMAX", "PMIN", "PMAX"))
        unit = Unit(
            where, row["GEN_BUS"], "", row["PG"], row["QG"], vm_pu, base_mva or case.base_mva, *limits
        )
        unit.in_service = row["GEN_STATUS"] > 0
        case.units.append(unit)
    _add_branches(case, list(_rows(fields, "branch", name)), base_kv)
    for where, row in _rows(fields, "dcline", name):
        if row["BR_STATUS"] > 0:
            ends = row["F_BUS"], row["T_BUS"]
            drawn_mva = complex(row["PF"], -row["QF"]), -complex(row["PT"], row["QT"])
            drawn = list(zip(ends, drawn_mva, strict=True))
            case.devices.append(Device(where, "DC lines", "{}-{}".format(*ends), drawn))
    if unread := [f"mpc.{field}" for field in _EXTENSIONS if field in fields]:
        case.approximations.append(
            Approximation(f"There is no model of {listed(unread)}.", "It is left out.")
        )
    return case


def _add_branches(case: Case, rows: list[tuple[str, dict[str, Any]]], base_kv: dict[int, float]) -> None:
    """A ratio of 0 marks a line. Some files write 1 for their lines instead."""
    line_ratio = 0 if any(row["TAP"] == 0 for _, row in rows) else 1
    for where, row in rows:
        ends = row["F_BUS"], row["T_BUS"]
        same_kv = math.isclose(base_kv.get(ends[0], 0), base_kv.get(ends[1], 0), rel_tol=0.1)
        case.branches.append(
            Branch(
                where,
                *ends,
                "",
                complex(row["BR_R"], row["BR_X"]),
                row["BR_B"],
                cmath.rect(row["TAP"] or 1.0, math.radians(row["SHIFT"])),
                row["RATE_A"],
                is_line=row["TAP"] == line_ratio and row["SHIFT"] == 0 and same_kv,
                in_service=row["BR_STATUS"] > 0,
            )
        )


def _rows(fields: dict[str, Any], field: str, name: str) -> Iterator[tuple[str, dict[str, Any]]]:
    matrix, columns = fields.get(field), _COLUMNS[field]
    if not isinstance(matrix, np.ndarray) or not matrix.size:
        return
    if matrix.ndim != 2 or matrix.shape[1] < len(columns):
        raise InputError(f"{name}: mpc.{field} needs {len(columns)} columns, {columns[0]} to {columns[-1]}.")
    if len(matrix) > MAX_BRANCHES:
        raise InputError(f"{name}: mpc.{field} has {len(matrix):,} rows; the limit is {MAX_BRANCHES:,}.")
    values = []
    for column, cells in zip(columns, matrix.T, strict=False):
        bad = np.isnan(cells) if column in _LIMITS else ~(abs(cells) < 1e15)
        if bad.any() or (column in _WHOLE and (bad := cells % 1 != 0).any()):
            raise InputError(
                f"{name}, mpc.{field} row {bad.argmax() + 1}: {column} is {cells[bad][0]:g}; "
                f"it must be {'a whole' if column in _WHOLE else 'an ordinary'} number."
            )
        values.append(cells.astype(np.int64 if column in _WHOLE else float).tolist())
    for number, row in enumerate(zip(*values, strict=True), 1):
        yield f"{name}, mpc.{field} row {number}", dict(zip(columns, row, strict=True))
