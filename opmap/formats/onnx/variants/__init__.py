"""Single ONNX operators for `opmap probe`. `onnx` reads, writes and checks them, and the CPU provider runs them."""

from opmap.formats.onnx.variants.cutting import open_model
from opmap.formats.onnx.variants.writing import follow, write

__all__ = ["SUFFIX", "follow", "open_model", "write"]

SUFFIX = ".onnx"
