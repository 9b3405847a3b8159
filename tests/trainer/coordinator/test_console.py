"""The console in Chromium, its token, and the same figures in Prometheus."""

import re
import shutil
from contextlib import closing

import httpx
import pytest
from playwright.sync_api import expect, sync_playwright
from prometheus_client import generate_latest

from broker.fleet.local import free_port
from broker.support.errors import TillsignError
from tests.helpers.browser import AXE, WCAG
from tests.helpers.hubs import hub_process
from tests.helpers.made_up_fleet import DEFRAUDED, ODD, OFFLINE, made_up_console
from tests.helpers.support import ROOT, eventually, require, run
from tests.helpers.trials import shifted
from trainer.coordinator.console.metrics import FleetMetrics
from trainer.coordinator.console.server import serving
from trainer.coordinator.console.token import Token
from trainer.coordinator.ledger import Ledger
from trainer.coordinator.policies import policies_of

pytestmark = pytest.mark.xdist_group("console")
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def console(tmp_path_factory, starter):
    with made_up_console(tmp_path_factory.mktemp("console"), starter, 24) as served:
        yield served


@pytest.fixture
def page(console):
    require(chromium := shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu"])
        page, errors = browser.new_page(viewport={"width": 1280, "height": 800}), []
        page.on("pageerror", lambda error: errors.append(error))
        expect.set_options(timeout=30_000)
        page.clock.install()
        page.goto(console[0])
        yield page
        assert errors == []


def test_prometheus_gets_the_consoles_figures_and_all_that_the_alerts_name(console):
    view, text = console[1].view(), generate_latest(FleetMetrics(console[1])).decode()
    reviewed = view.models[0].tills[ODD].totals.reviewed
    assert f'verdicts_total{{decision="review",model="pen",till="{ODD}"}} {reviewed}.0' in text
    assert set(re.findall(r'stands_out{measure="(\w+)",model="pen",till="(.*)"', text)) == {
        ("reviews", ODD),
        ("fraud", DEFRAUDED),
    }
    named = set(re.findall(r"tillsign_\w+", (ROOT / "deploy/alerts.yaml").read_text()))
    assert named - set(re.findall(r"^tillsign_\w+", text, re.M)) == {"tillsign_broker_connected"}


def test_nothing_is_read_or_done_without_the_token_or_with_bad_input(console):
    url, viewer = console
    token = {"Authorization": f"Bearer {Token(viewer.state).issue()}"}
    with httpx.Client(base_url=f"{url}/v1/", trust_env=False) as client:
        for path in ("fleet", "days", "publish", "promote", "rollback", "staging", "policy"):
            for headers in ({}, {"Authorization": b"Bearer \xe9"}):
                assert client.post(path, headers=headers).status_code == 401
        for path, body, why in (
            ("publish", b"PK not a zip", "release"),
            ("promote", b'{"model": "pen", "number": 99}', "no release 99"),
            ("rollback", b"[" * 9999, "malformed"),
            ("staging", b'{"model": "pen", "share": 10, "hours": 1}', "up to 0.5"),
            ("policy", b'{"forgeries_accepted": 5}', "a fraction"),
            ("policy", b'{"forgeries": 0.01}', "unknown field"),
            ("policy", b'{"group": ""}', "no group"),
        ):
            answer = client.post(path, content=body, headers=token)
            assert (answer.status_code, why in answer.json()["detail"]) == (400, True), path
        assert client.get("fleet?days=0", headers=token).status_code == 400
    with pytest.raises(TillsignError, match="needs TLS"), serving(viewer, "0.0.0.0", 0, None):
        pass


def test_an_operator_looks_round_and_acts(page, console, starter):
    state = console[1].state

    def press(name, role="button"):
        page.locator("body:not(:has(dialog)), dialog").last.get_by_role(
            role, name=name
        ).first.click()

    def sees(text):
        expect(page.get_by_text(text).first).to_be_visible()

    def audit():
        require(AXE.exists(), "axe, from `npm ci`")
        if not page.evaluate("'axe' in window"):
            page.evaluate(AXE.read_text("utf-8"))
        check = "runOnly => axe.run({runOnly, resultTypes: ['violations']}).then(r => r.violations)"
        assert [(v["id"], v["nodes"][0]["html"]) for v in page.evaluate(check, WCAG)] == []

    with closing(Ledger(state)) as ledger:
        ledger.activity.note(MARKUP)
    for token, then in (("wrong", "not valid"), (Token(state).issue(), "23 of 24 tills online")):
        page.get_by_label("Token").fill(token)
        press("Sign in")
        sees(then)
    sees("Release 3 is on trial")
    audit()
    on = console[1].view().models[0].tills
    for name, tills in ((ODD, [ODD]), ("coast", list(on)[2::4])):
        press(name)
        reviewed = sum(on[till].counts.reviewed for till in tills)
        expect(page.locator("dialog .tile.doubt")).to_contain_text(f"{reviewed:,} of")
        press("Close")

    press("23 of 24 tills online", "link")
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"{OFFLINE}.*offline")])
    page.get_by_label("Show").select_option("all")
    press("Fraud")
    expect(page.locator("tbody tr").first).to_contain_text(DEFRAUDED)
    page.get_by_label("Search").fill("upgrade")
    with page.expect_response("**/fleet*"):
        page.clock.fast_forward(10_000)
    expect(page.locator("tbody tr")).to_have_count(1)
    expect(page.get_by_label("Search")).to_be_focused()
    press("Erasures", "link")
    expect(page.locator("tbody tr")).to_contain_text([OFFLINE] * 2)

    press("Policy", "link")
    page.get_by_label("Set a group's rates").select_option("north")
    page.get_by_label("Forgeries accepted").fill("1.5")
    audit()
    press("Send to 6 tills")
    sees("group north")
    with closing(Ledger(state)) as ledger:
        assert policies_of(ledger).groups["north"].given() == {"forgeries_accepted": 0.015}

    press("Releases", "link")
    sees(MARKUP)
    for verb, then in (("Promote", "Release 3 goes to every"), ("Go back to 2", "as release 4")):
        press(verb)
        press(re.compile("Promote|Roll back"))
        sees(then)
    press("Publish a release")
    for data, then in ((b"junk", "not a"), (shifted(starter, -0.01).to_bytes(), "pen release 5")):
        page.get_by_label("A file").set_input_files(
            {"name": "m", "mimeType": "x/y", "buffer": data}
        )
        press("Publish")
        sees(then)

    page.set_viewport_size({"width": 360, "height": 640})
    for screen in ("Overview", "Tills", "Releases"):
        press(screen, "link")
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
    page.route("**/fleet*", lambda route: route.abort(), times=1)
    page.clock.fast_forward(10_000)
    sees("The hub does not answer. These figures are from")
    Token(state).issue(renew=True)
    page.clock.fast_forward(10_000)
    sees("Sign in to the console")


def test_the_real_hub_serves_it(broker, tmp_path):
    state, port = tmp_path / "state", free_port()
    with hub_process(broker.folder, state, "--console-port", port):
        eventually(lambda: "the console is at" in state.with_suffix(".log").read_text())
        token = run("tillsign-trainer", "console", "--state", state).stdout.strip()
        url, headers = f"http://127.0.0.1:{port}/v1/fleet", {"Authorization": f"Bearer {token}"}
        view = httpx.get(url, headers=headers, trust_env=False, timeout=30).json()
    assert [model["modality"] for model in view["models"]] == ["pen", "image"]
