"""Stored verdicts. Each is filed under the fingerprint of the study that gave it, and found only by it."""

from __future__ import annotations

import threading
from functools import lru_cache

import numpy as np
import pandas as pd

from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.workspace.batches import StoredBatch
from tsa_engine.workspace.database import Database

PENDING = "pending"
"""The verdict shown for a row that has none yet."""

_NUMBERS = ("cct_s", "margin_s", "slack_mw")

SEVERITY = ("insecure", "no_solution", "uncertain", "marginal", "secure", "invalid", PENDING)
"""Verdicts from the worst to the best, and then the two that say nothing about the grid."""


def severity(verdicts: pd.Series) -> pd.Series:
    return verdicts.map({verdict: rank for rank, verdict in enumerate(SEVERITY)})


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

    def table(self, batch: StoredBatch, fingerprint: str) -> pd.DataFrame:
        """Every row of the batch, labels and then verdict columns. Only new arrivals are read from disk."""
        with self._guard:
            view = self._view(batch, fingerprint)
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
            return view.labels.assign(**view.columns)


class _View:
    def __init__(self, batch: StoredBatch, _fingerprint: str) -> None:
        self.labels = batch.labels()
        self.last_arrival = 0
        self.columns = {
            name: np.full(batch.size, np.nan) if name in _NUMBERS else np.full(batch.size, "", object)
            for name in RESULT_COLUMNS
        }
        self.columns["verdict"][:] = PENDING
