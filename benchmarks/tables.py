"""Printing markdown tables, whole or a row at a time."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def print_head(*titles: str) -> None:
    print()
    print_row(*titles)
    print(f"|{'---|' * len(titles)}", flush=True)


def print_table(titles: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print_head(*titles)
    for row in rows:
        print_row(*row)
    print(flush=True)
