import pytest
from playwright.sync_api import expect

from tsa_engine.grid.contingencies import Contingency
from tsa_engine.simulation.trajectory import simulate
from tsa_engine.training import image_cnn
from tsa_engine.workspace import Workspace, preparation


@pytest.fixture(scope="module")
def study(workspace_folder, server):
    workspace = Workspace.open(workspace_folder)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(image_cnn.PLANS, "quick", image_cnn.Plan(3000, 300, 100, 32, 10, 150))
        preparation.train(workspace, workspace.study("ieee9"), image_cnn.NAME)
    return workspace.study("ieee9")


def test_a_simulated_fault_has_an_image_and_a_verdict(page, study):
    page.goto("/fault?grid=ieee9&bus=7&trip=5-7&clearing_ms=280")
    expect(page.locator(".sw-model-verdict", has_text="Image CNN")).to_contain_text("Unstable")
    expect(page.locator("#fault-image .hm")).to_have_count(3)
    expect(page.locator("#fault-reduced")).to_contain_text("Component")


def test_a_recording_is_mapped_once_and_judged(page, study, tmp_path):
    frame = simulate(study, Contingency(7, 5, 7, clearing_s=0.28), until_s=0.5).to_frame()
    frame.rename(columns={"vm_1_pu": "North", "vm_2_pu": "v Bus 2"}).to_csv(
        tmp_path / "event.csv", index=False
    )
    page.goto("/fault?grid=ieee9&recording=new")
    with page.expect_file_chooser() as chooser:
        page.get_by_text("Upload a recording").click()
    chooser.value.set_files(tmp_path / "event.csv")
    expect(page.locator("#recording-window")).to_contain_text("lacks 2 of the 15 channels")
    page.locator('[row-id="vm_1_pu"] [col-id="column"]').click()
    page.locator("#recording-map").get_by_role("combobox").click()
    page.get_by_role("listbox", name="Select Field").get_by_text("North").click()
    page.get_by_text("Keep this mapping").click()
    expect(page.locator("#recording-window .sw-verdict")).to_have_text("Unstable")
    page.reload()
    expect(page.locator("#recording-tally")).to_have_text("15 in use")


def test_an_update_runs_as_a_job(page, study):
    page.goto("/models?grid=ieee9&tab=image-cnn")
    page.fill("#online-batch", "10")
    page.click("#online-simulate")
    expect(page.locator("#online-update-status")).to_contain_text("K at least 50")
    for field, value in (("batch", "100"), ("count", "200"), ("floor", "0")):
        page.fill(f"#online-{field}", value)
    page.click("#online-simulate")
    expect(page.locator("#online-update")).to_contain_text("200 simulated cases")
