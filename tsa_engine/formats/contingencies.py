"""Contingency lists."""

from pathlib import Path

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import column_key, read_table
from tsa_engine.formats.tables.columns import find_columns, refuse_look_alikes
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid

_BUSES = ("fault_bus", "trip_from", "trip_to")
_NUMBERS = (*_BUSES, "position", "clearing_s")
_NAMES = {column_key(name): name for name in (*_NUMBERS, "circuit")}
# Ignoring a misspelt column would study other faults than the user's.
_LOOK_ALIKES = {
    "clearing_s": "clear|duration|tcl|faulttime",
    "position": "posit|postion|location|distance",
    "circuit": "circ|ckt",
}


def read_contingencies(
    grid: Grid, source: bytes | Path | str, name: str | None = None
) -> tuple[Contingency, ...]:
    """Read a contingency list. Any bad row refuses it, as a shorter list could pass for secure."""
    table = read_table(source, name, lambda header: column_key(header) in map(column_key, _BUSES))
    headers = find_columns(
        table, lambda header: _NAMES.get(column_key(header)), "contingency list", _BUSES, _NAMES.values()
    )
    refuse_look_alikes(table, headers.values(), _LOOK_ALIKES)
    problems = table.problems()
    numeric = {name: headers[name] for name in _NUMBERS if name in headers}
    numbers = table.numbers(
        list(numeric.values()),
        problems,
        optional=[header for name, header in numeric.items() if name != "fault_bus"],
        ratios=[header for name, header in numeric.items() if name == "position"],
    ).set_axis(list(numeric), axis=1)
    for bus in _BUSES:
        problems.add(headers[bus], numbers[bus].to_numpy() % 1 > 0, "Enter a whole bus number.")
    circuits = table.text(headers["circuit"]) if "circuit" in headers else np.full(len(table), "")
    contingencies = []
    for row, cells in enumerate(numbers.to_dict("records")):
        if problems.counts[row]:
            continue
        fields = {name: int(v) if name in _BUSES else v for name, v in cells.items() if not np.isnan(v)}
        contingency = Contingency(**fields, circuit=circuits[row].removesuffix(".0") or None)
        try:
            contingency.check(grid)
        except InputError as error:
            problems.add_row(row, f"cannot be used: {error}")
        contingencies.append(contingency)
    if problems.counts.any():
        raise InputError("\n".join([f"{table.name} has bad rows.", *filter(None, problems.messages())]))
    return tuple(contingencies)
