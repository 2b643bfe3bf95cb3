"""Look-ahead: a forecast or an outage plan, assessed as any upload is, and read from now onwards."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import tzinfo

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.errors import InputError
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
        return (
            " ".join(parts)
            or f"Secure at every forecast time to {clock_text(self.rows.time_ns.iloc[-1], zone)}."
        )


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
    try:
        batch = feed.workspace.upload(feed.grid, content, name)
    except DuplicateBatchError as error:
        batch = error.batch
    blob = np.array(times_ns, "<i8").tobytes()
    feed.database.query("REPLACE INTO forecasts VALUES (?, ?, ?)", feed.layout, batch.id, blob)
    feed.workspace.assess(batch)
    return batch


def drop_forecast(feed: Feed) -> None:
    """Its table stays among the operating points."""
    feed.database.query("DELETE FROM forecasts WHERE layout = ?", feed.layout)


def outlook(feed: Feed, from_ns: int) -> Outlook | None:
    for batch_id, blob in feed.database.query(
        "SELECT batch_id, times FROM forecasts WHERE layout = ?", feed.layout
    ):
        batch = feed.workspace.batches.get(feed.grid, batch_id)
        job = feed.workspace.assessment(batch)
        results = feed.workspace.results(feed.study, batch_id).assign(time_ns=np.frombuffer(blob, "<i8"))
        rows = results[results["time_ns"] >= from_ns].sort_values("time_ns", kind="stable")
        rows = rows.assign(point_id=[point_id(batch_id, row) for row in rows.index])
        return Outlook(batch, rows, job is None or job.state in ("cancelled", "failed"))
    return None
