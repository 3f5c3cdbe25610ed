"""Pages in real headless browsers, each started once."""

import shutil

import pytest

import opmap
from opmap.render.html import render
from tests.explorer.support import LAPTOP
from tests.support import EXAMPLES, pair


@pytest.fixture(scope="session")
def doorbell():
    return opmap.report(*pair(EXAMPLES / "doorbell-v2"))


@pytest.fixture(scope="package")
def launch():
    from playwright.sync_api import sync_playwright

    started = {}

    def browser(name):
        if name not in started and name == "firefox":  # the system's own, over WebDriver BiDi
            path = shutil.which("firefox-esr")
            started[name] = playwright.firefox.launch(channel="moz-firefox", executable_path=path)
        elif name not in started:
            started[name] = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        return started[name]

    with sync_playwright() as playwright:
        yield browser
        for each in started.values():
            each.close()


@pytest.fixture
def browser_name():
    """`support.in_both_browsers` overrides it."""
    return "chromium"


@pytest.fixture
def visit(launch, browser_name, tmp_path):
    """Open a page's text from a file. No page may log anything, raise, open a dialog or request more than itself."""
    pages, problems = [], []

    def open_page(html, address="", viewport=LAPTOP, **options):
        path = tmp_path / f"{len(pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = launch(browser_name).new_page(viewport=viewport, offline=browser_name == "chromium", **options)
        pages.append(page)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", lambda error: problems.append(error.stack or error.message))
        page.on("dialog", lambda dialog: (problems.append(dialog.message), dialog.dismiss()))
        page.on("request", lambda r: r.url.startswith((path.as_uri(), "data:")) or problems.append(r.url))
        page.goto(path.as_uri() + address)
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def page(visit, doorbell):
    return visit(render(doorbell))
