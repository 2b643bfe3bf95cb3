"""Two users and a command on one workspace, and what they see when something fails."""

import subprocess
import sys
from pathlib import Path

import pytest
from playwright.sync_api import expect

from tests.browser.actions import cell, upload
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.database import Database
from tsa_engine.workspace.history import History

PLAN = b"scenario,load_scale\nlight,0.8\nhuge,9\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("failures")


@pytest.fixture(scope="module")
def server(serve, folder):
    yield from serve(folder)


@pytest.fixture
def user(browser, server):
    """A tab whose console may complain."""
    with browser.new_context(base_url=server, viewport={"width": 1366, "height": 768}) as context:
        context.set_default_timeout(90_000)
        yield context.new_page()


def test_two_users_and_a_command_share_a_workspace_and_damage_is_shown(
    page, user, folder, ieee9, monkeypatch
):
    monkeypatch.setenv("TSA_WORKSPACE", str(folder))
    (folder / "past.csv").write_text("time,load_scale\n2024-01-01,0.8\n2024-01-02,0.9\n")
    command = [
        sys.executable,
        "-m",
        "tsa_engine",
        "history",
        "import",
        folder / "past.csv",
        "--grid",
        "ieee9",
    ]
    with subprocess.Popen(command, cwd=Path(__file__).parents[2]) as analyst:
        for tab in (page, user):
            tab.goto("/points?grid=ieee9")
        for tab in (page, user):
            upload(tab, "Upload a scenario table", "plan.csv", PLAN)
        for tab in (page, user):
            expect(cell(tab, 0, "verdict")).to_have_text("Secure")
    page.goto("about:blank")
    workspace = Workspace(folder)
    (batch,) = workspace.batches.of(ieee9)
    assert (analyst.returncode, History(workspace.study("ieee9"), workspace).summary("own").sections) == (
        0,
        2,
    )

    (batch.folder / "points.parquet").write_bytes(b"cut short")
    cell(user, 0, "scenario").click()
    expect(user.get_by_text("“plan.csv” is damaged")).to_be_visible()
    user.goto("/points?grid=ieee9")
    upload(user, "Upload a scenario table", "plan.csv", PLAN)
    expect(user.locator("#points-list input")).not_to_have_value(str(batch.id))
    expect(cell(user, 0, "verdict")).to_have_text("Secure")

    Database(folder).query("ALTER TABLE verdicts RENAME TO elsewhere")
    expect(user.locator("#failure")).to_contain_text("unexpected error")
    expect(user.locator("#points-progress")).to_have_attribute("data-failed", "")
    Database(folder).query("ALTER TABLE elsewhere RENAME TO verdicts")
    expect(user.locator("#failure")).to_be_hidden()
    expect(user.locator("[data-failed]")).to_have_count(0)

    user.context.set_offline(True)
    expect(user.locator("#failure")).to_contain_text("does not answer")
