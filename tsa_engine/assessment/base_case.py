"""From a grid as its file states it to one whose base case is solved."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import splu

from tsa_engine.assessment.stored_solution import StoredSolution
from tsa_engine.errors import Approximation, InputError, listed
from tsa_engine.formats.networks import Draft
from tsa_engine.grid.admittance import admittance_of, largest_island, sum_by_bus
from tsa_engine.grid.network import Grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import PowerFlow, solve_power_flow
from tsa_engine.grid.sparse import analyse

HEADROOM = 1.25  # over its output, for a unit whose limit is not known
_DEAD_DEPTH = 20  # branches from the live grid


@dataclass(frozen=True, eq=False)
class BaseCase:
    grid: Grid  # starts from its solution, and has the solved outputs
    stored: StoredSolution
    approximations: list[Approximation]
    notes: list[str]


def solve_base_case(draft: Draft, file_name: str) -> BaseCase:
    matrix = admittance_of(draft.grid)
    analyse(len(draft.stored_pu), matrix.row, matrix.column)  # refuses a mesh that would hold SciPy up
    live = largest_island(draft.grid, draft.grid.branches.in_service[None])[0]
    draft, approximations, stopping = _stop_doubtful_units(draft, live)
    grid, held = _hold_devices(draft, live)
    approximations += held
    stored = StoredSolution(replace(draft, grid=grid), live)
    flow = _solve_from_any_start(grid, stored)
    if flow is None:
        units, free = grid.units, np.where(grid.units.q_min_mvar < grid.units.q_max_mvar, np.inf, 0.0)
        lifted = replace(units, q_min_mvar=units.q_min_mvar - free, q_max_mvar=units.q_max_mvar + free)
        flow = _solve_from_any_start(replace(grid, units=lifted), stored)
        if flow is None:
            raise InputError(
                " ".join([f"The power flow of {file_name} does not converge.", *stored.evidence()])
                + " Solve the case in the program that wrote it, and save it again."
            )
        grid, widening = _widen_reactive_limits(grid, flow)
        approximations.append(widening)
    grid, notes = _with_solution(grid, flow)
    # Each band is stretched to the base case's voltage, so that the stored setting stays until that moves.
    shunts = draft.switched_shunts
    vm_pu = abs(grid.buses.v_start_pu[shunts.regulated_bus])
    shunts = replace(
        shunts, vm_low_pu=np.minimum(shunts.vm_low_pu, vm_pu), vm_high_pu=np.maximum(shunts.vm_high_pu, vm_pu)
    )
    return BaseCase(replace(grid, switched_shunts=shunts), stored, approximations, stopping + notes)


def _stop_doubtful_units(draft: Draft, live: np.ndarray) -> tuple[Draft, list[Approximation], list[str]]:
    """Such a unit goes on running only if its bus balances better with it at the stored voltages."""
    grid, units = draft.grid, draft.grid.units
    doubtful = units.in_service & [unit.is_doubtful for unit in draft.case.units]
    if not doubtful.any():
        return draft, [], []
    stored = StoredSolution(draft, live)
    node = stored.node[units.named_bus]
    output_mva = sum_by_bus(grid, node, ((units.p_mw + 1j * units.q_mvar) * doubtful)[None])[0]
    runs = stored.is_given & (abs(stored.surplus_mva) < abs(stored.surplus_mva - output_mva))[node]
    stopped, names = doubtful & ~runs, np.array(grid.unit_names)
    draft = replace(draft, grid=replace(grid, units=replace(units, in_service=units.in_service & ~stopped)))
    if not stored.is_given:
        problem = f"No stored solution shows whether these units on load buses run: {listed(names[stopped])}."
        return draft, [Approximation(problem, "They are out of service, as in PSS/E.")], []
    note = (
        f"These units are on load buses, so they are out of service, as in PSS/E: {listed(names[stopped])}."
    )
    return draft, [], [note] * bool(stopped.any())


def _hold_devices(draft: Draft, live: np.ndarray) -> tuple[Grid, list[Approximation]]:
    """Add what DC lines and the like draw to the loads: from the stored solution if there is one."""
    grid, devices = draft.grid, draft.case.devices
    if not devices:
        return grid, []
    drawn_mva, is_estimate = np.zeros(len(live), complex), np.zeros(len(live), bool)
    names = defaultdict(list)
    for device in devices:
        names[device.kind, device.is_exact].append(device.name or f"at bus {device.drawn_mva[0][0]}")
        for number, s_mva in device.drawn_mva:
            drawn_mva[grid.bus_index(number)] += s_mva
            is_estimate[grid.bus_index(number)] |= not device.is_exact

    def drawing(s_mva: np.ndarray) -> Grid:
        loads, more_mva = grid.loads, s_mva[grid.loads.bus]
        return replace(
            grid, loads=replace(loads, p_mw=loads.p_mw + more_mva.real, q_mvar=loads.q_mvar + more_mva.imag)
        )

    stored = StoredSolution(replace(draft, grid=drawing(drawn_mva)), live)
    nodes, first = np.unique(stored.node[is_estimate], return_index=True)
    is_solved = stored.is_given and not np.delete(stored.unbalanced, nodes).any()
    drawn_mva[is_estimate.nonzero()[0][first]] += is_solved * stored.surplus_mva[nodes]
    approximations = [
        Approximation(
            f"There is no model of {kind}: {listed(which)}.",
            f"Their {'stored' if is_solved or is_exact else 'scheduled'} power is counted with the load at "
            "their buses, so they follow it and give no support in a fault.",
        )
        for (kind, is_exact), which in names.items()
    ]
    return drawing(drawn_mva), approximations


def _solve_from_any_start(grid: Grid, stored: StoredSolution) -> PowerFlow | None:
    for start in range(0 if stored.is_given else 1, 3):
        v_pu = stored.v_pu if start == 0 else np.exp(1j * _linear_angles_rad(grid, start == 1))
        trial = replace(grid, buses=replace(grid.buses, v_start_pu=v_pu))
        flow = solve_power_flow(trial, OperatingPoints.base(trial))
        if flow.solved[0]:
            return flow
    return None


def _linear_angles_rad(grid: Grid, loaded: bool) -> np.ndarray:
    """The DC power flow, with the losses spread over all buses; or only what phase shifters cause."""
    branches, units, size = grid.branches, grid.units, len(grid.buses.number)
    each, b_pu = np.arange(len(branches.z_pu)), branches.in_service / abs(branches.z_pu)
    ends = sparse.csr_array(
        (
            np.repeat([1.0, -1.0], len(each)),
            (np.append(branches.from_bus, branches.to_bus), np.tile(each, 2)),
        ),
        shape=(size, len(each)),
    )
    p_mw = np.bincount(units.bus, units.p_mw * units.in_service, size)
    p_mw[grid.loads.bus] -= grid.loads.p_mw
    if p_mw.sum() < 0:  # the slack's output is not given
        p_mw[units.bus[grid.slack]] -= p_mw.sum()
    p_pu = loaded * (p_mw - p_mw.mean()) / grid.base_mva + ends @ (b_pu * np.angle(branches.tap))
    earthing = np.where(np.arange(size) == units.bus[grid.slack], 1e6, 1e-6)
    return splu(sparse.csc_array(ends * b_pu @ ends.T + sparse.diags_array(earthing))).solve(p_pu)


def _widen_reactive_limits(grid: Grid, flow: PowerFlow) -> tuple[Grid, Approximation]:
    units, q_mvar = grid.units, flow.unit_s_mva[0].imag
    beyond = units.in_service & ((q_mvar < units.q_min_mvar) | (q_mvar > units.q_max_mvar))
    widened = replace(
        units,
        q_min_mvar=np.where(beyond, np.minimum(units.q_min_mvar, HEADROOM * q_mvar), units.q_min_mvar),
        q_max_mvar=np.where(beyond, np.maximum(units.q_max_mvar, HEADROOM * q_mvar), units.q_max_mvar),
    )
    return replace(grid, units=widened), Approximation(
        "The power flow has no solution within the reactive limits of these units: "
        f"{listed(np.array(grid.unit_names)[beyond])}.",
        f"Their limits are widened to {HEADROOM:g} times what it needs.",
    )


def _with_solution(grid: Grid, flow: PowerFlow) -> tuple[Grid, list[str]]:
    """Also fills in the limits of active power that the file does not know."""
    units, names, notes = grid.units, np.array(grid.unit_names), []
    s_mva = np.where(units.in_service, flow.unit_s_mva[0], units.p_mw + 1j * units.q_mvar)
    p_mw = s_mva.real.copy()
    low_mw = np.where(np.isinf(units.p_min_mw), np.minimum(0.0, HEADROOM * p_mw), units.p_min_mw)
    high_mw = np.where(np.isinf(units.p_max_mw), np.maximum(units.base_mva, HEADROOM * p_mw), units.p_max_mw)
    if np.isinf(units.p_max_mw).any():
        notes.append(
            f"These units have no real maximum output, so their MVA base, or {HEADROOM:g} times their output "
            f"if that is more, stands for it: {listed(names[np.isinf(units.p_max_mw)])}."
        )
    outside = units.in_service & ((p_mw > high_mw + 0.5) | (p_mw < low_mw - 0.5))
    if outside.any():
        notes.append(
            "These units run outside their range of active power in the base case, so the range was widened "
            f"to their output: {listed(names[outside])}."
        )
    p_mw = np.where(units.in_service, p_mw, np.clip(p_mw, low_mw, high_mw))
    units = replace(
        units,
        p_mw=p_mw,
        q_mvar=s_mva.imag.copy(),
        p_min_mw=np.minimum(low_mw, p_mw),
        p_max_mw=np.maximum(high_mw, p_mw),
    )
    buses = replace(grid.buses, v_start_pu=_spread_to_dead_buses(grid, flow.v_pu[0]))
    return replace(grid, buses=buses, units=units), notes


def _spread_to_dead_buses(grid: Grid, v_pu: np.ndarray) -> np.ndarray:
    """A bus that a scenario brings to life starts from the voltage of its neighbour."""
    branches, v_pu = grid.branches, v_pu.copy()
    near, far = np.append(branches.from_bus, branches.to_bus), np.append(branches.to_bus, branches.from_bus)
    for _ in range(_DEAD_DEPTH):
        edge = (v_pu[near] != 0) & (v_pu[far] == 0)
        v_pu[far[edge]] = v_pu[near[edge]]
    return np.where(v_pu == 0, 1.0, v_pu)
