"""The benchmarks still import, and their two commands keep their promises. Nothing here is timed."""

import importlib
import pkgutil
import subprocess
import sys
from pathlib import Path

import pytest

import benchmarks
import tsa_engine as tsa
from benchmarks.accuracy import __main__ as accuracy
from benchmarks.clocks import Usage, watching
from benchmarks.speed.features import commands
from benchmarks.speed.features.bench import Bench
from benchmarks.speed.features.inputs import Inputs
from tsa_engine.cli import build_parser
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.importing import open_study

PEERS = {"andes", "dpsimpy", "shap", "tops"}
ROOT = Path(__file__).parents[1]


@pytest.mark.parametrize("name", [m.name for m in pkgutil.walk_packages(benchmarks.__path__, "benchmarks.")])
def test_a_module_imports(name):
    try:
        importlib.import_module(name)
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"needs {error.name}")


def test_every_accuracy_module_is_run_and_has_its_page():
    files = (ROOT / "benchmarks" / "accuracy").glob("[a-z]*.py")
    assert {path.stem for path in files if "def main(" in path.read_text("utf-8")} == set(accuracy.MODULES)
    for name, module in accuracy.MODULES.items():
        assert f"benchmarks.accuracy.{name}" in (ROOT / "docs" / module.page).read_text("utf-8")


def test_a_failure_or_a_missing_file_does_not_stop_the_rest(monkeypatch, capsys):
    monkeypatch.setattr(subprocess, "call", lambda command: 3 * command[2].endswith("advice"))
    assert accuracy.main(["advice", "imports", "two_stage"]) == 1
    outcomes = [line.split(" | ")[-1] for line in capsys.readouterr().out.strip().splitlines()[-3:]]
    assert outcomes == ["Failed with exit code 3 |", "Skipped: needs --pairs |", "Done in 0.0 min |"]


def test_a_row_gives_the_ratio_and_marks_a_missed_target(tmp_path, capsys):
    rounds = {"first": Usage(9, sign_s=0.2), "small": Usage(0.05), "large": Usage(0.4, peak_mb=1200)}
    Bench(tmp_path, tmp_path, 1).report("assess", "Page", rounds, target_s=0.3, target_mb=1500)
    figures = "9.0 | 0.050 | 0.40 | 8.0 | 0.20 | 1,200 | **0.3 s**, sign 0.5 s, 1,500 MB"
    assert capsys.readouterr().out == f"| assess | Page | 40 rows | {figures} |\n"


def test_a_grandchilds_memory_counts():
    hold = "held = b'x' * 200_000_000; print(flush=True); input()"
    command = [
        sys.executable,
        "-c",
        f"import subprocess, sys; subprocess.call([sys.executable, '-c', {hold!r}])",
    ]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as process:
        with watching(process.pid) as usage:
            process.stdout.readline()
        process.communicate(b"\n")
    assert 200 < usage.peak_mb < 300


def test_the_timed_commands_and_their_inputs_are_valid(tmp_path):
    given = Inputs(tmp_path, 1, 1)
    for feature, arguments in commands.ARGUMENTS.items():
        build_parser().parse_args([*feature.split(), *map(str, arguments(given))])
    assert len(tsa.read_contingencies(given.study.grid, given.faults())) == 70
    assert len(open_study(*given.network(), workspace=Workspace(tmp_path / "w")).grid.buses.number) == 30
