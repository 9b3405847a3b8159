"""A manager looks after customers."""

import shutil

import pytest
from playwright.sync_api import expect

from edge_agent.till import evidence
from tests.helpers.chains import Chain, settle
from tests.helpers.service import serving
from tests.helpers.support import writer

pytestmark = pytest.mark.xdist_group("page")
OWN, OTHER = writer(1), writer(2)


def test_a_customer_is_found_held_taken_out_of_training_and_erased(visit, proxy, till):
    till.enrol(name := "Åsa-Öberg", OWN.genuine[:5], allow_training=True)
    manager = visit("manager", url=proxy.url)
    manager.press("Customers")
    manager.sees("Customers")
    manager.page.keyboard.type("öBERG\n")
    expect(manager.page.get_by_role("listitem")).to_have_count(1)
    manager.press(name)
    manager.sees(name)
    expect(manager.page.locator("figure")).to_have_count(5)

    manager.press("Stop training")
    manager.sees(f"Stop training on the signatures of {name}?")
    manager.press("Stop training", "Put on hold")
    expect(manager.button("Lift the hold")).to_be_visible()
    enrolment = till.store.customers.find(name)
    assert (enrolment.allows_training, enrolment.tries.spent) == (False, True)
    manager.press("Back", "On hold", name, "Lift the hold")
    manager.sees(f"Lift the hold on {name}?")
    manager.press("Lift the hold")
    expect(manager.button("Put on hold")).to_be_visible()
    assert not till.store.customers.find(name).tries.spent

    manager.press("Erase", "Back")
    assert till.store.customers.of(name)
    proxy.lost.add("/v1/erase")
    manager.press("Erase", "Erase for good")
    manager.is_told("The till did not answer")
    proxy.mend()
    manager.press("Erase", "Erase for good")
    manager.sees("Erased")
    assert not till.store.customers.of(name)


def test_a_receipts_evidence_is_saved_and_its_fraud_reported(visit, till, customer):
    till.verify(customer, OWN.genuine[7], transaction="order/7")
    manager = visit("manager")
    manager.press("Customers", customer, "Receipts")
    with manager.page.expect_download() as saving:
        manager.press("Save evidence")
    assert evidence.check(saving.value.path().read_bytes(), None).fingerprint

    manager.press("Report fraud")
    manager.sees("Report this signature as forged?")
    manager.press("Report fraud", "History")
    expect(manager.page.get_by_role("listitem")).to_contain_text(["Forged"])
    assert till.store.customers.find(customer).tries.spent


def test_a_manager_chooses_between_rival_enrolments(visit, tmp_path):
    with Chain(tmp_path) as chain:
        here, there = chain.tills("till-1", "till-2")
        here.enrol("c-17", OWN.genuine[:5])
        there.enrol("c-17", OTHER.genuine[:5])
        settle(here, there)
        shutil.rmtree(here.home / "fleet")  # there is no broker, so no agent should start
        with serving(here.home, "--workers", "1") as service:
            manager = visit("manager", service=service)
            manager.press("Customers", "Enrolled twice", "c-17")
            manager.audit("rivals", "c-17 was enrolled twice")
            side = manager.page.locator(".side", has_text="till-2")
            expect(side.locator("figure")).to_have_count(5)
            manager.wait()
            side.get_by_role("button").click()
            manager.sees("Keep the signatures from till-2?")
            manager.press("Keep these")
            manager.sees("Kept")
        assert here.conflicts() == []
        assert here.verify("c-17", OTHER.genuine[7]).decision == "accept"
