"""The tables of a pandapower JSON file, as a network of the installed version. Slow to import.

pandapower's own loader imports the modules and builds the objects that a file names. Here the file is
plain JSON: only the tables listed below are taken, and only numbers, truth values and text from their cells.
"""

from __future__ import annotations

import json
import re
from typing import Any

import pandapower as pp
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.networks.checks import MAX_BRANCHES

DEVICE_TABLES = ("dcline", "svc", "ssc", "tcsc", "vsc", "vsc_stacked", "vsc_bipolar", "b2b_vsc", "bi_vsc")
_TABLES = (
    *("bus", "line", "trafo", "trafo3w", "impedance", "switch", "shunt", "ward", "xward"),
    *("load", "motor", "storage", "asymmetric_load", "asymmetric_sgen", "ext_grid", "gen", "sgen"),
    *("trafo_characteristic_table", "shunt_characteristic_table", *DEVICE_TABLES),
    *("res_bus", "res_ext_grid", "res_gen", "res_xward"),
)
_LARGEST_INDEX = 10**7  # pandapower makes arrays of this length
_LARGEST_TABLE = 10**7  # cells


def read_net(text: str, name: str) -> tuple[pp.pandapowerNet, str]:
    """The network, and the version of pandapower that saved it."""
    try:
        content = json.loads(text)
        content = _unwrap(content) if "_object" in content else content
        is_net = isinstance(content, dict) and "bus" in content and "line" in content
    except (ValueError, RecursionError) as error:
        raise InputError(f"{name} is no valid JSON: {str(error)[:100]}.") from None
    if not is_net:
        raise InputError(f"{name} is JSON, but no pandapower network. Save one with pandapower.to_json.")
    version = _version(content.get("version"), name)
    net = pp.create_empty_network()
    for table in _TABLES:
        if table in content and (frame := _frame(content[table], f"{name}: the table {table}")) is not None:
            net[table] = frame
    for key in ("f_hz", "sn_mva", "sn_kva"):
        value = content.get(key)
        value = value.get("_object") if isinstance(value, dict) else value  # a NumPy number
        if value is not None:
            net[key] = float(value)
    net.name = content["name"] if isinstance(content.get("name"), str) else ""
    net.version, net.format_version = version, _version(content.get("format_version", version), name)
    res_bus = net.res_bus
    pp.convert_format(net, donot_open_newer=False)
    net.res_bus = res_bus  # the oldest files lose it in the conversion
    net.tap_curves = _curves(content["characteristic"]) if "characteristic" in content else {}
    return net, version


def _curves(entry: Any) -> dict[int, tuple[list[float], list[float]]]:
    """The points of each characteristic, which pandapower stores as an object."""
    table, curves = _unwrap(entry), {}
    for index, row in zip(table["index"], table["data"], strict=True):
        fields = _unwrap(row[0])
        if isinstance(fields.get("x_vals"), list) and isinstance(fields.get("y_vals"), list):
            points = sorted(zip(map(float, fields["x_vals"]), map(float, fields["y_vals"]), strict=True))
            curves[index] = [x for x, _ in points], [y for _, y in points]
    return curves


def _version(value: Any, name: str) -> str:
    found = re.match(r"\d{1,3}\.\d{1,3}(\.\d{1,3})?", str(value))
    if not found or int(found[0].split(".")[0]) > int(pp.__version__.split(".")[0]):
        raise InputError(
            f"{name} is of pandapower version {str(value)[:20]}. Those up to {pp.__version__} are known."
        )
    return found[0]


def _unwrap(entry: Any) -> Any:
    inner = entry["_object"]
    return json.loads(inner) if isinstance(inner, str) else inner


def _frame(entry: Any, where: str) -> pd.DataFrame | None:
    """None for an empty table."""
    try:
        content = _unwrap(entry)
        if entry.get("orient", "split") == "columns":
            columns = list(content)
            index = list(content[columns[0]]) if columns else []
            rows = [[content[column][row] for column in columns] for row in index]
        else:
            columns, index, rows = content["columns"], content["index"], content["data"]
        if not rows:
            return None
        if len(rows) > MAX_BRANCHES or len(rows) * len(columns) > _LARGEST_TABLE:
            raise InputError(f"{where} has {len(rows):,} rows of {len(columns):,} cells, which is too many.")
        plain = [[None if isinstance(cell, dict | list) else cell for cell in row] for row in rows]
        frame = pd.DataFrame(plain, [int(row) for row in index], [str(column) for column in columns])
    except InputError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
        raise InputError(f"{where} is not written as pandapower writes tables.") from None
    if not frame.index.is_unique or not 0 <= frame.index.min() <= frame.index.max() < _LARGEST_INDEX:
        raise InputError(f"{where} needs distinct indices between 0 and {_LARGEST_INDEX:,}.")
    types = entry.get("dtype") if isinstance(entry.get("dtype"), dict) else {}
    for column in frame:
        if column == "geo":
            frame[column] = None
        elif str(types.get(column)).startswith("float"):  # a column of nulls does not show it
            frame[column] = frame[column].astype(float)
    return frame
