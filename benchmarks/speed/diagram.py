"""The cost of the automatic diagram: `python -m benchmarks.speed.diagram NETWORK DYNAMICS ...`."""

from __future__ import annotations

import os
import sys
import time
from pathlib import Path

from benchmarks.tables import print_head, print_row
from components.diagram import diagram
from components.diagram.automatic import lay_out
from tsa_engine.grid.builtin import load_grid
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.workspace.importing import open_study

_REDRAWS = 10


def main() -> None:
    lay_out(load_grid("ieee9"))  # compiles the router
    print_head("Grid", "Buses", "Layout, CPU s", "Redraw, CPU ms", "Sent, kB")
    for network, dynamics in zip(sys.argv[1::2], sys.argv[2::2], strict=True):
        grid = open_study(network, dynamics, approximate=True).grid
        before_s = sum(os.times()[:4])  # Graphviz runs in a child process
        lay_out(grid)
        layout_s, point = sum(os.times()[:4]) - before_s, OperatingPoints.base(grid)
        sent = len(diagram("d", grid, point, lambda fault: fault.name).children[0].data)
        before_s = time.process_time()
        for _ in range(_REDRAWS):
            diagram("d", grid, point, lambda fault: fault.name)
        redraw_ms = 1000 * (time.process_time() - before_s) / _REDRAWS
        cells = (
            Path(network).stem,
            len(grid.buses.number),
            f"{layout_s:.1f}",
            f"{redraw_ms:.0f}",
            sent // 1000,
        )
        print_row(*cells)


if __name__ == "__main__":
    main()
