"""Arm's Vela, which compiles TFLite models for Ethos-U."""

from typing import TYPE_CHECKING

from opmap.compilers.compiler import Compiler, Driver, Hook
from opmap.deferred import Deferred

if TYPE_CHECKING:
    from opmap.graph import Graph


def _wrote(compiled: "Graph") -> bool:
    """It signs the model's description, which tells even if it offloaded nothing."""
    codes, description = getattr(compiled, "custom", ()), getattr(compiled, "description", "")
    return "ethos-u" in codes or (description.startswith("Vela") and not codes)


MARK = rb"Vela [\w. ]{0,20}Optimised|OfflineMemoryAllocation"  # in its output, even if nothing is offloaded

COMPILER = Compiler(
    title="Vela",
    format="tflite",
    match=Deferred(__name__, "matching:match"),
    wrote=_wrote,
    read_records=Deferred(__name__, "records:apply"),
    driver=Driver(
        build=Deferred(__name__, "driver:build"),
        formats=("tflite",),
        targets=r"ethos-u(55-(32|64|128|256)|65-(256|512)|85-(128|256|512|1024|2048))",
        known="ethos-u55-{32,64,128,256}, ethos-u65-{256,512}, ethos-u85-{128,256,512,1024,2048}",
        module="ethosu.vela",
        install="pip install 'opmap[vela]'",
        suffix="_vela.tflite",
        mark=MARK,
        prober=Deferred(__name__, "probing:Prober"),
        check=Deferred(__name__, "results:check"),
        finish=Deferred(__name__, "results:finish"),
    ),
    hook=Hook(("ethosu.vela.vela",), Deferred(__name__, "collector:collect")),
)
