"""Writing tables so that text stays text in a spreadsheet."""

import io
import os
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from tsa_engine.aside import aside
from tsa_engine.errors import InputError
from tsa_engine.files import whole_file

SUFFIXES = (".csv", ".xlsx", ".parquet")

_LARGE_CELLS = {".csv": 500_000, ".xlsx": 50_000}
_XLSX_ROWS, _XLSX_COLUMNS = 1_048_575, 16_384
# Text that already starts with an apostrophe gains one more, so that reading can always take one off.
_FORMULA = r"'*\s*[-=+@]"
_NEEDS_GUARD = re.compile(rf"(?!-\d+(\.\d+)?([eE][-+]?\d+)?\Z){_FORMULA}")


def table_bytes(frame: pd.DataFrame, suffix: str) -> bytes:
    """The table as a file of the kind that `suffix` names: .csv, .xlsx or .parquet."""
    suffix = _check_suffix(suffix)
    if suffix == ".parquet":
        return frame.to_parquet(index=False)
    write = _xlsx if suffix == ".xlsx" else _csv_file
    return aside(write, frame) if frame.size > _LARGE_CELLS[suffix] else write(frame)


def write_table(frame: pd.DataFrame, target: Path | str | BinaryIO) -> None:
    """Write to a path, whole or not at all and in the kind that its suffix names, or to a stream as CSV."""
    if not isinstance(target, Path | str):
        target.write(_csv(frame).encode())
        return
    with _draft(Path(target)) as file:
        file.write(table_bytes(frame, Path(target).suffix))


def write_frames(frames: Iterable[pd.DataFrame], target: Path | BinaryIO) -> None:
    """`write_table` for a table that comes in parts. CSV and Parquet hold only one part in memory."""
    if not isinstance(target, Path):
        for number, frame in enumerate(frames):
            target.write(_csv(frame, with_header=not number).encode())
        return
    if target.suffix.lower() == ".xlsx":
        write_table(pd.concat(frames), target)
        return
    with _draft(target) as file:
        if target.suffix.lower() == ".csv":
            write_frames(frames, file)
            return
        parts = (pa.Table.from_pandas(frame, preserve_index=False) for frame in frames if len(frame))
        first = next(parts)
        with pq.ParquetWriter(file, first.schema, use_dictionary=False) as writer:
            for part in chain([first], parts):
                writer.write_table(part)


@contextmanager
def _draft(target: Path) -> Iterator[BinaryIO]:
    """A file that takes the target's place once it is complete."""
    check_writable(target)
    try:
        with whole_file(target.resolve()) as file:
            yield file
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror}.") from error


def check_writable(path: Path) -> None:
    """Raise `InputError` now if `write_table` would refuse the path later."""
    folder = path.resolve().parent
    try:
        if path.is_dir():
            raise InputError(f"Cannot write {path}: it is a folder. Add a file name.")
        if not folder.is_dir():
            raise InputError(f"Cannot write {path}: there is no folder {folder}.")
        if not os.access(folder, os.W_OK) or (path.exists() and not os.access(path, os.W_OK)):
            raise InputError(f"Cannot write {path}: permission denied.")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}.") from error
    _check_suffix(path.suffix)


def unguard(cells: pa.Array) -> pa.Array:
    """Undo the apostrophe that keeps a CSV cell from being run as a formula."""
    if not pc.any(pc.starts_with(cells, "'")).as_py():
        return cells
    return pc.replace_substring_regex(cells, f"^'({_FORMULA})", r"\1")


def _check_suffix(suffix: str) -> str:
    if suffix.lower() not in SUFFIXES:
        raise InputError(f"The name of the file to write must end in one of {', '.join(SUFFIXES)}.")
    return suffix.lower()


def _guard(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and _NEEDS_GUARD.match(value) else value


def _csv_file(frame: pd.DataFrame) -> bytes:
    text = _csv(frame)
    return text.encode("ascii" if text.isascii() else "utf-8-sig")  # Excel needs the BOM to see UTF-8


def _csv(frame: pd.DataFrame, with_header: bool = True) -> str:
    guarded = frame.copy(deep=False)
    for position, (_, values) in enumerate(frame.items()):
        if values.dtype.kind in "OU":
            # The csv module quotes only the line break that it ends rows with.
            cells = [_guard(re.sub("\r\n?", "\n", v)) if isinstance(v, str) else v for v in values]
            guarded.isetitem(position, pd.array(cells, object))
    header = with_header and [_guard(h) for h in frame.columns]
    return guarded.to_csv(index=False, header=header, lineterminator="\n")


def _xlsx(frame: pd.DataFrame) -> bytes:
    import openpyxl
    from openpyxl.cell.cell import ILLEGAL_CHARACTERS_RE, WriteOnlyCell

    if len(frame) > _XLSX_ROWS or len(frame.columns) > _XLSX_COLUMNS:
        raise InputError("The table is too large for a workbook. Write it as CSV or Parquet.")
    book = openpyxl.Workbook(write_only=True)
    sheet = book.create_sheet("Table")
    sheet.freeze_panes = "A2"
    for position, header in enumerate(frame.columns, start=1):
        letter = openpyxl.utils.get_column_letter(position)
        sheet.column_dimensions[letter].width = max(20 if header == "time" else 12, len(str(header)) + 2)

    def cell(value: Any) -> Any:
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        text = WriteOnlyCell(sheet, ILLEGAL_CHARACTERS_RE.sub("\ufffd", value))
        text.data_type = "s"  # openpyxl would take =… for a formula and #N/A for an error
        return text

    sheet.append([cell(str(header)) for header in frame.columns])
    for row in frame.astype(object).itertuples(index=False, name=None):
        sheet.append([cell(value) for value in row])
    buffer = io.BytesIO()
    book.save(buffer)
    return buffer.getvalue()
