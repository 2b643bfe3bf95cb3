"""A grid's two histories of time-stamped sections: the user's own, and the simulated demo.

Each is one batch that grows at its end. So a section has a point id, and its verdict is stored, found by
fingerprint and simulated like that of any other point. Times are those on the grid's own clock.
"""

from __future__ import annotations

import json
import sqlite3
import uuid
from collections.abc import Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_engine.assessment.verdicts import NUMBER_COLUMNS, assess_in_parts
from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import RESULT_COLUMNS, ColumnReport, scenarios_from_table
from tsa_engine.formats.tickets import read_tickets
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.batches import HISTORIES, HistoryBatch, layout_of
from tsa_engine.workspace.live.stamped import file_table, written
from tsa_engine.workspace.live.state import FeedState
from tsa_engine.workspace.live.zones import wall_times
from tsa_engine.workspace.tickets import NEARBY, Tickets
from tsa_engine.workspace.workspace import Workspace, point_id

TITLES = {"own": "Own history", "demo": "Demo history (simulated)"}
_IN_LIST = "IN (SELECT value FROM json_each(?))"


@dataclass(frozen=True)
class Imported:
    added: int
    repeated: int  # were there already
    refused: list[str]  # why, for each other row
    columns: ColumnReport = field(default=ColumnReport((), (), ()))


@dataclass(frozen=True)
class Summary:
    sections: int
    simulated: int  # sections whose verdict the simulator has given
    verdicts: dict[str, int]  # counts of those
    tickets: int
    first: pd.Timestamp  # NaT if there is no section
    last: pd.Timestamp


