import math

import numpy as np
import pytest

from tsa_engine.errors import InputError
from tsa_engine.formats.networks import read_network
from tsa_engine.formats.networks.raw_records import split_fields
from tsa_engine.grid.admittance import admittance_of


@pytest.fixture(scope="module")
def expected(solved, matpower):
    return solved(matpower).grid.buses.v_start_pu


def draft_of(text):
    return read_network(text.encode(), "case.raw", "case")


@pytest.mark.parametrize("version", range(30, 36))
def test_every_version_gives_the_same_grid(raw, solved, expected, version):
    grid = solved(raw(version)).grid
    assert grid.buses.v_start_pu == pytest.approx(expected, abs=1e-9)
    assert (grid.f_hz, grid.buses.name.tolist()) == (50, ["A, B/C", "O'HARE", "", "G"])
    assert grid.units.base_mva.tolist() == [400, 200]
    assert grid.units.z_source_pu.tolist() == [0.3j, 0.25j]
    assert grid.branches.rating_mva.tolist() == [300] * 4


@pytest.mark.parametrize(
    "change",
    [
        lambda text: text.replace(",", "  "),
        lambda text: text.replace(",", " ,\t").replace("\n", " // remark, 1\r\n"),
        lambda text: text.replace("Four buses\n", ""),
        lambda text: text.replace("Four buses\n\n", ""),
        lambda text: text.replace("0 / end of load", "\n0\n"),
        lambda text: text[: text.index("0 / end of area")],
        lambda text: text.replace("0 / end of trafo", "Q"),
        lambda text: text.replace("2,'1',1,1,1,150", "2,,,,,1.5D2"),
        lambda text: text.replace(", 33, 0, 1, 50.0 / header", " / PSS(R)E-33.4"),
    ],
)
def test_other_spellings_change_nothing(raw, solved, expected, change):
    assert solved(change(raw())).grid.buses.v_start_pu == pytest.approx(expected, abs=1e-9)


def test_fields():
    assert split_fields(""" 1 ,, 'a b' "c/d",  ,2 / 3""") == ["1", "", "a b", "c/d", "", "2"]


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (", 33,", ", 29,", "version 29. Versions 30 to 35"),
        (", 33,", ", 36,", "version 36"),
        (", 33, 0, 1, 50.0", "", "gives no RAW version"),
        ("150,40", "15O,40", "line 9: in this load record PL is '15O'"),
        ("150,40", "nan,40", "PL is 'nan'"),
        ("2,3,'1'", "2,7,'1'", "names bus 7, which the file lacks"),
        ("2,3,'1'", "2,2,'1'", "to itself"),
        ("0 / end of bus", "2,'',230\n0", "bus 2 is given twice"),
        ("4,'1',120", "1,'1',120", "two units with the id '1'"),
        ("90,-90", "-90,90", "lower reactive limit"),
        ("150,40", "15000,40", "does not converge"),
    ],
)
def test_bad_data_is_named(raw, solved, old, new, message):
    with pytest.raises(InputError, match=message):
        solved(raw().replace(old, new))


def test_a_file_that_is_cut_short_is_refused(raw):
    text = raw()
    for mark in ("0 / end of load", "3,4,0,'1'", "1.0,0\n"):
        with pytest.raises(InputError, match="cut short"):
            draft_of(text[: text.index(mark)])


# One transformer of 200 MVA and 225/21 kV, tapped to 236.25 kV, on buses of 230 and 20 kV.
G_PU, B_PU = 0.001 * (230 / 225) ** 2, -math.sqrt(0.02**2 - 0.001**2) * (230 / 225) ** 2
RATIOS = {1: (f"{236.25 / 230},225", "1.05,21"), 2: ("236.25,225", "21,21"), 3: ("1.05,225", "1,21")}
IMPEDANCES = {1: "0.002,0.06,200", 2: "0.004,0.12,200", 3: f"800000,{math.hypot(0.004, 0.12)},200"}
MAGNETISING = {1: f"{G_PU},{B_PU}", 2: "100000,0.01"}


