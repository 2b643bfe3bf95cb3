"""What a user does, for the browser tests to share."""

from pathlib import Path

from playwright.sync_api import expect


def upload(page, button, file, content=None):
    """`button` is a locator or a button's name. `file` is a path, or the name to give `content`."""
    with page.expect_file_chooser() as chooser:
        (page.get_by_role("button", name=button) if isinstance(button, str) else button).click()
    given = {"name": file, "mimeType": "application/octet-stream", "buffer": content}
    chooser.value.set_files(Path(file) if content is None else given)


def download(page, button):
    with page.expect_download() as event:
        button.click()
    return event.value


def choose(page, dropdown, text):
    page.click(dropdown)
    page.get_by_role("option", name=text, exact=True).click()


def cell(page, row, column):
    return page.locator(f'.ag-row[row-index="{row}"] [col-id="{column}"]')


def open_page(page, name):
    page.locator("#nav").get_by_role("link", name=name).click()
    expect(page.locator("h1")).to_have_text(name)


def tab_to(page, target, key="Tab", most=60):
    """Press `key` until `target` has the focus, which must then show."""
    expect(target).to_be_visible()
    for _ in range(most):
        if target.evaluate("target => target === document.activeElement"):
            expect(target).to_have_css("outline-style", "solid")
            expect(target).to_have_css("outline-width", "2px")
            return
        page.keyboard.press(key)
    raise AssertionError(f"{most} presses of {key} did not reach {target}")
