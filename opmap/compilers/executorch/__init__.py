"""ExecuTorch: the driver, the hook for `opmap run`, and the partitioners' logs."""

from opmap.compilers.compiler import Compiler, Driver, Hook
from opmap.deferred import Deferred

COMPILER = Compiler(
    title="ExecuTorch",
    format="pt2",
    match=Deferred(__name__, "matching:match"),
    read_records=Deferred(__name__, "records:apply"),
    driver=Driver(
        build=Deferred(__name__, "driver:build"),
        formats=("pt2",),
        targets="xnnpack",
        known="xnnpack",
        module="executorch",
        install="pip install 'opmap[executorch]'",
        suffix=".pte",
    ),
    hook=Hook(("executorch.exir",), Deferred(__name__, "collector:collect")),
)
