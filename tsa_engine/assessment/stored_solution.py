"""The solution that a network file stores, and why the solved one may differ from it."""

from __future__ import annotations

from collections.abc import Iterator

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import spsolve

from tsa_engine.formats.networks.case import listed
from tsa_engine.grid.admittance import admittance_of, sum_by_bus
from tsa_engine.grid.network import Grid

AGREEMENT_PU = 0.001
_ROUNDING_PU = 2e-5  # of a stored voltage
_SOLVED_MVA = 1.0  # a mismatch that any program would accept


class StoredSolution:
    """The balance of power at the stored voltages, which takes no power flow to find."""

    def __init__(self, grid: Grid, stored_pu: np.ndarray, live: np.ndarray) -> None:
        matrix, units, loads = admittance_of(grid), grid.units, grid.loads
        entries_pu = matrix.values_pu(grid.branches.in_service[None])[0]
        y_pu = sparse.csr_array((entries_pu, (matrix.row, matrix.column)))
        self.grid, self.v_pu = grid, np.nan_to_num(stored_pu)
        known = self.v_pu[self.v_pu != 0]
        self.is_given = bool(len(known) and np.ptp(np.angle(known)) > 1e-9)
        if self.is_given and (inner := (live & (self.v_pu == 0)).nonzero()[0]).size:
            # Star points and open ends have no stored voltage, but nothing flows in or out there.
            among_pu = y_pu[inner][:, inner] + 1e-9 * sparse.eye_array(len(inner))
            self.v_pu[inner] = spsolve(sparse.csc_array(among_pu), -(y_pu @ self.v_pu)[inner])
        vm_pu = abs(self.v_pu[loads.bus])
        load_mva = loads.p_mw + 1j * loads.q_mvar
        load_mva += (vm_pu - 1) * (loads.current_mva + (vm_pu + 1) * loads.impedance_mva)
        # What each bus's units must give for the stored voltages to hold, and what the file has them give.
        self.needed_mva = grid.base_mva * self.v_pu * (y_pu @ self.v_pu).conj()
        self.needed_mva[loads.bus] += load_mva
        self.surplus_mva = self._at_buses(units.p_mw + 1j * units.q_mvar) - self.needed_mva
        self.tolerance_mva = _SOLVED_MVA + _ROUNDING_PU * grid.base_mva * abs(y_pu).sum(axis=1)

        # The power flow finds these outputs, so stale ones do no harm.
        self.mismatch_mva = self.surplus_mva.copy()
        self.mismatch_mva.imag[self._at_buses(units.q_min_mvar < units.q_max_mvar)] = 0.0
        self.mismatch_mva[units.bus[grid.slack]] = 0.0
        self.unbalanced = abs(self.mismatch_mva) > self.tolerance_mva

    def _at_buses(self, values: np.ndarray) -> np.ndarray:
        units = self.grid.units
        return sum_by_bus(self.grid, units.bus, (values * units.in_service)[None])[0]

    def evidence(self) -> Iterator[str]:
        """Each way in which the stored voltages are no solution of the file's own data."""
        grid, units, numbers = self.grid, self.grid.units, self.grid.buses.number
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
        low, high, q_mvar = *map(self._at_buses, (units.q_min_mvar, units.q_max_mvar)), self.needed_mva.imag
        limited = self._at_buses(units.in_service) & (np.arange(len(numbers)) != units.bus[grid.slack])
        excess_mvar = np.maximum(q_mvar - high, low - q_mvar) * limited
        beyond = [
            f"bus {numbers[bus]} ({q_mvar[bus]:,.1f} Mvar, range {low[bus]:g} to {high[bus]:g})"
            for bus in np.argsort(-excess_mvar)
            if excess_mvar[bus] > min(self.tolerance_mva[bus], 0.1 + 0.01 * abs(q_mvar[bus]))
        ]
        if beyond:
            yield f"The stored voltages need units beyond their reactive limits, at {listed(beyond)}."
        short_pu = units.vm_pu - abs(self.v_pu[units.regulated_bus])
        room_mvar = np.where(short_pu > 0, (high - q_mvar)[units.bus], (q_mvar - low)[units.bus])
        could = (room_mvar > self.tolerance_mva[units.bus]) | ~limited[units.bus]
        idle = (units.in_service & could & (abs(short_pu) > AGREEMENT_PU / 2)).nonzero()[0]
        off_target = dict.fromkeys(
            f"bus {numbers[units.regulated_bus[unit]]} ({units.vm_pu[unit] - short_pu[unit]:.4f} pu, "
            f"set to {units.vm_pu[unit]:.4f})"
            for unit in idle[np.argsort(-abs(short_pu[idle]))]
        )
        if off_target:
            yield f"Stored voltages miss set points that their units have room to hold, at {listed(off_target)}."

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
