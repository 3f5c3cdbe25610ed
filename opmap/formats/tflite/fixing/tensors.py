"""Tensors and operators that refer to each other directly, in place of a file's indices, and the making of new ones."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from copy import copy
from dataclasses import dataclass, field
from math import prod
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.tflite.variants.cutting import DTYPES, listed
from opmap.graph.analyses import post_order

_TYPE_CODES = {name: code for code, name in DTYPES.items()}
NARROW = ("int8", "uint8", "int16")  # the types of quantised data, each with few enough values to try them all


@dataclass(eq=False)
class Tensor:
    record: Any  # the schema's TensorT
    data: Any = None  # a constant's bytes
    producer: Operator | None = None

    @property
    def dtype(self) -> str:
        return DTYPES.get(self.record.type, "unknown")

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(listed(self.record.shape))

    @property
    def size(self) -> int:
        return prod(self.shape)

    @property
    def open_axes(self) -> list[int]:
        """Those that an application may resize."""
        return [axis for axis, size in enumerate(listed(self.record.shapeSignature)) if size < 0]

    @property
    def quantisation(self) -> tuple[float, int] | None:
        """The scale and zero point, if the whole tensor has one of each."""
        found = self.record.quantization
        scales = listed(found.scale) if found else []
        return (scales[0], [*listed(found.zeroPoint), 0][0]) if len(scales) == 1 and scales[0] > 0 else None

    @property
    def is_quantised(self) -> bool:
        return self.dtype in NARROW and self.quantisation is not None

    @property
    def is_constant(self) -> bool:
        return self.data is not None

    @property
    def values(self) -> Any:
        return np.frombuffer(self.data, self.dtype).reshape(self.shape)

    def has_type_of(self, other: Tensor) -> bool:
        """Whether the same bytes mean the same number in both."""
        return (self.dtype, self.quantisation) == (other.dtype, other.quantisation)

    def like(self, shape: Sequence[int] | None = None, values: Any = None) -> Tensor:
        """A new tensor of this type and quantisation. With another shape, its first axis stays open if it was."""
        record = copy(self.record)
        record.name, record.buffer, record.isVariable = None, 0, False
        if values is not None:
            record.shape, record.shapeSignature = list(values.shape), None
            return Tensor(record, np.frombuffer(values.astype(self.dtype).tobytes(), np.uint8))
        if shape is not None:
            record.shape, record.shapeSignature = list(shape), [-1, *shape[1:]] if self.open_axes and shape else None
        return Tensor(record)


@dataclass(eq=False)
class Operator:
    op: str
    inputs: list[Any]  # each a Tensor, or None for an operand that is left out
    outputs: list[Tensor]
    record: Any  # the schema's OperatorT
    code: Any  # its OperatorCodeT
    anchor: str | None = None  # None until the operator is part of a model
    intermediates: list[Tensor] = field(default_factory=list)
    subgraph: int = 0

    @property
    def options(self) -> Any:
        return self.record.builtinOptions

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @property
    def variables(self) -> list[Tensor]:
        """The inputs that are not constants."""
        return [each for each in self.inputs if each and not each.is_constant]

    def again(self, inputs: Sequence[Tensor | None], result: Tensor, **options: object) -> Tensor:
        """The result of a copy of this operator that has other operands, and perhaps other options."""
        record = copy(self.record)
        record.builtinOptions = copy(self.options)
        for name, value in options.items():
            setattr(record.builtinOptions, name, value)
        result.producer = Operator(self.op, list(inputs), [result], record, self.code)
        return result


def tensor(dtype: str, shape: Sequence[int] = (), quantisation: tuple[float, int] | None = None) -> Tensor:
    record = schema.TensorT(list(shape), _TYPE_CODES[dtype], hasRank=True)
    if quantisation:
        scale, zero_point = quantisation
        record.quantization = schema.QuantizationParametersT(scale=[float(np.float32(scale))], zeroPoint=[zero_point])
    return Tensor(record)


def integers(values: Any) -> Tensor:
    return tensor("int32").like(values=np.array(values, np.int32))


def make(op: str, inputs: Sequence[Tensor], result: Tensor, options: Any = None) -> Tensor:
    """The result of a new operator. `options` is one of the schema's, such as a Pool2DOptionsT."""
    number = getattr(schema.BuiltinOperator, op)
    code = schema.OperatorCodeT(deprecatedBuiltinCode=min(number, 127), builtinCode=number)
    record = schema.OperatorT(builtinOptions=options)
    if options:
        record.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
    result.producer = Operator(op, list(inputs), [result], record, code)
    return result


def reshaped(x: Tensor, shape: Sequence[int], open_axis: int = 0) -> Tensor:
    """If the batch size is open, `open_axis` takes it up."""
    if tuple(shape) == x.shape:
        return x
    sizes, result = resized(shape, open_axis, -1) if x.open_axes else list(shape), x.like(shape)
    result.record.shapeSignature = sizes if -1 in sizes else None
    return make("RESHAPE", [x, integers(sizes)], result, schema.ReshapeOptionsT(sizes))


def transposed(x: Tensor, order: Sequence[int]) -> Tensor:
    return make("TRANSPOSE", [x, integers(order)], x.like([x.shape[axis] for axis in order]))


def sliced(x: Tensor, spans: dict[int, range]) -> Tensor:
    """The part of a tensor that has these indices on some axes."""
    spans = {axis: span for axis, span in spans.items() if len(span) < x.shape[axis]}
    if not spans:
        return x
    if x.is_constant:
        index = [slice(spans[at].start, spans[at].stop) if at in spans else slice(None) for at in range(len(x.shape))]
        return x.like(values=x.values[tuple(index)])
    whole = [spans.get(axis, range(size)) for axis, size in enumerate(x.shape)]
    sizes = [-1 if axis in x.open_axes else len(span) for axis, span in enumerate(whole)]
    operands = [x, integers([span.start for span in whole]), integers(sizes)]
    return make("SLICE", operands, x.like([len(span) for span in whole]))


def joined(parts: Sequence[Tensor], axis: int) -> Tensor:
    if len(parts) == 1:
        return parts[0]
    shape = resized(parts[0].shape, axis, sum(each.shape[axis] for each in parts))
    return make("CONCATENATION", parts, parts[0].like(shape), schema.ConcatenationOptionsT(axis))


def resized(shape: Sequence[int], axis: int, size: int) -> list[int]:
    return [size if at == axis else each for at, each in enumerate(shape)]


def operators_between(sources: Collection[Tensor], result: Tensor) -> list[Operator]:
    """The operators that compute a result from some tensors, in topological order."""

    def needs(each: Tensor) -> list[Tensor]:
        return each.producer.variables if each.producer and each not in sources else []

    found = [each.producer for each in post_order([result], needs) if each.producer and each not in sources]
    return list(dict.fromkeys(found))
