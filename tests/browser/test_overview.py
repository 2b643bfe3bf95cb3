import re
from itertools import combinations

import pytest
from playwright.sync_api import expect

from components.diagram import WeakSpot, diagram
from tsa_engine.assessment.verdicts import assess
from tsa_engine.grid.builtin import BUILT_IN, load_grid
from tsa_engine.grid.contingencies import default_contingencies
from tsa_engine.grid.points import OperatingPoints
from tsa_engine.simulation.study import Study
from tsa_engine.workspace import Workspace

TABLE = b"scenario,load_scale,gen_2_p_mw\nEasy,1,90\nHard,1,190\nTypo,x,90\nHeavy,9,90\n"

# Each label at its widest, and the box of everything that is drawn.
BOXES = """svg => {
  const widest = { reading: "188%", output: "1088 MW" };
  for (const text of svg.querySelectorAll("text"))
    text.textContent = widest[text.getAttribute("class")] ?? parseInt(text.textContent) + "↑";
  const box = (left, top, right, bottom) => ({ left, top, right, bottom });
  const boxOf = (element) => element.getBoundingClientRect().toJSON();
  const shapes = [...svg.querySelectorAll(".bar, .load, circle, .arrow, .spot")].map(boxOf);
  for (const wire of svg.querySelectorAll(".wire")) {
    const corners = [...wire.points].map((corner) => corner.matrixTransform(svg.getScreenCTM()));
    corners.slice(1).forEach((b, index) => {
      const a = corners[index];
      shapes.push(box(Math.min(a.x, b.x), Math.min(a.y, b.y), Math.max(a.x, b.x), Math.max(a.y, b.y)));
    });
  }
  const labels = [...svg.querySelectorAll("text")].map((text) => ({
    ...boxOf(text), name: text.parentNode.querySelector("title").textContent.split(":")[0],
  }));
  return [labels, shapes, boxOf(svg)];
}"""


@pytest.fixture(scope="module")
def batch(server, workspace_folder, ieee9):
    workspace = Workspace.open(workspace_folder)
    batch = workspace.upload(ieee9, TABLE, "four.csv")
    workspace.assess(batch)
    yield batch
    workspace.delete(batch)


def overlap(a, b):
    return (
        a["left"] < b["right"]
        and b["left"] < a["right"]
        and a["top"] < b["bottom"]
        and b["top"] < a["bottom"]
    )


def test_the_verdict_is_the_simulators_and_a_row_opens_its_fault(page, ieee39):
    result = assess(Study(ieee39), OperatingPoints.base(ieee39)).iloc[0]
    page.goto("/?point=base")
    banner = page.locator("#overview-verdict")
    for text in (
        result.verdict.capitalize(),
        result.message,
        f"CCT {1000 * result.cct_s:.0f} ms",
        "Simulation",
    ):
        expect(banner).to_contain_text(text)
    expect(banner).to_contain_text("Stability only, 70 contingencies")
    expect(banner).to_contain_text("Overloads: none")
    first = page.locator("#ranking .ag-row[row-index='0']")
    expect(first).to_contain_text(result.worst_contingency)
    expect(first).to_contain_text("Unit 38")
    page.locator("#ranking").get_by_text("Bus 2, open 1-2").click()
    expect(page.locator("#fault-listed")).to_have_value("Bus 2, open 1-2")


def test_a_click_on_a_line_opens_its_fault(page):
    page.goto("/?point=base")
    half = page.locator("#grid-diagram .branch a[href$='bus=17&trip=16-17'] polyline")
    expect(half).to_be_attached()
    box = half.bounding_box()
    page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    expect(page.locator("#fault-listed")).to_have_value("Bus 17, open 16-17")


@pytest.mark.parametrize("grid", BUILT_IN)
def test_no_label_of_the_diagram_overlaps_anything(page, grid):
    page.goto(f"/?grid={grid}&point=base")
    drawing, network = page.locator("#grid-diagram svg"), load_grid(grid)
    everywhere = [WeakSpot(fault, "marginal", "") for fault in default_contingencies(network)]
    crowded = diagram("crowded", network, OperatingPoints.base(network), str, weak_spots=everywhere)
    drawing.evaluate("(svg, text) => { svg.outerHTML = text }", crowded.children[0].data)
    labels, shapes, frame = drawing.evaluate(BOXES)
    assert len(labels) > 20
    assert [(a["name"], b["name"]) for a, b in combinations(labels, 2) if overlap(a, b)] == []
    assert ", ".join(label["name"] for label in labels if any(overlap(label, s) for s in shapes)) == ""
    assert all(frame["left"] <= label["left"] and label["right"] <= frame["right"] for label in labels)
    assert round(min(label["height"] for label in labels), 2) >= 11
    assert page.locator("#page").evaluate("main => main.scrollHeight <= main.clientHeight")


def test_a_click_on_the_trend_selects_that_point_and_hides_the_old_verdict_meanwhile(page, batch):
    page.goto(f"/?grid=ieee9&point={batch.id}-1")
    verdict = page.locator("#overview-verdict .sw-verdict")
    expect(verdict).to_have_text("Secure")
    expect(page.locator("#trend .scatterlayer .point")).to_have_count(
        5
    )  # the rows, and the selected one's ring
    expect(page.locator("#ranking .ag-row").first).to_be_visible()

    held = []

    def hold_the_verdict(route):
        if "overview-verdict" in route.request.post_data_json["output"]:
            held.append(route)
        else:
            route.continue_()

    page.route(re.compile("_dash-update-component"), hold_the_verdict)
    box = page.locator("#trend .scatterlayer .point").first.bounding_box()  # traces are in order of name
    with page.expect_request(lambda request: "overview-verdict" in (request.post_data or "")):
        page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        expect(page.locator("#trend .hovertext")).to_contain_text("Insecure")
        page.mouse.down()
        page.mouse.up()
    expect(page.locator("#point-name")).to_have_text("Hard")
    expect(page).to_have_url(re.compile(f"point={batch.id}-2$"))
    expect(verdict).to_be_hidden()
    expect(page.locator("#ranking .ag-row:visible")).to_have_count(0)
    held[0].continue_()
    expect(verdict).to_have_text("Insecure")
    expect(verdict).to_be_visible()


@pytest.mark.parametrize(
    ("row", "word", "cause"), [(3, "Invalid", "load_scale"), (4, "No solution", "converge")]
)
def test_a_point_that_cannot_be_simulated_says_why_on_both_pages(page, batch, row, word, cause):
    page.goto(f"/?grid=ieee9&point={batch.id}-{row}")
    expect(page.locator("#overview-verdict .sw-verdict")).to_have_text(word)
    expect(page.locator("#overview-verdict")).to_contain_text(cause)
    expect(page.locator("#overview-ranking")).to_contain_text("No ranking")
    page.locator("#nav").get_by_text("Fault study").click()
    expect(page.get_by_role("alert")).to_contain_text(cause)
