"""A grid as JSON text, exactly."""

from __future__ import annotations

import json
from dataclasses import asdict
from typing import Any

import numpy as np

from tsa_engine.grid.network import Branches, Buses, DynamicRecord, Grid, Loads, SwitchedShunts, Units

_TABLES = {
    "buses": Buses,
    "branches": Branches,
    "loads": Loads,
    "units": Units,
    "switched_shunts": SwitchedShunts,
}
_KINDS = {"b": bool, "i": np.int64, "f": float, "U": str}


def grid_to_json(grid: Grid) -> str:
    return json.dumps(asdict(grid), default=_encode_array)


def grid_from_json(text: str) -> Grid:
    fields = json.loads(text, object_hook=_decode_array)
    for name, table in _TABLES.items():
        fields[name] = table(**fields[name])
    fields["dynamics"] = tuple(
        DynamicRecord(**{**record, "values": tuple(record["values"])}) for record in fields["dynamics"]
    )
    fields["approximations"] = tuple(fields["approximations"])
    return Grid(**fields)


def _encode_array(array: np.ndarray) -> dict[str, Any]:
    if np.iscomplexobj(array):
        return {"real": array.real.tolist(), "imag": array.imag.tolist()}
    return {"array": array.tolist(), "kind": array.dtype.kind}  # an empty list does not show its kind


def _decode_array(entry: dict[str, Any]) -> Any:
    if "imag" in entry:
        return np.array(entry["real"]) + 1j * np.array(entry["imag"])
    return np.array(entry["array"], _KINDS[entry["kind"]]) if "array" in entry else entry
