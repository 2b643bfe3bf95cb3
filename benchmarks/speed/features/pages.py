"""Every page change and each page's main click, in Chromium.

Each round uploads a table, selects its worst point and takes it through all the pages.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable
from functools import partial
from itertools import product

import tsa_engine as tsa
from benchmarks.clocks import Usage
from benchmarks.server import API, Server, chromium, new_page
from benchmarks.speed.features.bench import SCALES, Bench, cancel_jobs, finish_jobs
from benchmarks.speed.features.inputs import GRID, SIZES, Inputs
from benchmarks.speed.features.screen import JOB_MS, PATIENCE_MS, Screen
from benchmarks.speed.features.starts import VERDICT
from tsa_engine.workspace import Workspace

TARGETS_S = {"Edit a value": 0.3, "Open Overview": 1}
RANKING, SWING = "#ranking .ag-row", "#fault-curves .scatterlayer .trace"
_TABLE = "#points-panel .ag-row"


class Round:
    def __init__(self, screen: Screen, workspace: Workspace, given: Inputs) -> None:
        self.screen, self.page, self.workspace, self.given = screen, screen.page, workspace, given

    def steps(self) -> dict[str, Callable[[], Usage]]:
        """In order: each starts where the last one ended."""
        screen, page = self.screen, self.page
        return {
            "assess": self.upload,
            "Export the verdicts": partial(screen.download, "[title='Results as CSV']"),
            "Open the worst point": partial(screen.click, "#points-worst", RANKING),
            "What to change": self.advise,
            "Open Fault study": partial(screen.open, "Fault study", SWING),
            "Choose a fault": partial(
                screen.time, partial(page.select_option, "#fault-listed", "Bus 16, open 16-17"), SWING
            ),
            "Open Explain": partial(screen.open, "Explain", "#explain-waterfall .main-svg"),
            "Explain a fault": partial(
                screen.click, "#explain-kinds a:has-text('One fault')", "#explain-waterfall", "Log-odds"
            ),
            "Open Feature space": self.feature_space,
            "Colour by margin": partial(
                screen.click, "#features-tools a:text-is('Margin')", "#features-map", "Simulated margin"
            ),
            "Open Similar sections": partial(screen.open, "Similar sections", ".sw-match"),
            "Compare a match": partial(screen.click, ".sw-match >> nth=1", "#similar-title"),
            "Open Stability map": partial(screen.open, "Stability map", "#map-banner .sw-lead"),
            "Show the clusters": self.clusters,
            "Open Models": partial(screen.open, "Models", "#model-tab .sw-scores"),
            "Another model": partial(screen.click, "#model-tabs a >> nth=1", "#model-tab .sw-scores"),
            "Open Overview": partial(screen.open, "Overview", RANKING),
            "Open Operating points": partial(screen.open, "Operating points", _TABLE),
            "Edit a value": self.edit,
            "Open Grids": partial(screen.open, "Grids", "#grid-drawing svg"),
            "import": self.import_grid,
        }

    def last_steps(self) -> dict[str, Callable[[], Usage]]:
        """These follow every round's `steps`, since a feed changes what the other pages show."""
        return {
            "report": self.report,
            "feed post": self.feed,
            "look-ahead": self.look_ahead,
            "sample": self.sample,
        }

    def upload(self) -> Usage:
        path = self.given.path(f"plan-{self.given.seed}.csv")
        tsa.write_table(self.given.frame("assess", outages=False), path)
        self._go(f"/points?grid={GRID}", "#points-upload")
        act = self.screen.choose_file("#points-upload", path)
        judged = "#points-panel:has(#points-job[hidden]):has(#points-worst:enabled):has(.ag-row)"
        usage = self.screen.time(act, judged, path.stem, JOB_MS)
        batch = self.workspace.batches.of(self.given.study.grid)[0]
        assert (self.workspace.results(self.given.study, batch.id)["decided_by"] == "simulation").all()
        return usage

    def clusters(self) -> Usage:
        """The page remembers the choice, so it is taken back for the next round."""
        box = "#map-layers label:has-text('Clusters')"
        usage = self.screen.click(box, "#map-figure", "Cluster 1")
        self.page.click(box)
        return usage

    def advise(self) -> Usage:
        usage = self.screen.click("#advice-open", "#advice .sw-result")
        self.page.click("#advice-drawer .btn-close")
        self.page.wait_for_selector("#advice", state="hidden")
        return usage

    def feature_space(self) -> Usage:
        """The first visit draws the maps."""
        usage = self.screen.time(
            self.page.locator("#nav a:has-text('Feature space')").click,
            "#features-map .annotation",
            patience_ms=JOB_MS,
        )
        finish_jobs(self.workspace)
        return usage

    def edit(self) -> Usage:
        self.page.click("#points-views a:has-text('Edit by hand')")
        self.page.wait_for_selector("#edit-verdict .sw-verdict")
        self.screen.rest()
        typing = partial(self.page.fill, "input[name=load_4_p_mw]", str(400 + self.given.seed % 100))
        return self.screen.time(typing, "#edit-verdict:has(.sw-verdict)")

    def import_grid(self) -> Usage:
        for role, title, path in zip(
            ("network", "dynamics"), ("Network", "Dynamic data"), self.given.network(), strict=True
        ):
            self.screen.choose_file(f"[data-send-to]:has-text('{title}')", path)()
            self.page.wait_for_selector(f"#import-{role}-name:has-text('{path.name}') .bi")
        return self.screen.click("#import-start", ".sw-report", f"ring-{self.given.seed}")

    def report(self) -> Usage:
        self._go(f"/?grid={GRID}&point=replay", VERDICT)
        self.page.get_by_role("button", name="Shift report").click()
        for end, time in zip(("since", "until"), self.given.period(), strict=True):
            self.page.fill(f"#report-{end}", time)
        return self.screen.download("button:has-text('Download the report')")

    def feed(self) -> Usage:
        """From the post until the newest section's verdict is on display."""
        server = self.screen.server
        server.fetch("POST", f"{API}/sections", self.given.stamped("advise"))
        server.finish_feed()
        self._go(f"/?grid={GRID}&point=live", VERDICT)
        self.page.wait_for_timeout(1000)  # the display gives a section's time to the second
        post = partial(server.fetch, "POST", f"{API}/sections", self.given.stamped("feed post"))
        usage = self.screen.time(post, "#live-banner")
        server.finish_feed()
        usage.sign_s = None  # nobody clicked
        return usage

    def look_ahead(self) -> Usage:
        path = self.given.path("forecast.csv")
        path.write_bytes(self.given.stamped("look-ahead"))
        self.screen.server.call("DELETE", f"{API}/forecast")
        self._go(f"/?grid={GRID}&point=live", VERDICT)
        act = self.screen.choose_file("button:has-text('Look ahead')", path)
        return self.screen.time(act, "#live-outlook", "^(?!.*being simulated).*(First|Secure)", JOB_MS)

    def sample(self) -> Usage:
        self._go(f"/points?grid={GRID}", "#points-generate")
        self.page.fill("#points-count", str(self.given.count("sample")))
        self.page.fill("#points-seed", str(self.given.seed))
        usage = self.screen.click("#points-generate", _TABLE, "Sample")
        cancel_jobs(self.workspace)
        return usage

    def _go(self, path: str, ready: str) -> None:
        self.page.goto(self.screen.server.address + path)
        self.page.wait_for_selector(ready)
        self.screen.rest()


def run(bench: Bench) -> None:
    workspace = bench.workspace()
    found: dict[str, dict[str, Usage]] = defaultdict(dict)
    with Server(workspace.folder) as server, chromium() as browser:
        screen = Screen(new_page(browser), server)
        screen.page.set_default_timeout(PATIENCE_MS)
        server.settle()
        for steps, name in product((Round.steps, Round.last_steps), SCALES):
            for step, measure in steps(Round(screen, workspace, bench.inputs(name))).items():
                with bench.noting_failure(step):
                    found[step][name] = measure()
                    screen.rest()
    for step in filter(bench.wants, found):
        size = "" if step in SIZES else f"A batch of {SIZES['assess'][0]}"
        bench.report(step, "Page", found[step], TARGETS_S.get(step), size=size)
