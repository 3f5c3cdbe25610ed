"""The part of the export schema that opmap reads: PyTorch's, ExecuTorch's copy of it, and the hook's snapshots."""

import json
from typing import Any, NamedTuple, TypeAlias, TypeVar

import msgspec
from msgspec import Struct

from opmap.graph import TensorType

_T = TypeVar("_T")
Argument = dict[str, Any]  # a union: one key, which names the kind of value


class DamagedError(Exception):
    pass


class Size(Struct):
    as_int: int | None = None


class TensorMeta(Struct):
    dtype: int | str
    sizes: list[Size]

    def type(self) -> TensorType:
        dtype = self.dtype if isinstance(self.dtype, str) else _DTYPES.get(self.dtype, f"type{self.dtype}")
        sizes = [size.as_int for size in self.sizes]
        return TensorType(dtype, tuple(size if size is not None and 0 <= size < 2**63 else None for size in sizes))


class NamedArgument(Struct):
    name: str
    arg: Argument


class Metadata(Struct):
    stack_trace: str = ""
    nn_module_stack: str = ""
    from_node: str = ""  # JSON of a list of `NodeSource`
    refusal: str = ""  # in snapshots only


class NodeSource(Struct):
    """A node of an earlier graph."""

    name: str
    target: str
    from_node: "list[NodeSource]"


class SerialisedNode(Struct):
    target: str
    inputs: list[NamedArgument]
    outputs: list[Argument]
    metadata: Metadata
    name: str | None = None  # older releases leave it out


class Body(Struct):
    inputs: list[Argument]
    outputs: list[Argument]
    nodes: list[SerialisedNode]
    tensor_values: dict[str, TensorMeta]


class Subgraph(Struct):
    name: str
    graph: Body


class Signature(Struct):
    input_specs: list[Argument]


class Module(Struct):
    graph: Body
    signature: Signature


class Program(Struct):
    graph_module: Module


class Lowered(Struct):
    backend_id: str
    original_module: Program


class Tensor(Struct, frozen=True):
    name: str


class Symbol(Struct, frozen=True):
    """A value of the graph that is no tensor, such as a symbolic size."""

    name: str


class Word(NamedTuple):
    """A constant that is written without quotes."""

    text: str


Value: TypeAlias = "Tensor | Symbol | Subgraph | Word | list[Value] | bool | int | float | str | None"

_COMMON = "uint8 int8 int16 int32 int64 float16 float32 float64 complex32 complex64 complex128 bool bfloat16"
_LATER = "uint16 float8_e4m3fn float8_e5m2 float8_e4m3fnuz float8_e5m2fnuz float8_e8m0fnu uint32 uint64"
_DTYPES = {
    **dict(enumerate(f"{_COMMON} uint16 float8_e5m2 float8_e4m3fn".split(), 1)),  # the last three are ExecuTorch's
    **dict(enumerate(_LATER.split(), 28)),
}
_ENUMERATIONS = {
    "as_scalar_type": _DTYPES,
    "as_memory_format": {1: "contiguous_format", 2: "channels_last", 3: "channels_last_3d", 4: "preserve_format"},
    "as_layout": {1: "sparse_coo", 2: "sparse_csr", 3: "sparse_csc", 4: "sparse_bsr", 5: "sparse_bsc", 7: "strided"},
}


def parse(text: str | bytes, kind: type[_T]) -> _T:
    try:
        content = json.loads(text)  # msgspec's decoder refuses the bare Infinity that ExecuTorch writes
    except ValueError as error:
        raise DamagedError(f"its JSON is not valid: {error}") from None
    return _convert(content, kind)


def _convert(content: object, kind: type[_T]) -> _T:
    try:
        return msgspec.convert(content, kind)
    except (msgspec.ValidationError, UnicodeError) as error:
        raise DamagedError(str(error)) from None


def value_of(content: object, tag: str = "") -> Value:
    """An argument without its tags. A kind that a later release adds is shown by its tag."""
    if tag == "as_none":
        return None
    if isinstance(content, list):
        return [value_of(item, tag) for item in content]
    if isinstance(content, dict):
        return _object_value(content, tag)
    if tag == "as_name":
        return Symbol(str(content))
    if tag in _ENUMERATIONS and isinstance(content, int):
        return Word(_ENUMERATIONS[tag].get(content, str(content)))
    if isinstance(content, str) and tag.startswith("as_float"):
        return Word(content.lower().replace("infinity", "inf"))
    if tag in ("as_word", "as_operator"):
        return Word(str(content))
    return content if isinstance(content, bool | int | float | str) else None


def _object_value(content: dict[str, object], tag: str) -> Value:
    """Convert an argument that is a JSON object."""
    if tag == "as_graph":
        return _convert(content, Subgraph)
    if "name" in content:
        tensor = _convert(content, Tensor)
        return tensor if "tensor" in tag else Symbol(tensor.name)
    if tag == "as_device":
        return Word(":".join(str(part) for part in content.values() if part is not None))
    if tag == "as_complex":
        return Word("({}+{}j)".format(*(content.get(part) for part in ("real", "imag"))))
    if len(content) == 1:
        ((inner_tag, inner),) = content.items()
        return value_of(inner, inner_tag)
    return Word(tag.removeprefix("as_"))


def leaves(value: Value) -> list[Value]:
    return [leaf for item in value for leaf in leaves(item)] if isinstance(value, list) else [value]
