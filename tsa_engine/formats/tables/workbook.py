"""Excel workbooks."""

import io
import re
import warnings
import zipfile
import zlib
from itertools import islice, zip_longest
from typing import Any

import numpy as np
import openpyxl

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import limits
from tsa_engine.formats.tables.header import ROWS_SEARCHED, IsColumn, find_header, find_named_header
from tsa_engine.formats.tables.sheet import Column, Sheet, cell_text

_UNCALCULATED = re.compile(rb"</f>\s*(<v\s*/>|<v></v>)?\s*</c>")
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    SyntaxError,
    LookupError,
    ValueError,
    TypeError,
    OSError,
    EOFError,
    RuntimeError,
)


def read_workbook(data: bytes, name: str, is_column: IsColumn | None) -> Sheet:
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="openpyxl")  # about styles and extensions
            numbered = _read_rows(data, name, is_column)
    except InputError:
        raise
    except _DAMAGE as error:
        raise InputError(f"{name} is a damaged workbook. Open it in Excel and save it again.") from error
    rows = list(numbered.values())
    header = find_header(_as_text(rows[:ROWS_SEARCHED]), is_column)
    if header is None:
        raise InputError(f"{name} has no header row. Put a row of column names above the values.")
    columns = list(zip_longest(*rows[header:]))
    return Sheet(
        [cell_text(column[0]) for column in columns],
        [Column.from_values(column[1:]) for column in columns],
        np.array(list(numbered)[header + 1 :], int),
    )


def _read_rows(data: bytes, name: str, is_column: IsColumn | None) -> dict[int, Any]:
    """The values of the sheet that holds the table. A formula with no saved value reads as its text."""
    archive = zipfile.ZipFile(io.BytesIO(data))
    if "xl/workbook.xml" not in archive.namelist():
        raise InputError(
            f"{name} is an archive or another kind of document, not an xlsx workbook. "
            "Save the table as xlsx or CSV."
        )
    limits.check_unpacked_xlsx(name, sum(part.file_size for part in archive.infolist()))
    book = openpyxl.load_workbook(io.BytesIO(data), read_only=True, data_only=True)
    sheet = _choose_sheet(book, name, is_column)
    rows = _values(sheet, name)
    parts = (part for part in archive.namelist() if part.startswith("xl/worksheets/"))
    if not any(_UNCALCULATED.search(archive.read(part)) for part in parts):
        return rows
    formulas = _values(openpyxl.load_workbook(io.BytesIO(data), read_only=True)[sheet.title], name)
    return {
        number: [text if value is None else value for value, text in zip_longest(rows.get(number, ()), row)]
        for number, row in formulas.items()
    }


def _choose_sheet(book: Any, name: str, is_column: IsColumn | None) -> Any:
    """The one visible sheet with a known column; failing that, the one with a table on it."""
    heads = {}
    for sheet in book.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()
            rows = _as_text(list(islice(sheet.values, ROWS_SEARCHED)))
            if any(map(any, rows)):
                heads[sheet.title] = rows
    if not heads:
        raise InputError(f"{name} is empty.")
    titles = (
        [title for title, rows in heads.items() if find_named_header(rows, is_column) is not None]
        or [title for title, rows in heads.items() if sum(sum(map(bool, row)) > 1 for row in rows) > 1]
        or list(heads)
    )
    if len(titles) > 1:
        raise InputError(
            f"{name} has a table on several sheets: {', '.join(titles)}. "
            "Hide the others, or save the one you mean as a file of its own."
        )
    return book[titles[0]]


def _values(sheet: Any, name: str) -> dict[int, Any]:
    """The rows that hold something, by their number."""
    sheet.reset_dimensions()  # some programs state the wrong size
    rows, width, scanned, filled, characters = {}, 0, 0, 0, 0
    for number, row in enumerate(sheet.values, start=1):
        scanned += len(row)
        if count := len(row) - row.count(None):
            rows[number] = row = _without_blank_end(row, count)
            width, filled = max(width, len(row)), filled + count
            # A text is stored once, however many cells repeat it.
            characters += sum(len(value) for value in row if isinstance(value, str))
        limits.check_shape(name, number - 1, 0)
        limits.check_shape(name, len(rows) - 1, width)
        limits.check_cells(name, scanned)
        limits.check_omitted(name, len(rows) * width - filled)
        limits.check_unpacked_xlsx(name, characters)
    return rows


def _without_blank_end(row: Any, count: int) -> Any:
    """A row of `count` values. It runs to its last formatted cell, which may be the sheet's last column."""
    if row[-1] is not None:
        return row
    places = (place for place, value in enumerate(row) if value is not None)
    return row[: next(islice(places, count - 1, None)) + 1]


def _as_text(rows: list[Any]) -> list[list[str]]:
    return [[cell_text(value) for value in row] for row in rows]
