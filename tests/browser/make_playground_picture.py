"""Writes docs/images/playground.png. Run `python -m tests.browser.make_playground_picture`."""

import io
import shutil
import tempfile
from pathlib import Path

from PIL import Image
from playwright.sync_api import sync_playwright

from tests.browser.conftest import QUIET
from tests.browser.jupyter import ROOT, jupyter_lab

CELL = "import nn\nnn.playground(hidden=[6, 4], noise=0.05, epochs=250)"


def main():
    with (
        tempfile.TemporaryDirectory() as folder,
        jupyter_lab(Path(folder)) as lab,
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET) as browser,
        lab.open(browser, [CELL], width=1080, height=1200) as page,
    ):
        page.get_by_label("Unit h2[1]").click()
        page.locator(".ggp-total").wait_for()
        page.mouse.move(0, 0)
        shot = page.screenshot(clip=page.locator(".ggp").bounding_box())
    # A palette takes a third of the bytes.
    small = Image.open(io.BytesIO(shot)).convert("RGB").quantize(256, Image.Quantize.MAXCOVERAGE)
    small.save(ROOT / "docs/images/playground.png", optimize=True)


if __name__ == "__main__":
    main()
