"""Reasons, islands, heavy operators and regions."""

from dataclasses import replace

import pytest

import opmap
from opmap.analysis import analyse
from opmap.analysis.findings import CODES
from opmap.analysis.messages import abridge
from opmap.analysis.what_if import WhatIf
from opmap.formats.relay.costs import COSTS
from opmap.mapping import Measurement, Refusal
from opmap.reports.model import Gain
from tests.analysis.edits import layer
from tests.analysis.models import Op, chain, conv, mapping_of, report_of
from tests.onnx.test_listings import ON_CUDA, log, model
from tests.support import ROOT


def reasons(ops):
    return [o.reason and f"{o.reason.kind}: {o.reason.text}" for o in report_of(ops).operators]


def findings(ops, code):
    return [finding for finding in report_of(ops).findings if code in (finding.code, *finding.also)]


def on_host(ops):
    return [replace(op, place="host") for op in ops]


def test_doorbell_points_at_the_dilation_and_the_erf(doorbell):
    assert doorbell[0].findings == []
    dilation, island = doorbell[1].findings[:2]
    assert (dilation.code, dilation.operators[0]) == ("second-choice", "%21")
    assert "differs in dilation=[3, 3]" in dilation.message
    assert (island.code, island.operators) == ("host-island", ("%13", "%14", "%15"))
    assert island.message == (
        "erf %14 is on the host (hint: no erf is offloaded in this build), in an island %13-%15 that splits ethos-u "
        "between ethos-u#0 and ethos-u#1. Estimated gain: 3 regions instead of 4, 18.0 KiB less moved."
    )
    assert ([doorbell[1].operators[index].id for index in island.causes], island.gain) == (["%14"], Gain(1, 18432, 0))


def test_every_host_operator_has_a_reason_and_none_is_put_in_the_compilers_mouth(doorbell):
    assert {o.reason.kind for o in doorbell[1].operators if o.status == "host"} == {"hint", "knock-on"}


def test_what_finishes_a_refused_convolution_is_a_knock_on():
    refused = on_host(layer("b", "a out", 3, dilation="[9, 9]"))
    assert reasons([*layer("a", "input", 3), *refused])[2:] == [
        None,
        "hint: other nn.conv2d went to npu; this one differs in dilation=[9, 9]",
        "knock-on: goes with nn.conv2d %3, which is on the host",
        "knock-on: goes with nn.conv2d %3, which is on the host",
    ]


def test_the_compilers_word_comes_first():
    ops = [*layer("a", "input", 3), *on_host(layer("b", "a out", 3))]
    ops[4] = replace(ops[4], reason="bias too wide")
    assert reasons(ops)[4] == "compiler: bias too wide"


def test_a_split_operator_whose_work_stayed_behind_is_on_the_host_with_its_drivers_advice():
    mapping = mapping_of(chain("conv@npu+host"))
    (node,) = mapping.source.operators
    mapping.matches[node].mostly_host, mapping.record.hints[node] = True, "add a lowering"
    (operator,) = analyse(mapping).operators
    assert (operator.status, operator.reason.kind, operator.reason.text) == ("host", "hint", "add a lowering")


def test_an_operator_that_is_offloaded_alone_is_not_blamed_on_its_neighbour():
    assert reasons(chain("conv", "relu@npu", "erf@host", "relu@host"))[3].startswith("hint: other relu went to npu")


def test_a_hint_admits_when_nothing_visible_differs():
    assert "looks like %0" in reasons(chain("conv", "conv@host"))[1]


def test_an_operator_out_of_its_pattern_is_not_told_that_its_rank_differs():
    fused = [conv("a", place="npu/0/dense"), Op("b", "add", ("a",), "npu/0/dense", layer="a")]
    rest = [Op("c", "erf", ("b",), "host", shape=(8, 32)), Op("d", "add", ("c",), "host", shape=(8, 32))]
    assert reasons([*fused, *rest])[3] == "hint: other add went to npu only after nn.conv2d; this one follows erf"


def test_a_value_between_accepted_ones_is_not_offered_as_the_cause():
    def hint(stride):
        return reasons(
            [conv("a", strides="[1]"), conv("b", "a", strides="[3]"), conv("c", "b", "host", strides=stride)]
        )[2]

    assert hint("[4]").endswith("differs in strides=[4]")
    assert hint("[2]").endswith("no single attribute or type sets this one apart")


