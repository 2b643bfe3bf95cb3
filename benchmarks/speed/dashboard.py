"""The dashboard as a user meets it, in Chromium: first start, warm start, an edit, and a year's upload.

`python -m benchmarks.speed.dashboard [FILE]`. Without a scenario table, it uploads 8,784 sampled points.
Run it on an idle machine: the times are wall times.
"""

from __future__ import annotations

import os
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from playwright.sync_api import Page, expect, sync_playwright

import tsa_engine as tsa
from tsa_engine.training import PREPARED
from tsa_engine.workspace import Workspace

VERDICT = "#live-banner .sw-verdict"


def report(what: str, measured: str, target: str = "") -> None:
    print(f"| {what} | {measured} | {target} |", flush=True)


@contextmanager
def server(folder: Path, prepare: bool) -> Iterator[tuple[str, psutil.Process]]:
    settings = {
        "TSA_WORKSPACE": folder / "workspace",
        "TSA_CACHE": folder / "cache",
        "TSA_PREPARE": int(prepare),
    }
    environment = os.environ | {name: str(value) for name, value in settings.items()}
    environment["NUMBA_CACHE_DIR"] = environment["TSA_CACHE"]  # or a cold start would find compiled kernels
    command = [sys.executable, "-c", "import app; app.main()", "--port", "0"]
    with subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout
            yield process.stdout.readline().split()[-1].rstrip("/"), psutil.Process(process.pid)
        finally:
            process.terminate()


def until_visible_s(page: Page, selector: str, began_s: float) -> float:
    page.wait_for_function("s => document.querySelector(s)?.checkVisibility()", arg=selector, timeout=120_000)
    return time.perf_counter() - began_s


def wait_for(done: Callable[[], bool], page: Page) -> None:
    while not done():
        page.wait_for_timeout(500)


def first_start(page: Page, folder: Path) -> None:
    began_s = time.perf_counter()
    with server(folder, prepare=True) as (address, _):
        page.goto(address)
        report("Cold start to the first verdict", f"{until_visible_s(page, VERDICT, began_s):.0f} s", "45 s")
        workspace = Workspace.open(folder / "workspace")
        fingerprint = workspace.study("ieee39").fingerprint
        wait_for(lambda: all(workspace.models.current(name, fingerprint) for name in PREPARED), page)
        report("Cold start to every quick model", f"{time.perf_counter() - began_s:.0f} s", "180 s")
        page.goto("about:blank")
    for job in workspace.jobs.unfinished():  # the demo history's verdicts
        workspace.jobs.cancel(job.id)


def edits(page: Page, address: str) -> None:
    verdicts_s, rankings_s = [], []
    for load_mw in range(400, 500, 20):
        page.goto(f"{address}/points?view=edit")
        expect(page.locator("#edit-verdict .sw-verdict")).to_be_visible()
        page.wait_for_timeout(500)
        began_s = time.perf_counter()
        page.fill('input[name="load_4_p_mw"]', str(load_mw))
        page.wait_for_function("location.search.includes('edit-')")
        verdicts_s.append(time.perf_counter() - began_s)
        page.wait_for_timeout(500)
        began_s = time.perf_counter()
        page.get_by_role("link", name="Overview").first.click()
        rankings_s.append(until_visible_s(page, "#ranking .ag-row", began_s))
    report("A keystroke to the edited point's verdict", f"{statistics.median(verdicts_s):.2f} s", "0.3 s")
    report("A click on Overview to its full ranking", f"{statistics.median(rankings_s):.2f} s", "1 s")


def upload(page: Page, address: str, process: psutil.Process, folder: Path, table: Path) -> None:
    page.goto(f"{address}/points")
    with page.expect_file_chooser() as chooser:
        page.click("#points-upload")
    began_s = time.perf_counter()
    chooser.value.set_files(table)
    report("Upload to the first estimates", f"{until_visible_s(page, '.ag-row.sw-estimate', began_s):.1f} s")
    jobs, peak_bytes, clicks_s = Workspace.open(folder / "workspace").jobs, 0, []
    while jobs.unfinished():
        family = [process, *process.children(recursive=True)]
        peak_bytes = max(peak_bytes, sum(member.memory_info().rss for member in family))
        if len(clicks_s) < 3:
            clicked_s = time.perf_counter()
            page.get_by_role("link", name="Fault study").first.click()
            clicks_s.append(until_visible_s(page, ".js-plotly-plot .scatterlayer .trace", clicked_s))
            page.go_back()
        page.wait_for_timeout(2000)
    report("Upload to the last simulated verdict", f"{time.perf_counter() - began_s:.0f} s", "300 s")
    report("Peak memory, server and workers", f"{peak_bytes / 1e9:.2f} GB", "1.5 GB")
    report("Opening Fault study meanwhile", f"{statistics.median(clicks_s):.1f} s")


def main(table: str | None = None) -> None:
    print("| Step | Measured | Target |\n|---|---|---|")
    with tempfile.TemporaryDirectory() as name, sync_playwright() as playwright:
        folder, grid = Path(name), tsa.load_grid()
        if table is None:
            table = str(folder / "year.csv")
            tsa.write_table(tsa.scenario_frame(grid, tsa.sample_points(grid, 8784, seed=2027)), table)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1366, "height": 768})
        first_start(page, folder)
        began_s = time.perf_counter()
        with server(folder, prepare=False) as (address, process):
            page.goto(address)
            report(
                "Warm start to the first verdict", f"{until_visible_s(page, VERDICT, began_s):.1f} s", "5 s"
            )
            edits(page, address)
            upload(page, address, process, folder, Path(table))


if __name__ == "__main__":
    main(*sys.argv[1:])
