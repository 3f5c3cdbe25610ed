"""What each format shows, and that a model's text stays text in it."""

import csv
import io
import re

import networkx as nx
import pytest
from markdown_it import MarkdownIt

import opmap
from opmap import formats
from opmap.inputs import Input
from opmap.render import render
from opmap.render.view import View
from tests.relay.support import main, region
from tests.support import EXAMPLES, pair

DOORBELL = pair(EXAMPLES / "doorbell-v2")
HOSTILE = "=cmd|' [red]x[/red] <b>*y*</b> `z` [a](b) \x07\x1b]0;title\x07\u202e"


@pytest.fixture(scope="module")
def hostile():
    return opmap.report(
        main(f"%0 = nn.relu(%x) /* span={HOSTILE}:0:0 */;\ntanh(%0)"), main("%0 = nn.relu(%x);\ntanh(%0)")
    )


def test_the_listing_is_in_source_order_with_a_target_on_each_line(cli):
    lines = cli("report", *DOORBELL).stdout.splitlines()
    assert lines[0] == "32 operators: 22 ethos-u (3 regions), 4 cmsis-nn (1 region), 6 host"
    listed = [found.groups() for line in lines if (found := re.match(r"(\S+) +<- +%(\d+) = ", line))]
    assert [int(number) for _, number in listed] == list(range(31))
    assert [number for target, number in listed if target == "cmsis-nn"] == ["21", "22", "23", "24"]


def test_a_composite_that_is_not_adjacent_is_continued():
    source = main("%0 = exp(%x);\n%1 = erf(%x);\n%2 = tanh(%0);\n%3 = (%1, %2);\nconcatenate(%3)")
    pattern = '%5 = fn (%b, Composite="npu.both") {\n%4 = exp(%b);\ntanh(%4)\n};\n%5(%a)'
    partitioned = main("%0 = erf(%x);\n%1 = @npu_0(%x);\n%2 = (%0, %1);\nconcatenate(%2)") + region(pattern)
    text = render(opmap.report(source, partitioned), "text")
    assert (
        "npu       <- npu.both (continued)  [npu_0]\nnpu       <-     %2 = tanh(%0)\n             %3 = (%1, %2)\n"
        in text
    )


def test_a_removed_operator_does_not_break_a_composite():
    source = main("%0 = exp(%x);\n%1 = negative(2f);\nadd(%0, %1)")
    pattern = '%5 = fn (%b, Composite="npu.both") {\n%4 = exp(%b);\nadd(%4, -2f)\n};\n%5(%a)'
    text = render(opmap.report(source, main("@npu_0(%x)") + region(pattern)), "text")
    assert "\nremoved   <- %1" in text
    assert "continued" not in text


@pytest.mark.parametrize(("only", "shown"), [("host", 6), ("cmsis-nn", 4), ("offloaded", 26), ("host,cmsis-nn", 10)])
def test_only_narrows_the_listing(cli, only, shown):
    assert (
        len(list(csv.DictReader(io.StringIO(cli("report", *DOORBELL, "--only", only, "--format", "csv").stdout))))
        == shown
    )


def test_only_takes_the_host_s_own_name(cli):
    named = ("report", *DOORBELL, "--host-target", "hexagon", "--only")
    assert cli(*named, "hexagon").stdout == cli(*named, "host").stdout


def test_a_misspelt_target_is_refused(cli):
    assert "choose from host, ethos-u, cmsis-nn" in cli("report", *DOORBELL, "--only", "ethosu", status=2).stderr


def test_summary_leaves_out_the_listing(cli):
    text = cli("report", *DOORBELL, "--summary").stdout
    assert "[host-island]" in text
    assert "<-" not in text


@pytest.mark.parametrize("name", ["text", "json", "csv", "markdown", "html", "tvmc"])
def test_a_saved_report_renders_as_a_fresh_one(tmp_path, name):
    fresh = opmap.report(*DOORBELL)
    opmap.save(fresh, tmp_path / "saved.json")
    assert render(opmap.load(tmp_path / "saved.json"), name) == render(fresh, name)


@pytest.mark.parametrize(
    ("name", "start"), [("a.json", "{"), ("a.csv", "function,id"), ("a.md", "**32"), ("a.txt", "32 op")]
)
def test_the_extension_picks_the_format(cli, tmp_path, name, start):
    assert not cli("report", *DOORBELL, "-o", name).stdout
    assert (tmp_path / name).read_text().startswith(start)


@pytest.mark.parametrize("name", ["text", "terminal", "csv", "markdown", "tvmc"])
def test_no_control_character_of_a_name_is_written(hostile, name):
    assert not re.search("[\x07\u202e]|\x1b]", render(hostile, name))


def test_rich_markup_stays_text(hostile, monkeypatch):
    monkeypatch.setenv("COLUMNS", "200")
    assert "[red]x[/red]" in render(hostile, "terminal")


def test_a_formula_stays_text(hostile):
    assert next(csv.DictReader(io.StringIO(render(hostile, "csv"))))["name"].startswith("'=cmd|")


def test_markdown_stays_text(hostile):
    page = MarkdownIt().enable("table").render(render(hostile, "markdown"))
    assert "=cmd|' [red]x[/red] &lt;b&gt;*y*&lt;/b&gt; `z` [a](b)" in page


def test_a_target_s_name_stays_text_as_a_column_of_markdown():
    partitioned = main("@npu_0(%x)") + region("exp(%a)").replace('"npu"', '"<b>npu</b>"')
    text = render(opmap.report(main("exp(%x)"), partitioned), "markdown", View(by="kind"))
    page = MarkdownIt().enable("table").render(text)
    assert "<th>&lt;b&gt;npu&lt;/b&gt;</th>" in page
    assert "<b>" not in page


def test_a_report_as_a_networkx_graph():
    report = opmap.report(*pair(EXAMPLES / "doorbell-v2"))
    graph = opmap.to_networkx(report)
    assert list(graph) == list(range(32))
    assert nx.is_directed_acyclic_graph(graph)
    (erf,) = [index for index, op in graph.nodes(data="op") if op == "erf"]
    assert {"id": "%14", "status": "host", "target": "host"}.items() <= graph.nodes[erf].items()
    assert [graph.nodes[user]["op"] for user in graph.successors(erf)] == ["qnn.quantize"]


def test_readers_build_networkx_graphs_that_keep_operand_order():
    graph = formats.read(Input("x", b"def @main(%x, %y) { %0 = subtract(%y, %x); multiply(%0, %0) }"))
    x, y, difference, square = nx.topological_sort(graph)
    assert (difference.operands, square.operands) == ([y, x], [difference, difference])
    assert nx.ancestors(graph, square) == {x, y, difference}
    assert list(graph.copy().subgraph([x, difference]).edges) == [(x, difference)]
