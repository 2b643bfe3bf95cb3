import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tsa_engine.assessment.tables import assess_scenarios
from tsa_engine.assessment.verdicts import unassessed
from tsa_engine.errors import InputError
from tsa_engine.formats.scenarios import read_scenarios
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.workspace import DuplicateBatchError, Workspace

FILE = b"scenario,load_scale,note\nlight,0.9,a\nbroken,oops,b\nhuge,9,c\nusual,1,d\n"


def same(a, b):
    return all(np.array_equal(getattr(a, part.name), getattr(b, part.name)) for part in fields(a))


def finish(workspace, batch, until):
    until(lambda: not workspace.assessment(batch).active)
    assert workspace.assessment(batch).state == "done", workspace.assessment(batch).message


def test_the_folder_comes_from_the_environment(tmp_path, monkeypatch):
    monkeypatch.setenv("TSA_WORKSPACE", str(tmp_path / "new" / "folder"))

    assert Workspace.open().folder == tmp_path / "new" / "folder"
    assert Workspace.open() is Workspace.open()


def test_a_newer_format_is_refused(workspace):
    with closing(sqlite3.connect(workspace.folder / "workspace.sqlite")) as connection:
        connection.execute("PRAGMA user_version = 99")

    with pytest.raises(InputError, match=r"format 99.*Upgrade"):
        Workspace(workspace.folder)


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "workspace.sqlite").write_text("not a database " * 20)

    with pytest.raises(InputError, match="cannot be opened"):
        Workspace(tmp_path)
    assert (tmp_path / "workspace.sqlite").read_text() == "not a database " * 20


def test_an_upload_is_there_after_reopening(workspace, ieee9, ieee39):
    batch = workspace.upload(ieee9, FILE, "plan.csv")
    again = Workspace(workspace.folder)

    assert again.batches.of(ieee9) == [batch]
    assert again.batches.of(ieee39) == []
    assert batch.original() == FILE
    assert (batch.columns["used"][-1], batch.columns["ignored"]) == ("load_scale", ["note"])
    light, broken = again.point(ieee9, f"{batch.id}-1"), again.point(ieee9, f"{batch.id}-2")
    assert (light.name, light.problem, light.batch_id) == ("light", "", batch.id)
    assert same(light.points, read_scenarios(ieee9, FILE, "plan.csv").points[0])
    assert "oops" in broken.problem


def test_the_same_content_is_stored_once_even_in_a_race(workspace, ieee9):
    def upload(number):
        try:
            return workspace.upload(ieee9, FILE, f"{number}.csv"), True
        except DuplicateBatchError as error:
            return error.batch, False

    with ThreadPoolExecutor(4) as pool:
        batches, added = zip(*pool.map(upload, range(4)), strict=True)

    assert sum(added) == 1
    assert set(batches) == set(workspace.batches.of(ieee9))
    assert len(list((workspace.folder / "batches").iterdir())) == 1


def test_a_refused_file_leaves_nothing(workspace, ieee9):
    with pytest.raises(InputError):
        workspace.upload(ieee9, b"", "empty.csv")

    assert workspace.batches.of(ieee9) == []


def test_a_deleted_batch_is_gone_and_its_id_is_not_used_again(workspace, ieee9):
    batch = workspace.upload(ieee9, FILE, "plan.csv")
    workspace.delete(batch)

    assert not batch.folder.exists()
    assert workspace.upload(ieee9, FILE, "plan.csv").id != batch.id
    with pytest.raises(InputError, match="deleted"):
        workspace.point(ieee9, f"{batch.id}-1")


@pytest.mark.parametrize("point_id", ["", "1-0", "1-5", "2-1", "edit-0", "1-1'", "9" * 30 + "-1"])
def test_an_unknown_point_is_refused(workspace, ieee9, point_id):
    workspace.upload(ieee9, FILE, "plan.csv")

    with pytest.raises(InputError):
        workspace.point(ieee9, point_id)


