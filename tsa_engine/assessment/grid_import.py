"""Importing a user's grid: reading, solving and checking it, with a report of what was found."""

from __future__ import annotations

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from tsa_engine.assessment.base_case import solve_base_case
from tsa_engine.assessment.flat_start import check_flat_start
from tsa_engine.assessment.stored_solution import AGREEMENT_PU
from tsa_engine.errors import NeedsApproximation
from tsa_engine.formats.dyr import parse_dyr
from tsa_engine.formats.networks import Draft, read_network
from tsa_engine.formats.text import decode
from tsa_engine.grid.network import Grid


@dataclass(frozen=True)
class ImportReport:
    """Plain values, which JSON can hold."""

    format: str
    counts: dict[str, int]
    models: dict[str, int]  # the dynamic models in use
    notes: tuple[str, ...]
    approximations: tuple[str, ...]
    voltages: tuple[tuple[int, float, float], ...]  # bus, stored_pu, solved_pu; empty if none are stored
    worst_voltage_error_pu: float
    is_solved_case: bool
    voltage_explanation: str
    starts_flat: bool
    largest_drift: float | None  # pu or rad; None if the run with no fault broke down
    flat_explanation: str
    step_s: float


@dataclass(frozen=True, eq=False)
class ImportedGrid:
    grid: Grid
    report: ImportReport


def import_grid(
    network: bytes,
    network_name: str,
    dynamics: bytes | None,
    dynamics_name: str | None,
    *,
    name: str,
    approximate: bool = False,
) -> ImportedGrid:
    """Raises `NeedsApproximation`, with the whole list, unless `approximate` accepts what is on it."""
    draft = read_network(network, network_name, name)
    records = parse_dyr(decode(dynamics or b"") or "", dynamics_name or "The dynamic data")
    base = solve_base_case(draft, network_name)
    approximations = [*draft.case.approximations, *base.approximations]
    if approximations and not approximate:
        raise NeedsApproximation(approximations)
    grid = replace(base.grid, dynamics=records, approximations=tuple(map(str, approximations)))
    voltages = _voltages(draft, base.grid)
    error_pu = max((abs(stored - solved) for _, stored, solved in voltages), default=0.0)
    flat = check_flat_start(grid)
    report = ImportReport(
        draft.case.format,
        _counts(draft, grid),
        dict(Counter(record.model for record in grid.dynamics).most_common()),
        (*draft.case.notes, *base.notes),
        grid.approximations,
        voltages,
        error_pu,
        base.stored.is_given and error_pu <= AGREEMENT_PU,
        base.stored.explain(error_pu),
        *flat,
    )
    return ImportedGrid(grid, report)


def _voltages(draft: Draft, solved: Grid) -> tuple[tuple[int, float, float], ...]:
    shown = np.isfinite(draft.stored_pu) & [not bus.is_added for bus in draft.case.buses]
    magnitudes = (abs(v_pu[shown]).round(6).tolist() for v_pu in (draft.stored_pu, solved.buses.v_start_pu))
    return tuple(zip(solved.buses.number[shown].tolist(), *magnitudes, strict=True))


def _counts(draft: Draft, grid: Grid) -> dict[str, int]:
    return {
        "buses": len(grid.buses.number),
        "lines": int(grid.branches.is_line.sum()),
        "transformers": int((~grid.branches.is_line).sum()),
        "units": len(grid.units.bus),
        "loads": len(grid.loads.bus),
        "shunts": len(draft.case.shunts),
        "branches out of service": int((~grid.branches.in_service).sum()),
        "units out of service": int((~grid.units.in_service).sum()),
    }
