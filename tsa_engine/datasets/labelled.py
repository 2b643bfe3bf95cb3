"""An analyst's own labelled table, from any simulator: which columns to learn from, and which not."""

from __future__ import annotations

import difflib
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.formats.tables import Table, column_key
from tsa_engine.formats.tables.numbers import parse_numbers
from tsa_engine.formats.tables.table import Problems, header_unit
from tsa_engine.learning.leaks import counts_rows, gives_label_away

GROUP_COLUMN = "operating_point"
LEAST_ROWS = 100
LEAST_OF_A_CLASS = 20  # rows, and groups too
LEAK = "gives the label away alone"
ROW_ID = "only tells rows apart"
OUTCOME = "describes the case or its outcome"
TEXT = "holds no numbers"
IGNORED = "as asked"
KEEPABLE = (LEAK, ROW_ID, OUTCOME)

_WORDS = {"stable", "unstable"}
_ID_NAME = re.compile(r"(^|[\W_])(id|index|idx|row|no|nr|number|sample|run|case|scenario|seed)\W*$")
_TIME_STAMPS = {"time", "date", "datetime", "timestamp"}  # a spreadsheet may save them as numbers
_LEAST_STAMP = 10_000  # days; a smaller `time` is a duration
_SHOWN = 6
_LARGEST = 1e30  # models work in single precision


@dataclass(frozen=True)
class Roles:
    """What the analyst says of the columns."""

    label: str
    unstable: str | None = None  # the label's value that means unstable
    group: str | None = None  # rows that share its value stay on one side of every split
    keep: Sequence[str] = ()  # learned from, although they would be left out
    ignore: Sequence[str] = ()


@dataclass(frozen=True, eq=False)
class Labelled:
    features: pd.DataFrame  # indexed by position in the table; NaN for a blank
    unstable: np.ndarray
    groups: np.ndarray
    label: str
    meanings: dict[str, str]  # stable or unstable, by the label's value
    group: str | None
    suspect: dict[str, str]  # why a column is no fit input; one kept on purpose is in `features` too
    notes: list[str]


def labelled_cases(table: Table, roles: Roles) -> Labelled:
    """The cases to learn from, or `InputError` saying what is wrong with the table or the roles."""
    label = column_named(table, roles.label)
    default_group = find_column(table, GROUP_COLUMN)
    group = column_named(table, roles.group) if roles.group else default_group
    if group == label:
        raise InputError(f"{label} cannot be both the label and the group.")
    reserved = {label, group, default_group}
    keep, ignore = ({column_named(table, name) for name in names} for names in (roles.keep, roles.ignore))
    if barred := sorted(keep & (reserved | ignore)):
        raise InputError(f"{barred[0]} cannot be kept: it is the label, a group or an ignored column.")
    _refuse_problems(table, table.problems())

    values = label_values(table, label)
    rows = (values != "").nonzero()[0]
    unstable = _unstable(table, label, values, roles.unstable)[rows]
    _check_size(table, unstable)

    headers = [header for header in table.headers if header not in reserved]
    suspect = {h: OUTCOME for h in headers if h.startswith("case_")} | dict.fromkeys(ignore, IGNORED)
    wanted = [header for header in headers if header not in suspect or header in keep]
    numbers, problems = read_numbers(table, _number_columns(table, wanted))
    numbers = numbers.iloc[rows]
    for header in wanted:
        if reason := _suspicion(header, numbers.get(header), unstable):
            suspect[header] = reason
    if barred := sorted(header for header in keep if suspect.get(header) == TEXT):
        raise InputError(f"{barred[0]} cannot be kept: it {TEXT}.")
    inputs = [header for header in wanted if header not in suspect or header in keep]
    if problems.counts.any():  # a bad cell matters only in a column that is used
        _refuse_problems(table, read_numbers(table, inputs)[1])
    suspect = {header: suspect[header] for header in headers if header in suspect}
    notes = _column_notes(suspect, keep)
    if not inputs:
        raise InputError(" ".join([f"{table.name} has no column left to learn from.", *notes]))

    features = numbers[inputs]
    groups = _groups(table, group, features, unstable)
    if group:
        notes.append(f"Rows with the same {group} stay on one side of every split.")
    if len(rows) < len(table):
        notes.append(f"Rows left out for a blank label: {len(table) - len(rows):,}.")
    if blanks := int(features.isna().to_numpy().sum()):
        notes.append(f"Blank cells read as missing values: {blanks:,}.")
    meanings = {values[rows[unstable.argmin()]]: "stable", values[rows[unstable.argmax()]]: "unstable"}
    return Labelled(features, unstable, groups, label, meanings, group, suspect, notes)


def find_column(table: Table, name: str) -> str | None:
    """The header that is `name`, or the only one that differs from it in case or punctuation alone."""
    if name in table.columns:
        return name
    key = column_key(name)
    alike = [header for header in table.headers if key and column_key(header) == key]
    return alike[0] if len(alike) == 1 else None


def column_named(table: Table, name: str) -> str:
    if header := find_column(table, name):
        return header
    near = difflib.get_close_matches(name, table.headers, 1)
    advice = f"Did you mean {near[0]}?" if near else f"Its columns are {listing(table.headers)}."
    raise InputError(f"{table.name} has no column {name}. {advice}")


def label_values(table: Table, label: str) -> np.ndarray:
    """The column's cells in one spelling each, with "" for a blank."""
    cells = pd.Series(table.text(label))
    return cells.map({cell: _spelling(cell) for cell in cells.unique()}).to_numpy()


def means_itself(values: Sequence[str]) -> bool:
    """Whether a label's values are the words stable and unstable."""
    return set(values) <= _WORDS


