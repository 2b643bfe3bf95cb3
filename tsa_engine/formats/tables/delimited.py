"""CSV and other delimited text."""

import csv
import io
import re
from collections import Counter
from itertools import islice

import numpy as np
import pyarrow as pa
import pyarrow.csv

from tsa_engine.errors import InputError
from tsa_engine.formats.tables.header import ROWS_SEARCHED, IsColumn, find_header
from tsa_engine.formats.tables.limits import check_omitted, check_shape
from tsa_engine.formats.tables.sheet import Column, Sheet
from tsa_engine.formats.text import decode

_DELIMITERS = "\t;,|"  # a tie goes to the earlier, as a comma may also be a decimal mark
_ONE_COLUMN = "\x1f"  # a delimiter that never occurs
_HEAD_CHARACTERS = 2_000_000


def read_delimited(data: bytes, name: str, is_column: IsColumn | None) -> Sheet:
    text = _decode(data, name)
    declared = re.match(r'"?sep=(.)"?[,;\t]*(\r\n|\r|\n)', text, re.IGNORECASE)
    if declared and declared[1] in _DELIMITERS:
        text = text[declared.end() :]  # Excel gives this line no row number either
        delimiter = declared[1]
    else:
        delimiter = _choose_delimiter(text, is_column)
    line_count = max(text.count("\n"), text.count("\r")) + (text[-1:] not in "\r\n")
    check_shape(
        name,
        line_count - 1,
        text[:_HEAD_CHARACTERS].partition("\n")[0].partition("\r")[0].count(delimiter) + 1,
    )
    head = _head(text, delimiter)
    header = find_header(head, is_column)
    if header is None:
        _check_quotes(text, delimiter, name)
        raise InputError(f"{name} has no header row. Put a row of column names above the values.")
    headers = head[header]
    width = max(len(headers), _usual_width(head[header + 1 :])[0])
    check_shape(name, line_count - 1, width)
    # Line breaks within quotation marks are no rows, so a file that has any gets the benefit of its size.
    check_omitted(name, line_count * (width - 1) - (len(text) if '"' in text else text.count(delimiter)))
    try:
        cells, overlong = _parse(text, delimiter, width)
    except (pa.ArrowInvalid, csv.Error) as error:
        _check_quotes(text, delimiter, name)
        raise InputError(
            f"{name} cannot be read as CSV. Open it in a spreadsheet and save it again."
        ) from error
    if cells.num_rows < line_count:
        _check_quotes(text, delimiter, name)
    for extra in cells.columns[len(headers) :]:
        overlong += [row for row, cell in enumerate(extra.to_pylist()) if cell.strip()]
    return Sheet(
        headers,
        [Column(column[header + 1 :].combine_chunks()) for column in cells.columns[: len(headers)]],
        rows=np.arange(header + 1, cells.num_rows) + 1,
        point_is_decimal=delimiter in (",", _ONE_COLUMN),
        overlong=[row + 1 for row in overlong if row > header],
    )


def _decode(data: bytes, name: str) -> str:
    text = decode(data)
    if text is None or re.search(r"^\0|[\x01-\x08]", text[:1000]):
        raise InputError(f"{name} holds binary data, not a table. Give a CSV, xlsx or Parquet file.")
    if not re.search(r"[^\s,;]", text):
        raise InputError(f"{name} is empty.")
    if re.match(r'\s*(<[!?a-zA-Z]|\{\s*"|\[\s*[\[{])', text):
        raise InputError(f"{name} is HTML, XML or JSON, not a table. Give a CSV, xlsx or Parquet file.")
    return text.replace("\0", " ")  # the padding of fixed-width exports


def _head(text: str, delimiter: str) -> list[list[str]]:
    lines = io.StringIO(text[:_HEAD_CHARACTERS], newline="")
    rows: list[list[str]] = []
    try:
        rows.extend(islice(csv.reader(lines, delimiter=delimiter), ROWS_SEARCHED))
    except csv.Error:  # an enormous cell: a quote that never closes, or the wrong delimiter
        return rows
    return rows


def _usual_width(rows: list[list[str]]) -> tuple[int, int]:
    """The commonest number of cells in a row that is split at all, and how many rows have it."""
    return (Counter(len(row) for row in rows if len(row) > 1).most_common(1) or [(1, 0)])[0]


def _choose_delimiter(text: str, is_column: IsColumn | None) -> str:
    """The one that splits the header, and the most rows to one width."""

    def score(delimiter: str) -> tuple[int, int]:
        rows = _head(text, delimiter)
        header = find_header(rows, is_column)
        if header is None or len(rows[header]) < 2:
            return 0, 0
        known = sum(map(is_column, rows[header])) if is_column else 0
        return known, _usual_width(rows[header:])[1]

    scores = {delimiter: score(delimiter) for delimiter in _DELIMITERS}
    best = max(scores, key=scores.__getitem__)
    return best if any(scores[best]) else _ONE_COLUMN


def _parse(text: str, delimiter: str, width: int) -> tuple[pa.Table, list[int]]:
    """Every record as `width` text cells, and the positions of those that had more."""
    ragged: dict[int, str] = {}

    def set_aside(row: pyarrow.csv.InvalidRow) -> str:
        ragged[row.number - 1] = row.text
        return "skip"

    names = [str(column) for column in range(width)]
    cells = pyarrow.csv.read_csv(
        pa.BufferReader(text.encode()),
        # Only a single thread knows the row numbers.
        pyarrow.csv.ReadOptions(column_names=names, use_threads=False, block_size=2**23),
        pyarrow.csv.ParseOptions(
            delimiter=delimiter,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        ),
        pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(names, pa.string())),
    )
    if not ragged:
        return cells, []
    rows = {at: next(csv.reader([line], delimiter=delimiter)) for at, line in ragged.items()}
    padded = zip(*((row + [""] * width)[:width] for row in rows.values()), strict=True)
    cells = pa.concat_tables([cells, pa.table([pa.array(column) for column in padded], names)])
    positions = np.concatenate([np.delete(np.arange(cells.num_rows), list(rows)), list(rows)])
    overlong = [at for at, row in rows.items() if len(row) > width and any(row)]
    return cells.take(np.argsort(positions)), overlong


def _check_quotes(text: str, delimiter: str, name: str) -> None:
    """Refuse a stray quotation mark, which would swallow the rows after it."""
    if '"' not in text:
        return
    row = 1
    try:
        for _ in csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, strict=True):
            row += 1
    except csv.Error:
        raise InputError(
            f'{name}, row {row}: a cell opens with a quotation mark (") that does not close. Remove the mark.'
        ) from None
