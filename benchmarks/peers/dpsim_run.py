"""A grid with GENROU, IEEET1 and TGOV1 units in DPsim's static-phasor domain, with its nearest models."""

from __future__ import annotations

import contextlib
import tempfile
import time
from typing import Any

import dpsimpy
import numpy as np

from tsa_engine import OperatingPoints, Study, solve_power_flow

_VOLTS = 345e3
_QUIET = dpsimpy.LogLevel.off


def stepping_cpu_s(study: Study, fault_bus: int, clearing_s: float, step_s: float, until_s: float) -> float:
    """CPU time of the stepping alone. No line opens and nothing is recorded, which both favour DPsim."""
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):  # it writes logs where it runs
        nodes, parts, machines = _network(study)
        switch = dpsimpy.sp.ph1.Switch("fault", _QUIET)
        switch.set_parameters(1e12, 1e-4 * _VOLTS**2 / (1e6 * study.grid.base_mva), False)
        switch.connect([dpsimpy.sp.SimNode.gnd, nodes[study.grid.bus_index(fault_bus)]])
        run = dpsimpy.Simulation("fault", _QUIET)
        run.set_system(dpsimpy.SystemTopology(study.grid.f_hz, nodes, [*parts, *machines, switch]))
        run.set_domain(dpsimpy.Domain.SP)
        run.set_time_step(step_s)
        run.set_final_time(until_s)
        run.do_init_from_nodes_and_terminals(True)
        run.do_system_matrix_recomputation(True)
        run.set_direct_solver_implementation(dpsimpy.DirectLinearSolverImpl.KLU)
        for at_s, closed in ((0.1, True), (0.1 + clearing_s, False)):
            run.add_event(dpsimpy.event.SwitchEvent(at_s, switch, closed))
        run.start()
        began = time.process_time()
        for _ in range(round(until_s / step_s)):
            run.next()
        cpu_s = time.process_time() - began
        spread_rad = np.ptp([machine.attr("delta").get() for machine in machines])
        run.stop()
    assert 0 < spread_rad < np.pi, "DPsim's run is not a stable swing"
    return cpu_s


def _network(study: Study) -> tuple[list[Any], list[Any], list[Any]]:
    grid, ph1 = study.grid, dpsimpy.sp.ph1
    flow = solve_power_flow(grid, OperatingPoints.base(grid))
    volts, ohms, omega = flow.v_pu[0] * _VOLTS, _VOLTS**2 / (1e6 * grid.base_mva), 2 * np.pi * grid.f_hz
    nodes = [dpsimpy.sp.SimNode(f"bus{number}", dpsimpy.PhaseType.Single) for number in grid.buses.number]
    for node, voltage in zip(nodes, volts, strict=True):
        node.set_initial_voltage(voltage)

    parts = []
    for bus, p_mw, q_mvar in zip(grid.loads.bus, grid.loads.p_mw, grid.loads.q_mvar, strict=True):
        parts.append(ph1.Load(f"load{bus}", _QUIET))
        parts[-1].set_parameters(1e6 * p_mw, 1e6 * q_mvar, abs(volts[bus]))
        parts[-1].connect([nodes[bus]])
    branches = grid.branches
    for branch, name in enumerate(grid.branch_labels):
        tap = abs(branches.tap[branch])
        z_ohm = branches.z_pu[branch] * ohms * tap**2
        if branches.is_line[branch]:
            parts.append(ph1.PiLine(name, _QUIET))
            parts[-1].set_parameters(
                z_ohm.real, z_ohm.imag / omega, branches.b_pu[branch] / ohms / omega or -1, 1e-12
            )
        else:
            parts.append(ph1.Transformer(name, name, _QUIET, bool(z_ohm.real > 0)))
            parts[-1].set_parameters(_VOLTS * tap, _VOLTS, 1e5, tap, 0, z_ohm.real, z_ohm.imag / omega)
        parts[-1].connect([nodes[branches.from_bus[branch]], nodes[branches.to_bus[branch]]])

    machines = []
    for unit, bus in enumerate(grid.units.bus):
        machines.append(_machine(study, unit, 1e6 * flow.unit_s_mva[0, unit], volts[bus]))
        machines[-1].connect([nodes[bus]])
    return nodes, parts, machines


def _machine(study: Study, unit: int, power_va: complex, volts: complex) -> Any:
    m, e, g = study.system.units[unit].parameters
    rating_va = 1e6 * study.grid.units.base_mva[unit]
    machine = dpsimpy.sp.ph1.SynchronGenerator6bOrderVBR(f"unit{unit}", _QUIET)
    machine.set_operational_parameters_per_unit(
        *(rating_va, _VOLTS, study.grid.f_hz, m.h_s, m.xd_pu, m.xq_pu, m.xl_pu),
        *(m.xd1_pu, m.xq1_pu, m.td1_s, m.tq1_s, m.x2_pu, m.x2_pu, m.td2_s, m.tq2_s),
    )
    machine.set_initial_values(power_va, power_va.real, volts)
    exciter = dpsimpy.signal.ExciterDC1SimpParameters()
    exciter.Tr, exciter.Ka, exciter.Ta, exciter.MaxVa, exciter.MinVa = e[:5]
    exciter.Kef, exciter.Tef, exciter.Kf, exciter.Tf = e[5:9]
    exciter.Bef = np.log(e.se2 / e.se1) / (e.e2_pu - e.e1_pu)  # its saturation is exponential
    exciter.Aef = e.se1 * np.exp(-exciter.Bef * e.e1_pu)
    machine.add_exciter(dpsimpy.signal.ExciterDC1Simp(f"exciter{unit}"), exciter)
    machine.add_governor(
        **{"T3": 0, "T4": g.t2_s, "T5": g.t3_s, "Tc": 0.02, "Ts": g.t1_s, "R": g.droop_pu},
        **{"Pmin": g.valve_min_pu, "Pmax": g.valve_max_pu, "OmRef": 1, "TmRef": power_va.real / rating_va},
    )
    return machine
