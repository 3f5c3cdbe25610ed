"""Attributes and small constants as text, and the module that an exporter notes on a node."""

from functools import lru_cache
from typing import Any

import onnx

from opmap.formats.onnx.inference import default_attribute
from opmap.formats.onnx.values import Value, dtype_name, of_tensor
from opmap.formats.statements import LITERAL_ELEMENTS, literal
from opmap.graph.weights import WEIGHTS, is_weight

_TYPE_ATTRIBUTES = ("to", "dtype", "output_dtype")
_SCOPES = "pkg.torch.onnx.name_scopes"
_Attribute = onnx.AttributeProto


def attribute_text(op: str, attribute: Any) -> str:
    value = _value_text(attribute)
    return WEIGHTS if is_weight(op, text(attribute.name), value) else value


def _value_text(attribute: Any) -> str:
    kind = attribute.type
    if kind == _Attribute.INT:
        return dtype_name(attribute.i) if attribute.name in _TYPE_ATTRIBUTES else str(attribute.i)
    if kind == _Attribute.FLOAT:
        return literal([attribute.f], scalar=True)
    if kind in (_Attribute.INTS, _Attribute.FLOATS):
        return literal([*attribute.ints, *attribute.floats])
    if kind == _Attribute.STRING:
        return text(attribute.s)
    if kind == _Attribute.STRINGS:
        return literal([text(string) for string in attribute.strings])
    if kind == _Attribute.GRAPH:
        return literal([text(inner.op_type) for inner in attribute.g.node])
    if kind == _Attribute.TENSOR and (shown := constant_text(of_tensor(attribute.t))):
        return shown
    return WEIGHTS


def default_text(op: str, version: int, name: str) -> str | None:
    """What an attribute that is left out stands for; None if ONNX states no one value."""
    default = default_attribute(op, version, name)
    return None if default is None else _value_text(default)


def constant_text(value: Value) -> str:
    """Empty for a weight, whose new value after training is no change to the model."""
    most = LITERAL_ELEMENTS if dtype_name(value.dtype) in ("int64", "bool") else 1
    if value.content is None or len(value.content) > most:
        return ""
    return literal(value.content, scalar=not value.shape)


def text(string: object) -> str:
    """protobuf gives bytes for a string that is not UTF-8."""
    return string.decode(errors="replace") if isinstance(string, bytes) else str(string)


def module_path(node: Any) -> tuple[str, ...] | None:
    """The modules around a node, as PyTorch's exporter notes them; None if it has no such note."""
    for entry in getattr(node, "metadata_props", ()):  # from onnx 1.16
        if entry.key == _SCOPES:
            return _steps(text(entry.value).rpartition(", '")[0])  # the last scope is the operator's own name
    return None


@lru_cache(maxsize=4096)
def _steps(scopes: str) -> tuple[str, ...]:
    """Each scope is the full name of a module, as in `['', 'net', 'net.layers.0'`."""
    return tuple(filter(None, scopes.rpartition(", ")[2].strip("['").split(".")))
