"""The control room under load: open browsers, a section a second and a training job; then a killed server.

`python -m benchmarks.speed.control_room [--browsers 20] [--minutes 10]`. Run it on an idle machine: the
times are wall times, and the browsers share it with the server.
"""

from __future__ import annotations

import argparse
import http.client
import json
import tempfile
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from itertools import count, cycle
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from playwright.sync_api import Page

import tsa_engine as tsa
from benchmarks.server import API, Server, chromium, new_page
from benchmarks.tables import print_head, print_row
from tsa_engine.datasets.demo_days import demo_days
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.preparation import train, train_job

# Notes each section's time as it is first drawn: with the verdict, and then with the ranking and the diagram.
RECORDER = """() => {
  window.seen = {};
  for (const selector of ["#live-bar", "#live-ranked"]) {
    const [element, times] = [document.querySelector(selector), (seen[selector] = [])];
    new MutationObserver(() => {
      const stamp = element.textContent.match(/(\\d{4}-\\S+) (\\S+) UTC/);
      const time = stamp && Date.parse(`${stamp[1]}T${stamp[2]}Z`);
      if (time) requestAnimationFrame(() => times.push([time, Date.now()]));
    }).observe(element, { subtree: true, childList: true, characterData: true });
  }
}"""


def post(server: Server, section: dict[str, Any]) -> str:
    return server.call("POST", f"{API}/sections", section)["sections"][0]["status"]


def stored_sections(server: Server) -> list[dict[str, Any]]:
    """Every section, once none is waiting."""
    server.finish_feed()
    sections: list[dict[str, Any]] = []
    since = "2000-01-01"
    while since:
        page = server.call("GET", f"{API}/sections?since={since}")
        sections, since = sections + page["sections"], page["next_since"]
    return sections


def report(what: str, measured: str, target: str = "") -> None:
    print_row(what, measured, target)


def stamp(time_s: float) -> str:
    return datetime.fromtimestamp(time_s, UTC).isoformat().replace("+00:00", "Z")


def cpu_s(processes: list[psutil.Process]) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in processes if process.is_running())


def memory_mb(processes: list[psutil.Process]) -> float:
    """Pages that they share are left out."""
    return sum(process.memory_full_info().uss for process in processes if process.is_running()) / 1e6


def live_heap_mb(page: Page) -> float:
    """What a page's scripts still hold once its garbage is collected, which Chromium is slow to do."""
    session = page.context.new_cdp_session(page)
    session.send("HeapProfiler.collectGarbage")
    return session.send("Runtime.getHeapUsage")["usedSize"] / 1e6


def delays_s(pages: list[Page], selector: str, sent_s: dict[int, float]) -> np.ndarray:
    """From each post to the first frame, in each browser, with that section or a later one."""
    delays = []
    for page in pages:
        seen = np.array([*page.evaluate("s => seen[s]", selector), [np.inf, np.inf]]) / 1000
        delays += [seen[seen[:, 0] >= second, 1].min() - at_s for second, at_s in sent_s.items()]
    return np.array(delays)


