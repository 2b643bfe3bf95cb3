"""How large a table may be."""

import math

from tsa_engine.errors import InputError

MAX_FILE_BYTES = 500_000_000
MAX_UNPACKED_XLSX_BYTES = 300_000_000
MAX_UNPACKED_PARQUET_BYTES = 2_000_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 500_000_000
MAX_OMITTED_CELLS = 10_000_000


def check_bytes(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is {math.ceil(size / 1e6):,} MB; the limit is {MAX_FILE_BYTES / 1e6:,.0f} MB. "
            "Split it, or save it as Parquet."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    _check_count(name, rows, MAX_ROWS, "rows")
    _check_count(name, columns, MAX_COLUMNS, "columns")
    check_cells(name, rows * columns)


def check_cells(name: str, cells: int) -> None:
    _check_count(name, cells, MAX_CELLS, "cells")


def check_unpacked_xlsx(name: str, size: int) -> None:
    _check_unpacked(name, size, MAX_UNPACKED_XLSX_BYTES, "a workbook. Save it as CSV")


def check_unpacked_parquet(name: str, size: int) -> None:
    _check_unpacked(name, size, MAX_UNPACKED_PARQUET_BYTES, "Parquet. Split it")


def check_omitted(name: str, cells: int) -> None:
    """Cells that the file leaves out cost it no bytes, and cost the reader as much as any other."""
    if cells > MAX_OMITTED_CELLS:
        raise InputError(
            f"{name} leaves out more than {MAX_OMITTED_CELLS:,} cells, which is the limit. "
            "Look for a stray cell far to the right, or for many empty rows."
        )


def _check_count(name: str, count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"{name} has more than {limit:,} {what}, which is the limit. Split it.")


def _check_unpacked(name: str, size: int, limit: int, advice: str) -> None:
    if size > limit:
        raise InputError(
            f"{name} unpacks to more than {limit / 1e6:,.0f} MB, which is the limit for {advice}."
        )
