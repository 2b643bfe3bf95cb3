"""Starting the dashboard: for the first time, with nothing stored or compiled, and again."""

from __future__ import annotations

import os
import time
from dataclasses import replace
from pathlib import Path

import psutil

from benchmarks.clocks import Usage, wait_until, watching
from benchmarks.server import Server, chromium, new_page
from benchmarks.speed.features.bench import Bench, finish_jobs
from benchmarks.speed.features.inputs import GRID
from tsa_engine.training import PREPARED
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.preparation import is_prepared

PAGE, VERDICT = "#page h1", "#live-banner .sw-verdict"


def is_ready(folder: Path) -> bool:
    return folder.is_dir() and is_prepared(Workspace.open(folder), Workspace.open(folder).study(GRID))


def first_start(bench: Bench) -> None:
    """Fills `bench.prepared` while a browser shows the replay. Later parts use the cache that it leaves."""
    os.environ["TSA_CACHE"] = os.environ["NUMBA_CACHE_DIR"] = str(bench.scratch / "cache")
    with chromium() as browser:
        page, began_s = new_page(browser), time.perf_counter()
        with Server(bench.prepared, prepare=True) as server, watching(server.process.pid) as usage:

            def report(what: str, target_s: float | None = None) -> None:
                bench.report(
                    f"First start: {what}", "Page", _so_far("first", server, usage, began_s), target_s
                )

            page.goto(server.address)
            page.wait_for_selector(PAGE)
            report("the page")
            page.wait_for_selector(VERDICT)
            report("a verdict", 45)
            workspace = Workspace.open(bench.prepared)
            fingerprint = workspace.study(GRID).fingerprint

            def has_models() -> bool:
                return all(workspace.models.current(name, fingerprint) for name in PREPARED)

            wait_until(workspace.jobs.unfinished, 0.5)
            wait_until(lambda: has_models() or not workspace.jobs.unfinished(), 0.5)
            assert has_models(), "The first start did not make every model."
            report("all five methods", 180)
            finish_jobs(workspace)
            report("the demo's verdicts")


def later_starts(bench: Bench) -> None:
    folder = bench.workspace().folder
    with chromium() as browser:
        page, began_s = new_page(browser), time.perf_counter()
        with Server(folder) as server, watching(server.process.pid) as usage:
            page.goto(server.address)
            page.wait_for_selector(VERDICT)
            bench.report("Later start: a verdict", "Page", _so_far("small", server, usage, began_s), 5)


def _so_far(column: str, server: Server, usage: Usage, began_s: float) -> dict[str, Usage]:
    root = psutil.Process(server.process.pid)
    cpu_s = sum(sum(member.cpu_times()[:4]) for member in (root, *root.children(recursive=True)))
    return {column: replace(usage, wall_s=time.perf_counter() - began_s, cpu_s=cpu_s)}
