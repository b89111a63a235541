import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-gpu",
    "--disable-quic",
    "--no-first-run",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]


@pytest.fixture(scope="session")
def browser():
    program = shutil.which("chromium")
    if program is None:
        pytest.fail("these tests need a chromium program on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=QUIET)


@pytest.fixture
def show(browser, tmp_path):
    """`show(html)` opens a local file, offline. A script error fails the test."""
    page = browser.new_page(viewport={"width": 900, "height": 700}, offline=True)
    errors = []
    page.on("pageerror", lambda error: errors.append(error))

    def open_file(html):
        path = tmp_path / "page.html"
        path.write_text(html, encoding="utf-8")
        page.goto(path.as_uri())
        return page

    page.clock.install()
    yield open_file
    page.close()
    assert not errors
