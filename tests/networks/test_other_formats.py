import json
import sys

import numpy as np
import pandapower as pp
import pandapower.networks
import pytest

from tsa_engine.errors import InputError
from tsa_engine.formats.networks import read_network

pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::FutureWarning")


def test_matpower_names_and_kinds(matpower, solved):
    grid = solved(matpower).grid
    assert grid.buses.name.tolist() == ["A; 100%", "O'HARE", "C", "G"]
    assert grid.branches.is_line.tolist() == [True, True, True, False]
    assert grid.base_mva == 100


def test_matpower_conversions_of_units_are_worked_out(matpower, solved):
    text = matpower.replace(" 150 40 ", " 150000 0 ").replace("100, 30,", "100000, 0,")
    text += """[PQ, PV, REF, ...
        NONE] = idx_bus;
    kilo = 10^3; pf = 0.8;
    mpc.bus(:, [PD QD]) = mpc.bus(:, [PD, QD]) ./ kilo;
    mpc.bus(:, QD) = mpc.bus(:, PD) * tan(acos(pf)) / 3;
    mpc.branch(2, BR_STATUS) = 0;
    """
    grid = solved(text).grid
    assert grid.loads.p_mw + 1j * grid.loads.q_mvar == pytest.approx([150 + 37.5j, 100 + 25j])
    assert grid.branches.in_service.tolist() == [True, False, True, True]


@pytest.mark.parametrize(
    "statement",
    [
        "system('touch marker')",
        "mpc = scale_load(2, mpc)",
        "x = __import__('os').mkdir('marker')",
        "mpc.bus(:, PD) = rand(4, 1)",
        "if true, mpc.baseMVA = 1; end",
        "mpc.bus = mpc.bus'",
        "mpc.gen(2, :) = []",
        "mpc.bus(9, PD) = 1",
    ],
)
def test_matpower_code_is_refused(matpower, solved, statement, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match=r"line 23: .* never run"):
        solved(matpower + statement)
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (" 4 2 0 0 0", " 4 2 0 0", "12 values in row 4"),
        ("150 40", "abc 40", "'abc' in row 2"),
        ("mpc.gen =", "mpc.gens =", "does not give mpc.gen"),
        ("1.02 0 1;\n];", "1.02", "cut short"),
        ("\n 2 3 0.01", "\n 2 3.5 0.01", "branch row 3: T_BUS is 3.5"),
    ],
)
def test_bad_matpower_data_is_named(matpower, solved, old, new, message):
    with pytest.raises(InputError, match=message):
        solved(matpower.replace(old, new))


@pytest.fixture(scope="module")
def net():
    """Switches, open ends, three windings, vector groups, wards and an impedance, on a base of 1 MVA."""
    net = pandapower.networks.example_multivoltage()
    net.line.loc[0, "in_service"] = False
    net.load.loc[0, ["const_z_p_percent", "const_i_q_percent"]] = 40, 60
    pp.create_ward(net, 33, 1, 0.5, 2, 1)
    pp.runpp(net, numba=False, calculate_voltage_angles=True, init="dc")
    return net


def test_pandapower_solves_to_its_own_voltages(net, solved):
    base = solved(pp.to_json(net))
    assert abs(base.grid.buses.v_start_pu[: len(net.bus)]) == pytest.approx(net.res_bus.vm_pu, abs=5e-5)
    assert base.grid.buses.number[: len(net.bus)].tolist() == net.bus.index.tolist()
    assert base.grid.f_hz == 50
    assert list(base.stored.evidence()) == []
    assert not np.angle(base.grid.branches.tap).any()


def test_a_pandapower_motor_is_an_approximation_and_is_counted_once(solved):
    net = pandapower.networks.case9()
    pp.create_motor(net, 4, pn_mech_mw=10, cos_phi=0.9)
    base = solved(pp.to_json(net))
    assert [a.problem for a in base.approximations] == ["There is no model of induction machines: motor 0."]
    assert base.grid.loads.p_mw.sum() == pytest.approx(325)


def test_pandapower_objects_are_never_built(net, solved, tmp_path, monkeypatch):
    (tmp_path / "planted.py").write_text("class Thing: pass")
    monkeypatch.syspath_prepend(tmp_path)
    thing = {"_module": "planted", "_class": "Thing", "_object": "{}"}
    content = json.loads(pp.to_json(net))
    tables = content["_object"]
    buses = json.loads(tables["bus"]["_object"])
    buses["data"][0][0] = thing
    tables["bus"] |= {"_object": json.dumps(buses), "_module": "planted"}
    tables["controller"] = tables["name"] = thing
    assert solved(json.dumps(content)).grid.buses.name[0] == ""
    assert "planted" not in sys.modules

    tables["load"]["_object"] = str(tmp_path / "planted.py")  # pandas would read that file
    with pytest.raises(InputError, match="the table load is not written as"):
        solved(json.dumps(content))


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (b"", "is empty"),
        (b"bus,h_s\n1,4", "no network file of a known kind"),
        (bytes(range(256)), "not a text file"),
        (b'{"a": 1}', "no pandapower network"),
        (b'{"a": ' + b"[" * 100_000, "no valid JSON"),
        (b'{"bus": 1, "line": 1, "version": "9.0.0"}', "version 9.0.0"),
        (b"0, 100, 33\n\n\n" + b"1," * 5000, "characters long"),
        (b" " * 50_000_001, "over the limit"),
    ],
    ids=range(8),
)
def test_other_files_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        read_network(data, "file", "grid")
