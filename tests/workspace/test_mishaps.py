"""A kill or a full disk at any point of a write loses nothing, shows no half, and leaves a way on."""

import json
import os
import sqlite3
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from tsa_engine import files
from tsa_engine.workspace import Workspace, jobs
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.history import History
from tsa_engine.workspace.own_tables import OwnTables

mishaps = pytest.importorskip("tests.workspace.mishaps", reason="needs fork and resource limits")


def state(workspace, grid):
    """Everything that the workspace lists, read to its last row."""
    history = History(workspace.study("ieee9"), workspace).batch("own")
    tables, model = OwnTables(workspace), workspace.models.current("m", "f")
    return {
        "upload": [
            (batch.original(), batch.labels().shape, batch.points(0, batch.size).load_p_mw.sum())
            for batch in workspace.batches.of(grid)
        ],
        "history": history.points(0, history.size).load_p_mw.tolist(),
        "model": workspace.models.load(model, mishaps.read_model),
        "table": [len(tables.table(table_id)) for table_id in tables.cards()],
    }


@pytest.fixture(scope="module")
def attempts(tmp_path_factory, ieee9):
    root = tmp_path_factory.mktemp("mishaps")
    start = Workspace(root / "start")
    start.upload(ieee9, mishaps.plan(3), "old.csv")
    History(start.study("ieee9"), start).import_sections(mishaps.sections(1990, 2))
    mishaps.add_model(start, "old")
    command = [sys.executable, "-m", mishaps.__name__, root]
    lines = subprocess.check_output(command, cwd=Path(__file__).parents[2], timeout=300).splitlines()
    return state(start, ieee9), list(map(json.loads, lines))


@pytest.mark.parametrize("name", mishaps.WRITES)
def test_a_write_is_whole_or_absent_and_can_be_repeated(attempts, ieee9, name):
    before, tried = attempts
    tried = [
        (mishap, Workspace(Path(folder)), said) for write, mishap, folder, said in tried if write == name
    ]
    after = state(tried[-1][1], ieee9)
    assert [part for part in before if before[part] != after[part]] == [name]
    assert sum(said == "done" for *_, said in tried) == 3
    assert sum(said == "killed" for *_, said in tried) >= 3
    assert any("disk is full" in said for *_, said in tried)

    for mishap, workspace, said in tried:
        assert state(workspace, ieee9) == (after if said == "done" else before), workspace.folder
        if said == "done":
            continue
        if mishap != "kill":
            assert "disk is full" in said
            assert not list(workspace.folder.rglob(f"{files.PARTIAL}*"))
        for leftover in workspace.folder.rglob(f"{files.PARTIAL}*"):
            os.utime(leftover, (0, 0))
        mishaps.WRITES[name](workspace)
        assert state(workspace, ieee9) == after
        assert not list(workspace.folder.rglob(f"{files.PARTIAL}*"))


def test_only_an_abandoned_write_is_swept_away(tmp_path):
    old, fresh, users = (tmp_path / name for name in (f"{files.PARTIAL}1", f"{files.PARTIAL}2", "partial-3"))
    for path in (old, fresh, users):
        path.mkdir()
    for path in (old, users):
        os.utime(path, (0, 0))
    with files.whole_file(tmp_path / "new") as file:
        file.write(b"x")
    assert set(tmp_path.iterdir()) == {fresh, users, tmp_path / "new"}


@jobs.task(jobs.Priority.UPLOAD)
def fill_the_disk(folder, _progress):
    (folder / "full").touch()
    raise OSError(28, os.strerror(28))


def test_a_job_that_fills_the_disk_says_so_once_there_is_room(workspace, monkeypatch, until):
    refused = []

    class Filling(Database):
        def query(self, *arguments):
            if (workspace.folder / "full").exists():
                refused.append(arguments)
                raise sqlite3.OperationalError("database or disk is full")
            return super().query(*arguments)

    monkeypatch.setattr(jobs, "_RETRY_S", 0.01)
    monkeypatch.setattr(workspace.jobs, "_send", lambda *_: None)
    job = workspace.jobs.submit(fill_the_disk)
    worker = threading.Thread(target=jobs._run, args=(Filling(workspace.folder), job.id), daemon=True)
    worker.start()
    until(lambda: len(refused) > 1)
    (workspace.folder / "full").unlink()
    worker.join()

    job = workspace.jobs.find(fill_the_disk)
    assert (job.state, job.message[:17]) == ("failed", "The disk is full.")


def test_a_server_takes_over_the_job_of_a_process_that_has_gone(workspace, monkeypatch):
    script, sent = Workspace(workspace.folder), []
    monkeypatch.setattr(script.jobs, "_send", lambda *_: None)
    monkeypatch.setattr(workspace.jobs, "_send", lambda job_id, _priority: sent.append(job_id))
    workspace.resume_jobs()
    job = script.jobs.submit(fill_the_disk)

    assert (workspace.jobs.unfinished(), sent) == ([job], [job.id])


def test_a_job_of_another_release_fails_and_holds_up_no_start(workspace):
    Database(workspace.folder).query(
        "INSERT INTO jobs (task, arguments, state) VALUES ('a.b:c', '{}', 'running')"
    )
    workspace.resume_jobs()
    assert workspace.jobs.unfinished() == []
