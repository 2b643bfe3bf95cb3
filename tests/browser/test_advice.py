from playwright.sync_api import expect


def test_advice_respects_a_lock_and_opens_as_a_secure_what_if(page):
    page.goto("/?grid=ieee39&point=base")
    page.get_by_role("button", name="What to change").click()
    advice = page.locator("#advice")
    expect(advice).to_contain_text("raise unit 39")

    page.locator("#advice-locked").get_by_label("39").check()
    expect(advice).not_to_contain_text("unit 39")
    page.locator("#advice-locked").get_by_label("39").uncheck()
    expect(advice).to_contain_text("raise unit 39")
    page.get_by_role("button", name="Open as a what-if").click()

    expect(page.locator(".sw-banner.sw-secure")).to_be_visible()
    expect(advice).to_be_hidden()
    page.get_by_role("button", name="What to change").click()
    expect(advice).to_contain_text("Headroom")
