"""Time, cycles, memory and the build, in `diff`, `check` and `compare`."""

import json
import re
from contextlib import suppress
from random import Random

import pytest
from msgspec.structs import replace

import opmap
from opmap import BudgetError
from opmap.diffing.model import Edit
from opmap.graph import Placement
from opmap.render import diff_markdown, diff_text
from opmap.render.diff_builds import render_builds
from opmap.reports.codec import to_json
from opmap.reports.model import Build, Estimate, Finding, Timing
from tests.analysis.models import chain, report_of

MODEL = chain("conv", "relu", "conv", "tanh")


def built(cycles=(100, 0, 100, 50), sram=(10, 0, 40, 20), ops=MODEL, **fields):
    report = report_of(ops)
    for operator, *figures in zip(report.operators, cycles, sram, strict=True):
        operator.cycles, operator.sram = figures
    estimate = Estimate(sum(filter(None, cycles)), sum(filter(None, cycles)) / 2)
    return replace(report, **{"estimate": estimate, "memory": {"sram": max(sram), "flash": 500}, **fields})


def timed(*kernels, ticks=False):
    timings = [
        Timing(f"k{at}", "npu", None if ticks else time, members, time if ticks else None)
        for at, (time, *members) in enumerate(kernels)
    ]
    return replace(report_of(MODEL), timings=timings, runs=9)


def text(old, new, **options):
    return [" ".join(line.split()) for line in diff_text.render_diff(opmap.diff(old, new, **options)).splitlines()]


def test_a_slower_build_is_a_change_with_the_operators_behind_it():
    lines = text(built(), built(cycles=(400, 0, 80, 50)))
    assert lines[0] == "4 operators: none changed; cycles 250 -> 530 (+112%)"
    start = lines.index("cycles (the compiler's estimate): 250 -> 530 (+112%)")
    assert lines[start + 1 : start + 3] == ["+300 100 -> 400 nn.conv2d %0", "-20 100 -> 80 nn.conv2d %2"]
    assert text(built(), built())[0] == "4 operators: no changes"


def test_memory_without_allocations_names_both_peaks_and_has_no_rows_to_contradict_its_total():
    old, new = built(), built(sram=(60, 0, 30, 25))
    moved = "the peak moved from nn.conv2d %2 to nn.conv2d %0"
    assert f"sram (the compiler's figure): 40 B -> 60 B (+50%); {moved}" in text(old, new)
    assert not any(cost.operators for cost in opmap.diff(old, new).costs)
    assert "sram (the compiler's figure): 40 B -> 90 B (+125%)" in text(old, built(memory={"sram": 90}))


def test_kernels_that_share_operators_are_compared_as_one_and_add_up():
    old, new = timed((10, 0, 1), (5, 2), (5, 3), (1,)), timed((9, 0), (4, 1), (3, 2), (5, 3), (2,))
    (time,) = opmap.diff(old, new).costs
    assert [(part.old, part.new, part.after) for part in time.operators] == [(10, 13, (0, 1)), (5, 3, (2,)), (1, 2, ())]
    assert sum(part.growth for part in time.operators) == time.new - time.old
    assert "time (measured, 9 runs): 21.0 us -> 23.0 us (+9.52%)" in text(old, new)


def test_cycles_that_fall_because_work_left_for_the_host_are_qualified():
    new = built(cycles=(100, 0, None, None), ops=chain("conv", "relu", "conv@host", "tanh@host"))
    assert opmap.diff(built(), new).notes == ["cycles leave out the host, and 2 operators came to it or left it"]


def test_limits_are_opt_in_and_hold_to_the_per_cent():
    old, new = built(), built(cycles=(125, 0, 100, 50), memory={"sram": 40, "flash": 505})
    assert not opmap.diff(old, new).regressions
    assert not opmap.diff(old, new).changed
    assert not opmap.diff(old, new, max_slowdown=10, max_memory_growth=1).regressions
    assert not opmap.diff(new, old, max_slowdown=0, max_memory_growth=0).regressions
    found = opmap.diff(old, new, max_slowdown=9.9, max_memory_growth=0.9)
    assert [sentence.split(" grew")[0] for sentence in found.regressions] == ["cycles", "estimated time", "flash"]
    assert found.regressed[0] == (0,)
    assert opmap.diff(old, built(memory={**old.memory, "dram": 1}), max_memory_growth=50).breaches


@pytest.mark.parametrize(
    ("old", "new", "limit", "message"),
    [
        (report_of(MODEL), built(), {"max_slowdown": 5}, "OLD has no figure for speed"),
        (built(), report_of(MODEL), {"max_memory_growth": 5}, "NEW has no figure for memory"),
        (timed((1, 0)), timed((1, 0), ticks=True), {"max_slowdown": 5}, "no common figure"),
        (built(), built(), {"max_slowdown": float("nan")}, "expected a percentage"),
    ],
)
def test_a_limit_that_lacks_its_figure_is_an_error(old, new, limit, message):
    with pytest.raises(opmap.OpmapError, match=message):
        opmap.diff(old, new, **limit)


