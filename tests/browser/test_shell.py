import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import urlsplit

import pytest
from playwright.sync_api import expect


def test_every_page_opens_with_no_request_to_another_host(page, server):
    hosts = set()
    page.on("request", lambda request: hosts.add(urlsplit(request.url).netloc))
    page.goto("/?point=base")
    links = page.locator("#nav a")
    expect(page.locator("#ranking .ag-row").first).to_be_visible()
    assert links.count() >= 3
    for link in links.all():
        link.click()
        expect(page.locator("h1")).to_have_text(link.inner_text())
        expect(page.locator(".sw-state.waiting:visible")).to_have_count(0)
    page.goto("/fault")
    expect(page.locator("#fault-curves .modebar-btn").first).to_be_attached()
    assert not re.search("cloud|plotly\\.com", page.inner_html("#fault-curves .modebar"), re.IGNORECASE)
    assert hosts - {""} == {urlsplit(server).netloc}


def test_the_grid_stays_chosen_across_pages_reload_and_the_back_button(page):
    page.goto("/?point=base")
    expect(page.locator("#overview-verdict")).to_contain_text("70 contingencies")
    page.select_option("#grid-choice", "ieee9")
    expect(page.locator("#overview-verdict")).to_contain_text("12 contingencies")
    page.locator("#nav").get_by_text("Fault study").click()
    expect(page).to_have_url(re.compile(r"/fault\?grid=ieee9&point=base$"))
    expect(page.locator("#replay-scrub")).to_be_visible()
    page.reload()
    expect(page.locator("#fault-diagram .bus")).to_have_count(9)
    page.go_back()
    expect(page.locator("#overview-verdict")).to_contain_text("12 contingencies")
    page.go_back()
    expect(page.locator("#overview-verdict")).to_contain_text("70 contingencies")
    expect(page.locator("#grid-choice")).to_have_value("ieee39")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("/?grid=<b>x</b>", "There is no grid “<b>x</b>”"),
        ("/fault?point=999-1", "Unknown operating point"),
        ("/nowhere", "No such page"),
    ],
)
def test_an_unknown_address_gets_a_message_and_no_verdict(page, address, message):
    page.goto(address)
    expect(page.get_by_role("alert")).to_contain_text(message)
    expect(page.locator(".sw-verdict")).to_have_count(0)
    page.get_by_role("alert").get_by_role("link").click()
    expect(page.locator(".sw-verdict.large")).to_be_visible()


def test_the_theme_is_remembered(page):
    page.goto("/nowhere")
    page.click("#theme-switch")
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")
    expect(page.get_by_role("alert")).to_be_visible()
    page.reload()
    expect(page.locator("html")).to_have_attribute("data-bs-theme", "dark")


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Host": "localhost:8050", "Origin": "http://localhost:8050"}, 200),
        ({"Host": "[::1]:8050"}, 200),
        ({"Host": "other.example"}, 403),
        ({"Host": "localhost.other.example"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
    ],
)
def test_a_foreign_host_or_origin_is_refused(page, headers, status):
    assert page.request.get("/_dash-layout", headers=headers).status == status


def test_a_taken_port_gets_a_plain_message(server):
    port = str(urlsplit(server).port)
    command = [sys.executable, "-c", "import app; app.main()", "--port", port]
    second = subprocess.run(
        command, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=60
    )
    assert second.returncode == 1
    assert second.stderr.startswith(f"Port {port} is in use")