@pytest.mark.parametrize(("count", "seed"), [(0, 1), (None, 1), (2.5, 1), (10**6, 1), (5, -1), (5, None)])
def test_a_bad_count_or_seed_is_refused(workspace, ieee9, count, seed):
    with pytest.raises(InputError, match="whole number"):
        workspace.generate(ieee9, count, seed)


def test_a_draft_has_an_id_but_is_listed_only_once_kept(workspace, ieee9, ieee39):
    point = OperatingPoints.base(ieee9)
    point.load_p_mw[0, 0], point.branch_on[0, 1] = 100 / 3, False
    draft = workspace.draft(ieee9, point, "What if")

    assert workspace.draft(ieee9, point, "What if").id == draft.id
    assert same(Workspace(workspace.folder).point(ieee9, draft.id).points, point)
    assert workspace.batches.of(ieee9) == []
    with pytest.raises(InputError):
        workspace.point(ieee39, draft.id)
    assert same(workspace.keep(ieee9, point, "What if").points(0, 1), point)


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(start=st.sampled_from([0, 1023, 1024, 2047]) | st.integers(0, 2499), length=st.integers(1, 1100))
def test_any_range_of_rows_reads_back_exactly(workspace, ieee9, start, length):
    points = OperatingPoints.base(ieee9, 2500)
    points.load_p_mw[:] *= np.random.default_rng(0).random((2500, 1))
    if not workspace.batches.of(ieee9):
        labels = pd.DataFrame({"scenario": [f"p{row}" for row in range(2500)]})
        workspace.batches.add(ieee9, points, kind="generated", name="many", digest="", labels=labels)
    (batch,) = workspace.batches.of(ieee9)
    stop = min(start + length, 2500)

    assert same(batch.points(start, stop), points[start:stop])
    assert batch.describe(start) == (f"p{start}", "")


def test_stored_verdicts_equal_the_engines_and_stale_ones_are_replaced(workspace, ieee9, until):
    study = workspace.study("ieee9")
    batch = workspace.upload(ieee9, FILE, "plan.csv")
    assert set(workspace.results(study, batch.id)["verdict"]) == {"pending"}
    workspace.assess(batch)
    finish(workspace, batch, until)

    expected = assess_scenarios(study, read_scenarios(ieee9, FILE, "plan.csv"))
    pd.testing.assert_frame_equal(workspace.export(study, batch.id), expected, check_dtype=False)
    assert list(expected["verdict"][1:3]) == ["invalid", "no_solution"]
    slower = Study(ieee9, settings=replace(study.settings, clearing_s=0.2))
    assert workspace.verdicts(slower, batch.id).empty

    workspace.database.query("UPDATE verdicts SET fingerprint = 'earlier', verdict = 'secure'")
    later = Workspace(workspace.folder)
    assert later.verdicts(study, batch.id).empty
    finish(later, batch, until)
    later.jobs.stop_workers()
    assert list(later.verdicts(study, batch.id)["verdict"]) == list(expected["verdict"])


def test_a_killed_assessment_resumes_without_losing_or_repeating_rows(workspace, ieee9, until):
    study = workspace.study("ieee9")
    batch = workspace.generate(ieee9, 640, seed=1)
    workspace.verdict_store.add(
        batch.id, study.fingerprint, np.array([70]), unassessed("uncertain", ["mark"])
    )
    workspace.assess(batch)
    until(lambda: workspace.assessment(batch).done > 1)
    workspace.jobs.stop_workers()
    assert len(workspace.verdicts(study, batch.id)) < 640

    workspace.resume_jobs()
    finish(workspace, batch, until)

    verdicts = workspace.verdicts(study, batch.id)
    assert list(verdicts["point_id"]) == [f"{batch.id}-{row}" for row in range(1, 641)]
    assert verdicts["message"][70] == "mark"
    assert workspace.database.query("SELECT max(arrival) FROM verdicts")[0][0] == 640
