"""A table as it was read, and the typed views of its columns."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from tsa_engine.formats.tables.numbers import parse_numbers
from tsa_engine.formats.tables.sheet import Column
from tsa_engine.formats.tables.times import parse_times

_ON = pa.array(["true", "yes", "y", "on", "wahr", "vrai", "verdadero", "是"])
_OFF = pa.array(["false", "no", "n", "off", "falsch", "faux", "falso", "否"])


def column_key(header: str) -> str:
    """What headers share when they differ only in case, spacing and punctuation."""
    words = "_".join(re.findall(r"[^\W_]+", unicodedata.normalize("NFKC", header).casefold()))
    return re.sub(r"(?<!\d)_|_(?!\d)", "", words)


def column_letter(position: int) -> str:
    """0 is A and 26 is AA, as in a spreadsheet."""
    return (column_letter(position // 26 - 1) if position >= 26 else "") + chr(ord("A") + position % 26)


def header_unit(header: str) -> str:
    """The unit that ends a header, in lower case: mw for gen_38_p_mw. "" if there is none."""
    match = re.search(r"(?:^|[\W_])(mw|mvar|pu|s|deg|hz)\W*$", header.casefold())
    return match[1] if match else ""


def _strip_words(column: Column, header: str, is_ratio: bool, is_switch: bool) -> tuple[Column, np.ndarray]:
    """The column with digits for its on and off words and without its unit, and what to divide it by."""
    cells, divisor = column.cells, np.ones(1)
    if not pa.types.is_string(cells.type) or not _has_letters(cells):
        return column, divisor
    cells = pc.utf8_lower(cells)
    if is_switch:
        cells = pc.if_else(pc.is_in(cells, _ON), "1", pc.if_else(pc.is_in(cells, _OFF), "0", cells))
    if is_ratio:
        divisor = np.where(np.asarray(pc.ends_with(cells, "%")), 100.0, 1.0)
    if unit := "%" if is_ratio else header_unit(header):
        cells = pc.utf8_trim_whitespace(pc.replace_substring_regex(cells, f"{unit}$", ""))
    return Column(cells, column.is_number), divisor


def _has_letters(cells: pa.Array) -> bool:
    """Whether any byte is a letter or a percent sign. Far quicker than a look at each cell."""
    data = np.frombuffer(cells.buffers()[2] or b"", np.uint8)
    return bool(((data > ord("9")) | (data == ord("%"))).any())


@dataclass(frozen=True, eq=False)
class Table:
    """Cells by header. Each typed view gives values, and a mask or a note for the cells it cannot read."""

    name: str
    columns: dict[str, Column]
    letters: dict[str, str]
    rows: np.ndarray  # each row's number in the file
    overlong: np.ndarray  # rows with more cells than the header, whose values may have shifted
    point_is_decimal: bool

    def __len__(self) -> int:
        return len(self.rows)

    @property
    def headers(self) -> list[str]:
        return list(self.columns)

    def problems(self) -> Problems:
        """A fresh list of what is wrong with each row, which the typed views add to."""
        problems = Problems(self)
        for row in self.overlong.nonzero()[0].tolist():
            problems.add_row(
                row,
                "has more cells than the header. Put quotation marks round text that holds the delimiter.",
            )
        return problems

    def text(self, header: str) -> np.ndarray:
        """The cells as written, with "" for a blank."""
        return self._strings(header).to_numpy(zero_copy_only=False)

    def values(self, header: str) -> pd.Series:
        """Numbers if the whole column is numbers and no spelling such as 007 or 1.10 is lost; else text."""
        cells = self._strings(header)
        plain = pc.match_substring_regex(cells, r"^(-?(0|[1-9]\d{0,13})(\.(0|\d*[1-9]))?)?$")
        text = pd.Series(self.text(header))
        if self.point_is_decimal and pc.all(plain).as_py() and text.any():
            whole = not pc.any(pc.match_substring(cells, ".")).as_py()
            return text.mask(text == "").astype(float).astype("Int64" if whole else float)
        return text

    def numbers(
        self,
        headers: Sequence[str],
        problems: Problems,
        *,
        optional: Collection[str] = (),
        ratios: Collection[str] = (),
        switches: Collection[str] = (),
    ) -> pd.DataFrame:
        """Finite floats, with NaN and a problem for any other cell. Ask for all columns in one call, so that
        one can settle another's decimal mark.

        A cell may repeat its header's unit. `optional` columns may be blank, `ratios` may be written as 95%,
        and `switches` as TRUE or off.
        """
        stripped = [
            _strip_words(self.columns[header], header, header in ratios, header in switches)
            for header in headers
        ]
        numbers = {}
        parsed = parse_numbers([column for column, _ in stripped], self.point_is_decimal)
        for header, (_, divisor), (values, ambiguous) in zip(headers, stripped, parsed, strict=True):
            numbers[header] = np.where(self.overlong, np.nan, values / divisor)
            unread = np.isnan(values)
            if not unread.any():
                continue
            cells = self._strings(header)
            blank, formula = np.asarray(pc.equal(cells, "")), np.asarray(pc.starts_with(cells, "="))
            if header not in optional:
                problems.add(header, blank, "Enter a value; a blank is not zero.")
            problems.add(
                header, formula, "The formula has no saved value. Open the file in Excel and save it."
            )
            problems.add(
                header, ambiguous, "That mark could be a decimal mark or a thousands separator. "
                "Remove the separator, or add a zero to the decimals.",
            )  # fmt: skip
            wanted = "Enter 0 or 1." if header in switches else "Enter a plain number."
            problems.add(header, unread & ~(blank | formula | ambiguous), wanted)
        return pd.DataFrame(numbers, index=range(len(self)))

    def times(self, header: str, problems: Problems) -> np.ndarray | None:
        """Time stamps, with NaT for a blank and a problem for any other cell. None if no cell is a date."""
        cells = self._strings(header)
        times, ambiguous = parse_times(cells)
        if np.isnat(times).all() and not ambiguous.any():
            return None
        problems.add(
            header, ambiguous, "Either the day or the month could come first. Write it as 2024-12-31."
        )
        unread = np.isnat(times) & ~ambiguous & np.asarray(pc.not_equal(cells, ""))
        problems.add(header, unread, "Enter a date and time, such as 2024-12-31 18:00.")
        return times

    def _strings(self, header: str) -> pa.Array:
        return self.columns[header].cells.cast(pa.string()).fill_null("")


class Problems:
    """What is wrong with each row of a table, in words that name the cell."""

    SHOWN_PER_ROW = 3

    def __init__(self, table: Table) -> None:
        self._table = table
        self._notes: dict[int, list[str]] = {}
        self.counts = np.zeros(len(table), int)

    def add(self, header: str, bad: np.ndarray, advice: str) -> None:
        """Note the cells of one column that the mask `bad` marks."""
        table = self._table
        bad = bad & ~table.overlong
        rows = (bad & (self.counts < self.SHOWN_PER_ROW)).nonzero()[0]
        self.counts += bad
        for row, cell in zip(rows, table.columns[header].cells.take(rows).to_pylist(), strict=True):
            text = "" if cell is None else str(cell)
            content = f'"{text[:40]}{"…" * (len(text) > 40)}"' if text else "blank"
            where = f"Row {table.rows[row]}, column {table.letters[header]} ({header})"
            self._notes.setdefault(row, []).append(f"{where} is {content}. {advice}")

    def add_row(self, row: int, complaint: str) -> None:
        self.counts[row] += 1
        self._notes.setdefault(row, []).append(f"Row {self._table.rows[row]} {complaint}")

    def messages(self) -> np.ndarray:
        """One text a row, "" for a good one."""
        messages = np.full(len(self.counts), "", object)
        for row, notes in self._notes.items():
            more = self.counts[row] - len(notes)
            messages[row] = " ".join(notes) + (f" Other bad cells in this row: {more}." if more else "")
        return messages
