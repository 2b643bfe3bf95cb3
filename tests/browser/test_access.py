import os
import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

PASSWORD = "größer 1"


@pytest.fixture(scope="module")
def server(serve, tmp_path_factory):
    yield from serve(tmp_path_factory.mktemp("guarded"), SWINGWATCH_PASSWORD=PASSWORD)


def test_the_password_guards_pages_callbacks_and_files(browser, server):
    for credentials in (None, {"username": "a", "password": "wrong"}):
        request = browser.new_context(base_url=server, http_credentials=credentials).request
        for path in ("/", "/_dash-layout", "/assets/theme.css", "/_points/ieee9/template.csv"):
            assert request.get(path).status == 401
        assert request.post("/_dash-update-component").status == 401

    context = browser.new_context(base_url=server, http_credentials={"username": "a", "password": PASSWORD})
    page = context.new_page()
    page.goto("/?grid=ieee9")
    expect(page.locator("#overview-verdict .sw-verdict")).to_be_visible()
    assert context.request.get("/_dash-layout", headers={"Origin": "http://other.example"}).status == 403
    context.close()


def test_an_open_address_is_refused_without_a_password():
    command = [sys.executable, "-c", "import app; app.main()", "--host", "0.0.0.0", "--port", "0"]
    environment = os.environ | {"SWINGWATCH_PASSWORD": ""}
    result = subprocess.run(
        command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True, timeout=60
    )
    assert result.returncode == 1 and "SWINGWATCH_PASSWORD" in result.stderr
