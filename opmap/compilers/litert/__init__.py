"""LiteRT and TFLite Micro, which run TFLite models and hand parts of them to delegates."""

from opmap.compilers.compiler import Compiler, Driver, Hook
from opmap.deferred import Deferred

PLACEMENT_RECORD = (
    "the output of benchmark_model with --enable_op_profiling=true, "
    "or its runtime information (--export_model_runtime_info=true)"
)

COMPILER = Compiler(
    title="LiteRT",
    format="tflite",
    read_records=Deferred(__name__, "records:read_records"),
    read_profile=Deferred(__name__, "records:read_profile"),
    map_alone=Deferred(__name__, "records:map_alone"),
    placement_record=PLACEMENT_RECORD,
    driver=Driver(
        build=Deferred(__name__, "driver:build"),
        formats=("tflite",),
        targets="(?i:xnnpack)",
        known="xnnpack",
        module="ai_edge_litert",
        install="pip install 'opmap[litert]'",
        suffix="_xnnpack.tflite",  # never written
        prober=Deferred(__name__, "probing:Prober"),
    ),
    hook=Hook(
        ("ai_edge_litert.interpreter", "tflite_runtime.interpreter", "tensorflow.lite.python.interpreter"),
        Deferred(__name__, "collector:collect"),
        is_runtime=True,
    ),
)
