"""ONNX Runtime, which hands parts of an ONNX model to its execution providers."""

from opmap.compilers.compiler import Compiler, Driver, Hook
from opmap.deferred import Deferred

COMPILER = Compiler(
    title="ONNX Runtime",
    format="onnx",
    match=Deferred(__name__, "matching:match"),
    read_records=Deferred(__name__, "records:read_records"),
    read_profile=Deferred(__name__, "records:read_profile"),
    map_alone=Deferred(__name__, "records:map_alone"),
    placement_record="the log of an ONNX Runtime session with log_severity_level=0",
    driver=Driver(
        build=Deferred(__name__, "driver:build"),
        formats=("onnx",),
        targets=r"(?i:qnn|openvino|cpu|coreml|cuda|tensorrt|webgpu|nnapi|xnnpack|dnnl|dml|vitisai|acl|migraphx|cann"
        r"|azure|\w+ExecutionProvider)",
        known="qnn, openvino, cpu, or the full name of any installed provider, such as CUDAExecutionProvider",
        module="onnxruntime",
        install="pip install 'opmap[onnx]'",
        suffix="_ctx.onnx",
        mark=rb"EPContext|com\.microsoft\.nchwc|ORTM",  # a model that it saves imports all of its operator sets
        prober=Deferred(__name__, "probing:Prober"),
    ),
    hook=Hook(("onnxruntime",), Deferred(__name__, "collector:collect"), is_runtime=True),
)
