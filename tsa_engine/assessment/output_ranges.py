"""Keeping each unit's range of output to what its controllers allow."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tsa_engine.errors import listed
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.system import system_of

_STEPS = 100  # from the base output to each limit
_SPARE = 0.005  # of the MVA base, for the losses that another reactive output adds


def narrow_output_ranges(grid: Grid) -> tuple[Grid, list[str]]:
    """The grid and a note. Otherwise balancing and sampling would take a unit past its governor's limit.

    Each unit is started at outputs across its range, with the voltage and reactive output of the base case.
    """
    units, base = grid.units, OperatingPoints.base(grid)
    copies = np.zeros(_STEPS + 1, int)
    points, flow = base[copies], solve_power_flow(grid, base)[copies]
    ends_mw = []
    for limit_mw in (units.p_min_mw, units.p_max_mw):
        flow.unit_s_mva.real = p_mw = np.linspace(units.p_mw, limit_mw, _STEPS + 1)
        beyond = system_of(grid).start(points, flow).beyond_limit
        last_good = beyond.argmax(axis=0) - 1  # -1, the limit itself, if it starts at all of them or at none
        end_mw, spare_mw = (
            p_mw[last_good, np.arange(len(limit_mw))],
            _SPARE * units.base_mva * (last_good >= 0),
        )
        ends_mw.append(end_mw - np.clip(end_mw - units.p_mw, -spare_mw, spare_mw))
    narrowed = (ends_mw[0] > units.p_min_mw) | (ends_mw[1] < units.p_max_mw)
    if not narrowed.any():
        return grid, []
    note = (
        "The controllers of these units cannot hold their whole range of active power, so it was narrowed: "
        f"{listed(np.array(grid.unit_names)[narrowed])}."
    )
    return replace(grid, units=replace(units, p_min_mw=ends_mw[0], p_max_mw=ends_mw[1])), [note]
