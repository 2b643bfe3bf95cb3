"""The steady state of operating points. Imported grids keep to reactive limits; built-in ones report them."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from tsa_engine.batch import Batch
from tsa_engine.errors import listed
from tsa_engine.grid.admittance import admittance_of, largest_island, sum_by_bus
from tsa_engine.grid.network import Grid
from tsa_engine.grid.newton import solve_voltages
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.regulation import COLLAPSED_PU, solve_regulated, voltage_parts_mva

OVERLOAD_TOLERANCE = 0.1  # of a unit's maximum output, or of what it may pump
MOST_VIOLATIONS = 100  # named for one point


@dataclass(frozen=True, eq=False)
class PowerFlow(Batch):
    """Arrays are (point, element) and complex. They are NaN unless `solved`; `message` then says why."""

    solved: np.ndarray
    message: np.ndarray
    slack: np.ndarray  # the unit that balances each point
    v_pu: np.ndarray  # 0 on a dead bus
    unit_s_mva: np.ndarray
    from_s_mva: np.ndarray  # into each branch at its `from` end
    to_s_mva: np.ndarray
    load_s_mva: np.ndarray  # at the solved voltage

    @property
    def slack_mw(self) -> np.ndarray:
        return self.unit_s_mva[np.arange(len(self)), self.slack].real


def solve_power_flow(grid: Grid, points: OperatingPoints) -> PowerFlow:
    """Solve each point on its own: a point's result does not depend on the others in its batch."""
    units, each = grid.units, np.arange(len(points))
    live = largest_island(grid, points.branch_on)
    load_s_mva = points.load_p_mw + 1j * points.load_q_mvar
    load_mva = sum_by_bus(grid, grid.loads.bus, load_s_mva)
    unit_mw = np.where(points.unit_on, points.unit_p_mw, 0.0)
    machines = points.unit_on & ~units.is_wind
    # With the slack out of service, the machine with most room to rise takes its place.
    stand_in = np.where(machines, units.p_max_mw - unit_mw, -np.inf).argmax(axis=1)
    slack = np.where(machines[:, grid.slack], grid.slack, stand_in)

    scheduled_mva = sum_by_bus(grid, units.bus, unit_mw) - load_mva
    solve = solve_regulated if grid.is_imported else _solve_unlimited
    v_pu, s_pu, unit_q_pu = solve(grid, points, scheduled_mva / grid.base_mva, live, slack)

    message = np.full(len(points), "", object)
    converged = np.isfinite(s_pu).all(axis=1) & ((abs(v_pu) > COLLAPSED_PU) | ~live).all(axis=1)
    message[~converged] = "The power flow does not converge: the grid cannot carry this load and dispatch."
    stranded = ~live & ((load_mva != 0) | sum_by_bus(grid, units.bus, points.unit_on))
    for point in stranded.any(axis=1).nonzero()[0]:
        buses = listed(grid.buses.number[stranded[point]])
        message[point] = f"The outages split the grid: they cut off the load or generation at bus {buses}."
    message[~machines.any(axis=1)] = "No synchronous machine is in service."
    solved = message == ""
    v_pu[~solved] = s_pu[~solved] = complex(np.nan, np.nan)

    if grid.loads.current_mva.any() or grid.loads.impedance_mva.any():
        vm_pu, (current_mva, impedance_mva) = abs(v_pu[:, grid.loads.bus]), voltage_parts_mva(grid, points)
        more_mva = (vm_pu - 1) * (current_mva + (vm_pu + 1) * impedance_mva)
        load_s_mva += more_mva
        scheduled_mva -= sum_by_bus(grid, grid.loads.bus, more_mva)
    at_slack = each, units.bus[slack]
    unit_mw[each, slack] += (s_pu[at_slack] * grid.base_mva - scheduled_mva[at_slack]).real
    unit_s_mva = unit_mw + 1j * grid.base_mva * unit_q_pu
    unit_s_mva[~solved] = load_s_mva[~solved] = complex(np.nan, np.nan)
    flows_mva = branch_flows_mva(grid, v_pu, points.branch_on)
    return PowerFlow(solved, message, slack, v_pu, unit_s_mva, *flows_mva, load_s_mva)


