"""ONNX models, as an exporter wrote them or as ONNX Runtime saved them with EPContext nodes."""

from importlib.util import find_spec

from opmap.graph import Graph
from opmap.inputs import Input


def read(given: Input) -> Graph:
    if not find_spec("onnx"):
        raise given.error("reading ONNX needs the package onnx; install it with: pip install 'opmap[onnx]'")
    from opmap.formats.onnx.model import read_model

    return read_model(given)
