"""Parts of an ONNX model for `opmap probe`. `onnx` reads, writes and checks them, and the CPU provider runs them."""

from opmap.formats.onnx.variants.cutting import open_model
from opmap.formats.onnx.variants.quantisation import scales
from opmap.formats.onnx.variants.subgraphs import open_subgraphs
from opmap.formats.onnx.variants.writing import follow, write

__all__ = ["SUFFIX", "follow", "open_model", "open_subgraphs", "scales", "write"]

SUFFIX = ".onnx"
