"""Someone at the page: what they press, sign and see."""

import os
import re
import time

import numpy as np
from playwright.sync_api import expect

from tests.helpers.pictures import page as scan
from tests.helpers.pictures import saved
from tests.helpers.support import ROOT, require

WIDE, TALL = {"width": 800, "height": 480}, {"width": 480, "height": 800}
DESKTOP, ZOOMED = {"width": 1440, "height": 900}, {"width": 320, "height": 480}
AXE = ROOT / "node_modules/axe-core/axe.min.js"
WCAG = ["wcag2a", "wcag2aa", "wcag21a", "wcag21aa", "wcag22aa", "best-practice"]

_WRITE = """(canvas, strokes) => {
  for (const stroke of strokes) {
    const events = stroke.map((point, at) => [at ? "pointermove" : "pointerdown", point]);
    events.push(["pointerup", stroke.at(-1)]);
    for (const [type, [clientX, clientY, value, pressure]] of events) {
      const facts = { clientX, clientY, pressure, pointerId: 1, pointerType: "pen" };
      const event = Object.defineProperty(new PointerEvent(type, facts), "timeStamp", { value });
      canvas.dispatchEvent(event);
    }
  }
}"""
_FITS = """() => [...document.querySelectorAll("html, main, dialog, .body")].map(
  (e) => [e.scrollWidth <= e.clientWidth + 1, e.scrollHeight <= e.clientHeight + 1])"""


def picture(signature, name="scan.png"):
    return {"name": name, "mimeType": "image/png", "buffer": saved(scan(signature))}


class Visitor:
    def __init__(self, page, clock):
        self.page, self._clock = page, clock
        self.pad = page.locator("tillsign-pad")

    @property
    def front(self):
        """The dialog on top, or else the page."""
        return self.page.locator("body:not(:has(dialog)), dialog").last

    def button(self, name):
        """The first whose name starts so."""
        return self.front.get_by_role("button", name=re.compile(f"^{re.escape(name)}")).first

    def field(self, label):
        return self.front.get_by_label(label).and_(self.page.locator("input, select"))

    def wait(self, seconds=0.5):
        """By default, for as long as the page ignores a second tap."""
        if self._clock:
            self.page.clock.fast_forward(int(seconds * 1000))
        expect(self.page.locator(".settling")).to_have_count(0)

    def finished(self):
        self.page.wait_for_selector("body:not(.busy, :has(dialog)), dialog:last-child:not(.busy)")

    def press(self, *names):
        for name in names:
            self.button(name).wait_for()
            self.finished()
            self.wait()
            self.button(name).click()

    def sees(self, title):
        expect(self.front.get_by_role("heading", level=1)).to_have_text(title)
        self.finished()

    def is_told(self, text):
        expect(self.front.get_by_role("alert")).to_contain_text(text)
        self.finished()

    def sign_in(self, name, pin):
        self.field("Name").select_option(name)
        self.field("PIN").fill(pin)
        self.page.keyboard.press("Enter")

    def upload(self, *files):
        self.finished()
        self.page.locator("[type=file]").set_input_files(files)

    def strokes_of(self, signature):
        """As rows of x, y, milliseconds and pressure, in the pad's place on the screen."""
        box = self.pad.bounding_box()
        scale = min(0.8 * np.array([box["width"], box["height"]]) / np.ptp(signature.xy, axis=0))
        places = (signature.xy - signature.xy.min(axis=0)) * scale + [box["x"] + 30, box["y"] + 20]
        times, pressures = signature.time - signature.time[0], signature.pressure
        rows = np.column_stack([places, times, pressures / pressures.max()])
        return [rows.tolist() for rows in np.split(rows, np.flatnonzero(signature.starts)[1:])]

    def sign(self, signature):
        """With a pen. The events are made in the page, which is far quicker than `Glass`."""
        self.finished()
        self.pad.locator("canvas").evaluate(_WRITE, self.strokes_of(signature))

    def pay(self, customer, signature):
        self.sees("Verify")
        self.field("Customer").fill(customer)
        self.sign(signature)
        self.press("Check")

    def audit(self, name, title):
        """The screen meets WCAG 2.2 AA as far as axe can tell, and fits at every size."""
        require(AXE.exists(), "axe, from `npm ci`")
        self.sees(title)
        if not self.page.evaluate("'axe' in window"):
            self.page.evaluate(AXE.read_text("utf-8"))
        run = "runOnly => axe.run({runOnly, resultTypes: ['violations']}).then(r => r.violations)"
        found = self.page.evaluate(run, WCAG)
        assert [(rule["id"], [n["html"] for n in rule["nodes"]]) for rule in found] == []
        for size in (ZOOMED, TALL, DESKTOP, WIDE):
            self.page.set_viewport_size(size)
            if folder := os.environ.get("SCREENSHOTS"):
                self.page.screenshot(path=f"{folder}/{name}-{size['width']}.png")
            for across, down in self.page.evaluate(_FITS):
                assert across, (name, size)
                assert down or size is ZOOMED, (name, size)


class Glass:
    """Real input events, through the browser's own pipeline. Times are in milliseconds."""

    def __init__(self, page):
        self._session, self._start = page.context.new_cdp_session(page), time.time()
        self._touches = {}

    def _send(self, method, at, **event):
        self._session.send(f"Input.{method}", event | {"timestamp": self._start + at / 1000})

    def touch(self, finger, x, y, at, radius=8):
        """Lands or moves."""
        kind = "touchMove" if finger in self._touches else "touchStart"
        self._touches[finger] = {"id": finger, "x": x, "y": y, "radiusX": radius, "radiusY": radius}
        self._send("dispatchTouchEvent", at, type=kind, touchPoints=list(self._touches.values()))

    def lift(self, finger, at):
        lifted = [self._touches.pop(finger)]
        self._send("dispatchTouchEvent", at, type="touchEnd", touchPoints=lifted)

    def leave(self):
        """Lifts whatever is down, and starts the time afresh."""
        for finger in list(self._touches):
            self.lift(finger, 9000)
        self._start += 10

    def cancel(self, at):
        self._touches.clear()
        self._send("dispatchTouchEvent", at, type="touchCancel", touchPoints=[])

    def write(self, stroke, pointer="touch"):
        """A stroke as `Visitor.strokes_of` gives it."""
        if pointer == "touch":
            for x, y, at, _ in stroke:
                self.touch(0, x, y, at)
            return self.lift(0, stroke[-1][2])
        kinds = ["mousePressed", *["mouseMoved"] * (len(stroke) - 1), "mouseReleased"]
        for kind, (x, y, at, force) in zip(kinds, [*stroke, stroke[-1]], strict=True):
            held = {"button": "left", "buttons": 1, "pointerType": pointer, "force": force}
            self._send("dispatchMouseEvent", at, type=kind, x=x, y=y, **held)
        return None
