"""Every contingency's CCT and finding on one operating point."""

from __future__ import annotations

from dataclasses import asdict

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.cct import LIMIT_MS
from tsa_engine.simulation.runs import RETRY_REFINEMENT, separating_machines
from tsa_engine.simulation.screening import VERDICT_AND_REASON, Finding, Screening
from tsa_engine.simulation.study import Study


def rank_contingencies(study: Study, point: OperatingPoints | None = None) -> pd.DataFrame:
    """One row a contingency, in the list's order, less those on a line or bus that is dead at this point.

    `verdict` and `reason` are what that contingency alone would give. `critical_machines` are those that
    break away when the fault lasts just longer than its CCT.
    """
    if not study.contingencies:
        raise InputError("The contingency list is empty.")
    starts = study.start(point)
    screening = Screening(study, starts, every_cct=True)
    if (screening.findings == Finding.FAILED).any():
        screening = Screening(study, starts, every_cct=True, refine=RETRY_REFINEMENT)
    search, run = screening.search, screening.run

    frame = pd.DataFrame(map(asdict, study.contingencies))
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
