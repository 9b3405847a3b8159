import shutil
from itertools import count

import pytest
from playwright.sync_api import expect, sync_playwright

from edge_agent import Verifier
from tests.helpers.browser import WIDE, Visitor
from tests.helpers.proxy import faulty_proxy, serving_files
from tests.helpers.service import serving
from tests.helpers.support import require, writer

QUIET = "--disable-gpu", "--disable-background-networking", "--disable-component-update"
_numbers = count(1)


@pytest.fixture(scope="package")
def shop(tmp_path_factory):
    """A folder, and the origin that serves it and may call the till."""
    with serving_files(folder := tmp_path_factory.mktemp("shop")) as origin:
        yield folder, origin


@pytest.fixture(scope="package")
def service(tmp_path_factory, shop):
    home = tmp_path_factory.mktemp("home")
    options = "--workers", "1", "--collect", home / "volunteers", "--allow-origin", shop[1]
    with serving(home, *options) as running:
        yield running


@pytest.fixture(scope="package")
def till(service):
    with Verifier(service.home) as verifier:
        yield verifier


@pytest.fixture(scope="package")
def pins(service):
    return {"Rita": service.staff("Rita", "reviewer"), "Max": service.staff("Max", "manager")}


@pytest.fixture(scope="package")
def windows():
    """One with the test's own clock, and one without. A window costs far more than a tab."""
    require(chromium := shutil.which("chromium"), "Chromium")
    expect.set_options(timeout=30_000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=QUIET)
        settings = {"viewport": WIDE, "has_touch": True, "reduced_motion": "reduce"}
        both = {clock: browser.new_context(**settings) for clock in (True, False)}
        for window in both.values():
            window.new_page()  # keeps it open
        both[True].clock.install()
        yield both


@pytest.fixture
def proxy(service):
    with faulty_proxy(service.address) as faults:
        yield faults


@pytest.fixture
def newcomer():
    """An id that no other test uses."""
    return f"c-{next(_numbers):04}"


@pytest.fixture
def customer(till, newcomer):
    till.enrol(newcomer, writer(1).genuine[:5])
    return newcomer


@pytest.fixture
def held(service, customer):
    """A customer whose own signature gets `review`."""
    with service.client("manager") as manager:
        manager.post("/v1/hold", params={"customer": customer, "held": True}).raise_for_status()
    return customer


@pytest.fixture
def visit(service, windows):
    """Opens a page, and unlocks it. With the test's own `clock`, events lose their times."""
    pages, problems = [], []

    def opened(role=None, *, name="default", service=service, url=None, clock=True):
        pages.append(page := windows[clock].new_page())
        page.on("pageerror", lambda error: problems.append(error))
        local = "http://127.0.0.1:", "blob:"
        page.on("request", lambda asked: asked.url.startswith(local) or problems.append(asked.url))
        page.goto(url or service.url)
        visitor = Visitor(page, clock)
        if role:
            visitor.field("Token").fill(service.token(role, name))
            page.keyboard.press("Enter")
            visitor.sees("Welcome" if role == "screen" else "Verify")
        return visitor

    yield opened
    for page in pages:
        page.evaluate("localStorage.clear()")
        page.close()
    windows[True].clock.resume()
    assert problems == []
