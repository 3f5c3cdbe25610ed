"""A TFLite model of several of a model's operators."""

from collections.abc import Collection, Mapping
from copy import copy
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.examples import made_up_weights
from opmap.formats.operation import UncutError
from opmap.formats.subgraphs import Subgraphs
from opmap.formats.tflite import read
from opmap.formats.tflite.variants.cutting import DTYPES, calls_subgraphs, listed
from opmap.formats.tflite.variants.signatures import describe_input
from opmap.formats.tflite.variants.writing import packed
from opmap.inputs import Input


def open_subgraphs(model: Input, path: str, sizes: Mapping[str, int]) -> Subgraphs[int]:
    return TfliteSubgraphs(model)


class TfliteSubgraphs(Subgraphs[int]):
    def __init__(self, given: Input) -> None:
        self.given, self.model = given, schema.ModelT.InitFromPackedBuf(given.data)
        self.main = main = self.model.subgraphs[0]
        wiring = [([n for n in listed(each.inputs) if n >= 0], listed(each.outputs)) for each in main.operators or ()]
        constants = [number for number, tensor in enumerate(main.tensors) if len(self.data(tensor))]
        super().__init__(read(given), "0", wiring, listed(main.outputs), constants)

    def write(self, positions: Collection[int], path: Path, made_up: bool = False) -> None:
        members = self.complete(positions)
        inputs, outputs = self.boundary(members) if members else [listed(self.main.inputs)[:1]] * 2
        fed = [each for each in inputs if each not in self.constants and not self.main.tensors[each].isVariable]
        path.write_bytes(packed(self.model_of(members, fed, outputs, made_up)))

    def model_of(self, members: list[int], inputs: list[int], outputs: list[int], made_up: bool = False) -> Any:
        """A ModelT of exactly these operators. Tensors that shared a buffer still do, unless weights are made up."""
        graphs, shared = [self._graph(members, inputs, outputs)], dict[int, int]()
        if any(map(calls_subgraphs, graphs[0].operators)):
            if made_up:
                raise UncutError("it has weights in subgraphs")
            graphs += map(copy, self.model.subgraphs[1:])
        kept, buffers, codes = self._parameters(members), [schema.BufferT()], dict[int, int]()
        for graph in graphs:
            originals, graph.tensors = graph.tensors, list(map(copy, graph.tensors))
            for number, (original, tensor) in enumerate(zip(originals, graph.tensors, strict=True)):
                data, tensor.buffer = self.data(original), 0
                if made_up:
                    tensor.name = f"t{number}"
                if len(data) and original.buffer in shared and not made_up:
                    tensor.buffer = shared[original.buffer]
                elif len(data):
                    tensor.buffer = shared[original.buffer] = len(buffers)
                    is_replaced = made_up and id(original) not in kept
                    buffers.append(schema.BufferT(_made_up(tensor, data, number) if is_replaced else data))
            graph.operators = list(map(copy, graph.operators or ()))
            for operator in graph.operators:
                operator.opcodeIndex = codes.setdefault(operator.opcodeIndex, len(codes))
                if (start := operator.largeCustomOptionsOffset) > 1:
                    size = operator.largeCustomOptionsSize
                    operator.customOptions = np.frombuffer(self.given.data, np.uint8, size, start)
                    operator.largeCustomOptionsOffset = operator.largeCustomOptionsSize = 0
        used = [self.model.operatorCodes[number] for number in codes]
        return schema.ModelT(version=3, operatorCodes=used, subgraphs=graphs, buffers=buffers)

    def _graph(self, members: list[int], inputs: list[int], outputs: list[int]) -> Any:
        """The main subgraph, with only the tensors that these operators use."""
        numbers: dict[int, int] = {}

        def renumbered(tensors: Any) -> list[int]:
            return [number if number < 0 else numbers.setdefault(number, len(numbers)) for number in listed(tensors)]

        graph = schema.SubGraphT(inputs=renumbered(inputs), outputs=renumbered(outputs), name="main")
        graph.operators = [copy(self.main.operators[position]) for position in members]
        for operator in graph.operators:
            operator.inputs, operator.outputs = renumbered(operator.inputs), renumbered(operator.outputs)
            operator.intermediates = renumbered(operator.intermediates) or None
        graph.tensors = [self.main.tensors[number] for number in numbers]
        return graph

    def _parameters(self, members: list[int]) -> set[int]:
        """The `id` of each tensor whose values say what an operator does."""
        found = set()
        for position in members:
            op, inputs = self.operators[position].op, listed(self.main.operators[position].inputs)
            for index, number in enumerate(inputs):
                if number >= 0 and describe_input(op, index, len(inputs))[1] in ("parameter", "indices"):
                    found.add(id(self.main.tensors[number]))
        return found

    def data(self, tensor: Any) -> Any:
        """The bytes of a tensor, or of an entry of the metadata."""
        buffer = self.model.buffers[tensor.buffer]
        if buffer.offset > 1:  # a large model keeps its weights after the flatbuffer
            return np.frombuffer(self.given.data, np.uint8, buffer.size, buffer.offset)
        return () if buffer.data is None else buffer.data


def _made_up(tensor: Any, data: Any, seed: int) -> Any:
    """Other bytes for a constant, unless it is a single number."""
    name = DTYPES.get(tensor.type, "unknown")
    if name in ("resource", "variant", "string", "unknown"):
        raise UncutError(f"it has a {name} constant")
    dtype: np.dtype[Any] = np.dtype("int8" if name.endswith(("int2", "int4")) else name)
    length = len(data) // dtype.itemsize
    return made_up_weights((length,), dtype, seed).view(np.uint8) if length > 1 else data