def test_a_diff_names_both_builds_and_what_differs():
    old = built(build=Build("kws", "Vela 4.5", "u55", {"optimise": "Size", "same": "1"}), opsets={"ai.onnx": 13})
    new = built(build=Build("kws", "Vela 5.2", "u55", {"same": "1", "flag": ""}), opsets={"ai.onnx": 17})
    assert opmap.diff(old, new).build_edits == [
        Edit("compiler", "Vela 4.5", "Vela 5.2"),
        Edit("opset ai.onnx", "13", "17"),
        Edit("optimise", "Size", None),
        Edit("flag", None, "set"),
    ]
    assert text(old, new)[:3] == [
        "4 operators: none changed, but the build did",
        "old: kws, Vela 4.5 for u55",
        "new: kws, Vela 5.2 for u55",
    ]
    assert "Differs: optimise: Size → default" in diff_markdown.render_diff(opmap.diff(old, new))
    assert text(report_of(MODEL), new)[:2] == ["4 operators: no changes", "old: not recorded"]


def test_budgets_on_cycles_time_and_memory():
    opmap.check(built(), max_cycles="0.25k", max_time=0.125, max_memory={"sram": 40, "FLASH": "0.5KiB"})
    with pytest.raises(BudgetError) as caught:
        opmap.check(built(), max_cycles=249, max_time=0.1, max_memory="sram=39")
    cycles, time, memory = caught.value.breaches
    assert "cycles 250 (the compiler's estimate), 1 too much\n  100 cycles: nn.conv2d %0" in cycles
    assert "estimated time 125.0 us" in time
    assert memory.endswith("1 B too much\n  40 B: nn.conv2d %2")
    with pytest.raises(BudgetError, match=r"time 2.00 ms \(measured\).*\n  2.00 ms on npu: k0 \(%0-%1\)"):
        opmap.check(replace(timed((2000, 0, 1)), estimate=Estimate(1, 1)), max_time=1)


@pytest.mark.parametrize(
    ("report", "budget", "message"),
    [
        (report_of(MODEL), {"max_cycles": 9}, "has no cycles"),
        (report_of(MODEL), {"max_time": 9}, "has no time"),
        (timed((1, 0), ticks=True), {"max_time": 9}, "--tick-rate"),
        (built(), {"max_memory": ["sarm=9"]}, "no figure for sarm; it has sram, flash"),
        (built(), {"max_memory": ["sram=9KB"]}, "64KiB"),
        (built(), {"max_memory": ["64KiB"]}, "POOL=SIZE"),
        (built(), {"max_cycles": -1}, "expected a number"),
    ],
)
def test_a_budget_that_lacks_its_figure_neither_passes_nor_fails(report, budget, message):
    with pytest.raises(opmap.OpmapError, match=message) as caught:
        opmap.check(report, **budget)
    assert not isinstance(caught.value, BudgetError)


def test_a_mismatch_passes_no_gate():
    stale = replace(built(), findings=[Finding("mismatch", "dilation differs", ("%0",), (0,))])
    with pytest.raises(BudgetError, match=r"do not match.*\n  dilation differs"):
        opmap.check(stale, require={"nn.conv2d": "npu"})
    assert opmap.diff(built(), stale).regressions
    assert opmap.diff(stale, built()).notes == ["OLD has a mismatch: dilation differs"]


def test_an_operator_whose_region_is_unknown_is_on_its_target():
    whole, open_ended = (report_of(chain("conv@npu/0/npu.conv", "relu@npu/0/npu.conv")) for _ in range(2))
    open_ended.operators[1].placements = (Placement("npu", None, None, None),)
    opmap.check(open_ended, min_offloaded=100, require={"relu": "npu"}, max_regions=1)
    assert not opmap.diff(whole, open_ended).changed
    open_ended.operators[0].placements, open_ended.regions = open_ended.operators[1].placements, []
    assert not opmap.diff(open_ended, whole).changed
    with pytest.raises(opmap.OpmapError, match="does not know npu's regions"):
        opmap.check(open_ended, max_regions=1)


def test_compare_sets_builds_of_any_format_side_by_side():
    other = replace(report_of(chain("conv", "erf@host", "erf@host"), format="tflite"), build=Build(options={"o": "2"}))
    reports = {"a": built(), "b|c": other}
    lines = [" ".join(line.split()) for line in render_builds(reports, "text").splitlines()]
    for line in ("o - 2", "offloaded 4 (100%) 1 (33%)", "cycles (the compiler's estimate) 250 -", "b|c 2 erf"):
        assert line in lines
    assert render_builds(reports, "markdown").startswith("|  | a | b\\|c |")
    assert json.loads(render_builds(reports, "json"))["builds"][1]["on_host"] == {"erf": 2}


def test_a_report_with_odd_figures_is_gated_and_rendered_or_refused():
    whole = replace(built(build=Build("m", "c", "t", {"o": "1"})), timings=timed((3, 0, 1), (2, 3), (1,)).timings)
    random, saved, opened = Random(0), to_json(whole).decode(), 0
    places = list(re.finditer(r'(?<=[:\[]) ?(\d+(\.\d+)?|"[^"]*")', saved))
    for place in places * 2:
        odd = random.choice(["0", "null", "-1", "1e-9", "1e300", str(10**30), str(10**400), '""', '"|\\n<b>"'])
        with suppress(opmap.OpmapError):
            report = opmap.load(saved[: place.start()] + odd + saved[place.end() :])
            opened += 1
            render_builds({"a": report, "b": whole}, random.choice(["text", "markdown", "json"]))
            for pair in ((whole, report), (report, whole)):
                found = opmap.diff(*pair, max_slowdown=0, max_memory_growth=0)
                assert json.loads(found.to_json())["costs"]
                assert "\n<b>" not in diff_text.render_diff(found) + diff_markdown.render_diff(found)
            opmap.check(report, max_cycles=1, max_time=0, max_memory="sram=1")
    assert opened > 30
