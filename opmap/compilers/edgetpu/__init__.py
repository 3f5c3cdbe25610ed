"""Coral's Edge TPU compiler."""

from opmap.compilers.compiler import Compiler
from opmap.deferred import Deferred

COMPILER = Compiler(
    title="Edge TPU",
    format="tflite",
    match=Deferred(__name__, "matching:match"),
    wrote=lambda partitioned: any(node.op == "edgetpu-custom-op" for node in partitioned),
    read_records=Deferred(__name__, "log:apply"),
)
