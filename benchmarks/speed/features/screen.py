"""Acting on a page, and timing what it shows by the browser's own clock."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

from playwright.sync_api import Page

from benchmarks.clocks import Usage, watching
from benchmarks.server import Server

PROGRESS = ".sw-spinner, .progress, .sw-notice, .sw-busy, button:disabled"
PATIENCE_MS, JOB_MS = 30_000, 300_000
# The clock starts at the first input. An element counts once it is visible in a frame, and new or changed.
_STOPWATCH = """([result, text, progress]) => {
  const visible = (selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility());
  const watch = (selector, words) => {
    const before = new Map(visible(selector).map((e) => [e, e.textContent]));
    return () => visible(selector).some((e) => before.get(e) !== e.textContent && e.textContent.match(words));
  };
  const [isDone, isBusy] = [watch(result, text), watch(progress, "")];
  const times = (window.stopwatch = { armed: performance.now() });
  for (const type of ["click", "input"])
    addEventListener(type, (event) => (times.input ??= event.timeStamp), { capture: true, once: true });
  const look = () => {
    const done = isDone();
    if (done || (!times.sign && isBusy())) times.sign ??= performance.now();
    if (done) times.result = performance.now();
    else if (window.stopwatch === times) requestAnimationFrame(look);
  };
  look();
}"""


@dataclass(frozen=True)
class Screen:
    page: Page
    server: Server

    def time(
        self, act: Callable[[], object], result: str, text: str = "", patience_ms: int = PATIENCE_MS
    ) -> Usage:
        """From `act` until something new matches the selector `result` and the pattern `text`."""
        self.page.evaluate(_STOPWATCH, [result, text, PROGRESS])
        with watching(self.server.process.pid) as usage:
            act()
            self.page.wait_for_function("stopwatch.result", polling=50, timeout=patience_ms)
        times = self.page.evaluate("stopwatch")
        began = times.get("input", times["armed"])
        return replace(usage, wall_s=(times["result"] - began) / 1000, sign_s=(times["sign"] - began) / 1000)

    def click(self, target: str, result: str, text: str = "") -> Usage:
        return self.time(self.page.locator(target).first.click, result, text)

    def open(self, name: str, result: str) -> Usage:
        return self.click(f"#nav a:has-text('{name}')", result)

    def choose_file(self, button: str, path: Path) -> Callable[[], None]:
        """Opens the file dialog, and gives the act of choosing."""
        with self.page.expect_file_chooser() as chooser:
            self.page.locator(button).first.click()
        return lambda: chooser.value.set_files(path)

    def download(self, button: str) -> Usage:
        self.page.evaluate(_STOPWATCH, [PROGRESS, "", PROGRESS])
        self.page.locator(button).first.hover()
        with watching(self.server.process.pid) as usage, self.page.expect_download():
            self.page.locator(button).first.click()
        times = self.page.evaluate("stopwatch")
        return replace(
            usage, sign_s=(times["sign"] - times["input"]) / 1000 if "sign" in times else usage.wall_s
        )

    def rest(self) -> None:
        """Until the page's panels have all been filled."""
        self.page.wait_for_timeout(150)
        self.page.wait_for_function(
            "![...document.querySelectorAll('#page .sw-spinner')].some((e) => e.checkVisibility())",
            polling=100,
            timeout=PATIENCE_MS,
        )
