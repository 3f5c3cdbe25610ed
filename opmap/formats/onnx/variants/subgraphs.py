"""An ONNX model of several of a model's operators, with the types that their tensors have in the whole."""

from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import helper

from opmap.formats.onnx import read, scopes
from opmap.formats.onnx.dimensions import CUT_OUT
from opmap.formats.onnx.graph import MAIN, SEPARATE_WEIGHTS
from opmap.formats.onnx.variants.anonymising import anonymise, stored_tensors
from opmap.formats.onnx.variants.cutting import DEQUANTISE, QUANTISE
from opmap.formats.subgraphs import Subgraphs
from opmap.inputs import Input

_MOST_INLINE_BYTES = 2**30  # protobuf cannot hold 2 GiB
_LARGE_BYTES, _ALIGNMENT = 2**20, 2**12


def open_subgraphs(model: Input, path: str, sizes: Mapping[str, int]) -> Subgraphs[str]:
    return OnnxSubgraphs(model, Path(path).parent, sizes)


class OnnxSubgraphs(Subgraphs[str]):
    def __init__(self, given: Input, folder: Path, sizes: Mapping[str, int]) -> None:
        graph = read(given, sizes)
        self.model, self.folder = onnx.load_model_from_string(bytes(given.data)), folder
        main = self.model.graph
        self.values = {node.tensor: node for node in graph if node.type and node.tensor}
        self.weights = {tensor.name: tensor for tensor in main.initializer}
        self.declared = {value.name: value for value in (*main.value_info, *main.output, *main.input)}
        self.overridable = {node.tensor for node in graph.overridable}
        for node in graph.operators:  # the shape of a tensor that is left out must still be a constant
            if node.op in graph.rules.shape_readers and node in graph.contents and node.tensor:
                shape = np.array(graph.contents[node], np.int64)
                self.weights[node.tensor] = onnx.numpy_helper.from_array(shape, node.tensor)
        wiring = [
            (list(filter(None, (*node.input, *scopes.captured_names(node)))), list(filter(None, node.output)))
            for node in main.node
        ]
        outputs = [value.name for value in main.output]
        super().__init__(graph, MAIN, wiring, outputs, {*self.weights, *scopes.weight_names(main)})

    def comes_along(self, tensor: str) -> bool:
        is_typed = tensor in self.values or tensor in self.declared
        return super().comes_along(tensor) or not is_typed or self.operators[self.writer[tensor]].op == DEQUANTISE

    def complete(self, positions: Iterable[int]) -> list[int]:
        """An operator is quantised only between its DequantizeLinear and QuantizeLinear nodes."""
        chosen = list(positions)
        readers = [reader for at in chosen for tensor in self.writes[at] for reader in self.readers.get(tensor, ())]
        return super().complete([*chosen, *[at for at in readers if self.operators[at].op == QUANTISE]])

    def write(self, positions: Collection[int], path: Path, made_up: bool = False) -> None:
        members = self.complete(positions)
        model = self.model_of(members, *self.boundary(members))
        size, side_file = 0, path.with_name(f"{path.name}.data")
        for tensor in stored_tensors(model):
            if tensor.data_location == onnx.TensorProto.EXTERNAL:
                self._copy_data(tensor, None if made_up else side_file)
            size += len(tensor.raw_data)
        if made_up:
            anonymise(model)
        onnx.save_model(model, path, save_as_external_data=size > _MOST_INLINE_BYTES, location=f"{path.name}.weights")

    def _copy_data(self, tensor: Any, side_file: Path | None) -> None:
        """Bring an external tensor into the model or, if it is large, into a file. Only one is in memory at a time."""
        loaded = onnx.TensorProto()
        loaded.CopyFrom(tensor)
        onnx.external_data_helper.load_external_data_for_tensor(loaded, str(self.folder))
        data = loaded.raw_data
        tensor.ClearField("external_data")
        if not side_file or len(data) <= _LARGE_BYTES:
            tensor.ClearField("data_location")
            tensor.raw_data = data
            return
        with side_file.open("ab") as file:
            for key, value in (("location", side_file.name), ("offset", file.tell()), ("length", len(data))):
                tensor.external_data.add(key=key, value=str(value))
            file.writelines([data, bytes(-len(data) % _ALIGNMENT)])

    def model_of(self, members: list[int], inputs: list[str], outputs: list[str]) -> Any:
        """A ModelProto of exactly these operators. `inputs` include their constants. External weights stay so."""
        graph = self._graph(members, inputs, outputs) if outputs else _trivial_graph()
        version = max(self.model.ir_version, SEPARATE_WEIGHTS)
        model = helper.make_model(graph, opset_imports=self.model.opset_import, ir_version=version)
        if {node.domain for node in graph.node} & {each.domain for each in self.model.functions} or any(
            any(scopes.subgraphs(node)) for node in graph.node
        ):
            model.functions.extend(self.model.functions)
        return model

    def _graph(self, members: list[int], inputs: list[str], outputs: list[str]) -> Any:
        main = self.model.graph
        fed = [name for name in inputs if name not in self.constants or name in self.overridable]
        inner = {name for position in members for name in self.writes[position]} - set(outputs)
        return helper.make_graph(
            [main.node[position] for position in members],
            CUT_OUT,
            list(map(self._value_info, fed)),
            list(map(self._value_info, outputs)),
            [self.weights[name] for name in inputs if name in self.weights],
            value_info=[self._value_info(value.name) for value in main.value_info if value.name in inner],
            sparse_initializer=[each for each in main.sparse_initializer if each.values.name in inputs],
        )

    def _value_info(self, name: str) -> Any:
        if not (node := self.values.get(name)) or not node.type:
            return self.declared.get(name, onnx.ValueInfoProto(name=name))
        dtype, shape = node.type
        symbols = dict(enumerate(node.symbols))
        sizes = None if shape is None else [symbols.get(at) if size is None else size for at, size in enumerate(shape)]
        code = helper.np_dtype_to_tensor_dtype(np.dtype(object if dtype == "string" else dtype))
        return helper.make_tensor_value_info(name, code, sizes)


def _trivial_graph() -> Any:
    x, y = [helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 8]) for name in "xy"]
    return helper.make_graph([helper.make_node("Relu", ["x"], ["y"])], CUT_OUT, [x], [y])
