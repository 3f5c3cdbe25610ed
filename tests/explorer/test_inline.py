"""The explorer as a notebook's output: several frames on a page that is not theirs."""

import pytest

import opmap
from tests.support import EXAMPLES, pair

pytestmark = pytest.mark.browser

TALL = {"width": 1100, "height": 2400}  # a browser draws no frame that is out of sight


def notebook(visit, *results, is_light=True, **options):
    outputs = "".join(result.explore()._repr_html_() for result in results)
    body = f'<body data-jp-theme-light="{str(is_light).lower()}"><input id="cell" autofocus>{outputs}'
    page = visit(f"<!doctype html>{body}", viewport=TALL, **options)
    page.set_default_timeout(10_000)
    for frame in page.frames[1:]:
        frame.wait_for_selector("[role=option]:visible")
    return page


def test_links_work_in_their_own_frame_and_leave_the_notebook_alone(visit, doorbell):
    diff = opmap.diff(opmap.report(*pair(EXAMPLES / "doorbell-v1")), doorbell)
    page = notebook(visit, doorbell, doorbell, diff)
    assert page.evaluate("document.activeElement.id") == "cell"
    before = page.evaluate("[location.href, history.length]")
    first, second, third = page.frames[1:]
    first.locator("#verdict a").first.click()
    first.wait_for_selector("#details header")
    assert second.locator("#details header").count() == 0
    third.locator("#verdict a").first.click()
    third.wait_for_selector("#verdict a[aria-current=true]")
    assert [frame.evaluate("location.href") for frame in (first, third)] == ["about:srcdoc"] * 2
    assert page.evaluate("[location.href, history.length]") == before


@pytest.mark.parametrize("is_light", [True, False])
def test_the_frame_takes_the_notebooks_theme(visit, doorbell, is_light):
    page = notebook(visit, doorbell, is_light=is_light, color_scheme="null")  # Playwright forces no scheme
    page.frames[1].wait_for_selector(f"#theme[aria-pressed={str(not is_light).lower()}]")
