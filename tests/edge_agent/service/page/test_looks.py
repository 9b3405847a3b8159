"""Every screen passes axe and fits, and every word can be translated."""

import json
import re

import pytest
from playwright.sync_api import expect

from edge_agent.service.failures import Code
from edge_agent.service.wording import PAGE, Caution, Reason
from tests.helpers.browser import picture
from tests.helpers.service import serving
from tests.helpers.support import writer

pytestmark = pytest.mark.xdist_group("page")
OWN, OTHER = writer(1), writer(2)
WORDS = json.loads((PAGE / "words.json").read_bytes())


def test_every_code_has_words():
    scripts = "".join(path.read_text("utf-8") for path in PAGE.rglob("*.js"))
    own = re.findall(r'(?:new Failure\(|required\([\w.]+, )"(\w+)"', scripts)
    assert "unsigned" in own
    groups = {"error": [*Code, *own], "reason": Reason, "warning": Caution}
    assert {f"{group}.{code}" for group in groups for code in groups[group]} <= set(WORDS)


def test_a_translation_leaves_no_english(visit, tmp_path):
    words = {key: f"ع{len(text)}" for key, text in WORDS.items()}
    words |= {"language": "ar_EG", "direction": "rtl"}
    (file := tmp_path / "words.json").write_text(json.dumps(words))
    with serving(tmp_path / "home", "--workers", "1", "--words", file) as service:
        manager = visit(url=service.url)
        page = manager.page
        page.locator("input").fill(service.token("manager"))
        page.keyboard.press("Enter")
        expect(page.locator("html")).to_have_attribute("lang", "ar-EG")
        expect(tabs := page.locator("header nav button")).to_have_count(5)
        for at in range(5):
            manager.wait()
            tabs.nth(at).click()
            expect(tabs.nth(at)).to_have_attribute("aria-current", "true")
            names = re.findall(r'"(.*?)"', page.locator("body").aria_snapshot())
            assert not re.search("[a-z]", "".join([*names, page.inner_text("body"), page.title()]))


def test_a_cashiers_screens(visit, service, pins, held):
    cashier = visit()
    cashier.audit("unlock", "Unlock this till")
    cashier.field("Token").fill(service.token("checkout"))
    cashier.press("Unlock")
    cashier.sees("Verify")
    cashier.page.keyboard.type(f"{held}\n")
    cashier.press("Check")
    cashier.is_told("Please sign first")
    cashier.audit("verify", "Verify")
    cashier.pay(held, OTHER.genuine[0])
    cashier.audit("rejected", "Not accepted")
    cashier.press("Sign again")
    cashier.pay(held, OWN.genuine[12])
    cashier.audit("doubted", "Please check")
    cashier.press("Reviews")
    cashier.sign_in("Rita", "000000")
    cashier.is_told("Wrong PIN")
    cashier.audit("pin", "A reviewer must sign in")
    cashier.sign_in("Rita", pins["Rita"])
    cashier.audit("reviews", "Open reviews")
    cashier.press(held)
    cashier.audit("review", f"Is this the signature of {held}?")
    cashier.press("Yes, it is theirs")
    cashier.audit("confirmed", "Confirmed")


def test_a_managers_screens(visit, till, customer):
    till.verify(customer, OWN.genuine[7], transaction="order 1041")
    till.verify(customer, OTHER.genuine[7], transaction="order 1187")
    manager = visit("manager")
    for name, button, title in (
        ("customers", "Customers", "Customers"),
        ("customer", customer, customer),
        ("history", "History", customer),
        ("receipts", "Receipts", customer),
        ("erase", "Erase", f"Erase {customer}?"),
    ):
        manager.press(button)
        manager.audit(name, title)
    manager.press("Back", "Volunteers")
    manager.audit("volunteers", "Collect for training")
    manager.field("code").fill("v-2")
    manager.field("The volunteer agrees").check()
    manager.press("Sign my own")
    manager.sign(OWN.genuine[0])
    manager.press("Keep", "Done")
    manager.sees("Collect for training")
    manager.field("code").fill("v-2")
    manager.field("The volunteer agrees").check()
    manager.press("Imitate")
    manager.sign(OWN.forged[0])
    manager.press("Keep")
    manager.audit("imitate", "Imitate v-2")

    manager.press("Enrol")
    manager.audit("enrol", "Enrol a customer")
    manager.field("Customer").fill(customer)
    manager.press("Continue")
    manager.audit("on-file", f"{customer} is already enrolled")
    manager.press("Add pictures")
    manager.audit("consent", f"{customer}, do you agree?")
    manager.press("Back")
    manager.field("Customer").fill("c-17")
    manager.press("Continue")
    manager.field("I agree").check()
    manager.press("Start")
    manager.audit("gather", "Signature 1 of 5")
    manager.upload(*map(picture, [*OWN.genuine[:4], OWN.genuine[0]]))
    manager.press("Finish")
    manager.is_told("copies")
    manager.audit("gathered", "Signatures of c-17")


def test_a_customers_screens(visit, service, customer):
    screen = visit("screen", name=customer)
    screen.audit("welcome", "Welcome")
    payment = {"id": customer, "screen": customer, "customer": customer, "amount": "€12.50"}
    with service.client("checkout") as software:
        software.post("/v1/payments", params=payment).raise_for_status()
    screen.audit("payment", f"Payment by {customer}")
