"""Numbers as people write them, with either decimal mark."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tsa_engine.formats.tables.sheet import Column


@dataclass(frozen=True, eq=False)
class _Readings:
    """A column read with a decimal point and with a decimal comma; NaN where a cell does not fit."""

    point: np.ndarray
    comma: np.ndarray

    @property
    def marks(self) -> set[str]:
        """The decimal marks that some cell proves."""
        point, comma = np.isfinite(self.point), np.isfinite(self.comma)
        return {mark for mark, proof in ((".", point & ~comma), (",", comma & ~point)) if proof.any()}


def parse_numbers(columns: Sequence[Column], point_is_decimal: bool) -> list[tuple[np.ndarray, np.ndarray]]:
    """Each column's values (NaN where unreadable) and its mask of ambiguous cells.

    A cell such as 1,234 follows the decimal mark that its column proves, or else all the columns together.
    """
    if point_is_decimal:
        plain = [_cast(column.cells) for column in columns]
        if all(values is not None for values in plain):
            return [(values, np.zeros(len(values), bool)) for values in plain if values is not None]
    readings = [_read(column) for column in columns]
    marks = [reading.marks for reading in readings]
    all_marks = set().union(*marks)
    parsed = []
    for reading, own_marks in zip(readings, marks, strict=True):
        point, comma, proven = reading.point, reading.comma, own_marks or all_marks
        values = np.where(np.isnan(point), comma, point)
        ambiguous = np.abs(point - comma) > 0
        if point_is_decimal and not own_marks and proven == {","}:
            # One stray 1,5 elsewhere must not turn this column's 830.125 into thousands.
            is_comma = np.abs(point) > np.abs(comma)
            values[is_comma] = comma[is_comma]
            ambiguous &= ~is_comma
        elif len(proven) == 1:
            values[ambiguous] = (point if proven == {"."} else comma)[ambiguous]
            ambiguous[:] = False
        elif point_is_decimal and not own_marks:
            ambiguous &= np.abs(point) > np.abs(comma)  # 1,234 is in doubt; 1.234 is not
        values[ambiguous] = np.nan
        parsed.append((values, ambiguous))
    return parsed


def _cast(cells: pa.Array) -> np.ndarray | None:
    """The column as finite floats or NaN, if every cell is a plain number."""
    try:
        values = cells.cast(pa.float64(), safe=False).to_numpy(zero_copy_only=False)
    except pa.ArrowInvalid:
        return None
    return np.where(np.isfinite(values), values, np.nan)


def _read(column: Column) -> _Readings:
    if not pa.types.is_string(column.cells.type):
        values = np.asarray(_cast(column.cells))
        return _Readings(values, values)
    if column.is_number is None and (quick := _read_uniform(column.cells)):
        return quick
    distinct = column.cells.dictionary_encode()
    both, rows = _read_both(distinct.dictionary), np.asarray(distinct.indices)
    point, comma = both.point[rows], both.comma[rows]
    return _Readings(point, comma if column.is_number is None else np.where(column.is_number, point, comma))


def _read_uniform(cells: pa.Array) -> _Readings | None:
    """A short cut for a column whose first cells prove one mark, and where no cell proves the other."""
    marks = _read_both(cells[:50]).marks
    if len(marks) != 1:
        return None
    (mark,) = marks
    plain = pc.match_substring_regex(cells, rf"^-?\d+([{mark}]\d+)?$")
    odd = _read_both(cells.filter(pc.invert(plain)))
    if odd.marks - marks:
        return None
    digits = pc.if_else(plain, cells, "nan")
    values = np.asarray(_cast(digits if mark == "." else pc.replace_substring(digits, ",", ".")))
    values[~np.asarray(plain)] = odd.point if mark == "." else odd.comma
    unfit = np.full(len(cells), np.nan)
    return _Readings(values, unfit) if mark == "." else _Readings(unfit, values)


def _read_both(cells: pa.Array) -> _Readings:
    cells = pc.replace_substring(pc.utf8_normalize(cells, "NFKC"), "−", "-")
    cells = pc.replace_substring_regex(cells, r"^\((.*)\)$|^(.+)-$", r"-\1\2")  # accountants' negatives
    return _Readings(_read_with(cells, ".", ","), _read_with(cells, ",", "."))


def _read_with(cells: pa.Array, decimal: str, thousands: str) -> np.ndarray:
    group = rf"[{thousands} '\x{{2019}}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d\d)*({group}\d{{3}})+)"  # also India's 1,23,456
    fits = pc.match_substring_regex(
        cells, rf"^[-+]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)([eE][-+]?\d+)?$"
    )
    digits = pc.replace_substring_regex(pc.if_else(fits, cells, "nan"), group, "")
    return np.asarray(_cast(pc.replace_substring(digits, decimal, ".")))
