"""Finding the columns of a table that has a fixed set of them."""

from __future__ import annotations

import re
from collections.abc import Callable, Collection, Sequence

from tsa_engine.errors import InputError
from tsa_engine.formats.tables.table import Table, column_key


def find_columns(
    table: Table,
    name_of: Callable[[str], str | None],
    kind: str,
    required: Sequence[str],
    known: Collection[str],
) -> dict[str, str]:
    """The header of each `known` column that the table has. `kind` is what messages call such a table."""
    headers: dict[str, str] = {}
    for header in table.headers:
        name = name_of(header)
        if name and headers.setdefault(name, header) != header:
            raise InputError(
                f"{table.name}: columns {headers[name]} and {header} both give {name}. Remove one."
            )
    if missing := [name for name in required if name not in headers]:
        raise InputError(
            f"{table.name} has no column {', '.join(missing)}. A {kind} has {', '.join(required)}, "
            f"and optionally {', '.join(name for name in known if name not in required)}."
        )
    return headers


def refuse_look_alikes(table: Table, used: Collection[str], patterns: dict[str, str]) -> None:
    """Refuse an unused header that matches a column's pattern, as it is likely that column misspelt."""
    for header in table.headers:
        key = column_key(header)
        for name, pattern in patterns.items():
            if header not in used and not key.startswith("note") and re.search(pattern, key):
                raise InputError(
                    f'{table.name}: column {table.letters[header]}, "{header}", is not known. The nearest '
                    f"valid name is {name}. If the column is only a remark, start its name with note_."
                )
