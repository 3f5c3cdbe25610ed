"""A report's page, used in a browser."""

import re

import pytest
from msgspec.structs import replace

import opmap
from opmap.graph import Step
from opmap.render.html import render
from opmap.reports.model import Report
from tests.explorer.support import (
    MARKUP,
    PHONE,
    address,
    begin,
    chip,
    chosen,
    details,
    fragmented,
    in_both_browsers,
    row,
    rows,
    settle,
    with_markup,
)
from tests.support import pair

pytestmark = pytest.mark.browser

CONTEXT = ["cmsis-nn %21 = qnn.conv2d", "cmsis-nn %22 = nn.bias_add", "cmsis-nn %23 = qnn.req", "cmsis-nn %24 = clip"]


@in_both_browsers
def test_an_operator_shows_its_counterpart_and_details(page):
    row(page, "source", "%14 = erf").click()
    assert begin(chosen(page, "program"), "host %3 = erf")
    assert "%14 erf" in chosen(page, "flow")[0]
    for fact in ("Layer gate", "Evidence structure", "no erf is offloaded", "float32[1, 24, 24, 16]", "host-island"):
        assert fact in details(page)
    assert address(page) == "#op=14"


def test_a_counterpart_out_of_view_is_scrolled_to(page):
    row(page, "source", "%9 = qnn.conv2d").click()
    assert begin(chosen(page, "program"), "ethos-u %13 = qnn.conv2d", "ethos-u %26(")
    assert "MACs 82,944 (static estimate)" in details(page)


def test_a_line_of_the_program_leads_back_to_the_source(page):
    row(page, "program", "%10 = nn.bias_add").click()
    assert begin(chosen(page, "source"), "cmsis-nn %22 = nn.bias_add")
    row(page, "program", "%12 = fn").click()
    assert begin(chosen(page, "source"), "cmsis-nn cmsis-nn.qnn_conv2d", *CONTEXT)
    assert details(page).startswith("Composite cmsis-nn.qnn_conv2d")


def test_a_region_is_marked_at_its_call_and_its_definition(page):
    row(page, "program", "%5 = @tvmgen").click()
    assert address(page) == "#region=tvmgen_default_tvmgen_default_ethos_u_main_1"
    assert re.findall(r"(%\d+) =", " ".join(chosen(page, "source"))) == ["%16", "%17", "%18", "%19", "%20"]
    page.locator("#program").get_by_role("button", name="Place 1 of 2").click()
    assert chosen(page, "program")[0].startswith("ethos-u def @tvmgen_default_tvmgen_default_ethos_u_main_1")


def test_an_opaque_region_is_one_line_for_many_operators(visit):
    page = visit(render(fragmented(3)))
    row(page, "program", "ethos-u#1").click()
    assert begin(chosen(page, "source"), "ethos-u %3:", "ethos-u %4:")
    row(page, "source", "%6:").click()
    assert "ethos-u#2" in "".join(chosen(page, "program"))


def test_a_function_stands_for_the_operators_in_it(page):
    row(page, "program", "def @main").click()
    assert "6 operators %0, %13, %14, %15, %30, return" in details(page)


def test_a_finding_is_marked_in_a_program_without_functions(visit):
    page = visit(render(fragmented(2)), "#finding=1")
    assert begin(chosen(page, "program"), "host %1:", "host %3:")


def test_the_overview_links_to_operators(page):
    page.locator("#verdict a", has_text="host-island").click()
    assert begin(chosen(page, "source"), "host %13", "host %14", "host %15")
    page.locator("th a", has_text="cmsis-nn").click()
    assert address(page) == "#finding=2&only=cmsis-nn"
    page.keyboard.press("Escape")
    assert begin(rows(page, "source"), "cmsis-nn cmsis-nn.qnn_conv2d", *CONTEXT)
    strip = page.locator(".strip")
    strip.click(position={"x": strip.bounding_box()["width"] * 14.5 / 32, "y": 35})
    assert address(page) == "#op=14&only=cmsis-nn"
    assert begin(chosen(page, "source"), "host %14")


def test_a_region_opens_to_its_composites_with_bytes_on_the_edges(page):
    assert begin(rows(page, "flow")[:3], "input %image", "27.0 KiB %0 qnn.quantize", "6.8 KiB ethos-u %1-%12")
    row(page, "flow", "%1-%12").click()
    assert begin(rows(page, "flow", ".inside")[:2], "6.8 KiB %1-%4 ethos-u.qnn_conv2d", "9.0 KiB %5-%8 ethos-u.qnn")
    row(page, "flow", "%5-%8").click()
    assert re.findall(r"(%\d+) =", " ".join(chosen(page, "source"))) == ["%5", "%6", "%7", "%8"]
    page.keyboard.press("ArrowLeft")
    assert rows(page, "flow", ".inside") == []


