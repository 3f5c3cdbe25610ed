"""Causes that hold back much of a model: unknown sizes, floating point, and a compiler's own rules."""

import random
from dataclasses import replace

import pytest

import opmap
from opmap.analysis import analyse
from opmap.analysis.what_if import WhatIf
from opmap.formats.relay.costs import COSTS
from opmap.mapping import Refusal
from opmap.reports.codec import to_json
from tests.analysis.models import IMAGE, Op, chain, conv, mapping_of, report_of
from tests.support import pair

NO_SHAPE = Refusal("Cannot get shape", "sizes")
BATCHED = {"shape": (None, 8, 8, 4), "symbols": ("batch size", None, None, None)}


def batched(*steps, reason=""):
    return [replace(op, reason=reason if op.place == "host" else "", **BATCHED) for op in chain(*steps)]


def test_symbolic_inputs_are_one_finding_with_the_compilers_flags():
    mapping = mapping_of(batched("conv@host", "relu@host", "conv@host", reason=NO_SHAPE), **BATCHED)
    mapping.traits.fix_sizes = "--dimension {name}=N"
    (finding,) = analyse(mapping).findings
    assert (finding.code, finding.also) == ("dynamic-shape", ("heavy-host-operator",))
    assert (finding.causes, finding.indices) == ((0,), (0, 1, 2))
    assert (
        "of x keep 3 operators (2 nn.conv2d) on the host; compile with `-- --dimension 'batch size'=N`."
        in finding.message
    )


@pytest.mark.parametrize(
    "ops",
    [batched("conv", "conv@host"), batched("conv@host", "conv@host", reason="Stride is 4."), batched("conv@host")],
    ids=["the target takes them", "the compiler names another cause", "nothing was to be offloaded"],
)
def test_symbolic_inputs_are_not_blamed_without_evidence(ops):
    assert [finding.code for finding in report_of(ops, **BATCHED).findings] == ["heavy-host-operator"]


@pytest.mark.parametrize("reason", [NO_SHAPE, ""])
def test_a_size_that_depends_on_data_is_traced_through_shape_arithmetic(reason):
    open_ended = (1, None, 8, 4)
    ops = [
        conv("first"),
        Op("range", "arange", ("first",), "host", shape=(None,), reason=reason),
        Op("shape", "shape_of", ("range",), "host", shape=(1,), reason=reason),
        Op("twice", "add", ("shape", "shape"), "npu/1", shape=(1,)),
        Op("tile", "dyn.tile", ("first", "twice"), "host", shape=open_ended, reason=reason),
        replace(conv("victim", "tile", "host"), shape=open_ended, reason=reason),
    ]
    report = report_of(ops)
    (finding,) = report.findings
    assert (finding.code, finding.causes, finding.indices) == ("dynamic-shape", (1,), (1, 2, 4, 5))
    assert finding.message.startswith("Sizes stop being known at arange %1")
    assert (finding.gain.regions, set(finding.also)) == (1, {"host-island", "heavy-host-operator", "tiny-region"})
    assert report.operators[-1].reason.text == (reason.text if reason else "its sizes are unknown after arange %1")


def test_one_operator_whose_size_only_the_compiler_knows_does_not_clear_the_inputs():
    ops = batched("relu", *["conv@host"] * 30)
    assert report_of(ops, **BATCHED).findings[0].code == "dynamic-shape"


def test_symbolic_inputs_come_before_a_cause_that_needs_them_fixed():
    unnamed = {"shape": (None, None, 8, 4), "symbols": BATCHED["symbols"], "reason": NO_SHAPE}
    ops = batched("relu@host", "argwhere@host", "conv@host", reason=NO_SHAPE)
    inputs, data = report_of([ops[0], *(replace(op, **unnamed) for op in ops[1:])], **BATCHED).findings
    assert (inputs.causes, inputs.indices, data.causes, data.indices) == ((0,), (0, 1, 2), (1,), (1, 2))
    assert "once the inputs' sizes are fixed" in data.message


@pytest.mark.onnxruntime
def test_a_size_that_only_the_compiler_has_lost_is_traced_by_its_reasons(corpus):
    case = corpus / "fixed-shapes" / "qnn-bert-fixed"
    report = opmap.report(*pair(case), logs=[case / "qnn_op_trace.json"])
    (finding,) = report.findings
    assert (finding.code, [report.operators[index].op for index in finding.causes]) == (
        "dynamic-shape",
        ["GreaterOrEqual"],
    )
    assert (len(finding.indices), finding.gain.regions) == (23, 3)


