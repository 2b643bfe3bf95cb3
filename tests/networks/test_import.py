import json
import pickle
import re
from dataclasses import asdict
from pathlib import Path

import numpy as np
import pytest

from tsa_engine.assessment.base_case import solve_base_case
from tsa_engine.assessment.grid_import import import_grid, machine_template
from tsa_engine.errors import InputError, NeedsApproximation
from tsa_engine.formats.networks import read_network
from tsa_engine.formats.tables import table_bytes

DYR = "1 'GENCLS' 1 5 2 /\n4 'GENCLS' 1 3 0 /\n"


def imported(network, dynamics=DYR, dynamics_name="machines", **options):
    return import_grid(
        network.encode(), "case", dynamics and dynamics.encode(), dynamics_name, name="own", **options
    )


def with_solution(text, grid):
    """The RAW text with these voltages stored in it."""
    stored = iter(f",1,1,1,{abs(v):.5f},{np.degrees(np.angle(v)):.4f}\n" for v in grid.buses.v_start_pu)
    return re.sub(r",1,1,1,1.0,0.0\n", lambda _: next(stored), text)


def test_a_solved_case_agrees_and_starts_flat(raw, solved):
    more = {"load": ["2,'2',1,1,1,0,0,20,5,20,-5"], "switched": ["2,1,0,1,1.05,1.04,0,100,'',10,3,10"]}
    text = raw(more=more).replace("0,0.25,0,0,1,", "0,0.25,0,0.1,1,")
    report = imported(with_solution(text, solved(text).grid)).report
    assert (report.is_solved_case, report.starts_flat) == (True, True)
    assert report.worst_voltage_error_pu < 1e-5
    assert report.largest_drift < 1e-6
    assert [bus for bus, *_ in report.voltages] == [1, 2, 3, 4]
    assert (report.format, report.models, report.counts["lines"]) == ("PSS/E RAW 33", {"GENCLS": 2}, 3)
    json.dumps(asdict(report), allow_nan=False)


@pytest.mark.parametrize(
    ("old", "new", "evidence"),
    [
        ("150,40", "150,70", "the worst is bus 2, by 0.0 MW and 30.0 Mvar"),
        ("90,-90", "10,-90", "beyond their reactive limits, at bus 4"),
        ("1.03,0,200", "1.05,0,200", "bus 4 (1.0300 pu, set to 1.0500)"),
    ],
)
def test_the_report_says_why_a_file_is_no_solved_case(raw, solved, old, new, evidence):
    report = imported(with_solution(raw(), solved(raw()).grid).replace(old, new)).report
    assert not report.is_solved_case
    assert evidence in report.voltage_explanation


def test_a_dc_line_takes_its_power_from_the_stored_solution(raw, solved):
    true = solved(raw(load=["2,'1',1,1,1,201,62", "3,'1',1,1,1,51,48"])).grid
    text = with_solution(raw(dc=["'DC',1,0,50,500", "2,1", "3,1"]), true)
    with pytest.raises(NeedsApproximation) as refusal:
        imported(text, DYR.splitlines()[0])
    assert pickle.loads(pickle.dumps(refusal.value)).approximations == refusal.value.approximations
    assert re.search("DC lines: DC.*\n.*unit 4", str(refusal.value))
    result = imported(text, approximate=True)
    assert result.grid.loads.q_mvar == pytest.approx([62, 48], abs=0.05)
    assert result.report.is_solved_case
    assert (
        result.grid.approximations == result.report.approximations == (str(refusal.value.approximations[0]),)
    )


