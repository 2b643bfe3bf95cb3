import re

import pytest
from playwright.sync_api import expect


def outcome(page):
    return page.locator("#fault-outcome .sw-lead")


def test_it_opens_on_the_deciding_fault_and_the_outcome_turns_at_the_cct(page):
    page.goto("/fault")
    expect(page.locator("#fault-listed")).to_have_value("Bus 29, open 28-29")
    expect(outcome(page)).to_contain_text("Unstable")
    expect(page.locator("#fault-outcome")).to_contain_text("Unit 38")
    cct_ms = int(re.search(r"CCT (\d+) ms", page.inner_text("#fault-clearing"))[1])

    thumb = page.locator("#fault-clearing").get_by_role("slider")
    box = thumb.bounding_box()
    thumb.hover()
    page.mouse.down()
    page.mouse.move(box["x"] - 60, box["y"] + 5, steps=6)
    expect(outcome(page)).to_contain_text("in step")  # before the button is let go
    page.mouse.up()

    page.locator("#fault-clearing input[type=number]").fill(str(cct_ms))
    expect(outcome(page)).to_contain_text(f"Cleared in {cct_ms} ms: in step")
    thumb.press("ArrowRight")
    expect(outcome(page)).to_contain_text(f"Cleared in {cct_ms + 1} ms: out of step")
    page.reload()
    expect(outcome(page)).to_contain_text(f"Cleared in {cct_ms + 1} ms: out of step")


def test_a_growing_swing_opens_at_twenty_seconds_and_is_never_called_secure(page):
    page.goto("/fault?bus=2&trip=1-2")
    expect(outcome(page)).to_contain_text(re.compile(r"out of step after (8|9)\.\d s"))
    page.locator("#fault-span").get_by_text("5 s").click()
    expect(outcome(page)).to_contain_text("in step for the 5 s simulated")
    expect(page.locator("#fault-outcome")).to_contain_text("InsecureGrowing swing")


def test_any_bus_line_and_position_can_be_chosen_and_undone(page):
    page.goto("/fault")
    chosen = page.locator("#fault-listed option:checked")

    def settles_on(name):
        expect(chosen).to_have_text(name)
        expect(outcome(page)).to_be_visible()

    settles_on("Bus 29, open 28-29")
    page.select_option("#fault-listed", "Bus 16, open 16-19")
    expect(page.locator("#fault-line")).to_have_value("16-19")
    expect(page.locator("#fault-outcome")).to_contain_text(re.compile(r"Cut off[1-9]\d+ MW"))
    page.select_option("#fault-line", "16-17")
    settles_on("Bus 16, open 16-17")
    page.fill("#fault-position", "30")
    page.press("#fault-position", "Enter")
    settles_on("Line 16-17 at 30%")
    expect(page).to_have_url(re.compile("bus=16&trip=16-17&position=0.3$"))
    page.select_option("#fault-line", label="None")
    settles_on("Bus 16, no line opens")
    page.select_option("#fault-bus", "4")
    settles_on("Bus 4, no line opens")
    page.go_back()
    settles_on("Bus 16, no line opens")
    page.go_back()
    settles_on("Line 16-17 at 30%")


def test_the_replay_plays_pauses_and_scrubs_without_the_server(page):
    page.goto("/fault?bus=29&trip=28-29")
    scrub, diagram = page.locator("#replay-scrub"), page.locator("#fault-diagram")
    expect(page.locator("#fault-curves .scatterlayer .trace").first).to_be_attached()
    expect(diagram.locator(".output").first).to_contain_text("°")
    requests = []
    page.on("request", lambda request: request.method == "POST" and requests.append(request.post_data))

    scrub.fill("0.15")
    expect(diagram.locator(".fault.burning")).to_have_count(1)
    expect(diagram.locator(".opened")).to_have_count(0)
    scrub.fill("1.4")
    expect(diagram.locator(".opened")).to_have_count(1)
    assert int(diagram.locator("[data-unit='8'] .output").text_content().rstrip("°")) > 360

    scrub.fill("0")
    page.click("#replay-play")
    expect(page.locator("#replay-time")).to_contain_text("cleared")
    page.click("#replay-play")
    paused_at = scrub.input_value()
    page.wait_for_timeout(200)
    assert scrub.input_value() == paused_at != "0"
    assert [request for request in requests if "fault-" in request] == []


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("bus=99", "has no bus 99"),
        ("bus=1&trip=1-5", "has no line 1-5"),
        ("trip=1-2&position=3", "between 0 and 1"),
        ("bus=1&clearing_ms=5000", "between 0 and 1000 ms"),
        ("bus=1&span_s=600", "5 or 20 s"),
    ],
)
def test_an_impossible_fault_gets_a_message(page, query, message):
    page.goto(f"/fault?{query}")
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator(".sw-verdict")).to_have_count(0)
