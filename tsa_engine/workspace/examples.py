"""Choosing a section of the demo history that is worth showing to an audience."""

from __future__ import annotations

import numpy as np

from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.history import History
from tsa_engine.workspace.similar import ENCODER, Search
from tsa_engine.workspace.verdicts import worst_row
from tsa_engine.workspace.workspace import point_id

_CANDIDATES = 64


def example_section(history: History, preferred: str | None = None) -> str | None:
    """The id of a section in trouble, whose nearest match is close and has a ticket.

    Only verdicts that are already stored are looked at. While no section has such a match, as before the
    encoder is trained, it is `preferred` or else the worst. None if no section has a verdict.
    """
    batch = history.batch("demo")
    if batch is None:
        return None
    results = history.workspace.results(history.study, batch.id)
    worst = worst_row(results)
    if worst is None:
        return None
    rows = results.index[results["verdict"].isin(("insecure", "marginal"))]
    # The least margins come first: a machine that breaks away is the plainest thing to show.
    rows = results["margin_s"][rows].sort_values(kind="stable").index[:_CANDIDATES].tolist()
    has_encoder = history.workspace.models.current(ENCODER, history.study.fingerprint)
    if rows and has_encoder and history.summary("demo").tickets:
        points = OperatingPoints.concatenate([batch.points(row, row + 1) for row in rows])
        found = Search(history, "demo").matches(points, np.array([batch.time(row) for row in rows]), 1)
        fitting = [
            point_id(batch.id, rows[match.query])
            for match in found[found["close"]].itertuples()
            if history.tickets.near("demo", match.time)
        ]
        if fitting:
            return preferred if preferred in fitting else fitting[0]
    return preferred or point_id(batch.id, worst)
