"""Replaying the PSS/E traces that PowerSimulationsDynamics.jl publishes, for the benchmark and the tests."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from tsa_engine import Contingency, Grid, Study, simulate
from tsa_engine.assessment.base_case import solve_base_case
from tsa_engine.formats.dyr import read_dyr
from tsa_engine.formats.networks import read_network
from tsa_engine.grid.network import DynamicRecord
from tsa_engine.simulation.approximations import FittedDynamics, fit_dynamics
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.runs import Simulation
from tsa_engine.simulation.trajectory import FAULT_AT_S

EVENT_AT_S = 1.0
TOLERANCE = {"delta": 1.0, "vm": 0.005, "speed": 5e-4, "pe": 0.5}


class Trace(NamedTuple):
    result: str
    dynamics: str
    columns: Mapping[str, int]  # our name of a channel, and its column in the result
    opens: tuple[int, int] | None = (101, 102)  # None: the voltage reference steps instead
    network: str = "*.raw"
    edit: Callable[[DynamicRecord], DynamicRecord] = lambda record: record


def _as_esst1a(record: DynamicRecord) -> DynamicRecord:
    """That folder's DYR file holds EXST1, and its trace was made with these values."""
    lead_s = 14.142135623731
    values = (1, 1, 0.01, 5, -5, lead_s, 20, lead_s, 20, 200, 0.1, 6.3, 2.1, 6, 0, 0.5, 0.01, 0.01, 0.01, 2.8)
    return replace(record, model="ESST1A", values=values) if record.model == "EXST1" else record


_ANGLE = {"delta_102_deg": 1}
_FOUR_BUS = {"vm_1_pu": 1, "vm_2_pu": 2, "vm_3_pu": 3, "vm_4_pu": 4, "speed_2_pu": 5}
_SHARED_BUS = {"101": 1, "102_EG": 6, "102_ND": 11, "102_RG": 16, "102_SG": 26, "102_SH": 31, "102_WG": 41}
TRACES = [
    Trace("Test01/Test01_delta.csv", "OMIB", _ANGLE),
    *(
        Trace(f"{name[:6]}/TEST_{name}.csv", f"ThreeBus_{name}", _ANGLE)
        for name in (
            "GENROU",
            "GENROU_NO_SAT",
            "GENROU_HIGH_SAT",
            "GENROE",
            "GENROE_HIGH_SAT",
            "GENSAL",
            "GENSAE",
        )
    ),
    Trace("SEXS/SEXS_RESULTS.csv", "ThreeBus_SEXS", {"vm_102_pu": 1}),
    Trace("SEXS/SEXS_RESULTS_NoTE.csv", "ThreeBus_SEXS_noTE", {"vm_102_pu": 1}),
    Trace("AC1A/TEST_ESAC1A.csv", "ThreeBus_ESAC1A", {**_ANGLE, "vm_102_pu": 2}),
    Trace("AC1A/TEST_ESAC1A_SAT.csv", "ThreeBus_ESAC1A_SAT", {**_ANGLE, "vm_102_pu": 2}),
    Trace("EXST1/results_PSSe.csv", "TVC_System", _FOUR_BUS, (1, 4)),
    Trace("EXAC1/results_PSSe.csv", "TVC_System", _FOUR_BUS, (1, 4)),
    Trace(
        "ESST1A/results_PSSe.csv",
        "TVC_System",
        {"vm_2_pu": 1, "vm_3_pu": 2, "speed_2_pu": 3},
        (1, 4),
        edit=_as_esst1a,
    ),
    Trace("TGOV1/TEST_TGOV1.csv", "ThreeBus_TGOV1", _ANGLE),
    Trace("GAST/GAST_TEST.csv", "ThreeBus_GAST", _ANGLE),
    Trace(
        "HYGOV/HYGOV_RESULTS.csv", "ThreeBus_HYGOV", {"vm_102_pu": 1, "delta_102_deg": 2, "speed_102_pu": 3}
    ),
    Trace("IEEEST/IEEEST_SEXS_RESULTS_NOFILT.csv", "ThreeBus_IEEEST", {"vm_102_pu": 2}),
    Trace("IEEEST/IEEEST_SEXS_RESULTS_FILT.csv", "ThreeBus_IEEEST_with_filter", {"vm_102_pu": 2}),
    Trace("STAB1/results_PSSe.csv", "OMIB_SSS", {"vm_1_pu": 1, "speed_1_pu": 2, "delta_1_deg": 3}, None),
    *(
        Trace(f"RENA/TEST_RENA_{result}.csv", f"ThreeBus_REN_A_{name}", columns, (101, 103), "*Renewable.raw")
        for result, name, columns in (
            ("DEFAULT_FLAGS", "DEFAULT_FLAG", {"pe_103_mw": 1, "vm_103_pu": 3}),
            ("FREQ_FLAG", "FREQ_FLAG", {"pe_103_mw": 1, "vm_103_pu": 3}),
            ("NOFREQ_REF_FLAG", "NOFREQFLAG_with_REF_FLAG", {"vm_103_pu": 2}),
            ("NOFREQ_REF_FLAG_Q_FLAG", "NOFREQFLAG_with_REF_FLAG_Q_FLAG", {"vm_103_pu": 2}),
        )
    ),
    Trace(
        "MultiGen/line_trip_results.csv",
        "FourBus_multigen",
        {f"delta_{unit}_deg": column for unit, column in _SHARED_BUS.items()}
        | {f"vm_{101 + k}_pu": 46 + 2 * k for k in range(4)},
        (101, 103),
    ),
]


