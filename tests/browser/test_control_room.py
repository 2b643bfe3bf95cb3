"""One shift on one server, in order: the replay, real data, and the server's death."""

import json
import re
import shutil
import subprocess
import time
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from http.client import HTTPConnection
from urllib.parse import urlsplit

import psutil
import pytest
from playwright.sync_api import expect

from tests.test_docs import blocks
from tsa_engine.simulation.study import Settings, Study
from tsa_engine.workspace import Workspace

API = "/api/grids/desk"
BANNER = "#live-banner .sw-verdict"


@pytest.fixture(scope="module")
def workspace(tmp_path_factory):
    return Workspace.open(tmp_path_factory.mktemp("control"))


@pytest.fixture(scope="module")
def server(serve, workspace):
    yield from serve(workspace.folder)


def section(output_mw, offset_s=0):
    return {"time": (datetime.now(UTC) + timedelta(seconds=offset_s)).isoformat(), "gen_2_p_mw": output_mw}


def post(page, output_mw):
    reply = page.request.post(f"{API}/sections", data=section(output_mw))
    assert reply.status == 202
    return reply.json()["sections"][0]["id"]


def until(read):
    deadline_s = time.monotonic() + 90
    while not (value := read()):
        assert time.monotonic() < deadline_s
        time.sleep(0.05)
    return value


def test_a_first_start_shows_a_marked_replay_that_can_be_steered(page):
    page.goto("/")
    bar = page.locator("#live-bar")
    expect(bar).to_contain_text("ReplaySimulated data")
    expect(page.locator("#live-pill")).to_contain_text("Replay")
    bar.get_by_label("Sections").select_option("4")
    expect(page.locator("#live-bell")).to_have_text("Replay alarm: Insecure")
    bar.get_by_title("Pause").click()
    expect(bar.get_by_title("Play")).to_be_visible()
    bar.get_by_label("Seek").press("Home")
    expect(bar).to_contain_text("2025-01-01 00:00")
    expect(page.locator("#live-bell")).to_have_text("No alarms")
    expect(page.locator("#live-ranked")).to_contain_text("2025-01-01 00:00")
    expect(page.locator("#live-diagram .bus")).to_have_count(39)
    assert page.locator("#page").evaluate("main => main.scrollHeight <= main.clientHeight")
    assert page.request.get("/api/grids/ieee39/verdict").json()["state"] == "no_data"


