"""Draws docs/explorer.png again, from a build by Vela: `python -m tests.explorer.screenshot`."""

import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from playwright.sync_api import sync_playwright

from tests.explorer.support import settle
from tests.support import EXAMPLES, ROOT

if __name__ == "__main__":
    with TemporaryDirectory() as folder, sync_playwright() as playwright:
        build = ["compile", EXAMPLES / "gesture.tflite", "--target", "ethos-u55-128", "--report", "page.html"]
        subprocess.run([sys.executable, "-m", "opmap", *build], cwd=folder, check=True)
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"), args=["--disable-lcd-text"])
        page = browser.new_page(viewport={"width": 1440, "height": 960}, device_scale_factor=1.5)
        page.goto(Path(folder, "page.html").as_uri())
        page.get_by_role("button", name="Cycles by layer").click()
        page.locator("#verdict a").first.click()
        settle(page)
        page.mouse.move(0, 0)
        page.screenshot(path=ROOT / "docs" / "explorer.png")
