"""The power flow of imported grids: reactive limits, remote voltage control, switched shunts and ZIP loads.

The units that regulate one bus form a group, whose total reactive output is one more unknown. The sparse
factor does not pivot, so that unknown is not given a row. Newton's step treats the group as a controller of
very high gain instead, which leaves the solution exact, since the output is carried from step to step.
"""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from tsa_engine.compiled import inlined, kernel
from tsa_engine.grid.admittance import admittance_of, largest_island, sum_by_bus
from tsa_engine.grid.network import Grid
from tsa_engine.grid.newton import jacobian_entries, linearise, solve_step, take_step
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.sparse import Pattern, analyse

TOLERANCE_PU = 1e-8
MOST_ITERATIONS = 60
COLLAPSED_PU = 0.5  # Newton can also converge to a root on the lower half of the nose curve
_STAGES = (0.75, 0.5, 0.3, 0.15, 0.0)  # what is left of the way from the base case
SHUNT_DROOP_PU = 0.02  # a switched shunt crosses its whole range over this much voltage outside its band
_GAIN = 1e8  # pu of output for a pu of voltage
_NEAR_PU = 1e-2  # a mismatch at which outputs and voltages are sure enough to judge limits by
_MOST_RELEASES = 4
_LONGEST_STEP = 0.25  # of any voltage's magnitude
_FREE, _AT_MOST, _AT_LEAST, _IDLE = range(4)


class _Groups(NamedTuple):
    """Units are listed group by group."""

    bus: np.ndarray  # the one that each group regulates
    start: np.ndarray  # each group's first unit
    unit_bus: np.ndarray
    slot: np.ndarray  # of each unit's reactive balance against the regulated voltage
    base_pu: np.ndarray
    weight: np.ndarray


class _Shunts(NamedTuple):
    bus: np.ndarray
    regulated_bus: np.ndarray
    slot: np.ndarray  # of the bus's reactive balance against the regulated voltage
    settings_pu: np.ndarray  # (shunt, 4): the band, and how far it can fall and rise


class _Points(NamedTuple):
    """Arrays are (point, element)."""

    y_pu: np.ndarray
    scheduled_pu: np.ndarray  # with the loads at 1 pu voltage
    current_pu: np.ndarray
    impedance_pu: np.ndarray
    held: np.ndarray
    low_pu: np.ndarray  # both 0 for a unit that is off
    high_pu: np.ndarray
    set_pu: np.ndarray  # by group; 0 if its bus is dead


def voltage_parts_mva(grid: Grid, points: OperatingPoints) -> tuple[np.ndarray, np.ndarray]:
    """Each load's constant-current and constant-impedance parts, which grow and shrink with the load."""
    loads = grid.loads
    base_mva, size = loads.p_mw + 1j * loads.q_mvar, loads.p_mw**2 + loads.q_mvar**2
    along = ((points.load_p_mw + 1j * points.load_q_mvar) * base_mva.conj()).real
    scale = np.divide(along, size, out=np.ones_like(along), where=size > 0)
    return scale * loads.current_mva, scale * loads.impedance_mva


def switched_pu(grid: Grid, v_pu: np.ndarray) -> np.ndarray:
    """The admittance, as (point, bus), that switched shunts add to their base settings at these voltages."""
    shunts = grid.switched_shunts
    settings = shunts.vm_low_pu, shunts.vm_high_pu, shunts.b_down_pu, shunts.b_up_pu
    return sum_by_bus(grid, shunts.bus, 1j * _switch(abs(v_pu[:, shunts.regulated_bus]), *settings)[0])


@inlined
def _switch(vm_pu: Any, low_pu: Any, high_pu: Any, down_pu: Any, up_pu: Any) -> tuple[Any, Any]:
    """The change in susceptance, and how far the voltage falls short of its band. A dead bus asks nothing."""
    short_pu = (np.minimum(np.maximum(vm_pu, low_pu), high_pu) - vm_pu) * (vm_pu > 0)
    return np.minimum(np.maximum(short_pu * (down_pu + up_pu) / SHUNT_DROOP_PU, -down_pu), up_pu), short_pu


