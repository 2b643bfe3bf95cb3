"""Tables of work tickets."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table, column_key, read_table

PARTS = ("risk", "measures", "text")
MAX_PART_CHARACTERS = 20_000
_HEADERS = {
    "time": ("time", "time stamp", "date and time", "date time"),
    "risk": ("risk", "risks"),
    "measures": ("measures", "measure", "measures taken"),
    "text": ("text", "free text", "note", "notes", "comment", "comments", "description"),
}
_NAMES = {column_key(header): name for name, headers in _HEADERS.items() for header in headers}


@dataclass(frozen=True, eq=False)
class TicketTable:
    tickets: pd.DataFrame  # the good rows: `time`, that as `written`, and the PARTS
    problems: list[str]  # one for each other row
    ignored: list[str]  # headers


def read_tickets(source: bytes | Path | str, name: str | None = None) -> TicketTable:
    """A bad header raises `InputError`; a bad row only gets its problem noted."""
    table = read_table(source, name, lambda header: _NAMES.get(column_key(header)) == "time")
    headers = _find_columns(table)
    problems = table.problems()
    times = table.times(headers["time"], problems)
    if times is None:
        raise InputError(
            f"{table.name}: column {table.letters[headers['time']]} ({headers['time']}) holds no dates. "
            "Give the date and time in one cell, such as 2024-12-31 18:00."
        )
    problems.add(headers["time"], table.text(headers["time"]) == "", "A ticket needs its date and time.")
    tickets = pd.DataFrame({"time": times, "written": table.text(headers["time"])} | dict.fromkeys(PARTS, ""))
    for part in PARTS:
        if part in headers:
            tickets[part] = [clean_text(text) for text in table.text(headers[part])]
            too_long = tickets[part].str.len().to_numpy() > MAX_PART_CHARACTERS
            problems.add(headers[part], too_long, f"The limit is {MAX_PART_CHARACTERS:,} characters.")
    for row in np.flatnonzero((tickets[list(PARTS)] == "").all(axis=1) & (problems.counts == 0)).tolist():
        problems.add_row(row, "has no risk, measures or text.")
    ignored = [header for header in table.headers if header not in headers.values()]
    return TicketTable(tickets[problems.counts == 0], list(filter(None, problems.messages())), ignored)


def clean_text(text: str) -> str:
    """The same text whichever system ended its lines."""
    return "\n".join(text.strip().splitlines())


def _find_columns(table: Table) -> dict[str, str]:
    """The header of each column that the table has. A column's own name outranks its other names."""
    headers: dict[str, str] = {}
    for header in sorted(table.headers, key=lambda header: column_key(header) not in _HEADERS):
        if name := _NAMES.get(column_key(header)):
            headers.setdefault(name, header)
    if "time" not in headers or len(headers) == 1:
        raise InputError(
            f"{table.name} is no table of tickets. That has the column time, and at least one of "
            f"{', '.join(PARTS)}. Its columns begin: {', '.join(h[:40] for h in table.headers[:5])}."
        )
    return headers
