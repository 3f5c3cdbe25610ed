"""`opmap report` on what the real compiler writes."""

import re
import subprocess

import pytest

import opmap
from tests.litert_npu.support import (
    ADD,
    apply_plugin,
    command_line,
    floats,
    random_model,
    refusals,
    regions,
    true_regions,
    with_subgraphs,
)
from tests.tflite.models import Model

pytestmark = pytest.mark.litert_npu

REASONS = {
    "no kernel": ("no kernel", "ZerosLike is not supported in Qualcomm Compiler"),
    "deep": ("attribute", "QNN's Reshape: a tensor has incorrect Rank 6"),
    "flat": ("attribute", "QNN's Reshape: a tensor has incorrect Rank 6"),
    "rank": ("attribute", "QNN's Add: a tensor has incorrect Rank 6"),
    "custom": ("no kernel", "No custom package registered for custom op"),
    "computed": ("attribute", "QNN only support static pad amount tensor"),
    "type": ("type", "Unsupported input/output datatypes for Add: INT_64, INT_64 -> INT_64"),
}


def reasons(report):
    given = [each for each in report.operators if each.reason and each.reason.kind == "compiler"]
    return {each.name: (each.reason.refusal, each.reason.text) for each in given}


@pytest.fixture
def build(tmp_path):
    def run(model, *flags, name="model"):
        source = tmp_path / f"{name}.tflite"
        source.write_bytes(model)
        return source, *apply_plugin(source, "apply", *flags)

    return run


def assert_true(report, source):
    truth = true_regions(source)
    listed = [each for each in report.operators if each.op != "STABLEHLO_COMPOSITE"]
    assert [regions(each) for each in listed] == [{truth.get(each.name, "host")} for each in listed]
    assert not report.warnings
    assert "mismatch" not in {finding.code for finding in report.findings}


@pytest.mark.parametrize("seed", range(6))
def test_each_operator_is_in_the_region_that_the_compiler_made(build, seed):
    source, compiled, log = build(random_model(seed))
    report = opmap.report(source, compiled, logs=[log])
    assert_true(report, source)
    assert all(each.reason.kind == "compiler" for each in report.operators if each.status == "host")
    alone = opmap.report(source, logs=[log])
    assert [each.status for each in alone.operators] == [each.status for each in report.operators]


def test_the_file_names_the_manufacturer_and_the_chip(build):
    source, compiled, _ = build(floats("ABS"), "--soc_model=SM8750")
    report = opmap.report(source, compiled)
    assert (report.build.target, report.build.options) == ("qualcomm", {"soc_model": "SM8750"})
    assert [(each.name, each.target) for each in report.regions] == [("qnn_partition_0", "qualcomm")]


def test_each_refusal_has_its_reason_and_class(build):
    source, compiled, log = build(refusals())
    report = opmap.report(source, compiled, logs=[log])
    assert reasons(report) == REASONS
    assert not report.notes


