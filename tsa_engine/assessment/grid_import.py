"""Importing a user's grid: reading, solving and checking it, with a report of what was found."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from tsa_engine.assessment.base_case import solve_base_case
from tsa_engine.assessment.flat_start import check_flat_start
from tsa_engine.assessment.output_ranges import narrow_output_ranges
from tsa_engine.assessment.stored_solution import AGREEMENT_PU
from tsa_engine.errors import Approximation, InputError, NeedsApproximation, listed
from tsa_engine.formats.dyr import MAX_FILE_BYTES, parse_dyr
from tsa_engine.formats.machines import machine_frame, read_machines
from tsa_engine.formats.networks import Draft, read_network
from tsa_engine.formats.text import decode
from tsa_engine.grid.network import DynamicRecord, Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.approximations import fit_dynamics

_POWER_FACTOR = 0.85
_DYR_RECORD = re.compile(r"(?im)^[ \t]*\d+[ \t,]+['\"]?(GEN[A-Z]{3}\d?|REGC\w+|USRMDL)\b")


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
    draft, records = (draft, ()) if dynamics is None else _read_dynamics(draft, dynamics, dynamics_name)
    base = solve_base_case(draft, network_name)
    rated, guesses = _rate_machines(draft, base.grid, records)
    fitted = fit_dynamics(rated, _with_grid_ids(draft, records))
    flow = solve_power_flow(fitted.grid, OperatingPoints.base(fitted.grid))
    if not flow.solved[0]:
        raise InputError(f"With these dynamic data {network_name} cannot be simulated. {flow.message[0]}")
    approximations = [*draft.case.approximations, *base.approximations, *guesses, *fitted.approximations]
    if approximations and not approximate:
        raise NeedsApproximation(approximations)
    grid = replace(fitted.grid, approximations=tuple(map(str, approximations)))
    notes = [*draft.case.notes, *base.notes, *fitted.notes]
    if draft.case.f_hz is None:
        notes.insert(
            0, f"No file gives the frequency, so it is {grid.f_hz:g} Hz. A machine table can give f_hz."
        )
    voltages = _voltages(draft, base.grid)
    error_pu = max((abs(stored - solved) for _, stored, solved in voltages), default=0.0)
    flat = check_flat_start(grid)
    grid, narrowing = narrow_output_ranges(grid)
    report = ImportReport(
        draft.case.format,
        _counts(draft, grid),
        dict(Counter(record.model for record in grid.dynamics).most_common()),
        (*notes, *narrowing),
        grid.approximations,
        voltages,
        error_pu,
        base.stored.is_given and error_pu <= AGREEMENT_PU,
        base.stored.explain(error_pu),
        *flat,
    )
    return ImportedGrid(grid, report)


def machine_template(network: bytes, network_name: str) -> pd.DataFrame:
    """A machine table for this network, to be filled in."""
    draft = read_network(network, network_name, network_name)
    return machine_frame(draft, solve_base_case(draft, network_name).grid)


def _read_dynamics(draft: Draft, data: bytes, name: str | None) -> tuple[Draft, Sequence[DynamicRecord]]:
    """A DYR file or a machine table."""
    name = name or "The file of dynamic data"
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{name} is over the limit of {MAX_FILE_BYTES // 10**6} MB for dynamic data.")
    text = decode(data) or ""
    if name.lower().endswith(".dyr") or _DYR_RECORD.search(text[:100_000]):
        return draft, parse_dyr(text, name)
    return read_machines(draft, data, name)


def _with_grid_ids(draft: Draft, records: Sequence[DynamicRecord]) -> list[DynamicRecord]:
    """The grid writes an id such as #1 without its punctuation."""
    ids = dict(zip(draft.unit_keys, draft.grid.units.id.tolist(), strict=True))
    return [
        replace(record, unit_id=ids.get((record.bus, record.unit_id), record.unit_id)) for record in records
    ]


def _rate_machines(
    draft: Draft, grid: Grid, records: Sequence[DynamicRecord]
) -> tuple[Grid, list[Approximation]]:
    """Estimate the MVA base of a machine that has none, or that will get typical data on too small a one."""
    units, given = grid.units, {(record.bus, record.unit_id) for record in records}
    has_data = np.array([key in given for key in draft.unit_keys])
    gets_typical = ~has_data & ((np.arange(len(has_data)) == grid.slack) | (not records))
    needed_mva = np.ceil(np.maximum(units.p_max_mw / _POWER_FACTOR, np.hypot(units.p_mw, units.q_mvar)))
    unrated = np.array([not unit.is_rated for unit in draft.case.units])
    too_small = units.base_mva < _POWER_FACTOR * np.hypot(units.p_mw, units.q_mvar)
    guessed = (unrated & (has_data | gets_typical)) | (gets_typical & too_small)
    if not guessed.any():
        return grid, []
    base_mva = np.where(guessed, np.maximum(needed_mva, 1.0), units.base_mva)
    guess = Approximation(
        f"The network file gives no usable MVA base for {listed(np.array(grid.unit_names)[guessed])}.",
        f"It is taken from the maximum output, at a power factor of {_POWER_FACTOR:g}.",
    )
    return replace(grid, units=replace(units, base_mva=base_mva)), [guess]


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
