"""The console on 500 made-up tills: how long its figures take, and with a folder, its pictures."""

import shutil
import sys
import tempfile
import time
from pathlib import Path

import msgspec
from playwright.sync_api import sync_playwright
from prometheus_client import generate_latest

from broker.support.console import print_table
from edge_agent.release.file import load_release, starter_path
from edge_agent.signatures.kinds import Modality
from tests.helpers.made_up_fleet import ODD, made_up_console
from trainer.coordinator.console.metrics import FleetMetrics
from trainer.coordinator.console.token import Token


def pictures(url, token, folder):
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.goto(url)
        page.get_by_label("Token").fill(token)
        page.keyboard.press("Enter")
        page.get_by_label("Period").select_option("30")
        page.get_by_text("in the last 30 days").wait_for()
        page.evaluate("document.activeElement.blur()")
        for screen in ("overview", "releases", "policy", "erasures", "tills"):
            page.goto(f"{url}/#{screen}")
            page.screenshot(path=folder / f"{screen}.png", full_page=True)
        page.get_by_role("button", name=ODD).click()
        page.locator("dialog svg").first.wait_for()
        page.screenshot(path=folder / "till.png")


if __name__ == "__main__":
    start = load_release(starter_path(Modality.PEN))
    with tempfile.TemporaryDirectory() as root, made_up_console(Path(root), start, 500) as served:
        url, viewer = served
        viewer.view()
        rows = []
        for name, made in (
            ("The page's figures, for 30 days", lambda: msgspec.json.encode(viewer.view(30))),
            ("Prometheus's", lambda: generate_latest(FleetMetrics(viewer))),
        ):
            viewer.forget()
            began, size = time.thread_time(), len(made())
            rows.append([name, f"{1000 * (time.thread_time() - began):.0f}", f"{size / 1000:.0f}"])
        print_table(["With 500 tills", "CPU, ms", "kB"], rows)
        for folder in sys.argv[1:]:
            pictures(url, Token(viewer.state).issue(), Path(folder))