def _solve_unlimited(
    grid: Grid, points: OperatingPoints, scheduled_pu: np.ndarray, live: np.ndarray, slack: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """As `solve_regulated`, where every running unit holds its own bus's voltage whatever that takes."""
    units = grid.units
    weight = points.unit_on * units.q_weight
    bus_weight = sum_by_bus(grid, units.bus, weight)
    held = np.stack([~live, ~live | (bus_weight > 0)], axis=2)
    held[np.arange(len(points)), units.bus[slack], 0] = True
    vm_pu = live.astype(float)
    point, unit = points.unit_on.nonzero()
    vm_pu[point, units.bus[unit]] = points.unit_vm_pu[point, unit]
    y_pu = admittance_of(grid).values_pu(points.branch_on)
    v_pu, s_pu = solve_voltages(grid, y_pu, scheduled_pu, vm_pu, held)
    share = weight / np.maximum(bus_weight[:, units.bus], 1e-9)
    return v_pu, s_pu, share * (s_pu.imag - scheduled_pu.imag)[:, units.bus]


def branch_flows_mva(grid: Grid, v_pu: np.ndarray, branch_on: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The power into each branch at its `from` end and at its `to` end."""
    stamps = admittance_of(grid).stamps_pu
    v_from, v_to = v_pu[:, grid.branches.from_bus], v_pu[:, grid.branches.to_bus]
    scale_mva = branch_on * grid.base_mva
    return (
        scale_mva * v_from * (stamps[:, 0] * v_from + stamps[:, 1] * v_to).conj(),
        scale_mva * v_to * (stamps[:, 2] * v_from + stamps[:, 3] * v_to).conj(),
    )


def bus_angles_rad(grid: Grid, flow: PowerFlow, branch_on: np.ndarray) -> np.ndarray:
    """As (point, bus), against the slack's. Across a wide grid they go on past 180 degrees."""
    angles_rad, f, t = np.angle(flow.v_pu), grid.branches.from_bus, grid.branches.to_bus
    for point in (branch_on & (abs(angles_rad[:, f] - angles_rad[:, t]) > np.pi)).any(axis=1).nonzero()[0]:
        from scipy.sparse.csgraph import breadth_first_order

        on, angle_rad = branch_on[point], angles_rad[point]
        links = sparse.csr_array((on[on], (f[on], t[on])), shape=(len(angle_rad),) * 2)
        order, parent = breadth_first_order(links, grid.units.bus[flow.slack[point]], directed=False)
        for bus in order[1:]:
            angle_rad[bus] = nearest_turn_rad(angle_rad[bus], angle_rad[parent[bus]])
    return angles_rad


def nearest_turn_rad(angle_rad: np.ndarray, to_rad: np.ndarray) -> np.ndarray:
    """The same angle, by whole turns as near to `to_rad` as it gets."""
    return angle_rad + 2 * np.pi * np.round((to_rad - angle_rad) / (2 * np.pi))


def loading_percent(grid: Grid, flow: PowerFlow) -> np.ndarray:
    """Each branch's apparent power at its busier end, against its rating."""
    return 100 * np.maximum(abs(flow.from_s_mva), abs(flow.to_s_mva)) / grid.branches.rating_mva


def beyond_capacity(grid: Grid, points: OperatingPoints, flow: PowerFlow) -> np.ndarray:
    """Which units, as (point, unit), run so far outside their range that the point cannot exist."""
    units, p_mw = grid.units, flow.unit_s_mva.real
    room_mw = OVERLOAD_TOLERANCE * np.maximum(units.p_max_mw, -units.p_min_mw)
    return points.unit_on & ((p_mw > units.p_max_mw + room_mw) | (p_mw < units.p_min_mw - room_mw))


def violations(grid: Grid, flow: PowerFlow) -> list[str]:
    """Each point's overloads and its voltages and outputs out of range. None of them lowers a verdict."""
    found: list[list[str]] = [[] for _ in range(len(flow))]
    units, buses = grid.units, grid.buses
    loading, vm_pu = loading_percent(grid, flow), abs(flow.v_pu)
    p_mw, q_mvar = flow.unit_s_mva.real, flow.unit_s_mva.imag
    for point, branch in np.argwhere(loading > 100).tolist():
        kind = "Line" if grid.branches.is_line[branch] else "Transformer"
        found[point].append(f"{kind} {grid.branch_labels[branch]} at {np.ceil(loading[point, branch]):.0f}%")
    abnormal = (vm_pu > buses.vm_max_pu + 1e-6) | ((vm_pu < buses.vm_min_pu - 1e-6) & (vm_pu > 0))
    for point, bus in np.argwhere(abnormal).tolist():
        found[point].append(f"Bus {buses.number[bus]} at {vm_pu[point, bus]:.3f} pu")
    for value, low, high, symbol in (
        (p_mw, units.p_min_mw, units.p_max_mw, "MW"),
        (q_mvar, units.q_min_mvar, units.q_max_mvar, "Mvar"),
    ):
        outside = (flow.unit_s_mva != 0) & ((value > high + 0.5) | (value < low - 0.5))
        for point, unit in np.argwhere(outside).tolist():
            now = value[point, unit]
            limit = f"maximum {high[unit]:g}" if now > high[unit] else f"minimum {low[unit]:g}"
            found[point].append(f"{grid.unit_names[unit]} at {now:.0f} {symbol} ({limit})")
    for texts in found:
        if len(texts) > MOST_VIOLATIONS:
            texts[MOST_VIOLATIONS:] = [f"and {len(texts) - MOST_VIOLATIONS:,} more"]
    return ["; ".join(texts) for texts in found]
