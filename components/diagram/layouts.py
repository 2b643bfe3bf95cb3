"""The layout of any grid: a built-in one where it fits, else an automatic one, which is kept on disk."""

from __future__ import annotations

import hashlib
import json
import threading
from collections import Counter
from dataclasses import asdict
from functools import lru_cache
from pathlib import Path

from components.diagram.automatic import lay_out
from components.diagram.built_in import NEW_ENGLAND, WSCC
from components.diagram.geometry import Bar, Layout, Wire
from tsa_engine.compiled import cache_folder
from tsa_engine.files import is_sound, write_sealed
from tsa_engine.grid.network import Grid

_RECIPE = ("automatic.py", "placement.py", "springs.py", "routing.py", "geometry.py")
_laying_out = threading.Lock()  # so that pages which open together do the work once


@lru_cache(maxsize=8)
def layout_for(grid: Grid) -> Layout:
    for layout in (NEW_ENGLAND, WSCC):
        if _fits(layout, grid):
            return layout
    digest = hashlib.sha256(json.dumps(grid.branch_labels).encode())
    for array in (grid.buses.number, grid.units.bus, grid.loads.bus, grid.branches.is_line):
        digest.update(repr(array.tolist()).encode())
    for name in _RECIPE:
        digest.update(Path(__file__).with_name(name).read_bytes())
    path = cache_folder() / f"diagram-{digest.hexdigest()[:16]}.json"
    with _laying_out:
        if not is_sound(path):
            write_sealed(path, json.dumps(asdict(lay_out(grid))).encode())
    stored = json.loads(path.read_text("utf-8"))
    bars = {int(number): Bar(**bar) for number, bar in stored["bars"].items()}
    wires = {label: Wire(**wire) for label, wire in stored["wires"].items()}
    return Layout(stored["width"], stored["height"], bars, wires)


def _fits(layout: Layout, grid: Grid) -> bool:
    """It has this grid's buses and branches, and a place for each of its loads and units."""
    numbers = grid.buses.number
    return (
        layout.wires.keys() == set(grid.branch_labels)
        and layout.bars.keys() == set(numbers.tolist())
        and all(layout.bars[number].load for number in numbers[grid.loads.bus])
        and all(len(layout.bars[bus].units) >= n for bus, n in Counter(numbers[grid.units.bus]).items())
    )
