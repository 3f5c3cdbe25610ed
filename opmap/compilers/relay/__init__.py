"""TVM up to 0.19 and its forks, which partition Relay."""

from opmap.compilers.compiler import Compiler, Hook, Listing
from opmap.deferred import Deferred

LISTING = Listing(
    format="tvmc",
    read=Deferred(__name__, "listing:read"),
    limits="it has no shapes, regions or reasons, and misplaces operators that share a span",
)

COMPILER = Compiler(
    title="Relay",
    format="relay",
    match=Deferred(__name__, "matching:match"),
    map_alone=Deferred(__name__, "matching:map_alone"),
    listing=LISTING,
    hook=Hook(("tvm.relay",), Deferred(__name__, "collector:collect")),
)
