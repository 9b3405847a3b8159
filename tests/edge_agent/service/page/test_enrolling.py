"""A manager enrols customers, and collects from volunteers."""

import pytest
from playwright.sync_api import expect

from edge_agent.service.tokens import Caller, Rank, Tokens
from tests.helpers.browser import picture
from tests.helpers.support import eventually, writer
from trainer.corpus.read import read_corpora

pytestmark = pytest.mark.xdist_group("page")
OWN, OTHER = writer(1), writer(2)


def name_them(manager, customer):
    manager.press("Enrol")
    manager.sees("Enrol a customer")
    manager.page.keyboard.type(f"{customer}\n")


def agree(manager):
    manager.field("I agree").check()
    manager.press("Start")
    manager.sees("Signature 1 of 5")


def sign_each(manager, signatures):
    for signature in signatures:
        manager.sign(signature)
        manager.press("Next")


def test_a_strangers_signature_is_shown_and_it_alone_is_redone(visit, till, newcomer):
    manager = visit("manager")
    name_them(manager, newcomer)
    manager.press("Start")
    manager.is_told("until they agree")
    agree(manager)
    manager.pad.tap()
    manager.press("Next")
    manager.is_told("Please sign again")
    sign_each(manager, [OWN.genuine[0]])
    manager.press("Upload pictures")
    manager.is_told("This enrolment is signed on the pad")
    sign_each(manager, [OTHER.genuine[0], *OWN.genuine[1:4]])

    manager.press("Finish")
    manager.is_told("look like someone else")
    expect(manager.page.locator("figure.bad")).to_contain_text(["Number 2"])
    manager.press("Sign the marked again")
    manager.sees("Signature 5 of 5")
    sign_each(manager, [OWN.genuine[4]])
    manager.press("Finish")
    manager.sees("Enrolled")
    enrolment = till.store.customers.find(newcomer)
    assert (enrolment.record.kind, enrolment.record.references) == ("pressure", 5)
    assert not enrolment.allows_training


def test_signatures_outlast_a_revoked_token_a_lapse_and_a_lost_answer(
    visit, service, proxy, pins, till, newcomer
):
    manager = visit("manager", name=newcomer, url=proxy.url)
    name_them(manager, newcomer)
    agree(manager)
    sign_each(manager, OWN.genuine[:2])
    manager.sees("Signature 3 of 5")

    proxy.cut.add("/v1/preview")
    sign_each(manager, OWN.genuine[2:3])
    manager.is_told("The till did not answer")
    proxy.mend()
    with service.client("manager", newcomer) as device:
        Tokens(service.home).revoke(Caller(Rank.MANAGER, newcomer))
        eventually(lambda: device.get("/v1/session").status_code == 401)
    manager.press("Next")
    manager.sees("Unlock this till")
    manager.field("Token").fill(service.token("checkout"))
    manager.press("Unlock")
    manager.sees("Signature 4 of 5")

    manager.wait(121)
    manager.sees("Verify")
    manager.press("Enrol")
    manager.sign_in("Max", pins["Max"])
    manager.sees("Signature 4 of 5")
    sign_each(manager, OWN.genuine[3:5])
    proxy.lost.add("/v1/enrol")
    manager.press("Finish")
    manager.is_told("The till did not answer")
    proxy.mend()
    manager.press("Finish")
    manager.sees("Enrolled")
    assert till.store.customers.find(newcomer).record.references == 5


def test_an_enrolment_is_seen_before_it_is_replaced_by_pictures(visit, till, customer):
    manager = visit("manager")
    name_them(manager, customer)
    manager.sees(f"{customer} is already enrolled")
    expect(manager.page.locator("figure")).to_have_count(5)
    manager.press("Replace")
    manager.sees(f"Replace the signatures of {customer}?")
    manager.press("Replace")
    agree(manager)

    junk = {"name": "notes.txt", "mimeType": "text/plain", "buffer": b"milk and eggs"}
    manager.upload(junk, *map(picture, OTHER.genuine[:4]))
    manager.is_told("notes.txt: That file cannot be read")
    expect(manager.page.locator("figure")).to_have_count(4)
    assert till.store.customers.find(customer).record.kind == "pressure"
    manager.press("Remove", "Finish")
    manager.sees("Enrolled")
    (enrolment,) = till.store.customers.find_all(customer)
    assert (enrolment.record.kind, enrolment.record.references) == ("image", 3)


def test_volunteers_and_their_imitators_make_a_corpus(visit, service):
    manager = visit("manager")
    counts = manager.page.get_by_role("status")

    def fill_in():
        manager.sees("Collect for training")
        manager.field("The volunteer agrees").check()
        manager.field("code").fill("V-1")

    def keep(signatures):
        for signature in signatures:
            manager.sign(signature)
            manager.press("Keep")

    manager.press("Volunteers")
    fill_in()
    manager.page.keyboard.press("Enter")
    manager.sees("Sign as v-1")
    keep([*OWN.genuine[:2], OTHER.genuine[0]])
    expect(counts).to_contain_text("Own: 3")
    expect(manager.button("Upload")).to_have_count(0)
    manager.press("Undo the last")
    expect(counts).to_contain_text("Own: 2")

    manager.press("Done")
    fill_in()
    expect(manager.page.get_by_role("listitem").filter(has_text="v-1")).to_contain_text("Own: 2")
    manager.press("Sign my own")
    manager.sees("This code is in use")
    manager.press("Back", "Imitate their signature")
    manager.sees("Imitate v-1")
    keep(OWN.forged[:1])
    expect(counts).to_contain_text("Imitations: 1")
    writers = read_corpora([service.home / "volunteers"]).writers
    (volunteer,) = (each for each in writers if each.name.endswith("v-1"))
    assert (len(volunteer.genuine), len(volunteer.forged)) == (2, 1)
