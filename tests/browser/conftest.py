import os
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

NO_BROWSER = (
    "These tests need Chromium or Chrome. Install one (`apt-get install chromium`, or `.venv/bin/playwright install "
    "chromium`), or give its path in the variable CHROMIUM."
)
expect.set_options(timeout=20_000)


@pytest.fixture(scope="module")  # not the session, as Playwright keeps an event loop running in the tests' thread
def browser():
    with sync_playwright() as playwright:
        names = (
            [os.environ["CHROMIUM"]] if "CHROMIUM" in os.environ else ["chromium", "chromium-browser", "google-chrome"]
        )
        path = next(filter(None, map(shutil.which, names)), playwright.chromium.executable_path)
        if not Path(path).exists():
            pytest.exit(NO_BROWSER, returncode=1)
        yield playwright.chromium.launch(executable_path=path, args=["--disable-quic"])


@pytest.fixture
def page(browser):
    """Any fault of a script, and anything that the page's policy blocks, fails the test."""
    faults = []
    with browser.new_context(permissions=["clipboard-read", "clipboard-write"], timezone_id="UTC") as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda said: "Content Security Policy" in said.text and faults.append(said.text))
        yield page
    assert faults == []
