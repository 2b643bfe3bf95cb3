"""Playing a history back as if it were a feed. It adds no section, and has an alarm log of its own."""

from __future__ import annotations

import time
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

from tsa_engine.errors import InputError
from tsa_engine.grid.builtin import BUILT_IN
from tsa_engine.workspace.batches import HISTORIES
from tsa_engine.workspace.demo import DAYS, build_demo
from tsa_engine.workspace.live.alarms import Alarms
from tsa_engine.workspace.live.feed import Feed, Reading
from tsa_engine.workspace.live.results import simulated_results, stored_result
from tsa_engine.workspace.live.settings import SECOND_NS
from tsa_engine.workspace.workspace import point_id

SPEEDS = (0.2, 0.5, 1.0, 4.0)  # sections a second
_LEAD_IN = 8  # sections, at most, from the first one shown to the first alarm
_PROBES, _PROBING_S = 48, 3.0


@dataclass(frozen=True)
class Position:
    kind: str  # of the history
    batch_id: int
    row: int
    time_ns: int
    first_ns: int
    last_ns: int
    fingerprint: str | None  # of the study under which the alarms have seen this section
    playing: bool
    speed: float
    moved_ns: int  # when it last moved, by the server's clock


class Replay:
    """One for each grid, shared by every browser."""

    def __init__(self, feed: Feed) -> None:
        self._feed, self._history, self._database = feed, feed.history, feed.database
        self.alarms = Alarms(feed.database, feed.grid.name, "replay")

    def position(self) -> Position | None:
        for row in self._database.query(
            "SELECT kind, r.batch_id, row, r.time_ns, fingerprint, playing, speed, moved_ns, "
            "(SELECT min(time_ns) FROM sections WHERE batch_id = r.batch_id) AS first_ns, "
            "(SELECT max(time_ns) FROM sections WHERE batch_id = r.batch_id) AS last_ns "
            "FROM replays r JOIN batches b ON b.id = r.batch_id JOIN sections USING (batch_id, time_ns) "
            "WHERE r.layout = ?",
            self._feed.layout,
        ):
            return replace(Position(**row), playing=bool(row["playing"]))
        return None

    def reading(self) -> Reading:
        if at := self.position():
            result = stored_result(self._history, at.batch_id, at.row)
            return Reading(result, point_id(at.batch_id, at.row), at.time_ns)
        return Reading()

    def starts_by_itself(self) -> bool:
        """Only a built-in grid's demo does: another grid's verdicts may take minutes."""
        return self._feed.grid.name in BUILT_IN and not self._history.demo_is_removed()

    def start(self, kind: str, unless_started: bool = False) -> None:
        """Play a history, from shortly before its first trouble if that is soon found."""
        if kind == "demo" and not self._history.batch(kind):
            build_demo(self._history, DAYS["quick"])
        if not (batch := self._history.batch(kind)):
            raise InputError(f"The {kind} history of {self._feed.grid.name} has no sections to replay.")
        query = "SELECT row, time_ns FROM sections WHERE batch_id = ? ORDER BY time_ns LIMIT ?"
        probes = self._database.query(query, batch.id, _LEAD_IN * _PROBES)[::_LEAD_IN]
        start_ns, began_s = probes[0]["time_ns"], time.monotonic()
        for before, probe in pairwise(probes):
            result = (
                simulated_results(self._history, kind, [probe["row"]])[0]
                if self._feed.grid.name in BUILT_IN  # another grid's verdict may take minutes
                else stored_result(self._history, batch.id, probe["row"])
            )
            if result and result["verdict"] != "secure":
                start_ns = before["time_ns"]
                break
            if kind == "own" and time.monotonic() - began_s > _PROBING_S:
                break
        with self._database.transaction() as connection:
            if not (unless_started and self.position()):
                self.alarms.forget(connection)
                query = "REPLACE INTO replays VALUES (?, ?, ?, NULL, 1, ?, 0)"
                connection.execute(query, (self._feed.layout, batch.id, start_ns, SPEEDS[1]))

    def control(
        self, history: Any = None, playing: Any = None, speed: Any = None, time_ns: int | None = None
    ) -> None:
        """Change what is given. Seeking goes to the last section at or before `time_ns`, with no alarms."""
        if history not in (None, *HISTORIES):
            raise InputError(f"history must be one of: {', '.join(HISTORIES)}.")
        if playing is not None and not isinstance(playing, bool):
            raise InputError("playing must be true or false.")
        if speed is not None and not (type(speed) in (int, float) and 0.01 <= speed <= 10):
            raise InputError("speed must be from 0.01 to 10 sections a second.")
        at = self.position()
        if at is None or history not in (None, at.kind):
            self.start(history or self._history.usual_kind())
        elif playing and time_ns is None and at.time_ns == at.last_ns:
            time_ns = at.first_ns
        with self._database.transaction() as connection:
            connection.execute(
                "UPDATE replays SET playing = coalesce(?, playing), speed = coalesce(?, speed) "
                "WHERE layout = ?",
                (playing, speed, self._feed.layout),
            )
            if time_ns is not None and (at := self.position()):
                self.alarms.forget(connection)
                connection.execute(
                    "UPDATE replays SET fingerprint = NULL, time_ns = (SELECT max(time_ns) FROM sections "
                    "WHERE batch_id = ? AND time_ns <= ?) WHERE layout = ?",
                    (at.batch_id, max(time_ns, at.first_ns), self._feed.layout),
                )

    def step(self) -> bool:
        """Assess the section in view or, when it is due, the next. False if there was nothing to do."""
        at, now_ns = self.position(), self._feed.clock()
        if at is None:
            return False
        row, time_ns = at.row, at.time_ns
        is_next = at.fingerprint == self._feed.study.fingerprint
        if is_next:
            if not at.playing or 0 <= now_ns - at.moved_ns < SECOND_NS / at.speed:
                return False
            following = self._database.query(
                "SELECT row, time_ns FROM sections WHERE batch_id = ? AND time_ns > ? "
                "ORDER BY time_ns LIMIT 1",
                *(at.batch_id, at.time_ns),
            )
            if not following:
                self.control(playing=False)
                return True
            row, time_ns = following[0]
        (result,) = simulated_results(self._history, at.kind, [row])
        with self._database.transaction() as connection:
            if self.position() == at:  # else a user or another server has moved it meanwhile
                connection.execute(
                    "UPDATE replays SET time_ns = ?, fingerprint = ?, moved_ns = ? WHERE layout = ?",
                    (time_ns, self._feed.study.fingerprint, now_ns, self._feed.layout),
                )
                self.alarms.follow(
                    *(connection, result, point_id(at.batch_id, row), time_ns),
                    settings=self._feed.settings,
                    marginal_s=self._feed.study.settings.marginal_s,
                    may_clear=is_next,
                )
        return True

    def time_before(self, at: Position, sections: int) -> int:
        """The time so many sections back, or that of the first."""
        query = (
            "SELECT time_ns FROM sections WHERE batch_id = ? AND time_ns < ? ORDER BY time_ns DESC LIMIT ?"
        )
        rows = self._database.query(query, at.batch_id, at.time_ns, sections)
        return rows[-1][0] if rows else at.time_ns

    def fill_trend(self, sections: int) -> bool:
        """Assess a few of the sections that lead up to the one in view. False if none lacks a verdict."""
        if not (at := self.position()) or self._feed.grid.name not in BUILT_IN:
            return False
        unassessed = (
            "SELECT row FROM (SELECT row FROM sections WHERE batch_id = ?1 AND time_ns < ?2 "
            "ORDER BY time_ns DESC LIMIT ?3) s WHERE NOT EXISTS "
            "(SELECT 1 FROM verdicts WHERE batch_id = ?1 AND fingerprint = ?4 AND row = s.row) LIMIT 4"
        )
        rows = self._database.query(
            unassessed, at.batch_id, at.time_ns, sections, self._feed.study.fingerprint
        )
        return bool(rows and simulated_results(self._history, at.kind, [row for (row,) in rows]))
