"""Multiply-accumulates and boundary bytes, against products written out in full."""

import csv
from collections import Counter
from dataclasses import replace

import pytest

import opmap
from tests.analysis.models import Op, chain, report_of
from tests.support import pair

NHWC = {"data_layout": '"NHWC"'}
RELAX = {"strides": "[1, 1]", "padding": "[2, 0, 2, 0]", "dilation": "[2, 1]", **NHWC}
WITHOUT_MACS = """DequantizeLinear SkipLayerNormalization aten.rsqrt.default aten.upsample_bilinear2d.vec nn.max_pool2d
relax.nn.gelu TFLite_Detection_PostProcess RESIZE_BILINEAR"""
NOT_KNOWN = "VendorBlock VENDOR_BLOCK nn.vendor_block relax.call_tir mylib.block.default aten.tensordot.default"


@pytest.mark.parametrize(
    ("op", "attrs", "inputs", "result", "macs"),
    [
        ("nn.conv2d", {}, [(2, 3, 8, 8), (16, 3, 3, 3)], (2, 16, 6, 6), 2 * 16 * 6 * 6 * 3 * 3 * 3),
        ("qnn.conv2d", {"groups": "4", **NHWC}, [(1, 8, 8, 4), (3, 3, 4, 2)], (1, 8, 8, 8), 8 * 8 * 8 * 3 * 3),
        (
            "nn.conv2d",
            {"channels": "6", "groups": "2", "kernel_size": "[1, 3]"},
            [(1, 4, 5, 5), None],
            (1, 6, 5, 3),
            6 * 5 * 3 * 2 * 3,
        ),
        ("relax.nn.conv2d", RELAX, [(1, 8, 8, 4), None], (1, 8, 4, 6), 8 * 4 * 6 * 3 * 5 * 4),
        ("relax.nn.conv2d", {**RELAX, "strides": "[2, 2]"}, [(1, 8, 8, 4), None], (1, 4, 2, 6), None),
        ("nn.conv1d", {}, [(1, 4, 10), (8, 4, 3)], (1, 8, 8), 8 * 8 * 4 * 3),
        ("nn.conv3d", {}, [(1, 2, 4, 4, 4), (5, 2, 3, 3, 3)], (1, 5, 2, 2, 2), 5 * 8 * 2 * 27),
        ("nn.conv2d_transpose", {}, [(1, 4, 5, 5), (4, 2, 2, 2)], (1, 2, 10, 10), 4 * 5 * 5 * 2 * 2 * 2),
        ("CONV_2D", {}, [(1, 8, 8, 3), (16, 3, 3, 3)], (1, 4, 4, 16), 4 * 4 * 16 * 3 * 3 * 3),
        ("DEPTHWISE_CONV_2D", {}, [(1, 8, 8, 4), (1, 3, 3, 4)], (1, 8, 8, 4), 8 * 8 * 4 * 3 * 3),
        ("TRANSPOSE_CONV", {}, [(4,), (2, 2, 2, 4), (1, 5, 5, 4)], (1, 10, 10, 2), 5 * 5 * 4 * 2 * 2 * 2),
        ("FULLY_CONNECTED", {}, [(1, 2, 2, 5), (7, 20)], (1, 7), 7 * 20),
        ("Conv", {"group": "2"}, [(1, 4, 8, 8), (6, 2, 3, 3)], (1, 6, 6, 6), 6 * 6 * 6 * 2 * 3 * 3),
        ("QLinearConv", {}, [(1, 4, 8, 8), (), (), (6, 4, 1, 1)], (1, 6, 8, 8), 6 * 8 * 8 * 4),
        ("Gemm", {"transA": "1"}, [(5, 3), (5, 7)], (3, 7), 3 * 7 * 5),
        ("aten.conv2d.default", {}, [(3, 8, 8), (4, 3, 3, 3)], (4, 6, 6), 4 * 6 * 6 * 3 * 3 * 3),
        ("aten.addmm.default", {}, [(7,), (3, 5), (5, 7)], (3, 7), 3 * 7 * 5),
        ("nn.dense", {}, [(3, 5), (7, 5)], (3, 7), 3 * 7 * 5),
        ("relax.matmul", {}, [(2, 1, 3, 5), (4, 5, 7)], (2, 4, 3, 7), 2 * 4 * 3 * 7 * 5),
        ("Einsum", {"equation": "bij,bjk->bik"}, [(2, 3, 5), (2, 5, 7)], (2, 3, 7), 2 * 3 * 5 * 7),
        ("relax.nn.attention", {}, [(1, 4, 2, 8), (1, 6, 2, 8), (1, 6, 2, 3)], (1, 4, 2, 3), 2 * 4 * 6 * (8 + 3)),
        ("LSTM", {}, [(9, 1, 5), (1, 12, 5), (1, 12, 3)], None, 9 * 4 * 3 * (5 + 3)),
        ("nn.dense", {}, [(None, 5), (7, 5)], (None, 7), None),
        ("nn.conv2d", {}, [None, None], None, None),
        ("nn.contrib_conv2d_winograd", {}, [(1, 3, 8, 8)], (1, 3, 8, 8), None),
        ("aten._int_mm.default", {}, [(3, 5), (5, 7)], (3, 7), 3 * 7 * 5),
        ("aten.addbmm.default", {}, [(3, 7), (2, 3, 5), (2, 5, 7)], (3, 7), 2 * 3 * 7 * 5),
        ("aten.bilinear.default", {}, [(2, 3), (2, 5), (7, 3, 5), (7,)], (2, 7), 2 * 7 * 3 * 5),
        ("quantized.conv2d.new", {}, [(1, 3, 8, 8), (4, 3, 3, 3)], (1, 4, 6, 6), 4 * 6 * 6 * 3 * 3 * 3),
        ("quantized.conv2d.new", {}, [(1, 3, 8, 8), None], (1, 4, 6, 6), None),
        ("torchvision.deform_conv2d.default", {}, [(1, 3, 8, 8), (4, 3, 3, 3)], (1, 4, 6, 6), 4 * 6 * 6 * 3 * 3 * 3),
        ("aten.lstm.input", {}, [(9, 2, 5), (1, 2, 3), (1, 2, 3), (12, 5), (12, 3), (12,)], None, 9 * 2 * 12 * (5 + 3)),
        ("aten.lstm_cell.default", {}, [(2, 5), (2, 3), (2, 3), (12, 5), (12, 3), (12,)], None, 2 * 12 * (5 + 3)),
        ("STABLEHLO_DOT_GENERAL", {"lhs_contracting_dimensions": "[0]"}, [(5, 3), (5, 7)], (3, 7), 3 * 7 * 5),
        ("STABLEHLO_DOT_GENERAL", {}, [(5, 3), (5, 7)], (3, 7), None),
        ("MatMulBnb4", {}, [(3, 8), (28,)], (3, 7), 3 * 7 * 8),
        ("NhwcConv", {}, [(1, 8, 8, 4), (6, 1, 1, 4)], (1, 8, 8, 6), 6 * 8 * 8 * 4),
        ("Attention", {}, [(1, 4, 8), (8, 24), (24,)], (1, 4, 8), 4 * 8 * 24 + 4 * 4 * (8 + 8)),
        ("Attention", {}, [(1, 2, 4, 8), (1, 2, 6, 8), (1, 2, 6, 3)], (1, 2, 4, 3), 2 * 4 * 6 * (8 + 3)),
        ("MultiHeadAttention", {}, [(1, 4, 16), (1, 6, 16), (1, 6, 6)], (1, 4, 6), 4 * 6 * (16 + 6)),
        *[(op, {}, [None], None, 0) for op in WITHOUT_MACS.split()],
        *[(op, {}, [(3, 5)], (3, 5), None) for op in NOT_KNOWN.split()],
    ],
)
def test_macs(op, attrs, inputs, result, macs):
    prefixes = {"nn": "relay", "qnn": "relay", "relax": "relax"}
    format = prefixes.get(op.partition(".")[0], "pt2" if "." in op else "tflite" if "_" in op else "onnx")
    report = report_of([Op("0", op, attrs=attrs, shape=result, weights=inputs[1:])], shape=inputs[0], format=format)
    assert report.operators[0].macs == macs


