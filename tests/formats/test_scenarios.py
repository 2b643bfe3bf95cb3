from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import (
    describe_column,
    read_scenarios,
    scenario_frame,
    scenario_template,
    scenarios_from_frame,
)
from tsa_engine.formats.tables import table_bytes
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.sampling import sample_points


def read(grid, text):
    return read_scenarios(grid, text.encode(), "points.csv")


def first(grid, text):
    """The first row's point, by column name."""
    return scenario_frame(grid, read(grid, text).point()).iloc[0]


def assert_same(points, expected, atol=1e-9):
    for field in fields(points):
        np.testing.assert_allclose(getattr(points, field.name), getattr(expected, field.name), atol=atol)


@pytest.fixture(scope="module")
def base(ieee39):
    return scenario_frame(ieee39, OperatingPoints.base(ieee39)).iloc[0]


@pytest.fixture(scope="module")
def crowded(ieee39):
    """Wind at bus 33, two units at bus 30, and the line 1-2 doubled in place of 1-39."""
    units, branches = ieee39.units, ieee39.branches
    at = {label: position for position, label in enumerate(ieee39.unit_labels)}
    bus, ids = units.bus.copy(), np.full(len(units.bus), "1")
    bus[at["37"]], ids[at["37"]] = bus[at["30"]], "2"
    ends, circuit = [branches.from_bus.copy(), branches.to_bus.copy()], np.full(len(branches.to_bus), "1")
    moved = ieee39.branch_index(1, 39)
    ends[0][moved], ends[1][moved], circuit[moved] = ieee39.bus_index(1), ieee39.bus_index(2), "2"
    return replace(
        ieee39,
        units=replace(
            units, bus=bus, named_bus=bus, regulated_bus=bus, id=ids, is_wind=np.arange(len(bus)) == at["33"]
        ),
        branches=replace(branches, from_bus=ends[0], to_bus=ends[1], circuit=circuit),
    )


def test_absent_columns_keep_their_base_values_and_are_reported(ieee39):
    scenarios = read(ieee39, "Load Scale,weather\n1,fair")
    assert_same(scenarios.points, OperatingPoints.base(ieee39))
    assert (scenarios.columns.used, scenarios.columns.ignored) == (("load_scale",), ("weather",))
    assert "gen_38_p_mw" in scenarios.columns.defaulted
    assert "load_scale" not in scenarios.columns.defaulted


def test_the_scale_yields_to_a_loads_own_column_and_q_follows_p(ieee39, base):
    point = first(ieee39, "load_8_q_mvar,load_8_p_mw,load_4_p_mw,load_scale\n10,400,250,90%")
    assert point.load_3_p_mw == pytest.approx(0.9 * base.load_3_p_mw)
    assert point.load_3_q_mvar == pytest.approx(0.9 * base.load_3_q_mvar)
    assert point.load_4_p_mw == 250
    assert point.load_4_q_mvar / 250 == pytest.approx(base.load_4_q_mvar / base.load_4_p_mw)
    assert (point.load_8_p_mw, point.load_8_q_mvar) == (400, 10)


def test_units_with_no_column_share_the_imbalance(ieee39, base):
    point = first(ieee39, "load_scale,gen_38_p_mw\n0.8,700")
    units = point.filter(regex="gen.*p_mw")
    shares = (units / base[units.index]).drop("gen_38_p_mw")
    assert point.gen_38_p_mw == 700
    assert shares.to_numpy() == pytest.approx(shares.iloc[0])
    assert base[units.index].sum() - units.sum() == pytest.approx(0.2 * ieee39.loads.p_mw.sum())


def test_a_unit_at_zero_spins_and_one_out_of_service_gives_nothing(ieee39):
    point = first(ieee39, "gen_30_p_mw,gen_38_p_mw,gen_38_in_service\n0,830,FALSE")
    assert point[["gen_30_p_mw", "gen_30_in_service", "gen_38_p_mw", "gen_38_in_service"]].tolist() == [
        0,
        1,
        0,
        0,
    ]


@pytest.mark.parametrize(
    ("header", "column"),
    [
        ("line_28_26_in_service", "line_26_28_in_service"),
        (" Line 26-28 In Service", "line_26_28_in_service"),
        ("line_30_2_in_service", "line_2_30_in_service"),
        ("Gen38 P (MW)", "gen_38_p_mw"),
    ],
)
def test_header_spellings(ieee39, header, column):
    assert first(ieee39, f"{header}\n0")[column] == 0


