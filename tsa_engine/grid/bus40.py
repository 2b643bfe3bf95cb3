"""The change to the 39-bus grid with which Peng et al. test their online update."""

from __future__ import annotations

from dataclasses import fields, replace
from typing import Any

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.grid.network import Grid

GRIDS = ("ieee39", "ieee39-wind")
# The paper gives no data for the new equipment, so each piece is a copy of one that the grid has.
_UNIT_LIKE_BUS = 31
_BRANCHES_LIKE = {(4, 40): (6, 31), (4, 20): (26, 28), (4, 27): (26, 28)}
_NEW_SHARE = 0.6  # of its twin's rating, which the new unit takes from the other machines


def with_bus_40(grid: Grid) -> Grid:
    """A unit on a new bus 40, joined to bus 4, and lines 4-20 and 4-27. What was there keeps its position."""
    if grid.name not in GRIDS:
        raise InputError(f"The bus-40 experiment needs one of these grids: {', '.join(GRIDS)}.")
    twin_bus = grid.bus_index(_UNIT_LIKE_BUS)
    twin = int((grid.units.bus == twin_bus).argmax())
    new_bus, new_mw = len(grid.buses.number), _NEW_SHARE * grid.units.p_max_mw[twin]
    position = {40: new_bus} | {number: grid.bus_index(number) for number in (4, 20, 27)}
    machines = ~grid.units.is_wind
    eased_mw = grid.units.p_mw * (1 - machines * new_mw / grid.units.p_mw[machines].sum())
    at_new_bus = {field: [new_bus] for field in ("bus", "regulated_bus", "named_bus")}
    return replace(
        grid,
        name=f"{grid.name}-bus40",
        title=f"{grid.title}, with bus 40",
        buses=_extended(grid.buses, [twin_bus], number=[40]),
        branches=_extended(
            grid.branches,
            [grid.branch_index(*ends) for ends in _BRANCHES_LIKE.values()],
            from_bus=[position[bus] for bus, _ in _BRANCHES_LIKE],
            to_bus=[position[bus] for _, bus in _BRANCHES_LIKE],
        ),
        units=_extended(replace(grid.units, p_mw=eased_mw), [twin], p_mw=[new_mw], **at_new_bus),
        dynamics=(*grid.dynamics, *(replace(r, bus=40) for r in grid.dynamics if r.bus == _UNIT_LIKE_BUS)),
    )


def _extended(table: Any, like: list[int], **given: list[Any]) -> Any:
    """The table with copies of the rows `like` at its end, except for the `given` values."""
    columns = {field.name: getattr(table, field.name) for field in fields(table)}
    return replace(
        table, **{name: np.append(old, given.get(name, old[like])) for name, old in columns.items()}
    )