def test_removed_and_unknown_operators_get_no_guess():
    assert reasons(chain("conv", "copy@removed", "erf@unknown")) == [None] * 3


def test_host_operators_at_the_ends_are_no_island():
    assert findings(chain("quantize@host", "conv", "softmax@host"), "host-island") == []


def test_an_island_is_seen_through_removed_operators():
    (island,) = findings(chain("conv", "copy@removed", "erf@host", "conv@npu/1"), "host-island")
    assert island.operators == ("%2",)
    assert "between npu_0 and npu_1. Estimated gain: 1 region instead of 2, 512 B less moved." in island.message


@pytest.mark.parametrize("neighbour", ["unknown", "npu/?"])
def test_a_neighbour_in_doubt_hides_no_island(neighbour):
    ops = chain("conv", f"relu@{neighbour}", "erf@host", f"relu@{neighbour}", "conv@npu/1")
    (island,) = findings(ops, "host-island")
    assert (island.operators, island.gain.regions) == (("%2",), 1)


def test_the_users_of_a_merged_duplicate_read_the_one_that_was_kept():
    twins = [Op("a", "erf", ("0",), "removed"), Op("b", "relu", ("a",), "npu/1"), Op("c", "erf", ("0",), "host")]
    (island,) = findings([*chain("conv"), *twins], "host-island")
    assert (island.causes, island.gain.regions) == ((1, 3), 1)


def test_many_islands_with_one_cause_are_one_finding_and_outrank_a_larger_island():
    steps = [step for block in range(14) for step in (f"conv@npu/{block}", "pad@host")]
    ops = chain(*steps, "conv@npu/14", "erf@host", "conv@npu/15")
    ops[-2] = replace(ops[-2], shape=(1, 8, 8, 16))
    ops[1:28:2] = [replace(op, reason=f"Mode 3 of block{op.key}/pad is not supported.") for op in ops[1:28:2]]
    pads, erf = findings(ops, "host-island")
    assert (pads.causes, pads.gain.regions, erf.causes) == (tuple(range(1, 28, 2)), 14, (29,))
    assert "split npu in 14 places. Estimated gain: 2 regions instead of 16" in pads.message


def test_an_island_is_blamed_on_the_operator_whose_tensors_cross_and_names_the_others():
    ops = [
        conv("big"),
        Op("small", "mean", ("big",), shape=(4,)),
        Op("pack", "stack", ("small",), "host", shape=(4,), reason="Unsupported."),
        Op("gather", "gather_nd", ("big", "pack"), "host"),
        conv("last", "gather", "npu/1"),
    ]
    (island,) = findings(ops, "host-island")
    assert island.message.startswith("gather_nd %3 is on the host")
    assert "; stack %2 must be fixed too." in island.message
    assert (island.causes, island.gain.regions) == ((2, 3), 1)
    assert [WhatIf(report_of(ops), COSTS).gain(fixed).regions for fixed in ([2], [3], [2, 3])] == [0, 0, 1]


def test_parallel_islands_must_both_be_fixed():
    sides = [Op(key, op, ("0",), "host") for key, op in (("a", "erf"), ("b", "sin"))]
    (island,) = findings([*chain("conv"), *sides, Op("c", "add", ("a", "b"), "npu/1")], "host-island")
    assert (island.causes, island.gain.regions) == ((1, 2), 1)


def test_a_saved_report_gives_its_causes_and_the_gain_of_any_fix(doorbell):
    what_if, operators = WhatIf(doorbell[1], COSTS), doorbell[1].operators
    erf, *_ = what_if.distinct_causes()
    assert [operators[index].op for index in erf] == ["erf"]
    assert what_if.gain(erf) == Gain(1, 18432, 0)


def test_a_profile_ranks_by_measured_time_and_finds_a_slow_operator_without_macs():
    mapping = mapping_of(chain("conv", "conv@host", "conv@npu/1", "topk@host"))
    assert [finding.operators for finding in analyse(mapping).findings] == [("%1",)]
    times = zip(mapping.source.operators, ("npu", "host", "npu", "host"), (5, 20, 5, 70), strict=True)
    mapping.record.measurements = [Measurement(node.id, target, time, (node,)) for node, target, time in times]
    slow, island = analyse(mapping).findings
    assert (slow.code, slow.gain.microseconds, slow.minor, island.gain.microseconds) == (
        "heavy-host-operator",
        70,
        False,
        20,
    )
    assert "70.0 us (70%) of measured time offloaded" in slow.message