def test_wind_parallel_lines_and_shared_buses(crowded):
    point = first(crowded, "wind_33_p_mw,gen_30_2_p_mw,line_2_1_2_in_service\n100,300,0")
    assert (point.wind_33_p_mw, point.gen_30_2_p_mw) == (100, 300)
    assert (point.line_1_2_1_in_service, point.line_1_2_2_in_service) == (1, 0)
    assert [bool(p) for p in read(crowded, "wind_33_p_mw\n-1\n0\n5000").problems] == [True, False, True]
    for header, nearest in [
        ("gen_30_p_mw", "gen_30_._p_mw"),
        ("line_1_2_in_service", "line_1_2_._in"),
        ("gen_33_p_mw", "wind_33_p_mw"),
    ]:
        with pytest.raises(InputError, match=f"nearest valid name is {nearest}"):
            read(crowded, f"{header}\n1")


@pytest.mark.parametrize(
    ("header", "nearest"),
    [
        ("gen_83_p_mw", "gen_38_p_mw"),
        ("Line 26-28 status", "line_26_28_in_service"),
        ("26-28", "line_26_28_in_service"),
        ("Unit 38", "gen_38_p_mw"),
        ("G38", "gen_38_p_mw"),
        ("gen_38_mw", "gen_38_p_mw"),
        ("gen 38 status", "gen_38_in_service"),
        ("load_4_p_kw", "load_4_p_mw"),
        ("wind_33_p_mw", "gen_33_p_mw"),
        ("laod_scale", "load_scale"),
        ("Load factor", "load_scale"),
        ("load_2_p_mw", "load_"),
        ("line_1_5_in_service", "line_"),
        ("outage", ""),
        ("total_load_mw", "load_"),
        ("机组38出力", "gen_38_p_mw"),
    ],
)
def test_a_look_alike_column_is_refused_with_the_nearest_name(ieee39, header, nearest):
    with pytest.raises(InputError, match=f'"{header}".*nearest valid name is {nearest}'):
        read(ieee39, f"gen_30_p_mw,{header}\n250,0")


@pytest.mark.parametrize(
    "header",
    [
        "operator",
        "Temperature °C",
        "wind_speed",
        "status",
        "note_total_mw",
        "Unnamed: 0",
        "price per MWh",
        "备注",
    ],
)
def test_other_columns_pass_through(ieee39, header):
    labels = read(ieee39, f"load_scale,{header}\n1,007").labels
    assert labels.to_dict("list") == {"scenario": ["1"], header: ["007"]}


def test_numbers_that_pass_through_stay_numbers(ieee39):
    labels = read(ieee39, "load_scale,celsius,hour,version\n1,-5.5,1,1.10\n1,3,,1.2").labels
    assert labels["celsius"].tolist() == [-5.5, 3]
    assert labels["hour"].tolist() == [1, pd.NA]
    assert labels["version"].tolist() == ["1.10", "1.2"]


def test_names_stay_text_and_fall_back_on_the_time_or_the_position(ieee39):
    labels = read(ieee39, "scenario,time,load_scale\n007,,1\nNA,,1\n,2024-01-31 18:00,1\n,,1").labels
    assert labels["scenario"].tolist() == ["007", "NA", "2024-01-31 18:00", "4"]
    assert labels["time"][2] == pd.Timestamp("2024-01-31 18:00")


def test_a_time_column_of_hours_passes_through(ieee39):
    assert read(ieee39, "time,load_scale\n08:00,1").labels.to_dict("list") == {
        "scenario": ["1"],
        "note_time": ["08:00"],
    }


def test_a_table_with_no_usable_column_is_refused(ieee39):
    with pytest.raises(InputError, match="no column that sets an operating point"):
        read(ieee39, "scenario,price\na,3")


@pytest.mark.parametrize("headers", ["line_26_28_in_service,line_28_26_in_service", "load_scale,Load Scale"])
def test_a_quantity_given_twice_is_refused(ieee39, headers):
    with pytest.raises(InputError, match="both give"):
        read(ieee39, f"{headers}\n1,1")


