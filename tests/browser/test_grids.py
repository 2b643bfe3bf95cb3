from pathlib import Path

import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.actions import download, upload
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.importing import import_files

RAW, DYR = (Path(__file__).parents[1] / "grids" / f"valley.{suffix}" for suffix in ("raw", "dyr"))


@pytest.fixture
def workspace(workspace_folder):
    """As the server has it, which other modules expect to hold no imported grid."""
    workspace = Workspace.open(workspace_folder)
    yield workspace
    for name in list(workspace.grid_titles())[3:]:
        workspace.grids.delete(name)


def test_an_import_stops_at_what_is_unsupported_until_the_user_accepts(page, workspace):
    page.goto("/grids")
    upload(page, "Network", "Hill top.raw", RAW.read_bytes())
    upload(page, "Dynamic data", "odd.dyr", DYR.read_bytes() + b"204 'MYGOV' 1 0.05 0.5 /\n")
    expect(page.locator("#import-dynamics-name")).to_have_text("odd.dyr")
    page.click("#import-start")
    expect(page.locator(".sw-offer")).to_contain_text("MYGOV")
    assert "hill-top" not in workspace.grid_titles()

    page.get_by_role("button", name="Import with these approximations").click()
    expect(page.locator(".sw-accepted")).to_contain_text("MYGOV")
    expect(page.locator(".sw-report")).to_contain_text("Flat start: passed")
    expect(page.locator("#base-diagram [data-unit]")).to_have_count(3)
    expect(page.locator("#grid-choice")).to_have_value("hill-top")
    assert (
        download(page, page.get_by_role("button", name="Hill top.raw")).path().read_bytes()
        == RAW.read_bytes()
    )

    batch = workspace.generate(workspace.study("hill-top").grid, 1, 0)
    assert "MYGOV" in page.request.get(f"/_points/hill-top/batches/{batch.id}/results.csv").text()

    page.once("dialog", lambda dialog: dialog.accept())
    page.get_by_role("button", name="Delete").click()
    expect(page.locator("#grid-links a")).to_have_count(3)
    expect(page.locator("#grid-choice option:not([disabled])")).to_have_count(3)


def test_a_network_without_a_dyr_file_is_imported_with_the_blank_table_filled_in(page, workspace):
    page.goto("/grids")
    upload(page, "Network", RAW)
    blank = pd.read_excel(download(page, page.get_by_role("button", name="Blank machine table")).path())
    upload(
        page, "Dynamic data", "filled.csv", blank.assign(h_s=4, xd_prime_pu=0.3).to_csv(index=False).encode()
    )
    expect(page.locator("#import-dynamics-name")).to_have_text("filled.csv")
    page.click("#import-start")
    expect(page.locator(".sw-report")).to_contain_text("GENCLS")


def test_a_setting_typed_while_the_list_loads_is_the_one_saved(page, workspace):
    import_files(RAW, DYR, workspace=workspace)
    held = []

    def hold_the_list(route):
        if "list-table.rowData" in route.request.post_data and not held:
            held.append(route)
        else:
            route.continue_()

    page.route("**/_dash-update-component*", hold_the_list)
    with page.expect_request(lambda request: "list-table.rowData" in (request.post_data or "")):
        page.goto("/grids?grid=valley&tab=list")
    page.get_by_label("Clearing time where a row gives none").fill("385")
    held[0].continue_()
    expect(page.locator("#list-title")).to_contain_text("12,")
    page.get_by_role("button", name="Save settings").click()
    expect(page.locator("#list-notice")).to_contain_text("clearing in 385 ms")
    assert workspace.study("valley").settings.clearing_s == 0.385


def test_an_edit_of_the_list_changes_the_verdict(page, workspace):
    import_files(RAW, DYR, workspace=workspace)
    page.goto("/?grid=valley")
    expect(page.locator(".sw-verdict.large").first).to_have_text("Secure")
    page.get_by_role("link", name="Grids").click()
    page.get_by_role("link", name="Contingencies and settings").click()
    title, notice = page.locator("#list-title"), page.locator("#list-notice")
    cell = page.locator('.ag-row[row-id="0"] [col-id="clearing_ms"]')

    def type_in_cell(text):
        cell.click()
        cell.locator("input").fill(text)
        page.keyboard.press("Enter")

    type_in_cell("0.4")
    expect(notice).to_contain_text("from 1 to 1000 ms")
    expect(cell).to_have_text("Default")
    type_in_cell("400")
    expect(title).to_contain_text("12, your own list")

    page.get_by_label("Fault at bus", exact=True).fill("204")
    page.get_by_role("button", name="Add", exact=True).click()
    expect(title).to_contain_text("13,")
    page.locator('.ag-row[row-id="0"] .ag-checkbox-input').click()
    page.get_by_role("button", name="Remove").click()
    expect(title).to_contain_text("12,")
    exported = download(page, page.locator("#list-export")).path().read_bytes()
    page.get_by_role("button", name="Default list").click()
    expect(title).to_contain_text("each end of every line")
    upload(page, "Upload a list", "mine.csv", exported)
    expect(cell).to_have_text("400")

    page.get_by_role("link", name="Overview").click()
    expect(page.locator(".sw-verdict.large").first).to_have_text("Insecure")


def test_an_imported_grids_models_wait_to_be_asked_for(page, workspace):
    import_files(RAW, DYR, workspace=workspace)
    page.goto("/explain?grid=valley")
    page.get_by_role("link", name="Prepare the models").click()
    expect(page.locator("#prepare-total")).to_contain_text("in all")
    page.fill("#prepare-budget", "0.1")
    expect(page.locator("#prepare-plan")).to_contain_text("does not fit the budget")
    assert not [job for job in workspace.jobs.unfinished() if "valley" in job.arguments]

    page.fill("#prepare-budget", "30")
    expect(page.locator("#prepare-plan")).not_to_contain_text("does not fit the budget")
    page.click("#prepare-start")
    expect(page.locator("#prepare-start")).to_be_disabled()
    assert [job for job in workspace.jobs.unfinished() if '"budget_s": 1800.0' in job.arguments]
    page.click("#prepare-cancel")
    expect(page.locator("#prepare-progress")).to_have_text("Cancelled")
