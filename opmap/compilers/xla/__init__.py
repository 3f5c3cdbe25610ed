"""PyTorch/XLA: which operators fall back to the CPU, predicted from its list of lowerings or measured."""

from collections.abc import Iterable

from opmap.compilers.compiler import Compiler, Driver
from opmap.deferred import Deferred
from opmap.graph import Placement

ON_XLA = Placement("xla", None, None, None)
HOST_NAME = "cpu"

ADDING_A_LOWERING = (
    "To add a lowering, list the operator in codegen/xla_native_functions.yaml. Under full_codegen, write its Lower() "
    "in torch_xla/csrc/ops/ops_lower_fn.cpp and its output shape in ops_xla_shape_fn.cpp. Under supported, write its "
    "function in torch_xla/csrc/aten_xla_type.cpp, and its node class too unless it is also under ir_gen."
)

_MOST_NAMED = 6


def some(names: Iterable[str]) -> str:
    listed = list(names)
    return ", ".join(listed[:_MOST_NAMED]) + (f" and {len(listed) - _MOST_NAMED} more" if listed[_MOST_NAMED:] else "")


COMPILER = Compiler(
    title="PyTorch/XLA",
    format="pt2",
    predict=Deferred(__name__, "prediction:predict"),
    driver=Driver(
        build=Deferred(__name__, "driver:build"),
        formats=("pt2",),
        targets="xla",
        known="xla",
        module="torch_xla",
        install="pip install torch torch-xla",
        suffix=".hlo",
        mark=rb"\AHloModule",
    ),
)
