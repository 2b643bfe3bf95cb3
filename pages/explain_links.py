"""Addresses of the Explain page. It explains a point's margin, unless they name a fault or a table's row."""

from __future__ import annotations

from urllib.parse import urlsplit

from pages.fault_links import fault_query
from pages.selection import Selection
from tsa_engine.grid.contingencies import Contingency

PATH = "/explain"


def explain_fault_href(selection: Selection, fault: Contingency, clearing_ms: float | None = None) -> str:
    return selection.href(PATH, **fault_query(fault), clearing_ms=clearing_ms)


def explanation_of(href: str) -> str:
    """The address that explains the point, or the fault, of another page's address."""
    return f"{PATH}?{urlsplit(href).query}"


def explain_row_href(
    selection: Selection, model_id: str, table_id: str | None = None, row: int | None = None
) -> str:
    """`row` is the row's number in its file. By default it is a held-out row of the model's own table."""
    return selection.href(PATH, model=model_id, table=table_id, row=row)
