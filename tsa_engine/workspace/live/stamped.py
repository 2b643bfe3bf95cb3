"""Scenario tables whose rows are moments: every time stamp is brought to UTC."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import tzinfo
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import quantities
from tsa_engine.formats.scenarios import Scenarios, scenarios_from_table
from tsa_engine.formats.tables import Table, column_key, read_table, table_from_frame
from tsa_engine.grid.network import Grid
from tsa_engine.workspace.live.settings import clock_text
from tsa_engine.workspace.live.zones import moments_meant

MAX_ROWS = 10_000
_MAX_CELLS = 5_000_000


@dataclass(frozen=True, eq=False)
class Stamped:
    scenarios: Scenarios
    times_ns: list[int | None]
    problems: list[str]  # "" for a good row, which always has a time
    names: list[str]


def file_table(grid: Grid, content: bytes | Path | str, name: str | None) -> Table:
    known = quantities(grid)
    return read_table(content, name, lambda header: column_key(header) in known)


def written(table: Table, key: str) -> np.ndarray:
    """The text of `time` or `scenario`, however its header is spelt. Blank if there is no such column."""
    header = {column_key(header): header for header in table.headers}.get(key)
    return np.full(len(table), "") if header is None else table.text(header)


def records_table(records: Sequence[Mapping[str, Any]], name: str) -> Table:
    """A table with a row for each mapping. A key that one lacks is a blank cell there."""
    if not (isinstance(records, list | tuple) and records and all(isinstance(r, Mapping) for r in records)):
        raise InputError(f"{name} must hold one section, as an object, or a list of them.")
    headers = list(dict.fromkeys(header for record in records for header in record))
    _check_rows(name, len(records))
    if not all(records) or len(headers) * len(records) > _MAX_CELLS:
        raise InputError(f"{name} has an empty section, or more than {_MAX_CELLS:,} values.")
    cells = [[_cell(record.get(header)) for header in headers] for record in records]
    return table_from_frame(pd.DataFrame(cells, columns=headers, dtype=object), name)


def stamped(grid: Grid, table: Table, zone: tzinfo, now_ns: int) -> Stamped:
    """A stamp that names no zone is read in `zone`."""
    _check_rows(table.name, len(table))
    scenarios = scenarios_from_table(grid, table)
    if "time" not in scenarios.labels:
        raise InputError(
            f"{table.name} needs a column called time, with a date and time such as 2024-12-31 18:00."
        )
    stamps = scenarios.labels["time"].to_numpy()
    times_ns: list[int | None] = []
    problems = scenarios.problems.tolist()
    taken: set[int] = set()
    readings = [
        [] if np.isnat(stamp) else moments_meant(int(stamp.astype(np.int64)), text, zone)
        for stamp, text in zip(stamps, written(table, "time"), strict=True)
    ]
    twice = pd.Series(stamps).duplicated(keep=False).tolist()
    for row, options in enumerate(readings):
        if len(options) == 2 and twice[row]:  # the table runs through both passes of the repeated hour
            options = [options[options[0] in taken]]
            taken.update(options)
        elif len(options) == 2:
            options = [min(options, key=lambda time_ns: abs(time_ns - now_ns))]
        times_ns.append(options[0] if options else None)
        if not (options or problems[row]):
            why = "has no time." if np.isnat(stamps[row]) else "has a time that the change of clocks skips."
            problems[row] = f"Row {table.rows[row]} {why}"
    names = [
        name or ("" if time_ns is None else clock_text(time_ns, zone))
        for name, time_ns in zip(written(table, "scenario"), times_ns, strict=True)
    ]
    return Stamped(scenarios, times_ns, problems, names)


def _cell(value: Any) -> Any:
    """True stays a word, so that it is read as a switch and never as 1 MW."""
    return value if value is None or type(value) in (int, float) else str(value)


def _check_rows(name: str, rows: int) -> None:
    if rows > MAX_ROWS:
        raise InputError(f"{name} has more than {MAX_ROWS:,} rows, which is the limit here. Split it.")