@pytest.mark.parametrize("size", [61, 509, 4096])
def test_the_two_streams_may_interleave_anywhere(build, size):
    """QNN's stream is written a buffer at a time, between any two of LiteRT's messages."""
    source, compiled, log = build(refusals())
    done = subprocess.run(command_line(source, compiled), capture_output=True, text=True, check=True)
    messages = re.split(r"(?m)^(?=(?:INFO|WARNING|ERROR): |\[LITERT)", done.stderr)
    buffers = [done.stdout[at : at + size] for at in range(0, len(done.stdout), size)]
    step = -(-len(buffers) // len(messages))
    log.write_text("".join(each + "".join(buffers[at * step : (at + 1) * step]) for at, each in enumerate(messages)))
    assert reasons(opmap.report(source, compiled, logs=[log])) == REASONS


@pytest.mark.parametrize("prefix", ["2026-01-02T03:04:05.6789012Z ", "#12 3.456 ", "[build] "])
def test_a_log_may_come_from_a_ci_job(build, prefix):
    source, compiled, log = build(refusals())
    log.write_text("".join(f"{prefix}{line} \n" for line in log.read_text().splitlines()))
    assert reasons(opmap.report(source, compiled, logs=[log])) == REASONS


def test_without_the_validators_stream_a_reason_has_only_the_types(build):
    source, compiled, log = build(refusals())
    log.write_text(re.sub(r"\[ ERROR \]", "[ INFO ]", log.read_text()))
    found = reasons(opmap.report(source, compiled, logs=[log]))
    assert found["rank"] == ("other", "QNN op validation failed for Add: FLOAT_32, FLOAT_32 -> FLOAT_32")


def test_reasons_that_do_not_add_up_are_not_guessed(build):
    source, compiled, log = build(floats("ABS", "Mine", "Yours", "ABS"))
    log.write_text(log.read_text().replace("No custom package", "", 1))
    report = opmap.report(source, compiled, logs=[log])
    assert not reasons(report)
    assert "Unattributed reason for 1 operator: No custom package" in report.notes[0]
    assert "no reason for 1 of the 2 operators" in report.notes[1]
    assert {each.status for each in opmap.report(source, logs=[log]).operators} == {"unknown"}


def test_the_log_of_another_build_is_refused_and_that_of_several_is_searched(build):
    source, compiled, own = build(floats("ABS", "ZEROS_LIKE", "ABS"))
    others = {
        "it has 2 operators in subgraph 0, and the source has 3": [floats("ABS", "ZEROS_LIKE")],
        r"it refuses ZEROS_LIKE 2 \(t2\)": [floats("ABS", "ABS", "ZEROS_LIKE")],
        "it has 1 region and 0 host operators": [floats("ABS", "ABS", "ABS")],
        "it compiles for SM8550, and the file is for SM8650": [source.read_bytes(), "--soc_model=SM8550"],
    }
    texts = []
    for cause, arguments in others.items():
        log = build(*arguments, name="other")[2]
        with pytest.raises(opmap.OpmapError, match=f"other.apply.log: is of another build .*{cause}"):
            opmap.report(source, compiled, logs=[log])
        texts.append(log.read_text())
    own.write_text("".join([*texts[:2], own.read_text(), *texts[2:]]))
    assert list(reasons(opmap.report(source, compiled, logs=[own]))) == ["t1"]


def test_a_log_that_is_cut_short_is_said_to_be(build):
    source, compiled, log = build(refusals())
    text = log.read_text()
    log.write_text(text[: text.index("Partitioned subgraph")])
    assert "cut short" in opmap.report(source, compiled, logs=[log]).warnings[0]
    log.write_text(text[: text.index("Serialized a model")])
    assert "does not show that the plug-in compiled" in opmap.report(source, logs=[log]).warnings[0]


def test_an_inlined_composite_is_followed_into_its_body(build):
    """The compiled file drops the bodies, so the last subgraph gets another number."""
    bodies = ["ABS", "ZEROS_LIKE", "TANH"], ["TANH", "ZEROS_LIKE"]
    source, compiled, log = build(with_subgraphs(["ABS", 1, 2, "ABS"], *bodies, ["ZEROS_LIKE", "ABS"]))
    report = opmap.report(source, compiled, logs=[log])
    first, second, third, fourth = (f"qnn_partition_{number}" for number in range(4))
    assert [regions(each) for each in report.operators] == [
        *[{first}, {first, "host", second}, {second, "host"}, {third}],
        *[{first}, {"host"}, {second}],
        *[{second}, {"host"}],
        *[{"host"}, {fourth}],
    ]
    assert list(reasons(report)) == ["s1t1", "s2t1", "s3t0"]
    assert not report.warnings


def test_a_composite_that_asks_for_the_npu_is_a_region(build):
    source, compiled, log = build(with_subgraphs([1, "ZEROS_LIKE", "ABS"], ["ABS", "TANH"], name=b"odml.npu_call"))
    report = opmap.report(source, compiled, logs=[log])
    asked = {"qnn_partition_1"}
    assert [regions(each) for each in report.operators] == [asked, {"host"}, {"qnn_partition_0"}, asked, asked]
    assert (list(reasons(report)), report.notes) == (["s0t1"], [])
    alone = opmap.report(source, logs=[log])
    assert [each.status for each in alone.operators] == [each.status for each in report.operators]


def test_a_subgraph_that_was_left_out_is_on_the_host_on_purpose(build):
    source, compiled, log = build(with_subgraphs(["ABS"], ["TANH"]), "--subgraphs=1")
    report = opmap.report(source, compiled, logs=[log])
    assert [regions(each) for each in report.operators] == [{"host"}, {"qnn_partition_0"}]
    assert report.operators[0].reason.refusal == "on purpose"


def test_operators_that_are_unused_repeated_or_constant_are_compiled_all_the_same(build):
    model = Model()

    def add(op, name, *operands):
        return model.add(op, list(operands), [model.tensor(name, (1, 8), "float32")], ADD if op == "ADD" else None)

    x = model.input("x", (1, 8), "float32")
    first, twin = add("ABS", "first", x), add("ABS", "twin", x)
    add("TANH", "unused", first)
    constant = add("ABS", "constant", model.tensor("stored", (1, 8), "float32", data=bytes(32)))
    refused = add("ZEROS_LIKE", "refused", first)
    add("ZEROS_LIKE", "unused on the host", first)
    model.outputs = [add("ADD", "y", add("ADD", "sum", refused, constant), twin)]
    source, compiled, log = build(model.bytes())
    assert_true(opmap.report(source, compiled, logs=[log]), source)


def test_files_in_the_wrong_places_are_refused(build):
    source, compiled, log = build(floats("ABS", "ZEROS_LIKE"))
    with pytest.raises(opmap.OpmapError, match="is compiled for an NPU already"):
        opmap.report(compiled, logs=[log])
    with pytest.raises(opmap.OpmapError, match=r"swap|order|first"):
        opmap.report(compiled, source)
    with pytest.raises(opmap.OpmapError, match=r"no such plug-in compiled|no such operator"):
        opmap.report(source, source.read_bytes(), logs=[log])
