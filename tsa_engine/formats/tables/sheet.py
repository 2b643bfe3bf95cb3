"""The cells under a header, as each kind of file delivers them."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa


@dataclass(frozen=True, eq=False)
class Column:
    """Text or typed values. `is_number` marks the cells of a text column that were stored as numbers."""

    cells: pa.Array
    is_number: np.ndarray | None = None

    @classmethod
    def from_values(cls, values: Sequence[Any]) -> "Column":
        is_number = np.array([isinstance(value, int | float | np.number) for value in values], bool)
        return cls(pa.array([cell_text(value) for value in values], pa.string()), is_number)

    def filter(self, keep: np.ndarray) -> "Column":
        return Column(self.cells.filter(keep), None if self.is_number is None else self.is_number[keep])


@dataclass(frozen=True, eq=False)
class Sheet:
    headers: Sequence[str]
    columns: Sequence[Column]
    rows: np.ndarray  # each row's number in the file
    point_is_decimal: bool = True  # whether 1.234 can be read without other evidence
    overlong: Sequence[int] = field(default_factory=list)  # rows with more cells than the header


def cell_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return "" if pd.isna(value) is True else str(value)
