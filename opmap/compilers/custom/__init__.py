"""Any other compiler that replaces parts of a TFLite model by custom operators, as LiteRT's plug-ins do."""

from opmap.compilers.compiler import Compiler
from opmap.deferred import Deferred

COMPILER = Compiler(title="custom operators", format="tflite", match=Deferred(__name__, "matching:match"))