def solve_regulated(
    grid: Grid, points: OperatingPoints, scheduled_pu: np.ndarray, live: np.ndarray, slack: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Voltages and injections as (point, bus), and reactive outputs as (point, unit).

    The injections are NaN where Newton diverges. The grid's own slack bus has no reactive limits.
    """
    units, matrix, on = grid.units, admittance_of(grid), points.unit_on
    pattern, slots, order, groups, shunts = _structure(grid)
    unlimited = (units.named_bus == units.named_bus[grid.slack]) & (
        (units.q_min_mvar < units.q_max_mvar) | (np.arange(len(order)) == grid.slack)
    )
    low_pu = np.where(on, np.where(unlimited, -1e9, units.q_min_mvar / grid.base_mva), 0.0)[:, order]
    high_pu = np.where(on, np.where(unlimited, 1e9, units.q_max_mvar / grid.base_mva), 0.0)[:, order]
    voting = (low_pu < high_pu).astype(float)
    votes, total_pu = (
        np.add.reduceat(values, groups.start[:-1], axis=1)
        for values in (voting, voting * points.unit_vm_pu[:, order])
    )
    held = np.repeat(~live, 2, axis=1)
    held[np.arange(len(points)), 2 * units.bus[slack]] = True
    current_pu, impedance_pu = (
        sum_by_bus(grid, grid.loads.bus, part / grid.base_mva) for part in voltage_parts_mva(grid, points)
    )
    arrays = (matrix.values_pu(points.branch_on), scheduled_pu, current_pu, impedance_pu, held)
    limits = (low_pu, high_pu, total_pu / np.maximum(votes, 1) * live[:, groups.bus])
    start_pu = grid.buses.v_start_pu
    v_pu = live * start_pu * np.exp(-1j * np.angle(start_pu[units.bus[slack]]))[:, None]
    q_pu = np.tile(groups.base_pu, (len(points), 1))
    given = _Points(*map(np.ascontiguousarray, arrays + limits))

    def solve(wanted: _Points, v_pu: np.ndarray, q_pu: np.ndarray) -> np.ndarray:
        s_pu = np.empty_like(v_pu)
        _iterate(pattern, slots, matrix.row, matrix.column, groups, shunts, wanted, v_pu, s_pu, q_pu)
        return s_pu

    first_v_pu = v_pu.copy()
    s_pu = solve(given, v_pu, q_pu)
    for row in (np.isnan(s_pu[:, 0]) | ((abs(v_pu) < COLLAPSED_PU) & live).any(axis=1)).nonzero()[0]:
        one = slice(row, row + 1)
        v_pu[one], q_pu[one] = first_v_pu[one], groups.base_pu
        for stage in _approach(grid, _Points(*(array[one] for array in given))):
            s_pu[one] = solve(stage, v_pu[one], q_pu[one])
            if np.isnan(s_pu[row, 0]):
                break
    return v_pu, s_pu, q_pu[:, np.argsort(order)]


def _approach(grid: Grid, point: _Points) -> Iterator[_Points]:
    """Stages on the way from the base case to a point that Newton does not reach in one leap."""
    base, loads, units = OperatingPoints.base(grid), grid.loads, grid.units
    load_mva = sum_by_bus(grid, loads.bus, base.load_p_mw + 1j * base.load_q_mvar)
    scheduled_pu = (sum_by_bus(grid, units.bus, base.unit_p_mw) - load_mva) / grid.base_mva
    # A branch opens by degrees, unless it leaves a dead bus, which would earth it.
    is_whole = (largest_island(grid, base.branch_on) != point.held[:, 1::2]).all()
    y_pu = admittance_of(grid).values_pu(base.branch_on) if is_whole else point.y_pu
    for left in _STAGES:
        yield point._replace(
            scheduled_pu=point.scheduled_pu + left * (scheduled_pu - point.scheduled_pu),
            y_pu=point.y_pu + left**2 * (y_pu - point.y_pu),
        )


@lru_cache(maxsize=16)
def _structure(grid: Grid) -> tuple[Pattern, np.ndarray, np.ndarray, _Groups, _Shunts]:
    units, shunts = grid.units, grid.switched_shunts
    order = np.argsort(units.regulated_bus, kind="stable")
    at, regulated = units.bus[order], units.regulated_bus[order]
    buses, start = np.unique(regulated, return_index=True)
    rows, columns = jacobian_entries(grid)
    near, far = 2 * np.append(at, shunts.bus) + 1, 2 * np.append(regulated, shunts.regulated_bus) + 1
    pattern = analyse(2 * len(grid.buses.number), np.append(rows, near), np.append(columns, far))
    unit_slots, shunt_slots = np.split(pattern.slots(near, far), [len(at)])
    groups = _Groups(
        buses,
        np.append(start, len(order)),
        at,
        unit_slots,
        units.q_mvar[order] / grid.base_mva,
        units.q_weight[order],
    )
    settings_pu = np.column_stack([shunts.vm_low_pu, shunts.vm_high_pu, shunts.b_down_pu, shunts.b_up_pu])
    switched = _Shunts(shunts.bus, shunts.regulated_bus, shunt_slots, settings_pu)
    return pattern, pattern.slots(rows, columns), order, groups, switched


@inlined
def _share_out(
    groups: _Groups,
    group: int,
    total: float,
    low: np.ndarray,
    high: np.ndarray,
    q: np.ndarray,
    part: np.ndarray,
) -> None:
    """Give each unit its output `q`, and its `part` in a further change. Past the limits, all go on."""
    first, stop = groups.start[group], groups.start[group + 1]
    for unit in range(first, stop):
        q[unit] = min(max(groups.base_pu[unit], low[unit]), high[unit])
        part[unit] = groups.weight[unit] if low[unit] < high[unit] else 0.0
    within = True
    for _ in range(first, stop + 1):
        rest, weight = total, 0.0
        for unit in range(first, stop):
            rest -= q[unit]
            weight += part[unit]
        if weight == 0:
            within = False
            for unit in range(first, stop):
                part[unit] = groups.weight[unit] if low[unit] < high[unit] else 0.0
                weight += part[unit]
            if weight == 0:
                return
        stopped = False
        for unit in range(first, stop):
            wanted = q[unit] + rest * part[unit] / weight
            if within and part[unit] > 0 and not low[unit] <= wanted <= high[unit]:
                q[unit], part[unit], stopped = min(max(wanted, low[unit]), high[unit]), 0.0, True
        if not stopped:
            for unit in range(first, stop):
                part[unit] /= weight
                q[unit] += rest * part[unit]
            return


@kernel
def _iterate(
    pattern: Pattern,
    slots: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
    groups: _Groups,
    shunts: _Shunts,
    given: _Points,
    v_pu: np.ndarray,
    s_pu: np.ndarray,
    q_pu: np.ndarray,
) -> None:
    buses, count, position = v_pu.shape[1], len(groups.bus), pattern.position
    jacobian, step, scratch = np.empty(len(pattern.column)), np.empty(2 * buses), np.empty(2 * buses)
    wanted, part = np.empty(buses, np.complex128), np.empty(q_pu.shape[1])
    total, least, most, error = np.empty(count), np.empty(count), np.empty(count), np.empty(count)
    state, releases = np.empty(count, np.int64), np.empty(count, np.int64)
    for point in range(len(v_pu)):
        v, s, q, held = v_pu[point], s_pu[point], q_pu[point], given.held[point]
        low, high, set_pu = given.low_pu[point], given.high_pu[point], given.set_pu[point]
        for group in range(count):
            total[group] = least[group] = most[group] = releases[group] = 0
            for unit in range(groups.start[group], groups.start[group + 1]):
                total[group] += min(max(q[unit], low[unit]), high[unit])
                least[group] += low[unit]
                most[group] += high[unit]
            short = set_pu[group] - abs(v[groups.bus[group]])
            state[group] = _IDLE if set_pu[group] == 0 else _FREE
            if state[group] == _FREE and short > 1e-5 and total[group] > most[group] - 1e-5:
                state[group], total[group] = _AT_MOST, most[group]
            elif state[group] == _FREE and short < -1e-5 and total[group] < least[group] + 1e-5:
                state[group], total[group] = _AT_LEAST, least[group]

        worst, since_change = np.inf, 0
        for iteration in range(MOST_ITERATIONS + 1):
            # `worst` is from before the last step, which has left a far smaller mismatch.
            near, pending = worst < 1.0 and since_change > 0, False
            may_limit = near or since_change >= 3
            for group in range(count):
                error[group] = set_pu[group] - abs(v[groups.bus[group]])
                beyond = total[group] > most[group] + 1e-9 or total[group] < least[group] - 1e-9
                # A group that keeps returning to its limit may stay there if it is all but at its set point.
                allowed = 1e-7 if releases[group] < _MOST_RELEASES else 1e-3
                if state[group] == _FREE and beyond:
                    pending = True
                    if may_limit:
                        state[group] = _AT_MOST if total[group] > most[group] else _AT_LEAST
                        total[group], since_change = min(max(total[group], least[group]), most[group]), 0
                elif (state[group] == _AT_MOST and error[group] < -allowed) or (
                    state[group] == _AT_LEAST and error[group] > allowed
                ):
                    pending = True
                    if near and worst < _NEAR_PU:
                        state[group], releases[group], since_change = _FREE, releases[group] + 1, 0
                _share_out(groups, group, total[group], low, high, q, part)

            linearise(slots, row, column, given.y_pu[point], held, v, s, jacobian)
            for bus in range(buses):
                size = abs(v[bus])
                current, impedance = given.current_pu[point, bus], given.impedance_pu[point, bus]
                wanted[bus] = given.scheduled_pu[point, bus] - (size - 1) * (current + (size + 1) * impedance)
                slope = size * (current + 2 * size * impedance)
                if not held[2 * bus]:
                    jacobian[slots[bus, 1]] += slope.real
                jacobian[slots[bus, 3]] += slope.imag
            for unit in range(len(q)):
                wanted[groups.unit_bus[unit]] += 1j * q[unit]
            for shunt in range(len(shunts.bus)):
                bus, watched = shunts.bus[shunt], abs(v[shunts.regulated_bus[shunt]])
                band_low, band_high, down, up = shunts.settings_pu[shunt]
                b, short = _switch(watched, band_low, band_high, down, up)
                square = abs(v[bus]) ** 2
                wanted[bus] += 1j * b * square
                jacobian[slots[bus, 3]] -= 2 * b * square
                # At the end of its range the true slope is 0, which from afar throws it to the other end.
                if abs(short) > 1e-12 and (-down < b < up or worst > _NEAR_PU):
                    jacobian[shunts.slot[shunt]] += b / short * square * watched
            worst = 0.0
            for unknown in range(2 * buses):
                mismatch = wanted[unknown // 2] - s[unknown // 2]
                step[position[unknown]] = mismatch.imag if unknown % 2 else mismatch.real
                if held[unknown]:
                    step[position[unknown]], jacobian[pattern.diagonal[position[unknown]]] = 0.0, 1.0
                worst += step[position[unknown]] ** 2
            for group in range(count):
                if state[group] == _FREE:
                    worst += error[group] ** 2
                    for unit in range(groups.start[group], groups.start[group + 1]):
                        if not held[2 * groups.unit_bus[unit] + 1]:
                            jacobian[groups.slot[unit]] += _GAIN * part[unit] * abs(v[groups.bus[group]])
                            step[position[2 * groups.unit_bus[unit] + 1]] += _GAIN * part[unit] * error[group]
            worst = np.sqrt(worst)
            if worst < TOLERANCE_PU and not pending:
                break
            if iteration == MOST_ITERATIONS or not worst < 1e9 or since_change > 15:
                s[0] = np.nan
                break

            solve_step(pattern, jacobian, step, scratch)
            longest = _LONGEST_STEP
            for bus in range(buses):
                longest = max(longest, abs(step[position[2 * bus + 1]]))
            for group in range(count):
                if state[group] == _FREE:
                    bus = groups.bus[group]
                    left = error[group] - abs(v[bus]) * step[position[2 * bus + 1]]
                    total[group] += _GAIN * left * _LONGEST_STEP / longest
            take_step(position, step, _LONGEST_STEP / longest, v)
            since_change += 1
