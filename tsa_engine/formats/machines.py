"""The machine table: classical machines for a network that has no DYR file, one row a unit."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.networks import Draft
from tsa_engine.formats.tables import column_key, read_table
from tsa_engine.formats.tables.columns import find_columns, refuse_look_alikes
from tsa_engine.formats.tables.table import Problems
from tsa_engine.grid.network import DynamicRecord, Grid

# Each column: its other spellings, and the values it may take.
_COLUMNS = {
    "bus": ("bus_number bus_no gen_bus", 0, 1e9),
    "id": ("unit unit_id machine_id gen_id", 0, 0),
    "base_mva": ("mbase mbase_mva mva mva_base sn_mva rating_mva s_mva", 0.001, 1e7),
    "h_s": ("h inertia inertia_s", 0, 1e5),
    "xd_prime_pu": ("xd_prime xdp xdp_pu xd1 xd1_pu xd_transient xd_transient_pu", 1e-6, 100),
    "d_pu": ("d damping damping_pu", 0, 1e5),
    "ra_pu": ("ra", 0, 10),
    "f_hz": ("hz frequency frequency_hz", 10, 400),
}
_NAMES = {column_key(s): name for name, (others, *_) in _COLUMNS.items() for s in (name, *others.split())}
_REQUIRED = ("bus", "h_s", "xd_prime_pu")
_MAY_BE_BLANK = ("d_pu", "ra_pu", "f_hz")
# Ignoring a misspelt column would put the machines on the wrong base.
_LOOK_ALIKES = {"base_mva": "mva|base|(?<!gene)rat", "d_pu": "damp", "f_hz": "freq|hz"}


def _name_of(header: str) -> str | None:
    """X'd and Xd' are the transient reactance; Xd and X''d are not."""
    plain = re.sub("[\u2032\u2019]", "'", header)
    return _NAMES.get(column_key(re.sub(r"(?i)(?<=x)(?:_?d'|'_?d)(?!')", "d_prime", plain)))


def read_machines(draft: Draft, data: bytes, name: str) -> tuple[Draft, tuple[DynamicRecord, ...]]:
    """The draft with the table's machine bases, source impedances and frequency, and a GENCLS a row."""
    table = read_table(data, name, lambda header: _name_of(header) is not None)
    headers, problems = find_columns(table, _name_of, "machine table", _REQUIRED, _COLUMNS), table.problems()
    absent = {column: pattern for column, pattern in _LOOK_ALIKES.items() if column not in headers}
    refuse_look_alikes(table, headers.values(), absent)
    numeric = {column: header for column, header in headers.items() if column != "id"}
    optional = [header for column, header in numeric.items() if column in _MAY_BE_BLANK]
    values = table.numbers(list(numeric.values()), problems, optional=optional).set_axis(
        list(numeric), axis=1
    )
    for column, header in numeric.items():
        _, low, high = _COLUMNS[column]
        outside = ((values[column] < low) | (values[column] > high)).to_numpy()
        problems.add(header, outside, f"It must lie between {low:g} and {high:g}.")
    values = values.reindex(columns=list(_COLUMNS))
    ids = table.text(headers["id"]) if "id" in headers else np.full(len(table), "")
    units = _find_units(draft, values["bus"].to_numpy(), ids, problems)
    for row in (values["base_mva"].isna().to_numpy() & (problems.counts == 0)).nonzero()[0]:
        if not draft.case.units[units[row]].is_rated:
            problems.add_row(row, "needs a base_mva, since the network file gives that unit none.")
    if problems.counts.any():
        raise InputError(
            "\n".join([f"{table.name} has bad rows.", *[*filter(None, problems.messages())][:20]])
        )
    frequencies = {float(f_hz) for f_hz in [*values["f_hz"].dropna(), draft.case.f_hz] if f_hz}
    if len(frequencies) > 1:
        shown = " and ".join(f"{f_hz:g}" for f_hz in sorted(frequencies)[:3])
        raise InputError(f"{table.name} and the network give more than one frequency: {shown} Hz.")
    if ignored := [h for h in table.headers if h not in headers.values() and not h.startswith("note")]:
        draft.case.notes.append(
            f"These columns of the machine table are not used: {', '.join(ignored[:20])}."
        )
    draft.case.f_hz = frequencies.pop() if frequencies else None
    return _with_machines(draft, units, values)


def _with_machines(
    draft: Draft, units: np.ndarray, values: pd.DataFrame
) -> tuple[Draft, tuple[DynamicRecord, ...]]:
    grid, filled = draft.grid, values.fillna(0.0)
    base_mva, z_source_pu = grid.units.base_mva.copy(), grid.units.z_source_pu.copy()
    base_mva[units] = np.where(values["base_mva"].isna(), base_mva[units], values["base_mva"])
    z_source_pu[units] = filled["ra_pu"] + 1j * filled["xd_prime_pu"]
    records = []
    for unit, (h_s, d_pu) in zip(units, filled[["h_s", "d_pu"]].to_numpy().tolist(), strict=True):
        draft.case.units[unit].is_rated = True
        bus, unit_id = draft.unit_keys[unit]
        records.append(DynamicRecord(bus, "GENCLS", unit_id, (h_s, d_pu)))
    rated = replace(grid.units, base_mva=base_mva, z_source_pu=z_source_pu)
    return replace(draft, grid=replace(grid, units=rated, f_hz=draft.case.f_hz or grid.f_hz)), tuple(records)


def machine_frame(draft: Draft, solved: Grid) -> pd.DataFrame:
    """A row for every unit. The machine data are blank, since made-up ones could pass for the user's."""
    frame = pd.DataFrame(draft.unit_keys, columns=["bus", "id"])
    rated = [unit.is_rated for unit in draft.case.units]
    return frame.assign(
        base_mva=np.where(rated, solved.units.base_mva, np.nan),
        **dict.fromkeys(("h_s", "xd_prime_pu", "d_pu"), np.nan),
        f_hz=draft.case.f_hz or np.nan,
        note_p_mw=(solved.units.p_mw * solved.units.in_service).round(1),
        note_p_max_mw=solved.units.p_max_mw.round(1),
    )


def _find_units(draft: Draft, buses: np.ndarray, ids: np.ndarray, problems: Problems) -> np.ndarray:
    """Each row's position among the grid's units."""
    at_bus: dict[float, dict[str, int]] = {}
    for unit, (bus, unit_id) in enumerate(draft.unit_keys):
        at_bus.setdefault(bus, {})[unit_id] = unit
    units, taken = np.zeros(len(buses), int), set()
    for row in (problems.counts == 0).nonzero()[0]:
        there, unit_id = at_bus.get(buses[row], {}), ids[row].strip("'\" ").upper().removesuffix(".0")
        unit_id = unit_id or (next(iter(there)) if len(there) == 1 else "")
        if not there:
            problems.add_row(row, f"names bus {buses[row]:.10g}, where the network has no unit.")
        elif unit_id not in there:
            problems.add_row(row, f"needs one of the ids at bus {buses[row]:.10g}: {', '.join(there)}.")
        elif there[unit_id] in taken:
            problems.add_row(row, "repeats the unit of an earlier row.")
        else:
            units[row] = there[unit_id]
            taken.add(there[unit_id])
    return units
