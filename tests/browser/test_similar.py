from playwright.sync_api import expect

from tests.browser.actions import upload
from tsa_engine import History
from tsa_engine.datasets.base import Datasets
from tsa_engine.training import Request, section_encoder
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.demo import build_demo

MARKUP = '<b id="bold">Ice</b> on line 5-7'


def test_from_the_demo_to_ones_own_history(page, workspace_folder, monkeypatch):
    workspace = Workspace.open(workspace_folder)
    study = workspace.study("ieee9")
    monkeypatch.setitem(section_encoder.SECTIONS, "quick", 256)
    monkeypatch.setitem(
        section_encoder.NETWORKS, "quick", {"hidden": (16,), "steps": 200, "pretrain_steps": 10}
    )
    trained = section_encoder.train(Request(study, "quick", 0, Datasets(study), lambda *_: None, None))
    place = {"grid": "ieee9", "fingerprint": study.fingerprint}
    workspace.models.add("section-encoder", trained, **place, size="quick", seed=0)
    build_demo(History(study, workspace), 7)

    page.goto("/similar?grid=ieee9")
    expect(page.locator(".sw-match")).to_have_count(10)
    expect(page.locator("#similar-title")).to_contain_text("Simulated")
    expect(page.locator("#similar-diagram .unit")).to_have_count(3)
    expect(page.locator("#similar-bars")).to_contain_text("Load 5")

    page.click("#ticket-open")
    page.click("#ticket-save")
    expect(page.locator("#ticket-error")).to_contain_text("empty")
    page.fill("#ticket-risk", MARKUP)
    page.click("#ticket-save")
    expect(page.locator("#similar-tickets")).to_contain_text(MARKUP)

    page.fill("#similar-since", "2030-01-01")
    expect(page.locator("#similar-message")).to_contain_text("No section passes the filters")

    page.click("#similar-views >> text=History")
    upload(
        page,
        "Import sections",
        "sections.csv",
        b"time,load_scale\n2024-03-01 10:00,1\n2024-03-01 10:00,0.5\n",
    )
    expect(page.locator("#similar-notice")).to_contain_text("1 added, 0 already there, 1 refused")
    upload(page, "Import tickets", "tickets.csv", b"time,measures\n2024-03-01 10:20,Lowered unit 2\n")
    expect(page.locator("#similar-notice")).to_contain_text("Tickets: 1 added")
    page.once("dialog", lambda dialog: dialog.accept())
    page.click("#history-remove")
    expect(page.locator("#history-build")).to_have_text("Build the demo")

    page.click("#similar-views >> text=Tickets")
    expect(page.locator(".sw-ticket")).to_have_count(2)
    page.fill("#tickets-words", "ice")
    expect(page.locator(".sw-ticket")).to_have_count(1)
    expect(page.locator(".sw-ticket")).to_contain_text("No section at this time")

    page.click("#similar-views >> text=Matches")
    expect(page.locator(".sw-score")).to_have_text(["100"])
    expect(page.locator("#similar-tickets")).to_contain_text("Lowered unit 2")
    page.click("text=Open in Overview")
    expect(page.locator("#point-name")).to_have_text("2024-03-01 10:00")
    expect(page.locator("#overview-verdict .sw-verdict")).to_be_visible()
