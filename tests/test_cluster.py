"""A real scheduler and two workers on loopback give the results of a local run."""

import json
import os
import socket
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pandas as pd
import pytest

import tsa_engine as tsa
from tsa_engine.cli import main
from tsa_engine.datasets.base import Datasets, feature_set
from tsa_engine.simulation import cluster, slices
from tsa_engine.simulation.runs import Simulation

distributed = pytest.importorskip("distributed")


@pytest.fixture(scope="module")
def machines(tmp_path_factory):
    """The scheduler's address and the workers' processes."""
    folder = tmp_path_factory.mktemp("cluster")
    card = folder / "scheduler.json"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1]), "TSA_THREADS": "1"}
    with ExitStack() as stack:

        def start(*arguments):
            options = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
            command = [sys.executable, "-m", "dask", *arguments, *options, "--scheduler-file", card]
            process = stack.enter_context(
                subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL)
            )
            stack.callback(process.kill)
            return process

        start("scheduler", "--port", "0")
        workers = [start("worker", "--no-nanny", "--nthreads", "1") for _ in range(2)]
        with distributed.Client(scheduler_file=card, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield json.loads(card.read_text())["address"], workers


def process_of(_study, _item):
    time.sleep(0.2)
    return os.getpid()


def test_both_workers_share_the_work(machines, ieee9):
    address, workers = machines
    with tsa.use_scheduler(address):
        processes = set(cluster.spread(process_of, tsa.Study(ieee9), range(12)))
    assert processes == {worker.pid for worker in workers}


@pytest.mark.parametrize("name", ["snapshot", "section"])
def test_a_data_set_is_the_same(machines, ieee9, name, tmp_path):
    study, features = tsa.Study(ieee9), feature_set(name)
    Datasets(study, tmp_path).block(features, 4, 1)  # a stored block among simulated ones
    rows = 520 if name == "section" else 3000
    with tsa.use_scheduler(machines[0]):
        there = Datasets(study, tmp_path).frame(features, rows, 4, balanced=False)
    pd.testing.assert_frame_equal(there, Datasets(study).frame(features, rows, 4, balanced=False))


def test_a_command_simulates_nothing_itself(machines, tmp_path, monkeypatch):
    def table(*options):
        assert main(["cct", "--grid", "ieee9", "--out", str(tmp_path / "cct.csv"), *options]) == 0
        return (tmp_path / "cct.csv").read_text()

    here = table()
    monkeypatch.delattr(Simulation, "advance")
    assert table("--scheduler", machines[0]) == here


def test_verdicts_are_the_same_when_a_worker_is_killed(machines, ieee9, monkeypatch):
    address, workers = machines
    monkeypatch.setattr(slices, "_RUNS_A_CHUNK", 240)  # ten parts, so that the worker holds some
    study, table = tsa.Study(ieee9), tsa.scenario_frame(ieee9, tsa.sample_points(ieee9, 400, seed=8))
    scenarios = tsa.scenarios_from_frame(ieee9, table)

    with tsa.use_scheduler(address):
        there = tsa.assess_scenarios(study, scenarios, lambda _rows: workers[0].kill())

    assert workers[0].wait() != 0
    pd.testing.assert_frame_equal(there, tsa.assess_scenarios(study, scenarios), check_exact=True)


def test_an_address_where_no_scheduler_answers_is_a_plain_error(monkeypatch):
    monkeypatch.setattr(cluster, "PATIENCE_S", 0.2)
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{held.getsockname()[1]}"
        with pytest.raises(tsa.InputError, match="No dask scheduler answers"), tsa.use_scheduler(address):
            pass
