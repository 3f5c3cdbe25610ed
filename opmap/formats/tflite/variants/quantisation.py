"""The quantisation scales of a TFLite model."""

from collections.abc import Iterator
from typing import Any

from ai_edge_litert import schema_py_generated as schema

from opmap.formats.operation import Place
from opmap.inputs import Input


def scales(model: Input, path: str) -> Iterator[tuple[Place, str, Any]]:
    root = schema.Model.GetRootAs(model.data)
    for function in range(root.SubgraphsLength()):
        subgraph, seen = root.Subgraphs(function), {-1}
        for position in range(subgraph.OperatorsLength()):
            operator = subgraph.Operators(position)
            inputs = map(operator.Inputs, range(operator.InputsLength()))
            for number in (*inputs, *map(operator.Outputs, range(operator.OutputsLength()))):
                if number not in seen and (found := subgraph.Tensors(number).Quantization()) and found.ScaleLength():
                    seen.add(number)
                    name = (subgraph.Tensors(number).Name() or b"").decode(errors="replace")
                    yield Place(str(function), position), name or f"tensor {number}", found.ScaleAsNumpy()
