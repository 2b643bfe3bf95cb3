"""Every contingency's CCT and finding on one operating point."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import asdict
from functools import partial

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.cct import LIMIT_MS
from tsa_engine.simulation.cluster import spread
from tsa_engine.simulation.runs import RETRY_REFINEMENT, separating_machines
from tsa_engine.simulation.screening import VERDICT_AND_REASON, Finding, Screening
from tsa_engine.simulation.slices import faults_a_slice, part_of
from tsa_engine.simulation.study import Study
from tsa_engine.simulation.system import Starts


def rank_contingencies(
    study: Study,
    point: OperatingPoints | None = None,
    progress: Callable[[int], object] = lambda faults: None,
) -> pd.DataFrame:
    """One row a contingency, in the list's order, less those on a line or bus that is dead at this point.

    `verdict` and `reason` are what that contingency alone would give. `critical_machines` are those that
    break away when the fault lasts just longer than its CCT. `progress` is told how many more are done.
    """
    if not study.contingencies:
        raise InputError("The contingency list is empty.")
    starts, size, parts = study.start(point), faults_a_slice(study), []
    slices = np.split(np.arange(len(study.faults)), range(size, len(study.faults), size))
    for rows, part in zip(slices, spread(partial(rank_slice, starts=starts), study, slices), strict=True):
        parts.append(part)
        progress(len(rows))
    return pd.concat(parts)


def rank_slice(whole: Study, rows: np.ndarray, starts: Starts) -> pd.DataFrame:
    """The ranking of the contingencies at these positions in the list, indexed by them."""
    study = part_of(whole, rows)
    screening = Screening(study, starts, every_cct=True)
    if (screening.findings == Finding.FAILED).any():
        screening = Screening(study, starts, every_cct=True, refine=RETRY_REFINEMENT)
    search, run = screening.search, screening.run

    frame = pd.DataFrame(map(asdict, study.contingencies), rows)
    frame = frame.astype({"trip_from": "Int64", "trip_to": "Int64", "position": float})
    frame.insert(0, "contingency", [contingency.name for contingency in study.contingencies])
    frame["clearing_s"] = study.faults.clearing_s
    frame["cct_s"], frame["margin_s"] = search.cct_s, screening.margin_s
    statuses = {
        "failed": search.failed,
        "unstable_without_fault": search.lost_ms == 0,
        "islanding": (starts.occupied & ~run.in_main_island).any(axis=1),
        "above_limit": search.lost_ms > LIMIT_MS,
    }
    frame["status"] = np.select(list(statuses.values()), list(statuses), "ok")
    frame[["verdict", "reason"]] = [VERDICT_AND_REASON[finding] for finding in screening.findings]
    frame["critical_machines"] = [
        _name_units(study, separating_machines(delta_rad, inertia_mws * np.isfinite(delta_rad)))
        for delta_rad, inertia_mws in zip(search.lost_delta_rad, run.inertia_mws, strict=True)
    ]
    frame["cut_off_mw"] = run.cut_off_mw.max(axis=1).round(1)
    return frame[screening.applies]


def _name_units(study: Study, units: list[int]) -> str:
    labels = [study.grid.unit_labels[unit].replace("_", "/") for unit in units]
    return f"{'Units' if len(labels) > 1 else 'Unit'} {', '.join(labels)}" if labels else ""
