"""A fault on the 39-bus system that TOPS ships, which has machine data of its own."""

from __future__ import annotations

import time

import numpy as np
from tops.dynamic import PowerSystemModel
from tops.ps_models import ieee39
from tops.solvers import ModifiedEulerDAE


def stepping_cpu_s(fault_bus: int, line: str, clearing_s: float, step_s: float, until_s: float) -> float:
    model = PowerSystemModel(model=ieee39.load())
    model.init_dyn_sim()
    bus = model.buses["name"].tolist().index(str(fault_bus))
    solver = ModifiedEulerDAE(
        model.state_derivatives, model.solve_algebraic, 0, model.x_0.copy(), until_s + 1, max_step=step_s
    )

    def run_for(duration_s: float, fault_y_pu: complex) -> None:
        model.y_bus_red_mod[bus, bus] = fault_y_pu * 100 / model.s_n
        solver.v[:] = model.solve_algebraic(solver.t, solver.x)
        for _ in range(round(duration_s / step_s)):
            solver.step()

    began = time.process_time()
    run_for(0.1, 0)
    run_for(clearing_s, 1 / 1e-4j)
    model.lines["Line"].event(model, f"L{line}", "disconnect")
    run_for(until_s - 0.1 - clearing_s, 0)
    cpu_s = time.process_time() - began
    assert np.ptp(model.gen["GEN"].angle(solver.x, None)) < 2 * np.pi, "TOPS's run is not a stable swing"
    return cpu_s
