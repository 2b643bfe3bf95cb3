import re

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from tests.browser.actions import choose, upload


@pytest.fixture(scope="module")
def server(serve, explained_workspace):
    yield from serve(explained_workspace.folder)


def upload_frame(page, title, frame):
    upload(page, title, "cases.csv", frame.to_csv(index=False).encode())


def test_from_the_overview_to_a_margin_and_a_fault(page):
    page.goto("/?grid=ieee9&point=base")
    page.locator("#overview-verdict").get_by_role("link", name="Explain").click()
    expect(page.locator("#explain-waterfall")).to_contain_text("You can set")
    expect(page.locator(".sw-banner")).to_contain_text(re.compile(r"Simulated margin\+\d+ ms"))
    expect(page.locator("#explain-diagram .unit[style]").first).to_be_visible()
    expect(page.locator("#explain-dependence")).to_contain_text("Contribution to the margin")

    page.go_back()
    page.locator(".sw-explain-link").first.click()
    expect(page.locator("#explain-waterfall")).to_contain_text("Log-odds of instability")
    page.fill("#explain-clearing", "480")
    expect(page.locator(".sw-banner")).to_contain_text("The simulator saysUnstable")
    page.get_by_role("link", name="See the swing").click()
    expect(page).to_have_url(re.compile(r"/fault\?.*bus=\d.*clearing_ms=480"))
    page.get_by_role("link", name="Explain the model's verdict").click()
    expect(page.locator("#explain-clearing")).to_have_value("480")


def test_a_bad_address_and_a_missing_model_are_designed_states(page):
    page.goto("/explain?grid=ieee9&bus=99")
    expect(page.get_by_role("alert")).to_contain_text("no bus 99")
    page.goto("/explain?grid=ieee39-wind")
    expect(page.locator("#explain-case")).to_contain_text("Margin regressor is not ready yet")


def test_an_own_table_is_trained_predicted_exported_and_explained(page):
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["angle", "speed"])
    frame["index_value"] = frame.angle + frame.speed
    frame["lost"] = (frame.index_value > 0).astype(int)
    page.goto("/models?grid=ieee9&tab=own-table")
    upload_frame(page, "Upload a labelled table", frame)
    choose(page, "#own-label", "lost")
    expect(page.locator("#own-check")).to_contain_text("never guessed")
    expect(page.locator("#own-train")).to_be_disabled()
    choose(page, "#own-unstable", "1")
    expect(page.locator("#own-check")).to_contain_text("gives the label away alone): index_value")
    page.click("#own-train")
    expect(page.locator("#own-scores")).to_contain_text("Logistic regression")

    upload_frame(page, "Upload a table to predict", frame[["angle"]])
    expect(page.locator("#own-predictions")).to_contain_text("lacks 1 of the model's 2 columns: speed")
    upload_frame(
        page, "Upload a table to predict", pd.DataFrame({"speed": [1.5, -1.5], "angle": [1.5, -1.5]})
    )
    with page.expect_download() as download:
        page.locator(".sw-own-tally").get_by_role("button", name="CSV").click()
    assert pd.read_csv(download.value.path()).p_unstable.round().tolist() == [1, 0]
    page.locator(".sw-predictions a").last.click()
    expect(page.locator(".sw-why")).to_contain_text(" stable, mainly because")
    page.fill("#explain-row", "2")
    expect(page.locator(".sw-why")).to_contain_text(" unstable, mainly because")
