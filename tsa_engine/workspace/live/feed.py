"""A grid's real feed: taking sections in, assessing them, and saying what is current.

All of its state is in the workspace, and each step is one transaction, so any process may write or read it.
"""

from __future__ import annotations

import json
import logging
import sqlite3
import statistics
import time
from collections.abc import Callable, Mapping, Sequence
from dataclasses import asdict, dataclass
from itertools import pairwise
from typing import Any, Literal

import numpy as np

from tsa_engine.assessment.verdicts import unassessed
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.formats.tables import Table, column_key
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.batches import layout_of
from tsa_engine.workspace.history import History
from tsa_engine.workspace.live.alarms import Alarms
from tsa_engine.workspace.live.settings import SECOND_NS, FeedSettings, clock_text, span_text
from tsa_engine.workspace.live.stamped import Stamped, records_table, stamped
from tsa_engine.workspace.workspace import Workspace, point_id

AHEAD_S = 30  # how far an exporter's clock may be ahead of the server's
_FIRST_STALE_S, _LEAST_STALE_S, _MOST_STALE_S = 300, 30, 2400
_FAULTS_A_CATCH_UP = 600


@dataclass(frozen=True)
class Receipt:
    status: Literal["accepted", "repeated", "invalid"]
    point_id: str | None = None
    time_ns: int | None = None
    message: str = ""


@dataclass(frozen=True)
class Reading:
    """What a display shows."""

    result: dict[str, Any] | None = None  # a row of `assess` under the study in force, if there is one yet
    point_id: str | None = None  # of the newest assessed section, even while `result` is `invalid`
    time_ns: int | None = None  # that section's
    age_s: float | None = None  # None where there is no real data
    stale_s: float | None = None
    waiting: int = 0  # sections accepted and not yet assessed

    @property
    def is_stale(self) -> bool:
        return self.age_s is not None and self.stale_s is not None and self.age_s > self.stale_s