def test_a_source_without_types_gets_its_costs_all_the_same(doorbell):
    pixels = 24 * 24
    assert {operator.name: operator.macs for operator in doorbell[1].operators if operator.macs != 0} == {
        "stem": pixels * 16 * 3 * 3 * 3,
        "expand": pixels * 16 * 16,
        "depthwise": pixels * 16 * 3 * 3,
        "mix": pixels * 16 * 3 * 3 * 16,
        "context": pixels * 16 * 3 * 3 * 16,
        "logits": 1024 * 4,
    }
    plane = pixels * 16
    crossing = [(region.bytes_in, region.bytes_out) for region in doorbell[1].regions]
    assert crossing == [(48 * 48 * 3, plane), (plane, plane), (plane, plane), (plane, 4)]


def test_a_tensor_crosses_a_boundary_once_however_many_read_it():
    ops = [Op("a", "relu"), Op("b", "sin", ("a",), "npu/1"), Op("c", "add", ("a", "b"), "npu/1", shape=(3,))]
    assert [(region.bytes_in, region.bytes_out) for region in report_of(ops).regions] == [(256, 256), (256, 3)]


def test_bytes_are_unknown_for_a_symbolic_shape_and_beside_an_unknown_operator():
    symbolic = report_of([replace(op, shape=(None, 4)) for op in chain("relu")]).regions[0]
    assert (symbolic.bytes_in, symbolic.bytes_out) == (256, None)
    assert report_of(chain("relu", "erf@unknown")).regions[0].bytes_out is None