def test_a_shift_on_a_grid_imported_meanwhile(page, workspace, ieee9):
    page.goto("/?grid=ieee39&point=replay")
    expect(page.locator(BANNER)).to_be_visible()
    workspace.grids.add(replace(ieee9, name="desk", approximations=("Unit 3 is netted.",)), {}, {})
    expect(page.locator("#grid-choice option[value=desk]")).to_be_attached()
    frozen_id = post(page, 185)
    expect(page.locator("#live-bell")).to_have_text("Alarm: Insecure on desk")  # over the replay

    page.goto("/")
    expect(page.locator(BANNER)).to_have_text("Insecure")
    expect(page.get_by_role("link", name="Approximated")).to_have_attribute("href", re.compile("^/grids"))
    assert page.request.get(f"{API}/verdict").json()["approximations"] == ["Unit 3 is netted."]
    page.get_by_role("button", name="Freeze").click()
    expect(page).to_have_url(re.compile(f"point={frozen_id}$"))
    page.locator("#nav").get_by_text("Fault study").click()
    expect(page.locator("#fault-listed")).to_have_value("Bus 7, open 5-7")
    name = page.locator("#point-name").inner_text()

    page.locator("#live-bell button").click()
    page.fill("#alarm-note", "<b>Lowering</b> unit 2")
    (workspace.folder / "feeds" / "a.csv").write_text(
        "time,gen_2_p_mw\n{time},{gen_2_p_mw}\n".format(**section(140))
    )
    assert page.request.patch(f"{API}/feed", data={"folder": str(workspace.folder / "feeds")}).ok
    expect(page.locator("#live-pill")).to_have_text("LiveSecure")
    expect(page.locator("#point-name")).to_have_text(name)
    page.get_by_role("button", name="Acknowledge").click()
    expect(page.locator("#live-alarms blockquote")).to_contain_text("<b>Lowering</b> unit 2")
    page.locator("#alarm-drawer .btn-close").click()

    page.locator("#live-pill a").click()
    expect(page.locator(BANNER)).to_have_text("Secure")
    forecast = "time,gen_2_p_mw\n" + "".join(
        "{time},{gen_2_p_mw}\n".format(**section(mw, 20 * mw)) for mw in (140, 185)
    )
    with page.expect_file_chooser() as chooser:
        page.get_by_role("button", name="Look ahead").click()
    chooser.value.set_files({"name": "f.csv", "mimeType": "text/csv", "buffer": forecast.encode()})
    expect(page.locator("#live-outlook")).to_contain_text(re.compile("First insecure at .*Bus 7, open 5-7"))
    expect(page.locator("#live-trend")).to_contain_text("Forecast")

    plot = page.locator("#live-trend .js-plotly-plot")
    box = page.locator("#live-trend .nsewdrag").bounding_box()
    page.mouse.move(box["x"] + 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2, steps=3)
    page.mouse.up()
    expect(page.locator("#live-trend")).to_contain_text("zoom out")
    zoom = plot.evaluate("plot => plot.layout.xaxis.range")
    marginal_id = post(page, 160)
    expect(page.locator(BANNER)).to_have_text("Marginal")
    expect(page.locator("#live-trend .legend")).to_contain_text("Marginal")
    assert plot.evaluate("plot => plot.layout.xaxis.range") == zoom

    page.get_by_role("button", name="Shift report").click()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download the report").click()
    assert "&lt;b&gt;Lowering" in download.value.path().read_text("utf-8")
    page.locator("#report-drawer .btn-close").click()

    expect(page.locator("#live-ranking tbody tr").first).to_contain_text("Marginal")
    page.locator("#live-ranking tbody tr").first.click()
    expect(page).to_have_url(re.compile(f"/fault.*point={marginal_id}&bus=7"))
    page.locator("#nav").get_by_text("Overview").click()
    expect(page.locator("#overview-verdict .sw-verdict")).to_have_text("Marginal")
    workspace.grids.edit("desk", lambda study: Study(study.grid, None, Settings(clearing_s=0.3)))
    expect(page.locator("#overview-verdict .sw-verdict")).to_have_text("Insecure")
    expect(page.locator("#live-pill")).to_have_text("LiveInsecure")


def like(shown, real):
    """Whether an answer has what the manual shows of it."""
    if isinstance(shown, dict):
        return all(key in real and like(value, real[key]) for key, value in shown.items())
    if isinstance(shown, list):
        return len(real) >= len(shown) and all(map(like, shown, real))
    varies = isinstance(shown, float) or re.fullmatch(r"…|2026-.*|1-1", str(shown))
    return bool(varies) or shown == real


@pytest.mark.skipif(not (shutil.which("curl") and shutil.which("sh")), reason="needs curl and a shell")
def test_the_manuals_examples(page, server, tmp_path):
    answers = iter(blocks("http.md", "json"))
    for command in blocks("http.md", "sh"):
        shown = None if "-o " in command else next(answers)
        command = command.replace("http://127.0.0.1:8050", server).replace("sleep 1;", "")
        if "/verdict" in command:
            (alarm,) = until(lambda: page.request.get("/api/grids/ieee9/verdict").json()["alarms"])
        if "/verdict" in command or "/alarms" in command:  # other tests have raised alarms before it
            command = command.replace("alarms/1", f"alarms/{alarm['id']}")
            shown = shown.replace('"id": 1,', f'"id": {alarm["id"]},')
        output = subprocess.check_output(["sh", "-c", command], cwd=tmp_path, timeout=120)
        assert shown is None or like(json.loads(shown), json.loads(output)), output
    assert "Lowering unit 2" in (tmp_path / "shift.html").read_text("utf-8")