@pytest.mark.parametrize(("cw", "cz", "cm"), [(1, 1, 1), (2, 2, 2), (3, 3, 1), (2, 1, 2), (3, 2, 2)])
def test_transformer_codes(raw, cw, cz, cm):
    first, second = RATIOS[cw]
    trafo = [f"3,4,0,'1',{cw},{cz},{cm},{MAGNETISING[cm]}", IMPEDANCES[cz], f"{first},10", second]
    stamps = admittance_of(draft_of(raw(trafo=trafo)).grid).stamps_pu[-1]
    y, t1, t2 = 1 / (0.002 + 0.06j), 236.25 / 230 * np.exp(1j * np.radians(10)), 1.05
    own = y / abs(t1) ** 2 + complex(G_PU, B_PU)
    assert stamps == pytest.approx([own, -y / (t1.conjugate() * t2), -y / (t1 * t2), y / t2**2])


@pytest.mark.parametrize(
    ("status", "closed"), [(1, [1, 1, 1]), (2, [1, 0, 1]), (3, [1, 1, 0]), (4, [0, 1, 1])]
)
def test_three_windings_on_their_own_bases(raw, status, closed):
    trafo = [f"2,3,4,'1',3,2,1,0,0,2,'T',{status}", "0,0.3,200,0,0.1,50,0,0.25,100", "1,0", "1.01,0", "1,21"]
    grid = draft_of(raw(more={"trafo": trafo})).grid
    assert grid.branches.z_pu[-3:] == pytest.approx([0.1j, 0.05j, 0.15j])
    assert grid.branches.tap[-3:] == pytest.approx([1, 1.01, 1.05])
    assert grid.branches.in_service[-3:].tolist() == closed
    assert grid.branch_labels[-3:] == ["2-5", "3-5", "4-5"]


@pytest.mark.parametrize(
    ("version", "winding", "table", "factor"),
    [
        (33, "1.05,0,0,0,0,0,0,0,1,1,1,1,33,7", ["7, 0.9,0.8, 1.0,1.0, 1.1,1.4, 0,0"], 1.2),
        (30, "1,0,15,0,0,0,3,0,1,1,1,1,33,7", ["7, -30,2, 0,1, 30,2"], 1.5),
        (
            35,
            "1,0,15" + ",0" * 12 + ",3,0,0,1,1,1,1,33,7",
            ["7" + "".join(f",{angle},1,0" for angle in range(-60, 0, 10)), "0,1,0, 30,2,1, 0,0,0"],
            1.5 + 0.5j,
        ),
    ],
)
def test_impedance_correction(raw, version, winding, table, factor):
    grid = draft_of(raw(version, trafo=["3,4,0", "0,0.1", winding, "1"], table=table)).grid
    assert grid.branches.z_pu[-1] == pytest.approx(0.1j * factor)


def test_a_line_takes_its_end_shunts_with_it(raw):
    with_line = draft_of(raw(more={"branch": ["1,2,'2',0,0.1,0,0,0,0,0.01,-0.5,0,-0.3"]})).grid
    matrix, plain = admittance_of(with_line), admittance_of(draft_of(raw()).grid)
    assert matrix.stamps_pu[3, [0, 3]] == pytest.approx([0.01 - 10.5j, -10.3j])
    assert matrix.values_pu(np.arange(5)[None] != 3) == pytest.approx(plain.values_pu(np.ones((1, 4))))


def test_ties_and_switching_devices(raw, solved, expected):
    more = {
        "bus": ["5,'',230", "6,'',230"],
        "branch": ["2,5,'1',0,0"],
        "switch": ["5,6,'@1',0", "6,1,'*1',0" + ",0" * 12 + ",0"],
    }
    grid = solved(raw(34, more, load=["6,'1',1,1,1,150,40", "3,'1',1,1,1,100,30"])).grid
    assert grid.buses.v_start_pu == pytest.approx([*expected, expected[1], expected[1]], abs=1e-4)
    assert not grid.branches.in_service[grid.branch_index(1, 6)]


def test_isolated_buses_and_islands(raw, solved, expected):
    more = {
        "bus": ["5,'',230,4", "6,'',230", "7,'',230,3", "8,'',230"],
        "branch": ["2,5,'1',0,0.1", "7,8,'1',0,0.1"],
        "load": ["5,'1',1,1,1,50", "6,'1',1,1,1,50"],
        "gen": ["5,'1',30", "7,'1',40"],
    }
    text = raw(more=more)
    grid, case = solved(text).grid, draft_of(text).case
    assert grid.buses.number.tolist() == [1, 2, 3, 4, 5]
    assert grid.buses.v_start_pu[:4] == pytest.approx(expected)
    assert grid.units.in_service.tolist() == [True, True, False]
    assert "40 MW of generation, run apart from the main grid: 7, 8" in case.approximations[0].problem
    assert "loads are left out: 5, 6" in case.notes[0]


