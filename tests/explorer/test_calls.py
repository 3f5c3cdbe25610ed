"""A composite's call in the partitioned program, and the operators that it runs."""

import re

import pytest

import opmap
from opmap.render.html import render
from tests.explorer.support import address, begin, chosen, details, go_to, row
from tests.support import pair

pytestmark = pytest.mark.browser


def test_a_call_stands_for_its_composite_and_the_reverse(page):
    row(page, "source", "%2 = nn.bias_add").click()
    assert begin(chosen(page, "program"), "ethos-u %20 = nn.bias_add", "ethos-u %23 = %22(")
    row(page, "program", "%25 = %24(").click()
    assert re.findall(r"(%\d+) =", " ".join(chosen(page, "source"))) == ["%5", "%6", "%7", "%8"]
    assert details(page).startswith("Composite ethos-u.qnn_conv2d")
    assert chosen(page, "program")[-1].startswith("ethos-u %25 = %24(")


def test_one_call_of_a_shared_function_stands_for_its_own_operators(visit, corpus):
    report = opmap.report(*pair(corpus / "relax/llama-cutlass"))
    page = visit(render(report))
    row(page, "program", "(blocks_0_k_weight").click()
    heading, transpose, product = chosen(page, "source")
    assert "cutlass.matmul_transposed" in heading and "blocks_0_k_weight" in transpose and "R.matmul" in product
    assert begin(chosen(page, "program"), "cutlass lv1 = cls.fused")
    group = address(page)
    go_to(page, "line=2")  # the attributes of the model's own function
    assert "No operator is matched" in details(page)
    go_to(page, group)
    page.locator("#program").get_by_role("button", name="Place 2 of 2").click()
    assert begin(chosen(page, "program"), "cutlass lv1 = cls.fused")


def test_a_composites_attribute_stands_for_it(visit, corpus):
    report = opmap.report(*pair(corpus / "relax/squeezenet-cudnn-composites"))
    line = max(range(len(report.program)), key=lambda at: '"Composite"' in report.program[at])
    page = visit(render(report), f"#line={line + 1}")
    assert details(page).startswith("Composite cudnn.")
    assert '"Composite"' in "".join(chosen(page, "program"))


def test_the_call_of_a_region_that_is_defined_in_place_stands_for_it(visit, corpus):
    page = visit(render(opmap.report(*pair(corpus / "relay/twins-dnnl-inline"))))
    row(page, "program", "%1 = %0(").click()
    assert details(page).startswith("Region ")
    assert chosen(page, "program")[0].startswith("dnnl %0 = fn")
