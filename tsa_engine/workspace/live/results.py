"""Verdicts on single sections of a history, as displays and alarms take them."""

from __future__ import annotations

import logging
from collections.abc import Mapping
from typing import Any

import numpy as np

from tsa_engine.assessment.verdicts import unassessed
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.workspace.history import History


def stored_result(history: History, batch_id: int, row: int) -> dict[str, Any] | None:
    """A section's verdict under the history's study, if it has one."""
    for found in history.workspace.database.query(
        f"SELECT {', '.join(RESULT_COLUMNS)} FROM verdicts "
        "WHERE batch_id = ? AND fingerprint = ? AND row = ?",
        *(batch_id, history.study.fingerprint, row),
    ):
        return {name: np.nan if value is None else value for name, value in dict(found).items()}
    return None


def simulated_results(history: History, kind: str, rows: list[int]) -> list[dict[str, Any]]:
    """Each section's verdict. One on which the simulator breaks is `uncertain`, and holds up no other.

    That stands only until it is asked for again, since the cause may pass.
    """
    batch = history.opened(kind)
    try:
        return history.confirm(batch, np.array(rows)).loc[rows].to_dict("records")
    except (ArithmeticError, LookupError, ValueError, MemoryError) as error:
        if len(rows) > 1:
            return [simulated_results(history, kind, [row])[0] for row in rows]
        logging.getLogger(__name__).exception("A section could not be assessed")
        failed = unassessed("uncertain", [f"The simulator failed: {error}"]).assign(reason="numerical")
        history.workspace.verdict_store.add(batch.id, history.study.fingerprint, np.array(rows), failed)
        return failed.to_dict("records")


def invalid_result(problem: str) -> dict[str, Any]:
    return unassessed("invalid", [problem]).iloc[0].to_dict()


def is_failure(result: Mapping[str, Any]) -> bool:
    return result["verdict"] == "uncertain" and not result["decided_by"]
