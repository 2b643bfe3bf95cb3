"""The solution that a network file stores, and why the solved one may differ from it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.sparse.linalg import spsolve

from tsa_engine.errors import listed
from tsa_engine.formats.networks import Draft
from tsa_engine.grid.admittance import admittance_of, sum_by_bus
from tsa_engine.grid.network import Grid

AGREEMENT_PU = 0.001
_ROUNDING_PU = 2e-5  # of a stored voltage
_TIE_PU = 1e-4  # on 100 MVA; PSS/E merges the ends of such a branch
_ACROSS_TIE_PU = 0.005  # which would drive at least 5,000 MVA through it
_SOLVED_MVA = 1.0  # a mismatch that any program would accept


class StoredSolution:
    """The balance of power at the stored voltages, which takes no power flow to find.

    Arrays are by bus. Buses that are tied together count at the first of them, their `node`.
    """

    def __init__(self, draft: Draft, live: np.ndarray) -> None:
        grid = draft.grid
        matrix, units, loads = admittance_of(grid), grid.units, grid.loads
        entries_pu = matrix.values_pu(grid.branches.in_service[None])[0]
        y_pu = sparse.csr_array((entries_pu, (matrix.row, matrix.column)))
        self.grid, self.v_pu, self.is_given = grid, np.nan_to_num(draft.stored_pu), draft.has_solution
        if self.is_given and (inner := (live & (self.v_pu == 0)).nonzero()[0]).size:
            # Star points and open ends have no stored voltage, but nothing flows in or out there.
            among_pu = y_pu[inner][:, inner] + 1e-9 * sparse.eye_array(len(inner))
            self.v_pu[inner] = spsolve(sparse.csc_array(among_pu), -(y_pu @ self.v_pu)[inner])
        vm_pu = abs(self.v_pu[loads.bus])
        load_mva = loads.p_mw + 1j * loads.q_mvar
        load_mva += (vm_pu - 1) * (loads.current_mva + (vm_pu + 1) * loads.impedance_mva)
        # What each bus's units must give for the stored voltages to hold, and what the file has them give.
        needed_mva = grid.base_mva * self.v_pu * (y_pu @ self.v_pu).conj()
        needed_mva[loads.bus] += load_mva
        self.node, stiffness_pu = _nodes(grid)
        self.needed_mva = sum_by_bus(grid, self.node, needed_mva[None])[0]
        self.surplus_mva = self._at_nodes(units.p_mw + 1j * units.q_mvar) - self.needed_mva
        self.tolerance_mva = _SOLVED_MVA + _ROUNDING_PU * grid.base_mva * stiffness_pu

        # The power flow finds these outputs, so stale ones do no harm.
        self.mismatch_mva = self.surplus_mva.copy()
        self.mismatch_mva.imag[self._at_nodes(units.q_min_mvar < units.q_max_mvar)] = 0.0
        self.mismatch_mva[self.node[units.bus[grid.slack]]] = 0.0
        self.unbalanced = abs(self.mismatch_mva) > self.tolerance_mva

    def _at_nodes(self, values: np.ndarray) -> np.ndarray:
        units = self.grid.units
        return sum_by_bus(self.grid, self.node[units.bus], (values * units.in_service)[None])[0]

    def evidence(self) -> Iterator[str]:
        """Each way in which the stored voltages are no solution of the file's own data."""
        grid, units, numbers = self.grid, self.grid.units, self.grid.buses.number
        at = self.node[units.bus]
        if not self.is_given:
            yield "It stores no solution: its voltages are missing, or all have the same angle."
            return
        if self.unbalanced.any():
            worst = int((abs(self.mismatch_mva) * self.unbalanced).argmax())
            s_mva = self.mismatch_mva[worst]
            yield (
                f"At the stored voltages power does not balance at {self.unbalanced.sum():,} of "
                f"{len(numbers):,} buses; the worst is bus {numbers[worst]}, by {abs(s_mva.real):,.1f} MW "
                f"and {abs(s_mva.imag):,.1f} Mvar."
            )
        branches = grid.branches
        across_pu = abs(self.v_pu[branches.from_bus] / branches.tap - self.v_pu[branches.to_bus])
        if (torn := _ties(grid) & (across_pu > _ACROSS_TIE_PU)).any():
            names = listed(np.array(grid.branch_labels)[torn])
            yield f"The stored voltages differ across branches that have next to no impedance: {names}."
        low, high, q_mvar = *map(self._at_nodes, (units.q_min_mvar, units.q_max_mvar)), self.needed_mva.imag
        limited = self._at_nodes(units.in_service) & (np.arange(len(numbers)) != at[grid.slack])
        excess_mvar = np.maximum(q_mvar - high, low - q_mvar) * limited
        beyond = [
            f"bus {numbers[bus]} ({q_mvar[bus]:,.1f} Mvar, range {low[bus]:g} to {high[bus]:g})"
            for bus in np.argsort(-excess_mvar)
            if excess_mvar[bus] > min(self.tolerance_mva[bus], 0.1 + 0.01 * abs(q_mvar[bus]))
        ]
        if beyond:
            yield f"The stored voltages need units beyond their reactive limits, at {listed(beyond)}."
        short_pu = units.vm_pu - abs(self.v_pu[units.regulated_bus])
        room_mvar = np.where(short_pu > 0, (high - q_mvar)[at], (q_mvar - low)[at])
        could = (room_mvar > self.tolerance_mva[at]) | ~limited[at]
        idle = (units.in_service & could & (abs(short_pu) > AGREEMENT_PU / 2)).nonzero()[0]
        off_target = dict.fromkeys(
            f"bus {numbers[units.regulated_bus[unit]]} ({units.vm_pu[unit] - short_pu[unit]:.4f} pu, "
            f"set to {units.vm_pu[unit]:.4f})"
            for unit in idle[np.argsort(-abs(short_pu[idle]))]
        )
        if off_target:
            yield f"Stored voltages miss set points that their units could hold, at {listed(off_target)}."

    def explain(self, error_pu: float) -> str:
        """For a solved voltage that lies `error_pu` from the stored one."""
        if self.is_given and error_pu <= AGREEMENT_PU:
            return f"The solved voltages agree with the stored ones within {AGREEMENT_PU:g} pu."
        if evidence := " ".join(self.evidence()):
            return f"The file is no solved case. {evidence} The solved voltages are used."
        return (
            f"The solved voltages differ from the stored ones by up to {error_pu:.4f} pu, although power "
            f"balances at those within {abs(self.mismatch_mva).max():.2f} MVA. The file may have been solved "
            "loosely, or lie near its limit of transfer. Check it before you rely on the results."
        )


def _ties(grid: Grid) -> np.ndarray:
    return grid.branches.in_service & (abs(grid.branches.z_pu) <= _TIE_PU * grid.base_mva / 100)


def _nodes(grid: Grid) -> tuple[np.ndarray, np.ndarray]:
    """For each bus the first that is tied to it, and for those the admittance to all their neighbours.

    Stored voltages do not show the flow in a tie, so only the balance of tied buses together can be told.
    """
    branches, size = grid.branches, len(grid.buses.number)
    tied = _ties(grid)
    ties = sparse.coo_array(
        (tied[tied], (branches.from_bus[tied], branches.to_bus[tied])), shape=(size, size)
    )
    _, first, group = np.unique(connected_components(ties, directed=False)[1], True, True)
    y_pu = 2 * (branches.in_service & ~tied) / abs(branches.z_pu)
    ends = first[group[np.append(branches.from_bus, branches.to_bus)]]
    return first[group], np.bincount(ends, np.tile(y_pu, 2), size)