class History:
    """`kind` is `own` or `demo` throughout."""

    def __init__(self, study: Study, workspace: Workspace | None = None) -> None:
        self.study, self.grid = study, study.grid
        self.workspace = workspace or Workspace.open()
        self._database = self.workspace.database
        self.tickets = Tickets(self._database, study)

    def batch(self, kind: str) -> HistoryBatch | None:
        """None while that history has no section."""
        if kind not in HISTORIES:
            raise InputError(f"There is no history {kind!r}. Choose one of: {', '.join(HISTORIES)}.")
        batch = self.workspace.batches.history(self.grid, kind)
        return batch if batch and batch.size else None

    def usual_kind(self) -> str:
        """Simulated sections stand in only for users who have none of their own."""
        return "own" if self.batch("own") else "demo"

    def summary(self, kind: str) -> Summary:
        batch = self.batch(kind)
        batch_id = batch and batch.id
        counts = self._database.query(
            "SELECT verdict, count(*) FROM verdicts "
            "WHERE batch_id = ? AND fingerprint = ? AND decided_by = 'simulation' GROUP BY verdict",
            *(batch_id, self.study.fingerprint),
        )
        first, last = (
            pd.Timestamp(self._database.query(query, batch_id)[0][0])
            for query in (f"SELECT {end}(time_ns) FROM sections WHERE batch_id = ?" for end in ("min", "max"))
        )
        verdicts = {row[0]: row[1] for row in counts}
        size = batch.size if batch else 0
        return Summary(size, sum(verdicts.values()), verdicts, self.tickets.count(kind), first, last)

    def section_near(self, kind: str, time: pd.Timestamp) -> str | None:
        """The point id of the section nearest to a ticket's time, if any shows that ticket."""
        batch, reach_ns = self.batch(kind), pd.Timedelta(NEARBY).value
        rows = self._database.query(
            "SELECT batch_id, row FROM sections WHERE batch_id = ? AND time_ns BETWEEN ? AND ? "
            "ORDER BY abs(time_ns - ?) LIMIT 1",
            *(batch and batch.id, time.value - reach_ns, time.value + reach_ns, time.value),
        )
        return point_id(*rows[0]) if rows else None

    def section(self, section_id: str) -> tuple[HistoryBatch, int]:
        """The history that holds a point id, and the row."""
        point = self.workspace.point(self.grid, section_id)
        batch = point.batch_id and self.workspace.batches.get(self.grid, point.batch_id)
        if not isinstance(batch, HistoryBatch):
            raise InputError(f"Operating point “{section_id}” is no section of a history.")
        return batch, point.row

    # Adding and removing

    def add(self, kind: str, times: np.ndarray, points: OperatingPoints, names: list[str]) -> Imported:
        """Store, all or none, the sections at times that have none. No stored section is ever changed."""
        batch = self.opened(kind)
        with self._database.transaction() as connection:
            rows, is_new, same = self.store(connection, batch, times, points, names)
        in_file = np.isin(rows, rows[is_new])
        refused = [
            f"{time_text(times[row])}: "
            + ("an earlier row gives" if in_file[row] else "the history already has")
            + " a different section at this time, which is kept."
            for row in sorted(np.flatnonzero(~same), key=lambda row: times[row])
        ]
        return Imported(int(is_new.sum()), int((same & ~is_new).sum()), refused)

    def opened(self, kind: str) -> HistoryBatch:
        """The history's batch, made if there is none."""
        if batch := self.workspace.batches.history(self.grid, kind):
            return batch
        self._database.query(
            "INSERT INTO batches (grid, layout, kind, name, size, digest, folder, columns, created_at) "
            "VALUES (?, ?, ?, ?, 0, ?, ?, '{}', ?) ON CONFLICT DO NOTHING",
            *(self.grid.name, layout_of(self.grid), kind, TITLES[kind], kind, uuid.uuid4().hex),
            datetime.now(UTC).isoformat(),
        )
        batch = self.workspace.batches.history(self.grid, kind)
        assert batch
        batch.folder.mkdir(exist_ok=True)  # for its model estimates
        return batch

    def store(
        self,
        connection: sqlite3.Connection,
        batch: HistoryBatch,
        times: np.ndarray,
        points: OperatingPoints,
        names: list[str],
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """`add`, within a transaction. For each section: the row at its time, is it new, is it the same."""
        stamps, blobs = times.astype("datetime64[ns]").astype(np.int64).tolist(), batch.pack(points)
        query = f"SELECT time_ns, row, point FROM sections WHERE batch_id = ? AND time_ns {_IN_LIST}"
        held = {stamp: rest for stamp, *rest in connection.execute(query, (batch.id, json.dumps(stamps)))}
        (size,) = connection.execute("SELECT size FROM batches WHERE id = ?", [batch.id]).fetchone()
        new: list[int] = []
        for row in np.argsort(stamps, kind="stable").tolist():
            if stamps[row] not in held:
                held[stamps[row]] = [size + len(new), blobs[row]]
                new.append(row)
        connection.executemany(
            "INSERT INTO sections VALUES (?, ?, ?, ?, ?)",
            ((batch.id, size + k, stamps[row], names[row], blobs[row]) for k, row in enumerate(new)),
        )
        connection.execute("UPDATE batches SET size = ? WHERE id = ?", (size + len(new), batch.id))
        is_new = np.isin(np.arange(len(stamps)), new)
        same, again = is_new.copy(), np.flatnonzero(~is_new)
        same[again] = same_points(points[again], batch.unpack([held[stamps[row]][1] for row in again]))
        return np.array([held[stamp][0] for stamp in stamps], int), is_new, same

    def import_sections(self, source: bytes | Path | str, name: str | None = None) -> Imported:
        """Add a scenario table with a `time` column to the user's own history. Verdicts come later."""
        table = file_table(self.grid, source, name)
        scenarios = scenarios_from_table(self.grid, table)
        labels, problems = scenarios.labels, scenarios.problems.copy()
        if "time" not in labels:
            raise InputError(
                "Sections need a column called time, with a date and time such as 2024-12-31 18:00."
            )
        for row in np.flatnonzero(labels["time"].isna() & (problems == "")):
            problems[row] = f"Section {labels['scenario'][row]} has no time."
        good, names = problems == "", labels["scenario"].to_numpy().copy()
        times = self._on_the_clock(labels["time"].to_numpy(), written(table, "time"))
        for row in np.flatnonzero(good & (times != labels["time"]) & (written(table, "scenario") == "")):
            names[row] = time_text(times[row])
        done = self.add("own", times[good], scenarios.points[good], list(names[good]))
        return Imported(
            done.added, done.repeated, [*filter(None, problems), *done.refused], scenarios.columns
        )

    def import_tickets(self, source: bytes | Path | str, name: str | None = None) -> Imported:
        """Add a table of tickets to the user's own history, before or after their sections."""
        table = read_tickets(source, name)
        times = self._on_the_clock(table.tickets["time"].to_numpy(), table.tickets["written"])
        added = self.tickets.add("own", table.tickets.assign(time=times), "imported")
        columns = ColumnReport((), (), tuple(table.ignored))
        return Imported(added, len(table.tickets) - added, table.problems, columns)

    def _on_the_clock(self, times: np.ndarray, texts: Iterable[str]) -> np.ndarray:
        return wall_times(times, texts, FeedState(self._database, self.grid.name).settings.tzinfo)

    def write_ticket(self, section_id: str, risk: str = "", measures: str = "", text: str = "") -> bool:
        """False if that section has this very ticket already."""
        batch, row = self.section(section_id)
        return self.tickets.write(batch.kind, batch.time(row), risk, measures, text)

    def remove(self, kind: str) -> None:
        """Delete a history's sections and verdicts. People's tickets stay. A removed demo stays away."""
        if kind == "demo":
            with self._database.transaction() as connection:
                connection.execute("INSERT OR IGNORE INTO removed_demos VALUES (?)", [layout_of(self.grid)])
                self.tickets.forget_simulated(connection)
        if batch := self.batch(kind):
            self.workspace.delete(batch)

    def demo_is_removed(self) -> bool:
        return bool(
            self._database.query("SELECT 1 FROM removed_demos WHERE layout = ?", layout_of(self.grid))
        )

    def allow_demo(self) -> None:
        self._database.query("DELETE FROM removed_demos WHERE layout = ?", layout_of(self.grid))

    # Verdicts

    def keep_assessed(self) -> None:
        """Have the user's sections that lack a verdict assessed in the background."""
        if (batch := self.batch("own")) and not (
            (job := self.workspace.assessment(batch)) and job.state != "done"
        ):
            query = (
                "SELECT (SELECT count(*) FROM verdicts WHERE batch_id = ?1 AND fingerprint = ?2) + "
                "(SELECT count(*) FROM arrivals WHERE batch_id = ?1 AND waiting)"
            )
            if self._database.query(query, batch.id, self.study.fingerprint)[0][0] < batch.size:
                self.workspace.assess(batch)

    def confirm(self, batch: HistoryBatch, rows: np.ndarray, progress: Progress = quiet) -> pd.DataFrame:
        """The simulator's verdicts, indexed by row. Rows that have none yet are simulated here and now."""
        self._simulate_missing(batch, np.unique(rows), progress)
        found = self._simulated(batch, rows, "row", *RESULT_COLUMNS)
        table = pd.DataFrame([row[1:] for row in found], [row[0] for row in found], list(RESULT_COLUMNS))
        for name in NUMBER_COLUMNS:
            table[name] = table[name].astype(float)
        return table

    def confirm_all(self, kind: str, progress: Progress = quiet) -> None:
        """Simulate every section that has no verdict from the simulator."""
        if batch := self.batch(kind):
            self._simulate_missing(batch, np.arange(batch.size), progress)

    def _simulate_missing(self, batch: HistoryBatch, rows: np.ndarray, progress: Progress) -> None:
        missing = np.setdiff1d(rows, [row for (row,) in self._simulated(batch, rows, "row")])
        done = len(rows) - len(missing)
        for verdicts in assess_in_parts(self.study, missing, batch.take):
            self.workspace.verdict_store.add(
                batch.id, self.study.fingerprint, verdicts.index.to_numpy(), verdicts
            )
            done += len(verdicts)
            progress(done, len(rows), "Simulating sections")

    def _simulated(self, batch: HistoryBatch, rows: np.ndarray, *columns: str) -> list[sqlite3.Row]:
        return self._database.query(
            f"SELECT {', '.join(columns)} FROM verdicts "
            f"WHERE batch_id = ? AND fingerprint = ? AND row {_IN_LIST} AND decided_by = 'simulation'",
            *(batch.id, self.study.fingerprint, json.dumps(rows.tolist())),
        )


def time_text(time: np.datetime64 | pd.Timestamp) -> str:
    """2024-12-31 18:00, with the seconds if there are any."""
    return pd.Timestamp(time).strftime("%Y-%m-%d %H:%M:%S").removesuffix(":00")


def same_points(one: OperatingPoints, other: OperatingPoints) -> np.ndarray:
    """Row by row. A trip through a spreadsheet changes the last digits."""
    pairs = zip(vars(one).values(), vars(other).values(), strict=True)
    return np.asarray(np.hstack([np.isclose(a, b, rtol=1e-7, atol=1e-6) for a, b in pairs]).all(axis=1))
