"""Widening the limits that a grid's own base case starts a controller beyond."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tsa_engine.grid.network import DynamicRecord
from tsa_engine.grid.powerflow import PowerFlow
from tsa_engine.simulation.models.base import Site
from tsa_engine.simulation.system import start_unit
from tsa_engine.simulation.units import build_unit

_FAR_PU = 1e3
_ROOM_SHARE, _ROOM_PU = 0.05, 0.01  # past the starting value, so that nearby operating points start too
_HALVINGS = 20

Limit = tuple[int, str, int]  # a model's position, the parameter, and which way is outwards


def widen_limits(
    site: Site, records: list[DynamicRecord], flow: PowerFlow
) -> tuple[list[DynamicRecord], list[tuple[str, str]]]:
    """A unit's records, given in the order of their roles, and each model and limit that had to move."""
    unit = build_unit(records, site)

    def moved(moves: dict[Limit, float]) -> list[dict[str, float]]:
        values: list[dict[str, float]] = [{} for _ in records]
        for (position, name, way), move_pu in moves.items():
            values[position][name] = getattr(unit.parameters[position], name) + way * move_pu
        return values

    def rests(moves: dict[Limit, float]) -> bool:
        parameters = tuple(p._replace(**new) for p, new in zip(unit.parameters, moved(moves), strict=True))
        return not start_unit(*site, replace(unit, parameters=parameters), np.ones(1, bool), flow)[1][0]

    moves = {
        (position, name, way): _FAR_PU
        for position, model in enumerate(unit.models)
        for pair in model.limits
        for name, way in zip(pair, (-1, 1), strict=True)
        if name
    }
    if rests({}) or not rests(moves):
        return records, []
    for limit in moves:
        if rests(moves | {limit: 0.0}):
            moves[limit] = 0.0
    needed = [limit for limit, move_pu in moves.items() if move_pu]
    for limit in needed:
        too_little = 0.0
        for _ in range(_HALVINGS):
            middle = (too_little + moves[limit]) / 2
            if rests(moves | {limit: middle}):
                moves[limit] = middle
            else:
                too_little = middle
        moves[limit] += _ROOM_PU + _ROOM_SHARE * abs(moved(moves)[limit[0]][limit[1]])
    widened = [
        replace(record, values=tuple((dict(zip(model.fields, record.values, strict=True)) | new).values()))
        for record, model, new in zip(records, unit.models, moved(moves), strict=True)
    ]
    return widened, [(records[position].model, name) for position, name, _ in needed]