def fit_pair(network: Path, records: tuple[DynamicRecord, ...]) -> FittedDynamics:
    draft = read_network(network.read_bytes(), network.name, network.parent.name)
    return fit_dynamics(solve_base_case(draft, network.name).grid, records)


def errors(folder: Path, trace: Trace) -> dict[str, float]:
    """The largest difference from PSS/E in each kind of channel."""
    path = folder / trace.result
    records = tuple(map(trace.edit, read_dyr(path.with_name(f"{trace.dynamics}.dyr"))))
    grid = fit_pair(next(path.parent.glob(trace.network)), records).grid
    table = pd.read_csv(path, header=None, dtype=str).apply(pd.to_numeric, errors="coerce").dropna(subset=0)
    after_s = table[0].to_numpy() - EVENT_AT_S
    table, after_s = table[after_s > 0.002], after_s[after_s > 0.002]
    if trace.opens:
        opening = first_circuit(grid, trace.opens[0], trace.opens, 0.0)
        ours = simulate(Study(grid, []), opening, until_s=FAULT_AT_S + after_s[-1]).to_frame()
        ours["time_s"] -= FAULT_AT_S
    else:
        # That RAW file says 50 Hz, but its trace swings as at 60.
        ours = _step_voltage_reference(replace(grid, f_hz=60.0), after_s[-1])
    differences: dict[str, Any] = {}
    for name, column in trace.columns.items():
        kind, expected = name.split("_")[0], table[column].to_numpy()
        if kind == "speed" and abs(expected[0]) < 0.5:  # given as the deviation
            expected = expected + 1
        expected = expected * (grid.base_mva if kind == "pe" else 1)
        differences.setdefault(kind, []).append(np.interp(after_s, ours.time_s, ours[name]) - expected)
    if len(differences.get("delta", [])) > 1:  # with no infinite bus, only the angles between machines matter
        differences["delta"] = np.array(differences["delta"]) - differences["delta"][0]
    return {kind: float(np.abs(values).max()) for kind, values in differences.items()}


def first_circuit(
    grid: Grid, bus: int, ends: tuple[int, int], clearing_s: float | None = None
) -> Contingency:
    corridor = f"{min(ends)}-{max(ends)}"
    branch = next(k for k, label in enumerate(grid.branch_labels) if label.split("/")[0] == corridor)
    return Contingency(bus, *ends, circuit=str(grid.branches.circuit[branch]), clearing_s=clearing_s)


def _step_voltage_reference(grid: Grid, until_s: float, to_pu: float = 1.0472) -> pd.DataFrame:
    """Of the unit at bus 1, at time 0."""
    study, unit = Study(grid, []), grid.unit_labels.index("1")
    system, starts = study.system, study.start()
    held = system.arrays.held_row[system.place[unit]]
    starts.x[0, held + 1 + system.units[unit].set_points.index("v_ref_pu")] = to_pu
    run = Simulation(
        system, starts, Faults.of(grid, [Contingency(1)], 0.0), samples=int(2 * until_s / system.step_s)
    )
    run.advance(until_s)
    samples = run.samples()
    channels = {
        "time_s": samples.time_s[0],
        "vm_1_pu": abs(samples.v_pu[0, :, grid.bus_index(1)]),
        "speed_1_pu": 1 + samples.dw_pu[0, :, unit],
        "delta_1_deg": np.degrees(samples.delta_rad[0, :, unit]),
    }
    return pd.DataFrame(channels)[: samples.count[0]]
