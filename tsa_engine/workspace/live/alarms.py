"""Raising, clearing and acknowledging alarms. Those of the feed and those of a replay never meet."""

from __future__ import annotations

import sqlite3
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from tsa_engine.errors import InputError
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.live.settings import FeedSettings

Source = Literal["live", "replay"]

TITLES = {
    "insecure": "Insecure",
    "no_solution": "No solution",
    "uncertain": "Uncertain",
    "stale": "Stale data",
    "invalid": "Invalid data",
    "marginal": "Marginal",
    "late": "Earlier sections",
}
"""Each kind of alarm, from the most urgent."""
URGENCY = {kind: -rank for rank, kind in enumerate(TITLES)}
MAX_NOTE = 2000
_OPEN = "(cleared_ns IS NULL OR acknowledged_ns IS NULL)"


@dataclass(frozen=True)
class Alarm:
    id: int
    grid: str
    source: Source
    kind: str
    verdict: str  # of the section that raised it; "" for stale data
    message: str
    point_id: str | None
    raised_ns: int
    sections: int  # that met its condition
    calm: int  # sections in a row that count towards clearing it
    cleared_ns: int | None
    cleared_by: str
    acknowledged_ns: int | None
    operator: str
    note: str

    @property
    def active(self) -> bool:
        return self.cleared_ns is None

    @property
    def title(self) -> str:
        return TITLES[self.kind] + (f": {TITLES[self.verdict].lower()}" if self.kind == "late" else "")


def open_alarms(database: Database, source: Source) -> list[Alarm]:
    """Every grid's alarms that stand or await acknowledgement: standing ones first, the most urgent first."""
    rows = database.query(f"SELECT * FROM alarms WHERE source = ? AND {_OPEN}", source)
    return sorted((Alarm(**row) for row in rows), key=lambda a: (not a.active, -URGENCY[a.kind], -a.id))