def test_a_finding_that_is_small_beside_the_best_is_minor_and_last():
    ops = [*chain("conv", "erf@host"), Op("tiny", "relu", ("1",), "npu/1"), conv("heavy", "tiny", "host", kernel=99)]
    assert [(finding.code, finding.minor) for finding in report_of(ops).findings] == [
        ("heavy-host-operator", False),
        ("host-island", False),  # it halves the regions
        ("tiny-region", True),
    ]


def test_only_a_hint_leads_to_the_probe():
    ops = chain("conv", "erf@host", "conv@npu/1", "sin@host", "conv@npu/2")
    mapping = mapping_of([*ops[:3], replace(ops[3], reason="Unsupported."), ops[4]])
    assert not any("opmap probe" in finding.message for finding in analyse(mapping).findings)
    mapping.traits.can_probe = True
    assert {f.causes: "opmap probe" in f.message for f in analyse(mapping).findings} == {(1,): True, (3,): False}


def test_a_reason_is_cut_only_between_sentences():
    rule = "The scale must be one of " + ", ".join(map(str, range(200))) + "."
    assert abridge(rule) == rule[:-1]
    assert (
        abridge(f"Bad scale in {'block/' * 30}. {rule}")
        == "Bad scale in block/block/block/block/...k/block/block/block/. [...]"
    )


def test_a_heavy_host_operator_has_a_twentieth_of_the_work():
    assert findings([conv("a", kernel=5), conv("b", "a", "host", kernel=1)], "heavy-host-operator") == []
    (heavy,) = findings([conv("a", kernel=3), conv("b", "a", "host", kernel=1)], "heavy-host-operator")
    assert "1.0k MACs (10%) offloaded" in heavy.message


def test_a_symbolic_batch_does_not_hide_a_convolution_on_the_host():
    ops = [replace(op, shape=(None, 8, 8, 4)) for op in chain("conv", "conv@host")]
    (heavy,) = report_of(ops, shape=(None, 8, 8, 4)).findings
    assert (heavy.code, heavy.operators, heavy.gain.macs) == ("heavy-host-operator", ("%1",), None)


def test_a_region_is_tiny_if_it_does_less_than_it_moves():
    ops = [*chain("conv", "erf@host"), Op("last", "relu", ("1",), "npu/1")]
    (tiny,) = findings(ops, "tiny-region")
    assert tiny.operators == ("%2",)
    assert "256 operations for 512 B moved" in tiny.message


@pytest.mark.parametrize("figure", ["cycles", "time"])
def test_a_region_with_most_of_the_cycles_or_time_is_not_tiny(figure):
    mapping = mapping_of([*chain("conv", "erf@host"), Op("last", "argmax", ("1",), "npu/1")])
    first, _, last = mapping.source.operators
    if figure == "cycles":
        mapping.record.region_cycles = {"npu_0": 24, "npu_1": 76}
    else:
        mapping.record.measurements = [Measurement("0", "npu", 24, (first,)), Measurement("1", "npu", 76, (last,))]
    assert [finding.code for finding in analyse(mapping).findings] == ["host-island"]


def test_an_operator_over_many_regions_is_a_finding():
    (split,) = findings(chain("conv@" + "+".join(["host", *(f"npu/{n}" for n in range(6))])), "split-operator")
    assert (split.causes, split.gain.regions) == ((0,), 5)
    assert split.message.startswith("nn.conv2d %0 is split over 6 regions and the host.")
    assert findings(chain("pad@npu/0+npu/1+npu/2"), "split-operator") == []


@pytest.mark.parametrize(("cycles", "codes"), [(760_000, ["slow-operator"]), (200_000, [])])
def test_an_operator_without_macs_that_takes_most_cycles_is_slow(cycles, codes):
    mapping = mapping_of(chain("conv", "argmax"))
    mapping.record.figures["cycles"] = dict(zip(mapping.source.operators, (240_000, cycles), strict=True))
    assert [finding.code for finding in analyse(mapping).findings] == codes


