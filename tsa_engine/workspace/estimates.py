"""A batch's model estimates. They are files of its own, apart from its verdicts, and never replace one."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from tsa_engine.assessment.estimates import estimate, is_estimate
from tsa_engine.errors import InputError
from tsa_engine.files import is_sound, write_sealed
from tsa_engine.formats.scenarios import RESULT_COLUMNS
from tsa_engine.formats.tables import table_bytes
from tsa_engine.simulation.study import Study
from tsa_engine.training import tri_ssae
from tsa_engine.workspace.batches import StoredBatch
from tsa_engine.workspace.models import Models

if TYPE_CHECKING:
    from tsa_engine.training.screen import Screen

_ROWS_A_FILE = 16_384


def estimate_files(batch: StoredBatch, fingerprint: str) -> list[Path]:
    """Each has `row`, `urgency` and the columns of a verdict. A damaged one is passed over."""
    return [path for path in _paths(batch, fingerprint).values() if is_sound(path)]


def screening_model(models: Models, study: Study) -> Screen | None:
    """None too if it is damaged: the simulator needs no model, and the Models page names the damage."""
    with suppress(InputError):
        if version := models.current(tri_ssae.NAME, study.fingerprint):
            return models.load(version, tri_ssae.load)
    return None


def store_estimates(
    study: Study, screen: Screen, batch: StoredBatch, report: Callable[[str], object]
) -> np.ndarray:
    """Estimate the rows that lack it, and give every row's urgency."""
    readable = batch.problems() == ""
    urgency = np.full(batch.size, np.inf)
    for start, path in _paths(batch, study.fingerprint).items():
        report(f"Estimating with the model, from row {start + 1:,}")
        if not is_sound(path):
            stop = min(start + _ROWS_A_FILE, batch.size)
            rows = np.flatnonzero(readable[start:stop])
            table = estimate(study, screen, batch.points(start, stop)[rows]).assign(row=start + rows)
            # A row that the steady state settles costs no simulation: it stays pending, and goes first.
            table = table.loc[is_estimate(table), ["row", "urgency", *RESULT_COLUMNS]]
            write_sealed(path, table_bytes(table, path.suffix))
        stored = pd.read_parquet(path, columns=["row", "urgency"])
        urgency[stored["row"]] = stored["urgency"]
    report("Estimates are shown; starting the simulator")
    return urgency


def _paths(batch: StoredBatch, fingerprint: str) -> dict[int, Path]:
    starts = range(0, batch.size, _ROWS_A_FILE)
    return {start: batch.folder / f"estimates-{fingerprint}-{start}.parquet" for start in starts}
