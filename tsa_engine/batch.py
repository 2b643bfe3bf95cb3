"""Dataclasses whose fields share a first axis."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np


@dataclass(frozen=True, eq=False)
class Batch:
    """Indexed like an array. An integer gives a batch of one, so single cases need no code of their own."""

    def __len__(self) -> int:
        return len(getattr(self, fields(self)[0].name))

    def __getitem__(self, rows: Any) -> Self:
        rows = [rows] if isinstance(rows, int | np.integer) else rows
        return type(self)(*(getattr(self, field.name)[rows] for field in fields(self)))

    def __setitem__(self, rows: Any, other: Self) -> None:
        for field in fields(self):
            getattr(self, field.name)[rows] = getattr(other, field.name)

    @classmethod
    def concatenate(cls, batches: Sequence[Self]) -> Self:
        return cls(*(np.concatenate([getattr(b, field.name) for b in batches]) for field in fields(cls)))
