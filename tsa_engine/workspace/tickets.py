"""Work tickets. Each belongs to a time in a history, not to a stored section, and so outlives the section."""

from __future__ import annotations

import json
import sqlite3
import unicodedata
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.tickets import MAX_PART_CHARACTERS, PARTS, clean_text
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.batches import digest_of, layout_of
from tsa_engine.workspace.database import Database

Origin = Literal["imported", "written", "simulator"]

NEARBY = np.timedelta64(3, "h")
"""A section shows the tickets within this time of it."""

_MOST_WORDS = 50


@dataclass(frozen=True)
class Ticket:
    time: pd.Timestamp
    history: str  # own or demo
    origin: Origin
    risk: str
    measures: str
    text: str


class Tickets:
    """A grid's tickets. Those that the simulator wrote are shown only under the study that it ran."""

    def __init__(self, database: Database, study: Study) -> None:
        self._database = database
        self._layout, self._fingerprint = layout_of(study.grid), study.fingerprint

    def add(self, history: str, tickets: pd.DataFrame, origin: Origin) -> int:
        """Store all or none, and return how many were new. The simulator's replace its earlier ones."""
        fingerprint = self._fingerprint if origin == "simulator" else None
        rows = (
            (
                *(self._layout, history, time.value, digest_of(json.dumps(parts).encode())),
                *(origin, fingerprint, *parts, _folded("\n".join(parts))),
            )
            for time, *parts in tickets[["time", *PARTS]].itertuples(index=False)
        )
        with self._database.transaction() as connection:
            if fingerprint:
                self.forget_simulated(connection)
            statement = "INSERT OR IGNORE INTO tickets VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)"
            return connection.executemany(statement, rows).rowcount

    def write(self, history: str, time: np.datetime64, risk: str, measures: str, text: str) -> bool:
        """False if that section has this very ticket already."""
        parts = dict(zip(PARTS, map(clean_text, (risk, measures, text)), strict=True))
        if not any(parts.values()):
            raise InputError("The ticket is empty. Fill in the risk, the measures taken or the text.")
        if max(map(len, parts.values())) > MAX_PART_CHARACTERS:
            raise InputError(f"Each part of a ticket holds up to {MAX_PART_CHARACTERS:,} characters.")
        return bool(self.add(history, pd.DataFrame([{"time": time, **parts}]), "written"))

    def forget_simulated(self, connection: sqlite3.Connection) -> None:
        connection.execute("DELETE FROM tickets WHERE layout = ? AND origin = 'simulator'", [self._layout])

    def near(self, history: str, time: np.datetime64) -> list[Ticket]:
        """Nearest in time first."""
        time_ns, reach_ns = pd.Timestamp(time).value, pd.Timedelta(NEARBY).value
        return self._select(
            "history = ? AND time_ns BETWEEN ? AND ? ORDER BY abs(time_ns - ?), rowid DESC",
            *(history, time_ns - reach_ns, time_ns + reach_ns, time_ns),
        )

    def search(self, words: str = "", limit: int = -1) -> list[Ticket]:
        """Tickets that hold every word, in any case: people's before the simulator's, newest first."""
        wanted = set(_folded(words).split())
        if len(wanted) > _MOST_WORDS:
            raise InputError(f"Search for at most {_MOST_WORDS} words.")
        holds = " AND ".join(["1", *["instr(words, ?)"] * len(wanted)])
        return self._select(f"{holds} ORDER BY origin = 'simulator', time_ns DESC LIMIT ?", *wanted, limit)

    def count(self, history: str) -> int:
        return self._query("count(*)", "history = ?", history)[0][0]

    def _select(self, condition: str, *values: object) -> list[Ticket]:
        rows = self._query(f"time_ns, history, origin, {', '.join(PARTS)}", condition, *values)
        return [Ticket(pd.Timestamp(time_ns), *rest) for time_ns, *rest in rows]

    def _query(self, columns: str, condition: str, *values: object) -> list[sqlite3.Row]:
        return self._database.query(
            f"SELECT {columns} FROM tickets "
            f"WHERE layout = ? AND (fingerprint IS NULL OR fingerprint = ?) AND {condition}",
            *(self._layout, self._fingerprint, *values),
        )


def _folded(text: str) -> str:
    return unicodedata.normalize("NFKC", text).casefold()
