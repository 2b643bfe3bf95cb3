"""The simulator against ANDES on fresh points and faults, and its short cuts against brute force.

Needs the `peers` extra.
"""

from __future__ import annotations

from dataclasses import replace

import numpy as np
import pandas as pd

from benchmarks.peers import andes_run
from tsa_engine import (
    Contingency,
    OperatingPoints,
    Study,
    assess,
    load_grid,
    rank_contingencies,
    sample_points,
)
from tsa_engine import simulate as simulate_ours
from tsa_engine.grid.powerflow import solve_power_flow
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.faults import Faults
from tsa_engine.simulation.runs import Simulation

SEED, BRUTE_FORCE_SEED = 2027, 90210
ANDES_STEP_S = 0.005


def run_andes(study: Study, point: OperatingPoints, fault: Contingency) -> tuple[bool | None, pd.DataFrame]:
    """Whether synchronism holds, or None where ANDES breaks down before it shows a loss; and its trace."""
    system = andes_run.build(study.grid, point, fault, ANDES_STEP_S, 5.1)
    system.Fault.config.restore = 0
    angles, peak_rad = system.GENROU.delta.a, 0.0
    # Its Newton solver often fails as a long bolted fault clears, so there it starts from our voltages.
    ours = Simulation(study.system, study.start(point), Faults.of(study.grid, [fault], 0.0), samples=1)
    ours.advance(ours.faults.clearing_s + 1e-6)
    guesses = [ours.samples().v_pu[0, 0]]

    def watch(time_s: float, _system: object) -> None:
        nonlocal peak_rad
        if guesses and time_s > 0.1 + ours.faults.clearing_s[0] + 1e-6:
            v_pu = guesses.pop()
            system.dae.y[system.Bus.v.a[: len(v_pu)]] = abs(v_pu)
            system.dae.y[system.Bus.a.a[: len(v_pu)]] = np.angle(v_pu)
            system.vars_to_models()
        peak_rad = max(peak_rad, np.ptp(system.dae.x[angles]))
        system.TDS.busted |= peak_rad > 2 * np.pi

    system.TDS.callpert = watch
    finished = system.TDS.run(no_summary=True)
    # It can also settle on a false solution, with a live bus stuck at zero.
    stuck = system.dae.y[system.Bus.v.a[: len(study.grid.buses.number)]].min() < 1e-3
    holds = None if stuck or not (finished or peak_rad > 2 * np.pi) else bool(peak_rad < 2 * np.pi)
    return holds, andes_run.trajectory(system)


def against_andes(count: int) -> None:
    study, rng = Study(load_grid("ieee39")), np.random.default_rng(SEED)
    points = sample_points(study.grid, count, SEED, outage_share=0.5)
    print("| Fault | Outages | CCT, ms | ANDES holds 2 ms below | ANDES loses 3 ms above | Angle error |")
    print("|---|---|---|---|---|---|")
    for k in range(count):
        point, ranking = points[k], rank_contingencies(study, points[k])
        closed = ranking[point.branch_on[0, study.faults.branch[ranking.index]]]
        fault = study.contingencies[rng.choice(closed[closed.status == "ok"].cct_s.nsmallest(20).index)]
        fault = replace(fault, position=round(rng.uniform(0.05, 0.95), 2)) if k % 2 else fault
        cct_s = float(rank_contingencies(Study(study.grid, [fault]), point).cct_s[0])
        below, above = (
            run_andes(study, point, replace(fault, clearing_s=cct_s + s))[0] for s in (-0.002, 0.003)
        )
        mild = replace(fault, clearing_s=round(cct_s / 2, 3))
        theirs = run_andes(study, point, mild)[1]
        ours = simulate_ours(study, mild, point).to_frame()
        error_deg = max(
            abs(np.interp(ours.time_s, theirs.time_s, theirs[name]) - ours[name]).max()
            for name in theirs.filter(like="delta")
        )
        outages = (~point.branch_on).sum() + (~point.unit_on).sum()
        lost = None if above is None else not above
        print(
            f"| {fault.name} | {outages} | {1e3 * cct_s:.0f} | {below} | {lost} | {error_deg:.2f}° |",
            flush=True,
        )


def against_brute_force(name: str, count: int) -> None:
    """Try every millisecond, on every contingency, up to the margin that `assess` reports."""
    study = Study(load_grid(name))
    points = sample_points(study.grid, count, BRUTE_FORCE_SEED)
    margins_s = assess(study, points).margin_s.to_numpy()
    starts = study.system.start(points, solve_power_flow(study.grid, points))
    wrong = runs = 0
    for k in (margins_s > -study.settings.clearing_s).nonzero()[0]:
        lasting_ms = np.arange(round(1e3 * (study.settings.clearing_s + margins_s[k])) + 1)
        faults = study.faults[np.repeat(np.arange(len(study.faults)), len(lasting_ms))]
        faults = faults.lasting(np.tile(lasting_ms, len(study.faults)) / 1e3)
        wrong += CctSearch(study.system, starts[k], faults, 5.0).simulate(faults).lost.any()
        runs += len(faults)
    print(f"| `{name}` | {count} | {runs:,} | {wrong} |", flush=True)


def main() -> None:
    against_andes(10)
    print("\n| Grid | Points | Runs | Points with a loss under the reported margin |\n|---|---|---|---|")
    for name, count in (("ieee39", 300), ("ieee39-wind", 60), ("ieee9", 1000)):
        against_brute_force(name, count)


if __name__ == "__main__":
    main()
