import ast
import io
import subprocess
import sys
from pathlib import Path

import pandas as pd
import pytest

import tsa_engine
from tsa_engine.cli import main

ROOT = Path(__file__).parents[1]
POINTS = "scenario,load_scale,operator\n007,0.9,=cmd\nblank,,Lee\nheavy,9,Bo\n"


@pytest.fixture
def tsa(capsys, tmp_path, monkeypatch):
    """Run a command on the 9-bus grid: its exit code, its table and what it told the user."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "workspace"))
    Path("points.csv").write_text(POINTS)
    Path("faults.csv").write_text("fault_bus,trip_from,trip_to,clearing_s\n7,5,7,\n9,,,0.9\n")

    def run(line):
        command, *options = line.split()
        code = main([command, "--grid", "ieee9", *options])
        out, err = capsys.readouterr()
        return code, pd.read_csv(io.StringIO(out), dtype={"scenario": str}) if out else None, err

    return run


def test_simulate(tsa):
    code, table, err = tsa("simulate --fault-bus 7 --trip 5-7 --clearing 0.05 --until 2")
    assert code == 0
    assert {"delta_2_deg", "speed_2_pu", "pe_2_mw", "vm_7_pu"} < set(table)
    assert table["time_s"].iloc[[0, -1]].tolist() == [0, 2]
    assert table["time_s"][table["vm_7_pu"] < 0.01].agg(["min", "max"]).tolist() == pytest.approx(
        [0.1, 0.15], abs=1e-4
    )
    assert "open 5-7: stable" in err
    assert "Synchronism is lost" in tsa("simulate --fault-bus 7 --clearing 0.6")[2]


def test_simulate_along_a_line_at_a_named_point(tsa):
    Path("units.csv").write_text("scenario,gen_2_p_mw\na,150\nb,120\n")
    for option, p_mw in (("", 150), ("--scenario b", 120)):
        table = tsa(f"simulate --trip 5-7 --position 0.5 --scenarios units.csv {option}")[1]
        assert table["pe_2_mw"][0] == pytest.approx(p_mw, abs=0.01)
        assert table["vm_7_pu"].min() > 0.1


def test_cct_keeps_the_lists_order_and_its_own_clearing_times(tsa):
    code, table, _ = tsa("cct --faults faults.csv --clearing 0.05")
    assert code == 0
    assert table["fault_bus"].tolist() == [7, 9]
    assert table["status"].tolist() == ["ok", "ok"]
    assert (table["cct_s"] - table["margin_s"]).tolist() == pytest.approx([0.05, 0.9])


def test_sample_is_the_seeded_sample_of_the_python_api(tsa, ieee9):
    table = tsa("sample --count 5 --seed 3")[1]
    expected = tsa_engine.scenario_frame(ieee9, tsa_engine.sample_points(ieee9, 5, 3))
    pd.testing.assert_frame_equal(table.drop(columns="scenario"), expected)
    assert table["scenario"].is_unique


def test_assess_gives_every_row_a_result_in_order(tsa):
    code, table, err = tsa("assess points.csv --clearing 0.02")
    assert code == 0
    assert table["scenario"].tolist() == ["007", "blank", "heavy"]
    assert table["verdict"].tolist() == ["secure", "invalid", "no_solution"]
    assert table["message"][1].startswith("Row 3, column B (load_scale) is blank")
    assert table["operator"][0] == "'=cmd"
    assert "Columns used: load_scale\n" in err
    assert "Columns ignored: operator\n" in err


def test_assess_options_reach_the_verdict(tsa):
    assert tsa("assess points.csv --clearing 0.02 --marginal 0.5")[1]["verdict"][0] == "marginal"
    assert tsa("assess points.csv --clearing 0.02 --faults faults.csv")[1]["verdict"][0] == "insecure"


def test_a_table_of_only_bad_rows(tsa):
    Path("bad.csv").write_text("load_scale\nhigh\n")
    assert tsa("assess bad.csv")[1]["verdict"].tolist() == ["invalid"]


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx", "out.parquet"])
def test_an_export_can_be_assessed_again_and_its_old_verdicts_are_gone(tsa, name):
    assert tsa(f"assess points.csv --clearing 0.02 --out {name}")[:2] == (0, None)
    pd.testing.assert_frame_equal(
        *(tsa(f"assess {file} --clearing 0.5")[1].drop(columns="message") for file in (name, "points.csv"))
    )


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("simulate --fault-bus 99", "no bus 99"),
        ("simulate --fault-bus 7 --trip 7-1", "no line 7-1"),
        ("simulate --fault-bus 7 --clearing 80", "80 ms as 0.08"),
        ("simulate --fault-bus 7 --position 0.5", "--trip"),
        ("simulate --trip 5-7", "--fault-bus"),
        ("simulate --fault-bus 7 --until 0.1", "must end after"),
        ("cct --scenario a", "--scenarios"),
        ("cct --scenarios points.csv --scenario blank", "Row 3"),
        ("cct --faults points.csv", "no column fault_bus"),
        ("cct --grid mars", "mars"),
        ("cct --dynamics absent.dyr", "absent.dyr"),
        ("sample --count 0", "The count is 0"),
        ("sample --seed -1", "seed"),
        ("assess absent.csv", "Cannot read absent.csv"),
        ("assess faults.csv", "no column that sets"),
        ("assess absent.csv --out nowhere/out.csv", "no folder"),
        ("assess absent.csv --out .", "is a folder"),
        ("assess absent.csv --out out.doc", ".xlsx"),
        ("assess points.csv --out ./points.csv", "overwrite the input"),
    ],
)
def test_bad_input_exits_with_2_and_a_message(tsa, line, cause):
    code, table, err = tsa(line)
    assert (code, table) == (2, None)
    assert cause in err
    assert Path("points.csv").read_text() == POINTS


def test_an_interrupt_leaves_no_traceback_and_no_file(tsa, monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("tsa_engine.assessment.verdicts.assess", interrupt)
    assert tsa("assess points.csv --out out.csv")[0] == 130
    assert not Path("out.csv").exists()


def test_a_closed_pipe_is_quiet():
    command = [sys.executable, "-m", "tsa_engine", "sample", "--grid", "ieee9", "--count", "2"]
    with subprocess.Popen(command, cwd=ROOT, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert b"Error" not in process.stderr.read()
    assert process.returncode == 141


def test_help_loads_no_heavy_library():
    script = "import sys, tsa_engine.cli as c; c.build_parser().format_help(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=ROOT, text=True).split()
    assert not {"numpy", "pandas", "numba", "dash"} & set(loaded)


def test_type_checkers_and_the_runtime_see_the_same_public_names():
    tree = ast.parse(Path(tsa_engine.__file__).read_text())
    typed = {node.asname for node in ast.walk(tree) if isinstance(node, ast.alias) and node.asname}
    assert typed == {getattr(tsa_engine, name).__name__ for name in tsa_engine.__all__}
