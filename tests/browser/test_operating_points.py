import re

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.actions import cell, download, upload
from tsa_engine.formats.tables import MAX_FILE_BYTES
from tsa_engine.workspace import Workspace

UPLOAD = "Upload a scenario table"
PLAN = b"scenario,load_scale,note\nlight,0.8,=1+1\nbroken,oops,b\nhuge,9,c\n<b>usual</b>,1,d\n"


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("points")


@pytest.fixture(scope="module")
def server(serve, folder):
    yield from serve(folder)


def test_a_file_is_assessed_explored_exported_and_deleted(page):
    page.goto("/points?grid=ieee9")
    expect(page.get_by_text("No operating points yet")).to_be_visible()
    upload(page, UPLOAD, "plan.csv", PLAN)
    expect(page.locator(".sw-notice")).to_contain_text(re.compile("1 of 4 rows.*oops", re.S))
    expect(page.locator(".sw-columns summary")).to_contain_text("1 ignored (note)")
    expect(cell(page, 2, "verdict")).to_have_text("No solution")
    expect(cell(page, 2, "verdict").get_by_text("No solution")).to_be_in_viewport(ratio=0.5)
    expect(cell(page, 3, "scenario")).to_have_text("<b>usual</b>")

    page.click('[data-verdict="Invalid"]')
    expect(cell(page, 0, "scenario")).to_have_text("broken")
    page.click("#points-unfilter")
    cell(page, 3, "scenario").click()
    expect(page.locator("#point-name")).to_have_text("<b>usual</b>")
    expect(page.locator(".ag-row.sw-chosen")).to_contain_text("usual")

    exported = pd.read_csv(download(page, page.get_by_title("Results as CSV")).path())
    assert list(exported["verdict"][1:3]) == ["invalid", "no_solution"]
    assert exported["note"][0] == "'=1+1"
    assert download(page, page.get_by_title("Results as xlsx")).suggested_filename == "plan_verdicts.xlsx"

    upload(page, UPLOAD, "plan.csv", PLAN)
    expect(page.locator(".sw-notice")).to_contain_text("already holds")
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#points-delete")
    expect(page.get_by_text("No operating points yet")).to_be_visible()
    expect(page.locator("#point-name")).to_have_text("Base case")


def test_files_that_cannot_be_used_say_why(page, tmp_path):
    page.goto("/points?grid=ieee9")
    upload(page, UPLOAD, "wrong.csv", b"gen_83_p_mw\n100\n")
    expect(page.locator(".sw-notice.error")).to_contain_text("nearest valid name")

    with (tmp_path / "vast.csv").open("wb") as file:
        file.truncate(MAX_FILE_BYTES + 1)
    upload(page, UPLOAD, tmp_path / "vast.csv")
    expect(page.locator(".sw-notice.error")).to_contain_text("the limit is")
    assert (
        pd.read_csv(download(page, page.get_by_title("Template as CSV")).path())["scenario"][0] == "Base case"
    )


def test_a_job_is_cancelled_and_resumed_under_a_steady_table(page, folder, ieee39):
    page.goto("/points")
    page.fill("#points-count", "5000")
    page.click("#points-generate")
    expect(page.locator("#points-worst")).to_be_enabled()
    page.click("#points-cancel")
    expect(page.locator("#points-progress")).to_contain_text("Cancelled")

    page.click('.ag-header-cell[col-id="row"]')
    page.click('.ag-header-cell[col-id="row"]')
    expect(cell(page, 0, "row")).to_have_text("5000")
    cell(page, 0, "row").hover()
    page.mouse.wheel(0, 28 * 150)
    expect(cell(page, 155, "row")).to_have_text("4845")
    before = page.locator("#points-progress .fw-semibold").inner_text()
    page.click("#points-resume")
    expect(page.locator("#points-cancel")).to_be_visible()
    expect(page.locator("#points-progress .fw-semibold")).not_to_have_text(before)
    page.click("#points-cancel")
    expect(page.locator("#points-resume")).to_be_visible()
    expect(cell(page, 155, "row")).to_be_in_viewport()

    page.click("#points-worst")
    page.wait_for_url(re.compile(r"/\?grid=ieee39&point=\d+-\d+"))
    workspace = Workspace(folder)
    point_id = page.url.rpartition("=")[2]
    verdicts = workspace.verdicts(workspace.study("ieee39"), workspace.point(ieee39, point_id).batch_id)
    assert verdicts.set_index("point_id")["verdict"][point_id] == "insecure"


def test_the_verdict_follows_an_edit(page):
    page.goto("/points?grid=ieee9&view=edit")
    load = page.locator('input[name="load_5_p_mw"]')
    expect(load).to_have_attribute("placeholder", re.compile(r"\d"))
    load.fill("9000")
    expect(page.locator("#edit-verdict .sw-verdict")).to_have_text("No solution")
    expect(page.locator("#point-name")).to_have_text("Base case, edited")
    load.fill("1,5")
    expect(page.locator("#edit-verdict")).to_contain_text("Load at bus 5, MW is “1,5”")

    page.click("#points-reset")
    expect(page.locator("#point-name")).to_have_text("Base case")
    expect(load).to_have_value("")
    load.fill("77")
    expect(page.locator("#point-name")).to_have_text("Base case, edited")
    page.fill("#edit-name", "Evening")
    page.click("#edit-keep")
    expect(cell(page, 0, "scenario")).to_have_text("Evening")
