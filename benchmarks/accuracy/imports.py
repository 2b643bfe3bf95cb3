"""Imports every pair of a network file and a DYR file, one subfolder a network.

python -m benchmarks.accuracy.imports FOLDER [--rank N] [--details]
"""

from __future__ import annotations

import argparse
import time
from pathlib import Path

import numpy as np

from benchmarks.tables import print_head, print_row
from tsa_engine.assessment.grid_import import ImportedGrid, import_grid
from tsa_engine.assessment.ranking import rank_contingencies
from tsa_engine.assessment.stored_solution import AGREEMENT_PU
from tsa_engine.errors import InputError
from tsa_engine.grid.contingencies import default_contingencies
from tsa_engine.grid.network import Grid
from tsa_engine.simulation.study import Study


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--rank", type=int, default=0, metavar="N", help="also rank N contingencies of each")
    parser.add_argument("--details", action="store_true", help="print the explanations and approximations")
    options = parser.parse_args()
    heads = [
        "Pair",
        "Version",
        "Buses",
        f"Voltage error, pu (target {AGREEMENT_PU:g})",
        "Flat",
        "Approximations",
    ]
    heads += ["Import, CPU s", *["Shortest CCT, s"] * bool(options.rank)]
    print_head(*heads)
    details = []
    for dynamics in sorted(options.folder.glob("*/*.[dD][yY][rR]")):
        for network in sorted(dynamics.parent.glob("*.[rR][aA][wW]")):
            pair, began_s = f"{dynamics.parent.name}/{dynamics.stem}", time.process_time()
            try:
                files = network.read_bytes(), network.name, dynamics.read_bytes(), dynamics.name
                imported = import_grid(*files, name=dynamics.parent.name, approximate=True)
            except InputError as error:
                print(f"| {pair} | Refused: {str(error).splitlines()[0].split('. ')[0]} |", flush=True)
                continue
            cells = [pair, *_cells(imported), f"{time.process_time() - began_s:.1f}"]
            cells += [_shortest_cct(imported.grid, options.rank)] if options.rank else []
            print_row(*cells)
            report = imported.report
            details += [f"{pair}: {text}" for text in report.approximations]
            details += [f"{pair}: {report.voltage_explanation}"] * (not report.is_solved_case)
            details += [f"{pair}: {report.flat_explanation}"] * (not report.starts_flat)
    if options.details:
        print("", *(f"- {text}" for text in details), sep="\n")


def _cells(imported: ImportedGrid) -> list[str]:
    report = imported.report
    return [
        report.format.split()[-1],
        str(report.counts["buses"]),
        f"{report.worst_voltage_error_pu:.5f}{'' if report.is_solved_case else ', no solved case'}",
        "yes" if report.starts_flat else "no",
        str(len(report.approximations)),
    ]


def _shortest_cct(grid: Grid, count: int) -> str:
    """Of contingencies that are spread evenly over the default list."""
    every = default_contingencies(grid)
    chosen = [every[at] for at in np.unique(np.linspace(0, len(every) - 1, count).astype(int))]
    try:
        ranking = rank_contingencies(Study(grid, chosen))
    except InputError as error:
        return f"no ranking: {error}"
    odd = ranking["status"][~ranking["status"].isin(["ok", "above_limit"])].value_counts()
    return ", ".join([f"{ranking['cct_s'].min():.3f}", *(f"{n} {status}" for status, n in odd.items())])


if __name__ == "__main__":
    main()
