"""A batch of faults in progress: advancing it, and reading what happened."""

from __future__ import annotations

import math
from dataclasses import dataclass

import numpy as np

from tsa_engine.compiled import free_threads, parallel_map
from tsa_engine.grid.admittance import largest_island
from tsa_engine.simulation import integrator
from tsa_engine.simulation.faults import Faults, branches_after, network_changes
from tsa_engine.simulation.lanes import LANES
from tsa_engine.simulation.system import DynamicSystem, Starts

FINE_AFTER_CLEARING_S = 0.3  # half steps until the subtransients have gone
VOLTAGE_WINDOW_S = 1.0
RETRY_REFINEMENT = 4  # a run that breaks down is tried again with steps this much shorter


@dataclass(frozen=True, eq=False)
class Samples:
    """Recorded values as (run, sample, element), in the grid's order. An event's time appears twice."""

    count: np.ndarray  # how many of each run's samples are filled
    time_s: np.ndarray
    delta_rad: np.ndarray  # NaN for converters, and for units out of service
    dw_pu: np.ndarray
    unit_s_mva: np.ndarray
    v_pu: np.ndarray


class Simulation:
    """Faults that can be advanced in stages, so that settled ones drop out early.

    Synchronism is judged among the machines in the largest island that each fault leaves.
    """

    def __init__(
        self,
        system: DynamicSystem,
        starts: Starts,
        faults: Faults,
        *,
        from_s: float = 0.0,
        samples: int = 0,
        refine: int = 1,
    ) -> None:
        """`samples` is the room for recording each run; recorded runs go on after they are lost."""
        grid, count = system.grid, len(faults)
        units, buses = len(grid.units.bus), len(grid.buses.number)
        self.system, self.starts, self.faults = system, starts, faults
        self.step_s = system.step_s / refine
        self.in_main_island = largest_island(grid, branches_after(faults, starts.branch_on))
        judged = starts.unit_on[faults.point] & self.in_main_island[:, grid.units.bus]
        self.inertia_mws = judged * system.inertia_mws
        status = np.zeros((count, integrator.STATUS_COLUMNS))
        status[:, integrator.TIME_S] = from_s
        status[:, integrator.LOST_AT_S] = np.inf
        status[:, integrator.FINE_UNTIL_S] = faults.clearing_s + FINE_AFTER_CLEARING_S
        self._runs = integrator.Runs(
            np.ascontiguousarray(starts.y_pu),
            np.ascontiguousarray(faults.point),
            *network_changes(grid, faults, starts.branch_on),
            self.inertia_mws.take(system.order, axis=1),
            starts.x[faults.point],
            status,
            np.zeros((count, units)),
            np.zeros((count, buses)),
            np.zeros((count, samples, 1 + 2 * units + buses), complex),
        )

    def advance(
        self, until_s: float | np.ndarray, only: np.ndarray | None = None, watch: bool = False
    ) -> None:
        """Take live runs (that `only` marks) to `until_s`. `watch` keeps the last second's voltages."""
        runs, recording = self._runs, self._runs.trace.shape[1] > 0
        going = ~self.broke_down & (recording | ~self.lost)
        chosen = (going if only is None else going & only).nonzero()[0]
        # Lanes wait for each other at events, so like clearing times go together.
        chosen = chosen[np.argsort(self.faults.clearing_s[chosen], kind="stable")]
        runs.status[:, integrator.UNTIL_S] = until_s
        watch_from_s = math.inf
        if watch:
            runs.peak_vm2_pu[chosen] = 0.0
            watch_from_s = float(np.max(until_s)) - VOLTAGE_WINDOW_S

        def advance_share(share: np.ndarray) -> None:
            span = integrator.Span(share, self.step_s, watch_from_s, not recording)
            integrator.integrate(self.system.arrays, runs, span, integrator.make_work(self.system.arrays))

        blocks = math.ceil(len(chosen) / LANES)
        shares = min(free_threads(), math.ceil(blocks / 2))
        turn = np.arange(len(chosen)) // LANES % max(shares, 1)
        parallel_map(advance_share, [chosen[turn == share] for share in range(shares)])

    @property
    def lost_at_s(self) -> np.ndarray:
        """When two machines came to differ by 360 degrees; infinite if they have not."""
        return self._runs.status[:, integrator.LOST_AT_S]

    @property
    def lost(self) -> np.ndarray:
        return self.lost_at_s < np.inf

    @property
    def broke_down(self) -> np.ndarray:
        return self._runs.status[:, integrator.FAILED] > 0

    @property
    def failed(self) -> np.ndarray:
        """The integration broke down before synchronism was lost, so nothing is known."""
        return self.broke_down & ~self.lost

    @property
    def cut_off_mw(self) -> np.ndarray:
        """The generation and the load, as (run, 2), that lie outside the largest island."""
        at_buses = (self.starts.generation_mw, self.starts.load_mw)
        return np.column_stack(
            [(mw[self.faults.point] * ~self.in_main_island).sum(axis=1) for mw in at_buses]
        )

    @property
    def peak_spread_deg(self) -> np.ndarray:
        return np.degrees(self._runs.status[:, integrator.PEAK_SPREAD_RAD])

    @property
    def swing_pu(self) -> np.ndarray:
        """Each judged machine's peak speed against the centre of inertia, during its last advance."""
        return np.where(self.inertia_mws > 0, self._runs.swing_pu[:, self.system.place], 0.0)

    @property
    def peak_vm_pu(self) -> np.ndarray:
        """Each bus's highest voltage in the second that was last watched."""
        return np.sqrt(self._runs.peak_vm2_pu[:, self.system.arrays.pattern.position])

    @property
    def delta_rad(self) -> np.ndarray:
        """The judged machines' angles where each run stopped; NaN for other units."""
        return np.where(
            self.inertia_mws > 0, self._runs.x[:, self.system.arrays.state_row[self.system.place]], np.nan
        )

    def samples(self) -> Samples:
        system, grid, trace = self.system, self.system.grid, self._runs.trace
        units = len(system.units)
        on = self.starts.unit_on[self.faults.point][:, None]
        rotor = np.where(on & (system.inertia_mws > 0), trace[..., 1 + system.place], complex(np.nan, np.nan))
        v_pu = trace[..., 1 + 2 * units :]
        terminal_pu = v_pu[..., grid.units.bus]
        current_pu = (
            trace[..., 1 + units + system.place] * system.to_system_base - system.unit_y_pu * terminal_pu
        )
        return Samples(
            self._runs.status[:, integrator.SAMPLES].astype(int),
            trace[..., 0].real,
            rotor.real,
            rotor.imag,
            on * grid.base_mva * terminal_pu * current_pu.conj(),
            v_pu,
        )


def separating_machines(delta_rad: np.ndarray, inertia_mws: np.ndarray) -> list[int]:
    """The group that breaks away: of the two sides of the widest gap in angle, the one with less inertia."""
    machines = (inertia_mws > 0).nonzero()[0]
    if len(machines) < 2:
        return []
    machines = machines[np.argsort(delta_rad[machines])]
    sides = np.split(machines, [np.diff(delta_rad[machines]).argmax() + 1])
    return sorted(min(sides, key=lambda side: inertia_mws[side].sum()).tolist())
