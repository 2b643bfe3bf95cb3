import re

import pytest
from playwright.sync_api import expect

from tsa_engine.workspace import Workspace

JOB_MS = 400_000  # jobs give way to everything else on a busy machine
TABLE = (
    b"scenario,gen_2_p_mw,line_4_5_in_service\n"
    b"Map morning,150,1\nMap noon,170,1\nMap evening,185,1\nMap outage,150,0\nMap typo,x,1\n"
)


@pytest.fixture(scope="module")
def batch(server, workspace_folder, ieee9):
    return Workspace(workspace_folder).upload(ieee9, TABLE, "map day.csv")


def test_a_map_is_built_read_and_extended(page, batch):
    page.goto(f"/map?grid=ieee9&point={batch.id}-3&bus=7")
    expect(page.locator("#map-status")).to_contain_text("Building the map: Bus 7, no line opens")
    lead, figure = page.locator("#map-banner .sw-lead"), page.locator("#map-figure")
    expect(lead).to_have_text("LowThe model's estimate", timeout=JOB_MS)
    expect(page.locator("#map-banner")).to_contain_text(re.compile(r"Simulated CCT1\d\d msLow"))
    expect(figure).to_contain_text(re.compile(r"Medium\d+ to \d+ ms"))
    expect(figure).to_contain_text("The 2 points before")
    expect(page.locator("#map-caption")).to_contain_text("start at this point's values")
    expect(page.locator("#map-watch tbody tr").first).to_have_text(re.compile(r"Unit 2 output185 MW−\d+ MW–"))
    expect(page.locator("#map-diagram .bus[style*=level-]")).to_have_count(9)
    page.get_by_label("Clusters").check()
    expect(figure).to_contain_text("Cluster 1")

    page.click("#map-what-if")
    expect(page.locator("#point-name")).to_contain_text("What-if")
    expect(lead).to_contain_text("Medium")

    page.click("#map-open")
    page.select_option("#map-batch", str(batch.id))
    page.click("#map-add")
    expect(page.locator("#map-change")).to_contain_text("Added 3 from “map day.csv”", timeout=JOB_MS)
    expect(page.locator("#map-change")).to_contain_text("1 with an outage, 1 that cannot be read")
    expect(figure).to_contain_text("Added last")
    page.click("#map-undo")
    expect(page.locator("#map-facts")).to_contain_text("2,000 points")

    page.goto(f"/map?grid=ieee9&point={batch.id}-4&bus=7")
    expect(lead).to_have_text("Outside the mapNo level")
    expect(page.locator("#map-banner")).to_contain_text("line 4-5 out")
    page.goto(f"/map?grid=ieee9&point={batch.id}-5&bus=7")
    expect(lead).to_have_text("InvalidNo level")
    expect(page.locator("#map-buses")).to_contain_text("No fault can be simulated")


def test_a_wrong_address_is_explained(page):
    page.goto("/map?grid=ieee9&bus=99")
    expect(page.locator("#map-status")).to_contain_text("ieee9 has no bus 99")
