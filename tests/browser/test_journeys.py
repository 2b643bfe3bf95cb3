"""The product as its three users meet it, by keyboard, and as axe-core judges it.

They share a file so that they share a worker, a server and a workspace with tiny models.
"""

import re
from io import BytesIO
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect

from tests.browser.actions import cell, choose, download, open_page, tab_to, upload
from tsa_engine import History
from tsa_engine.simulation.study import Settings, Study
from tsa_engine.training import image_cnn, margin, section_encoder, two_stage
from tsa_engine.workspace import Workspace, preparation
from tsa_engine.workspace.demo import build_demo, confirm_demo
from tsa_engine.workspace.examples import example_section

GRIDS = Path(__file__).parents[1] / "grids"
WCAG = {"runOnly": ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa"], "resultTypes": ["violations"]}
COLOURS = WCAG | {"runOnly": ["color-contrast", "link-in-text-block"]}  # a theme changes nothing else


def prepare(workspace, grid_name, *more_models):
    study = workspace.study(grid_name)
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(margin.PLANS, "quick", margin.Plan(256, 60, 3))
        patch.setitem(two_stage.PLANS, "quick", two_stage.Plan(3000, 8000, 1000, 300, 200, 10, 20))
        patch.setitem(image_cnn.PLANS, "quick", image_cnn.Plan(3000, 300, 100, 32, 5, 20))
        patch.setitem(section_encoder.SECTIONS, "quick", 256)
        patch.setitem(
            section_encoder.NETWORKS, "quick", {"hidden": (16,), "steps": 300, "pretrain_steps": 10}
        )
        for name in ("margin", "section-encoder", *more_models):
            preparation.train(workspace, study, name)
        preparation.train(workspace, study, "stability-map", share=0.2)
    history = History(study, workspace)
    build_demo(history, 4)
    confirm_demo(history)


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    """ieee9, with protection slow enough for its demo days to have alarms."""
    workspace = Workspace.open(tmp_path_factory.mktemp("journeys"))
    workspace.grids.edit("ieee9", lambda study: Study(study.grid, settings=Settings(clearing_s=0.165)))
    prepare(workspace, "ieee9", "two-stage", "image-cnn")
    return workspace


@pytest.fixture(scope="module")
def server(serve, workspace):
    yield from serve(workspace.folder)


def raise_alarm(page, workspace, grid_name):
    """Hold the replay at a section in trouble, and open the Overview."""
    history = History(workspace.study(grid_name), workspace)
    batch, row = history.section(example_section(history))
    held = {"history": "demo", "playing": False, "time": f"{pd.Timestamp(batch.time(row)).isoformat()}Z"}
    assert page.request.patch(f"/api/grids/{grid_name}/replay", data=held).ok
    page.goto(f"/?grid={grid_name}&point=replay")
    expect(page.locator("#live-bell")).to_contain_text("Replay alarm: Insecure")
    # Until it is redrawn, the ranking is that of the section where an earlier test left the replay.
    expect(page.locator("#live-ranked")).to_contain_text(str(pd.Timestamp(batch.time(row))))


def see_an_alarm_through(page):
    worst = page.locator("#live-ranking tbody tr").first
    expect(worst).to_contain_text("Insecure")
    fault = worst.locator("a").text_content()
    worst.click()
    expect(page.locator("#fault-listed")).to_have_value(fault)
    expect(page.locator("#fault-outcome .sw-lead")).to_contain_text("Unstable")

    open_page(page, "Explain")
    expect(page.locator(".sw-banner")).to_contain_text(re.compile(rf"Simulated margin−\d+ ms{fault}"))
    expect(page.locator("#explain-waterfall")).to_contain_text("You can set")
    open_page(page, "Similar sections")
    expect(page.locator("#similar-tickets .sw-ticket").first).to_contain_text("Not secure since")
    expect(page.locator("#similar-far")).to_be_empty()
    open_page(page, "Stability map")
    expect(page.locator("#map-banner")).to_contain_text(re.compile(r"Simulated CCT\d+ msLow"))
    expect(page.locator("#map-figure")).to_contain_text("This point")

    open_page(page, "Overview")
    page.get_by_role("button", name="What to change").click()
    expect(page.locator("#advice")).to_contain_text("Lower unit")
    page.get_by_role("button", name="Open as a what-if").click()
    expect(page.locator("#overview-verdict .sw-lead")).to_have_text("Secure")

    page.get_by_role("link", name="Go live").click()
    page.locator("#live-alarm-line").get_by_role("button", name="Acknowledge").click()
    page.get_by_label("Note").fill("Redispatch ordered")
    page.locator("#live-alarms").get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#live-alarms blockquote")).to_contain_text("Redispatch ordered")
    page.get_by_role("dialog").get_by_label("Close").click()
    page.get_by_role("button", name="Shift report").click()
    report = download(page, page.get_by_role("button", name="Download the report")).path().read_text("utf-8")
    assert fault in report and "Lower unit" in report


def test_the_presenter_is_led_through_every_page(page):
    shown = {
        "Overview": ("#live-bell", "Replay alarm"),
        "Operating points": (".sw-batch", "Sample of 100"),
        "Fault study": ("#fault-outcome", "Unstable"),
        "Explain": ("#explain-waterfall", "You can set"),
        "Feature space": ("#features-placed", "Simulated 2025"),
        "Similar sections": ("#similar-tickets", "Not secure since"),
        "Stability map": ("#map-figure", "This point"),
        "Models": (".sw-scores", "XGBoost"),
        "Grids": (".sw-report", "Built in"),
    }
    page.goto("/grids?grid=ieee9")
    expect(page.locator("#nav a")).to_have_text(list(shown))
    page.get_by_role("button", name="Tour").click()
    for step, (name, (selector, words)) in enumerate(shown.items(), 1):
        expect(page.locator("h1")).to_have_text(name)
        expect(page).to_have_title(re.compile(f"{name} · Swingwatch$"))
        if name == "Explain":
            page.reload()
        expect(page.locator("#tour")).to_contain_text(f"Tour, {step} of 9{name}")
        expect(page.locator(selector)).to_contain_text(words)
        above, bar = page.locator("#page").bounding_box(), page.locator("#tour").bounding_box()
        assert above["y"] + above["height"] <= bar["y"]
        if step % 2:
            page.click("#tour-next")
        else:
            page.keyboard.press("ArrowRight")
    expect(page.locator("#tour")).to_be_hidden()


def test_the_tour_copes_with_no_models_and_goes_back_and_ends_by_key(page):
    page.goto("/grids?grid=ieee39")
    page.get_by_role("button", name="Tour").click()
    expect(page.locator("#tour-next")).to_be_focused()
    for name in ("Operating points", "Fault study", "Explain"):
        page.keyboard.press("PageDown")
        expect(page.locator("#tour-title")).to_have_text(name)
    expect(page.locator("#tour-wait")).to_contain_text("not trained yet")
    expect(page.locator("#explain-case")).to_contain_text("not ready yet")
    page.keyboard.press("ArrowLeft")
    expect(page.locator("#fault-outcome")).to_contain_text("Insecure")
    page.keyboard.press("Escape")
    expect(page.locator("#tour")).to_be_hidden()
    expect(page.locator("#tour-start")).to_be_focused()


def test_the_dispatcher_sees_an_alarm_through(page, workspace):
    raise_alarm(page, workspace, "ieee9")
    see_an_alarm_through(page)


def test_a_point_with_nothing_close_offers_an_example(page, workspace, ieee9):
    far = workspace.upload(ieee9, b"load_scale,gen_2_p_mw,gen_3_p_mw\n0.4,20,20\n", "far.csv")
    page.goto(f"/similar?grid=ieee9&point={far.id}-1")
    page.get_by_role("button", name="Show an example from the demo").click()
    expect(page.locator("#similar-tickets")).to_contain_text("Not secure since")
    expect(page.locator("#similar-far")).to_be_empty()
    workspace.delete(far)


def messy_workbook(second_output):
    book = openpyxl.Workbook()
    for row in (
        ["Outage plan, week 12"],
        [],
        ["Scenario", "Load Scale", " GEN_2_P_MW ", "Remark"],
        ["Night", 0.8, 110, "quiet"],
        ["Noon", "0.8", second_output],
        [],
        ["Peak", 1, 185, "ask dispatch"],
    ):
        book.active.append(row)
    book.save(content := BytesIO())
    return content.getvalue()


def test_the_analyst_mends_a_table_and_trains_on_labelled_cases(page):
    page.goto("/points?grid=ieee9")
    upload(page, "Upload a scenario table", "plan.xlsx", messy_workbook("see mail"))
    expect(page.locator("#points-notice")).to_contain_text(re.compile("1 of 3 rows.*5.*see mail", re.S))
    upload(page, "Upload a scenario table", "mended.xlsx", messy_workbook(115))
    expect(page.locator(".sw-batch h2")).to_contain_text("mended.xlsx")
    expect(page.locator("#points-job")).to_be_hidden()
    expect(cell(page, 2, "verdict")).to_have_text("Insecure")
    exported = pd.read_excel(download(page, page.get_by_title("Results as xlsx")).path())
    assert exported["verdict"].tolist() == ["secure", "secure", "insecure"]

    cases = pd.DataFrame(np.random.default_rng(0).normal(size=(200, 2)), columns=["angle", "speed"])
    cases["outcome"] = np.where(cases.angle + cases.speed > 0, "unstable", "stable")
    open_page(page, "Models")
    page.get_by_role("link", name="Your own table").click()
    upload(page, "Upload a labelled table", "cases.csv", cases.to_csv(index=False).encode())
    choose(page, "#own-label", "outcome")
    page.click("#own-train")
    expect(page.locator("#own-scores")).to_contain_text("Logistic regression")


def import_grid(page, network, dynamics):
    page.goto("/grids")
    for button, file in (("Network", network), ("Dynamic data", dynamics)):
        upload(page, button, file)
        expect(page.locator(".sw-add").first).to_contain_text(file.name)
    page.click("#import-start")
    expect(page.locator(".sw-report")).to_contain_text("Flat start: passed")


def test_the_analyst_imports_a_grid_and_sees_an_alarm_through_there(page, workspace):
    import_grid(page, GRIDS / "valley.raw", GRIDS / "valley.dyr")
    page.get_by_role("link", name="Contingencies and settings").click()
    page.get_by_label("Clearing time where a row gives none").fill("385")
    page.get_by_role("button", name="Save settings").click()
    expect(page.locator("#list-notice")).to_contain_text("in force: clearing in 385 ms")
    prepare(workspace, "valley")
    raise_alarm(page, workspace, "valley")
    see_an_alarm_through(page)


def test_the_npcc_grid_is_imported_judged_and_studied(page, shared):
    folder = shared / "outside" / "psse_pairs" / "npcc140_andes"
    import_grid(page, folder / "npcc.raw", folder / "npcc_full.dyr")
    open_page(page, "Fault study")  # which waits for the whole list, and not just its first fault
    expect(page.locator("#fault-outcome")).to_contain_text("Insecure")
    fault = page.locator("#fault-listed").input_value()
    open_page(page, "Overview")
    expect(page.locator("#overview-verdict .sw-why")).to_contain_text(fault)


def test_the_keyboard_alone_will_do(page, workspace):
    raise_alarm(page, workspace, "ieee9")
    keyboard, dialog = page.keyboard, page.get_by_role("dialog")
    assert page.locator("html").get_attribute("lang") == "en"
    tab_to(page, page.get_by_role("link", name="Skip to the page"), most=2)
    expect(page.get_by_role("link", name="Skip to the page")).to_be_in_viewport()
    keyboard.press("Enter")
    expect(page.locator("#page")).to_be_focused()

    for name in ("Feed", "Shift report", "Terms"):
        opener = page.locator(".sw-frame").get_by_role("button", name=name)
        tab_to(page, opener, "Shift+Tab" if name == "Terms" else "Tab")
        keyboard.press("Enter")
        tab_to(page, page.get_by_role("dialog", name=name).get_by_label("Close"), most=2)
        keyboard.press("Escape")
        expect(dialog).to_be_hidden()
        expect(opener).to_be_focused()

    tab_to(page, page.locator("#live-alarm-line button"))
    keyboard.press("Enter")
    tab_to(page, page.locator("#alarm-note"))
    keyboard.type("By keyboard")
    tab_to(page, dialog.get_by_role("button", name="Acknowledge"))
    keyboard.press("Enter")
    expect(dialog.locator("blockquote")).to_contain_text("By keyboard")
    keyboard.press("Escape")
    expect(dialog).to_be_hidden()

    tab_to(page, page.locator("#live-ranking a").first)
    keyboard.press("Enter")
    expect(page.locator("#fault-outcome")).to_contain_text("Cleared in 165 ms")
    tab_to(page, page.get_by_role("slider", name="Clearing time"))
    keyboard.press("ArrowLeft")
    expect(page.locator("#fault-outcome")).to_contain_text("Cleared in 164 ms")

    tab_to(page, page.locator("#nav a").first, "Shift+Tab")
    keyboard.press("Enter")
    expect(cell(page, 1, "contingency")).to_contain_text("Bus")
    fault = cell(page, 1, "contingency").text_content()
    tab_to(page, page.locator('.ag-header-cell[col-id="explain"]'))
    for key in ("ArrowRight", "ArrowDown"):
        keyboard.press(key)
    tab_to(page, cell(page, 1, "contingency"), "ArrowDown", most=2)
    keyboard.press("Enter")
    expect(page.locator("#fault-listed")).to_have_value(fault)


# Each view, what shows that it has been drawn, and the buttons that open its drawers.
VIEWS = [
    ("/?point=replay", "#live-ranking tr", "#live-bell button", "[data-do=feed]", "[data-do=report]"),
    ("/?point=base", "#ranking .ag-row", "#advice-open", "#terms-open"),
    ("/points?", ".sw-batch .ag-row .sw-secure"),
    ("/points?view=edit", "#edit-verdict .sw-verdict"),
    ("/fault?", "#fault-image .hm"),
    ("/fault?recording=new", "#recording-file"),
    ("/explain?", "#explain-dependence .point"),
    ("/explain?kind=fault", "#explain-clearing"),
    ("/features?", "#features-map .annotation"),
    ("/similar?", "#similar-diagram svg", "#ticket-open"),
    ("/similar?view=tickets", ".sw-ticket"),
    ("/similar?view=history", ".sw-history-facts"),
    ("/map?", "#map-diagram svg", "#map-open"),
    ("/models?", ".sw-scores"),
    ("/models?tab=margin", "#margin-scores table"),
    ("/models?tab=tri-ssae", ".sw-model-wait"),
    ("/models?tab=image-cnn", "#cnn-scores table"),
    ("/models?tab=sections", ".sw-section-scores table"),
    ("/models?tab=own-table", "#own-scores > *"),
    ("/grids?", "#base-diagram svg"),
    ("/grids?tab=values", ".sw-values"),
    ("/grids?tab=list", ".sw-list .ag-row"),
    ("/grids?tab=prepare", "#prepare-plan table"),
]


def test_every_view_passes_axe_in_both_themes(page, workspace):
    axe, found = Axe(), []

    def check(place):
        page.wait_for_timeout(120)  # assets/access.js names new widgets within 0.1 s
        for theme, options in (("light", WCAG), ("dark", COLOURS)):
            page.evaluate("theme => { document.documentElement.dataset.bsTheme = theme }", theme)
            for fault in page.evaluate("options => axe.run(options)", options)["violations"]:
                node = fault["nodes"][0]
                found.append(
                    f"{place}, {theme}: {fault['id']}: {node['html'][:160]} {node['failureSummary']}"
                )

    raise_alarm(page, workspace, "ieee9")
    page.get_by_role("button", name="Tour").click()
    expect(page.locator("#tour")).to_be_visible()
    expect(page.locator("#live-bar").get_by_title("Pause")).to_be_visible()
    page.evaluate(axe.axe_script)
    page.add_style_tag(content="* { transition: none !important }")  # or colours are caught halfway
    for address, drawn, *openers in VIEWS:
        page.evaluate("href => dash_clientside.set_props('url', {href})", f"{address}&grid=ieee9")
        expect(page.locator(drawn).first).to_be_visible()
        check(address)
        for opener in openers:
            page.click(opener)
            dialog = page.get_by_role("dialog")
            expect(dialog.get_by_label("Close")).to_be_visible()
            expect(dialog.locator(".waiting:visible")).to_have_count(0)
            check(opener)
            dialog.get_by_label("Close").click()
            expect(dialog).to_be_hidden()
    assert not found, "\n".join(found)
