"""Large tables going in and out, and how the dashboard answers meanwhile."""

from __future__ import annotations

import json
import statistics
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial

import tsa_engine as tsa
from benchmarks.clocks import Usage, timed, watching
from benchmarks.server import Server, chromium, new_page
from benchmarks.speed.features.bench import SIGN_TARGET_S, Bench, cancel_jobs, finish_jobs
from benchmarks.speed.features.inputs import GRID
from benchmarks.speed.features.pages import SWING
from benchmarks.speed.features.screen import JOB_MS, Screen

BATCHES = f"/_points/{GRID}/batches"
HOURS_A_YEAR = 8784
_ROWS = {"startRow": 0, "endRow": 100, "sortModel": [], "filterModel": {}}


def transfers(bench: Bench) -> None:
    """Through the routes that the Operating points page uses, while another user fetches rows."""
    workspace, grid = bench.workspace(), tsa.load_grid(GRID)
    other = workspace.generate(grid, 1000, bench.seed)
    clicks_s: list[float] = []
    with Server(workspace.folder) as server, ThreadPoolExecutor(1) as user:
        click = partial(server.call, "POST", f"{BATCHES}/{other.id}/rows", _ROWS)

        def transfer(method: str, path: str, body: bytes | None = None) -> tuple[bytes, Usage]:
            def work() -> tuple[bytes, Usage]:
                with watching(server.process.pid) as usage:
                    return server.fetch(method, path, body), usage

            job = user.submit(work)
            while not job.done():
                clicks_s.append(timed(click, time.perf_counter)[1])
                time.sleep(0.1)
            return job.result()

        server.settle()
        click()
        for kind in ("csv", "xlsx"):
            uploads, exports = {}, {}
            for name in ("small", "large"):
                content = bench.inputs(name).table(f"upload {kind}").read_bytes()
                reply, uploads[name] = transfer("POST", f"{BATCHES}?name={name}.{kind}", content)
                cancel_jobs(workspace)
                _, exports[name] = transfer("GET", f"{BATCHES}/{json.loads(reply)['batch']}/results.{kind}")
            bench.report(f"upload {kind}", "Page's route", uploads)
            bench.report(f"export {kind}", "Page's route", exports)
    slowest = {"large": Usage(max(clicks_s), max(clicks_s))}
    bench.report("Slowest fetch of rows meanwhile", "Page's route", slowest, SIGN_TARGET_S)


def year(bench: Bench) -> None:
    workspace, grid, table = bench.workspace(), tsa.load_grid(GRID), bench.year
    if table is None:
        table = bench.scratch / "year.csv"
        tsa.write_table(tsa.scenario_frame(grid, tsa.sample_points(grid, HOURS_A_YEAR, bench.seed)), table)
    with Server(workspace.folder) as server, chromium() as browser:
        screen = Screen(new_page(browser), server)
        screen.page.goto(f"{server.address}/points")
        upload = screen.choose_file("#points-upload", table)
        server.settle()
        with watching(server.process.pid) as whole:
            estimates = screen.time(upload, ".ag-row.sw-estimate", patience_ms=JOB_MS)
            clicks = []
            for _ in range(3):
                clicks.append(screen.open("Fault study", SWING))
                screen.open("Operating points", ".ag-row")
            finish_jobs(workspace)
    size = f"{workspace.batches.of(grid)[0].size:,} rows"
    median = replace(clicks[0], wall_s=statistics.median(click.wall_s for click in clicks))
    bench.report("A year: first estimates", "Page", {"large": estimates}, size=size)
    bench.report("A year: last verdict", "Page", {"large": whole}, 300, 1500, size)
    bench.report("Open Fault study meanwhile", "Page", {"large": median})
