"""The page says what the terminal says: the same figures for a layer, and the same operators for a name."""

import random
from urllib.parse import urlencode

import pytest

import opmap
from opmap import wording
from opmap.render.breakdown import by_layer
from opmap.render.html import render
from opmap.render.html.layers import listed_layers
from opmap.render.html.page import asset
from opmap.render.view import Shown, View
from opmap.reports.model import Finding
from opmap.reports.roles import roles
from opmap.reports.selection import place_names, select
from tests.explorer.support import address, chosen, details, fragmented, go_to, profiled, row, rows
from tests.support import pair

pytestmark = pytest.mark.browser

# The event is sent at once, since waiting a frame for each address would take too long.
_AT_EACH = """([links, selectors]) => links.map((link) => {
  history.replaceState(null, "", `#${link}`);
  dispatchEvent(new Event("hashchange"));
  return selectors.map((selector) => document.querySelector(selector)?.textContent ?? null);
})"""
_ROW = "#layers [aria-selected=true]"


def texts_at(page, addresses, *selectors):
    return page.evaluate(_AT_EACH, [[urlencode(each) for each in addresses], selectors])


def timed(case):
    return opmap.report(*pair(case), profiles=[case / "profile.json.gz"])


@pytest.fixture
def vit(corpus):
    return timed(corpus / "fusion/vit")


def terminal_rows(report, only):
    """By path, the number of operators and the first cost that `--by layer` prints."""
    table, steps, found = by_layer(Shown(report, View(frozenset(only), by="layer"))), [], {}
    for entry in table.entries:
        steps[entry.depth :] = [entry.name]
        if not entry.name.startswith("("):
            found["/".join(steps)] = sum(entry.targets.values()), table.measures[0].words(entry.costs[0])
    return found


@pytest.mark.parametrize("case", ["fusion/vit", "onnxruntime/qnn-bert", "vela/resnet-islands"])
def test_layers_have_the_terminals_figures_even_with_constants_hidden(visit, corpus, case):
    folder = corpus / case
    logs = [*folder.glob("*.xml"), *folder.glob("*.csv"), *folder.glob("qnn_op_trace.json")]
    report = timed(folder) if case.startswith("fusion") else opmap.report(*pair(folder), logs=logs)
    page = visit(render(report), viewport={"width": 1900, "height": 900})
    page.locator("#layers").evaluate("pane => pane.classList.remove('closed')")
    main = report.target_of(max(report.operators, key=lambda operator: operator.macs or 0))
    for only, hide in (([], ["constants"]), ([main], ["constants"])):
        expected = terminal_rows(report, only)
        links = [[("layer", path), *(("only", n) for n in only), *(("hide", n) for n in hide)] for path in expected]
        shown = texts_at(page, links, "#notice", f"{_ROW} .operators", f"{_ROW} .figure:last-child", "#details")
        compared = 0
        for (path, (number, words)), (notice, operators, cost, described) in zip(expected.items(), shown, strict=True):
            if only and notice:  # under `--only`, the terminal folds what is left anew
                continue
            compared += 1
            assert (int(operators or 1), cost) == (number, words.partition(" (")[0]), path
            assert only or not report.timings or words in described, path
        assert compared >= 4


def test_a_filter_finds_the_operators_that_only_lists(visit, corpus):
    split = fragmented(3)
    split.findings = [Finding("split-operator", "It is split.", ("0",), (0,), (0,))]
    for report in (split, opmap.report(*pair(corpus / "relay/hexagon-devices"))):
        names = place_names(report)
        shown = texts_at(visit(render(report)), [{"only": name} for name in names], "#matches", "#notice")
        whole = wording.count(len(report.operators), "operator")
        assert shown == [[f"{len(select(report, [name]))} of {whole}", ""] for name in names]


