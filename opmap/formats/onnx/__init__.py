"""ONNX models, as an exporter wrote them or as ONNX Runtime saved them."""

from collections.abc import Mapping
from importlib.util import find_spec

from opmap.formats.onnx.graph import OnnxGraph
from opmap.inputs import Input


def read(given: Input, dimensions: Mapping[str, int] | None = None) -> OnnxGraph:
    """`dimensions` gives sizes to symbolic dimensions of the inputs. Names that the model lacks have no effect."""
    if not find_spec("onnx"):
        raise given.error("reading ONNX needs the package onnx; install it with: pip install 'opmap[onnx]'")
    from opmap.formats.onnx.model import read_model

    return read_model(given, dimensions or {}).freeze()


def is_standard(op: str) -> bool:
    """Whether ONNX itself defines an operator."""
    import onnx

    return bool(onnx.defs.has(op))


def default_attribute(op: str, version: int, name: str) -> str | None:
    """What a standard operator's attribute is where it is left out; None if ONNX states no one value."""
    from opmap.formats.onnx.attributes import default_text

    return default_text(op, version, name)
