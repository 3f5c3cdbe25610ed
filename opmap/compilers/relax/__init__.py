"""Today's TVM, watched while it runs.

`hook`, `recorder`, `states`, `outline`, `layers` and `refusals` also run in the user's Python under `opmap run`, so
they import only the standard library, TVM and one another.
"""

from opmap.compilers.compiler import Compiler, Driver, Hook
from opmap.deferred import Deferred

_TVM_BACK_ENDS = "cublas, cudnn, cutlass, hipblas, example_npu, tensorrt, nnapi, coreml, openclml"

COMPILER = Compiler(
    title="TVM",
    format="relax",
    match=Deferred(__name__, "matching:match"),
    map_alone=Deferred(__name__, "matching:map_alone"),
    finding_codes=("cpu-loop-on-gpu", "not-lowered"),
    driver=Driver(
        build=Deferred(__name__, "driver:build"),
        formats=("onnx", "tflite"),
        targets=rf"\{{.*|(?!ethos-u).*,.*|({_TVM_BACK_ENDS.replace(', ', '|')}|llvm|c|cuda|rocm|opencl|vulkan|metal"
        r"|webgpu|hexagon)( .*)?|[\w-]+/[\w.-]+",
        known=f"any of {_TVM_BACK_ENDS}, then a TVM target such as llvm, cuda or hexagon, joined by commas",
        module="tvm",
        install="pip install 'opmap[tvm]'",
        suffix=".so",
        mark=rb"__tvm|\A# Partitioned by opmap",
    ),
    hook=Hook(("tvm.relax",), Deferred(__name__, "collector:collect")),
)
