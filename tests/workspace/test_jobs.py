import os
import signal
import subprocess
import sys
from pathlib import Path

import psutil
import pytest

from tests.workspace.tasks import fail, report_niceness, wait_for
from tsa_engine.workspace import Workspace

posix_only = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals or niceness")


@pytest.fixture
def reaches(workspace, until):
    def wait(state, task, **arguments):
        until(lambda: (job := workspace.jobs.find(task, **arguments)) and job.state == state)
        return workspace.jobs.find(task, **arguments)

    return wait


def runs(workspace, file):
    """The process of each start of a `wait_for` job."""
    log = workspace.folder / f"{file}.log"
    return [int(pid) for pid in log.read_text().split()] if log.exists() else []


def test_a_short_job_passes_a_long_one_which_reports_progress(workspace, until, reaches):
    workspace.jobs.submit(wait_for, file="long")
    until(lambda: workspace.jobs.find(wait_for, file="long").done)
    (workspace.folder / "short").touch()
    workspace.jobs.submit(wait_for, file="short")

    assert reaches("done", wait_for, file="short").done == 2
    (job,) = workspace.jobs.unfinished()
    assert (job.state, job.done, job.total, job.message) == ("running", 1, 2, "Waiting for long")
    assert runs(workspace, "long") != [os.getpid()]


def test_a_job_asked_for_twice_runs_once_even_from_two_servers(workspace, until, reaches):
    other = Workspace(workspace.folder)
    first = workspace.jobs.submit(wait_for, file="a")
    assert workspace.jobs.submit(wait_for, file="a").id == first.id
    until(lambda: runs(workspace, "a"))
    other.resume_jobs()
    (workspace.folder / "b").touch()
    other.jobs.submit(wait_for, file="b")
    reaches("done", wait_for, file="b")  # so the second worker is up, and has been sent the first job
    (workspace.folder / "a").touch()
    reaches("done", wait_for, file="a")
    other.jobs.stop_workers()

    assert len(runs(workspace, "a")) == 1


def test_a_cancelled_job_waits_until_it_is_submitted_again(workspace, until, reaches):
    job = workspace.jobs.submit(wait_for, file="a")
    until(lambda: runs(workspace, "a"))
    workspace.jobs.cancel(job.id)
    workspace.resume_jobs()
    assert workspace.jobs.find(wait_for, file="a").state == "cancelled"

    workspace.jobs.submit(wait_for, file="a")
    (workspace.folder / "a").touch()
    reaches("done", wait_for, file="a")
    assert len(runs(workspace, "a")) == 2


def test_a_failure_keeps_its_text(workspace, reaches):
    workspace.jobs.submit(fail, expected=True)
    workspace.jobs.submit(fail, expected=False)

    assert reaches("failed", fail, expected=True).message == "Bus 99 is unknown."
    assert reaches("failed", fail, expected=False).message.startswith(
        "Swingwatch met an unexpected error (KeyError: 'oops')"
    )


def test_a_dead_worker_fails_its_job_and_is_replaced(workspace, until, reaches):
    workspace.jobs.submit(wait_for, file="a")
    psutil.Process(until(lambda: runs(workspace, "a"))[0]).kill()
    assert "worker process stopped" in reaches("failed", wait_for, file="a").message

    (workspace.folder / "a").touch()
    workspace.jobs.submit(wait_for, file="a")
    reaches("done", wait_for, file="a")


@posix_only
def test_workers_give_way_to_the_server(workspace, reaches):
    workspace.jobs.submit(report_niceness)

    assert reaches("done", report_niceness).done == 19


@posix_only
@pytest.mark.parametrize("name", ["SIGINT", "SIGKILL"])
def test_a_stopped_server_leaves_no_worker_and_its_job_resumes(workspace, until, reaches, name):
    script = (
        "import signal, sys, time; signal.signal(signal.SIGINT, signal.default_int_handler);"
        "from tests.workspace.tasks import wait_for; from tsa_engine.workspace import Workspace;"
        "Workspace.open(sys.argv[1]).jobs.submit(wait_for, file='a'); time.sleep(300)"
    )
    command = [sys.executable, "-c", script, workspace.folder]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2], stderr=subprocess.DEVNULL) as server:
        worker = psutil.Process(until(lambda: runs(workspace, "a"))[0])
        server.send_signal(signal.Signals[name])

    def gone():
        try:
            return worker.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    until(gone)
    (workspace.folder / "a").touch()
    workspace.resume_jobs()
    reaches("done", wait_for, file="a")
    assert len(runs(workspace, "a")) == 2
