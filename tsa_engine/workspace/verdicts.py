"""Stored verdicts. Each is filed under the fingerprint of the study that gave it, and found only by it."""

from __future__ import annotations

import threading
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd

from tsa_engine.assessment.estimates import is_estimate
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.workspace.batches import StoredBatch
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.estimates import estimate_files

PENDING = "pending"
"""The verdict shown for a row that has none yet."""

_NUMBERS = ("cct_s", "margin_s", "slack_mw")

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
        """The rows that have no verdict, in order."""
        stored = self._database.query(
            "SELECT row FROM verdicts WHERE batch_id = ? AND fingerprint = ?", batch.id, fingerprint
        )
        return np.setdiff1d(np.arange(batch.size), [row for (row,) in stored])

    def table(self, batch: StoredBatch, fingerprint: str, estimates: bool = False) -> pd.DataFrame:
        """Every row of the batch, labels and then verdict columns. Only new arrivals are read from disk.

        With `estimates`, a row that is still pending shows the model's estimate, if it has one.
        """
        with self._guard:
            view = self._view(batch, fingerprint, estimates)
            arrivals = self._database.query(
                f"SELECT arrival, row, {', '.join(RESULT_COLUMNS)} FROM verdicts "
                "WHERE batch_id = ? AND fingerprint = ? AND arrival > ? AND +row < ? ORDER BY arrival",
                *(batch.id, fingerprint, view.last_arrival, batch.size),  # a history may have grown since
            )
            if arrivals:
                order, rows, *columns = zip(*arrivals, strict=True)
                view.last_arrival = order[-1]
                for name, values in zip(RESULT_COLUMNS, columns, strict=True):
                    view.columns[name][list(rows)] = values
            if estimates:
                view.fill_pending(estimate_files(batch, fingerprint))
            return view.labels.assign(**view.columns)


class _View:
    def __init__(self, batch: StoredBatch, _fingerprint: str, _estimates: bool) -> None:
        self.labels = batch.labels()
        self.last_arrival = 0
        self.columns = {
            name: np.full(batch.size, np.nan) if name in _NUMBERS else np.full(batch.size, "", object)
            for name in RESULT_COLUMNS
        }
        self.columns["verdict"][:] = PENDING
        self._read: set[Path] = set()

    def fill_pending(self, files: list[Path]) -> None:
        for path in set(files) - self._read:
            table = pd.read_parquet(path)
            table = table[self.columns["verdict"][table["row"]] == PENDING]
            for name in RESULT_COLUMNS:
                self.columns[name][table["row"]] = table[name]
            self._read.add(path)
