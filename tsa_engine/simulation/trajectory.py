"""One fault, simulated and recorded for people to look at."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.runs import RETRY_REFINEMENT, Simulation, separating_machines
from tsa_engine.simulation.study import Study

FAULT_AT_S = 0.1
SAMPLE_S = 0.01
LONGEST_RUN_S = 60.0
_JUST_AFTER_S = 1e-6


@dataclass(frozen=True, eq=False)
class Trajectory:
    """Arrays are (time, unit) or (time, bus). Rotor quantities are NaN for converters and stopped units.

    Samples are 10 ms apart. One at an event holds the value just before it, and another follows 1 us later.
    """

    grid: Grid
    time_s: np.ndarray
    delta_deg: np.ndarray  # against the slack bus's pre-fault voltage
    delta_coi_deg: np.ndarray  # against the largest island's centre of inertia
    speed_pu: np.ndarray
    pe_mw: np.ndarray
    vm_pu: np.ndarray
    spread_deg: np.ndarray  # the widest angle between two machines of the largest island
    fault_at_s: float
    cleared_at_s: float
    outcome: Literal["stable", "unstable", "failed"]
    lost_at_s: float | None
    tsi: float
    separating: list[int]  # the units that break away
    cut_off_mw: float  # generation or load, whichever is more

    def to_frame(self) -> pd.DataFrame:
        labels, has_rotor = np.array(self.grid.unit_labels), ~np.isnan(self.delta_deg[0])
        names = [
            "time_s",
            *(f"delta_{label}_deg" for label in labels[has_rotor]),
            *(f"speed_{label}_pu" for label in labels[has_rotor]),
            *(f"pe_{label}_mw" for label in labels),
            *(f"vm_{number}_pu" for number in self.grid.buses.number),
        ]
        columns = [
            self.time_s,
            self.delta_deg[:, has_rotor],
            self.speed_pu[:, has_rotor],
            self.pe_mw,
            self.vm_pu,
        ]
        return pd.DataFrame(np.column_stack(columns).round(8), columns=names)


def simulate(
    study: Study, contingency: Contingency, point: OperatingPoints | None = None, until_s: float | None = None
) -> Trajectory:
    """Apply the fault at 0.1 s and run to `until_s`, by default the study's horizon after the fault."""
    until_s = FAULT_AT_S + study.settings.horizon_s if until_s is None else until_s
    starts = study.start(point)
    faults = Faults.of(study.grid, [contingency], study.settings.clearing_s)
    cleared_at_s = FAULT_AT_S + float(faults.clearing_s[0])
    if not cleared_at_s < until_s <= LONGEST_RUN_S:
        raise InputError(
            f"The run ends at {until_s:g} s; it must end after the fault clears at {cleared_at_s:g} s, "
            f"and by {LONGEST_RUN_S:g} s."
        )
    for refine in (1, RETRY_REFINEMENT):
        room = math.ceil(2 * refine * until_s / study.system.step_s) + 8
        run = Simulation(study.system, starts, faults, from_s=-FAULT_AT_S, samples=room, refine=refine)
        run.advance(until_s - FAULT_AT_S)
        if not run.failed[0]:
            break

    recorded, inertia_mws = run.samples(), run.inertia_mws[0]
    channels = [
        np.degrees(recorded.delta_rad),
        1 + recorded.dw_pu,
        recorded.unit_s_mva.real,
        abs(recorded.v_pu),
    ]
    count = recorded.count[0] - run.broke_down[0]
    time_s, table = _resample(
        recorded.time_s[0, :count] + FAULT_AT_S, np.hstack([c[0, :count] for c in channels])
    )
    delta_deg, speed_pu, pe_mw, vm_pu = np.split(table, len(inertia_mws) * np.arange(1, 4), axis=1)
    judged_deg, weights = delta_deg[:, inertia_mws > 0], inertia_mws[inertia_mws > 0]
    centre_deg = judged_deg @ weights / max(weights.sum(), 1e-9)
    lost_at_s = FAULT_AT_S + float(run.lost_at_s[0]) if run.lost[0] else None
    peak_deg = float(run.peak_spread_deg[0])
    return Trajectory(
        study.grid,
        time_s,
        delta_deg,
        delta_deg - centre_deg[:, None],
        speed_pu,
        pe_mw,
        vm_pu,
        np.ptp(judged_deg, axis=1) if len(weights) else np.zeros_like(time_s),
        FAULT_AT_S,
        cleared_at_s,
        "failed" if run.failed[0] else "unstable" if run.lost[0] else "stable",
        lost_at_s,
        math.nan if run.failed[0] else (360 - peak_deg) / (360 + peak_deg),
        separating_machines(delta_deg[abs(time_s - lost_at_s).argmin()], inertia_mws) if lost_at_s else [],
        float(run.cut_off_mw.max()),
    )


def _resample(time_s: np.ndarray, table: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """From the integrator's steps to even samples, by cubic pieces that never cross an event."""
    times: list[np.ndarray] = []
    tables = []
    for piece in np.split(np.arange(len(time_s)), (np.diff(time_s) == 0).nonzero()[0] + 1):
        steps_s = time_s[piece]
        even_s = np.arange(math.floor(steps_s[-1] / SAMPLE_S) + 1) * SAMPLE_S
        even_s = even_s[(even_s > steps_s[0] + 2 * _JUST_AFTER_S) & (even_s < steps_s[-1] - _JUST_AFTER_S)]
        wanted_s = np.unique([steps_s[0], *even_s, steps_s[-1]])
        # Lagrange's form on the four nearest steps.
        size = min(4, len(piece))
        near = np.clip(np.searchsorted(steps_s, wanted_s) - 2, 0, len(piece) - size)[:, None] + np.arange(
            size
        )
        values = np.zeros((len(wanted_s), table.shape[1]))
        for k in range(size):
            others_s = steps_s[np.delete(near, k, axis=1)]
            weight = np.prod((wanted_s[:, None] - others_s) / (steps_s[near[:, [k]]] - others_s), axis=1)
            values += weight[:, None] * table[piece[near[:, k]]]
        wanted_s[0] += _JUST_AFTER_S * bool(times)
        times.append(wanted_s.round(9))
        tables.append(values)
    return np.concatenate(times), np.concatenate(tables)