def test_the_search_finds_every_name_in_layers(visit, vit):
    page = visit(render(vit))
    names = sorted({layer.name for layer in listed_layers(vit, roles(vit))[1:]})
    assert {"attention", "layers.{0-2}", "layers.1", "fc{1-2}", "fc2"} <= set(names)
    shown = texts_at(page, [{"q": name} for name in names], "#matches", "#layers .rows")
    for name, (matches, tree) in zip(names, shown, strict=True):
        assert int(matches.split()[0]) >= len(select(vit, [name])) > 0, name
        assert name in tree
    go_to(page, "q=layers.1/attention")
    assert page.inner_text("#matches") == f"{len(select(vit, ['layers.1/attention']))} of 110 operators"


def test_an_operator_and_a_fused_kernel_name_their_own_layer(visit, vit):
    page = visit(render(vit), "#op=40")
    assert "Layer net/vit/layers.1/attention/q_proj Name node_MatMul_73" in details(page)
    page.locator("#details a", has_text="MatMulAddFusion").click()
    assert "Part of net/vit/layers.1/attention/q_proj" in details(page)


def test_rows_that_are_no_layer_choose_what_they_count(visit, vit):
    page = visit(render(vit), viewport={"width": 1440, "height": 1400})
    row(page, "layers", "other operators").click()
    assert chosen(page, "layers") == ["▾ other operators 6 45.5 us"]
    assert "6 operators %27, %38, %61" in details(page)
    assert "Time 45.5 us" in details(page)
    page.reload()
    assert chosen(page, "layers") == ["▸ other operators 6 45.5 us"]
    assert rows(page, "layers")[-2:] == ["No source operator 327.2 us", "outside the kernels 1.10 ms"]
    page.locator(".cell", has_text="No source operator").click()
    assert "Time 327.2 us (13%)" in details(page)
    assert chosen(page, "layers") == ["No source operator 327.2 us"]
    page.locator("th a", has_text="outside the kernels").click()
    assert "Time 1.10 ms (45%)" in details(page)
    assert "only" not in address(page)


def test_kernels_across_layers_have_the_terminals_row(visit):
    report = fragmented(4, ("mix_{}/a/relu", "sum_{}/b/tanh", "gate_{}/c/sin"))
    report.timings = profiled().timings
    table = by_layer(Shown(report, View(by="layer")))
    (across,) = [entry.costs[0] for entry in table.entries if entry.name == "(kernels and regions across layers)"]
    page = visit(render(report), viewport={"width": 1900, "height": 1400})
    page.locator("#layers").evaluate("pane => pane.classList.remove('closed')")
    row(page, "layers", "across layers").click()
    assert chosen(page, "layers") == [f"kernels and regions across layers {wording.duration(across)}"]
    assert f"Time {table.measures[0].words(across)}" in details(page)
    assert address(page) == "#across=layers"
    go_to(page, "only=host")
    assert not any("across" in text for text in rows(page, "layers"))


def test_the_page_rounds_as_python_does(visit):
    page = visit(f'<p id="data">{{"targets": []}}</p><script>{asset("dom.js")}</script>')
    draw = random.Random(1)
    times = [step / 40 for step in range(400)] + [999.94, 999.95, 1125, 1375, 999_995, 1_125_000]
    times += [draw.randrange(10**7) / 8 for _ in range(500)]
    numbers = [0, 999, 1000, 1023, 1250, 1280, 1750, 999_949, 999_950, 1_048_524, 1_048_525, -1250]
    numbers += [draw.randrange(10**5) * 50 for _ in range(500)] + [draw.randrange(10**4) * 256 for _ in range(500)]
    for name, values in (("duration", times), ("quantity", numbers), ("size", numbers)):
        assert page.evaluate(f"values => values.map({name})", values) == list(map(getattr(wording, name), values))
    shares = page.evaluate("Array.from({ length: 401 }, (_, part) => percent(part, 400))")
    assert shares == [wording.percent(part, 400) for part in range(401)]
