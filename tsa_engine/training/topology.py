"""What the switches alone say of each contingency, with no simulation."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np
import pandas as pd

from tsa_engine.formats.scenario_columns import quantities
from tsa_engine.grid.admittance import sum_by_bus
from tsa_engine.learning.familiarity import patterns_of
from tsa_engine.simulation.faults import can_happen, newly_cuts_off
from tsa_engine.simulation.study import Study


class Topology(NamedTuple):
    applies: np.ndarray  # (point, contingency): the fault is on a live line or bus
    islanding: np.ndarray  # a contingency that cuts off what it would not in the whole grid, or -1


def topology_of(study: Study, sections: pd.DataFrame) -> Topology:
    """Each distinct arrangement is traced once, however many points share it."""
    grid = study.grid

    def marked(field: str) -> np.ndarray:
        names = {q.element: q.name for q in quantities(grid).values() if q.field == field}
        return sections[list(names.values())].to_numpy() != 0

    loaded = sum_by_bus(grid, grid.loads.bus, marked("load_p_mw") | marked("load_q_mvar"))
    branch_on, occupied = marked("branch_on"), loaded | sum_by_bus(grid, grid.units.bus, marked("unit_on"))
    _, first, kind = np.unique(patterns_of(np.hstack([branch_on, occupied])), True, True)
    branch_on, occupied = branch_on[first], occupied[first]

    applies = can_happen(grid, study.faults.on_points(len(first)), branch_on).reshape(len(first), -1)
    cuts_off = applies & newly_cuts_off(grid, study.faults, branch_on, occupied)
    return Topology(applies[kind], np.where(cuts_off.any(axis=1), cuts_off.argmax(axis=1), -1)[kind])
