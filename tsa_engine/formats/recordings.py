"""Recordings: a time column and measured channels, from a PMU archive or any simulator."""

from __future__ import annotations

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table

_TIME = re.compile(
    r"(?<![a-z])(time|timestamp|datetime|tnow|zeit|seconds?)(?![a-z])|^t(?![a-z\d])|时间", re.I
)
_TIME_UNITS_S = {r"ms|msec|milliseconds?": 1e-3, r"us|µs|μs|microseconds?": 1e-6, r"ns|nanoseconds?": 1e-9}


@dataclass(frozen=True, eq=False)
class Recording:
    name: str
    time_s: np.ndarray  # never falls; an event's time may appear twice
    values: pd.DataFrame  # a column for each that holds numbers, with NaN for a lost value
    notes: np.ndarray  # for each row, which of its cells could not be read


def recording_from_table(table: Table) -> Recording:
    """The time is the first column named so, or else the first of all. Units may follow the header."""
    if len(table) < 2:
        raise InputError(f"{table.name} has one row. A recording has a row for each instant.")
    if table.overlong.any():
        raise InputError(f"{table.name}: {table.problems().messages()[table.overlong.argmax()]}")
    top = {header: str(column.cells[0].as_py()) for header, column in table.columns.items()}
    first = int(not any(re.match(r"[-+.,]?\d", cell) for cell in top.values()))
    names = {header: f"{header} {cell}".strip() if first else header for header, cell in top.items()}
    clock = next((header for header in table.headers if _TIME.search(names[header])), table.headers[0])
    time_s = _seconds(table, clock, names[clock], first)

    others = [header for header in table.headers if header != clock]
    problems = table.problems()
    values = table.numbers(others, problems, optional=others).dropna(axis=1, how="all")
    if values.empty:
        raise InputError(f"{table.name} has no column of numbers beside its time column, {clock}.")
    if values.shape[1] < len(others):  # columns of text are no fault in a row
        problems = table.problems()
        table.numbers(list(values), problems, optional=others)

    order = np.arange(first, len(table))[:: 1 if time_s[-1] >= time_s[first] else -1]
    back = (np.diff(time_s[order]) < 0).nonzero()[0]
    if len(back):
        raise InputError(
            f"{table.name}, row {table.rows[order[back[0] + 1]]}: the time ({clock}) runs backwards. "
            "Give one recording a file, sorted by time."
        )
    frame = values.iloc[order].rename(columns=names).reset_index(drop=True)
    return Recording(table.name, time_s[order], frame, problems.messages()[order])


def _seconds(table: Table, header: str, name: str, first: int) -> np.ndarray:
    """Numbers keep their origin. Dates and clock times count from the earliest."""
    problems = table.problems()
    text = pd.Series(table.text(header)) if ":" in str(table.columns[header].cells[-1]) else None
    if text is None:
        # The other columns settle whether 0,125 has a decimal comma.
        time_s = table.numbers(
            table.headers[:8] + [header] * (header not in table.headers[:8]), table.problems()
        )
        time_s = time_s[header].to_numpy()
        for unit, seconds in _TIME_UNITS_S.items():
            if re.search(rf"(?<![^\W_])({unit})\W*$", name, re.I):
                time_s = time_s * seconds
    else:
        stamps = table.times(header, problems)
        moments = (
            pd.to_timedelta(text.str.replace(",", "."), errors="coerce")
            if stamps is None
            else pd.Series(stamps)
        )
        time_s = (moments - moments.min()).dt.total_seconds().to_numpy()
    unread = np.isnan(time_s) & (np.arange(len(table)) >= first)
    if unread.any():
        problems.add(
            header, unread, "Give each row a time: seconds, or a stamp such as 2024-12-31 18:00:00.040."
        )
        raise InputError(f"{table.name}: {problems.messages()[unread.argmax()]}")
    return time_s
