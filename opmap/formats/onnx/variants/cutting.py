"""Taking one operator out of an ONNX model. The DequantizeLinear and QuantizeLinear around it become its types."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import onnx

from opmap.formats.examples import with_parameters
from opmap.formats.onnx.attributes import attribute_text
from opmap.formats.onnx.graph import MAIN
from opmap.formats.onnx.inference import find_schema, standard_domain
from opmap.formats.onnx.variants import signatures
from opmap.formats.onnx.variants.signatures import Formal
from opmap.formats.onnx.variants.values import Values
from opmap.formats.operation import Cutter, Operand, Operation, Place, Quantisation, UncutError
from opmap.graph.weights import WEIGHTS
from opmap.inputs import Input

QUANTISE, DEQUANTISE = "QuantizeLinear", "DequantizeLinear"
_CLAMPS = ("Clip", "Relu")  # the runtime folds them into the QuantizeLinear that follows


class Context(NamedTuple):
    domain: str
    opsets: dict[str, int]
    ir_version: int
    defaults: dict[str, Any]  # the attributes that the model leaves out
    positions: list[int]  # of the results among the node's outputs, of which some may be left out


def open_model(model: Input, path: str, places: Sequence[Place], sizes: Mapping[str, int]) -> Cutter:
    return _Cutter(onnx.load_model_from_string(bytes(model.data)), Path(path).parent, places, sizes).cut


class _Cutter:
    def __init__(self, model: Any, folder: Path, places: Sequence[Place], sizes: Mapping[str, int]) -> None:
        self.model = model
        self.opsets = {standard_domain(each.domain): each.version for each in model.opset_import}
        self.producers = {name: node for node in model.graph.node for name in node.output}
        self.users: dict[str, list[Any]] = {}
        for node in model.graph.node:
            for name in node.input:
                self.users.setdefault(name, []).append(node)
        self.outputs = {value.name for value in model.graph.output}
        wanted: list[str] = []
        for node in [model.graph.node[place.position] for place in places if place.function == MAIN]:
            around = [self._dequantiser(name) for name in node.input]
            around += [self._quantiser(name) for name in node.output]
            wanted += [name for each in (node, *around) if each for name in (*each.input, *each.output)]
        self.values = Values(model, folder, wanted, sizes)

    def cut(self, place: Place) -> Operation:
        if place.function != MAIN:
            raise UncutError("it is not in the main graph")
        node = self.model.graph.node[place.position]
        if node.op_type in (QUANTISE, DEQUANTISE):
            raise UncutError("a conversion is tried only with the operator that it serves")
        if any(each.HasField("g") or each.graphs for each in node.attribute):
            raise UncutError("it has subgraphs")
        if any((each.domain, each.name) == (node.domain, node.op_type) for each in self.model.functions):
            raise UncutError("it calls a function of the model")
        if node.domain == "ai.onnx.ml" or any(attribute_text(node.op_type, each) == WEIGHTS for each in node.attribute):
            raise UncutError("its attributes hold weights")
        if not any(node.input):
            raise UncutError("it has no input")
        domain = standard_domain(node.domain)
        schema = find_schema(node.op_type, self.opsets.get(domain, 1), domain)
        given = signatures.formals(schema, len(node.input), "input")
        made = signatures.formals(schema, len(node.output), "output")
        inputs = [self._input(name, at) if name else None for name, at in zip(node.input, given, strict=True)]
        results = [self._result(node, name, at) for name, at in zip(node.output, made, strict=True) if name]
        attrs, choices = signatures.attributes(node, schema)
        defaults = {name: attrs[name] for name in attrs.keys() - {each.name for each in node.attribute}}
        positions = [position for position, name in enumerate(node.output) if name]
        context = Context(node.domain, self.opsets, self.model.ir_version, defaults, positions)
        operation = Operation(node.op_type, attrs, tuple(inputs), tuple(results), choices, signatures.TYPES, context)
        operation = _with_shared_type(operation, {each.name: each.type_variable for each in (*given, *made)})
        return with_parameters(operation, None if results[0].symbolic else results[0].shape)

    def _dequantiser(self, name: str) -> Any:
        producer = self.producers.get(name)
        return producer if producer and producer.op_type == DEQUANTISE else None

    def _quantiser(self, name: str) -> Any:
        users = self.users.get(name, [])
        if len(users) == 1 and users[0].op_type in _CLAMPS and name not in self.outputs:
            users = self.users.get(users[0].output[0], [])
        is_quantised = users and all(user.op_type == QUANTISE and user.input[1] != name for user in users)
        return users[0] if is_quantised else None

    def _input(self, name: str, formal: Formal) -> Operand:
        dequantiser = self._dequantiser(name)
        operand = self._operand(dequantiser.input[0] if dequantiser else name, formal)
        return replace(operand, quantisation=self._quantisation(dequantiser, operand)) if dequantiser else operand

    def _result(self, node: Any, name: str, formal: Formal) -> Operand:
        quantiser = self._quantiser(name)
        result = self._operand(quantiser.output[0] if quantiser else name, formal)
        result = replace(result, is_constant=False, values=None, span=signatures.SPANS.get(node.op_type, result.span))
        return replace(result, quantisation=self._quantisation(quantiser, result)) if quantiser else result

    def _operand(self, name: str, formal: Formal) -> Operand:
        value = self.values[name]
        is_parameter = formal.role == "parameter"
        return Operand(
            formal.name,
            formal.role,
            value.dtype,
            value.shape,
            value.symbolic,
            is_constant=value.is_constant,
            values=value.array if value.is_constant or is_parameter else None,
            is_optional=formal.is_optional,
        )

    def _quantisation(self, node: Any, operand: Operand) -> Quantisation:
        scale, *others = [self.values[name] for name in node.input[1:] if name]
        if any(not each.is_constant or each.array is None for each in (scale, *others)):
            raise UncutError(f"the quantisation of its {operand.name} is computed")
        zero_point = others[0].array if others else np.zeros(scale.shape, operand.dtype)
        attrs = {each.name: each.i for each in node.attribute}
        axis = attrs.get("axis", 1) % max(len(operand.shape), 1)
        return Quantisation(scale.array, zero_point, axis, attrs.get("block_size", 0))


def _with_shared_type(operation: Operation, variables: dict[str, str]) -> Operation:
    """Mark the operands that have the data's type variable, or its type where there is no schema."""
    candidates = [each for each in operation.operands if each.role == "data" and each.dtype != "bool"]
    data = candidates[0] if candidates else operation.data
    for each in (*operation.operands, *operation.results):
        is_same = variables[each.name] == variables[data.name] and (variables[each.name] or each.dtype == data.dtype)
        if is_same or each.role in ("weights", "bias"):
            operation = operation.with_operand(each.name, shares_type=True)
    return operation
