"""The compiled core: classical Runge-Kutta on `LANES` runs at a time.

Each lane has its own network and its own clock, and steps land exactly on its events. A lane that has
reached its next event waits, with steps of zero, until all have; then the networks are factorised anew.
Nothing that a lane computes depends on its neighbours, so a run gives the same result in any batch.
"""

from __future__ import annotations

import math
from typing import Any, NamedTuple

import numpy as np

from tsa_engine.compiled import inlined, kernel
from tsa_engine.grid.sparse import Pattern, factorise, substitute_back, substitute_forward
from tsa_engine.simulation.lanes import (
    LANES,
    Real,
    any_lane,
    empty_rows,
    floor,
    maximum,
    minimum,
    phasor,
    rows,
    spread,
    where,
)
from tsa_engine.simulation.machine_code import run_code

LOST_RAD = 2 * math.pi
IMPLAUSIBLE_PU = 3.0  # no machine gives this voltage, so the integration has blown up
SETTLING_PASSES = 20  # of the network solution after an event, where sources depend on their voltage
_TICK_S = 1e-9

# Columns of `Runs.status`. The last three are the integrator's own, a row each in `Work.status`.
TIME_S, PEAK_SPREAD_RAD, LOST_AT_S, FAILED, SAMPLES, UNTIL_S, FINE_UNTIL_S, EVENT_S, FRESH = range(9)
STATUS_COLUMNS = FINE_UNTIL_S + 1


class System(NamedTuple):
    """What all runs on one grid share. Units are sorted by kind, and buses by elimination order."""

    pattern: Pattern
    entry_slot: np.ndarray  # where each admittance entry lies in the factor
    inject: int  # the address of the code that adds every unit's source to the currents
    differentiate: int  # and of the code that gives every state's rate
    state_row: np.ndarray
    held_row: np.ndarray  # a unit's `online` flag, then its set points; these follow all states
    kept_row: np.ndarray  # its source equation's results
    bus_row: np.ndarray
    state_count: int
    passes: int  # of the network solution in each evaluation


class Runs(NamedTuple):
    """One row a run. The integrator updates `x` and all that follows it."""

    y_pu: np.ndarray  # (point, entry): admittances before any event
    point: np.ndarray
    change_s: np.ndarray  # (run, change, 2): when a change of admittance starts and ends
    change_entry: np.ndarray  # (run, change, 4)
    change_y_pu: np.ndarray
    inertia: np.ndarray  # (run, unit): 0 for units that are not judged
    x: np.ndarray
    status: np.ndarray
    swing_pu: np.ndarray  # (run, unit): the span's peak speed against the centre of inertia
    peak_vm2_pu: np.ndarray  # (run, bus): the highest squared voltage since `Span.watch_from_s`
    trace: np.ndarray  # (run, sample, channel); once it is full, the last sample is overwritten


class Span(NamedTuple):
    """Which runs to advance to their `UNTIL_S`, and how."""

    runs: np.ndarray
    step_s: float  # halved before a run's `FINE_UNTIL_S`, and once it is lost
    watch_from_s: float
    stop_when_lost: bool


class Work(NamedTuple):
    """One thread's scratch space, as (row, lane)."""

    x: np.ndarray
    start: np.ndarray
    total: np.ndarray
    rate: np.ndarray
    status: np.ndarray
    inertia: np.ndarray
    swing: np.ndarray
    peak_vm2: np.ndarray
    kept: np.ndarray
    voltage: np.ndarray
    current: np.ndarray
    factors: np.ndarray


def make_work(system: System) -> Work:
    states, units, buses = system.state_count, len(system.bus_row), len(system.pattern.position)
    real = (system.held_row[-1], states, states, states, FRESH + 1, units, units, buses)
    phasors = (system.kept_row[-1], buses, buses, len(system.pattern.column))
    return Work(*(empty_rows(int(n)) for n in real), *(empty_rows(int(n), True) for n in phasors))


@kernel
def integrate(system: System, runs: Runs, span: Span, work: Work) -> None:
    """Advance the span's runs."""
    for first in range(0, len(span.runs), LANES):
        block = span.runs[first : first + LANES]
        _load(runs, block, work)
        while _switch_networks(system, runs, span, block, work):
            _step_to_events(system, runs, span, block, work)
        for lane in range(len(block)):
            _copy(work.x[:, lane], runs.x[block[lane]])
            _copy(work.status[:STATUS_COLUMNS, lane], runs.status[block[lane]])
            _copy(work.swing[:, lane], runs.swing_pu[block[lane]])
            _copy(work.peak_vm2[:, lane], runs.peak_vm2_pu[block[lane]])


