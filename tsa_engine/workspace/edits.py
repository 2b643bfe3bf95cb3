"""Changing one operating point by hand."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import fields, replace

import numpy as np

from tsa_engine.errors import InputError
from tsa_engine.formats.scenario_columns import LOAD_SCALE, Quantity, quantities
from tsa_engine.formats.tables import column_key
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints, balance


def edit_point(grid: Grid, start: OperatingPoints, changes: Mapping[str, float | str]) -> OperatingPoints:
    """`start` with new values for some scenario columns.

    The rules are a scenario table's, with `start` in place of the base case: `load_scale` multiplies its
    loads, its power factors hold, and units that are not set share the change in proportion to its dispatch.
    """
    known = quantities(grid)
    values = {known[column_key(name)]: value for name, value in changes.items()}
    numbers = {quantity: _number(quantity, value) for quantity, value in values.items()}
    point = start[0]
    free = np.ones(len(grid.units.bus), bool)
    for quantity in sorted(numbers, key=lambda q: (q.field != LOAD_SCALE, q.field != "load_p_mw")):
        value, element = numbers[quantity], quantity.element
        if quantity.field == LOAD_SCALE:
            point.load_p_mw[:] *= value
            point.load_q_mvar[:] *= value
            continue
        getattr(point, quantity.field)[0, element] = value
        if quantity.field == "load_p_mw" and (before_mw := start.load_p_mw[0, element]):
            point.load_q_mvar[0, element] = value / before_mw * start.load_q_mvar[0, element]
        elif quantity.field == "unit_p_mw":
            free[element] = False
    from_start = replace(
        grid,
        loads=replace(grid.loads, p_mw=start.load_p_mw[0]),
        units=replace(grid.units, p_mw=start.unit_p_mw[0]),
    )
    balance(from_start, point, free)
    return point


def same_point(a: OperatingPoints, b: OperatingPoints) -> bool:
    """Equal but for the rounding of `balance`."""
    return all(np.allclose(getattr(a, f.name), getattr(b, f.name), rtol=0, atol=1e-9) for f in fields(a))


def _number(quantity: Quantity, value: float | str) -> float:
    try:
        number = float(value)
    except ValueError:
        number = math.nan
    if not quantity.low <= number <= quantity.high:
        raise InputError(
            f"{quantity.description} is “{value}”. Enter a number between {quantity.low:.10g} and "
            f"{quantity.high:.10g}, with a point for decimals."
        )
    return number
