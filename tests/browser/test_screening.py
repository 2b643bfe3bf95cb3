import pandas as pd
import pytest
from playwright.sync_api import expect

from tsa_engine.training import Trained, label_curves, tri_ssae
from tsa_engine.workspace import Workspace, preparation
from tsa_engine.workspace.estimates import store_estimates


@pytest.fixture(scope="module")
def workspace(server, workspace_folder):
    return Workspace(workspace_folder)


def store(workspace, name, trained):
    fingerprint = workspace.study("ieee9").fingerprint
    workspace.models.add(name, trained, grid="ieee9", fingerprint=fingerprint, size="quick", seed=0)


def test_estimates_are_marked_until_the_simulator_has_confirmed_them(page, workspace, screened):
    study = workspace.study("ieee9")
    batch = workspace.generate(study.grid, 100, 41)
    store_estimates(study, preparation.current_model(screened, study, tri_ssae.NAME), batch, lambda _: None)
    page.goto(f"/?grid=ieee9&point={batch.id}-1")
    expect(page.locator("#trend")).to_contain_text("Secure, estimate")

    page.goto(f"/points?grid=ieee9&point={batch.id}-1")
    decided_by = page.locator('.ag-row[row-index="0"] [col-id="decided_by"]')
    expect(page.locator("#points-estimates")).to_contain_text("100 rows are model estimates")
    expect(page.locator("#points-progress")).to_contain_text("0 of 100")
    expect(page.locator('[data-verdict="Secure"]')).to_contain_text("estimated")
    expect(decided_by).to_have_text("Model estimate")
    expect(page.locator(".ag-row.sw-estimate").first).to_be_visible()
    page.click("#points-resume")
    expect(page.locator("#points-estimates")).to_be_hidden()
    expect(decided_by).to_have_text("Simulation")
    expect(page.locator(".ag-row.sw-estimate")).to_have_count(0)
    page.goto("about:blank")
    workspace.delete(batch)


def test_the_tab_shows_scores_and_a_comparison(page, workspace, screened):
    study = workspace.study("ieee9")
    scores = screened.models.current(tri_ssae.NAME, study.fingerprint).scores
    store(
        workspace,
        tri_ssae.NAME,
        Trained(preparation.current_model(screened, study, tri_ssae.NAME), [], "", scores),
    )
    page.goto("/models?grid=ieee9&tab=tri-ssae")
    expect(page.locator("#screening-scores")).to_contain_text(f"{scores['cct_error_ms']:.1f} ms")
    expect(page.locator("#curves")).to_contain_text("No comparison for this grid yet")

    page.click("#curves-quick")
    expect(page.locator("#curves-quick")).to_be_disabled()
    rows = [{"model": name, "labels": 50, "accuracy": 0.9, "missed": 0.1} for name in label_curves.CONTENDERS]
    rounds = [{"labels": 50, "round": 1, "count": 400, "purity": 0.95}]
    curves = label_curves.Curves(pd.DataFrame(rows))
    store(workspace, label_curves.NAME, Trained(curves, [], "Made up", {"headline": rows, "rounds": rounds}))
    expect(page.locator("#curves-accuracy .legendtext")).to_have_count(len(rows))
    expect(page.locator("#curves-rounds")).to_contain_text("Purity")
    page.click("#curves-cancel")
    expect(page.locator("#curves-quick")).to_be_enabled()