def test_a_second_swing_bus_keeps_its_output(raw, solved, expected):
    grid = solved(raw().replace("'G',20,2", "'G',20,3")).grid
    assert (grid.slack, grid.units.p_mw[1]) == (0, 120)
    assert grid.buses.v_start_pu == pytest.approx(expected)


def test_step_up_data_leave_the_grid_as_it_is(raw, solved, expected):
    plain = solved(raw()).grid
    text = (
        raw()
        .replace("120,0,90", f"120,{plain.units.q_mvar[1]},90")
        .replace("'G',20,2,1,1,1,1.0", "'G',20,2,1,1,1,1.03")
    )
    grid = solved(text.replace("0,0.25,0,0,1,", "0,0.25,0.004,0.12,1.05,")).grid
    assert grid.buses.v_start_pu[:4] == pytest.approx(expected, abs=1e-7)
    assert grid.unit_labels == ["1", "4"]
    assert grid.buses.number[grid.units.bus].tolist() == [1, 5]
    assert (grid.branches.z_pu[-1], grid.branches.tap[-1]) == pytest.approx((0.002 + 0.06j, 1.05))


@pytest.mark.parametrize(
    ("version", "more", "kind", "drawn_mw"),
    [
        (33, {"dc": ["'DC',1,0,50,500", "2,1", "3,1"]}, "DC lines", [50, -50]),
        (30, {"dc": ["1,2,0,100,500", "3,1", "2,1"]}, "DC lines", [-50, 50]),
        (33, {"vsc": ["'V',1", "2,1,1,400", "3,2,1,20"]}, "DC lines", [20, -20]),
        (
            33,
            {"mtdc": ["'M',2,1,1,1,3", "2" + ",1" * 11 + ",30", "3" + ",1" * 11 + ",500", "1", "1,2"]},
            "DC",
            [30, -30],
        ),
        (33, {"facts": ["'F',2,3,1,10,0"]}, "FACTS", [10, -10]),
        (33, {"gne": ["'G','M',1,2,11,0,0", "1,1,2", "0,0,0,0,0,0,0,0,0,0", "0"]}, "GNE", [0, 0]),
        (33, {"motor": ["2,'1',1,1,1,1,1,1,1,1,10,0,1,8"]}, "induction", [8, 0]),
        (34, {"load": ["3,'3',1,1,1,0,0,0,0,0,0,1,1,0,12,0,1"]}, "distributed", [0, -12]),
    ],
)
def test_devices_with_no_model_need_an_approximation(raw, solved, version, more, kind, drawn_mw):
    base = solved(raw(version, more))
    assert [kind in approximation.problem for approximation in base.approximations] == [True]
    assert base.grid.loads.p_mw - [150, 100] == pytest.approx(drawn_mw)


def test_a_blocked_dc_line_needs_none(raw, solved):
    assert solved(raw(dc=["'DC',0,0,50,500", "2,1", "3,1"])).approximations == []


@pytest.mark.parametrize("closed", [0, 1])
def test_an_open_switch_that_splits_a_bus_is_stated(raw, closed):
    station = [
        "1,'S'",
        "1,'N',2,1",
        "2,'N',2,1",
        "0",
        f"1,2,'1','B',2,{closed}",
        "0",
        "2,1,'L'",
        "2,2,'B',1",
        "0",
    ]
    assert len(draft_of(raw(35, substation=station)).case.approximations) == 1 - closed


def test_a_mesh_that_would_fill_the_factor_is_refused(raw, solved, monkeypatch):
    monkeypatch.setattr("tsa_engine.grid.sparse.MOST_WORK", 3)
    monkeypatch.setattr("tsa_engine.grid.sparse.MOST_WORK_A_NODE", 0)
    with pytest.raises(InputError, match="meshed far more densely"):
        solved(raw())


def test_placeholder_limits(raw, solved):
    units = solved(raw().replace("350,0", "9999,-9999").replace("180,0", "0,0")).grid.units
    assert (units.p_min_mw.tolist(), units.p_max_mw.tolist()) == ([0, 0], [400, 200])