def read_numbers(table: Table, headers: Sequence[str]) -> tuple[pd.DataFrame, Problems]:
    """The columns as numbers. A blank is NaN; so is any other unreadable cell, which is also a problem."""
    problems = table.problems()
    numbers = table.numbers(headers, problems, optional=headers)
    if problems.counts.any():
        # Columns of TRUE and off, or of percentages, are rare: only a table that needs it is read again.
        words = [header for header in headers if numbers[header].isna().all()]
        problems = table.problems()
        numbers = table.numbers(headers, problems, optional=headers, switches=words, ratios=words)
    return numbers.clip(-_LARGEST, _LARGEST), problems


def listing(names: Sequence[str]) -> str:
    more = len(names) - _SHOWN
    return ", ".join(names[:_SHOWN]) + (f" and {more:,} more" if more > 0 else "")


def _spelling(cell: str) -> str:
    folded = unicodedata.normalize("NFKC", cell).strip().casefold()
    return re.sub(r"^(-?\d+)[.,]0*$", r"\1", folded.replace("−", "-"))


def _unstable(table: Table, label: str, values: np.ndarray, said: str | None) -> np.ndarray:
    counts = Counter(values[values != ""])
    found = [value for value, _ in counts.most_common()]
    where, shown = f"{table.name}: the label {label}", listing([f'"{value[:20]}"' for value in found])
    if len(found) < 2:
        held = f"holds only {shown}" if found else "is blank"
        raise InputError(f"{where} {held}. A model needs both stable and unstable cases.")
    if len(found) > 2:
        row = table.rows[(values == found[2]).argmax()]
        raise InputError(
            f"{where} has {len(found):,} values ({shown}), and must have two. The third is in row {row}."
        )
    if said is None and not means_itself(found):
        raise InputError(f"{where} holds {shown}. Say which value means unstable (--unstable VALUE).")
    chosen = "unstable" if said is None else _spelling(said)
    if chosen not in found:
        raise InputError(f'{where} holds {shown}, and never "{said}".')
    if chosen == "stable" or "unstable" in set(found) - {chosen}:
        raise InputError(f'{where} holds {shown}, so "{said}" cannot be the one that means unstable.')
    return values == chosen


def _check_size(table: Table, unstable: np.ndarray) -> None:
    counts = int((~unstable).sum()), int(unstable.sum())
    if len(unstable) < LEAST_ROWS or min(counts) < LEAST_OF_A_CLASS:
        raise InputError(
            f"{table.name} has too few rows: {counts[0]:,} stable and {counts[1]:,} unstable. Training and "
            f"scoring need at least {LEAST_ROWS}, with {LEAST_OF_A_CLASS} of each class."
        )


def _number_columns(table: Table, headers: Sequence[str]) -> list[str]:
    """Those in which at least half of the filled cells are numbers. In the rest, text is no mistake."""
    numbers, problems = read_numbers(table, headers)
    chosen = []
    for header in headers:
        read = int(numbers[header].notna().sum())
        filled = (table.text(header) != "").sum() if problems.counts.any() and read < len(table) else read
        if 2 * read < filled:
            ((_, ambiguous),) = parse_numbers([table.columns[header]], table.point_is_decimal)
            read += ambiguous.sum()
        if read and 2 * read >= filled:
            chosen.append(header)
    return chosen


def _suspicion(header: str, column: pd.Series | None, unstable: np.ndarray) -> str | None:
    if column is None:
        return TEXT
    values = column.to_numpy()
    words = re.sub("(?<=[a-z])(?=[A-Z])", "_", header).casefold()
    named_id = _ID_NAME.search(words) and (column % 1 == 0).all() and 2 * column.nunique() > len(column)
    stamped = column_key(header) in _TIME_STAMPS and column.min() > _LEAST_STAMP
    if named_id or stamped or (not header_unit(header) and counts_rows(values)):
        return ROW_ID
    return LEAK if gives_label_away(values, unstable) else None


def _refuse_problems(table: Table, problems: Problems) -> None:
    bad = problems.messages()[problems.counts > 0]
    if len(bad):
        rows = "1 row" if len(bad) == 1 else f"{len(bad):,} rows"
        raise InputError("\n".join([f"{table.name}: {rows} cannot be read.", *bad[:_SHOWN]]))


def _groups(table: Table, group: str | None, features: pd.DataFrame, unstable: np.ndarray) -> np.ndarray:
    """Without a group column, rows that repeat one another form a group: a copy is no unseen case."""
    if group is None:
        keys = pd.util.hash_pandas_object(features, index=False).to_numpy()
    else:
        keys = label_values(table, group)[features.index]
        if (keys == "").any():
            row = table.rows[features.index[(keys == "").argmax()]]
            raise InputError(
                f"{table.name}: the group {group} is blank in row {row}. Give every row a group."
            )
    groups = pd.factorize(keys)[0]
    for word, members in (("stable", groups[~unstable]), ("unstable", groups[unstable])):
        if (count := len(np.unique(members))) < LEAST_OF_A_CLASS:
            what = f"values of {group}" if group else "different rows"
            raise InputError(
                f"{table.name}: the {word} cases come from too few {what} ({count}). "
                f"Holding some out for scoring needs at least {LEAST_OF_A_CLASS}."
            )
    return groups


def _column_notes(suspect: dict[str, str], keep: set[str]) -> list[str]:
    def kind(header: str) -> tuple[bool, str]:
        return header in keep, suspect[header]

    return [
        f"{'Kept on purpose' if kept else 'Left out'} ({reason}): {listing(list(headers))}."
        for (kept, reason), headers in groupby(sorted(suspect, key=kind), kind)
    ]
