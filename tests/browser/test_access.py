import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

PASSWORD = "größer 1"
LIVE_ROUTES = [
    ("GET", "/_live?grid=ieee9"),
    ("POST", "/_live/ieee9/forecast?name=a"),
    ("GET", "/api/grids"),
    *(("GET", f"/api/grids/ieee9/{path}") for path in ("sections", "verdict", "alarms", "report", "feed")),
    *(("POST", f"/api/grids/ieee9/{path}") for path in ("sections", "alarms/1/acknowledge")),
    *(("PATCH", f"/api/grids/ieee9/{path}") for path in ("feed", "replay")),
    *(("DELETE", f"/api/grids/ieee9/{path}") for path in ("feed", "feed/columns", "forecast")),
    ("PUT", "/api/grids/ieee9/forecast"),
]


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("guarded"), SWINGWATCH_PASSWORD=PASSWORD)


def test_the_password_guards_pages_callbacks_and_files(browser, server):
    for credentials in (None, {"username": "a", "password": "wrong"}):
        request = browser.new_context(base_url=server, http_credentials=credentials).request
        for path in ("/", "/_dash-layout", "/assets/theme.css", "/_points/ieee9/template.csv"):
            assert request.get(path).status == 401
        for method, path in LIVE_ROUTES:
            assert request.fetch(path, method=method, data="{}").status == 401, path
        assert request.post("/_dash-update-component").status == 401

    context = browser.new_context(base_url=server, http_credentials={"username": "a", "password": PASSWORD})
    page = context.new_page()
    page.goto("/?grid=ieee9&point=base")
    expect(page.locator("#overview-verdict .sw-verdict")).to_be_visible()
    assert context.request.get("/_dash-layout", headers={"Origin": "http://other.example"}).status == 403
    expect(page.locator("#live-pill")).to_have_text("No live feed")
    for method, path in LIVE_ROUTES:
        foreign = {"Origin": "http://other.example"}
        assert context.request.fetch(path, method=method, data="{}", headers=foreign).status == 403, path
    assert context.request.get("/api/grids/ieee9/verdict").json()["state"] == "no_data"
    context.close()


def test_an_open_address_is_refused_without_a_password():
    command = [sys.executable, "-c", "import app; app.main()", "--host", "0.0.0.0", "--port", "0"]
    environment = os.environ | {"SWINGWATCH_PASSWORD": ""}
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1 and "SWINGWATCH_PASSWORD" in result.stderr
