"""The chart of SRAM over the run."""

import pytest

from opmap.analysis import analyse
from opmap.render.html import render
from tests.analysis.test_memory import planned
from tests.explorer.support import address, details, settle

pytestmark = pytest.mark.browser


def click_chart(page, share):
    settle(page)
    chart = page.locator("#memory svg")
    chart.click(position={"x": share * chart.bounding_box()["width"], "y": 40})


def test_a_bar_chooses_its_operator_and_the_peak_lists_its_parts(visit):
    page = visit(render(analyse(planned([1, 8, 4, 1], gap=32))))
    assert "peak 12.0 KiB" in page.locator("#memory p").inner_text()
    click_chart(page, 3 / 8)
    assert "op=1" in address(page)
    click_chart(page, 5 / 8)
    assert "peak=1" in address(page)
    assert all(part in details(page) for part in ("result of nn.conv2d %1", "result of nn.conv2d %2", "gaps between"))


def test_a_peak_is_not_lost_among_thousands_of_steps(visit):
    page = visit(render(analyse(planned([1] * 1500 + [64] + [1] * 1500))))
    settle(page)
    heights = page.locator("#memory path").evaluate_all("(paths) => paths.map((path) => path.getBBox().height)")
    assert max(heights) == page.locator("#memory svg").bounding_box()["height"]


def test_a_report_without_an_allocation_has_no_chart(page):
    assert page.locator("#memory").count() == 0