@inlined
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for index in range(len(source)):
        target[index] = source[index]


@inlined
def _load(runs: Runs, block: np.ndarray, work: Work) -> None:
    for lane in range(LANES):
        run = block[min(lane, len(block) - 1)]  # spare lanes repeat the last run
        _copy(runs.x[run], work.x[:, lane])
        _copy(runs.status[run], work.status[:, lane])
        _copy(runs.inertia[run], work.inertia[:, lane])
        _copy(runs.peak_vm2_pu[run], work.peak_vm2[:, lane])
    for unit in range(len(work.swing)):
        rows(work.swing)[unit] = spread(0.0)


@inlined
def _running(span: Span, status: Any) -> Any:
    lost_from_s = status[LOST_AT_S] if span.stop_when_lost else spread(math.inf)
    return (status[TIME_S] < minimum(status[UNTIL_S], lost_from_s) - _TICK_S) & (status[FAILED] < 0.5)


@inlined
def _switch_networks(system: System, runs: Runs, span: Span, block: np.ndarray, work: Work) -> bool:
    """Factorise each lane's network as it is now, and find its next event. False once no lane has one."""
    status, factors = rows(work.status), rows(work.factors)
    running = _running(span, status)
    if not any_lane(running):
        return False
    status[FRESH] = where(running, 1.0, 0.0)
    for slot in range(len(work.factors)):
        factors[slot] = phasor(spread(0.0), 0.0)
    for lane in range(LANES):
        run = block[min(lane, len(block) - 1)]
        now_s, event_s = work.status[TIME_S, lane] + _TICK_S, work.status[UNTIL_S, lane]
        for entry in range(len(system.entry_slot)):
            _add(work.factors, system.entry_slot[entry], lane, runs.y_pu[runs.point[run], entry])
        for change in range(runs.change_s.shape[1]):
            from_s, to_s = runs.change_s[run, change, 0], runs.change_s[run, change, 1]
            if now_s < to_s:
                event_s = min(event_s, from_s if now_s < from_s else to_s)
            if from_s <= now_s < to_s:
                for k in range(4):
                    slot = system.entry_slot[runs.change_entry[run, change, k]]
                    _add(work.factors, slot, lane, runs.change_y_pu[run, change, k])
        work.status[EVENT_S, lane] = event_s
    factorise(system.pattern, factors, rows(work.current))
    for bus in range(len(work.voltage)):
        rows(work.voltage)[bus] = phasor(spread(0.0), 0.0)
    return True


@inlined
def _add(factors: np.ndarray, slot: int, lane: int, y_pu: complex) -> None:
    factors[slot, 0, lane] += y_pu.real
    factors[slot, 1, lane] += y_pu.imag


@inlined
def _step_to_events(system: System, runs: Runs, span: Span, block: np.ndarray, work: Work) -> None:
    x, start, total, rate = rows(work.x), rows(work.start), rows(work.total), rows(work.rate)
    kept, voltage, current, factors = (
        rows(work.kept),
        rows(work.voltage),
        rows(work.current),
        rows(work.factors),
    )
    pattern, buses = system.pattern, len(work.voltage)
    passes = SETTLING_PASSES if system.passes > 1 else 1
    step_s, stage = spread(0.0), 0
    while True:
        for _ in range(passes):
            for bus in range(pattern.kept_from, buses):
                current[bus] = phasor(spread(0.0), 0.0)
            run_code(system.inject, x, rate, kept, voltage, current)
            substitute_forward(pattern, factors, current)
            substitute_back(pattern, factors, current, pattern.kept_from, buses)
            for bus in range(pattern.kept_from, buses):
                voltage[bus] = current[bus]
        passes = system.passes
        run_code(system.differentiate, x, rate, kept, voltage, current)

        if stage == 0:
            _observe(system, runs, span, block, work)
            step_s = _take_step(span, rows(work.status))
            if not any_lane(step_s > 0.0):
                return
            for row in range(system.state_count):
                start[row] = x[row]
                total[row] = rate[row]
                x[row] = x[row] + 0.5 * step_s * rate[row]
        elif stage < 3:
            reach_s = 0.5 * stage * step_s
            for row in range(system.state_count):
                total[row] = total[row] + 2.0 * rate[row]
                x[row] = start[row] + reach_s * rate[row]
        else:
            for row in range(system.state_count):
                x[row] = start[row] + step_s / 6.0 * (total[row] + rate[row])
        stage = (stage + 1) % 4


