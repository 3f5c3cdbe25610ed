"""What holds in every run of a model: its tensors' types, shapes and constant contents."""

import math
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from opmap.formats.onnx import read
from opmap.formats.onnx.fixing.execution import RunError, Session, standalone
from opmap.formats.onnx.graph import SEPARATE_WEIGHTS
from opmap.formats.onnx.inference import find_schema
from opmap.formats.onnx.rules import RULES
from opmap.formats.onnx.values import MOST_ELEMENTS
from opmap.inputs import open_input

Shape = tuple[int | str | None, ...]

_SHAPE_READERS = ("Shape", "Size")
_PURE_EXTENSIONS = ("com.microsoft.DequantizeLinear", "com.microsoft.GatherBlockQuantized")


def operator_name(node: ir.Node) -> str:
    return f"{node.domain}.{node.op_type}" if node.domain else str(node.op_type)


class Facts:
    """Shapes come from opmap's reader, since those that a file declares may be missing or out of date."""

    def __init__(self, path: Path, sizes: Mapping[str, int]) -> None:
        self.model = ir.load(path)
        self.graph = self.model.graph
        self._shapes: dict[ir.Value, Shape | None] = {}
        self._arrays: dict[ir.Value, Any] = {}
        self._constants: set[ir.Value] = set()
        self._read_types(path, sizes)
        is_overridable = self.model.ir_version >= SEPARATE_WEIGHTS
        weights = self.graph.initializers.values()
        self._constants.update(each for each in weights if not (is_overridable and each.is_graph_input()))
        self.note(self.graph)
        nodes = list(self.graph.all_nodes())
        named = (*self.graph.inputs, *weights, *nodes, *(each for node in nodes for each in node.outputs))
        self._names = {each.name for each in named}

    def unused_name(self, wanted: str) -> str:
        """Reserve a name for a new node or value."""
        while wanted in self._names:
            wanted += "_"
        self._names.add(wanted)
        return wanted

    def schema(self, node: ir.Node) -> Any:
        """None for an operator that ONNX does not define."""
        return find_schema(node.op_type, self.model.opset_imports.get(node.domain, 1), node.domain)

    def _read_types(self, path: Path, sizes: Mapping[str, int]) -> None:
        graph = read(open_input(path), sizes)
        known = {node.tensor: node for node in graph if node.tensor and node.type}
        # The reader follows the default of a weight that a run may override, into other values and into shapes.
        defaults = [x for x in self.graph.inputs if x.is_initializer() and known.get(x.name or "") in graph.overridable]
        changeable, reshaped = self._computed_from(defaults), self._computed_from(filter(_may_be_sizes, defaults))
        for value in (*self.graph.inputs, *(each for node in self.graph for each in node.outputs)):
            if (node := known.get(value.name or "")) is None or node.type is None:
                continue
            if value.type is None and node.type.dtype != "string":
                value.dtype = ir.DataType.from_numpy(np.dtype(node.type.dtype))
            shape, names = node.type.shape, node.symbols or (None,) * len(node.type.shape or ())
            if value in reshaped:
                self._shapes[value] = None
                continue
            sizes_or_names = (name if size is None else size for size, name in zip(shape or (), names, strict=True))
            self._shapes[value] = None if shape is None else tuple(sizes_or_names)
            is_known = graph.contents.get(node) and value not in changeable
            if is_known and value.dtype and value.dtype.is_integer() and shape is not None:
                self._arrays[value] = np.array(graph.contents[node]).astype(value.dtype.numpy()).reshape(shape)

    def _computed_from(self, values: Iterable[ir.Value]) -> set[ir.Value]:
        sources = set(values)
        found = set(sources)
        for node in self.graph if sources else ():
            found.update(() if found.isdisjoint(node.inputs) else node.outputs)
        return found - sources

    def note(self, nodes: Iterable[ir.Node]) -> None:
        """Find which results of these nodes are constant. They must be in topological order."""
        for node in nodes:
            if (
                operator_name(node) in _SHAPE_READERS
                and node.inputs[0]
                and self.static_shape(node.inputs[0]) is not None
            ):
                sizes = np.array(self.static_shape(node.inputs[0]), np.int64)
                part = slice(node.attributes.get_int("start"), node.attributes.get_int("end"))
                self._arrays[node.outputs[0]] = sizes[part] if node.op_type == "Shape" else np.array(sizes.prod())
            elif _is_pure(node) and all(each is None or self.is_constant(each) for each in node.inputs):
                self._constants.update(node.outputs)

    def inherit(self, new: ir.Value, old: ir.Value) -> None:
        """Let a value that takes another's place keep what is known of it."""
        if new.const_value is None and self.shape(old) is not None:
            self._shapes[new] = self.shape(old)

    def is_constant(self, value: ir.Value) -> bool:
        is_new_weight = value.const_value is not None and not value.is_graph_input()
        return is_new_weight or value in self._constants or value in self._arrays

    def shape(self, value: ir.Value) -> Shape | None:
        if value in self._arrays:
            return tuple(self._arrays[value].shape)
        if value in self._shapes:
            return self._shapes[value]
        shape = value.shape if value.const_value is None else value.const_value.shape
        return None if shape is None else tuple(size if isinstance(size, int) else size.value for size in shape)

    def static_shape(self, value: ir.Value) -> tuple[int, ...] | None:
        shape = self.shape(value)
        sizes = tuple(size for size in shape or () if isinstance(size, int))
        return sizes if sizes == shape else None

    def type_proto(self, value: ir.Value) -> Any:
        return onnx.helper.make_tensor_type_proto(int(value.dtype or 0), self.shape(value))

    def small_constant(self, value: ir.Value) -> Any:
        shape = self.static_shape(value)
        return self.constant(value) if shape is not None and math.prod(shape) <= MOST_ELEMENTS else None

    def constant(self, value: ir.Value | None) -> Any:
        if value is None or not self.is_constant(value):
            return None
        if value.const_value is not None:
            return value.const_value.numpy()
        if value not in self._arrays:
            self._arrays[value] = self._evaluate(value)
        if self._arrays[value] is None:
            del self._arrays[value]
            self._constants.discard(value)
        return self._arrays.get(value)

    def _evaluate(self, value: ir.Value) -> Any:
        if (tensor := ir.convenience.get_const_tensor(value)) is not None:
            return tensor.numpy()
        nodes: dict[ir.Node, None] = {}
        leaves, waiting = {}, [value]
        while waiting:
            each = waiting.pop()
            if (node := each.producer()) is None or each in self._arrays:
                leaves[each] = self.constant(each)
            elif node not in nodes:
                nodes[node] = None
                waiting += [operand for operand in node.inputs if operand is not None]
        try:
            result = Session(standalone(self.model, nodes, {}, leaves, [value])).run({})[0]
        except RunError:
            return None
        return result if isinstance(result, np.ndarray) else None


def _may_be_sizes(weight: ir.Value) -> bool:
    is_small = weight.const_value is not None and weight.const_value.size <= MOST_ELEMENTS
    is_scale = any(use.node.op_type in ("Range", "Resize", "Upsample") for use in weight.uses())
    return is_small and (is_scale or bool(weight.dtype and weight.dtype.is_integer() and weight.dtype.itemsize > 1))


def _is_pure(node: ir.Node) -> bool:
    """Whether its results depend on its operands alone. A subgraph may read other values, and Dropout may be random."""
    has_subgraph = any(
        each.type in (ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS) for each in node.attributes.values()
    )
    is_known = node.domain == "" or operator_name(node) in _PURE_EXTENSIONS
    return is_known and not has_subgraph and node.op_type not in RULES.random and node.op_type != "Dropout"
