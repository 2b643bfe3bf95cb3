import shutil

import pytest
from playwright.sync_api import expect

from tsa_engine.training import Trained, two_stage
from tsa_engine.workspace import Workspace


@pytest.fixture(scope="module")
def server(serve, explained_workspace, tmp_path_factory):
    """A copy of the tiny models, with a second and a stale version of the two-stage one."""
    folder = shutil.copytree(explained_workspace.folder, tmp_path_factory.mktemp("models") / "workspace")
    models = Workspace.open(folder).models
    (first,) = models.versions("two-stage", "ieee9")
    again = Trained(models.load(first, two_stage.load), first.features, "A copy", first.scores)
    for fingerprint in (first.fingerprint, "another"):
        models.add("two-stage", again, grid="ieee9", fingerprint=fingerprint, size="quick", seed=1)
    yield from serve(folder)


def test_scores_versions_and_a_cancelled_training(page):
    page.goto("/models?grid=ieee9")
    expect(page.locator(".sw-scores")).to_contain_text("XGBoost")
    expect(page.locator("#two-stage-probabilities")).to_contain_text("Stage two's band")
    panel = page.locator(".sw-training-panel").first
    status = panel.locator("tbody td:first-child")
    expect(status).to_have_text(["Stale", "In use", "Restore"])
    panel.get_by_role("button", name="Restore").click()
    expect(status).to_have_text(["Stale", "Restore", "In use"])

    panel.get_by_label("Seed").fill("-1")
    expect(panel).to_contain_text("The seed must be a whole number")
    panel.get_by_label("Seed").fill("2")
    panel.get_by_role("button", name="Train full").click()
    expect(page.locator("#preparing")).to_contain_text("Training models for ieee9")
    panel.get_by_role("button", name="Cancel").click()
    expect(panel).to_contain_text("Cancelled")
    expect(page.locator("#preparing")).to_be_empty()
    expect(status).to_have_count(3)


def test_the_models_verdict_follows_the_fault(page):
    verdict = page.locator(".sw-model-verdict", has_text="Two-stage")
    for clearing_ms, words in ((20, "Stable"), (450, "Unstable")):
        page.goto(f"/fault?grid=ieee9&bus=7&trip=7-8&clearing_ms={clearing_ms}")
        expect(verdict.locator(".sw-verdict")).to_have_text(words)
        expect(page.locator("#fault-outcome")).to_contain_text(words)


def test_a_grid_without_models_waits(page):
    page.goto("/models?grid=ieee39")
    expect(page.locator(".sw-model-wait")).to_contain_text("not ready yet")
    expect(page.get_by_role("button", name="Prepare the models")).to_be_visible()
