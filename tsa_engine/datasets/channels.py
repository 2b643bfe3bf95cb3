"""What phasor measurement units give just before a fault and 10 ms after it has cleared.

Channels are held as (channel, case). Angles are against the machines' pre-fault centre of inertia, turning
at nominal speed, as a clock-synchronised unit would report them. Whatever is out of service reads 0.
"""

from __future__ import annotations

from functools import lru_cache

import numpy as np

from tsa_engine.datasets.base import Feature
from tsa_engine.datasets.cases import Cases
from tsa_engine.grid.admittance import admittance_of
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.faults import branches_after
from tsa_engine.simulation.runs import Simulation

AFTER_CLEARING_S = 0.01
VECTOR_ERROR = 0.01  # root mean square, on every voltage, current and rotor phasor
FREQUENCY_ERROR_HZ = 0.005  # root mean square
MISSING_SHARE = 0.1


class Channels:
    """A grid's channels in order; `rows` gives the slice of each kind."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.machines = (~grid.units.is_wind).nonzero()[0]
        numbers, branches = grid.buses.number.tolist(), grid.branches

        def at_buses(name: str, text: str) -> list[Feature]:
            return [Feature(name.format(n), f"Bus {n} {text}", bus=bus) for bus, n in enumerate(numbers)]

        def at_branches(name: str, text: str) -> list[Feature]:
            features = []
            for branch, label in enumerate(grid.branch_labels):
                a, b = numbers[branches.from_bus[branch]], numbers[branches.to_bus[branch]]
                circuit = label.partition("/")[2]
                ends = f"{a}_{b}{circuit and f'_{circuit}'}"
                route = f"from bus {a} to {b}{circuit and f', circuit {circuit}'}"
                features.append(
                    Feature(name.format(ends), text.format(route=route, label=label), branch=branch)
                )
            return features

        kinds = {
            "vm": at_buses("vm_{}_pu", "voltage, pu"),
            "va": at_buses("va_{}_deg", "voltage angle, °"),
            "pe": at_units(grid, "pe_{}_mw", "output, MW"),
            "qe": at_units(grid, "qe_{}_mvar", "reactive output, Mvar"),
            "delta": at_units(grid, "delta_{}_deg", "rotor angle, °", self.machines),
            "slip": at_units(grid, "slip_{}_hz", "speed above nominal, Hz", self.machines),
            "flow_p": at_branches("flow_{}_p_mw", "Flow {route}, MW"),
            "flow_q": at_branches("flow_{}_q_mvar", "Flow {route}, Mvar"),
            "pre_pe": at_units(grid, "pre_pe_{}_mw", "output before the fault, MW"),
            "pre_qe": at_units(grid, "pre_qe_{}_mvar", "reactive output before the fault, Mvar"),
            "pre_vm": at_units(grid, "pre_vm_{}_pu", "voltage before the fault, pu"),
            "pre_delta": at_units(grid, "pre_delta_{}_deg", "rotor angle before the fault, °", self.machines),
            "unit_on": at_units(grid, "unit_{}_in_service", "in service, 0 or 1"),
            "branch_on": at_branches("line_{}_in_service", "Line {label} in service, 0 or 1"),
        }
        self.features = [feature for kind in kinds.values() for feature in kind]
        self.names = [feature.name for feature in self.features]
        ends = np.cumsum([0, *map(len, kinds.values())]).tolist()
        self.rows = {kind: slice(*ends[k : k + 2]) for k, kind in enumerate(kinds)}
        self.rotors = slice(self.rows["delta"].start, self.rows["slip"].stop)
        self.switches = slice(self.rows["unit_on"].start, None)

    def split(self, values: np.ndarray) -> dict[str, np.ndarray]:
        """Views of the values, by kind."""
        return {kind: values[rows] for kind, rows in self.rows.items()}

    def read(self, cases: Cases) -> np.ndarray:
        """Simulate the cases up to the instant of measurement. One whose run breaks down reads NaN."""
        grid, faults, system = self.grid, cases.faults, cases.study.system
        run = Simulation(system, cases.starts, faults, from_s=-AFTER_CLEARING_S, samples=1)
        run.advance(-AFTER_CLEARING_S / 2)
        before = run.samples()
        pre_vm_pu = abs(before.v_pu[:, 0, grid.units.bus])  # a view, which the next samples overwrite
        run.advance(faults.clearing_s + AFTER_CLEARING_S)
        after = run.samples()

        unit_on, branch_on = (
            cases.starts.unit_on[faults.point],
            branches_after(faults, cases.starts.branch_on),
        )
        inertia = unit_on * system.inertia_mws

        def centre_rad(delta_rad: np.ndarray) -> np.ndarray:
            return (np.nansum(delta_rad[:, 0] * inertia, axis=1) / inertia.sum(axis=1))[:, None]

        def of_rotors(values: np.ndarray) -> np.ndarray:
            return np.where(unit_on, values, 0.0)[:, self.machines]

        reference_rad, v_pu = centre_rad(before.delta_rad), after.v_pu[:, 0]
        drift_rad = centre_rad(after.delta_rad)  # bus angles are unwrapped about where the machines now are
        va_rad = np.angle(v_pu * np.exp(-1j * drift_rad)) + drift_rad - reference_rad
        stamps_pu, from_pu = admittance_of(grid).stamps_pu, v_pu[:, grid.branches.from_bus]
        current_pu = stamps_pu[:, 0] * from_pu + stamps_pu[:, 1] * v_pu[:, grid.branches.to_bus]
        flow_mva = branch_on * grid.base_mva * from_pu * current_pu.conj()
        kinds = {
            "vm": abs(v_pu),
            "va": np.where(abs(v_pu) > 0, np.degrees(va_rad), 0.0),
            "pe": after.unit_s_mva[:, 0].real,
            "qe": after.unit_s_mva[:, 0].imag,
            "delta": of_rotors(np.degrees(after.delta_rad[:, 0] - reference_rad)),
            "slip": of_rotors(grid.f_hz * after.dw_pu[:, 0]),
            "flow_p": flow_mva.real,
            "flow_q": flow_mva.imag,
            "pre_pe": before.unit_s_mva[:, 0].real,
            "pre_qe": before.unit_s_mva[:, 0].imag,
            "pre_vm": pre_vm_pu,
            "pre_delta": of_rotors(np.degrees(before.delta_rad[:, 0] - reference_rad)),
            "unit_on": unit_on,
            "branch_on": branch_on,
        }
        values = np.concatenate([kinds[kind].T for kind in self.rows], dtype=np.float32) + np.float32(0)
        values[:, run.broke_down] = np.nan
        return np.ascontiguousarray(values)

    def with_noise(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Give each phasor a random vector error. A power takes those of its voltage and its current."""
        noisy = values.copy()
        kinds = self.split(noisy)

        def error(like: np.ndarray, size: float = VECTOR_ERROR / 2**0.5) -> np.ndarray:
            return size * rng.standard_normal(like.shape, np.float32)

        for kind in ("vm", "pre_vm"):
            kinds[kind] *= 1 + error(kinds[kind])
        kinds["va"] += np.degrees(error(kinds["va"]))
        running = kinds["unit_on"][self.machines]
        for kind in ("delta", "pre_delta"):
            kinds[kind] += running * np.degrees(error(running, VECTOR_ERROR))
        kinds["slip"] += running * error(running, FREQUENCY_ERROR_HZ)
        for active, reactive in (("pe", "qe"), ("pre_pe", "pre_qe"), ("flow_p", "flow_q")):
            p, q = kinds[active], kinds[reactive]
            power = (p + 1j * q) * (1 + error(p, VECTOR_ERROR) + 1j * error(p, VECTOR_ERROR))
            p[:], q[:] = power.real, power.imag
        return noisy

    def with_blanks(self, values: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Lose each channel of each case, switch states too, with probability `MISSING_SHARE`."""
        return np.where(rng.random(values.shape, np.float32) < MISSING_SHARE, np.float32(np.nan), values)

    def infer_switches(self, values: np.ndarray) -> np.ndarray:
        """Fill the blanks that follow from "what is out of service reads 0"."""
        values = values.copy()
        kinds = self.split(values)
        for switch, readings in (("branch_on", ("flow_p", "flow_q")), ("unit_on", ("pe", "qe", "pre_qe"))):
            on, largest = kinds[switch], np.fmax.reduce([abs(kinds[kind]) for kind in readings])
            np.copyto(on, largest > 0, where=np.isnan(on) & ~np.isnan(largest))
            for kind in readings:
                np.copyto(kinds[kind], 0, where=np.isnan(kinds[kind]) & (on < 0.5))
        return values


def at_units(grid: Grid, name: str, text: str, units: np.ndarray | None = None) -> list[Feature]:
    """One feature for each of these units, or for all."""
    return [
        Feature(name.format(grid.unit_labels[unit]), f"{grid.unit_names[unit]} {text}", unit=unit)
        for unit in (range(len(grid.unit_labels)) if units is None else units.tolist())
    ]


@lru_cache(maxsize=8)
def channels_of(grid: Grid) -> Channels:
    return Channels(grid)
