"""A pane holds elements only for the rows in view, so it must add them however it is scrolled."""

import pytest

import opmap
from opmap.render.html import render, render_diff
from tests.explorer.support import fragmented, in_both_browsers, settle
from tests.support import pair

pytestmark = pytest.mark.browser

_BLANK = """(list) => {
  const [view, whole] = [list, list.firstElementChild].map((element) => element.getBoundingClientRect());
  const overlap = (box) => Math.max(0, Math.min(box.bottom, view.bottom) - Math.max(box.top, view.top));
  const rows = [...list.querySelectorAll("[role=option]")].map((row) => overlap(row.getBoundingClientRect()));
  return Math.round(overlap(whole) - rows.reduce((a, b) => a + b, 0));
}"""
# The event is sent at once, since waiting a frame for each of the steps would take too long.
_MOST_BLANK = f"""(list) => Math.max(...[...Array(22).fill(29), ...Array(14).fill(-19)].map((step) => {{
  list.scrollTop += step;
  list.dispatchEvent(new Event("scroll"));
  return ({_BLANK})(list);
}}))"""


@in_both_browsers
def test_the_wheel_leaves_no_blank(visit, corpus):
    page = visit(render(opmap.report(*pair(corpus / "relay/deeplab-ethosu"))), viewport={"width": 1280, "height": 800})
    for pane in page.locator(".list:visible").all():
        pane.hover()
        for _ in range(9):
            page.mouse.wheel(0, 100)
            settle(page)
            assert pane.evaluate(_BLANK) == 0
    assert page.locator("#source .list").evaluate("list => list.scrollTop") > 500


@pytest.mark.parametrize("is_diff", [False, True])
def test_small_steps_leave_no_blank_at_any_height(visit, is_diff):
    report = fragmented(90)
    page = visit(render_diff(opmap.diff(fragmented(60), report)) if is_diff else render(report))
    for height in (600, 800, 811):
        page.set_viewport_size({"width": 1280, "height": height})
        settle(page)
        assert {pane.evaluate(_MOST_BLANK) for pane in page.locator(".list:visible").all()} == {0}
