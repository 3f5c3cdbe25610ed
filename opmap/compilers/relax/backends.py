"""The libraries and accelerators that TVM has pattern tables for, and the meaning of `--target`."""

from importlib import import_module
from typing import Any, NamedTuple

from opmap.errors import OpmapError


class BackEnd(NamedTuple):
    module: str  # under tvm.relax.backend; importing it registers the patterns
    device: str  # the TVM target for the other operators, if the user names none
    build_flag: str  # the CMake option that gives TVM its code generator


BACK_ENDS = {
    "cublas": BackEnd("cuda.cublas", "cuda", "USE_CUBLAS"),
    "cudnn": BackEnd("cuda.cudnn", "cuda", "USE_CUDNN"),
    "cutlass": BackEnd("cuda.cutlass", "cuda", "USE_CUTLASS"),
    "tensorrt": BackEnd("contrib.tensorrt", "cuda", "USE_TENSORRT_CODEGEN"),
    "hipblas": BackEnd("rocm.hipblas", "rocm", "USE_HIPBLAS"),
    "openclml": BackEnd("adreno.clml", "opencl", "USE_CLML"),
    "coreml": BackEnd("metal.coreml", "llvm", "USE_COREML"),
    "nnapi": BackEnd("contrib.nnapi", "llvm", "USE_NNAPI_CODEGEN"),
    "example_npu": BackEnd("contrib.example_npu", "llvm", "USE_EXAMPLE_NPU_CODEGEN"),
}


def split_target(text: str) -> tuple[list[str], str]:
    """The back ends in order, and the TVM target that ends the list, which may be JSON."""
    names, brace, rest = text.partition("{")
    parts = [part.strip() for part in names.split(",")]
    parts[-1] += brace + rest
    device = BACK_ENDS[parts[-1]].device if parts[-1] in BACK_ENDS else parts.pop()
    for name in parts:
        if name not in BACK_ENDS:
            raise OpmapError(
                f"--target {text}: {name!r} is no back end; only the last name may be a TVM target such as llvm, "
                f"and those before it are any of {', '.join(BACK_ENDS)}"
            )
    return list(dict.fromkeys(parts)), device


def partition(module: Any, name: str) -> Any:
    """With TVM's own recipe where it has one that stops short of code generation."""
    from tvm.relax import transform
    from tvm.relax.backend import get_patterns_with_prefix

    if recipe := getattr(import_module(f"tvm.relax.backend.{BACK_ENDS[name].module}"), f"partition_for_{name}", None):
        return recipe(module)
    return transform.MergeCompositeFunctions()(transform.FuseOpsByPattern(get_patterns_with_prefix(name))(module))
