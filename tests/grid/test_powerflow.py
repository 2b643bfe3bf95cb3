import numpy as np
import pandapower as pp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine import InputError, OperatingPoints, load_grid, sample_points, solve_power_flow
from tsa_engine.formats.grid_json import grid_from_json, grid_to_json
from tsa_engine.grid import networks
from tsa_engine.grid.points import balance
from tsa_engine.grid.powerflow import violations
from tsa_engine.grid.sparse import analyse, factorise, substitute_back, substitute_forward


@pytest.mark.filterwarnings("ignore:tap_dependency_table")
@pytest.mark.parametrize("name", ["ieee39", "ieee9"])
def test_batch_power_flow_equals_pandapowers(name):
    grid, net = load_grid(name), getattr(networks, name)()
    points = sample_points(grid, 25, seed=2, outage_share=0.6)
    flow = solve_power_flow(grid, points)
    gens = [grid.units.bus.tolist().index(bus) for bus in net.gen.bus]

    for k in range(len(points)):
        net.load["p_mw"], net.load["q_mvar"] = points.load_p_mw[k], points.load_q_mvar[k]
        net.gen["p_mw"], net.gen["vm_pu"] = points.unit_p_mw[k, gens], points.unit_vm_pu[k, gens]
        net.gen["in_service"], net.line["in_service"] = (
            points.unit_on[k, gens],
            points.branch_on[k, : len(net.line)],
        )
        net.ext_grid["vm_pu"] = points.unit_vm_pu[k, grid.slack]
        pp.runpp(net, numba=False)

        expected = np.nan_to_num(net.res_bus.vm_pu * np.exp(1j * np.radians(net.res_bus.va_degree)))
        assert flow.v_pu[k] == pytest.approx(expected, abs=1e-6)
        assert flow.slack_mw[k] == pytest.approx(net.res_ext_grid.p_mw[0], abs=1e-4)
        assert flow.unit_s_mva[k, gens].imag == pytest.approx(net.res_gen.q_mvar.to_numpy(), abs=1e-4)
        assert flow.from_s_mva[k, : len(net.line)].real == pytest.approx(
            net.res_line.p_from_mw.to_numpy(), abs=1e-4
        )


def test_ieee9_is_the_textbook_case(ieee9):
    flow = solve_power_flow(ieee9, OperatingPoints.base(ieee9))
    assert flow.unit_s_mva[0] == pytest.approx([71.641 + 27.046j, 163 + 6.654j, 85 - 10.860j], abs=1e-3)


def test_a_point_with_no_solution_costs_no_other(ieee39):
    points = OperatingPoints.base(ieee39, 4)
    points.load_p_mw[1] *= 5
    points.branch_on[2, ieee39.branch_index(16, 19)] = False
    points.unit_on[3] = False

    flow = solve_power_flow(ieee39, points)

    assert flow.solved.tolist() == [True, False, False, False]
    assert "does not converge" in flow.message[1]
    assert "bus 20, 33, 34" in flow.message[2]
    assert "No synchronous machine" in flow.message[3]
    assert np.isnan(flow.v_pu[1:]).all()
    assert (flow.v_pu[0] == solve_power_flow(ieee39, points[0]).v_pu).all()


def test_a_dead_bus_with_nothing_on_it_is_dropped(ieee39):
    point = OperatingPoints.base(ieee39)
    point.unit_on[0, 0] = point.branch_on[0, ieee39.branch_index(2, 30)] = False
    flow = solve_power_flow(ieee39, point)
    assert flow.solved[0] and flow.v_pu[0, ieee39.bus_index(30)] == 0
    assert "Bus 30" not in violations(ieee39, flow)[0]


