"""Finding the sections of a stored history that are most like given points."""

from __future__ import annotations

from dataclasses import dataclass
from datetime import date

import numpy as np
import pandas as pd

from tsa_engine.assessment.similar import CLOSE_MS, Encoder, Entries, similarity
from tsa_engine.datasets.base import Progress, quiet
from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.training import method
from tsa_engine.workspace.history import TITLES, History
from tsa_engine.workspace.section_index import section_index
from tsa_engine.workspace.workspace import point_id

ENCODER = "section-encoder"
MAX_TOP = 100
MAX_MATCHES = 1_000_000
VERDICTS = ("secure", "marginal", "insecure", "uncertain")
_SHOWN = ("verdict", "reason", "decided_by", "worst_contingency", "cct_s", "margin_s", "message")
_QUERIES_A_CHUNK = 1024


@dataclass(frozen=True)
class Filters:
    since: date | None = None
    until: date | None = None  # that day included
    verdicts: tuple[str, ...] = ()  # empty for any
    same_topology: bool = False

    def __post_init__(self) -> None:
        if self.since and self.until and self.since > self.until:
            raise InputError(f"The first day, {self.since}, is after the last, {self.until}.")
        if unknown := set(self.verdicts) - set(VERDICTS):
            raise InputError(f"There is no verdict {min(unknown)!r}. Choose from: {', '.join(VERDICTS)}.")


class Search:
    """One history as it stands now, under the encoder now in use. Cheap to make: make one for each use."""

    def __init__(self, history: History, kind: str, progress: Progress = quiet) -> None:
        study, models, batch = history.study, history.workspace.models, history.batch(kind)
        version = models.current(ENCODER, study.fingerprint)
        if batch is None:
            raise InputError(f"{TITLES[kind]} of {study.grid.name} has no sections.")
        if version is None:
            raise InputError(f"{study.grid.name} has no section encoder yet. Run tsa prepare.")
        self._history, self._batch = history, batch
        self._encoder: Encoder = models.load(version, method(ENCODER).load)
        self._index = section_index(batch.database, batch.id, version.id)
        self._entries = self._index.entries(study, batch, self._encoder, progress)

    def matches(
        self,
        points: OperatingPoints,
        times: np.ndarray,
        top: int,
        filters: Filters | None = None,
        progress: Progress = quiet,
    ) -> pd.DataFrame:
        """Up to `top` rows for each point, nearest first. `query` is the point's position.

        `times` holds NaT for a point without one. A point whose power flow has no solution gets no row.
        Every verdict is the simulator's: a match that has none yet is simulated here.
        """
        check_top(top, len(points))
        filters, grid = filters or Filters(), self._history.grid
        chunks = [slice(start, start + _QUERIES_A_CHUNK) for start in range(0, len(points), _QUERIES_A_CHUNK)]
        queries = Entries.concatenate([Entries.of(self._encoder, grid, points[c], times[c]) for c in chunks])
        query, rank, rows, distance_ms = self._nearest(queries, top, filters, progress)
        verdicts = self._history.confirm(self._batch, rows, progress).loc[rows]
        return pd.DataFrame(
            {
                "query": query,
                "rank": rank,
                "time": self._entries.time[rows],
                "distance": distance_ms.round(2),
                "similarity": similarity(distance_ms).round(1),
                "close": distance_ms <= CLOSE_MS,
                "same_topology": self._entries.topology[rows] == queries.topology[query],
                **{name: verdicts[name].to_numpy() for name in _SHOWN},
                "point_id": [point_id(self._batch.id, row) for row in rows.tolist()],
            }
        )

    def _nearest(self, queries: Entries, top: int, filters: Filters, progress: Progress) -> list[np.ndarray]:
        entries, allowed = self._entries, np.ones(len(self._entries), bool)
        if filters.since or filters.until:
            day = entries.time.astype("datetime64[D]")
            allowed = (day >= np.datetime64(filters.since or date.min)) & (
                day <= np.datetime64(filters.until or date.max)
            )
        if filters.verdicts:
            allowed &= self._index.having(self._history.study, self._batch, filters.verdicts)
        found = []
        for position in range(len(queries)):
            progress(position, len(queries), "Searching")
            query = queries[position]
            among = allowed & (entries.topology == query.topology) if filters.same_topology else allowed
            rows, distance_ms = entries.nearest(query, top, among)
            found.append((np.full(len(rows), position), np.arange(len(rows)) + 1, rows, distance_ms))
        return [np.concatenate(column) for column in zip(*found, strict=True)]


def encode_histories(history: History, progress: Progress = quiet) -> None:
    """Store the vectors of the encoder in use, so that the first search need not wait for them."""
    if history.workspace.models.current(ENCODER, history.study.fingerprint):
        for kind in filter(history.batch, TITLES):
            Search(history, kind, progress)


def check_top(top: int, queries: int) -> None:
    if not 1 <= top <= MAX_TOP:
        raise InputError(f"The number of matches is {top}; it must lie between 1 and {MAX_TOP}.")
    if not 1 <= top * queries <= MAX_MATCHES:
        raise InputError(f"That asks for {top * queries:,} matches; the limit is {MAX_MATCHES:,} at a time.")
