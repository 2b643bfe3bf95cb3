import re
from dataclasses import replace
from itertools import combinations, pairwise
from xml.etree.ElementTree import fromstring

import numpy as np
import pytest

from components.diagram import Colours, WeakSpot, diagram
from components.diagram.layouts import layout_for
from tsa_engine.grid.builtin import BUILT_IN, load_grid
from tsa_engine.grid.contingencies import Contingency
from tsa_engine.grid.points import OperatingPoints


def draw(grid, point=None, **options):
    point = OperatingPoints.base(grid) if point is None else point
    return fromstring(diagram("d", grid, point, lambda fault: fault.name, **options).children[0].data)


def branch_of(svg, grid, *buses):
    return svg.find(f"g[@data-branch='{grid.branch_index(*buses)}']")


def place_of(group):
    return [float(number) for number in re.findall(r"-?[\d.]+", group.get("transform"))]


@pytest.mark.parametrize("name", BUILT_IN)
def test_each_branch_joins_its_own_two_bars_and_crosses_nothing(name):
    grid = load_grid(name)
    layout = layout_for(grid)
    pieces = [({bus}, (bar.left, bar.y), (bar.right, bar.y)) for bus, bar in layout.bars.items()]
    for label in grid.branch_labels:
        ends = [int(number) for number in label.split("-")]
        path = layout.wires[label].path
        for bus, (x, y) in zip(ends, (path[0], path[-1]), strict=True):
            assert layout.bars[bus].left < x < layout.bars[bus].right and y == layout.bars[bus].y, label
        pieces += [({label, *ends}, start, end) for start, end in pairwise(path)]

    for (first, *a), (second, *b) in combinations(pieces, 2):
        touch = (np.min(a, axis=0) <= np.max(b, axis=0)).all() and (
            np.min(b, axis=0) <= np.max(a, axis=0)
        ).all()
        through_a_bar = first & second and a[0][0] == a[1][0] and b[0][0] == b[1][0]
        assert not touch or first <= second or through_a_bar, (first, second)


def test_arrows_point_from_the_units_towards_the_loads(ieee9):
    svg = draw(ieee9)
    headings = [
        place_of(branch_of(svg, ieee9, *ends).find("g[@class='arrow']"))[2]
        for ends in [(1, 4), (2, 7), (7, 8), (8, 9)]
    ]
    assert headings == [-90, 90, 0, 180]  # up, down, right, left


def test_each_half_of_a_line_links_to_the_fault_at_its_end(ieee39):
    links = branch_of(draw(ieee39), ieee39, 16, 17).findall("a")
    starts = {link.get("href"): link.find("polyline").get("points").split()[0] for link in links}
    bars = layout_for(ieee39).bars
    assert starts == {f"Bus {bus}, open 16-17": f"470,{bars[bus].y}" for bus in (16, 17)}


def test_outages_and_overloads_are_marked_in_words(ieee39):
    point = OperatingPoints.base(ieee39)
    point.branch_on[0, ieee39.branch_index(21, 22)] = False
    svg = draw(ieee39, point)
    out, overloaded = branch_of(svg, ieee39, 21, 22), branch_of(svg, ieee39, 23, 24)
    assert (out.get("class"), out.findtext("text")) == ("branch out", "out")
    assert overloaded.get("class") == "branch abnormal"
    assert int(overloaded.findtext("text").rstrip("%")) > 100


def test_a_point_with_no_power_flow_shows_no_flows(ieee9):
    point = OperatingPoints.base(ieee9)
    point.load_p_mw[:] *= 10
    svg = draw(ieee9, point)
    assert svg.find(".//g[@class='arrow']") is None
    assert "nan" not in "".join(svg.itertext())


def test_wind_farms_have_their_own_symbol(ieee9):
    grid = replace(ieee9, units=replace(ieee9.units, is_wind=np.array([False, False, True])))
    units = draw(grid).findall("g[@data-unit]")
    assert [unit.find(".//path[@class='blade']") is not None for unit in units] == [False, False, True]


def test_colours_weak_spots_and_a_fault_along_a_line_land_on_their_elements(ieee9):
    spot = WeakSpot(Contingency(5, 5, 7), "marginal", "<b>close</b>")
    colours = Colours(buses={3: "red"}, units={1: "green"}, branches={0: "blue"})
    svg = draw(ieee9, weak_spots=[spot], colours=colours, fault=Contingency(7, 7, 5, position=0.2))
    inks = [svg.find(f"*[@data-{key}]").get("style") for key in ("bus='3'", "unit='1'", "branch='0'")]
    assert inks == ["--ink:red", "--ink:green", "--ink:blue"]
    top, bottom = layout_for(ieee9).bars[7].y, layout_for(ieee9).bars[5].y
    assert place_of(svg.find("g[@class='fault']"))[1] == pytest.approx(top + 0.2 * (bottom - top))
    assert place_of(svg.find(".//g[@class='spot marginal']"))[1] > (top + bottom) / 2
    assert svg.find(".//b") is None
