"""Reviews, staff's sign-in, and the customer's screen."""

import pytest
from playwright.sync_api import expect

from tests.helpers.support import writer

pytestmark = pytest.mark.xdist_group("page")
OWN, OTHER = writer(1), writer(2)


def test_a_review_outlasts_back_next_and_a_reload(visit, pins, till, held):
    cashier = visit("checkout")
    cashier.pay(held, OWN.genuine[7])
    cashier.press("Compare signatures")
    cashier.sees("A reviewer must sign in")
    cashier.press("Back")
    cashier.sees("Please check")
    cashier.press("Leave for later")
    cashier.page.reload()
    expect(cashier.page.locator("nav .chip")).to_be_visible()

    cashier.press("Reviews")
    cashier.sign_in("Rita", "000000")
    cashier.is_told("Wrong PIN. Tries left:")
    cashier.press(*pins["Rita"], "1", "Delete the last digit", "Sign in")
    cashier.sees("Open reviews")
    cashier.press(held, "Back", held, "No, refuse it")
    cashier.sees("Refused")
    cashier.press("Back to reviews")
    cashier.sees("Open reviews")
    expect(cashier.button(held)).to_have_count(0)

    cashier.press("Customers")
    cashier.sees("A manager must sign in")
    expect(cashier.field("Name").locator("option")).to_have_text(["Max"])
    cashier.press("Back")
    cashier.wait(121)
    cashier.sees("Verify")
    expect(cashier.button("Sign out")).to_have_count(0)


def test_whoever_is_called_over_answers_once_and_is_signed_out(visit, service, proxy, pins, held):
    cashier = visit("checkout", url=proxy.url)
    cashier.pay(held, OWN.genuine[7])
    cashier.press("Compare signatures", "Use a token")
    cashier.field("Token").fill(service.token("checkout"))
    cashier.press("Sign in")
    cashier.is_told("That token does not allow this")
    cashier.field("Token").fill(service.token("manager"))
    cashier.press("Sign in")
    cashier.sees(f"Is this the signature of {held}?")
    expect(cashier.page.locator("figure img").first).not_to_have_js_property("naturalWidth", 0)
    stored = cashier.page.evaluate("JSON.stringify([localStorage, sessionStorage])")
    assert service.token("manager") not in stored

    proxy.lost.add("/v1/reviews/answer")
    cashier.press("No, refuse it")
    cashier.is_told("The till did not answer")
    proxy.mend()
    cashier.press("Yes, it is theirs")
    cashier.sees("Refused")
    expect(cashier.page.locator("main")).to_contain_text("answered already")
    expect(cashier.button("Sign out")).to_have_count(0)


@pytest.fixture
def software(service, newcomer):
    """Calls a route for this test's payment, and gives its state."""
    with service.client("checkout") as client:

        def call(method, path="", **query):
            query = {"id": newcomer} | query
            return client.request(method, f"/v1/payments{path}", params=query).json()["state"]

        yield call


def test_the_software_learns_of_a_payment_after_its_review(visit, pins, software, held):
    screen = visit("screen", name=held)
    expect(screen.page.get_by_role("navigation")).to_have_count(0)
    software("POST", screen=held, customer=held, amount="€12.50")
    screen.sees(f"Payment by {held}")
    expect(screen.page.locator(".amount")).to_have_text("€12.50")
    screen.sign(OTHER.genuine[0])
    screen.press("Pay")
    screen.is_told("Please sign again. Tries left: 2")
    screen.sign(OWN.genuine[7])
    screen.press("Pay")
    screen.sees("One moment")
    screen.page.reload()
    screen.press("Staff")
    screen.sign_in("Rita", pins["Rita"])
    screen.sees(f"Is this the signature of {held}?")
    assert software("GET") == "review"
    screen.press("Yes, it is theirs")
    screen.sees("Thank you")
    assert software("GET") == "accepted"
    expect(screen.button("Sign out")).to_have_count(0)
    screen.press("Lock")
    screen.sees("A reviewer must sign in")


def test_the_customers_screen_follows_the_payment_through_faults(visit, proxy, software, customer):
    screen = visit("screen", name=customer, url=proxy.url)

    def start(id):
        software("POST", id=id, screen=customer, customer=customer, amount="€3")
        screen.sees(f"Payment by {customer}")

    start("cancelled")
    screen.sign(OWN.genuine[6])
    software("POST", "/cancel", id="cancelled")
    screen.sees("Cancelled")

    start("declined")
    assert screen.pad.evaluate("pad => pad.empty")
    screen.press("Cancel payment")
    screen.sees("Cancelled")
    assert software("GET", id="declined") == "declined"

    start("lost")
    proxy.lost.add("/v1/screen/sign")
    screen.sign(OWN.genuine[7])
    screen.press("Pay")
    screen.sees("Thank you")
    assert software("GET", id="lost") == "accepted"
