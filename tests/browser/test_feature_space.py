import re

import pytest
from playwright.sync_api import expect


@pytest.fixture(scope="module")
def server(serve, explained_workspace):
    yield from serve(explained_workspace.folder)


def lasso_left_half(page):
    box = page.locator("#features-map .nsewdrag").bounding_box()
    corners = [(0.01, 0.1), (0.5, 0.1), (0.5, 0.99), (0.01, 0.99)]
    for corner, (x, y) in enumerate(corners):
        page.mouse.move(box["x"] + x * box["width"], box["y"] + y * box["height"], steps=2)
        if corner == 0:
            page.mouse.down()
    page.mouse.up()


def test_a_map_draws_itself_and_its_cases_are_listed_and_opened(page):
    page.goto("/features?grid=ieee9&source=catboost&count=200")
    expect(page.locator("#features-layers img")).to_have_count(2)
    expect(page.locator("#features-placed")).to_contain_text("Base case")
    expect(page.locator("#features-map .annotation")).to_have_count(1)
    page.fill("#features-form input", "300")
    expect(page.locator("#features-placed")).to_contain_text("300 ms")

    lasso_left_half(page)
    expect(page.locator(".sw-apart")).to_contain_text("What sets them apart")
    tally = page.locator("#features-lasso > p").inner_text()
    page.get_by_role("link", name="Margin", exact=True).click()
    expect(page.locator("#features-map")).to_contain_text("Simulated margin")
    expect(page.locator("#features-lasso > p")).to_have_text(tally)

    first = page.locator("#features-lasso .ag-row[row-index='0'] .ag-cell")
    label = first.nth(1).inner_text()
    first.first.click()
    expect(page).to_have_url(re.compile(r"/fault\?.*point=edit-.*clearing_ms=\d+"))
    expect(page.locator("#fault-outcome .sw-verdict.large").first).to_have_text(label)

    page.go_back()
    expect(page.locator("#features-map .annotation")).to_have_count(1)
    page.locator("#features-opens").get_by_text("Explain").click()
    page.locator("#features-map .scatterlayer .point").first.click(force=True)
    expect(page).to_have_url(re.compile(r"/explain\?.*point=edit-.*position="))


def test_a_bad_address_and_a_missing_history_are_designed_states(page):
    page.goto("/features?grid=ieee9&count=lots")
    expect(page.get_by_role("alert")).to_contain_text("must be a number")
    page.goto("/features?grid=ieee9&source=history")
    expect(page.locator("#features-cover")).to_contain_text("No history yet")


def test_drawing_is_cancelled_and_taken_up_again(page):
    page.goto("/features?grid=ieee9&count=20000")
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#features-cover")).to_contain_text("Cancelled")
    page.get_by_role("button", name="Draw again").click()
    page.get_by_role("button", name="Cancel").click()
    expect(page.locator("#features-cover")).to_contain_text("The map is not drawn")