class Feed:
    def __init__(
        self, study: Study, workspace: Workspace | None = None, clock: Callable[[], int] = time.time_ns
    ) -> None:
        self.study, self.grid, self.clock = study, study.grid, clock
        self.history = History(study, workspace)
        self.workspace = self.history.workspace
        self.database, self.layout = self.workspace._database, layout_of(study.grid)
        self.alarms = Alarms(self.database, self.grid.name, "live")

    # Its state

    @property
    def settings(self) -> FeedSettings:
        return FeedSettings(**json.loads(self._get("settings") or "{}"))

    @property
    def started(self) -> bool:
        """Whether anything real has arrived, since the feed was last ended."""
        return self._get("started_ns") is not None

    @property
    def columns(self) -> list[str]:
        """The columns that every section must have."""
        return json.loads(self._get("columns") or "[]")

    @property
    def folder_problem(self) -> str:
        return self._get("folder_problem") or ""

    def configure(self, /, **changes: Any) -> FeedSettings:
        with self.database.transaction() as connection:
            settings = self.settings.changed(changes)
            self._set(connection, settings=json.dumps(asdict(settings)), folder_problem="")
        return settings

    def unpin(self) -> None:
        """Let the next section pin the columns afresh."""
        with self.database.transaction() as connection:
            self._set(connection, columns="[]")

    def end(self) -> None:
        """Retire a feed that has stopped for good. Its sections and its log stay."""
        if not self.reading().is_stale or any(alarm.acknowledged_ns is None for alarm in self.alarms.open()):
            raise InputError("A feed can be ended once its data is stale and every alarm is acknowledged.")
        self.configure(folder="")
        with self.database.transaction() as connection:
            self.alarms.close(connection, self.clock())
            self._set(connection, columns="[]", started_ns=None, unread=None)

    def reading(self) -> Reading:
        if not self.started:
            return Reading()
        (state,) = self.database.query(
            "SELECT started_ns, a.batch_id, a.row, a.time_ns, a.received_ns, u.problem FROM feeds "
            "LEFT JOIN arrivals a ON a.id = shown AND a.layout = ? LEFT JOIN arrivals u ON u.id = unread "
            "WHERE grid = ?",
            *(self.layout, self.grid.name),
        )
        result, section_id, since_ns = None, None, state["started_ns"] or self.clock()
        if state["time_ns"] is not None:
            section_id = point_id(state["batch_id"], state["row"])
            since_ns = min(state["time_ns"], state["received_ns"])
            result = stored_result(self.history, state["batch_id"], state["row"])
        if state["problem"]:
            result = _invalid(state["problem"])
        # A server's clock that has been set back makes data old, never young.
        age_s = abs(self.clock() - since_ns) / SECOND_NS
        return Reading(result, section_id, state["time_ns"], age_s, self._stale_s(), self.waiting())

    def waiting(self) -> int:
        query = "SELECT count(*) FROM arrivals INDEXED BY arrivals_waiting WHERE waiting AND layout = ?"
        return self.database.query(query, self.layout)[0][0]

    def unread(self, limit: int) -> list[sqlite3.Row]:
        """What could not be used, newest first: `received_ns`, `origin` and `problem`."""
        return self.database.query(
            "SELECT received_ns, origin, problem FROM arrivals WHERE layout = ? AND problem != '' "
            "ORDER BY id DESC LIMIT ?",
            *(self.layout, limit),
        )

    # Taking sections in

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
                named = ", ".join(lacking[:5]) + (f" and {len(lacking) - 5} more" if lacking[5:] else "")
                problems = [
                    f"Columns that this feed has had are missing: {named}. If the export has changed on "
                    "purpose, unpin the feed's columns."
                ] * len(problems)
            receipts = [Receipt("invalid", None, *pair) for pair in zip(rows.times_ns, problems, strict=True)]
            good = np.flatnonzero(np.array(problems) == "")
            times = np.array([rows.times_ns[row] for row in good], "datetime64[ns]")
            names = [rows.names[row] for row in good]
            places, _, same = self.history.store(connection, batch, times, rows.scenarios.points[good], names)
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
                    self._follow(connection, _invalid(problem), None, may_clear=False)

    # Assessing them

    def assess_newest(self) -> bool:
        """Make the newest section current, or assess it again if the study has changed. False if idle."""
        shown = self._shown()
        for arrival in self._waiting("time_ns > ?", shown["time_ns"] if shown else -(2**63), 1):
            self._judge([arrival])
            return True
        if shown and self.started and shown["fingerprint"] != self.study.fingerprint:
            self._judge([shown])
            return True
        return False

    def catch_up(self) -> bool:
        """Assess a few of the sections that a newer one overtook. False if there are none."""
        shown, count = self._shown(), max(_FAULTS_A_CATCH_UP // max(len(self.study.contingencies), 1), 1)
        arrivals = self._waiting("time_ns < ?", shown["time_ns"], count) if shown else []
        if arrivals:
            self._judge(arrivals)
        return bool(arrivals)

    def check_age(self) -> bool:
        """Raise the alarm if the data is stale. False if that changed nothing."""
        reading = self.reading()
        if not reading.is_stale:
            return False
        standing = [alarm for alarm in self.alarms.open() if alarm.active]
        if any(alarm.kind == "stale" for alarm in standing) and not any(alarm.calm for alarm in standing):
            return False
        assert reading.stale_s
        message = f"The newest verdict is more than {span_text(reading.stale_s)} old."
        if reading.waiting:
            message += f" Sections that await the simulator: {reading.waiting:,}."
        with self.database.transaction() as connection:
            self.alarms.stale(connection, f"{message} {self.folder_problem}".strip(), self.clock())
        return True

    def _judge(self, arrivals: list[sqlite3.Row]) -> None:
        results = simulated_results(self.history, "own", [arrival["row"] for arrival in arrivals])
        stale_ns, zone = self._stale_s() * SECOND_NS, self.settings.tzinfo
        with self.database.transaction() as connection:
            for arrival, result in zip(arrivals, results, strict=True):
                query = "UPDATE arrivals SET waiting = 0 WHERE id = ? AND waiting"
                is_first = connection.execute(query, [arrival["id"]]).rowcount > 0
                shown, section_id = self._shown(), point_id(arrival["batch_id"], arrival["row"])
                if shown and arrival["time_ns"] < shown["time_ns"]:
                    if is_first:
                        message = f"{clock_text(arrival['time_ns'], zone)}. {result['message']}"
                        self.alarms.late(connection, result["verdict"], message, section_id, self.clock())
                    continue
                # Bad data stays on display until a section that is neither older nor received earlier.
                connection.execute(
                    "UPDATE feeds SET unread = NULL WHERE grid = ? AND unread < ? "
                    "AND (SELECT coalesce(time_ns <= ?, 1) FROM arrivals WHERE id = unread)",
                    (self.grid.name, arrival["id"], arrival["time_ns"]),
                )
                unread = self._set(connection, shown=arrival["id"], fingerprint=self.study.fingerprint)[
                    "unread"
                ]
                is_fresh = self.clock() - arrival["time_ns"] <= stale_ns
                self._follow(connection, result, section_id, may_clear=is_first and is_fresh and not unread)

    def _follow(
        self, connection: sqlite3.Connection, result: dict[str, Any], section_id: str | None, may_clear: bool
    ) -> None:
        self.alarms.follow(
            *(connection, result, section_id, self.clock()),
            settings=self.settings,
            marginal_s=self.study.settings.marginal_s,
            may_clear=may_clear,
        )

    def _shown(self) -> sqlite3.Row | None:
        query = (
            "SELECT a.*, fingerprint FROM feeds JOIN arrivals a ON a.id = shown WHERE grid = ? AND layout = ?"
        )
        return next(iter(self.database.query(query, self.grid.name, self.layout)), None)

    def _waiting(self, condition: str, time_ns: int, count: int) -> list[sqlite3.Row]:
        return self.database.query(
            "SELECT * FROM arrivals INDEXED BY arrivals_waiting WHERE waiting AND batch_id = "
            f"(SELECT id FROM batches WHERE layout = ? AND digest = 'own') AND {condition} "
            "ORDER BY time_ns DESC LIMIT ?",
            *(self.layout, time_ns, count),
        )

    def _stale_s(self) -> float:
        """The setting, or else two and a half times the usual gap between the latest sections."""
        if chosen_s := self.settings.stale_s:
            return chosen_s
        query = (
            "SELECT time_ns FROM arrivals WHERE layout = ? AND problem = '' ORDER BY time_ns DESC LIMIT 10"
        )
        gaps_ns = [a[0] - b[0] for a, b in pairwise(self.database.query(query, self.layout))]
        if not gaps_ns:
            return _FIRST_STALE_S
        return min(
            max(round(2.5 * statistics.median_low(gaps_ns) / SECOND_NS), _LEAST_STALE_S), _MOST_STALE_S
        )

    def _start(self, connection: sqlite3.Connection) -> None:
        if not self.started:
            self._set(connection, started_ns=self.clock())

    def _get(self, column: str) -> Any:
        rows = self.database.query(f"SELECT {column} FROM feeds WHERE grid = ?", self.grid.name)
        return rows[0][0] if rows else None

    def _set(self, connection: sqlite3.Connection, **values: Any) -> sqlite3.Row:
        connection.execute("INSERT OR IGNORE INTO feeds (grid) VALUES (?)", [self.grid.name])
        changes = ", ".join(f"{name} = ?" for name in values)
        query = f"UPDATE feeds SET {changes} WHERE grid = ? RETURNING *"
        return connection.execute(query, (*values.values(), self.grid.name)).fetchall()[0]


def started_feeds(workspace: Workspace) -> list[str]:
    """The grids that have real data, by when it began."""
    query = "SELECT grid FROM feeds WHERE started_ns NOT NULL ORDER BY started_ns"
    return [name for (name,) in workspace._database.query(query) if name in workspace.grid_titles()]


def stored_result(history: History, batch_id: int, row: int) -> dict[str, Any] | None:
    """A section's verdict under the history's study, if it has one."""
    for found in history.workspace._database.query(
        f"SELECT {', '.join(RESULT_COLUMNS)} FROM verdicts "
        "WHERE batch_id = ? AND fingerprint = ? AND row = ?",
        *(batch_id, history.study.fingerprint, row),
    ):
        return {name: np.nan if value is None else value for name, value in dict(found).items()}
    return None


def simulated_results(history: History, kind: str, rows: list[int]) -> list[dict[str, Any]]:
    """Each section's verdict. One on which the simulator breaks is `uncertain`, and holds up no other."""
    batch = history.opened(kind)
    try:
        return history.confirm(batch, np.array(rows)).loc[rows].to_dict("records")
    except (ArithmeticError, LookupError, ValueError, MemoryError) as error:
        if len(rows) > 1:
            return [simulated_results(history, kind, [row])[0] for row in rows]
        logging.getLogger(__name__).exception("A section could not be assessed")
        failed = unassessed("uncertain", [f"The simulator failed: {error}"]).assign(reason="numerical")
        history.workspace._verdicts.add(batch.id, history.study.fingerprint, np.array(rows), failed)
        return failed.to_dict("records")


def _invalid(problem: str) -> dict[str, Any]:
    return unassessed("invalid", [problem]).iloc[0].to_dict()


def _ends_in_a_measurement(table: Table, rows: Stamped) -> bool:
    """A remark or a name that is cut short changes no verdict, and a switch has one digit."""
    last = table.headers[-1]
    return last not in rows.scenarios.columns.ignored and not column_key(last).endswith(
        ("inservice", "scenario")
    )
