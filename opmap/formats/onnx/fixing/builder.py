"""Making the nodes of a replacement, in the form that the model's opset gives each operator."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
import onnx_ir as ir

from opmap.formats.onnx.fixing.facts import Facts, operator_name
from opmap.formats.onnx.inference import find_schema

RESHAPES = ("Reshape", "Flatten", "Squeeze", "Unsqueeze")


class DoesNotApplyError(Exception):
    """A rule's condition does not hold, or the model's opset cannot express its replacement."""


def require(condition: object) -> None:
    if not condition:
        raise DoesNotApplyError


class Builder:
    """`op.Reshape(x, [1, -1])`, or `op.Split(x, split=sizes, axis=1, _outputs=2)`.

    An argument given by name is an attribute or an input, whichever it is in the model's opset; None leaves it out.
    Arrays, numbers and lists become constants. Numbers and lists take the type of an operand that must have the same.
    Each result has its type and shape, so far as they can be inferred.
    """

    def __init__(self, facts: Facts) -> None:
        self._facts = facts
        self.nodes: list[ir.Node] = []

    def __getattr__(self, op_type: str) -> Callable[..., Any]:
        return partial(self.call, op_type)

    def constant(self, content: Any, dtype: Any = None) -> ir.Value:
        """A new weight. Python's floats are float32 by default."""
        array = np.asarray(content, dtype)
        if dtype is None and not isinstance(content, np.ndarray | np.generic) and array.dtype.kind in "fi":
            array = array.astype(np.float32 if array.dtype.kind == "f" and array.size else np.int64)
        tensor = ir.Tensor(array if array.flags.c_contiguous else array.copy())
        return ir.Value(type=ir.TensorType(tensor.dtype), shape=ir.Shape(array.shape), const_value=tensor)

    def cast(self, value: ir.Value, dtype: Any) -> ir.Value:
        """The value itself, if it has the type already."""
        wanted = ir.DataType.from_numpy(np.dtype(dtype))
        return value if value.dtype == wanted else self.Cast(value, to=int(wanted))

    def reshape(self, value: ir.Value, sizes: Sequence[int]) -> ir.Value:
        """Reads past earlier reshapes, so that a tensor whose rank a compiler refuses is left without a reader."""
        shape = self._facts.static_shape
        while shape(value) != tuple(sizes):
            node = value.producer()
            if node is None or operator_name(node) not in (*RESHAPES, "Identity") or shape(node.inputs[0]) is None:
                return self.Reshape(value, list(sizes))
            value = node.inputs[0]
        return value

    def transpose(self, value: ir.Value, order: Sequence[int]) -> ir.Value:
        return value if list(order) == sorted(order) else self.Transpose(value, perm=list(order))

    def slice(self, value: ir.Value, axis: int, part: range) -> ir.Value:
        """The elements at some positions along an axis, none of which is negative."""
        shape = self._facts.shape(value)
        if shape and isinstance(size := shape[axis], int) and part == range(size):
            return value
        step = part.step if len(part) > 1 else 1
        end = part[-1] + (1 if step > 0 else -1)
        end = end if end >= 0 else -(2**31)
        return self.Slice(value, starts=[part[0]], ends=[end], axes=[axis], steps=[step] if step != 1 else None)

    def concat(self, parts: Sequence[Any], axis: int) -> Any:
        return parts[0] if len(parts) == 1 else self.Concat(*parts, axis=axis)

    def call(self, op_type: str, /, *inputs: Any, _outputs: int = 1, _domain: str = "", **arguments: Any) -> Any:
        schema = find_schema(op_type, self._facts.model.opset_imports.get(_domain, 1), _domain)
        require(_domain or (schema and not schema.deprecated))
        formals = list(schema.inputs) if schema else []
        given = [*inputs, *[None] * (len(formals) - len(inputs))]
        for at, formal in enumerate(formals):
            given[at] = arguments.pop(formal.name, given[at])
        while given and given[-1] is None:
            given.pop()
        variables = [formals[min(at, len(formals) - 1)].type_str if formals else "T" for at in range(len(given))]
        pairs = list(zip(variables, given, strict=True))
        types = {name: each.dtype.numpy() for name, each in pairs if isinstance(each, ir.Value) and each.dtype}
        operands = [self._operand(each, types.get(name)) for name, each in pairs]
        attributes = {name: value for name, value in arguments.items() if value is not None}
        node = ir.node(op_type, operands, attributes, domain=_domain, num_outputs=_outputs)
        self.nodes.append(node)
        if schema:
            self._infer(schema, node)
        return node.outputs[0] if _outputs == 1 else list(node.outputs)

    def _operand(self, given: Any, dtype: Any) -> ir.Value | None:
        if given is None or isinstance(given, ir.Value):
            return given
        return self.constant(given, None if isinstance(given, np.ndarray | np.generic) else dtype)

    def _infer(self, schema: Any, node: ir.Node) -> None:
        """Also refuses a node with a type or an attribute that its operator does not have in this opset."""
        operands = {f"input{at}": value for at, value in enumerate(node.inputs) if value is not None}
        if not all(isinstance(value.type, ir.TensorType) for value in operands.values()):
            return
        names = [f"input{at}" if value is not None else "" for at, value in enumerate(node.inputs)]
        proto = onnx.helper.make_node(node.op_type, names, [f"output{at}" for at in range(len(node.outputs))])
        proto.attribute.extend(map(ir.serde.serialize_attribute, node.attributes.values()))
        types = {name: self._facts.type_proto(value) for name, value in operands.items()}
        small = {name: self._facts.small_constant(value) for name, value in operands.items()}
        contents = {name: onnx.numpy_helper.from_array(array) for name, array in small.items() if array is not None}
        opsets = [onnx.helper.make_opsetid(*each) for each in self._facts.model.opset_imports.items()]
        try:
            found = onnx.shape_inference.infer_node_outputs(schema, proto, types, contents, opset_imports=opsets)
        except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError) as error:
            raise DoesNotApplyError from error
        for name, value in zip(proto.output, node.outputs, strict=True):
            if name in found:
                value.type = ir.serde.deserialize_type_proto_for_type(found[name])
                value.shape = ir.serde.deserialize_type_proto_for_shape(found[name])
