"""Reports from an ONNX model and its EPContext model, with and without ONNX Runtime's records."""

import subprocess
import sys
from contextlib import suppress

import pytest

import opmap
from tests.onnx.models import Model, random_model
from tests.support import pair
from tests.truth import misses, mutations, places, reasons

needs_onnx = pytest.mark.onnxruntime


def whole(*outputs):
    """A compiled model that is one region."""
    model = Model()
    node = model.onnx.helper.make_node(
        "EPContext", [model.input()], outputs, "all", domain="com.microsoft", source="NPU"
    )
    model.nodes.append(node)
    return model.bytes(*outputs)


def test_without_the_extra_the_error_says_what_to_install(tmp_path):
    (tmp_path / "m.onnx").write_bytes(b"\x08\x09\0")
    script = "import sys; sys.modules['onnx'] = None; from opmap.cli import main; main()"
    command = [sys.executable, "-c", script, "report", "m.onnx", "m.onnx"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode == 2
    assert "pip install 'opmap[onnx]'" in done.stderr


@needs_onnx
def test_every_operator_of_the_corpus_is_right_with_and_without_the_assignment(corpus):
    for case in (corpus / "onnxruntime").iterdir():
        assert not misses(opmap.report(*pair(case)), case), case.name
        tracked = opmap.report(*pair(case), logs=[case / "assignment.json"])
        assert not misses(tracked, case), case.name
        assert all(op.evidence == "tracked" for op in tracked.operators if op.name and op.op in ("Conv", "Det"))


@needs_onnx
@pytest.mark.parametrize("name", ["qnn-bert", "qnn-detector-qdq", "qnn-unnamed-nodes"])
def test_the_trace_and_the_log_give_each_host_node_the_same_reason(corpus, name):
    case = corpus / "onnxruntime" / name
    traced = opmap.report(*pair(case), logs=[case / "qnn_op_trace.json"])
    assert set(reasons(traced)) == {op.id for op in traced.operators if op.status == "host"}
    assert reasons(traced) == reasons(opmap.report(*pair(case), logs=case.glob("compiler.log*")))
    assert all(op.op in op.reason.text for op in traced.operators if op.op in ("Celu", "Det", "NonZero", "Sinh"))


@needs_onnx
def test_records_of_another_build_are_refused(corpus):
    files, other = pair(corpus / "onnxruntime/qnn-bert"), corpus / "onnxruntime/qnn-unnamed-nodes"
    for log, message in [
        (other / "qnn_op_trace.json", "is of another build"),
        (other / "assignment.json", "4 subgraphs for 2 regions"),
    ]:
        with pytest.raises(opmap.OpmapError, match=message):
            opmap.report(*files, logs=[log])


@needs_onnx
def test_constants_and_folded_nodes_are_removed_and_shapes_are_worked_out():
    model = Model()
    x = model.input()
    width = model.add("Div", model.add("Gather", model.add("Shape", x), model.integers([1])), model.integers([2]))
    rows = model.add("Reshape", model.add("Identity", x), model.add("Concat", model.integers([-1]), width, axis=0))
    y = model.add("MatMul", rows, model.add("MatMul", model.weight(4, 9), model.weight(9, 5)))
    report = opmap.report(model.bytes(y), whole(y))
    assert [op.op for op in report.operators if op.status != "removed"] == ["Reshape", "MatMul"]
    assert (report.regions[0].operators, report.regions[0].macs) == (2, 32 * 4 * 5)


@needs_onnx
def test_external_weights_are_never_opened():
    model = Model()
    y = model.add("Conv", model.input(), model.weight(2, 8, 1, 1))
    model.onnx.external_data_helper.set_external_data(model.weights[0], "absent.bin")
    model.weights[0].ClearField("raw_data")
    assert opmap.report(model.bytes(y), whole(y)).operators[0].macs == 2 * 8 * 16


@needs_onnx
def test_a_region_that_holds_a_node_with_subgraphs_holds_their_operators():
    model = Model()
    helper, inner = model.onnx.helper, model.add("Relu", model.input())
    result = helper.make_tensor_value_info("r", 1, None)
    branch = helper.make_graph([helper.make_node("Abs", [inner], ["r"])], "branch", [], [result])
    y = model.add(
        "If", model.add("Cast", model.add("ReduceMax", inner, keepdims=0), to=9), then_branch=branch, else_branch=branch
    )
    assert [places(op) for op in opmap.report(model.bytes(y), whole(y)).operators] == [{"all"}] * 6


@needs_onnx
def test_a_damaged_or_compiled_source_is_refused():
    model = Model()
    y = model.add("Relu", model.input())
    source = model.bytes(y)
    model.nodes[0].input[0] = "lost"
    for data, message in [
        (source[:30], "not a whole protobuf message"),
        (source[:-6], "it has no operator set"),
        (model.bytes(y), r"node 0 \(Relu\) reads 'lost', which nothing defines"),
        (whole(y), "is already compiled"),
    ]:
        with pytest.raises(opmap.OpmapError, match=message):
            opmap.report(data, whole(y))


@needs_onnx
def test_damage_gives_a_report_or_an_error(corpus):
    case = corpus / "onnxruntime/qnn-unnamed-nodes"
    source, compiled = (path.read_bytes() for path in pair(case))
    runs = [(data, compiled, []) for data in mutations(source, 150)]
    runs += [(source, data, []) for data in mutations(compiled, 150)]
    runs += [(data, data, []) for data in mutations(random_model(5, 6), 100)]
    for name in ("assignment.json", "qnn_op_trace.json", "compiler.log"):
        runs += [(source, compiled, [data]) for data in mutations((case / name).read_bytes(), 30)]
    reports = 0
    for first, second, logs in runs:
        with suppress(opmap.OpmapError):
            reports += bool(opmap.report(first, second, logs=logs))
    assert 0 < reports < len(runs)


@needs_onnx
def test_unused_nodes_and_those_on_a_replaceable_weight_are_not_removed():
    model = Model()
    x, weight = model.input(), model.input(model.weight(4, 4), [4, 4])
    model.add("Tanh", x)
    y = model.add("MatMul", x, model.add("Transpose", weight))
    assert [op.status for op in opmap.report(model.bytes(y), whole(y)).operators] == ["unknown", *["offloaded"] * 2]


@needs_onnx
def test_a_host_operator_of_another_model_is_noted():
    ours, theirs = Model(), Model()
    source = ours.bytes(ours.add("Relu", ours.input()))
    theirs.add("Asinh", theirs.input())
    theirs.nodes[0].output[0] = "other"
    theirs.nodes.append(theirs.onnx.helper.make_node("EPContext", ["other"], ["t0_0"], "all", source="NPU"))
    assert "does not account for (/Asinh_0)" in opmap.report(source, theirs.bytes("t0_0")).notes[0]
