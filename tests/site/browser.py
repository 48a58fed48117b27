"""Real Chromium, for the tests and the screenshots."""

from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.support.tools import tool

PHONE = {"width": 375, "height": 740}
DESK = {"width": 1280, "height": 900}
_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking", "--disable-component-update"]


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=tool("chromium"), args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()
