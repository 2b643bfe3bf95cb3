"""Look-ahead: a forecast or an outage plan, assessed as any upload is, and read from now onwards.

What the feed gives and the forecast does not is taken from the newest section, and again after any switching.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.batches import DuplicateBatchError, StoredBatch
from tsa_engine.workspace.live.feed import Feed
from tsa_engine.workspace.live.settings import clock_text
from tsa_engine.workspace.live.stamped import file_table, stamped
from tsa_engine.workspace.workspace import point_id


@dataclass(frozen=True, eq=False)
class Outlook:
    batch: StoredBatch
    rows: pd.DataFrame  # those still to come, by time: `time_ns`, `point_id` and the simulator's verdict
    stopped: bool  # whether the job that simulates them was cancelled or has failed
    start_ns: int | None  # the time of the section that fills in what the forecast leaves out

    @property
    def pending(self) -> int:
        return int((self.rows["verdict"] == PENDING).sum())

    def first(self, *verdicts: str) -> pd.Series | None:
        found = self.rows[self.rows["verdict"].isin(verdicts)]
        return found.iloc[0] if len(found) else None

    def text(self, zone: tzinfo) -> str:
        """What lies ahead. It says "secure" only when every row has been simulated and is so."""
        if self.rows.empty:
            return "The forecast has run out."
        insecure = self.first("insecure")
        other = self.first("marginal", "uncertain", "no_solution", "invalid")
        if insecure is not None and other is not None and other.time_ns > insecure.time_ns:
            other = None
        parts = [
            f"First {row.verdict.replace('_', ' ')} at {clock_text(row.time_ns, zone)}: "
            + (f"{row.deciding_contingency}." if row.deciding_contingency else row.message)
            for row in (insecure, other)
            if row is not None
        ]
        if self.pending:
            state = "were not simulated: upload it again" if self.stopped else "are still being simulated"
            parts.append(f"{self.pending:,} of {len(self.rows):,} times {state}.")
        parts = parts or [f"Secure at every forecast time to {clock_text(self.rows.time_ns.iloc[-1], zone)}."]
        if self.start_ns is not None:
            parts.append(f"What the forecast leaves out is as at {clock_text(self.start_ns, zone)}.")
        return " ".join(parts)


def set_forecast(feed: Feed, content: bytes, name: str) -> StoredBatch:
    """Put a scenario table with times in place of the grid's forecast, and have it simulated."""
    rows = stamped(feed.grid, file_table(feed.grid, content, name), feed.settings.tzinfo, feed.clock())
    times_ns = [time_ns for time_ns in rows.times_ns if time_ns is not None]
    if len(times_ns) < len(rows.times_ns):
        problem = rows.problems[rows.times_ns.index(None)]
        raise InputError(f"Every row of a forecast needs its time. {problem}")
    if feed.started and max(times_ns) < feed.clock():
        end = clock_text(max(times_ns), feed.settings.tzinfo)
        raise InputError(f"{name} ends at {end}, which is past. The forecast in use is unchanged.")
    start = _start(feed, rows.scenarios.columns.used)
    batch = _upload(feed, content, name, start)
    feed.database.query(
        "REPLACE INTO forecasts VALUES (?, ?, ?, ?, ?)",
        *(feed.layout, batch.id, np.array(times_ns, "<i8").tobytes(), *_marks(start)),
    )
    feed.workspace.assess(batch)
    return batch


def renew_forecast(feed: Feed) -> bool:
    """Read the forecast again if a line or a unit has been switched since it was. False if not."""
    for stored in feed.database.query("SELECT * FROM forecasts WHERE layout = ?", feed.layout):
        old = feed.workspace.batches.get(feed.grid, stored["batch_id"])
        start = _start(feed, old.columns["used"])
        has_run_out = np.frombuffer(stored["times"], "<i8").max() < feed.clock()
        if start is None or start.switching == stored["switching"] or has_run_out:
            return False
        batch = _upload(feed, old.original(), old.name, start)
        if feed.database.query(  # unless a user has changed the forecast meanwhile
            "UPDATE forecasts SET batch_id = ?, start_ns = ?, switching = ? WHERE batch_id = ? RETURNING 1",
            *(batch.id, *_marks(start), old.id),
        ):
            feed.workspace.assess(batch)
            if stored["start_ns"] is not None and batch.id != old.id:
                feed.workspace.delete(old)
            return True
    return False


@dataclass(frozen=True, eq=False)
class _Start:
    time_ns: int
    point: OperatingPoints

    @property
    def switching(self) -> bytes:
        return np.packbits(np.hstack([self.point.unit_on, self.point.branch_on])).tobytes()


def _start(feed: Feed, used: Collection[str]) -> _Start | None:
    """The newest section, unless the forecast has every column that the feed has."""
    if set(feed.columns) - set(used):
        for time_ns, batch_id, row in feed.database.query(
            "SELECT time_ns, batch_id, row FROM arrivals WHERE layout = ? AND problem = '' "
            "ORDER BY time_ns DESC LIMIT 1",
            feed.layout,
        ):
            return _Start(time_ns, feed.workspace.batches.get(feed.grid, batch_id).points(row, row + 1))
    return None


def _marks(start: _Start | None) -> tuple[int | None, bytes | None]:
    return (start.time_ns, start.switching) if start else (None, None)


def _upload(feed: Feed, content: bytes, name: str, start: _Start | None) -> StoredBatch:
    try:
        return feed.workspace.upload(feed.grid, content, name, start.point if start else None)
    except DuplicateBatchError as error:
        return error.batch


def drop_forecast(feed: Feed) -> None:
    """Its table stays among the operating points."""
    feed.database.query("DELETE FROM forecasts WHERE layout = ?", feed.layout)


def outlook(feed: Feed, from_ns: int) -> Outlook | None:
    for batch_id, blob, start_ns in feed.database.query(
        "SELECT batch_id, times, start_ns FROM forecasts WHERE layout = ?", feed.layout
    ):
        batch = feed.workspace.batches.get(feed.grid, batch_id)
        job = feed.workspace.assessment(batch)
        results = feed.workspace.results(feed.study, batch_id).assign(time_ns=np.frombuffer(blob, "<i8"))
        rows = results[results["time_ns"] >= from_ns].sort_values("time_ns", kind="stable")
        rows = rows.assign(point_id=[point_id(batch_id, row) for row in rows.index])
        return Outlook(batch, rows, job is None or job.state in ("cancelled", "failed"), start_ns)
    return None
