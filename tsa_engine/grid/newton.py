"""Newton's method for the power flow, in polar form, over a batch of operating points."""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from tsa_engine.compiled import inlined, kernel
from tsa_engine.grid.admittance import admittance_of
from tsa_engine.grid.network import Grid
from tsa_engine.grid.sparse import Pattern, analyse, factorise, substitute_back, substitute_forward

TOLERANCE_PU = 1e-10
MOST_ITERATIONS = 20


def solve_voltages(
    grid: Grid, y_pu: np.ndarray, s_pu: np.ndarray, vm_pu: np.ndarray, held: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Complex voltages and injections as (point, bus); the injections are NaN where Newton diverges.

    `s_pu` is the scheduled injection and `vm_pu` the starting magnitude. `held`, as (point, bus, 2), says
    which angles and which magnitudes stay as they start.
    """
    matrix = admittance_of(grid)
    pattern, slots = _jacobian_pattern(grid)
    v_pu, solved_s_pu = vm_pu.astype(complex), np.empty_like(s_pu)
    held = held.reshape(len(held), 2 * held.shape[1])
    _iterate(pattern, slots, matrix.row, matrix.column, y_pu, s_pu, held, v_pu, solved_s_pu)
    return v_pu, solved_s_pu


def jacobian_entries(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """Rows and columns, four for each admittance entry: unknown 2b is bus b's angle, 2b + 1 its magnitude."""
    matrix = admittance_of(grid)
    return 2 * matrix.row[:, None] + [0, 0, 1, 1], 2 * matrix.column[:, None] + [0, 1, 0, 1]


@lru_cache(maxsize=16)
def _jacobian_pattern(grid: Grid) -> tuple[Pattern, np.ndarray]:
    rows, columns = jacobian_entries(grid)
    pattern = analyse(2 * len(grid.buses.number), rows.ravel(), columns.ravel())
    return pattern, pattern.slots(rows, columns)


@inlined
def linearise(
    slots: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
    y_pu: np.ndarray,
    held: np.ndarray,
    v: np.ndarray,
    s: np.ndarray,
    jacobian: np.ndarray,
) -> None:
    """The injections `s` at `v`, and their derivatives by angle and by the logarithm of magnitude."""
    for slot in range(len(jacobian)):
        jacobian[slot] = 0.0
    for bus in range(len(v)):
        s[bus] = 0.0
    # Backwards, so that a bus's injection is complete when its diagonal entry needs it.
    for entry in range(len(row) - 1, -1, -1):
        i = row[entry]
        term = v[i] * (y_pu[entry] * v[column[entry]]).conjugate()
        s[i] += term
        own = s[i] if entry < len(v) else 0j
        by_angle, by_magnitude = 1j * (own - term), own + term
        if not held[2 * i]:
            jacobian[slots[entry, 0]], jacobian[slots[entry, 1]] = by_angle.real, by_magnitude.real
        if not held[2 * i + 1]:
            jacobian[slots[entry, 2]], jacobian[slots[entry, 3]] = by_angle.imag, by_magnitude.imag


@inlined
def solve_step(pattern: Pattern, jacobian: np.ndarray, step: np.ndarray, scratch: np.ndarray) -> None:
    """Turn the mismatches in `step` into Newton's step."""
    factorise(pattern, jacobian, scratch)
    substitute_forward(pattern, jacobian, step)
    substitute_back(pattern, jacobian, step, 0, len(step))


@inlined
def take_step(position: np.ndarray, step: np.ndarray, fraction: float, v: np.ndarray) -> None:
    for bus in range(len(v)):
        turn_rad = fraction * step[position[2 * bus]]
        v[bus] *= (1 + fraction * step[position[2 * bus + 1]]) * complex(np.cos(turn_rad), np.sin(turn_rad))


@kernel
def _iterate(
    pattern: Pattern,
    slots: np.ndarray,
    row: np.ndarray,
    column: np.ndarray,
    y_pu: np.ndarray,
    scheduled_pu: np.ndarray,
    held: np.ndarray,
    v_pu: np.ndarray,
    s_pu: np.ndarray,
) -> None:
    buses, position = v_pu.shape[1], pattern.position
    jacobian, step, scratch = np.empty(len(pattern.column)), np.empty(2 * buses), np.empty(2 * buses)
    for point in range(len(v_pu)):
        v, s = v_pu[point], s_pu[point]
        for iteration in range(MOST_ITERATIONS + 1):
            linearise(slots, row, column, y_pu[point], held[point], v, s, jacobian)
            converged = True
            for unknown in range(2 * buses):
                mismatch = scheduled_pu[point, unknown // 2] - s[unknown // 2]
                error = mismatch.imag if unknown % 2 else mismatch.real
                if held[point, unknown]:
                    error, jacobian[pattern.diagonal[position[unknown]]] = 0.0, 1.0
                step[position[unknown]] = error
                converged &= abs(error) < TOLERANCE_PU
            if converged:
                break
            if iteration == MOST_ITERATIONS:
                s[0] = np.nan
                break

            solve_step(pattern, jacobian, step, scratch)
            take_step(position, step, 1.0, v)
