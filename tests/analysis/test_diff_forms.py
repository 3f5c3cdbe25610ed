"""Operators in another form: quantised, rewritten or fused; and a diff by layer."""

import json
from dataclasses import replace as edit

import pytest
from msgspec.structs import replace

import opmap
from opmap.render import diff_markdown
from opmap.render.diff_summary import headline
from opmap.reports.model import Build, Estimate, Timing
from tests.analysis.models import Op, chain, report_of


def model(*steps, dtype="int8"):
    """From `op@place:dtype`."""
    ops = chain(*(step.partition(":")[0] for step in steps))
    ops = [edit(op, dtype=step.partition(":")[2] or dtype) for op, step in zip(ops, steps, strict=True)]
    report = report_of(ops, dtype="float32" if steps[0].startswith("quantize") else dtype)
    for tensor in report.tensors:
        tensor.dtype = dtype if tensor.kind == "constant" else tensor.dtype
    return report


def estimated(ops, *cycles, names=None):
    report = report_of(ops, names=names)
    for operator, figure in zip(report.operators, cycles, strict=True):
        operator.cycles = figure
    return replace(report, estimate=Estimate(total) if (total := sum(filter(None, cycles))) else None)


def lines(found):
    return [" ".join(line.split()) for line in str(found).splitlines()]


def worse(old, new):
    return [change.op for change in opmap.diff(old, new).changes if change.regression]


FLOAT = model("conv", "tanh", "conv", dtype="float32")
INTEGER = model("conv", "tanh", "conv")
WITH_FLOAT_ENDS = model("quantize@host", "conv", "tanh", "conv", "dequantize@host:float32")


def test_the_conversions_of_a_quantised_copy_are_counted_apart():
    found = opmap.diff(FLOAT, WITH_FLOAT_ENDS)
    assert headline(found) == "3 -> 5 operators: 3 quantised, 2 conversions added"
    assert found.regressions == []
    assert "quantised 2 nn.conv2d npu type: float32 -> int8" in lines(found)
    assert headline(opmap.diff(WITH_FLOAT_ENDS, FLOAT)) == "5 -> 3 operators: 3 dequantised, 2 conversions deleted"


def test_conversions_that_no_quantising_explains_are_regressions():
    assert worse(INTEGER, WITH_FLOAT_ENDS) == ["quantize", "dequantize"]
    island = model("conv", "dequantize@host:float32", "tanh@host:float32", "quantize@host", "conv")
    assert worse(INTEGER, island) == ["dequantize", "tanh", "quantize"]
    assert worse(model("conv", "tanh@host", "conv"), island) == ["dequantize", "quantize"]


def test_a_quantised_operator_that_falls_to_the_host_is_a_regression():
    assert worse(FLOAT, model("conv", "tanh@host", "conv")) == ["tanh"]


def test_a_conversion_keeps_its_partner_when_one_neighbour_changes():
    longer = model("quantize@host", "erf", "conv", "tanh", "conv", "relu", "dequantize@host:float32")
    assert [change.op for change in opmap.diff(WITH_FLOAT_ENDS, longer).changes] == ["erf", "relu"]


def test_either_of_two_equal_operators_may_be_the_one_that_runs():
    old, new = model("conv", "erf@host", "erf@removed"), model("conv", "erf@removed", "erf@host")
    assert worse(old, new) == []
    assert worse(old, model("conv", "erf@host", "erf@host")) == ["erf"]


def test_a_rewrite_may_stay_on_the_host_but_not_go_there():
    def named(*ops):
        return report_of([*chain("conv"), *ops, Op("end", "relu", ("act",))], names=str)

    written_out = named(Op("act_expand_0", "exp", ("0",), "host"), Op("act", "log", ("act_expand_0",), "host"))
    on_host, on_npu = (named(Op("act", "softplus", ("0",), place)) for place in ("host", "npu"))
    assert headline(opmap.diff(on_host, written_out)) == "3 -> 4 operators: 1 rewritten"
    assert worse(on_host, written_out) == []
    assert worse(on_npu, written_out) == ["exp", "log"]
    assert worse(on_host, named(Op("act", "erf", ("0",), "host"))) == ["erf"]  # only its name is the same


@pytest.mark.parametrize(
    ("ops", "after", "row"),
    [
        (("conv", "tanh", "conv"), (110, None, 100), "-90 200 -> 110 nn.conv2d %0 with tanh %1"),
        (("conv", "pad", "conv"), (100, None, 110), "-90 200 -> 110 nn.conv2d %2 with pad %1"),
        (("conv", "reshape", "conv"), (100, None, 100), "-100 100 -> 0 reshape %1"),
    ],
)
def test_an_operator_that_became_fused_is_compared_with_its_absorber(ops, after, row):
    found = opmap.diff(estimated(chain(*ops), 100, 100, 100), estimated(chain(*ops), *after))
    assert len(found.costs[0].operators) == 1
    assert row in lines(found)