def test_search_and_filters_combine_and_survive_a_reload(page):
    page.fill("#search", "QUANTIZE gate")
    assert begin(rows(page, "source"), "host %13", "host %15")
    assert page.inner_text("#matches") == "2 of 32 operators"
    page.fill("#search", "conv2d(")
    chip(page, "cmsis-nn").click()
    page.reload()
    assert begin(rows(page, "source"), "cmsis-nn cmsis-nn.qnn_conv2d", CONTEXT[0])
    page.fill("#search", "")
    chip(page, "host").click()
    assert page.inner_text("#matches") == "10 of 32 operators"
    chip(page, "offloaded").click()
    assert page.inner_text("#matches") == "32 of 32 operators"
    page.fill("#search", "[no such")
    assert "No operator passes" in page.inner_text("#source")


@in_both_browsers
def test_the_keyboard_alone_is_enough(page):
    visited = []
    for key in ("j", "n", "n", "p", "k", "c", "r", "Escape", "End", "/", "e", "r", "f", "Enter", "Escape", "Escape"):
        page.keyboard.press(key)
        visited.append(address(page))
    assert visited[:5] == ["#op=0", "#op=13", "#op=14", "#op=13", "#op=12"]
    assert begin(visited[5:7], "#group=", "#region=")
    assert visited[7:9] == ["", "#op=return"]
    assert visited[-3:] == ["#op=14&q=erf", "#q=erf", ""]


def test_every_operator_has_a_link(page, doorbell):
    for operator in doorbell.operators:
        page.evaluate("hash => location.hash = hash", f"op={operator.id.lstrip('%')}")
        assert details(page).startswith(operator.text)


def test_a_trail_is_shown(visit, doorbell):
    first = replace(doorbell.operators[0], trail=(Step("Legalize", ("divide", "round")), Step("FoldConstant", ())))
    page = visit(render(replace(doorbell, operators=[first, *doorbell.operators[1:]])), "#op=0")
    assert "Legalize divide, round FoldConstant removed" in details(page)


def test_markup_from_a_model_stays_text(visit, doorbell):
    page = visit(render(with_markup(doorbell)), "#finding=1")
    page.click("#unfold")
    page.locator("#details a code").first.click()
    assert f"Name context{MARKUP}" in details(page)
    page.keyboard.press("r")
    assert f"Full name tvmgen_default_cmsis_nn_main_0{MARKUP}" in details(page)
    page.locator("th a", has_text="cmsis-nn").click()
    settle(page)
    assert page.inner_text("#matches") == "4 of 32 operators"
    assert MARKUP in page.title()
    assert page.locator("img").count() == 0


def test_the_theme_follows_the_system_until_it_is_switched_for_good(visit, doorbell):
    page = visit(render(doorbell), color_scheme="dark")
    background = "getComputedStyle(document.body).backgroundColor"
    assert page.evaluate(background) == "rgb(20, 23, 28)"
    page.click("#theme")
    assert page.evaluate(background) == "rgb(255, 255, 255)"
    page.reload()
    assert page.evaluate(background) == "rgb(255, 255, 255)"


def test_a_phone_shows_one_pane_at_a_time(visit, doorbell):
    page = visit(render(doorbell), "#op=27", viewport=PHONE)
    assert rows(page, "program") == []
    page.get_by_role("button", name="Partitioned").click()
    assert begin(chosen(page, "program"), "ethos-u %33 = qnn.dense", "ethos-u %39(")
    assert page.evaluate("document.documentElement.scrollWidth") == PHONE["width"]


def test_the_overview_reads_without_scripts(visit, doorbell):
    words = visit(render(doorbell), java_script_enabled=False).inner_text("body")
    assert "22 ethos-u (3 regions)" in words
    assert "host-island" in words
    assert "download the file" in words


def test_a_large_report_draws_only_what_is_in_view(visit):
    page = visit(render(fragmented(3334)), "#op=9998")
    assert begin(chosen(page, "program"), "host %6665")
    page.click("#unfold")
    chip(page, "host").click()
    assert page.inner_text("#matches") == "3,334 of 10,002 operators"
    assert page.locator("*").count() < 3000


def test_a_report_without_operators_says_so(visit):
    page = visit(render(Report(format="relay", operators=[])))
    page.locator("#picture").click()
    page.keyboard.press("n")
    assert "The source has no operators." in page.inner_text("#source")


@pytest.mark.parametrize(
    "case",
    [
        "relay/resnet18-simplify-dnnl",
        "relay/hexagon-devices",
        "relax/llama-cublas-runcodegen-fusetir",
        "relax/early-exit-if-show-meta",
        "vela/while-variables",
    ],
)
def test_real_reports_link_each_operator_to_its_lines(visit, corpus, case):
    report = opmap.report(*pair(corpus / case))
    page = visit(render(report))
    if report.regions:
        page.click("#unfold")
    several = len({operator.function for operator in report.operators}) > 1
    for operator in report.operators[:: len(report.operators) // 8 + 1]:
        page.evaluate(
            "hash => location.hash = hash", f"op={f'{operator.function}.' * several}{operator.id.lstrip('%')}"
        )
        assert details(page).startswith(" ".join(operator.text.split()))
        if operator.counterparts:
            assert " ".join(report.program[min(operator.counterparts)].split())[:80] in chosen(page, "program")[0]
        else:
            assert chosen(page, "program") == []
