"""The signing page, in Chromium. Screenshots go to the folder in SCREENSHOTS, if it is set."""

import os
import shutil
import time

import numpy as np
import pytest
from playwright.sync_api import expect, sync_playwright

from edge_agent import ImageSignature, Verifier
from tests.helpers.pictures import page as scan
from tests.helpers.pictures import saved
from tests.helpers.service import serving
from tests.helpers.support import require, writer
from trainer.corpus.read import read_corpora

pytestmark = pytest.mark.xdist_group("service")
OWN, OTHER = writer(1), writer(2)
TILL, DESKTOP = {"width": 800, "height": 480}, {"width": 1440, "height": 900}
QUIET = "--disable-gpu", "--disable-background-networking", "--disable-component-update"


@pytest.fixture(scope="module")
def service(tmp_path_factory):
    home = tmp_path_factory.mktemp("home")
    with serving(home, "--collect", home / "volunteers") as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    require(chromium := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=QUIET)


@pytest.fixture
def unlock(service, browser):
    pages, problems = [], []

    def unlocked(rank, size=TILL):
        pages.append(page := browser.new_page(viewport=size))
        page.on("pageerror", lambda error: problems.append(error))
        page.on("request", lambda r: r.url.startswith(service.url) or problems.append(r.url))
        page.goto(service.url)
        page.locator("#unlock input").fill(service.token(rank))
        press(page, "Unlock")
        expect(page.locator("canvas")).to_be_visible()
        return page

    yield unlocked
    for page in pages:
        page.close()
    assert problems == []


def press(page, name):
    page.get_by_role("button", name=name, exact=True).click()
    expect(page.locator("button:disabled")).to_have_count(0)


def sign(page, signature, pointer="pen"):
    """Real input events, stamped with the signature's own timing."""
    box, session = page.locator("canvas").bounding_box(), page.context.new_cdp_session(page)
    scale = min(0.8 * np.array([box["width"], box["height"]]) / np.ptp(signature.xy, axis=0))
    places = (signature.xy - signature.xy.min(axis=0)) * scale + [box["x"] + 40, box["y"] + 20]
    start, ends = time.time(), np.append(signature.starts[1:], True)
    for at, (x, y) in enumerate(places.tolist()):
        event = {"x": x, "y": y, "button": "left", "buttons": 1, "pointerType": pointer}
        event["timestamp"] = start + (signature.time[at] - signature.time[0]) / 1000
        event["force"] = float(signature.pressure[at] / signature.pressure.max())
        kinds = ["mousePressed" if signature.starts[at] else "mouseMoved"]
        for kind in kinds + ["mouseReleased"] * bool(ends[at]):
            session.send("Input.dispatchMouseEvent", event | {"type": kind})


def shoot(page, name):
    assert page.locator("main").evaluate("m => m.scrollHeight <= m.clientHeight + 1")
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png")


def test_guided_enrolment_and_a_payment_on_a_small_till(service, unlock):
    page, name = unlock("manager"), "<b>c-17</b>"
    press(page, "Enrol")
    page.locator("#consent [name=customer]").fill(name)
    shoot(page, "consent")
    press(page, "Start")
    expect(page.locator("#consent")).to_be_visible()
    page.get_by_label("I agree").check()
    press(page, "Start")
    page.locator("canvas").click()
    press(page, "Next")
    expect(page.get_by_role("alert")).to_contain_text("Please sign again")
    for signature in (*OWN.genuine[:3], OTHER.genuine[0]):
        sign(page, signature)
        shoot(page, "enrol")
        press(page, "Next")
    for signature in OWN.genuine[3:5]:
        expect(page.locator("#prompt")).to_have_text("Signature 5 of 5")
        sign(page, signature)
        press(page, "Finish")
    expect(page.get_by_role("status")).to_contain_text(f"{name} can now pay")
    with Verifier(service.home) as till:
        enrolment = till.store.customers.find(name)
        assert (enrolment.record.kind, enrolment.allows_training) == ("pressure", False)
        assert len(till.store.captures.references(enrolment)[0].xy) == len(OWN.genuine[0].xy)

    press(page, "Verify")
    for signature, word in ((OWN.genuine[7], "Accepted"), (OTHER.genuine[1], "Not accepted")):
        page.locator("#who input").fill(name)
        sign(page, signature)
        press(page, "Check")
        expect(page.get_by_role("heading", name=word, exact=True)).to_be_visible()
        shoot(page, word)
        press(page, "Next")


@pytest.mark.parametrize(("size", "picture"), [(TILL, False), (DESKTOP, True)])
def test_a_checkouts_review_needs_a_manager_whose_answer_is_recorded(
    service, unlock, size, picture
):
    name, shape = f"c-{size['width']}", lambda s: ImageSignature(scan(s)) if picture else s
    with Verifier(service.home) as till:
        till.enrol(name, list(map(shape, OWN.genuine[:5])))
        for failure in OTHER.genuine[:2]:
            till.verify(name, shape(failure))
    page = unlock("checkout", size)
    expect(page.locator("nav")).to_be_hidden()
    page.locator("#who input").fill(name)
    if picture:
        upload = {"name": "s.png", "mimeType": "image/png", "buffer": saved(scan(OWN.genuine[12]))}
        page.locator("#file").set_input_files(upload)
    else:
        sign(page, OWN.genuine[12], "mouse")
        press(page, "Check")
    press(page, "Compare signatures")
    for rank in ("checkout", "manager"):
        page.locator("#manager input").fill(service.token(rank))
        press(page, "Show both signatures")
    expect(page.locator("#query")).not_to_have_js_property("naturalWidth", 0)
    shoot(page, f"review-{size['width']}")
    press(page, "Yes, it is theirs")
    expect(page.get_by_role("status")).to_contain_text("Confirmed")
    assert service.token("manager") not in page.evaluate("JSON.stringify(sessionStorage)")
    with Verifier(service.home) as till:
        assert till.store.customers.find_all(name)[0].tries.failures == 0


def test_volunteers_and_their_imitators_make_a_corpus(service, unlock):
    page = unlock("manager", DESKTOP)
    for button, signatures in (
        ("Sign my own", OWN.genuine[:2]),
        ("Imitate their signature", OWN.forged[:1]),
    ):
        press(page, "Volunteers")
        page.get_by_label("code").fill("v-1")
        page.get_by_label("The volunteer agrees").check()
        press(page, button)
        for signature in signatures:
            sign(page, signature)
            shoot(page, "collect")
            press(page, "Keep")
    (volunteer,) = read_corpora([service.home / "volunteers"]).writers
    assert (len(volunteer.genuine), len(volunteer.forged)) == (2, 1)
