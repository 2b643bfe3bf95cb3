"""Telling the header from the titles and notes above it."""

import re
from collections.abc import Callable, Sequence
from statistics import median_high

ROWS_SEARCHED = 100

IsColumn = Callable[[str], bool]

_NUMERAL = re.compile(r"[-+\d.,:/ eE]*\d")


def find_named_header(rows: Sequence[Sequence[str]], is_column: IsColumn | None) -> int | None:
    """The first row with a name that the caller knows."""
    if is_column is None:
        return None
    return next((i for i, row in enumerate(rows) if any(cell and is_column(cell) for cell in row)), None)


def find_header(rows: Sequence[Sequence[str]], is_column: IsColumn | None) -> int | None:
    """The first row with a known name; failing that, the first as wide as the data, unless it is data."""
    named = find_named_header(rows, is_column)
    filled = {
        i: cells for i, row in enumerate(rows) if (cells := [j for j, c in enumerate(row) if c.strip()])
    }
    if named is not None or not filled:
        return named
    data = list(filled.values())[len(filled) // 2 :]
    count, reach = median_high(map(len, data)), median_high(cells[-1] for cells in data)
    first = next(
        i
        for i, cells in filled.items()
        if len(cells) >= 0.75 * count or (len(cells) > 1 and cells[-1] >= reach)
    )
    return None if all(_NUMERAL.fullmatch(rows[first][j].strip()) for j in filled[first]) else first


def two_row_names(headers: Sequence[str], under: Sequence[str]) -> list[str] | None:
    """Names that repeat, each joined to the words under it, as in a device over its quantity."""
    names = [f"{header} {cell}".strip() for header, cell in zip(headers, under, strict=True)]
    repeats = len(set(filter(None, headers))) < len(list(filter(None, headers)))
    words = all(
        cell.strip() and not _NUMERAL.match(cell.strip()) for h, cell in zip(headers, under, strict=True) if h
    )
    return names if repeats and words else None