class Alarms:
    """The log of one source on one grid. A `connection` is a transaction of the caller."""

    def __init__(self, database: Database, grid_name: str, source: Source) -> None:
        self._database, self._key = database, (grid_name, source)

    def open(self) -> list[Alarm]:
        return [alarm for alarm in open_alarms(self._database, self._key[1]) if alarm.grid == self._key[0]]

    def log(self, since_ns: int = -(2**63), until_ns: int = 2**63 - 1, limit: int = -1) -> list[Alarm]:
        """The alarms that stood at some time in the period, newest first."""
        rows = self._database.query(
            "SELECT * FROM alarms WHERE grid = ? AND source = ? AND raised_ns <= ? "
            "AND (cleared_ns IS NULL OR cleared_ns >= ?) ORDER BY id DESC LIMIT ?",
            *(*self._key, until_ns, since_ns, limit),
        )
        return [Alarm(**row) for row in rows]

    def acknowledge(self, alarm_id: int, note: str, operator: str, now_ns: int) -> Alarm:
        """Record that someone has seen it. That does not clear it, and the first note is never replaced."""
        if not (isinstance(note, str) and isinstance(operator, str) and note.strip()):
            raise InputError("Write a note: what was seen, or what is being done.")
        if len(note) > MAX_NOTE or len(operator) > 100:
            raise InputError(f"A note may have {MAX_NOTE:,} characters, and a name 100.")
        where, key = "id = ? AND grid = ? AND source = ?", (min(alarm_id, 2**63 - 1), *self._key)
        for row in self._database.query(
            "UPDATE alarms SET acknowledged_ns = ?, note = ?, operator = ? "
            f"WHERE {where} AND acknowledged_ns IS NULL RETURNING *",
            *(now_ns, note.strip(), operator.strip(), *key),
        ):
            return Alarm(**row)
        for (earlier,) in self._database.query(f"SELECT note FROM alarms WHERE {where}", *key):
            raise InputError(f"That alarm has been acknowledged already, with the note “{earlier}”.")
        raise InputError(f"{self._key[0]} has no alarm {alarm_id}.")

    def follow(
        self,
        connection: sqlite3.Connection,
        result: Mapping[str, Any],
        point_id: str | None,
        now_ns: int,
        *,
        settings: FeedSettings,
        marginal_s: float,
        may_clear: bool,
    ) -> None:
        """Take in the verdict that has just become the current one. `result` is a row of `assess`."""
        verdict, standing = result["verdict"], set()
        may_clear = may_clear and result["decided_by"] == "simulation"
        for alarm in self._active(connection):
            over = may_clear and _is_over(alarm.kind, result, marginal_s, settings.deadband_s)
            calm = alarm.calm + 1 if over else 0
            cleared = calm >= settings.clear_after
            connection.execute(
                "UPDATE alarms SET calm = ?, sections = sections + ?, cleared_ns = ?, cleared_by = ? "
                "WHERE id = ?",
                (
                    *(calm, alarm.kind == verdict, now_ns if cleared else None),
                    *(f"a simulated verdict: {verdict.replace('_', ' ')}" * cleared, alarm.id),
                ),
            )
            if not cleared:
                standing.add(alarm.kind)
        if verdict not in ("secure", *standing) and not (verdict == "marginal" and "insecure" in standing):
            self._raise(connection, verdict, verdict, result["message"], point_id, now_ns)

    def stale(self, connection: sqlite3.Connection, message: str, now_ns: int) -> None:
        for alarm in self._active(connection):
            connection.execute("UPDATE alarms SET calm = 0 WHERE id = ?", [alarm.id])
        if all(alarm.kind != "stale" for alarm in self._active(connection)):
            self._raise(connection, "stale", "", message, None, now_ns)

    def late(
        self, connection: sqlite3.Connection, verdict: str, message: str, point_id: str | None, now_ns: int
    ) -> None:
        """Take in a verdict that a newer one had already overtaken.

        Its time is past, so it never stands. Until acknowledged, one alarm gathers these and names the worst.
        """
        if verdict == "secure" or any(alarm.kind == verdict for alarm in self._active(connection)):
            return
        query = f"SELECT * FROM alarms WHERE grid = ? AND source = ? AND {_OPEN} AND kind = 'late'"
        if row := connection.execute(query, self._key).fetchone():
            worse = URGENCY[verdict] > URGENCY[row["verdict"]]
            worst = (
                (verdict, message, point_id) if worse else (row["verdict"], row["message"], row["point_id"])
            )
            connection.execute(
                "UPDATE alarms SET verdict = ?, message = ?, point_id = ?, sections = sections + 1, "
                "cleared_ns = ? WHERE id = ?",
                (*worst, now_ns, row["id"]),
            )
        else:
            alarm_id = self._raise(connection, "late", verdict, message, point_id, now_ns)
            query = "UPDATE alarms SET cleared_ns = raised_ns, cleared_by = 'a newer section' WHERE id = ?"
            connection.execute(query, [alarm_id])

    def close(self, connection: sqlite3.Connection, now_ns: int) -> None:
        for alarm in self._active(connection):
            query = "UPDATE alarms SET cleared_ns = ?, cleared_by = 'the end of the feed' WHERE id = ?"
            connection.execute(query, (now_ns, alarm.id))

    def forget(self, connection: sqlite3.Connection) -> None:
        connection.execute("DELETE FROM alarms WHERE grid = ? AND source = ?", self._key)

    def _active(self, connection: sqlite3.Connection) -> list[Alarm]:
        query = f"SELECT * FROM alarms INDEXED BY alarms_open WHERE grid = ? AND source = ? AND {_OPEN}"
        return [Alarm(**row) for row in connection.execute(query, self._key) if row["cleared_ns"] is None]

    def _raise(self, connection: sqlite3.Connection, kind: str, *facts: Any) -> int:
        return connection.execute(
            "INSERT INTO alarms (grid, source, kind, verdict, message, point_id, raised_ns, sections) "
            "VALUES (?, ?, ?, ?, ?, ?, ?, ?) RETURNING id",
            (*self._key, kind, *facts, kind != "stale"),
        ).fetchone()[0]


def _is_over(kind: str, result: Mapping[str, Any], marginal_s: float, deadband_s: float) -> bool:
    """Whether a simulated verdict is clear of an alarm, and by the deadband where a margin decides."""
    verdict, margin_s = result["verdict"], round(result["margin_s"], 6)
    if kind == "insecure":
        return verdict in ("secure", "marginal") and margin_s >= deadband_s
    if kind == "marginal":
        return verdict == "secure" and margin_s >= round(marginal_s + deadband_s, 6)
    return kind in ("stale", "invalid") or verdict in ("secure", "marginal", "insecure")
