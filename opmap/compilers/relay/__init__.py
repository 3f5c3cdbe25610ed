"""TVM up to 0.19 and its forks, which partition Relay."""

from opmap.compilers.compiler import Compiler, Hook
from opmap.deferred import Deferred

COMPILER = Compiler(
    title="Relay",
    format="relay",
    match=Deferred(__name__, "matching:match"),
    map_alone=Deferred(__name__, "matching:map_alone"),
    hook=Hook(("tvm.relay",), Deferred(__name__, "collector:collect")),
)
