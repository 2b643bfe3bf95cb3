"""Taking a feed's sections in: each is stored once, or logged with why it cannot be used."""

from __future__ import annotations

import json
import sqlite3
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from tsa_engine.errors import InputError, listed
from tsa_engine.formats.tables import Table, column_key
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.batches import HistoryBatch, layout_of
from tsa_engine.workspace.history import History, same_points
from tsa_engine.workspace.live.results import invalid_result
from tsa_engine.workspace.live.settings import SECOND_NS, clock_text
from tsa_engine.workspace.live.stamped import Stamped, records_table, stamped
from tsa_engine.workspace.live.state import FeedState
from tsa_engine.workspace.live.zones import TICK_NS, wall_ns
from tsa_engine.workspace.workspace import Workspace, point_id

AHEAD_S = 30  # how far an exporter's clock may be ahead of the server's


@dataclass(frozen=True)
class Receipt:
    status: Literal["accepted", "repeated", "invalid"]
    point_id: str | None = None
    time_ns: int | None = None
    message: str = ""


class Intake(FeedState):
    def __init__(
        self, study: Study, workspace: Workspace | None = None, clock: Callable[[], int] = time.time_ns
    ) -> None:
        self.study, self.grid, self.clock = study, study.grid, clock
        self.history = History(study, workspace)
        self.workspace = self.history.workspace
        self.layout = layout_of(study.grid)
        super().__init__(self.workspace.database, self.grid.name)

    def post(self, sections: Sequence[Mapping[str, Any]], origin: str = "Python") -> list[Receipt]:
        """Take in sections given as mappings from a scenario table's columns to values."""
        return self.receive(lambda: records_table(sections, "The request"), origin)

    def receive(
        self,
        read: Callable[[], Table],
        origin: str,
        *,
        may_be_cut: bool = False,
        log_invalid: bool = True,
        written_ns: int | None = None,
    ) -> list[Receipt]:
        """Store a table's sections durably, and give a receipt for each row, or one if it cannot be read.

        With `may_be_cut`, the last row is not trusted if it ends in a measured value. `written_ns` dates
        whatever has no readable time; without it, that counts as the newest data.
        """
        now_ns, zone = self.clock(), self.settings.tzinfo
        try:
            table = read()
            rows = stamped(self.grid, table, zone, now_ns)
        except InputError as error:
            receipts = [Receipt("invalid", message=str(error))]
            if log_invalid:
                with self.database.transaction() as connection:
                    self._log_invalid(connection, receipts, origin, written_ns)
            return receipts
        if may_be_cut and not rows.problems[-1] and _ends_in_a_measurement(table, rows):
            rows.problems[-1] = (
                f"Row {table.rows[-1]} ends with no line break, so its last value may be cut short. "
                "End the line or, if files always appear complete, say so in the feed's settings."
            )
        for row, time_ns in enumerate(rows.times_ns):
            if time_ns is not None and time_ns > now_ns + AHEAD_S * SECOND_NS:
                rows.times_ns[row] = None
                rows.problems[row] = (
                    f"Row {table.rows[row]} is stamped {clock_text(time_ns, zone)}, which is in the future. "
                    "Check the exporter's clock and the feed's time zone."
                )
        return self._store(rows, origin, now_ns, log_invalid, written_ns)

    def _store(
        self, rows: Stamped, origin: str, now_ns: int, log_invalid: bool, written_ns: int | None
    ) -> list[Receipt]:
        batch, used = self.history.opened("own"), rows.scenarios.columns.used
        with self.database.transaction() as connection:
            pinned, problems = self.columns, rows.problems
            if lacking := [name for name in pinned if name not in used]:
                problems = [
                    f"Columns that this feed has had are missing: {listed(lacking)}. "
                    "If the export has changed on purpose, unpin the feed's columns."
                ] * len(problems)
            receipts = [Receipt("invalid", None, *pair) for pair in zip(rows.times_ns, problems, strict=True)]
            good = np.flatnonzero(np.array(problems) == "")
            points, names = rows.scenarios.points[good], [rows.names[row] for row in good]
            times = self._history_times(connection, batch, [rows.times_ns[row] for row in good], points)
            places, _, same = self.history.store(connection, batch, times, points, names)
            for row, place, is_same in zip(good.tolist(), places.tolist(), same, strict=True):
                time_ns = rows.times_ns[row]
                if not is_same:
                    message = f"A different section is already stored for {rows.names[row]}, and is kept."
                    receipts[row] = Receipt("invalid", None, time_ns, message)
                    continue
                added = connection.execute(
                    "INSERT INTO arrivals VALUES (NULL, ?, ?, ?, ?, '', ?, ?, 1) ON CONFLICT DO NOTHING",
                    (self.layout, time_ns, now_ns, origin, batch.id, place),
                ).rowcount
                receipts[row] = Receipt(
                    "accepted" if added else "repeated", point_id(batch.id, place), time_ns
                )
            if any(receipt.status == "accepted" for receipt in receipts):
                self._start(connection)
                self._set(connection, columns=json.dumps(list(dict.fromkeys([*pinned, *used]))))
            if log_invalid:
                self._log_invalid(connection, receipts, origin, written_ns)
        return receipts

    def _history_times(
        self,
        connection: sqlite3.Connection,
        batch: HistoryBatch,
        moments_ns: list[Any],
        points: OperatingPoints,
    ) -> np.ndarray:
        """Where each section goes in the history, which keeps the grid's own clock.

        A moment that has arrived before keeps its place. Nothing else in the history may keep a new one out,
        so it goes just after whatever other section has its time.
        """
        zone, chosen = self.settings.tzinfo, {}
        taken: set[int] = set()
        for index, moment_ns in enumerate(moments_ns):
            if moment_ns in chosen:
                continue
            earlier = connection.execute(
                "SELECT s.time_ns FROM arrivals a JOIN sections s USING (batch_id, row) "
                "WHERE layout = ? AND a.time_ns = ? AND problem = ''",
                (self.layout, moment_ns),
            ).fetchone()
            time_ns = earlier[0] if earlier else wall_ns(moment_ns, zone)
            while not earlier and (
                time_ns in taken or _holds_another(connection, batch, time_ns, points[index])
            ):
                time_ns += TICK_NS
            chosen[moment_ns] = time_ns
            taken.add(time_ns)
        return np.array([chosen[moment_ns] for moment_ns in moments_ns], "datetime64[ns]")

    def _log_invalid(
        self, connection: sqlite3.Connection, receipts: list[Receipt], origin: str, written_ns: int | None
    ) -> None:
        query = "SELECT max(time_ns) FROM arrivals WHERE layout = ? AND problem = ''"
        newest_ns = connection.execute(query, [self.layout]).fetchone()[0]
        dated, before_ns = [], written_ns
        for receipt in reversed(receipts):  # a row with no time is taken to be older than the row below it
            if receipt.status == "invalid":
                dated.append((receipt.time_ns or before_ns, receipt.message))
            before_ns = receipt.time_ns - 1 if receipt.time_ns else before_ns
        for time_ns, message in reversed(dated):
            problem, now_ns = message if message.startswith(origin) else f"{origin}: {message}", self.clock()
            for (arrival,) in connection.execute(
                "INSERT INTO arrivals VALUES (NULL, ?, ?, ?, ?, ?, NULL, NULL, 0) "
                "ON CONFLICT DO NOTHING RETURNING id",
                (self.layout, time_ns, now_ns, origin, problem),
            ).fetchall():
                self._start(connection)
                if time_ns and newest_ns and time_ns < newest_ns:
                    self.alarms.late(connection, "invalid", problem, None, now_ns)
                else:
                    self._set(connection, unread=arrival)
                    self._follow(connection, invalid_result(problem), None, may_clear=False)

    def _follow(
        self, connection: sqlite3.Connection, result: dict[str, Any], section_id: str | None, may_clear: bool
    ) -> None:
        self.alarms.follow(
            *(connection, result, section_id, self.clock()),
            settings=self.settings,
            marginal_s=self.study.settings.marginal_s,
            may_clear=may_clear,
        )

    def _start(self, connection: sqlite3.Connection) -> None:
        if not self.started:
            self._set(connection, started_ns=self.clock())


def _holds_another(
    connection: sqlite3.Connection, batch: HistoryBatch, time_ns: int, point: OperatingPoints
) -> bool:
    """Whether that time has a section which is not an import of this very point."""
    held = connection.execute(
        "SELECT point, a.id FROM sections s LEFT JOIN arrivals a USING (batch_id, row) "
        "WHERE s.batch_id = ? AND s.time_ns = ?",
        (batch.id, time_ns),
    ).fetchone()
    return bool(held and (held["id"] or not same_points(point, batch.unpack([held["point"]]))[0]))


def _ends_in_a_measurement(table: Table, rows: Stamped) -> bool:
    """A remark or a name that is cut short changes no verdict, and a switch has one digit."""
    last = table.headers[-1]
    return last not in rows.scenarios.columns.ignored and not column_key(last).endswith(
        ("inservice", "scenario")
    )
