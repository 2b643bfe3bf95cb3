"""A history's vectors and verdict words in memory, kept level with what the workspace holds."""

from __future__ import annotations

import threading
from functools import lru_cache

import numpy as np

from tsa_engine.assessment.similar import Encoder, Entries
from tsa_engine.assessment.verdicts import PENDING
from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.simulation.study import Study
from tsa_engine.workspace.batches import HistoryBatch
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.verdicts import SEVERITY

BLOCK_ROWS = 1024  # whole blocks are stored; the rest is quick to encode again
_ARRIVALS_A_READ = 50_000
_CODES = {verdict: code for code, verdict in enumerate(SEVERITY)}


class SectionIndex:
    """Belongs to one version of the encoder, and reads no vector that another has written."""

    def __init__(self, database: Database, batch_id: int, version_id: str) -> None:
        self._database, self._key = database, (batch_id, version_id)
        self._guard = threading.Lock()
        self._entries: Entries | None = None
        self._codes, self._last_arrival = np.empty(0, np.int8), 0

    def entries(
        self, study: Study, batch: HistoryBatch, encoder: Encoder, progress: Progress = quiet
    ) -> Entries:
        """One for each section of `batch`."""

        def encode(start: int, stop: int) -> Entries:
            return Entries.of(encoder, study.grid, batch.points(start, stop), batch.times(start, stop))

        with self._guard:
            parts = [self._entries or encode(0, 1)]
            done = len(parts[0])
            record = np.dtype([(name, a.dtype, a.shape[1:]) for name, a in vars(parts[0][:1]).items()])
            while done < batch.size:
                progress(done, batch.size, "Encoding sections")
                start = done - done % BLOCK_ROWS
                if start + BLOCK_ROWS > batch.size:
                    parts.append(encode(done, batch.size))
                else:
                    block = self._read(start, record) or self._write(
                        start, record, encode(start, start + BLOCK_ROWS)
                    )
                    parts.append(block[done - start :])
                done += len(parts[-1])
            self._entries = Entries.concatenate(parts) if len(parts) > 1 else parts[0]
            return self._entries if done == batch.size else self._entries[: batch.size]

    def having(self, study: Study, batch: HistoryBatch, verdicts: tuple[str, ...]) -> np.ndarray:
        """Marks the sections to which the simulator has given one of `verdicts`."""
        with self._guard:
            while arrivals := self._database.query(
                "SELECT arrival, row, verdict FROM verdicts "
                "WHERE batch_id = ? AND fingerprint = ? AND arrival > ? ORDER BY arrival LIMIT ?",
                *(batch.id, study.fingerprint, self._last_arrival, _ARRIVALS_A_READ),
            ):
                order, rows, words = zip(*arrivals, strict=True)
                self._grow(max(rows) + 1)
                self._codes[list(rows)], self._last_arrival = [_CODES[word] for word in words], order[-1]
            self._grow(batch.size)
            return np.isin(SEVERITY, verdicts)[self._codes[: batch.size]]

    def _grow(self, size: int) -> None:
        if size > len(self._codes):
            self._codes = np.pad(self._codes, (0, size - len(self._codes)), constant_values=_CODES[PENDING])

    def _read(self, start: int, record: np.dtype) -> Entries | None:
        for (blob,) in self._database.query(
            "SELECT entries FROM section_vectors WHERE batch_id = ? AND encoder = ? AND start = ?",
            *self._key,
            start,
        ):
            records = np.frombuffer(blob, record)
            return Entries(*(records[name] for name in record.names or ()))
        return None

    def _write(self, start: int, record: np.dtype, block: Entries) -> Entries:
        records = np.empty(len(block), record)
        for name in record.names or ():
            records[name] = getattr(block, name)
        with self._database.transaction() as connection:
            connection.execute(
                "DELETE FROM section_vectors WHERE batch_id = ? AND encoder != ? AND start = ?",
                (*self._key, start),
            )
            connection.execute(
                "REPLACE INTO section_vectors SELECT id, ?2, ?3, ?4 FROM batches WHERE id = ?1",
                (*self._key, start, records.tobytes()),
            )
        return block


section_index = lru_cache(maxsize=4)(SectionIndex)
