"""What is known of a value before the model runs."""

from collections.abc import Callable
from functools import cache
from typing import Any, NamedTuple

import onnx

from opmap.formats.onnx.sizes import Size, Symbolic
from opmap.graph import TensorType
from opmap.graph.vocabulary import product

MOST_ELEMENTS = 64  # of a tensor whose content is followed

Shape = tuple[Size | None, ...]


class Value(NamedTuple):
    """A size or an element that is None is not known yet."""

    dtype: int = 0  # as ONNX numbers them; 0 if unknown
    shape: Shape | None = None
    content: tuple[Any, ...] | None = None  # of a small tensor, flattened: numbers, or symbolic sizes
    container: bytes = b""  # the serialised type of a sequence, a map or an optional

    @property
    def type(self) -> TensorType | None:
        if not self.dtype:
            return None
        shape = None if self.shape is None else tuple([size if isinstance(size, int) else None for size in self.shape])
        return TensorType(dtype_name(self.dtype), shape)

    @property
    def symbols(self) -> tuple[str | None, ...]:
        names = tuple([size.name if isinstance(size, Symbolic) else None for size in self.shape or ()])
        return names if any(names) else ()

    @property
    def is_static(self) -> bool:
        return self.shape is not None and all(isinstance(size, int) for size in self.shape)

    @property
    def is_constant(self) -> bool:
        return self.content is not None and all(isinstance(item, int | float) for item in self.content)

    @property
    def elements(self) -> tuple[Any, ...] | None:
        """The content of a small tensor, even if none of it is known."""
        if self.content is not None:
            return self.content
        number = product(found.shape) if (found := self.type) else None
        return (None,) * number if number is not None and number <= MOST_ELEMENTS else None


def of_tensor(tensor: Any) -> Value:
    """A constant. It has no content if it is large, is in another file, or does not fit its type."""
    value = Value(tensor.data_type, tuple([size if size >= 0 else None for size in tensor.dims]))
    if tensor.data_location == onnx.TensorProto.EXTERNAL or value.elements is None:
        return value
    try:
        return value._replace(content=tuple(onnx.numpy_helper.to_array(tensor).ravel().tolist()))
    except (ValueError, TypeError, KeyError, IndexError):
        return value


def of_type(given: Any, size_named: Callable[[str], Size | None]) -> Value:
    """From a TypeProto."""
    if not given.HasField("tensor_type"):
        return Value(container=given.SerializeToString())
    tensor = given.tensor_type
    sizes = [
        size.dim_value if size.HasField("dim_value") and size.dim_value >= 0 else size_named(size.dim_param)
        for size in tensor.shape.dim
    ]
    return Value(tensor.elem_type, tuple(sizes) if tensor.HasField("shape") else None)


def refine(value: Value, other: Value) -> Value:
    """A value, with whatever it leaves open taken from another description of the same tensor."""
    if not value.dtype and not value.container:
        return other
    if value.shape is None or other.shape is None or len(value.shape) != len(other.shape):
        return value if value.shape is not None else value._replace(shape=other.shape)
    return value._replace(
        shape=tuple([max(pair, key=_certainty) for pair in zip(value.shape, other.shape, strict=True)])
    )


def join(first: Value, second: Value) -> Value:
    """What holds for a value that is either of two."""
    if first.shape is None or second.shape is None or len(first.shape) != len(second.shape):
        return Value(first.dtype or second.dtype, container=first.container)
    sizes = zip(first.shape, second.shape, strict=True)
    return Value(first.dtype, tuple([size if size == other else None for size, other in sizes]))


def _certainty(size: Size | None) -> int:
    return 0 if size is None else 3 if isinstance(size, int) else 2 if size.name else 1


@cache
def dtype_name(code: int) -> str:
    try:
        name: str = onnx.helper.tensor_dtype_to_np_dtype(code).name
    except KeyError:
        return f"type{code}"
    return "string" if name == "object" else name