@pytest.mark.parametrize(
    ("column", "cell"),
    [
        *(("load_scale", cell) for cell in ("", "NaN", "inf", "-0.5", "95")),
        *(("gen_38_vm_pu", cell) for cell in ("0", "345")),
        *(("gen_38_p_mw", cell) for cell in ("-10", "1e300", "high")),
        *(("line_26_28_in_service", cell) for cell in ("2", "0.5", "open", "")),
    ],
)
def test_a_bad_cell_is_named_and_costs_no_other_row(ieee39, column, cell):
    scenarios = read(ieee39, f"Title\nscenario,{column}\na,1\nb,{cell}\nc,1")
    assert scenarios.problems[1].startswith(f"Row 4, column B ({column}) is")
    assert scenarios.problems[[0, 2]].tolist() == ["", ""]
    assert_same(scenarios.points[2], read(ieee39, f"{column}\n1").points)
    with pytest.raises(InputError, match="Row 4"):
        scenarios.point("b")


def test_a_row_with_only_a_name_is_invalid_not_dropped(ieee39):
    scenarios = read(ieee39, "scenario,load_scale,gen_38_p_mw\na,1,800\nb\n")
    assert scenarios.labels["scenario"].tolist() == ["a", "b"]
    assert scenarios.problems[1].count("is blank") == 2


def test_a_second_header_with_other_columns_refuses_the_table(ieee39):
    table = "load_scale,line_26_28_in_service\n1,0\n"
    assert [bool(problem) for problem in read(ieee39, table * 2).problems] == [False, True, False]
    with pytest.raises(InputError, match="row 3: a second table"):
        read(ieee39, table + table.replace("26_28", "16_17"))


def test_a_totals_row_gets_no_verdict(ieee39):
    assert "totals" in read(ieee39, "scenario,gen_38_p_mw\na,300\nb,400\nTotal,700").problems[2]
    assert read(ieee39, "scenario,gen_38_p_mw\na,300\nb,400\nTotal,500").problems[2] == ""


def test_old_results_are_dropped_but_the_users_own_reason_is_kept(ieee39):
    labels = read(ieee39, "load_scale,Verdict,reason,slack_mw,cct_s\n1,secure,,600,0.2").labels
    assert list(labels) == ["scenario"]
    assert read(ieee39, "load_scale,reason\n1,storm").labels["note_reason"].tolist() == ["storm"]


def test_slices_and_named_points(ieee39):
    scenarios = read(ieee39, "scenario,load_scale\na,1\nb,0.9\nc,x\na,1")
    part = scenarios[1:3]
    assert part.labels["scenario"].to_dict() == {0: "b", 1: "c"}
    assert [bool(problem) for problem in part.problems] == [False, True]
    assert_same(part.points[0], scenarios.point("b"))
    for name, complaint in [("a", "2 scenarios"), ("z", "No scenario")]:
        with pytest.raises(InputError, match=complaint):
            scenarios.point(name)


def test_a_hand_edit_is_checked_like_a_file(ieee39):
    scenarios = scenarios_from_frame(
        ieee39, pd.DataFrame({"gen_38_p_mw": [700, None], "gen_30_in_service": [False, True]})
    )
    assert scenario_frame(ieee39, scenarios.point()).loc[
        0, ["gen_38_p_mw", "gen_30_in_service"]
    ].tolist() == [700, 0]
    assert "blank" in scenarios.problems[1]


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet"])
def test_written_points_and_the_template_read_back(ieee39, crowded, suffix):
    points = sample_points(ieee39, 20, seed=1)
    assert_same(read_scenarios(ieee39, table_bytes(scenario_frame(ieee39, points), suffix)).points, points)
    for grid in (ieee39, crowded):
        template = read_scenarios(grid, table_bytes(scenario_template(grid), suffix))
        assert_same(template.point(), OperatingPoints.base(grid), atol=1e-3)


@given(st.permutations(["load_scale", "load_4_p_mw", "load_4_q_mvar", "gen_38_p_mw"]), st.floats(0.5, 1.1))
def test_the_order_of_columns_does_not_matter(ieee39, order, scale):
    frame = pd.DataFrame({"load_scale": [scale], "load_4_p_mw": 400, "load_4_q_mvar": 9, "gen_38_p_mw": 600})
    assert_same(scenarios_from_frame(ieee39, frame[order]).points, scenarios_from_frame(ieee39, frame).points)


def test_columns_in_a_dispatchers_words(ieee39):
    assert describe_column(ieee39, "gen_38_p_mw") == "Unit 38 output, MW"
    assert describe_column(ieee39, "line_30_2_in_service") == "Transformer 2-30 in service"


def test_a_year_of_hours(ieee39, shared):
    scenarios = read_scenarios(ieee39, shared / "outside/scenarios/ieee39_year_2020.csv")
    assert set(scenarios.problems) == {""}
    assert scenarios.labels["time"].tolist() == pd.date_range("2020", periods=8784, freq="h").tolist()
