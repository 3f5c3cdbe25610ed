"""The table of a model's tensors, which the reader fills as it goes."""

import re
from collections.abc import Hashable, Mapping
from functools import lru_cache
from typing import Any

from opmap.formats.onnx import sizes
from opmap.formats.onnx.attributes import constant_text, text
from opmap.formats.onnx.inference import complete
from opmap.formats.onnx.scopes import Scope
from opmap.formats.onnx.sizes import Size
from opmap.formats.onnx.values import Value, of_tensor, of_type, refine
from opmap.graph import Node, TensorType

# ONNX Runtime gives each consumer its own DequantizeLinear, and marks the names of the copies.
_COPY = re.compile(r"(?:/duplicated(?:_token_\d+)?)+$")


class Tensors(dict[Hashable, Value]):
    """By the keys that scopes give."""

    def __init__(self, inputs: Any, fixed: Mapping[str, int]) -> None:
        names = {size.dim_param for value in inputs for size in value.type.tensor_type.shape.dim} - {""}
        # Any other name in the file is an exporter's placeholder for a size that it did not know.
        self._sizes: dict[str, Size] = {name: fixed.get(name, sizes.dimension(text(name))) for name in names}
        # An input's axis can also be fixed by its position, as `x[0]`.
        self._inputs: dict[Hashable, Value] = {
            value.name: Value(shape=tuple([fixed.get(f"{value.name}[{axis}]") for axis in range(rank)]))
            for value in inputs
            if (rank := len(value.type.tensor_type.shape.dim))
        }
        self._weights: set[Hashable] = set()

    def declare(self, scope: Scope, graph: Any) -> None:
        """Note the weights of a graph, and the types that it states."""
        scope.declared = {value.name: value.type for value in (*graph.value_info, *graph.output, *graph.input)}
        weights = {scope.key(tensor.name): of_tensor(tensor) for tensor in graph.initializer}
        for sparse in graph.sparse_initializer:
            weights[scope.key(sparse.values.name)] = Value(sparse.values.data_type, tuple(sparse.dims))
        self._weights.update(weights)
        self.update(weights)

    def define(self, scope: Scope, name: str, inferred: Value) -> None:
        """The file's own type fills what inference left open. It does not overrule, as it may predate an edit."""
        if not _facts(inferred)[2]:
            if name in scope.declared:
                inferred = refine(inferred, of_type(scope.declared[name], self._sizes.get))
            if given := self._inputs.get(scope.key(name)):
                inferred = refine(given._replace(dtype=inferred.dtype), inferred)
            inferred = complete(inferred)
        self[scope.key(name)] = inferred

    def leaf(self, key: Hashable) -> Node:
        """A new constant node with a tensor's type and identity."""
        value, name = self[key], text(key[1] if isinstance(key, tuple) else key)
        found, symbols, _ = _facts(value)
        tensor = original_name(key[0].prefix + name if isinstance(key, tuple) else name)
        shown = constant_text(value) if key in self._weights else ""
        return Node("constant", shown, type=found, name=name, tensor=tensor, symbols=symbols)


def original_name(name: str) -> str:
    """The same for a node or a tensor and its copies."""
    return _COPY.sub("", name) if "/duplicated" in name else name


@lru_cache(maxsize=4096)
def _facts(value: Value) -> tuple[TensorType | None, tuple[str | None, ...], bool]:
    return value.type, value.symbols, value.is_static
