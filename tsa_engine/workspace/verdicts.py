"""Stored verdicts. Each is filed under the fingerprint of the study that gave it, and found only by it."""

from __future__ import annotations

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_engine.assessment.estimates import is_estimate
from tsa_engine.assessment.verdicts import NUMBER_COLUMNS, PENDING
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.workspace.batches import HistoryBatch, StoredBatch
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.estimates import estimate_files

SEVERITY = ("insecure", "no_solution", "uncertain", "marginal", "secure", "invalid", PENDING)
"""Verdicts from the worst to the best, and then the two that say nothing about the grid."""


def severity(verdicts: pd.Series) -> pd.Series:
    return verdicts.map({verdict: rank for rank, verdict in enumerate(SEVERITY)})


def unconfirmed(results: pd.DataFrame) -> pd.Series:
    """The rows that the simulator has yet to judge."""
    return (results["verdict"] == PENDING) | is_estimate(results)


def worst_row(results: pd.DataFrame) -> int | None:
    """Of the rows with the worst verdict, the one with the least margin."""
    ranks = severity(results["verdict"])
    if ranks.min() > SEVERITY.index("secure"):
        return None
    return int(results["margin_s"][ranks == ranks.min()].fillna(np.inf).idxmin())


class Verdicts:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._guard = threading.Lock()
        self._view = lru_cache(maxsize=4)(_View)

    def add(self, batch_id: int, fingerprint: str, rows: np.ndarray, verdicts: pd.DataFrame) -> None:
        """Store a chunk, whole or not at all. A row that is stored again replaces its earlier verdict."""
        values = verdicts[list(RESULT_COLUMNS)].itertuples(index=False)
        with self._database.transaction() as connection:
            connection.executemany(
                f"REPLACE INTO verdicts (batch_id, fingerprint, row, {', '.join(RESULT_COLUMNS)}) "
                f"VALUES (?, ?, ?{', ?' * len(RESULT_COLUMNS)})",
                (
                    (batch_id, fingerprint, row, *rest)
                    for row, rest in zip(rows.tolist(), values, strict=True)
                ),
            )

    def missing(self, batch: StoredBatch, fingerprint: str) -> np.ndarray:
        """The rows that have no verdict, in order, less those that the live feed is about to assess."""
        stored = self._database.query(
            "SELECT row FROM verdicts WHERE batch_id = ?1 AND fingerprint = ?2 "
            "UNION ALL SELECT row FROM arrivals WHERE batch_id = ?1 AND waiting",
            *(batch.id, fingerprint),
        )
        return np.setdiff1d(np.arange(batch.size), [row for (row,) in stored])

    def table(self, batch: StoredBatch, fingerprint: str, estimates: bool = False) -> pd.DataFrame:
        """Every row of the batch, labels and then verdict columns. Only new arrivals are read from disk.

        With `estimates`, a row that is still pending shows the model's estimate, if it has one.
        """
        with self._guard:
            view = self._view(batch.folder, fingerprint, estimates)
            arrivals = self._database.query(
                f"SELECT arrival, row, {', '.join(RESULT_COLUMNS)} FROM verdicts "
                "WHERE batch_id = ? AND fingerprint = ? AND arrival > ? ORDER BY arrival",
                *(batch.id, fingerprint, view.last_arrival),
            )
            # Read after the verdicts, since a history may have grown past `batch`.
            if not len(view.labels) or isinstance(batch, HistoryBatch):
                view.extend(self._labels(batch, len(view.labels)))
            if arrivals:
                order, rows, *columns = zip(*arrivals, strict=True)
                view.last_arrival = order[-1]
                for name, values in zip(RESULT_COLUMNS, columns, strict=True):
                    view.columns[name][list(rows)] = values
            if estimates:
                view.fill_pending(estimate_files(batch, fingerprint))
            return view.labels.assign(**view.columns).iloc[: batch.size]

    def _labels(self, batch: StoredBatch, start: int) -> pd.DataFrame:
        if not isinstance(batch, HistoryBatch):
            return batch.labels()
        query = "SELECT name, time_ns FROM sections WHERE batch_id = ? AND row >= ? ORDER BY row"
        rows = self._database.query(query, batch.id, start)
        times = np.array([time_ns for _, time_ns in rows], "datetime64[ns]")
        return pd.DataFrame({"scenario": np.array([name for name, _ in rows], object), "time": times})


class _View:
    def __init__(self, _folder: Path, _fingerprint: str, _estimates: bool) -> None:
        self.labels = pd.DataFrame()
        self.last_arrival = 0
        self.columns = {
            name: np.empty(0, float if name in NUMBER_COLUMNS else object) for name in RESULT_COLUMNS
        }
        self._read: set[Path] = set()

    def extend(self, labels: pd.DataFrame) -> None:
        """Append rows that have no verdict yet."""
        if not len(self.labels):
            self.labels = labels
        elif len(labels):
            self.labels = pd.concat([self.labels, labels], ignore_index=True)
        for name, values in self.columns.items():
            blank = np.nan if name in NUMBER_COLUMNS else PENDING if name == "verdict" else ""
            self.columns[name] = np.concatenate([values, np.full(len(labels), blank, values.dtype)])

    def fill_pending(self, files: list[Path]) -> None:
        for path in set(files) - self._read:
            table = pd.read_parquet(path)
            table = table[self.columns["verdict"][table["row"]] == PENDING]
            for name in RESULT_COLUMNS:
                self.columns[name][table["row"]] = table[name]
            self._read.add(path)
