"""A grid's real feed: assessing what its `Intake` stores, and saying what is current.

All of its state is in the workspace, and each step is one transaction, so any process may write or read it.
"""

from __future__ import annotations

import sqlite3
import statistics
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

from tsa_engine.errors import InputError
from tsa_engine.workspace.batches import HistoryBatch
from tsa_engine.workspace.live.intake import Intake
from tsa_engine.workspace.live.results import invalid_result, is_failure, simulated_results, stored_result
from tsa_engine.workspace.live.settings import SECOND_NS, clock_text, span_text
from tsa_engine.workspace.live.zones import utc_ns
from tsa_engine.workspace.workspace import Workspace, point_id

_FIRST_STALE_S, _LEAST_STALE_S, _MOST_STALE_S = 300, 30, 2400
_FAULTS_A_CATCH_UP = 600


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


class Feed(Intake):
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
            result = invalid_result(state["problem"])
        # A server's clock that has been set back makes data old, never young.
        age_s = abs(self.clock() - since_ns) / SECOND_NS
        return Reading(result, section_id, state["time_ns"], age_s, self._stale_s(), self.waiting())

    def moment_of(self, batch: HistoryBatch, row: int) -> int:
        """A section's time in UTC: as it arrived, or else as the grid's clock gives it."""
        query = "SELECT time_ns FROM arrivals WHERE batch_id = ? AND row = ?"
        for (time_ns,) in self.database.query(query, batch.id, row):
            return time_ns
        return utc_ns(int(batch.time(row).astype("int64")), self.settings.tzinfo)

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
        shown = self._shown()
        arrivals = self._waiting("time_ns < ?", shown["time_ns"], self._few) if shown else []
        if arrivals:
            self._judge(arrivals)
        return bool(arrivals)

    def retry_failed(self) -> bool:
        """Assess again a few sections on which the simulator broke, in turn. False if none is mended."""
        batch = self.history.batch("own")
        arrivals = self.database.query(
            "SELECT a.* FROM verdicts v INDEXED BY verdicts_failed JOIN arrivals a USING (batch_id, row) "
            "WHERE v.batch_id = ? AND fingerprint = ? AND verdict = 'uncertain' AND decided_by = '' "
            "ORDER BY arrival LIMIT ?",
            *(batch and batch.id, self.study.fingerprint, self._few),
        )
        results = self._results(arrivals) if arrivals else []
        mended = [
            arrival for arrival, result in zip(arrivals, results, strict=True) if not is_failure(result)
        ]
        if mended:
            self._judge(mended, is_retry=True)
        return bool(mended)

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

    @property
    def _few(self) -> int:
        return max(_FAULTS_A_CATCH_UP // max(len(self.study.contingencies), 1), 1)

    def _results(self, arrivals: list[sqlite3.Row]) -> list[dict[str, Any]]:
        return simulated_results(self.history, "own", [arrival["row"] for arrival in arrivals])

    def _judge(self, arrivals: list[sqlite3.Row], is_retry: bool = False) -> None:
        results = self._results(arrivals)
        stale_ns, zone = self._stale_s() * SECOND_NS, self.settings.tzinfo
        with self.database.transaction() as connection:
            for arrival, result in zip(arrivals, results, strict=True):
                query = "UPDATE arrivals SET waiting = 0 WHERE id = ? AND waiting"
                is_first = connection.execute(query, [arrival["id"]]).rowcount > 0
                shown, section_id = self._shown(), point_id(arrival["batch_id"], arrival["row"])
                if shown and arrival["time_ns"] < shown["time_ns"]:
                    if is_first or is_retry:
                        message = f"{clock_text(arrival['time_ns'], zone)}. {result['message']}"
                        self.alarms.late(connection, result["verdict"], message, section_id, self.clock())
                    continue
                # Bad data stays on display until a section that is neither older nor received earlier.
                connection.execute(
                    "UPDATE feeds SET unread = NULL WHERE grid = ? AND unread < ? "
                    "AND (SELECT coalesce(time_ns <= ?, 1) FROM arrivals WHERE id = unread)",
                    (self.grid.name, arrival["id"], arrival["time_ns"]),
                )
                state = self._set(connection, shown=arrival["id"], fingerprint=self.study.fingerprint)
                is_fresh = self.clock() - arrival["time_ns"] <= stale_ns
                may_clear = is_first and is_fresh and not state["unread"]
                self._follow(connection, result, section_id, may_clear)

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


def started_feeds(workspace: Workspace) -> list[str]:
    """The grids that have real data, by when it began."""
    query = "SELECT grid FROM feeds WHERE started_ns NOT NULL ORDER BY started_ns"
    return [name for (name,) in workspace.database.query(query) if name in workspace.grid_titles()]
