"""A grid and its study as tables for people to read, and the mark on results that rest on approximations."""

from __future__ import annotations

import textwrap
from collections.abc import Sequence
from dataclasses import astuple, fields

import pandas as pd

from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.models import MODELS

_MARK_LENGTH = 200


def marked(grid: Grid | None, table: pd.DataFrame) -> pd.DataFrame:
    """The table, with an `approximations` column if the grid was imported with any."""
    if grid is None or not grid.approximations:
        return table
    text = f"{len(grid.approximations)} accepted at import: {' '.join(grid.approximations)}"
    mark = pd.Series(
        textwrap.shorten(text, _MARK_LENGTH, placeholder=" ..."), table.index, name="approximations"
    )
    return pd.concat([table.drop(columns="approximations", errors="ignore"), mark], axis=1)


def contingency_table(contingencies: Sequence[Contingency]) -> pd.DataFrame:
    """A list as `read_contingencies` reads it."""
    table = pd.DataFrame(map(astuple, contingencies), columns=[part.name for part in fields(Contingency)])
    return table.astype(dict.fromkeys(("fault_bus", "trip_from", "trip_to"), "Int64"))


def model_values(grid: Grid) -> pd.DataFrame:
    """Every value of the dynamic data as it is simulated, under the model's name for it. As text."""
    rows = [
        (record.bus, record.unit_id, record.model, name, value if isinstance(value, str) else f"{value:.10g}")
        for record in grid.dynamics
        for name, value in zip(MODELS[record.model].fields, record.values, strict=False)
    ]
    return pd.DataFrame(rows, columns=["bus", "unit_id", "model", "parameter", "value"])
