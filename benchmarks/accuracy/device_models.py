"""The device models against PSS/E and ANDES, and the step on public grids against one a quarter as long.

python -m benchmarks.accuracy.device_models PSSE_TRACES PSSE_PAIRS CCT_CSV
"""

from __future__ import annotations

import argparse
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.accuracy.psse_traces import TOLERANCE, TRACES, errors, first_circuit, fit_pair
from tsa_engine import Contingency, Grid, InputError, Study, rank_contingencies
from tsa_engine.assessment.flat_start import check_flat_start
from tsa_engine.formats.dyr import read_dyr
from tsa_engine.simulation.approximations import FittedDynamics
from tsa_engine.simulation.runs import Simulation

FAULTS, SEED = 32, 8
REFERENCE_PAIRS = {"kundur": "kundur_andes/kundur_full.dyr", "npcc": "npcc140_andes/npcc_full.dyr"}


def fit_beside(dynamics: Path) -> FittedDynamics:
    """With the RAW file in its folder."""
    network = next(path for path in dynamics.parent.iterdir() if path.suffix.lower() == ".raw")
    return fit_pair(network, read_dyr(dynamics))


def with_constant_limits(grid: Grid) -> Grid:
    """EXDC2 as ANDES has it. IEEEX1 differs from ours in nothing else."""
    return replace(
        grid, dynamics=tuple(replace(r, model="IEEEX1") if r.model == "EXDC2" else r for r in grid.dynamics)
    )


def reference_ccts(pairs: Path, table: Path) -> Iterator[tuple[Any, float, float]]:
    """Each row of the reference, with our CCT, and with ours when EXDC2 has constant limits."""
    grids = {name: fit_beside(pairs / path).grid for name, path in REFERENCE_PAIRS.items()}
    rows = pd.read_csv(table, dtype={"trip_from": "Int64", "trip_to": "Int64"})
    for row in rows[rows.grid.isin(grids)].itertuples():
        grid, fault = grids[row.grid], Contingency(row.fault_bus)
        if not pd.isna(row.trip_from):
            fault = first_circuit(grid, row.fault_bus, (row.trip_from, row.trip_to))
        ours_s, constant_s = (
            float(rank_contingencies(Study(variant, [fault])).cct_s[0])
            for variant in (grid, with_constant_limits(grid))
        )
        yield row, ours_s, constant_s


def growth(study: Study) -> float:
    """After a fault of 0.1 ms, the swing from 20 to 30 s against that from 10 to 20 s."""
    fault = replace(study.faults[:1].lasting(np.array([1e-4])), branch=np.array([-1]))
    run, sizes_pu = Simulation(study.system, study.start(), fault), []
    for until_s in (10.0, 20.0, 30.0):
        run.advance(until_s)
        sizes_pu.append(run.swing_pu.max())
    return float(sizes_pu[2] / max(sizes_pu[1], 1e-11))


def against_finer_step(study: Study) -> tuple[int, float]:
    """Of some faults lasting 80 and 160 ms: how many end otherwise, and the worst error in peak spread."""
    faults = study.faults[np.random.default_rng(SEED).integers(len(study.faults), size=FAULTS)]
    faults = faults.lasting(np.resize([0.08, 0.16], FAULTS))
    usual, fine = (Simulation(study.system, study.start(), faults, refine=refine) for refine in (1, 4))
    usual.advance(5.0)
    fine.advance(5.0)
    error_deg = abs(usual.peak_spread_deg - fine.peak_spread_deg)[~usual.lost & ~fine.lost]
    return int(((usual.lost != fine.lost) | usual.failed | fine.failed).sum()), error_deg.max(initial=0.0)


def print_pairs(pairs: Path) -> None:
    print("\n| Pair | Approximations | Ready in, s | Flat | Growth | Step, ms | Other outcome | Error, ° |")
    print("|---|--:|--:|---|--:|--:|--:|--:|")
    for path in sorted(pairs.glob("*/*.dyr")):
        name, began = f"{path.parent.name}/{path.stem}", time.process_time()
        try:
            fitted = fit_beside(path)
        except InputError as error:
            print(f"| {name} | Refused: {str(error)[:70]} | | | | | | |")
            continue
        study = Study(fitted.grid)
        ready_s, (differing, error_deg) = time.process_time() - began, against_finer_step(study)
        flat = "yes" if check_flat_start(fitted.grid).starts_flat else "NO"
        print(
            f"| {name} | {len(fitted.approximations)} | {ready_s:.2f} | {flat} | {growth(study):.2f} "
            f"| {study.system.step_s * 1e3:.1f} | {differing} | {error_deg:.2f} |"
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("traces", "pairs", "ccts"):
        parser.add_argument(name, type=Path)
    given = parser.parse_args()
    print("| PSS/E trace | Angle, ° | Voltage, pu | Speed, pu | Power, MW |\n|---|--:|--:|--:|--:|")
    print("| Target |", " | ".join(f"{limit:g}" for limit in TOLERANCE.values()), "|")
    for trace in TRACES:
        found = errors(given.traces, trace)
        print(
            f"| {trace.result} |", " | ".join(f"{found[k]:.2g}" if k in found else "" for k in TOLERANCE), "|"
        )

    print(
        "\n| Grid | Fault at bus | ANDES, ms | Ours | Ours with constant limits in EXDC2 (target: within 5) |"
    )
    print("|---|--:|--:|--:|--:|")
    for row, *ccts_s in reference_ccts(given.pairs, given.ccts):
        figures = " | ".join(f"{cct_s * 1e3:.0f}" for cct_s in (row.cct_low_s, *ccts_s))
        print(f"| {row.grid} | {row.fault_bus} | {figures} |")
    print_pairs(given.pairs)


if __name__ == "__main__":
    main()
