"""The quantisation scales of an ONNX model."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import onnx

from opmap.formats.onnx.graph import MAIN
from opmap.formats.onnx.variants.cutting import DEQUANTISE, QUANTISE
from opmap.formats.operation import Place
from opmap.inputs import Input

# The positions of the scales among an operator's inputs.
_SCALES = {QUANTISE: (1,), DEQUANTISE: (1,), "QLinearConv": (1, 4, 6), "QLinearMatMul": (1, 4, 6)}
_SCALES |= dict.fromkeys(("QLinearAdd", "QLinearMul"), (1, 4, 6))


def scales(model: Input, path: str) -> Iterator[tuple[Place, str, Any]]:
    graph = onnx.load_model_from_string(bytes(model.data)).graph
    stored = {tensor.name: tensor for tensor in graph.initializer}
    stored |= {n.output[0]: a.t for n in graph.node if n.op_type == "Constant" for a in n.attribute if a.HasField("t")}
    for position, node in enumerate(graph.node):
        for index in _SCALES.get(node.op_type, ()):
            if index < len(node.input) and (name := node.input[index]) in stored:
                scale = onnx.numpy_helper.to_array(stored.pop(name), str(Path(path).parent))  # once, at its first use
                yield Place(MAIN, position), node.output[0] if index % 3 == 0 else node.input[index - 1], scale
