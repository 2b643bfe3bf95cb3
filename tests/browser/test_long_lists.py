"""On a list that takes seconds, results stream in, and nothing is secure before the last of them."""

from dataclasses import replace

import pytest
from playwright.sync_api import expect

from tsa_engine import Study
from tsa_engine.workspace import Workspace
from tsa_engine.workspace.edits import edit_point

NOTE_BANNERS = """window.banners = [];
new MutationObserver(() => {
  const text = document.querySelector(".sw-banner")?.textContent;
  if (text && text !== banners.at(-1)) banners.push(text);
}).observe(document, { subtree: true, childList: true, characterData: true });"""


@pytest.fixture
def workspace(workspace_folder):
    """With a fault at six places along each line of ieee39, for this test alone."""

    def lengthened(study):
        faults = [
            replace(c, position=at) for c in study.contingencies[::2] for at in (0.1, 0.3, 0.5, 0.7, 0.8, 0.9)
        ]
        return Study(study.grid, faults, study.settings)

    workspace = Workspace.open(workspace_folder)
    workspace.grids.edit("ieee39", lengthened)
    yield workspace
    workspace.grids.undo("ieee39")


def test_a_secure_point_is_pending_until_every_contingency_is_simulated(page, workspace):
    grid = workspace.study("ieee39").grid
    point = edit_point(grid, workspace.point(grid, "base").points, {"load_scale": 0.7})
    page.add_init_script(NOTE_BANNERS)

    page.goto(f"/?grid=ieee39&point={workspace.draft(grid, point, 'Night').id}")

    expect(page.locator(".sw-banner")).to_contain_text("Stability only, 210 contingencies")
    expect(page.locator("#overview-note")).to_have_text("Click a row to study its fault")
    expect(page.locator("#ranking [aria-rowcount]").first).to_have_attribute("aria-rowcount", "211")
    *early, last = page.evaluate("banners")
    assert early and all(text.startswith("Simulating") and " of 210" in text for text in early)
    assert last.startswith("Secure")
