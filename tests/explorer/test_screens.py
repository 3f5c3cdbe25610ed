"""Small screens, and what must stay readable."""

import pytest

import opmap
from opmap.render.html import render, render_diff
from tests.explorer.support import LANDSCAPE, PHONE, begin, chosen, fragmented, profiled, rows, settle

pytestmark = pytest.mark.browser

SMALLEST = {"width": 320, "height": 568}

_IS_CUT = """(element) => {
  for (; element !== document.body; element = element.parentElement)
    if (element.scrollHeight > element.clientHeight + 1) return true;
  return false;
}"""
# The browser paints the text's colour over the page's, so that opacity and any colour space count.
_CONTRAST = """(label) => {
  const canvas = document.createElement("canvas").getContext("2d", { willReadFrequently: true });
  const luminance = (colour, alpha) => {
    Object.assign(canvas, { fillStyle: colour, globalAlpha: alpha }).fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((c) => ((c / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  let alpha = 1;
  for (let element = label; element; element = element.parentElement) alpha *= getComputedStyle(element).opacity;
  const paper = luminance(getComputedStyle(document.body).backgroundColor, 1);
  const ink = luminance(getComputedStyle(label).color, alpha);
  return Math.max(paper / ink, ink / paper);
}"""


def test_a_phone_shows_a_finding_whole(visit, doorbell):
    page = visit(render(doorbell), viewport=PHONE)
    assert [link.evaluate(_IS_CUT) for link in page.locator("#verdict a:visible").all()] == [False, False]


def test_a_phone_on_its_side_has_room_for_the_listing_and_the_details(visit):
    page = visit(render(profiled(10)), "#op=14", viewport=LANDSCAPE)
    assert len(rows(page, "source")) >= 12
    assert begin(chosen(page, "source"), "host %14")
    for part in ("#source", "#details"):
        box = page.locator(part).bounding_box()
        assert 0 <= box["y"] < box["y"] + box["height"] <= LANDSCAPE["height"] + 1
    for viewport in (LANDSCAPE, PHONE):
        page.set_viewport_size(viewport)
        settle(page)
        assert page.evaluate("document.documentElement.scrollWidth") == viewport["width"]


def test_nothing_scrolls_sideways_at_320_pixels(visit):
    long = fragmented(4, [f"{'encoder' * 12}/{'block' * 12}_{{}}/{name}" for name in "abc"])
    long.timings = profiled().timings
    page = visit(render(long), viewport=SMALLEST)
    page.locator(".cell", has_text="block").click()
    for each in (
        page,
        visit(render_diff(opmap.diff(profiled(2), profiled(3))), "#new=3", viewport=SMALLEST),
    ):
        settle(each)
        for part in ("html", "#figures", "#details"):
            assert each.locator(part).evaluate("part => part.scrollWidth - part.clientWidth") == 0, part


def test_faded_labels_keep_their_contrast(visit, doorbell):
    page = visit(render(doorbell), "#only=cmsis-nn")
    for scheme in ("light", "dark"):
        page.emulate_media(color_scheme=scheme)
        assert page.locator("#flow .faded .gap span", has_text="KiB").first.evaluate(_CONTRAST) >= 3
