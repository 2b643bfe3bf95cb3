import copy

import numpy as np
import pandapower as pp
import pandapower.networks
import pandas as pd
import pytest

from tsa_engine.formats.scenarios import scenario_frame, scenario_template, scenarios_from_frame
from tsa_engine.grid.contingencies import default_contingencies
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.grid.powerflow import beyond_capacity, solve_power_flow
from tsa_engine.grid.regulation import SHUNT_DROOP_PU, switched_pu
from tsa_engine.simulation.sampling import sample_points

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning")
TAIL = "0,0.3,0,0,1"  # of a generator record, between its base and its status


def flow_of(grid, **columns):
    scenarios = scenarios_from_frame(grid, pd.DataFrame(columns))
    assert set(scenarios.problems) == {""}
    return solve_power_flow(grid, scenarios.points)


def test_reactive_limits_agree_with_pandapower(solved):
    net = pandapower.networks.case118()
    grid = solved(pp.to_json(net)).grid
    points = scenarios_from_frame(grid, pd.DataFrame({"load_scale": [1.0, 1.1]})).points
    points.branch_on[1, 20] = False
    flow = solve_power_flow(grid, points)
    for row, scale in enumerate([1.0, 1.1]):
        theirs = copy.deepcopy(net)
        theirs.load.scaling, theirs.gen.p_mw = scale, points.unit_p_mw[row, 1:]
        theirs.line.in_service = points.branch_on[row, : len(net.line)]
        # pandapower never takes a unit back from a limit, so it only gets the limits that act in the end.
        short_pu = net.gen.vm_pu - abs(flow.v_pu[row, grid.units.bus[1:]])
        theirs.gen.loc[short_pu < 1e-7, "max_q_mvar"], theirs.gen.loc[short_pu > -1e-7, "min_q_mvar"] = (
            1e4,
            -1e4,
        )
        pp.runpp(theirs, numba=False, enforce_q_lims=True)
        assert theirs.res_gen.q_mvar.between(net.gen.min_q_mvar - 1e-4, net.gen.max_q_mvar + 1e-4).all()
        assert np.isclose(theirs.res_gen.q_mvar, theirs.gen.max_q_mvar).any()
        assert abs(flow.v_pu[row]) == pytest.approx(theirs.res_bus.vm_pu, abs=1e-6)
        assert flow.unit_s_mva[row, 1:].imag == pytest.approx(theirs.res_gen.q_mvar, abs=1e-3)
    assert (solve_power_flow(grid, points[1]).v_pu == flow.v_pu[1]).all()


def test_a_unit_comes_back_from_its_limit(raw, solved):
    grid = solved(raw().replace("90,-90", "20,-90")).grid
    flow = flow_of(grid, load_scale=[1.0, 0.3])
    assert flow.unit_s_mva[0, 1].imag == pytest.approx(20)
    assert abs(flow.v_pu[0, 3]) < 1.029
    assert flow.unit_s_mva[1, 1].imag < 20
    assert abs(flow.v_pu[1, 3]) == pytest.approx(1.03)


def test_plants_share_a_remote_bus_by_their_percentages(raw, solved):
    more = {
        "bus": ["5,'',230,2"],
        "branch": ["2,5,'1',0,0.05"],
        "gen": [f"5,'1',0,0,30,-30,1.02,3,50,{TAIL},1,25"],
    }
    grid = solved(raw(more=more).replace("1.03,0,200", "1.02,3,200")).grid
    flow = flow_of(grid, gen_4_vm_pu=[1.02, 1.2])
    q_mvar = flow.unit_s_mva.imag
    assert abs(flow.v_pu[0, 2]) == pytest.approx(1.02)
    assert q_mvar[0, 1] == pytest.approx(4 * q_mvar[0, 2])
    assert q_mvar[1, 1:] == pytest.approx([90, 30])


def test_units_on_one_bus_keep_their_stored_split(raw, solved):
    total_mvar = solved(raw()).grid.units.q_mvar[1]
    gen = [
        f"1,'1',130,0,300,-300,1.02,0,400,{TAIL},1",
        f"4,'A',70,{total_mvar - 5},90,-90,1.03,0,100,{TAIL},1",
        f"4,'#2',50,5,6,-6,1.03,0,100,{TAIL},1",
    ]
    grid = solved(raw(gen=gen)).grid
    flow = flow_of(grid, gen_4_a_vm_pu=[1.03, 1.05])
    assert flow.unit_s_mva[0, 1:].imag == pytest.approx([total_mvar - 5, 5])
    assert flow.unit_s_mva[1, 2].imag == pytest.approx(6)
    assert abs(flow.v_pu[1, 3]) == pytest.approx(1.05)
    assert grid.unit_labels == ["1", "4_A", "4_2"]


