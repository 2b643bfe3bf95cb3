"""A fault as URL parameters: `bus=16&trip=16-17`, and `position=0.3` for one along that line."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping

from pages.selection import Selection
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import LONGEST_FAULT_S, Contingency

PATH = "/fault"


def fault_href(selection: Selection, fault: Contingency) -> str:
    return selection.href(PATH, **fault_query(fault))


def fault_query(fault: Contingency) -> dict[str, object]:
    given = {"bus": fault.fault_bus, "trip": _trip_text(fault) or None, "position": fault.position}
    return {name: value for name, value in given.items() if value is not None}


def _trip_text(fault: Contingency) -> str:
    if fault.trip_from is None:
        return ""
    return f"{fault.trip_from}-{fault.trip_to}" + (f"/{fault.circuit}" if fault.circuit else "")


def read_fault(query: Mapping[str, str]) -> Contingency | None:
    """The fault that the parameters name, if any. It has yet to be checked against the grid."""
    bus, trip, position = query.get("bus"), query.get("trip"), read_number(query, "position")
    if not (bus or trip or position is not None):
        return None
    if bus and not re.fullmatch(r"[0-9]{1,9}", bus):
        raise InputError(f"The address gives the bus as “{bus}”; it must be a bus number.")
    if bus and not trip:
        return Contingency(int(bus), position=position)
    line = re.fullmatch(r"([0-9]{1,9})-([0-9]{1,9})(?:/(.+))?", trip or "")
    if line is None:
        raise InputError(f"The address gives the line as “{trip or ''}”; write it like 16-17.")
    return Contingency(int(bus or line[1]), int(line[1]), int(line[2]), line[3], position)


def read_clearing_ms(query: Mapping[str, str], default_s: float) -> int:
    clearing_ms = read_number(query, "clearing_ms")
    clearing_ms = round(1000 * default_s if clearing_ms is None else clearing_ms)
    if not 0 <= clearing_ms <= 1000 * LONGEST_FAULT_S:
        raise InputError(f"The clearing time must lie between 0 and {1000 * LONGEST_FAULT_S:g} ms.")
    return clearing_ms


def read_number(query: Mapping[str, str], name: str) -> float | None:
    if name not in query:
        return None
    try:
        value = float(query[name])
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise InputError(f"The address gives {name} as “{query[name]}”; it must be a number.")
    return value