def stream(
    server: Server, pages: list[Page], rows: Any, seconds: int, workspace: Workspace, trained: str
) -> None:
    family = psutil.Process().children(recursive=True)
    groups = {
        "server": [psutil.Process(server.process.pid)],
        "browsers": [p for p in family if "chrom" in p.name().lower()],
    }
    heap_before_mb = live_heap_mb(pages[0])
    sent_s: dict[int, float] = {}
    memory: dict[str, list[float]] = {name: [] for name in groups}
    seeds, statuses, training = count(), Counter[str](), 0
    began_cpu_s, first = {name: cpu_s(group) for name, group in groups.items()}, int(time.time()) + 1
    for index, second in enumerate(range(first, first + seconds)):
        time.sleep(max(second - time.time(), 0))
        sent_s[second] = second  # a post that starts late counts against the server
        statuses[post(server, {"time": stamp(second), **next(rows)})] += 1
        if workspace.jobs.unfinished():
            training += 1
        else:
            workspace.jobs.submit(train_job, grid=trained, name="two-stage", size="full", seed=next(seeds))
        if index in (seconds // 5, 3 * seconds // 5, seconds - 1):
            for name, group in groups.items():
                threading.Thread(target=lambda n=name, g=group: memory[n].append(memory_mb(g))).start()
    used = {name: (cpu_s(group) - began_cpu_s[name]) / seconds for name, group in groups.items()}
    time.sleep(8)  # for the last ranking

    verdicts_s, details_s = (delays_s(pages, selector, sent_s) for selector in ("#live-bar", "#live-ranked"))
    report("Verdicts on screen within 1 s of the post", f"{np.mean(verdicts_s <= 1):.1%}", "95%")
    for what, delays in (("the verdict", verdicts_s), ("the ranking and the diagram", details_s)):
        spread = ", ".join(f"{value:.2f}" for value in np.percentile(delays, [50, 95, 100], method="higher"))
        report(f"Delay to {what}: median, 95th percentile, longest", f"{spread} s")
    for name in groups:
        readings = ", ".join(f"{value:,.0f}" for value in memory[name])
        report(f"Memory of the {name} at 20%, 60% and 100% of the run", f"{readings} MB", "Flat")
        report(f"Processor used by the {name}", f"{used[name]:.2f} cores")
    heaps = f"{heap_before_mb:.0f}, {live_heap_mb(pages[0]):.0f} MB"
    report("A page's live JavaScript heap, before and after", heaps, "Flat")
    report("Share of the run with a training job", f"{training / seconds:.0%}")
    judged = {row["time"] for row in stored_sections(server) if row["decided_by"] == "simulation"}
    lost = sum(stamp(second) not in judged for second in sent_s)
    report(
        "Sections posted, accepted, and without a verdict",
        f"{seconds}, {statuses['accepted']}, {lost}",
        "0 without",
    )


def kill_mid_stream(server: Server, rows: Any) -> tuple[list[str], dict[str, Any]]:
    """Posts with no pause, so that the kill is likely to meet one. Gives the accepted times, and that one."""
    accepted, section = [], {}
    threading.Timer(2.5, server.process.kill).start()
    with suppress(OSError, http.client.HTTPException, json.JSONDecodeError):
        while True:
            section = {"time": stamp(time.time()), **next(rows)}
            if post(server, section) == "accepted":
                accepted.append(section["time"])
    server.process.wait()
    return accepted, section


def count_showing(pages: list[Page], selector: str) -> str:
    deadline_s = time.monotonic() + 60
    while (showing := sum(p.is_visible(selector) for p in pages)) < len(
        pages
    ) and time.monotonic() < deadline_s:
        time.sleep(1)
    return f"{showing} of {len(pages)}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--browsers", type=int, default=20)
    parser.add_argument("--minutes", type=float, default=10)
    parser.add_argument("--train", default="ieee39", metavar="GRID", help="whose models the job trains")
    arguments = parser.parse_args()
    grid = tsa.load_grid()
    rows = cycle(tsa.scenario_frame(grid, demo_days(grid, 1, 8)[1]).to_dict("records"))

    print_head("Step", "Measured", "Target")
    with tempfile.TemporaryDirectory() as name, chromium() as browser:
        workspace = Workspace.open(name)
        train(workspace, workspace.study("ieee39"), "two-stage")  # a server in service has loaded one before
        server = Server(Path(name))
        try:
            server.call("PATCH", f"{API}/feed", {"zone": "UTC", "stale_s": 600})
            post(server, {"time": stamp(int(time.time())), **next(rows)})
            pages = [new_page(browser) for _ in range(arguments.browsers)]
            for page in pages:
                page.goto(server.address)
                for selector in ("#live-diagram svg", "#live-trend .point"):
                    page.wait_for_selector(selector, state="attached")
                page.evaluate(RECORDER)
            stream(server, pages, rows, round(60 * arguments.minutes), workspace, arguments.train)
            workspace.jobs.stop_workers()
            for job in workspace.jobs.unfinished():
                workspace.jobs.cancel(job.id)

            before = [row["time"] for row in stored_sections(server)]
            accepted, unanswered = kill_mid_stream(server, rows)
            report("Browsers that say the server is lost", count_showing(pages, "#live-doubt"), "All")
            server = Server(Path(name), server.port)
            post(server, unanswered)
            times = Counter(
                row["time"] for row in stored_sections(server) if row["decided_by"] == "simulation"
            )
            expected = [*before, *accepted, unanswered["time"]]
            once = sum(times[time] == 1 for time in expected)
            stored = tsa.History(workspace.study("ieee39"), workspace).summary("own").sections
            report(
                "After the kill: accepted, there exactly once, in all",
                f"{len(expected)}, {once}, {stored}",
                "Equal",
            )
            report(
                "Browsers that recover with no reload",
                count_showing(pages, "#live-banner .sw-verdict"),
                "All",
            )
        finally:
            workspace.jobs.stop_workers()
            server.stop()


if __name__ == "__main__":
    main()
