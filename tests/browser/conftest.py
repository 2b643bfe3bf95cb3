"""A real server on a free port, and Chromium pages that must keep a clean console and stay on that server."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

PATIENCE_MS = 90_000  # a first simulation compiles
expect.set_options(timeout=PATIENCE_MS)


@pytest.fixture(scope="session")
def workspace_folder(tmp_path_factory):
    return tmp_path_factory.mktemp("workspace")


@pytest.fixture(scope="session")
def serve():
    """For a module that needs a workspace of its own: `yield from serve(folder)` in its `server` fixture."""
    return _serve


@pytest.fixture(scope="session")
def server(workspace_folder):
    """The dashboard's address, without a closing slash."""
    yield from _serve(workspace_folder)


def _serve(workspace_folder, **variables):
    with subprocess.Popen(
        [sys.executable, "-c", "import app; app.main()", "--port", "0"],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"TSA_WORKSPACE": str(workspace_folder), "TSA_PREPARE": "0"} | variables,
        stdout=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            greeting = process.stdout.readline()
            assert greeting.startswith("Swingwatch is at"), "the server did not start"
            yield greeting.split()[-1].rstrip("/")
        finally:
            process.terminate()


@pytest.fixture(scope="session")
def browser():
    chromium = shutil.which("chromium-headless-shell") or shutil.which("chromium")  # the first is lighter
    if chromium is None:
        pytest.skip("Chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def page(browser, server):
    """A 1366x768 tab; `page.goto("/points")` is relative to the server."""
    context = browser.new_context(base_url=server, viewport={"width": 1366, "height": 768})
    context.set_default_timeout(PATIENCE_MS)
    page = context.new_page()
    complaints, requests = [], []
    page.on("console", lambda line: line.type in ("error", "warning") and complaints.append(line.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))
    context.on("request", lambda request: requests.append(request.url))
    yield page
    seen = list(complaints)  # closing aborts the requests under way
    context.close()
    assert seen == []
    assert [url for url in requests if not url.startswith((f"{server}/", "data:", "blob:"))] == []
