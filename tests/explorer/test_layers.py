"""The layer tree, the pictures of time, and the other things that a report knows."""

import pytest
from msgspec.structs import replace

import opmap
from opmap.graph import Placement
from opmap.render.html import render
from opmap.reports.model import Build, Finding, Gain
from tests.explorer.support import (
    MARKUP,
    address,
    begin,
    chip,
    chosen,
    details,
    fragmented,
    go_to,
    in_both_browsers,
    profiled,
    row,
    rows,
    settle,
    with_markup,
)
from tests.support import pair

pytestmark = pytest.mark.browser

_WIDTHS = """(cells) => Object.fromEntries(cells.map((cell) =>
  [cell.title, Math.round(100 * cell.offsetWidth / cell.parentElement.clientWidth)]))"""


def cells(page):
    """Each cell's title, and its width in per cent."""
    settle(page)
    return page.locator(".cell").evaluate_all(_WIDTHS)


def test_the_tree_folds_repeats_opens_to_operators_and_drives_the_panes(visit):
    page = visit(render(profiled(40)))
    assert rows(page, "layers")[:3] == ["▾ net 120 1.60 ms", "▾ block_{0-39} 120 1.60 ms", "▾ mix 80 1.20 ms"]
    row(page, "layers", "each of the 40").click()
    row(page, "layers", "block_2").click()
    assert address(page) == "#layer=net%2Fblock_2"
    assert begin(chosen(page, "source"), "ethos-u %6 ", "ethos-u %7 ", "host %8 ")
    assert len(chosen(page, "program")) == 2
    assert "Time 40.0 us (2%), measured over 20 runs" in details(page)
    for key in ("ArrowDown", "ArrowRight", "ArrowDown"):
        page.keyboard.press(key)
    assert address(page) == "#op=6"
    assert chosen(page, "layers") == ["▸ a 40", "a RELU"]  # its region's time is not divided
    assert "Time, shared 30.0 us (2%) ethos-u#2, 2 operators" in details(page)
    page.keyboard.press("ArrowLeft")
    assert address(page) == "#layer=net%2Fblock_2%2Fmix"
    go_to(page, "layer=net/block_31/mix")
    assert chosen(page, "layers") == ["▸ mix 2 30.0 us"]
    chip(page, "host").click()
    assert chosen(page, "layers") == ["▸ mix 0"]  # the choice stays, though the filter leaves none of it
    page.keyboard.press("Escape")
    assert not any("mix" in text for text in rows(page, "layers"))


@in_both_browsers
def test_the_icicle_shows_each_kernel_once_and_all_of_the_time(visit):
    page = visit(render(profiled()))
    regions = {f"ethos-u#{number}: 30.0 us (15%), ethos-u": 15 for number in range(4)}
    assert cells(page) == {
        "net/block_{0-3}: 160.0 us (80%), ethos-u 75%, host 25%": 80,
        "net/block_{0-3}/mix: 120.0 us (60%), ethos-u": 60,
        **regions,
        "net/block_{0-3}/gate: 40.0 us (20%), host": 20,
        "SIN \u00d74: 40.0 us (20%), host": 20,
        "No source operator: 40.0 us (20%), host": 20,
    }
    page.locator(".cell", has_text="No source").click()
    assert details(page).startswith("Kernel Reorder")
    page.locator(".cell", has_text="mix").click()
    assert cells(page) == dict.fromkeys(regions, 25)
    page.keyboard.press("ArrowRight")
    page.keyboard.press("Enter")
    assert begin(chosen(page, "source"), "ethos-u %3 ", "ethos-u %4 ")
    assert ["30.0 us" in text for text in chosen(page, "source")] == [True, False]
    page.get_by_role("button", name="All", exact=True).click()
    assert len(cells(page)) == 9


def test_the_strip_is_weighted_by_time_on_request(visit):
    page = visit(render(profiled()))
    assert "80.0 us (40%)" in page.inner_text("#figures tr:has-text('host')")
    picked = []
    for mode in ("Time in order", "Operators in order"):
        page.get_by_role("button", name=mode).click()
        page.locator(".strip").click(position={"x": page.locator(".strip").bounding_box()["width"] * 0.38, "y": 20})
        picked.append(address(page))
    assert picked == ["#op=5&picture=cost", "#op=4&picture=operators"]


def test_thousands_of_small_kernels_are_one_cell_that_opens(visit):
    page = visit(render(profiled(400)))
    page.locator(".cell", has_text="400 smaller").click()
    assert len(cells(page)) == 21


def test_markup_in_layers_kernels_and_the_build_stays_text(visit):
    report = replace(profiled(), build=Build("m", "c", "t", {"o": "v"}), memory={MARKUP: 1})
    page = visit(render(with_markup(report)), "#kernel=9")
    assert details(page).startswith(f"Kernel Reorder{MARKUP}")
    assert f"m{MARKUP}" in page.inner_text("#title")
    assert page.locator("img").count() == 0


def test_the_overview_has_the_build_memory_and_findings_with_the_minor_ones_folded(visit):
    report = replace(fragmented(3), build=Build("kws", "Vela 5.2.0", "ethos-u55-128"), memory={"sram": 74480})
    report.findings = [
        Finding("host-island", "SIN splits it.", ("2", "5"), (2, 5), (5,), Gain(2, 18432, 4000)),
        Finding("tiny-region", "It is tiny.", ("0",), (0,), minor=True),
    ]
    report.operators[0] = replace(report.operators[0], placements=(Placement("ethos-u", None, None, None),))
    page = visit(render(report), "#finding=1")
    assert "kws, Vela 5.2.0 for ethos-u55-128" in page.inner_text("#title")
    assert "Memory sram 72.7 KiB" in page.inner_text("#figures")
    assert "Cause %5 SIN Regions 3 → 1 Bytes 18.0 KiB no longer moved MACs 4.0k would leave the host" in details(page)
    assert "It is tiny" not in page.inner_text("#verdict")
    page.get_by_text("1 minor finding").click()
    page.get_by_text("It is tiny").click()
    assert address(page) == "#finding=2"
    go_to(page, "op=0")
    assert "Target ethos-u Region none is known" in details(page)


def test_constants_can_be_hidden_and_a_long_list_opens(visit, corpus):
    page = visit(render(opmap.report(*pair(corpus / "relay/deeplab-ethosu"))), "#q=%3D+qnn.dequantize")
    before = rows(page, "source")
    chip(page, "Hide constants").click()
    assert address(page).endswith("&hide=constants")
    assert len(rows(page, "source")) < len(before)
    go_to(page, "layer=MobilenetV2&hide=constants")
    assert page.inner_text("#matches") == "225 of 227 operators"
    page.get_by_role("button", name="and 173 more").click()
    page.locator("#details").get_by_role("link", name="%190", exact=True).click()
    assert address(page) == "#op=190&hide=constants"


def test_a_region_has_a_short_label_and_one_legend(page):
    name = "tvmgen_default_tvmgen_default_ethos_u_main_1"
    assert not any("tvmgen" in text for text in rows(page, "source") + rows(page, "flow"))
    page.get_by_text("Regions' full names").click()
    assert f"ethos-u#1 {name}" in " ".join(page.inner_text("#legend").split())
    page.locator("#legend a", has_text="ethos-u#1").click()
    assert details(page).startswith("Region ethos-u#1")
    assert name in details(page)