def test_without_a_record_every_producer_that_can_be_the_absorber_is_compared():
    ops = [Op("a", "nn.relu"), Op("b", "tanh", ("a",)), Op("c", "erf", ("a",)), Op("d", "add", ("b", "c"))]
    found = opmap.diff(estimated(ops, 100, 100, 100, 100), estimated(ops, 90, 150, 100, None))
    assert [(part.old, part.new, part.after) for part in found.costs[0].operators] == [
        (300, 250, (1, 2, 3)),
        (100, 90, (0,)),
    ]


def test_a_faster_build_leads_with_its_gains():
    found = lines(opmap.diff(estimated(chain("conv", "conv"), 10, 900), estimated(chain("conv", "conv"), 11, 100)))
    assert found.index("-800 900 -> 100 nn.conv2d %1") < found.index("+1 10 -> 11 nn.conv2d %0")


def test_a_folded_operator_is_timed_with_its_absorber():
    old, new = (report_of(chain("conv", f"relu@{place}")) for place in ("npu", "removed"))
    new.operators[1].folded_into = "%0"
    old.timings, new.timings = [Timing("a", "npu", 5, (0,)), Timing("b", "npu", 9, (1,))], [Timing("a", "npu", 6, (0,))]
    assert [(part.old, part.new, part.after) for part in opmap.diff(old, new).costs[0].operators] == [(14, 6, (0, 1))]


def test_what_was_not_counted_is_no_gain():
    old = estimated(chain("conv", "conv"), 100, 900)
    found = opmap.diff(old, estimated(chain("conv", "conv@host"), 90, None))
    assert headline(found).endswith("cycles 1.0k -> 90 (-91%), not counting the host")
    start = lines(found).index("-10 100 -> 90 nn.conv2d %0")
    assert lines(found)[start + 1] == "900 -> not counted nn.conv2d %1"
    fallen = opmap.diff(old, estimated(chain("conv@host", "conv@host"), None, None), max_slowdown=5)
    assert "cycles (the compiler's estimate): 1.0k -> not counted" in lines(fallen)
    assert fallen.breaches


def test_an_operator_that_a_profile_leaves_out_is_no_gain():
    old, new = report_of(chain("conv", "relu")), report_of(chain("conv", "relu"))
    old.timings, new.timings = [Timing("a", "npu", 5, (0,)), Timing("b", "npu", 9, (1,))], [Timing("a", "npu", 5, (0,))]
    assert "9.0 us -> not counted relu %1" in lines(opmap.diff(old, new))


def test_cycles_of_two_targets_without_clocks_are_qualified():
    old, new = (replace(estimated(chain("conv"), cycles), build=Build(target=str(cycles))) for cycles in (10, 20))
    assert headline(opmap.diff(old, new)).endswith("at clocks that may differ")


def staged(*cycles, last="conv"):
    names = ["net/stem/conv", "net/body.0/a/conv", "net/body.0/b/conv", "net/body.1/a/conv", "net/head/conv"]
    return estimated(chain(*["conv"] * 4, last), *cycles, names=lambda key: names[int(key)])


def test_by_layer_ranks_the_stages_that_changed():
    found = opmap.diff(staged(10, 10, 10, 10, 10), staged(10, 15, 50, 4, 10), by="layer")
    assert lines(found)[-6:] == [
        "Layer Change Cycles",
        "net +39 50 -> 89",
        "body.0 +45 20 -> 65",
        "b +40 10 -> 50",
        "a +5 10 -> 15",
        "body.1/a -6 10 -> 4",
    ]
    assert "| &emsp;body.0 | +45 | 20 → 65 |" in diff_markdown.render_diff(found).replace("\\", "")
    assert [layer["depth"] for layer in json.loads(found.to_json())["layers"]] == [0, 1, 2, 2, 1]


def test_by_layer_gives_no_difference_for_a_layer_that_left_the_estimate():
    found = opmap.diff(staged(10, 10, 10, 10, 10), staged(10, 10, 10, 10, None, last="conv@host"), by="layer")
    assert lines(found)[-2:] == ["net 50 -> over 40 0 -> 1 1 moved", "head 10 -> not counted 0 -> 1 1 moved"]


def test_by_layer_fits_a_screen_and_adds_up():
    def deep(cycles):
        return estimated(chain(*["conv"] * 300), *cycles, names=lambda key: f"block{key}/conv")

    layers = opmap.diff(deep([1] * 300), deep(range(1, 301)), by="layer").layers
    assert (len(layers), layers[0].name, layers[-1].name) == (36, "block299", "(264 other layers)")
    assert sum(layer.new - layer.old for layer in layers) == sum(range(300))


def test_the_command_takes_only_layer(cli, saved):
    assert "regression: 4 operators moved" in cli("diff", "v1.json", "v2.json", "--by", "layer").stdout
    with pytest.raises(opmap.OpmapError, match="--by kind: expected layer"):
        opmap.diff(FLOAT, FLOAT, by="kind")
