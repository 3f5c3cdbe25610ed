"""Records of the assignment that leave nodes out, as early releases write them, and TensorRT's, after its source."""

import json

import pytest

import opmap
from tests.onnx.models import SHAPE, Model
from tests.onnx.test_listings import CPU, log, model, where
from tests.onnx.test_other_builds import QNN

pytestmark = pytest.mark.onnxruntime

WEBGPU, TENSORRT = "WebGpuExecutionProvider", "TensorrtExecutionProvider"


def record(*subgraphs):
    """Each subgraph is its provider, and then its nodes, whose names start with their types."""

    def member(name):
        return {"name": name, "op_type": name.strip("/").partition("_")[0]}

    parts = [{"ep_name": provider, "nodes": list(map(member, nodes))} for provider, *nodes in subgraphs]
    return json.dumps(parts).encode()


def codes(report):
    return {finding.code for finding in report.findings}


def chain(*ops, dtype=10):
    made = Model()
    x = made.input(dtype=dtype)
    for op in ops:
        x = made.add(op, x)
    return made.bytes(x)


def test_a_channels_last_provider_has_the_nodes_that_its_record_leaves_out():
    early = record((WEBGPU, "Transpose"), (WEBGPU, "Transpose_token_4"), (CPU, "/Det_3"))
    report = opmap.report(model(), logs=[early])
    assert where(report) == [WEBGPU, WEBGPU, "removed", "host", WEBGPU] and "mismatch" not in codes(report)


@pytest.mark.parametrize("early", [record((CPU, "/Det_3")), "[]\n"])
def test_a_record_that_leaves_out_the_provider_too_needs_the_log(early):
    with pytest.raises(opmap.OpmapError, match=r"leaves out most nodes.*log_severity_level=0"):
        opmap.report(model(), logs=[early])
    text = log({WEBGPU: ["Conv (/Conv_0_token_1)", "Sigmoid (/Sigmoid_4)"], CPU: ["Det (/Det_3)"]})
    assert where(opmap.report(model(), logs=[early, text])) == [WEBGPU, WEBGPU, "removed", "host", WEBGPU]


def test_float16_nodes_that_the_record_lacks_are_on_the_host_unless_a_region_surrounds_them():
    ops, apart = ("Relu", "Softsign", "Hardmax", "Tanh"), record((QNN, "/Relu_0"), (QNN, "/Tanh_3"))
    report = opmap.report(chain(*ops), logs=[apart])
    assert where(report) == [f"{QNN}#0", "host", "host", f"{QNN}#1"] and "mismatch" not in codes(report)
    assert "mismatch" in codes(opmap.report(chain(*ops), logs=[record((QNN, "/Relu_0", "/Tanh_3"))]))
    assert "mismatch" in codes(opmap.report(chain(*ops, dtype=1), logs=[apart]))
    assert set(where(opmap.report(chain(*ops), logs=[record((WEBGPU, "Transpose"))]))) == {"unknown"}


@pytest.mark.parametrize(("name", "region"), [("EPContext", f"{TENSORRT}#0"), ("TRTKernel_g_0", "TRTKernel_g_0")])
def test_a_region_without_a_provider_takes_it_from_the_record(name, region):
    compiled = Model()
    compiled.nodes.append(compiled.onnx.helper.make_node("EPContext", [compiled.input()], ["t1_0"], name))
    taken = record((TENSORRT, "/Erf_0", "/Tanh_1"))
    report = opmap.report(chain("Erf", "Tanh", dtype=1), compiled.bytes("t1_0"), logs=[taken])
    assert [(place.target, place.region) for op in report.operators for place in op.placements] == [
        (TENSORRT, region)
    ] * 2


def test_a_body_that_is_claimed_node_by_node_is_in_its_loops_region():
    made = Model()
    helper = made.onnx.helper
    nodes = [helper.make_node("Erf", ["s"], ["e"], "Erf_b"), helper.make_node("Tanh", ["e"], ["t"], "Tanh_b")]
    types = {"i": (7, []), "c": (9, []), "s": (1, SHAPE), "t": (1, SHAPE)}
    inputs, outputs = ([helper.make_tensor_value_info(name, *types[name]) for name in part] for part in ("ics", "ct"))
    body = helper.make_graph(nodes, "body", inputs, outputs)
    y = made.add("Loop", made.constant(10, "int64"), "", made.add("Relu", made.input()), body=body)
    taken = record((TENSORRT, "Erf_b"), (TENSORRT, "Tanh_b"), (TENSORRT, "/Relu_0", "/Loop_1"))
    assert where(opmap.report(made.bytes(y), logs=[taken])) == [f"{TENSORRT}#0"] * 4


def test_a_few_nodes_that_a_record_of_the_cpu_lacks_are_unknown_and_no_mismatch():
    report = opmap.report(
        chain("Det", "Softsign", "Hardmax", dtype=1), logs=[record((CPU, "/Det_0"), (CPU, "/Hardmax_2"))]
    )
    assert where(report) == ["host", "unknown", "host"] and "mismatch" not in codes(report)
    assert "the log has all" in report.notes[-1]
