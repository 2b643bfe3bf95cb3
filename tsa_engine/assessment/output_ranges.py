"""Keeping each unit's range of output to what its controllers allow."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from tsa_engine.errors import listed
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.reach import reachable_limit

_SPARE = 0.005  # of the MVA base, for the losses that another reactive output adds


def narrow_output_ranges(grid: Grid) -> tuple[Grid, list[str]]:
    """The grid and a note. Otherwise balancing and sampling would take a unit past its governor's limit.

    Each unit is started at outputs across its range, with the voltage and reactive output of the base case.
    """
    units = grid.units
    ends_mw = [reachable_limit(grid, units.p_mw, mw, 1, _SPARE) for mw in (units.p_min_mw, units.p_max_mw)]
    narrowed = (ends_mw[0] > units.p_min_mw) | (ends_mw[1] < units.p_max_mw)
    if not narrowed.any():
        return grid, []
    note = (
        "The controllers of these units cannot hold their whole range of active power, so it was narrowed: "
        f"{listed(np.array(grid.unit_names)[narrowed])}."
    )
    return replace(grid, units=replace(units, p_min_mw=ends_mw[0], p_max_mw=ends_mw[1])), [note]
