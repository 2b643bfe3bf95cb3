"""A dashboard server on loopback, and a browser to look at it."""

from __future__ import annotations

import http.client
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import psutil

from benchmarks.clocks import wait_until
from tsa_engine.workspace.warming import PAUSE_S

if TYPE_CHECKING:
    from playwright.sync_api import Browser, Page

API = "/api/grids/ieee39"
PATIENCE_S = 600
_IDLE_PERCENT = 5


class Server:
    """Running once it is made, and stopped with its workers at the end of a `with` block."""

    def __init__(self, workspace: Path, port: int = 0, prepare: bool = False) -> None:
        environment = os.environ | {"TSA_WORKSPACE": str(workspace), "TSA_PREPARE": str(int(prepare))}
        command = [sys.executable, "-c", "import app; app.main()", "--port", str(port)]
        self.process = subprocess.Popen(command, env=environment, stdout=subprocess.PIPE, text=True)
        assert self.process.stdout
        if not (greeting := self.process.stdout.readline()):
            raise RuntimeError("The server did not start.")
        self.address = greeting.split()[-1].rstrip("/")
        self.port = urlsplit(self.address).port or port

    def __enter__(self) -> Server:
        return self

    def __exit__(self, *_error: object) -> None:
        self.stop()

    def stop(self) -> None:
        self.process.terminate()
        self.process.communicate()

    def fetch(self, method: str, path: str, body: bytes | None = None, kind: str = "text/csv") -> bytes:
        with closing(http.client.HTTPConnection("127.0.0.1", self.port, timeout=PATIENCE_S)) as connection:
            connection.request(method, path, body, {"Content-Type": kind})
            reply = connection.getresponse()
            content = reply.read()
        if reply.status >= http.HTTPStatus.BAD_REQUEST:
            raise RuntimeError(f"{method} {path} gave {reply.status}: {content[:200]!r}")
        return content

    def call(self, method: str, path: str, data: Any = None) -> Any:
        """JSON both ways."""
        body = None if data is None else json.dumps(data).encode()
        return json.loads(self.fetch(method, path, body, "application/json"))

    def finish_feed(self) -> None:
        wait_until(lambda: not self.call("GET", f"{API}/verdict")["waiting"], 0.05)

    def settle(self) -> None:
        """Wait until the server's own process has been idle for longer than it pauses before warming up."""
        process = psutil.Process(self.process.pid)
        wait_until(lambda: process.cpu_percent(PAUSE_S + 1) < _IDLE_PERCENT)


@contextmanager
def chromium() -> Iterator[Browser]:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-gpu"])


def new_page(browser: Browser) -> Page:
    page = browser.new_page(viewport={"width": 1366, "height": 768})
    page.set_default_timeout(1000 * PATIENCE_S)
    return page
