"""The Python API. Each feature has a process of its own, so that its first use and its memory are its own."""

from __future__ import annotations

import multiprocessing
import os
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import tsa_engine as tsa
from benchmarks.clocks import Usage, timed, watching
from benchmarks.speed.features.bench import Bench, finish_jobs
from benchmarks.speed.features.inputs import GRID, Inputs
from tsa_engine.datasets.base import Datasets
from tsa_engine.datasets.snapshot import FEATURES
from tsa_engine.workspace import Workspace, maps
from tsa_engine.workspace.importing import import_files
from tsa_engine.workspace.judges import judge_of
from tsa_engine.workspace.live.outlook import set_forecast
from tsa_engine.workspace.live.stamped import file_table
from tsa_engine.workspace.preparation import current_model


class Session:
    """The timed calls. They read their files, as the commands do."""

    def __init__(self, folder: Path) -> None:
        self.workspace = Workspace.open(folder)
        self.study = self.workspace.study(GRID)
        self.grid = self.study.grid

    def simulate(self, table: Path, until_s: int) -> None:
        point = tsa.read_scenarios(self.grid, table).point(None)
        tsa.simulate(self.study, tsa.Contingency(16, 16, 17), point, until_s).to_frame()

    def cct(self, faults: Path) -> None:
        tsa.rank_contingencies(tsa.Study(self.grid, tsa.read_contingencies(self.grid, faults)))

    def sample(self, count: int, seed: int) -> None:
        tsa.sample_points(self.grid, count, seed)

    def assess(self, table: Path, fast: bool = False) -> None:
        screen = self._model("tri-ssae") if fast else None
        tsa.assess_scenarios(self.study, tsa.read_scenarios(self.grid, table), screen=screen)

    def dataset(self, count: int, seed: int) -> None:
        Datasets(self.study).frame(FEATURES, count, seed)

    def predict(self, cases: Path) -> None:
        judge_of("two-stage")(self.workspace, self._model("two-stage"), self.study, tsa.read_table(cases))

    def similar(self, table: Path) -> None:
        tsa.find_similar(tsa.History(self.study, self.workspace), tsa.read_scenarios(self.grid, table))

    def level(self, table: Path) -> None:
        found = maps.load_map(self.workspace, maps.ensure_map(self.workspace, self.study, maps.MapChoice()))
        tsa.level_scenarios(self.study, found, tsa.read_scenarios(self.grid, table))

    def advise(self, table: Path) -> None:
        tsa.advise_scenarios(self.study, tsa.read_scenarios(self.grid, table))

    def explain(self, table: Path) -> None:
        points = tsa.read_scenarios(self.grid, table).points
        for row in range(len(points)):
            assert tsa.explain_margin(self._model("margin"), self.study, points[row]).sentences

    def post(self, content: bytes, judge: bool = False) -> None:
        feed = tsa.Feed(self.study, self.workspace)
        receipts = feed.receive(partial(file_table, self.grid, content, "sections"), "Python")
        assert {receipt.status for receipt in receipts} == {"accepted"}, receipts[0]
        while judge and (feed.assess_newest() or feed.catch_up()):
            pass

    def look_ahead(self, content: bytes) -> None:
        set_forecast(tsa.Feed(self.study, self.workspace), content, "forecast.csv")
        finish_jobs(self.workspace)

    def report(self, since: str, until: str) -> None:
        tsa.shift_report(tsa.Feed(self.study, self.workspace), since, until, "demo")

    def import_grid(self, raw: Path, dyr: Path) -> None:
        import_files(raw, dyr, workspace=self.workspace)

    def _model(self, name: str) -> Any:
        return current_model(self.workspace, self.study, name)


# For each feature: the call, and its arguments from the inputs.
CALLS: dict[str, tuple[Callable[..., None], Callable[[Inputs], tuple[Any, ...]]]] = {
    "simulate": (Session.simulate, lambda given: (given.table("simulate"), given.count("simulate"))),
    "cct": (Session.cct, lambda given: (given.faults(),)),
    "sample": (Session.sample, lambda given: (given.count("sample"), given.seed)),
    "assess": (Session.assess, lambda given: (given.table("assess"),)),
    "assess --fast": (Session.assess, lambda given: (given.table("assess --fast"), True)),
    "dataset": (Session.dataset, lambda given: (given.count("dataset"), given.seed)),
    "predict": (Session.predict, lambda given: (given.cases(),)),
    "similar": (Session.similar, lambda given: (given.table("similar"),)),
    "level": (Session.level, lambda given: (given.table("level"),)),
    "advise": (Session.advise, lambda given: (given.table("advise"),)),
    "explain": (Session.explain, lambda given: (given.table("explain"),)),
    "feed post": (Session.post, lambda given: (given.stamped("feed post"),)),
    "feed verdicts": (Session.post, lambda given: (given.stamped("feed verdicts"), True)),
    "look-ahead": (Session.look_ahead, lambda given: (given.stamped("look-ahead"),)),
    "report": (Session.report, Inputs.period),
    "import": (Session.import_grid, Inputs.network),
}


def run(bench: Bench) -> None:
    for feature in filter(bench.wants, CALLS):
        fresh = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        with bench.noting_failure(feature), fresh:
            measure = partial(_measure, fresh, bench.workspace().folder, feature)
            bench.report(feature, "Python", bench.each_round(measure))


def _measure(process: ProcessPoolExecutor, folder: Path, feature: str, given: Inputs) -> Usage:
    call, arguments_of = CALLS[feature]
    pid = process.submit(_process_id).result()
    arguments = arguments_of(given)
    with watching(pid) as usage:
        wall_s = process.submit(_call, folder, call, arguments).result()
    return replace(usage, wall_s=wall_s)


def _process_id() -> int:
    """Asking for it also has the process import this module, before any clock starts."""
    return os.getpid()


def _call(folder: Path, call: Callable[..., None], arguments: tuple[Any, ...]) -> float:
    return timed(lambda: call(Session(folder), *arguments), time.perf_counter)[1]