def test_a_long_reason_ends_the_message():
    rule = "The scale must be one of " + ", ".join(map(str, range(40))) + "."
    ops = chain("conv", "erf@host", "conv@npu/1")
    (island,) = findings([ops[0], replace(ops[1], reason=rule), ops[2]], "host-island")
    assert island.message.startswith("erf %1 is on the host and splits npu")
    assert island.message.endswith(f"512 B less moved. The compiler says: {rule}")


def test_a_profile_of_the_host_alone_does_not_call_its_heavy_operators_minor():
    mapping = mapping_of(chain("conv@host", "relu@host"))
    mapping.record.measurements = [Measurement(node.id, "host", 5, (node,)) for node in mapping.source.operators]
    (finding,) = analyse(mapping).findings
    assert (finding.minor, finding.causes) == (False, (0,))
    assert finding.message.startswith("nn.conv2d %0 takes 5.0 us on the host")


@pytest.mark.onnxruntime
def test_an_island_in_a_gpus_work_costs_the_bytes_that_are_copied():
    (island,) = opmap.report(model(), logs=[log(ON_CUDA)]).findings
    assert (island.code, island.gain.bytes) == ("host-island", 4 * (8 * 4 * 4 + 8))  # Det's operand and result


def test_every_code_is_documented():
    page = (ROOT / "docs" / "findings.md").read_text(encoding="utf-8")
    assert [code for code in CODES if f"### `{code}`" not in page] == []


def test_what_is_on_the_host_on_purpose_is_nothing_to_fix():
    ops = chain("conv", "conv@host", "qnn.quantize@host", "conv@npu/1")
    ops[1] = replace(ops[1], reason=Refusal("The CPU is faster.", "on purpose"))
    report = report_of(ops)
    assert report.findings == []
    assert [op.reason.kind for op in report.operators if op.reason] == ["compiler", "knock-on"]
    assert WhatIf(report, COSTS).distinct_causes() == []


def test_a_refused_operator_beside_a_deliberate_one_is_blamed_alone():
    ops = chain("conv", "erf@host", "take@host", "conv@npu/1")
    ops[2] = replace(ops[2], reason=Refusal("The CPU is faster.", "on purpose"))
    (island,) = findings(ops, "host-island")
    assert (island.indices, island.gain.regions) == ((1,), 0)


def test_a_build_for_the_cpu_gets_no_hint():
    mapping = mapping_of(chain("conv@host", "relu@host"))
    mapping.traits.meant_for_host = True
    report = analyse(mapping)
    assert (report.findings, [op.reason for op in report.operators]) == ([], [None, None])


def test_heavy_operators_take_the_time_of_their_fused_kernels(corpus):
    pytest.importorskip("onnx")
    case = corpus / "fusion" / "resnet"
    report = opmap.report(case / "source.onnx", case / "partitioned.onnx", profiles=[case / "profile.json.gz"])
    (finding,) = report.findings
    assert "take 419.2 us on the host" in finding.message
    assert {report.operators[index].op for index in finding.indices} == {"Conv", "Gemm"}


def test_a_refused_convolution_gains_the_time_of_its_fused_kernel():
    mapping = mapping_of(chain("relu", "conv@host", "relu@host"))
    first, *fused = mapping.source.operators
    mapping.record.measurements = [
        Measurement("npu", "npu", 10, (first,)),
        Measurement("fused", "host", 90, tuple(fused)),
    ]
    finding = analyse(mapping).findings[0]
    assert (finding.causes, finding.gain.microseconds) == ((1,), 90)


@pytest.mark.parametrize(("follower", "causes"), [("erf", (1, 2, 3, 4)), ("tanh", (1, 2))])
def test_a_fix_joins_regions_although_one_of_its_operators_is_outside_the_island(follower, causes):
    refused = Refusal("Not for uint8.", "type")
    ops = [
        Op("ids", "relu", shape=(1, 8, 8, 4), dtype="int32"),
        Op("positions", "take", ("ids",), "host", reason=refused),
        Op("scaled positions", "erf", ("positions",), "host"),
        Op("words", "take", ("input",), "host", reason=refused),
        Op("scaled words", follower, ("words",), "host"),
        Op("sum", "add", ("scaled positions", "scaled words"), "npu/1"),
        conv("last", "sum", "npu/1"),
    ]
    (finding,) = report_of(ops).findings
    assert (finding.causes, finding.gain.regions, finding.also) == (causes, 1, ("tiny-region",))
