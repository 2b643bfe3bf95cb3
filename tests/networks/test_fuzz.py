"""A damaged file gives an `InputError`, or a grid that solves."""

import json
import re

import numpy as np
import pandapower as pp
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tsa_engine.errors import InputError
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import solve_power_flow

MARKS = "0 1 2 3 4 -1 0.5 1e-300 1e14 1e400 nan Inf x Q ' \" / , ; [ ] ( ) = % ... 99999999999"
WORDS = [*MARKS.split(), "", "\n"]
EDITS = st.lists(st.tuples(st.integers(0, 9999), st.sampled_from(WORDS)), min_size=1, max_size=3)
MANY = settings(max_examples=6 * settings().max_examples)


def damaged(text, edits):
    pieces = re.split(r"([\s,]+)", text)
    for at, word in edits:
        pieces[2 * at % (len(pieces) + 1)] = word
    return "".join(pieces)


def check(solved, text):
    try:
        grid = grid_from_json(grid_to_json(solved(text).grid))
    except InputError as error:
        assert 10 < len(str(error)) < 3000
        return
    flow = solve_power_flow(grid, OperatingPoints.base(grid))
    assert flow.solved[0]
    assert np.isfinite(flow.unit_s_mva).all()
    assert flow.unit_s_mva[0].real == pytest.approx(
        grid.units.p_mw * grid.units.in_service, abs=1e-2, rel=1e-6
    )


@MANY
@given(version=st.sampled_from([30, 33, 35]), edits=EDITS)
def test_raw(raw, solved, version, edits):
    more = {
        "trafo": ["2,3,4,'2',2,3,2,1000,0.01", "1000,0.3,200,0,0.1,50,0,0.25,100", "230,0", "230,0", "20,21"],
        "dc": ["'DC',1,1,50,500", "2,1", "3,1"],
        "table": ["1,0.9,1,0,1.1,1,0"],
        "switched": ["2,1,1,1,1.05,1,0,100,0,10,2,10,1,-5"],
    }
    check(solved, damaged(re.sub(" / .*", "", raw(version, more)), edits))


@MANY
@given(edits=EDITS)
def test_matpower(matpower, solved, edits):
    check(
        solved, damaged(matpower + "k = 2 ^ 2;\nmpc.bus(:, [ PD QD ]) = mpc.bus( :, [ 3 4 ] ) / k ;", edits)
    )


@pytest.fixture(scope="module")
def saved():
    net = pp.create_empty_network()
    pp.create_buses(net, 3, [110, 110, 20])
    pp.create_ext_grid(net, 0)
    pp.create_line(net, 0, 1, 10, "149-AL1/24-ST1A 110.0")
    pp.create_transformer(net, 1, 2, "25 MVA 110/20 kV")
    pp.create_load(net, 2, 10, 2)
    pp.create_gen(net, 1, 5)
    return pp.to_json(net)


@settings(max_examples=settings().max_examples // 2)
@given(
    table=st.sampled_from(["bus", "line", "trafo", "load", "gen", "ext_grid"]),
    column=st.integers(0, 99),
    cell=st.sampled_from([None, "x", -1, 0, 7, 1e300, True, [], {}]),
)
def test_pandapower(saved, solved, table, column, cell):
    content = json.loads(saved)
    frame = json.loads(content["_object"][table]["_object"])
    frame["data"][0][column % len(frame["columns"])] = cell
    content["_object"][table]["_object"] = json.dumps(frame)
    check(solved, json.dumps(content))
