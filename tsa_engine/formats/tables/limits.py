"""How large a table may be."""

from tsa_engine.errors import InputError

MAX_FILE_BYTES = 500_000_000
MAX_UNPACKED_XLSX_BYTES = 300_000_000
MAX_ROWS = 2_000_000
MAX_COLUMNS = 16_384
MAX_CELLS = 500_000_000


def check_bytes(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise InputError(
            f"{name} is {size / 1e6:,.0f} MB; the limit is {MAX_FILE_BYTES / 1e6:,.0f} MB. "
            "Split it, or save it as Parquet."
        )


def check_shape(name: str, rows: int, columns: int) -> None:
    sizes = (
        (rows, MAX_ROWS, "rows"),
        (columns, MAX_COLUMNS, "columns"),
        (rows * columns, MAX_CELLS, "cells"),
    )
    for count, limit, what in sizes:
        if count > limit:
            raise InputError(f"{name} has more than {limit:,} {what}, which is the limit. Split it.")