def test_another_machine_balances_when_the_slack_is_out(ieee39):
    point = OperatingPoints.base(ieee39)
    point.unit_on[0, ieee39.slack] = False
    balance(ieee39, point, np.ones_like(point.unit_on))

    flow = solve_power_flow(ieee39, point)

    assert flow.solved[0] and flow.slack[0] != ieee39.slack and flow.unit_s_mva[0, ieee39.slack] == 0
    losses_mw = (flow.from_s_mva + flow.to_s_mva).real.sum()
    assert flow.unit_s_mva.real.sum() == pytest.approx(point.load_p_mw.sum() + losses_mw)


def test_the_base_case_reports_its_limits(ieee39):
    assert violations(ieee39, solve_power_flow(ieee39, OperatingPoints.base(ieee39))) == [
        "Bus 36 at 1.064 pu; Unit 31 at 678 MW (maximum 646); Unit 37 at -1 Mvar (minimum 0)"
    ]


@given(scale=st.floats(0.3, 1.12), fixed=st.integers(0, 9))
def test_free_units_share_the_imbalance_in_proportion_and_within_limits(ieee39, scale, fixed):
    point, units = OperatingPoints.base(ieee39), ieee39.units
    point.load_p_mw[:] *= min(scale, 1.04) if fixed == 0 else scale
    free = np.arange(10) != fixed

    balance(ieee39, point, free[None])

    p_mw = point.unit_p_mw[0]
    assert p_mw[fixed] == units.p_mw[fixed]
    assert p_mw.sum() - point.load_p_mw.sum() == pytest.approx(units.p_mw.sum() - ieee39.loads.p_mw.sum())
    assert (p_mw <= np.maximum(units.p_max_mw, units.p_mw)).all()
    assert np.ptp((p_mw / units.p_mw)[free & (p_mw < units.p_max_mw)]) < 1e-9


@pytest.mark.parametrize("name", ["ieee39", "ieee39-wind", "ieee9"])
def test_samples_are_seeded_solvable_and_within_limits(name):
    grid = load_grid(name)
    points = sample_points(grid, 1500, seed=7)
    p_mw = solve_power_flow(grid, points).unit_s_mva.real

    assert ((p_mw >= 0) & (p_mw <= grid.units.p_max_mw)).all()
    assert 1 - (points.branch_on.all(axis=1) & points.unit_on.all(axis=1)).mean() == pytest.approx(
        0.2, abs=0.04
    )
    assert (sample_points(grid, 10, seed=7).unit_p_mw == points.unit_p_mw[:10]).all()
    assert (sample_points(grid, 10, seed=8).load_p_mw != points.load_p_mw[:10]).any()


@given(seed=st.integers(0, 10_000), kept=st.integers(0, 5))
def test_the_sparse_factor_solves_like_a_dense_one(seed, kept):
    rng = np.random.default_rng(seed)
    matrix = rng.normal(size=(12, 12)) * (rng.random((12, 12)) < 0.2) + 10 * np.eye(12)
    rows, columns = matrix.nonzero()
    pattern = analyse(12, rows, columns, last=set(range(kept)))
    rhs = rng.normal(size=12) * (np.arange(12) < (kept or 12))
    values, x = np.zeros(len(pattern.column)), np.zeros(12)
    values[pattern.slots(rows, columns)], x[pattern.position] = matrix[rows, columns], rhs

    factorise(pattern, values, np.zeros(12))
    substitute_forward(pattern, values, x)
    substitute_back(pattern, values, x, 0, 12)

    assert x[pattern.position] == pytest.approx(np.linalg.solve(matrix, rhs))


def test_a_grid_survives_json(ieee39):
    assert grid_to_json(grid_from_json(grid_to_json(ieee39))) == grid_to_json(ieee39)


def test_unknown_names_say_what_exists(ieee39):
    with pytest.raises(InputError, match="ieee39, ieee39-wind, ieee9"):
        load_grid("ieee14")
    with pytest.raises(InputError, match="no bus 40"):
        ieee39.bus_index(40)
    with pytest.raises(InputError, match="Bus 1 has 1-2, 1-39"):
        ieee39.branch_index(1, 3)
