"""The simulator beside ANDES, DPsim and TOPS, on `ieee39` at default settings. Needs the `peers` extra."""

from __future__ import annotations

import os
import statistics
import time
from collections.abc import Callable

import numpy as np
from threadpoolctl import threadpool_limits

from benchmarks.clocks import median_s
from benchmarks.peers import andes_run, dpsim_run, tops_run
from tsa_engine import (
    Contingency,
    OperatingPoints,
    Study,
    assess,
    load_grid,
    rank_contingencies,
    sample_points,
)
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.faults import Faults

FAULT = Contingency(16, 16, 17, clearing_s=0.08)
PEER_STEP_S, UNTIL_S = 0.01, 5.0
WHOLE_FAULTS = 66  # of the 70, those that keep the grid in one piece
BATCH = 4000


def andes_cpu_s(study: Study) -> float:
    base = OperatingPoints.base(study.grid)
    return andes_run.stepping_cpu_s(
        andes_run.build(study.grid, base, FAULT, PEER_STEP_S, UNTIL_S, andes_run.FASTEST)
    )


def our_fault_s(study: Study, clock: Callable[[], float]) -> float:
    """Every run builds and factorises its own networks, as it would for a fault of its own."""
    faults = Faults.of(study.grid, [FAULT], 0.0)[np.zeros(BATCH, int)]

    def run() -> None:
        result = CctSearch(study.system, study.start(), faults, UNTIL_S).simulate(faults, watch=True)
        assert not (result.lost | result.failed).any()

    return median_s(run, clock=clock) / BATCH


def main() -> None:
    study = Study(load_grid("ieee39"))
    base, points = OperatingPoints.base(study.grid), sample_points(study.grid, 256, seed=2027)
    secure = points[int((assess(study, points[:32]).verdict == "secure").argmax())]
    os.environ["TSA_THREADS"] = "1"
    with threadpool_limits(1):
        andes_s = andes_cpu_s(study)
        dpsim_s = statistics.median(
            dpsim_run.stepping_cpu_s(study, 16, 0.08, PEER_STEP_S, UNTIL_S) for _ in range(7)
        )
        tops_s = statistics.median(
            tops_run.stepping_cpu_s(16, "16-17", 0.08, PEER_STEP_S, UNTIL_S) for _ in range(3)
        )
        fault_s = our_fault_s(study, time.process_time)
        verdicts_s = {
            "the base case": median_s(lambda: assess(study, base)),
            "one secure point": median_s(lambda: assess(study, secure)),
            "256 sampled points, each": median_s(lambda: assess(study, points), repeats=1) / len(points),
        }
        ranking_s = median_s(lambda: rank_contingencies(study))
        walls_s = []
        for threads in "12":
            os.environ["TSA_THREADS"] = threads
            batch_s = median_s(lambda: assess(study, points), 2, time.perf_counter)
            walls_s.append(np.array([our_fault_s(study, time.perf_counter), batch_s]))

    print("| One core | CPU time | Speed-up | Target |\n|---|---|---|---|")
    print(f"| A stable 5 s fault in a batch | {1e3 * fault_s:.3f} ms | | |")
    for peer, peer_s, target in (
        ("ANDES", andes_s, "1,500×"),
        ("DPsim", dpsim_s, "20×"),
        ("TOPS", tops_s, ""),
    ):
        print(f"| {peer}, stepping only | {1e3 * peer_s:.1f} ms | {peer_s / fault_s:,.0f}× | {target} |")
    print(f"| DPsim stepping {WHOLE_FAULTS} faults once each | {1e3 * WHOLE_FAULTS * dpsim_s:.0f} ms | | |")
    for what, ours_s in verdicts_s.items():
        gain = WHOLE_FAULTS * dpsim_s / ours_s
        print(f"| Verdict and worst CCT, {what} | {1e3 * ours_s:.1f} ms | {gain:.0f}× | 10× |")
    print(f"| All 70 CCTs of the base case | {1e3 * ranking_s:.0f} ms | | |")
    for what, gain in zip(("faults", "verdicts"), walls_s[0] / walls_s[1], strict=True):
        print(f"| Two cores against one, {what} | | {gain:.2f}× | 1.8× |")


if __name__ == "__main__":
    main()
