"""The overlay, read by Model Explorer's own classes and laid over the graphs that its own adapters make."""

import json

import pytest

import opmap
from opmap.render import render
from tests.support import EXAMPLES, pair
from tests.tflite.models import Model


def graphs_of(model):
    """By graph id, the nodes by id."""
    if model.suffix == ".onnx":
        from model_explorer_onnx.main import ONNXAdapter

        graphs = ONNXAdapter().convert(str(model), {"const_element_count_limit": 1})["graphs"]
        return {graph.id: {node.id: {"label": node.label} for node in graph.nodes} for graph in graphs}
    from model_explorer.builtin_tflite_flatbuffer_adapter import BuiltinTfliteFlatbufferAdapter

    (collection,) = BuiltinTfliteFlatbufferAdapter().convert(str(model), {})["graphCollections"]
    return {graph["id"]: {node["id"]: node for node in graph["nodes"]} for graph in collection.graphs}


def coloured(model, report):
    """Each node's label and value. As in Model Explorer, a key is a tensor's name before it is a node's id."""
    import dacite
    from model_explorer.node_data_builder import ModelNodeData

    written = json.loads(render(report, "model-explorer"))
    # `value` is annotated as a number, though the same module has options for text values only.
    data = dacite.from_dict(ModelNodeData, {"graphsData": written}, dacite.Config(strict=True, check_types=False))
    graphs, found = graphs_of(model), []
    for graph, overlay in data.graphsData.items():
        assert json.loads(overlay.to_json_string()).items() >= written[graph].items()
        by_tensor = {
            attribute["value"]: node
            for node in graphs[graph].values()
            for output in node.get("outputsMetadata", ())
            for attribute in output["attrs"]
            if attribute["key"] == "tensor_name"
        }
        for key, result in written[graph]["results"].items():
            found.append(((by_tensor.get(key) or graphs[graph][key])["label"].lower(), result["value"]))
    return found


@pytest.mark.model_explorer
@pytest.mark.parametrize(
    "case",
    [
        "vela/resnet-islands",
        "vela/keyword-unnamed",
        "vela/while-variables",
        "onnxruntime/qnn-detector-qdq",
        "onnxruntime/qnn-unnamed-nodes",
    ],
)
def test_every_operator_colours_its_own_node(corpus, case):
    source, partitioned = pair(corpus / case)
    report = opmap.report(source, partitioned)
    found = [(label, value.split(" + ")[0]) for label, value in coloured(source, report)]
    assert found == [(operator.op.lower(), report.target_of(operator)) for operator in report.operators]


@pytest.mark.model_explorer
def test_tensors_named_like_indices_do_not_take_another_operators_colour(tmp_path):
    source, partitioned = Model(), Model("Vela 4")
    value = source.input("x")
    for op, name in (("RELU", "1"), ("TANH", "2"), ("SIN", "0")):
        value = source.add(op, [value], [source.tensor(name)])
    source.outputs = [value]
    value = partitioned.region([partitioned.input("x")], [partitioned.tensor("2")])
    partitioned.outputs = [partitioned.add("SIN", [value], [partitioned.tensor("0")])]
    (path := tmp_path / "model.tflite").write_bytes(source.bytes())
    report = opmap.report(path, partitioned.bytes())
    assert coloured(path, report) == [("relu", "ethos-u"), ("tanh", "ethos-u"), ("sin", "host")]


@pytest.mark.model_explorer
def test_no_name_is_guessed_for_a_node_after_a_subgraph(tmp_path):
    import onnx.parser

    model = onnx.parser.parse_model("""
        <ir_version: 8, opset_import: ["": 17]>
        net (float[4] x, bool c) => (float[4] y) {
            a = Relu(x)
            b = Tanh(a)
            d = If(c) <then_branch = yes () => (float[4] p) { [inner] n = Neg(b) p = Abs(n) },
                       else_branch = no () => (float[4] q) { q = Exp(b) }>
            e = Sin(d)
            [last] y = Cos(e)
        }""")
    onnx.save(model, path := tmp_path / "model.onnx")
    report = opmap.report(path, path)
    assert [label for label, _ in coloured(path, report)] == ["relu", "tanh", "if", "cos"]
    assert "4 operators not identified" in render(report, "model-explorer")


def test_other_formats_are_refused_with_a_way_out(cli):
    done = cli("report", *pair(EXAMPLES / "doorbell-v2"), "--format", "model-explorer", status=2)
    assert "TFLite and ONNX" in done.stderr
    assert "--format html" in done.stderr
    assert done.stdout == ""
