import doctest
import io
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from tsa_engine.cli import main

FILES = "--grid valley.raw --dynamics valley.dyr"
ODD = "--grid valley.raw --dynamics odd.dyr"


@pytest.fixture
def tsa(capsys, tmp_path, monkeypatch, workspace):
    monkeypatch.chdir(tmp_path)
    for path in Path(__file__).parent.glob("valley.*"):
        shutil.copy(path, tmp_path)
    Path("odd.dyr").write_text(Path("valley.dyr").read_text() + "204 'MYGOV' 1 0.05 0.5 /\n")

    def run(line, code=0):
        result = main(line.split())
        out, err = capsys.readouterr()
        assert result == code, err
        return err if code else pd.read_csv(io.StringIO(out))

    return run


def test_a_name_and_its_files_give_the_same_results(tsa):
    report = tsa("import valley.raw --dynamics valley.dyr --name Hill").set_index("item")["value"]
    assert report["starts_flat"] == "True"
    by_name = tsa("cct --grid hill --area 1")
    pd.testing.assert_frame_equal(by_name, tsa(f"cct {FILES} --area 1"))
    assert set(by_name["fault_bus"]) == {102, 103}
    assert "approximations" not in by_name
    values = tsa("grids models --grid hill").set_index(["bus", "unit_id", "parameter"])["value"]
    assert values[101, 2, "h_s"] == 3.25


def test_the_blank_machine_table_imports_once_it_is_filled_in(tsa):
    blank = tsa("import valley.raw --template")
    assert "valley" not in tsa("grids")["grid"].tolist()
    blank.assign(h_s=4, xd_prime_pu=0.3).to_csv("machines.csv", index=False)
    tsa("import valley.raw --dynamics machines.csv")
    assert set(tsa("grids models --grid valley")["model"]) == {"GENCLS"}


def test_commands_use_the_study_in_force(tsa, valley):
    tsa("grids set --grid valley --min-kv 400 --clearing 0.33")
    ranking = tsa("cct --grid valley")
    assert (len(ranking), set(ranking["clearing_s"])) == (8, {0.33})
    assert "insecure" in set(ranking["verdict"])
    assert main(["grids", "faults", "--grid", "valley", "--area", "2", "--out", "two.xlsx"]) == 0
    assert tsa("grids set --grid valley --faults two.xlsx")["contingencies"].item() == 2
    assert tsa("grids reset --grid valley")[["contingencies", "clearing_s"]].values.tolist() == [[12, 0.08]]
    assert "--yes" in tsa("grids delete --grid valley", 2)
    assert "valley" not in set(tsa("grids delete --grid valley --yes")["grid"])
    assert "Choose one of" in tsa("cct --grid valley", 2)


def test_approximations_are_the_users_choice_and_mark_every_table(tsa):
    refusal = tsa("import valley.raw --dynamics odd.dyr", 2)
    assert "MYGOV" in refusal
    assert "--approximate" in refusal
    assert len(tsa("grids")) == 3
    tsa("import valley.raw --dynamics odd.dyr --approximate")
    tsa("sample --grid valley --count 3").to_csv("points.csv", index=False)
    for line in (
        "assess points.csv --grid valley",
        "dataset --count 5 --grid valley",
        f"simulate --fault-bus 102 --until 0.3 {ODD} --approximate",
    ):
        table = tsa(line)
        assert table.filter(like="approximations").shape[1] == 1
        assert table["approximations"].str.contains("MYGOV").all()


def test_a_grid_given_as_files_keeps_its_history(tsa):
    Path("day.csv").write_text("time,load_scale\n2026-01-01 00:00,0.8\n2026-01-01 00:15,0.9\n")
    tsa(f"history import day.csv {FILES}")
    assert tsa(f"history status {FILES}")[["sections", "secure"]].sum().tolist() == [2, 2]


def test_the_manuals_examples(tsa):
    page = (Path(__file__).parents[2] / "docs" / "grids.md").read_text("utf-8")
    shell, python = re.findall(r"^```\w+\n(.*?)^```", page, re.DOTALL | re.MULTILINE)
    for line in shell.splitlines():
        assert len(tsa(line.removeprefix("tsa ")))
    examples = doctest.DocTestParser().get_doctest(python, {}, "grids.md", None, 0)
    assert doctest.DocTestRunner().run(examples) == (0, 3)