def test_an_operator_whose_region_is_in_doubt_is_not_taken_for_the_host():
    report = report_of(chain("conv", "relu@npu/?", "erf@host", "conv@npu/1"))
    assert [(region.bytes_in, region.bytes_out) for region in report.regions] == [(None, None), (256, 256)]


def test_each_call_of_a_shared_function_is_a_hand_over(corpus):
    report = opmap.report(*pair(corpus / "relax" / "autoencoder-cublas-shared"))
    (shared,) = [region for region in report.regions if region.calls > 1]
    assert (shared.calls, shared.bytes_in, shared.bytes_out) == (6, 6 * 128 * 4, 6 * 128 * 4)


@pytest.mark.parametrize(
    "cases",
    [
        ("relay/kws-ethosu", "relax/kws-hexagon-fusetir", "vela/kws-all-npu"),
        ("relay/resnet8-ethosu-nospans", "relax/resnet8-fuseops", "vela/resnet-islands"),
        ("relay/squeezenet-tensorrt", "relax/squeezenet-legalize"),
        ("relay/lstm-dnnl-nospans", "vela/lstm-mnist"),
    ],
)
def test_one_network_costs_the_same_in_every_format(corpus, cases):
    costs = {sum(operator.macs for operator in opmap.report(*pair(corpus / case)).operators) for case in cases}
    assert len(costs) == 1
    assert costs.pop() > 100_000


@pytest.mark.parametrize("case", ["kws-all-npu", "resnet-add-on-cpu"])
def test_layers_cost_what_vela_counts(corpus, case):
    """Vela also counts a little for pooling and softmax."""
    with (corpus / "vela" / case / "source_per-layer.csv").open() as stream:
        counted = Counter(int(row["MAC Count"]) for row in csv.DictReader(stream))
    ours = Counter(operator.macs for operator in opmap.report(*pair(corpus / "vela" / case)).operators if operator.macs)
    assert ours <= counted
    assert sum(ours.elements()) > 0.99 * sum(counted.elements())