def test_zip_loads_follow_the_voltage(raw, solved):
    grid = solved(raw(load=["2,'1',1,1,1,50,10,60,20,40,-30"])).grid
    flow = flow_of(grid, load_scale=[1.0, 0.5])
    vm_pu = abs(flow.v_pu[:, 1])
    drawn_mva = [1, 0.5] * (50 + 10j + (60 + 20j) * vm_pu + (40 + 30j) * vm_pu**2)
    assert flow.load_s_mva[:, 0] == pytest.approx(drawn_mva)
    assert -flow.to_s_mva[:, 0] - flow.from_s_mva[:, 2] == pytest.approx(drawn_mva)
    losses_mw = (flow.from_s_mva + flow.to_s_mva).real.sum(axis=1)
    assert flow.unit_s_mva.real.sum(axis=1) == pytest.approx(drawn_mva.real + losses_mw)


@pytest.mark.parametrize(
    ("version", "record"),
    [
        (31, "2,1,1.01,1.0,0,100,'',20,3,20"),
        (33, "2,2,0,1,1.01,1.0,0,100,'',20,2,20,1,20"),
        (35, "2,'1',1,0,1,1.01,1.0,0,0,100,'',20,1,3,20,0,5,50"),
    ],
)
def test_a_switched_shunt_starts_as_stored_and_follows_its_band(raw, solved, version, record):
    grid = solved(raw(version, switched=[record])).grid
    fixed = solved(raw(more={"fixed": ["2,'1',1,0,20"]})).grid
    flow = flow_of(grid, load_scale=[1.0, 0.2, 1.3, 2.2])
    vm_pu, b_pu = abs(flow.v_pu[:, 1]), switched_pu(grid, flow.v_pu)[:, 1].imag
    assert flow.v_pu[0] == pytest.approx(fixed.buses.v_start_pu)
    short_pu = grid.switched_shunts.vm_low_pu[0] - vm_pu[2]
    assert b_pu == pytest.approx([0, -0.2, 0.6 * short_pu / SHUNT_DROOP_PU, 0.4], abs=1e-6)
    given_mvar = flow.load_s_mva[:, 0].imag + (flow.to_s_mva[:, 0] + flow.from_s_mva[:, 2]).imag
    assert given_mvar == pytest.approx(100 * (0.2 + b_pu) * vm_pu**2, abs=1e-4)


@pytest.fixture(scope="module")
def awkward(raw, solved):
    """A pump, a condenser, a unit and a line that are off, a negative load and odd circuits."""
    more = {
        "gen": [
            f"4,'P',-30,0,9,-9,1.03,0,40,{TAIL},1,100,0,-35",
            f"4,'C',0,0,9,-9,1.03,0,40,{TAIL},1,100,0,0",
            f"4,'X',25,0,9,-9,1.03,0,40,{TAIL},0,100,30,10",
        ],
        "branch": ["1,2,'&1',0,0.2", "2,1,'bl',0,0.2,0,0,0,0,0,0,0,0,0"],
        "load": ["1,'1',1,1,1,-20,0"],
    }
    return solved(raw(more=more)).grid


def test_the_template_reads_back_as_the_base_case(awkward):
    points, base = (
        scenarios_from_frame(awkward, scenario_template(awkward)).points,
        OperatingPoints.base(awkward),
    )
    pd.testing.assert_frame_equal(scenario_frame(awkward, points), scenario_frame(awkward, base), atol=1e-3)
    assert (~base.unit_on).sum() == (~base.branch_on).sum() == 1


def test_offline_devices_can_be_switched_on(awkward):
    flow = flow_of(awkward, gen_4_x_in_service=[0, 1], line_2_1_bl_in_service=[0, 1])
    assert (flow.unit_s_mva[:, 4].real > 10).tolist() == [False, True]
    assert (flow.from_s_mva[:, awkward.branch_index(1, 2, "bl")] != 0).tolist() == [False, True]
    assert flow.unit_s_mva[:, 2:4].real.tolist() == [[-30, 0]] * 2
    problems = scenarios_from_frame(awkward, pd.DataFrame({"gen_4_X_p_mw": [0, 20]})).problems
    assert problems[0] == ""
    assert "Add gen_4_X_in_service" in problems[1]


def test_every_line_has_its_contingencies(awkward):
    names = [contingency.name for contingency in default_contingencies(awkward)]
    assert len(set(names)) == 10
    assert {"Bus 1, open 1-2/1", "Bus 1, open 1-2/2", "Bus 2, open 1-2/BL"} <= set(names)


def test_samples_solve_within_limits(awkward):
    points = sample_points(awkward, 200, seed=1)
    flow = solve_power_flow(awkward, points)
    assert flow.solved.all()
    assert not beyond_capacity(awkward, points, flow).any()
    assert not points.unit_on[:, 4].any()
    assert np.ptp(points.unit_vm_pu[:, 1:], axis=1).max() == 0
    assert (np.hstack([~points.unit_on, ~points.branch_on]).sum(axis=1) > 2).mean() == pytest.approx(
        0.2, abs=0.08
    )
    assert np.ptp(points.load_p_mw.sum(axis=1)) > 80
