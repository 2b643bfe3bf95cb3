"""A fault's cost against the size of the grid, beside ANDES. Needs the `peers` extra.

`python -m benchmarks.speed.large_grids [--plot FILE] RAW DYR [RAW DYR ...]`. The files' grids are joined by
chains of copies of `ieee39`, which differ in nothing but size.
"""

from __future__ import annotations

import argparse
import multiprocessing
import os
import resource
import statistics
import tempfile
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from tsa_engine import Contingency, Grid, OperatingPoints, Study, load_grid, solve_power_flow
from tsa_engine.assessment.grid_import import import_grid
from tsa_engine.formats.dyr import read_dyr
from tsa_engine.simulation.cct import CctSearch
from tsa_engine.simulation.faults import Faults

COPIES = (1, 4, 16, 64, 256)
BATCH, CLEARING_S, UNTIL_S, PEER_STEP_S = 64, 0.08, 5.0, 0.01
TARGETS = {140: "300×", 200: "100×", 2000: "250 ms, 4 GB"}  # by number of buses
_BUS_FIELDS = ("bus", "from_bus", "to_bus", "regulated_bus", "named_bus")


def chain(copies: int) -> Grid:
    """Copies of `ieee39`, each tied to the next at bus 39. Equal voltages there leave the ties idle."""
    grid = load_grid("ieee39")
    solved_pu = solve_power_flow(grid, OperatingPoints.base(grid)).v_pu[0]
    grid = replace(grid, buses=replace(grid.buses, v_start_pu=solved_pu), is_imported=True)
    size, tie = len(grid.buses.number), grid.bus_index(39)

    def repeated(table: Any) -> Any:
        columns = {field.name: np.tile(getattr(table, field.name), copies) for field in fields(table)}
        for name in columns.keys() & {"number", *_BUS_FIELDS}:
            columns[name] += size * np.repeat(np.arange(copies), len(columns[name]) // copies)
        return type(table)(**columns)

    lines = repeated(grid.branches)
    rows = [*range(len(lines.z_pu)), *[0] * (copies - 1)]
    lines = type(lines)(*(getattr(lines, field.name)[rows] for field in fields(lines)))
    ties = np.arange(len(rows) - copies + 1, len(rows))
    lines.from_bus[ties], lines.to_bus[ties] = tie + size * np.add.outer([0, 1], range(copies - 1))
    return replace(
        grid,
        name=f"{copies} × ieee39",
        buses=repeated(grid.buses),
        branches=lines,
        loads=repeated(grid.loads),
        units=repeated(grid.units),
        dynamics=tuple(replace(r, bus=r.bus + size * copy) for copy in range(copies) for r in grid.dynamics),
    )


def ours(case: int | tuple[Path, Path]) -> dict[str, Any]:
    """Faults spread over the default list, less those that are lost, which stop early and cost less."""
    if isinstance(case, int):
        grid = chain(case)
    else:
        raw, dyr = case
        grid = import_grid(
            raw.read_bytes(), raw.name, dyr.read_bytes(), dyr.name, name=raw.stem, approximate=True
        ).grid
    study = Study(grid)
    starts = study.start()

    def simulate(faults: Faults) -> np.ndarray:
        run = CctSearch(study.system, starts, faults, UNTIL_S).simulate(faults, watch=True)
        return ~(run.lost | run.failed) & run.in_main_island.all(axis=1)

    rows = np.linspace(0, len(study.faults) - 1, BATCH).astype(int)
    rows = np.resize(rows[simulate(study.faults[rows])], BATCH)
    times_s = []
    for _ in range(3):
        began = time.process_time()
        assert simulate(study.faults[rows]).all()
        times_s.append((time.process_time() - began) / BATCH)
    return {
        "grid": grid.name,
        "buses": len(grid.buses.number),
        "units": len(grid.units.bus),
        "step_s": study.system.step_s,
        "fault_s": statistics.median(times_s),
        "peak_gb": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6,
        "public": not isinstance(case, int),
        "exact": not grid.approximations,
        "fault": study.contingencies[rows[BATCH // 2]],
    }


def andes_s(raw: Path, dyr: Path, fault: Contingency) -> float:
    from benchmarks.peers import andes_run

    models = [record for record in read_dyr(dyr) if record.model != "TOGGLE"]
    with tempfile.TemporaryDirectory() as folder:
        plain = Path(folder, "case.dyr")
        plain.write_text("".join(map(andes_run.dyr_line, models)))
        system = andes_run.load(raw, plain, andes_run.FASTEST)
    line = {fault.trip_from, fault.trip_to}
    andes_run.prepare(system, fault.fault_bus, [line], CLEARING_S, PEER_STEP_S, UNTIL_S)
    return andes_run.stepping_cpu_s(system)


def plot(table: pd.DataFrame, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.add_subplot(
        xscale="log", yscale="log", xlabel="Buses", ylabel="CPU time of a 5 s fault, ms"
    )
    chains, public = table[~table.public], table[table.public]
    linear_ms = 1e3 * chains.fault_s.iloc[0] * chains.buses / chains.buses.iloc[0]
    axes.plot(chains.buses, linear_ms, ":", color="0.6", label="In proportion to size")
    axes.plot(chains.buses, 1e3 * chains.fault_s, "o-", color="0.2", label="Chains of ieee39")
    axes.plot(public.buses, 1e3 * public.fault_s, "s", color="#0072b2", label="Public grids")
    axes.plot(public.buses, 1e3 * public.andes_s, "^", color="#d55e00", label="The same in ANDES")
    figure.legend(loc="outside upper center", ncols=4, frameon=False, fontsize="small")
    figure.savefig(path, dpi=110)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", type=Path, nargs="*")
    parser.add_argument("--plot", type=Path)
    arguments = parser.parse_args()
    os.environ["TSA_THREADS"] = os.environ["OMP_NUM_THREADS"] = os.environ["OPENBLAS_NUM_THREADS"] = "1"
    rows = []
    print(
        "| Grid | Buses | Units | Step | A fault | Peak memory | ANDES | Speed-up | Target |\n"
        + "|---" * 9
        + "|"
    )
    # A process a grid, so that the peak memory is that grid's.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as fresh:
        for case in (*COPIES, *zip(arguments.files[::2], arguments.files[1::2], strict=True)):
            row = fresh.submit(ours, case).result()
            peer, row["andes_s"] = "| ", np.nan
            if row["public"] and row["exact"]:
                row["andes_s"] = fresh.submit(andes_s, *case, row["fault"]).result()
                peer = f"{row['andes_s']:.2f} s | {row['andes_s'] / row['fault_s']:,.0f}×"
            rows.append(row)
            print(
                f"| {row['grid']} | {row['buses']:,} | {row['units']:,} | {1e3 * row['step_s']:.3g} ms "
                f"| {1e3 * row['fault_s']:.3g} ms | {row['peak_gb']:.2f} GB | {peer} "
                f"| {TARGETS.get(row['buses'], '')} |",
                flush=True,
            )
    if arguments.plot:
        plot(pd.DataFrame(rows), arguments.plot)


if __name__ == "__main__":
    main()
