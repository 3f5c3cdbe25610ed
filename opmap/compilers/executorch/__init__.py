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
        targets=r"xnnpack|ethos-u(55|65|85)-\d+",
        known="xnnpack, or an Ethos-U such as ethos-u55-128",
        module="executorch",
        install="pip install 'opmap[executorch]'",
        suffix=".pte",
        mark=rb"(?s)\A....ET\d\d",
    ),
    hook=Hook(("executorch.exir", "executorch.backends.arm.ethosu.backend"), Deferred(__name__, "collector:collect")),
)