@pytest.mark.parametrize("logs", [[], ["compiler.log"]])
def test_an_unquantised_model_is_one_finding(corpus, logs):
    case = corpus / "vela" / "kws-float-all-cpu"
    (finding,) = opmap.report(*pair(case), logs=[case / log for log in logs]).findings
    assert finding.message.startswith("Quantise this model: floating point keeps 13 operators")
    assert (finding.code, finding.gain.regions) == ("heavy-host-operator", -1)


def test_one_float_layer_does_not_make_a_model_unquantised():
    ops = chain("conv", "conv", "qnn.dequantize@host", "conv@host")
    mapping = mapping_of([*ops[:2], *(replace(op, dtype="float32") for op in ops[2:])])
    mapping.traits.integer_only = True
    (finding,) = analyse(mapping).findings
    assert (finding.causes, "Quantise" in finding.message) == ((3,), False)


def test_a_target_that_takes_floats_is_not_told_to_quantise_for_a_wrong_width():
    ops = [
        replace(op, dtype="float64", reason=Refusal("float64 is not supported", "type")) for op in chain("conv@host")
    ]
    assert report_of(ops, dtype="float64").findings[0].message.startswith("nn.conv2d %0 is on the host")


def test_what_a_compilers_rule_holds_back_is_blamed_on_the_operator_before_it(corpus):
    report = opmap.report(*pair(corpus / "edgetpu" / "deeplabv3"))
    (finding,) = report.findings
    assert [report.operators[index].op for index in finding.causes] == ["RESIZE_BILINEAR"]
    assert finding.gain.macs > 100_000_000


def tangle(seed):
    """Any operator in any place, with any size and reason."""
    rng, ops = random.Random(seed), []
    kinds = ["nn.conv2d", "add", "erf", "shape_of", "qnn.quantize", "qnn.dequantize", "nn.bias_add", "vendor.op"]
    places = ["host"] * 4 + ["npu/0", "npu/1", "npu/2/fused", "npu/?", "dsp", "npu/0+npu/1+host", "removed", "unknown"]
    for index in range(rng.randrange(1, 25)):
        reads = tuple(rng.choices(["input", *(op.key for op in ops)][-4:], k=rng.randrange(3)))
        shape = rng.choice([IMAGE, IMAGE, IMAGE, None, BATCHED["shape"]])
        made = Op(str(index), rng.choice(kinds), reads, rng.choice(places), shape=shape, weights=((4, 8, 1, 1),))
        reason = rng.choice(["", "", NO_SHAPE, Refusal("Unsupported type Float32.", "type")])
        symbols = BATCHED["symbols"] if shape and rng.random() < 0.5 else ()
        ops.append(replace(made, reason=reason, symbols=symbols, dtype=rng.choice(["int8", "float32"])))
    return mapping_of(ops, **rng.choice([{}, BATCHED, {"shape": BATCHED["shape"]}]))


def test_any_mapping_gives_findings_that_hold_together(tmp_path):
    for seed in range(150):
        report = analyse(tangle(seed))
        for finding in report.findings:
            assert finding.causes, seed
            assert set(finding.causes) <= set(finding.indices), seed
            assert not finding.gain or finding.gain.regions <= len(report.regions), seed
        assert [finding.minor for finding in report.findings] == sorted(f.minor for f in report.findings), seed
        (tmp_path / "r.json").write_bytes(to_json(report))
        what_if = WhatIf(opmap.load(tmp_path / "r.json"), COSTS)
        assert all(what_if.gain(group).regions <= len(report.regions) for group in what_if.distinct_causes()), seed


@pytest.mark.parametrize(("place", "cause"), [("host", 0), ("removed", 1)])
def test_an_operator_on_constants_is_blamed_for_its_size_only_if_it_runs(place, cause):
    unsized = {"shape": (None,), "reason": NO_SHAPE}
    ops = [
        Op("where", "argwhere", (), place, weights=((4,),), shape=(None,), reason=NO_SHAPE if place == "host" else ""),
        Op("taken", "take", ("input", "where"), "host", **unsized),
        Op("last", "relu", ("taken",), "host", **unsized),
    ]
    (finding,) = report_of(ops).findings
    assert (finding.causes, finding.indices) == ((cause,), tuple(range(cause, 3)))
