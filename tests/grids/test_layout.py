from collections import Counter
from dataclasses import replace
from itertools import pairwise
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from components.diagram import WeakSpot, diagram, view
from components.diagram.automatic import PITCH, lay_out
from components.diagram.built_in import WSCC
from components.diagram.layouts import layout_for
from tsa_engine.grid.points import OperatingPoints


def steps_of(path):
    """Each stretch of one cell, whichever way it runs."""
    for start, end in pairwise(np.array(path) // PITCH):
        cells = np.linspace(start, end, abs(end - start).sum() + 1).round().astype(int).tolist()
        yield from (frozenset(map(tuple, pair)) for pair in pairwise(cells))


@pytest.mark.parametrize("name", ["valley", "ieee39"])
def test_wires_join_their_own_bars_and_overlap_nothing(workspace, valley, name):
    grid = workspace.study(name).grid
    layout = lay_out(grid)
    assert vars(layout) == vars(lay_out(grid))
    for label, wire in layout.wires.items():
        ends = [int(bus) for bus in label.partition("/")[0].split("-")]
        for bus, (x, y) in zip(ends, (wire.path[0], wire.path[-1]), strict=True):
            assert layout.bars[bus].left < x < layout.bars[bus].right
            assert layout.bars[bus].y == y
        cells = {cell for step in steps_of(wire.path) for cell in step}
        on_bars = [
            bus
            for bus, bar in layout.bars.items()
            for x, y in cells
            if PITCH * y == bar.y and bar.left <= PITCH * x <= bar.right
        ]
        assert sorted(on_bars) == ends
    assert max(Counter(s for wire in layout.wires.values() for s in steps_of(wire.path)).values()) == 1


def test_a_built_in_layout_is_used_only_where_everything_has_a_place(ieee9):
    assert layout_for(ieee9) is WSCC
    assert layout_for(replace(ieee9, loads=replace(ieee9.loads, bus=np.array([3, 6, 8])))) is not WSCC


def draw(study, **options):
    point = OperatingPoints.base(study.grid)
    return fromstring(diagram("d", study.grid, point, lambda fault: fault.name, **options).children[0].data)


def test_circuits_units_and_the_star_point_are_told_apart(valley):
    svg = draw(valley)
    assert {fault.name for fault in valley.contingencies} <= {link.get("href") for link in svg.iter("a")}
    assert len({unit.find("g").get("transform") for unit in svg.findall("g[@data-unit]")}) == 3
    assert len(svg.findall(".//polyline[@class='bar star']")) == 1


def test_a_large_grid_is_a_sketch_whose_details_come_by_the_box(valley, monkeypatch):
    monkeypatch.setattr(view, "MOST_BUSES_IN_FULL", 5)
    at_102 = [fault for fault in valley.contingencies if fault.fault_bus == 102]
    svg = draw(valley, weak_spots=[WeakSpot(at_102[0], "marginal", ""), WeakSpot(at_102[1], "insecure", "")])
    assert svg.find(".//*[@data-bus]") is None
    assert [link.get("href") for link in svg.iter("a")] == [at_102[1].name]
    bar = layout_for(valley.grid).bars[203]
    details = view.send_details({"key": svg.get("data-sketch"), "box": [bar.left, bar.y, bar.right, bar.y]})
    buses = fromstring(details["svg"]).findall("*[@data-bus]")
    assert [bus.findtext("text") for bus in buses] == ["203"]
