"""From a file of any supported kind to a `Table`."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsa_engine.aside import aside
from tsa_engine.errors import InputError
from tsa_engine.formats.tables.delimited import read_delimited
from tsa_engine.formats.tables.header import IsColumn, two_row_names
from tsa_engine.formats.tables.limits import MAX_FILE_BYTES, check_bytes
from tsa_engine.formats.tables.parquet import read_parquet
from tsa_engine.formats.tables.sheet import Column, Sheet, cell_text
from tsa_engine.formats.tables.table import Table, column_key, column_letter, header_unit
from tsa_engine.formats.tables.writer import unguard

_ZIP = b"PK\x03\x04"
_LARGE_BYTES, _LARGE_WORKBOOK_BYTES = 20_000_000, 300_000
_OTHER_KINDS = {
    b"\xd0\xcf\x11\xe0": "an old (xls) or password-protected Office file",
    b"%PDF": "a PDF document",
    b"\x89PNG": "a picture",
    b"\xff\xd8\xff": "a picture",
    b"\x1f\x8b": "a compressed file",
}


def read_table(
    source: bytes | Path | str, name: str | None = None, is_column: IsColumn | None = None
) -> Table:
    """Read CSV, xlsx or Parquet, told apart by content. `name` is what messages call the file.

    `is_column` recognises a header that the caller expects, which settles the header row and the sheet.
    """
    if isinstance(source, bytes):
        name, data = name or "The file", source
    else:
        name = name or Path(source).name
        data = read_file(Path(source), name)
    check_bytes(name, len(data))
    for signature, kind in _OTHER_KINDS.items():
        if data.startswith(signature):
            raise InputError(f"{name} is {kind}. Give the table as a plain CSV, xlsx or Parquet file.")
    is_large = len(data) > (_LARGE_WORKBOOK_BYTES if data.startswith(_ZIP) else _LARGE_BYTES)
    return aside(_read, data, name, is_column) if is_large else _read(data, name, is_column)


def _read(data: bytes, name: str, is_column: IsColumn | None) -> Table:
    if data.startswith(b"PAR1"):
        return table_from_frame(read_parquet(data, name), name)
    if data.startswith(_ZIP):
        from tsa_engine.formats.tables.workbook import read_workbook

        return _tidy(read_workbook(data, name, is_column), name)
    return _tidy(read_delimited(data, name, is_column), name, is_csv=True)


def table_from_frame(frame: pd.DataFrame, name: str = "The table") -> Table:
    return _tidy(_frame_sheet(frame), name)


def read_file(path: Path, name: str) -> bytes:
    try:
        check_bytes(name, path.stat().st_size)
        with path.open("rb") as file:
            data = file.read() if path.is_file() else file.read(MAX_FILE_BYTES + 1)  # a pipe has no size
        check_bytes(name, len(data))
        return data
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error


def _frame_sheet(frame: pd.DataFrame) -> Sheet:
    if any(level is not None and level not in frame.columns for level in frame.index.names):
        frame = frame.reset_index()
    columns = [_frame_column(values) for _, values in frame.items()]
    return Sheet([str(header) for header in frame.columns], columns, np.arange(len(frame)) + 2)


def _frame_column(values: pd.Series) -> Column:
    if values.dtype.kind in "iuf":
        return Column(pa.array(values))
    if values.dtype.kind == "M" or pd.api.types.infer_dtype(values) == "string":
        return Column(pa.array(values.astype(str).mask(values.isna(), ""), pa.string()))
    return Column.from_values(values.tolist())


def _tidy(sheet: Sheet, name: str, is_csv: bool = False) -> Table:
    """Trim the cells, drop blank rows and columns, and give every column a name of its own."""
    sheet = _join_header_rows(sheet)
    columns: dict[str, Column] = {}
    letters: dict[str, str] = {}
    seen: dict[str, str] = {}
    used_rows = np.isin(sheet.rows, sheet.overlong)
    for position, (header, column) in enumerate(zip(sheet.headers, sheet.columns, strict=True)):
        cells, letter = column.cells, column_letter(position)
        if pa.types.is_string(cells.type):
            cells = pc.utf8_trim_whitespace(cells)
            cells = unguard(cells) if is_csv else cells
            filled = np.asarray(pc.binary_length(cells)) > 0
        else:
            filled = np.asarray(cells.is_valid())
        header = " ".join(header.split())
        if not header and not filled.any():
            continue
        header = (unguard(pa.array([header]))[0].as_py() if is_csv else header) or f"column {letter}"
        if (first := seen.setdefault(header.casefold(), letter)) != letter:
            raise InputError(
                f"{name}: columns {first} and {letter} are both called {header}. Rename or remove one."
            )
        columns[header], letters[header] = Column(cells, column.is_number), letter
        used_rows |= filled
    if len(used_rows) and _is_units_row({header: c.cells[0].as_py() for header, c in columns.items()}):
        used_rows[0] = False
    if not used_rows.any():
        raise InputError(f"{name} has a header but no rows under it.")
    if not used_rows.all():
        columns = {header: column.filter(used_rows) for header, column in columns.items()}
    rows = sheet.rows[used_rows]
    return Table(name, columns, letters, rows, np.isin(rows, sheet.overlong), sheet.point_is_decimal)


def _join_header_rows(sheet: Sheet) -> Sheet:
    if len(sheet.rows) < 2 or len(set(sheet.headers)) == len(sheet.headers):
        return sheet
    names = two_row_names(sheet.headers, [cell_text(column.cells[0].as_py()) for column in sheet.columns])
    if names is None:
        return sheet
    keep = np.arange(len(sheet.rows)) > 0
    return replace(sheet, headers=names, columns=[c.filter(keep) for c in sheet.columns], rows=sheet.rows[1:])


def _is_units_row(cells: dict[str, object]) -> bool:
    """Whether the row only repeats the units that end the headers, with a dash for none."""
    units = {header: unit for header, cell in cells.items() if (unit := column_key(cell_text(cell)))}
    has_dash = any(cell in ("-", "[-]") for cell in cells.values())
    return bool(units or has_dash) and all(header_unit(h) == unit for h, unit in units.items())
