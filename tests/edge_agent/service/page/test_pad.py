"""The pad, with real input events."""

import shutil

import pytest
from playwright.sync_api import expect

from tests.helpers.browser import TALL, Glass
from tests.helpers.proxy import serving_files
from tests.helpers.support import ROOT, writer

pytestmark = pytest.mark.xdist_group("page")
OWN = writer(1)


def line(x, at):
    """A stroke of 4 points, 30 ms long."""
    return [(x + 25 * step, 150 + 25 * step, at + 10 * step, 0.5) for step in range(4)]


def palm_first(glass):
    glass.touch(1, 600, 330, 0, radius=40)
    glass.write(line(100, 50))
    glass.write(line(300, 200))


def finger_rests_throughout(glass):
    glass.touch(1, 600, 330, 0)
    glass.write(line(100, 50))
    glass.touch(1, 570, 320, 150)
    glass.write(line(300, 200))
    glass.lift(1, 300)


def finger_rests_between_strokes(glass):
    glass.write(line(100, 0))
    glass.touch(1, 600, 330, 100)
    glass.touch(1, 603, 332, 300)
    glass.lift(1, 700)
    glass.write(line(300, 800))


def palm_slides_between_strokes(glass):
    glass.write(line(100, 0))
    glass.touch(1, 600, 330, 100, radius=40)
    glass.touch(1, 640, 340, 150, radius=40)
    glass.lift(1, 200)
    glass.write(line(300, 300))


def palm_lands_last(glass):
    glass.write(line(100, 0))
    glass.write(line(300, 100))
    glass.touch(1, 600, 330, 200)


def stroke_is_cancelled(glass):
    glass.write(line(100, 0))
    for x, y, at, _ in line(500, 100):
        glass.touch(1, x, y, at)
    glass.cancel(150)
    glass.write(line(300, 200))


def hand_drags_beside_a_pen(glass):
    glass.write(line(500, 0))
    glass.write(line(100, 100), "pen")
    glass.write(line(500, 200))
    glass.write(line(300, 300), "pen")


def mouse_alone(glass):
    glass.write(line(100, 0), "mouse")
    glass.write(line(300, 100), "mouse")


def starts(visitor):
    left = visitor.pad.locator("canvas").bounding_box()["x"]
    strokes = visitor.pad.evaluate("pad => pad.strokes")
    return [round(stroke["points"][0]["x"] + left) for stroke in strokes]


def test_only_the_writing_is_kept(visit):
    cashier = visit("checkout", clock=False)
    glass = Glass(cashier.page)
    for scene in (
        palm_first,
        finger_rests_throughout,
        finger_rests_between_strokes,
        palm_slides_between_strokes,
        palm_lands_last,
        stroke_is_cancelled,
        hand_drags_beside_a_pen,
        mouse_alone,
    ):
        scene(glass)
        assert starts(cashier) == [100, 300], scene.__name__
        points = cashier.pad.evaluate("pad => pad.strokes[1].points")
        assert points[3]["time"] - points[0]["time"] == pytest.approx(30, abs=1)
        assert ("pressure" in points[0]) == (scene is hand_drags_beside_a_pen)
        glass.leave()
        cashier.pad.evaluate("pad => pad.clear()")

    glass.write(line(100, 0))
    glass.write([(300, 140, 100, 0), (301, 140, 160, 0)])
    assert starts(cashier) == [100, 300], "the dot of an i"


def test_a_customer_who_signs_with_a_finger_over_a_resting_palm_is_accepted(visit, customer):
    cashier = visit("checkout", clock=False)
    cashier.page.keyboard.type(customer)
    glass = Glass(cashier.page)
    glass.touch(1, 700, 370, 0, radius=40)
    for stroke in cashier.strokes_of(OWN.genuine[7]):
        glass.write([*stroke[:-1:2], stroke[-1]])
    glass.leave()
    cashier.press("Check")
    cashier.sees("Accepted")


def test_turning_the_screen_in_a_stroke_asks_again_and_costs_no_try(visit, till, customer):
    cashier = visit("checkout", clock=False)
    cashier.page.keyboard.type(customer)
    glass = Glass(cashier.page)
    glass.write(line(100, 0))
    cashier.page.set_viewport_size({"width": 800, "height": 300})  # a keyboard opens
    cashier.page.evaluate("new Promise(requestAnimationFrame)")
    assert starts(cashier) == [100]
    expect(cashier.field("Customer")).to_be_focused()

    glass.touch(0, 200, 150, 100)
    glass.touch(0, 250, 170, 110)
    cashier.page.set_viewport_size(TALL)
    cashier.sees("The screen was turned")
    glass.write(line(260, 120))
    glass.write(line(300, 300))
    cashier.press("Sign again", "Check")
    cashier.is_told("Please sign first")
    assert till.store.customers.find(customer).tries.failures == 0
    cashier.pay(customer, OWN.genuine[7])
    cashier.sees("Accepted")


def test_the_example_checkout_works_from_the_allowed_origin_alone(visit, service, shop, customer):
    folder, origin = shop
    shutil.copytree(ROOT / "examples/web", folder, dirs_exist_ok=True)
    script = folder / "checkout.js"
    script.write_bytes(script.read_bytes().replace(b"http://127.0.0.1:8470", service.url.encode()))

    buyer = visit(url=origin, clock=False)
    buyer.field("token").fill(service.token("checkout"))
    buyer.field("Customer").fill(customer)
    expect(buyer.pad.get_by_role("img")).to_have_accessible_name("Sign to pay")
    buyer.sign(OWN.genuine[7])
    buyer.press("Pay")
    expect(buyer.page.locator("output")).to_have_text("Accepted.")

    with serving_files(folder) as elsewhere:
        stranger = visit(url=elsewhere, clock=False)
        expect(stranger.page.locator("output")).to_contain_text("does not allow this origin")
