"""Whether a grid's dynamics stand still when nothing happens."""

from __future__ import annotations

import math
from typing import NamedTuple

import numpy as np

from tsa_engine.errors import listed
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.runs import Simulation
from tsa_engine.simulation.system import system_of

QUIET_S = 1.0
FLAT_DRIFT = 1e-4  # pu of voltage or speed, or radians


class FlatStart(NamedTuple):
    starts_flat: bool
    largest_drift: float | None  # None if the run broke down
    explanation: str
    step_s: float


def check_flat_start(grid: Grid) -> FlatStart:
    """Simulate the base case with no fault."""
    system, point = system_of(grid), OperatingPoints.base(grid)
    flow = solve_power_flow(grid, point)
    starts = system.start(point, flow)
    nothing = Faults.of(grid, [Contingency(int(grid.buses.number[grid.units.bus[grid.slack]]))], 0.0)
    run = Simulation(
        system, starts, nothing, from_s=-QUIET_S, samples=math.ceil(2 * QUIET_S / system.step_s) + 8
    )
    run.advance(-system.step_s)  # and so stops short of even that fault of no length
    limited = ""
    if starts.beyond_limit.any():
        names = listed(np.array(grid.unit_names)[starts.beyond_limit[0]])
        limited = f" These units would start with a controller beyond its limit: {names}."
    if run.broke_down[0]:
        return FlatStart(False, None, f"The simulation breaks down with no fault.{limited}", system.step_s)

    samples = run.samples()
    taken = slice(int(samples.count[0]))
    buses = [f"bus {number}" for number in grid.buses.number]
    drifts = [
        (abs(abs(samples.v_pu[0, taken]) - abs(flow.v_pu)), "pu, in the voltage of", buses),
        (abs(samples.delta_rad[0, taken] - samples.delta_rad[0, 0]), "rad, in the angle of", grid.unit_names),
        (abs(samples.dw_pu[0, taken]), "pu, in the speed of", grid.unit_names),
    ]
    peaks = [(np.nan_to_num(values).max(axis=0), what, names) for values, what, names in drifts]
    peak, what, owners = max(peaks, key=lambda entry: entry[0].max())
    drift = float(peak.max())
    if drift <= FLAT_DRIFT and not limited:
        explanation = f"With no fault, nothing moves by more than {FLAT_DRIFT:g} pu or rad in {QUIET_S:g} s."
        return FlatStart(True, drift, explanation, system.step_s)
    explanation = (
        f"With no fault, the largest drift in {QUIET_S:g} s is {drift:.2g} {what} {owners[peak.argmax()]}."
    )
    return FlatStart(False, drift, explanation + limited, system.step_s)
