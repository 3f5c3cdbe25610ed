"""The rewrite rules for ONNX. Where several match one operator, they are tried in this order."""

from opmap.formats.onnx.fixing.rules import arithmetic

RULES = (arithmetic.divide,)
