"""A cashier at the Verify screen."""

import pytest
from playwright.sync_api import expect

from edge_agent import ImageSignature
from tests.helpers.browser import TALL, picture
from tests.helpers.pictures import page as scan
from tests.helpers.support import writer

pytestmark = pytest.mark.xdist_group("page")
OWN, OTHER = writer(1), writer(2)


def decisions(service, customer):
    with service.client("manager") as manager:
        found = manager.get("/v1/customer", params={"customer": customer}).json()
    return [entry["decision"] for entry in found["history"]]


def test_a_scanner_and_the_enter_key_are_enough(visit, till):
    till.enrol(name := "<b>Zoë</b> & co", OWN.genuine[:5])
    cashier = visit("checkout")
    keyboard = cashier.page.keyboard
    cashier.page.reload()
    cashier.sees("Verify")
    keyboard.type("nobody\n")
    cashier.is_told("Nobody is enrolled with this id")
    keyboard.type(f"{name}\n")
    expect(cashier.page.get_by_role("status")).to_have_text("Enrolled")
    expect(cashier.pad).to_contain_text(name)

    for signature, title, way_on in (
        (OTHER.genuine[1], "Not accepted", "Sign again"),
        (OWN.genuine[7], "Accepted", "Next customer"),
    ):
        cashier.sign(signature)
        cashier.wait()
        keyboard.press("Enter")
        cashier.sees(title)
        expect(cashier.page.locator("main")).to_contain_text(name)
        cashier.press(way_on)
    expect(cashier.field("Customer")).to_be_focused()
    expect(cashier.field("Customer")).to_be_empty()

    cashier.button("Lock").focus()
    cashier.wait()
    keyboard.press("Enter")
    cashier.sees("Lock this till?")
    keyboard.press("Enter")
    keyboard.press("Escape")
    cashier.sees("Verify")


@pytest.mark.parametrize("fault", ["stalled", "lost"])
def test_a_retry_gets_the_first_verdict_whatever_touches_the_pad(
    visit, service, proxy, customer, fault
):
    cashier = visit("checkout", url=proxy.url)
    getattr(proxy, fault).add("/v1/verify")
    cashier.pay(customer, OWN.genuine[7])
    if fault == "stalled":
        assert proxy.struck.wait(30)
        cashier.wait(11)
    cashier.is_told("The till did not answer")
    expect(cashier.field("Customer")).not_to_be_editable()

    cashier.front.get_by_role("alert").tap()
    cashier.pad.tap()
    cashier.page.set_viewport_size(TALL)
    cashier.press("Clear")
    cashier.sees("Give up on this signature?")
    proxy.mend()
    cashier.press("Back", "Check")
    cashier.sees("Accepted")
    assert decisions(service, customer) == ["accept"]


def test_a_second_tap_or_enter_presses_nothing(visit, service, held):
    manager = visit("manager")
    page = manager.page
    manager.field("Customer").fill(held)
    manager.sign(OWN.genuine[7])
    manager.wait()
    page.clock.pause_at(page.evaluate("Date.now()") / 1000 + 5)
    for name, title in (
        ("Check", "Please check"),
        ("Compare signatures", f"Is this the signature of {held}?"),
        ("Yes, it is theirs", "Confirmed"),
    ):
        box = manager.button(name).bounding_box()
        place = box["x"] + box["width"] - 20, box["y"] + 20
        page.touchscreen.tap(*place)
        page.touchscreen.tap(*place)  # before the answer
        manager.sees(title)
        page.touchscreen.tap(*place)  # just after it
        page.keyboard.press("Enter")
        manager.finished()
        manager.sees(title)
        manager.wait()
    assert decisions(service, held) == ["review"]


def test_a_picture_is_seen_before_it_is_sent_and_failures_are_plain(visit, till, newcomer):
    till.enrol(newcomer, [ImageSignature(scan(signature)) for signature in OWN.genuine[:5]])
    cashier = visit("checkout")
    cashier.press("Check")
    cashier.is_told("Type or scan the customer")
    cashier.page.keyboard.type(f"{newcomer}\n")
    cashier.pad.tap()
    cashier.press("Check")
    cashier.is_told("not a whole signature")
    cashier.upload({"name": "notes.txt", "mimeType": "text/plain", "buffer": b"milk and eggs"})
    cashier.is_told("That file cannot be read. Use a photo or a scan of the signature.")

    cashier.upload(picture(OWN.genuine[12]))
    expect(cashier.page.locator("figure img")).not_to_have_js_property("naturalWidth", 0)
    cashier.press("Check")
    cashier.sees("Accepted")


def test_only_a_checkouts_token_outlasts_the_tab_and_lock_forgets_it(visit, service, proxy):
    everything = "JSON.stringify([localStorage, sessionStorage])"
    assert visit("manager").page.evaluate("localStorage.length") == 0

    cashier = visit(url=proxy.url)
    cashier.field("Token").fill("wrong ✗")
    cashier.press("Unlock")
    cashier.is_told("That token is not valid")
    cashier.field("Token").fill(service.token("checkout"))
    cashier.press("Unlock")
    cashier.sees("Verify")

    cashier.page.evaluate("sessionStorage.clear()")
    proxy.cut.add("/v1/session")
    cashier.page.reload()
    cashier.sees("Not connected")
    proxy.mend()
    cashier.wait(4)
    cashier.sees("Verify")
    cashier.page.goto(f"{proxy.url}/?customer")
    cashier.sees("Unlock this till")
    cashier.page.goto(proxy.url)
    cashier.press("Lock")
    cashier.sees("Lock this till?")
    cashier.press("Lock")
    cashier.sees("Unlock this till")
    assert cashier.page.evaluate(everything) == "[{},{}]"