@pytest.mark.parametrize(
    "table",
    [
        "bus,base_mva,h_s,xd_prime_pu,d_pu,f_hz\n1,500,5,0.2,2,50\n4,200,3,0.35,,\n",
        "Machines\n\nBus;ID;MBASE;H (s);X'd (pu);D;Hz;Xd\n4;1;200;3;0,35;0;50;1,8\n1;1;500;5;0,2;2;50;1,7\n",
    ],
)
def test_machine_table(matpower, table):
    grid = imported(matpower, table).grid
    assert (grid.f_hz, grid.units.base_mva.tolist(), grid.units.z_source_pu.tolist()) == (
        50,
        [500, 200],
        [0.2j, 0.35j],
    )
    assert sorted((r.bus, r.model, r.values) for r in grid.dynamics) == [
        (1, "GENCLS", (5, 2)),
        (4, "GENCLS", (3, 0)),
    ]


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ("bus,h_s,xd\n1,5,1.8", "no column xd_prime_pu"),
        ("bus,h_s,X''d\n1,5,0.2", "no column xd_prime_pu"),
        ("bus,h_s,xdp,MVA rated\n1,5,0.3,90", "nearest valid name is base_mva"),
        ("bus,h_s,xdp\n2,5,0.3", "Row 2 names bus 2, where the network has no unit"),
        ("bus,h_s,xdp\n1,5,0.3\n1,5,0.3", "Row 3 repeats"),
        ("bus,id,h_s,xdp\n1,7,5,0.3", "one of the ids at bus 1: 1"),
        ("bus,mva,h_s,xdp\n1,,5,0.3", "a blank is not zero"),
        ("bus,h_s,xdp\n1,-5,0.3", r"column B \(h_s\)"),
        ("bus,h_s,xdp,f_hz\n1,5,0.3,60", "50 and 60 Hz"),
    ],
)
def test_a_bad_machine_table_is_refused(raw, table, message):
    with pytest.raises(InputError, match=message):
        imported(raw(), table)


def test_a_governors_limits_narrow_the_range_of_output(raw):
    units = imported(raw(), DYR + "4 'TGOV1' 1 0.05 0.5 0.8 0.2 1 1 0 /").grid.units
    assert units.p_min_mw == pytest.approx([0, 41.5], abs=1)
    assert units.p_max_mw == pytest.approx([350, 158.5], abs=1)


def test_a_grid_of_converters_alone_is_refused(raw):
    values = "1 0.02 10 0.9 0.5 1.22 1.2 0.8 0.4 -1.3 0.02 0.7 999 -999 0.7"
    with pytest.raises(InputError, match="No synchronous machine"):
        imported(raw(), f"1 'REGCA1' 1 {values} /\n4 'REGCA1' 1 {values} /", approximate=True)


def test_the_template_must_be_filled_in(matpower):
    frame = machine_template(matpower.encode(), "case.m")
    files = matpower.encode(), "case.m"
    with pytest.raises(InputError, match="is blank"):
        import_grid(*files, table_bytes(frame, ".xlsx"), "m.xlsx", name="own")
    filled = table_bytes(frame.assign(h_s=4, xd_prime_pu=0.3), ".xlsx")
    report = import_grid(*files, filled, "m.xlsx", name="own").report
    assert report.starts_flat
    assert "it is 60 Hz" in report.notes[0]


def test_the_manuals_machine_table(matpower):
    page = (Path(__file__).parents[2] / "docs" / "grid-files.md").read_text("utf-8")
    assert imported(matpower, re.search(r"```csv\n(.*?)```", page, re.DOTALL)[1]).report.starts_flat


def test_public_files_solve_or_are_explained(shared):

    outside = shared / "outside"
    paths = [
        *outside.glob("psse_*/**/*.[rR][aA][wW]"),
        *outside.glob("matpower/*"),
        *outside.glob("pandapower/[er]*"),
    ]
    refused, agreeing = set(), 0
    for path in paths:
        try:
            draft = read_network(path.read_bytes(), path.name, "own")
        except InputError as error:
            refused.add(re.sub(r".*(no RAW version).*", r"\1", str(error)))
            continue
        base = solve_base_case(draft, path.name)
        agrees = np.nanmax(abs(abs(draft.stored_pu) - abs(base.grid.buses.v_start_pu))) <= 0.001
        assert agrees or list(base.stored.evidence()), path
        agreeing += agrees
    assert refused == {"no RAW version"}
    assert agreeing >= 45


@pytest.mark.parametrize("step_up", ["0", "0.1"])
@pytest.mark.parametrize("runs", [False, True])
def test_a_unit_on_a_load_bus_runs_only_if_the_stored_voltages_show_it(raw, solved, runs, step_up):
    text = raw(more={"gen": [f"2,'1',50,10,10,10,1.0,0,100,0,0.3,0,{step_up}"]})
    same = raw(more={"load": ["2,'G',1,1,1,-50,-10"] * runs})
    dynamics = f"{DYR}2 'GENCLS' 1 3 0 /\n"
    result = imported(with_solution(text, solved(same).grid), dynamics)
    assert result.grid.units.in_service.tolist() == [True, True, runs]
    assert result.report.worst_voltage_error_pu < 1e-4
    with pytest.raises(NeedsApproximation, match="whether these units on load buses run: Unit 2"):
        imported(text, dynamics)
