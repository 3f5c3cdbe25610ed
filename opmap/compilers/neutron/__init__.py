"""NXP's converter for its Neutron NPU."""

from opmap.compilers.compiler import Compiler
from opmap.deferred import Deferred

CODES = ("NeutronGraph", "NeutronOp")  # of its custom operators

COMPILER = Compiler(
    title="Neutron",
    format="tflite",
    match=Deferred(__name__, "matching:match"),
    wrote=lambda partitioned: any(node.op in CODES for node in partitioned.operators),
)
