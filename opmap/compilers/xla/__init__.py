"""PyTorch/XLA: which operators fall back to the CPU, predicted from its list of lowerings or measured."""

from __future__ import annotations

from collections.abc import Iterable
from typing import TYPE_CHECKING

from opmap.compilers.protocols import Builder, Predictor
from opmap.graph import Placement

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.job import Job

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


class Xla(Predictor, Builder):
    title = "PyTorch/XLA"
    formats = model_formats = ("pt2",)
    known_targets = "xla"
    module = "torch_xla"
    install = "pip install torch torch-xla"
    suffix = ".hlo"
    mark = rb"\AHloModule"

    def predicts_from(self, given: Input) -> bool:
        """No other compiler takes text in place of a graph, so the reader says what is wrong with any."""
        return bool(given.text)

    def predict(self, source: Graph, given: Input) -> Mapping:
        from opmap.compilers.xla import prediction

        return prediction.predict(source, given)

    def has_target(self, target: str) -> bool:
        return target == "xla"

    def build(self, job: Job) -> None:
        from opmap.compilers.xla import driver

        driver.build(job)