def test_the_api_refuses_plainly(page, server):
    url = "/api/grids/ieee9"
    good = section(140) | {"load_scale": 1}
    for method, path, data, status in (
        ("POST", f"{url}/sections", [good, good | {"gen_2_p_mw": "x"}], 207),
        ("POST", f"{url}/sections", b'{"time": ', 422),
        ("POST", f"{url}/sections", b'{"time": 1, "time": 2}', 422),
        ("POST", f"{url}/sections", b'{"\\ud800": 1}', 422),
        ("POST", f"{url}/sections", json.dumps([good] * 10_001).encode(), 422),
        ("POST", f"{url}/sections", b" " * 20_000_001, 413),
        ("POST", "/api/grids/none/sections", good, 404),
        ("POST", f"{url}/alarms/{10**30}/acknowledge", {"note": "x"}, 400),
        ("PATCH", f"{url}/replay", {"speed": "fast"}, 400),
        ("GET", f"{url}/sections?since=yesterday", None, 400),
        ("GET", f"{url}/sections/base", None, 404),
        ("GET", f"{url}/nothing", None, 404),
    ):
        reply = page.request.fetch(path, method=method, data=data)
        assert (reply.status, set(reply.json()) <= {"error", "sections"}) == (status, True), path
    assert page.request.get(f"{url}/verdict").json()["verdict"] == "invalid"
    with closing(HTTPConnection(urlsplit(server).netloc)) as connection:
        for _ in range(5000):
            connection.request("POST", "/api/grids/none/sections")
            if (reply := connection.getresponse()).read() and reply.status == 429:
                break
    assert reply.headers["Retry-After"] == "1"
    assert page.request.post(f"{url}/sections", data=good).status == 202  # another grid's feed goes on


def test_stale_data_a_killed_server_and_its_restart(browser, server, serve, workspace):
    context = browser.new_context(base_url=server)
    context.set_default_timeout(90_000)
    page = context.new_page()
    page.clock.install()
    page.request.patch(f"{API}/feed", data={"stale_s": 1})
    page.goto("/?grid=desk")
    expect(page.locator("#live-doubt")).to_contain_text(re.compile(r"Stale data.*“Insecure”, \d+ s ago"))
    expect(page.locator(BANNER)).to_be_hidden()
    assert page.request.get(f"{API}/verdict").json()["verdict"] is None
    page.request.patch(f"{API}/feed", data={"stale_s": 3600})
    expect(page.locator(BANNER)).to_be_visible()

    port = urlsplit(server).port
    (process,) = (
        child
        for child in psutil.Process().children()
        if child.status() != "zombie" and any(link.laddr.port == port for link in child.net_connections())
    )
    sections = [section(100 + index, index / 1000) for index in range(40)]
    accepted = [row["id"] for row in page.request.post(f"{API}/sections", data=sections).json()["sections"]]
    process.kill()
    until(lambda: process.status() == "zombie")
    page.clock.fast_forward("10:00")  # as when the computer sleeps
    expect(page.locator("#live-doubt")).to_contain_text(re.compile("No contact with the server.*1. min ago"))
    expect(page.locator("#live-pill .sw-verdict")).to_be_hidden()

    for address in serve(workspace.folder):
        page.goto(f"{address}/?grid=desk")
        again = page.request.post(f"{address}{API}/sections", data=sections).json()["sections"]
        assert [(row["status"], row["id"]) for row in again] == [("repeated", id_) for id_ in accepted]
        until(lambda url=f"{address}{API}/verdict": page.request.get(url).json()["waiting"] == 0)
        stored = page.request.get(f"{address}{API}/sections").json()["sections"]
        assert [(row["id"], row["decided_by"]) for row in stored[-40:]] == [
            (i, "simulation") for i in accepted
        ]
        page.locator("#live-bell button").click()
        expect(page.locator("#live-alarms")).to_contain_text("<b>Lowering</b> unit 2")
        context.close()
