"""What needs the pages' scripts: Copy, the Back button, and refreshing. One browser serves all of it."""

import pytest
from playwright.sync_api import expect

from tests.console.browsing import chromium
from tests.support.broker import Reply
from tests.support.waiting import eventually


@pytest.fixture(scope="module")
def browser():
    with chromium() as browser:
        yield browser


@pytest.fixture
def page(browser, address):
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"]) as context:
        page = context.new_page()
        page.set_default_timeout(120_000)
        page.clock.install()
        page.goto(address)
        yield page


def test_copy_is_current_back_keeps_the_input_and_a_double_click_submits_once(page):
    page.goto(f"{page.url}/provision?broker=main&offering=postgres-id")
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 60)  # so the pause in typing never ends
    page.locator("#name").fill("orders")
    page.locator("#command button").dispatch_event("click")
    expect(page.locator("#command button")).to_have_text("Copied", timeout=120_000)
    assert page.evaluate("navigator.clipboard.readText()").startswith("osb provision orders ")

    page.get_by_label("Version").fill("16")
    page.get_by_role("link", name="Bindings").dispatch_event("click")
    page.wait_for_url("**/bindings")
    page.go_back()
    assert page.locator("#name").input_value() == "orders"
    # The last input was posted as the page closed, and that request may arrive after Back.
    eventually(lambda: page.get_by_label("Version").input_value() == "16" or not page.reload())

    page.evaluate("window.sent = 0; addEventListener('submit', (event) => (sent++, event.preventDefault()))")
    page.get_by_role("button", name="Provision").dblclick(force=True)
    assert page.evaluate("sent") == 1


def test_an_open_overview_follows_a_broker_and_says_when_it_cannot(page, served, wire, client):
    def shows(selector, text):
        page.evaluate("refresh()")
        assert text in page.locator(selector).inner_text()

    served.broker.always("provision", Reply(503, {"description": "Out of disks"}))
    client.instance("default", "jobs").put({"offering": "queue"})
    served.run(2)
    page.clock.run_for(20_000)
    expect(page.locator("#attention")).to_contain_text("Out of disks", timeout=120_000)
    served.broker.always("provision", None)
    served.run(600)
    shows("#attention", "Nothing needs attention")
    wire.answers = [(403, {"message": "The security token included in the request is expired"})]
    shows("#stale", "This page is out of date. Your AWS credentials have expired")


def test_namespaces_are_listed_only_when_the_field_is_used(page, wire, client):
    client.instance("lab", "jobs").put({"offering": "queue"})
    assert [one for one in wire.requests if "/v1/namespaces?" in one.target] == []
    page.locator("#namespace").focus()
    expect(page.locator("#namespaces option")).to_have_attribute("value", "lab", timeout=120_000)