@inlined
def _take_step(span: Span, status: Any) -> Real:
    """Move each clock to its next multiple of the step, or to its event if that comes first."""
    now_s = status[TIME_S]
    fine = (now_s < status[FINE_UNTIL_S]) | (status[LOST_AT_S] < math.inf)
    step_s = where(fine, 0.5 * span.step_s, span.step_s)
    next_s = (floor((now_s + _TICK_S) / step_s) + 1.0) * step_s
    next_s = where(next_s > status[EVENT_S] - _TICK_S, status[EVENT_S], next_s)
    next_s = where(_running(span, status), next_s, now_s)
    status[TIME_S] = next_s
    status[FRESH] = where(next_s > now_s, 1.0, 0.0)
    return next_s - now_s


@inlined
def _observe(system: System, runs: Runs, span: Span, block: np.ndarray, work: Work) -> None:
    """Judge the lanes that have moved since they were last looked at."""
    x, status, inertia, swing = rows(work.x), rows(work.status), rows(work.inertia), rows(work.swing)
    fresh = status[FRESH] > 0.5
    ahead, behind = spread(-math.inf), spread(math.inf)
    momentum, weight, highest_vm2 = spread(0.0), spread(0.0), spread(0.0)
    for unit in range(len(system.bus_row)):
        judged, row, v = inertia[unit] > 0.0, system.state_row[unit], rows(work.voltage)[system.bus_row[unit]]
        ahead = maximum(ahead, where(judged, x[row], -math.inf))
        behind = minimum(behind, where(judged, x[row], math.inf))
        momentum += inertia[unit] * x[row + 1]
        weight += inertia[unit]
        highest_vm2 = maximum(highest_vm2, where(judged, v.real * v.real + v.imag * v.imag, 0.0))
    centre_pu = momentum / maximum(weight, 1e-30)
    for unit in range(len(system.bus_row)):
        swing[unit] = maximum(swing[unit], abs(x[system.state_row[unit] + 1] - centre_pu))

    sound = (abs(centre_pu) < math.inf) & (highest_vm2 < IMPLAUSIBLE_PU**2)
    status[FAILED] = where(fresh & ~sound, 1.0, status[FAILED])
    apart_rad = where(fresh & sound, ahead - behind, 0.0)
    status[PEAK_SPREAD_RAD] = maximum(status[PEAK_SPREAD_RAD], apart_rad)
    status[LOST_AT_S] = minimum(status[LOST_AT_S], where(apart_rad > LOST_RAD, status[TIME_S], math.inf))

    watched = fresh & (status[TIME_S] > span.watch_from_s - _TICK_S)
    if any_lane(watched) or runs.trace.shape[1] > 0:
        voltage, peak_vm2 = rows(work.voltage), rows(work.peak_vm2)
        for bus in range(system.pattern.kept_from):
            voltage[bus] = phasor(spread(0.0), 0.0)
        substitute_back(system.pattern, rows(work.factors), voltage, 0, system.pattern.kept_from)
        for bus in range(len(work.voltage)):
            v = voltage[bus]
            peak_vm2[bus] = maximum(peak_vm2[bus], where(watched, v.real * v.real + v.imag * v.imag, 0.0))
    if runs.trace.shape[1] > 0:
        for lane in range(len(block)):
            if work.status[FRESH, lane]:
                sample = min(int(work.status[SAMPLES, lane]), runs.trace.shape[1] - 1)
                _record(system, work, lane, runs.trace[block[lane], sample])
                work.status[SAMPLES, lane] = sample + 1


@inlined
def _record(system: System, work: Work, lane: int, sample: np.ndarray) -> None:
    """Complex channels: the time; each unit's angle + j speed; each unit's source; each bus's voltage."""
    units = len(system.bus_row)
    sample[0] = work.status[TIME_S, lane]
    for unit in range(units):
        state, keep = system.state_row[unit], system.kept_row[unit]
        sample[1 + unit] = complex(work.x[state, lane], work.x[state + 1, lane])
        sample[1 + units + unit] = complex(work.kept[keep, 0, lane], work.kept[keep, 1, lane])
    for bus in range(len(work.voltage)):
        row = system.pattern.position[bus]
        sample[1 + 2 * units + bus] = complex(work.voltage[row, 0, lane], work.voltage[row, 1, lane])
