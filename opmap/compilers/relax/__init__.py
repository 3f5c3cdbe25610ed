"""Today's TVM, watched while it runs.

`hook`, `recorder`, `states`, `outline`, `layers` and `refusals` also run in the user's Python under `opmap run`, so
they import only the standard library, TVM and one another.
"""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from opmap.compilers.protocols import Builder, Matcher, Placer, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job

_BACK_ENDS = "cublas, cudnn, cutlass, hipblas, example_npu, tensorrt, nnapi, coreml, openclml"
_TARGETS = (
    r"\{.*",  # JSON
    r"(?!ethos-u).*,.*",  # back ends, and then a device
    rf"({_BACK_ENDS.replace(', ', '|')}|llvm|c|cuda|rocm|opencl|vulkan|metal|webgpu|hexagon)( .*)?",
    r"[\w-]+/[\w.-]+",  # a tag, such as nvidia/nvidia-a100
)


class Relax(Matcher, Placer, Builder, Watcher):
    title = "TVM"
    formats = ("relax",)
    finding_codes = ("cpu-loop-on-gpu", "not-lowered")
    model_formats = ("onnx", "tflite")
    known_targets = f"any of {_BACK_ENDS}, then a TVM target such as llvm, cuda or hexagon, joined by commas"
    module = "tvm"
    install = "pip install 'opmap[tvm]'"
    suffix = ".so"
    mark = rb"__tvm|\A# Partitioned by opmap"
    modules = ("tvm.relax",)

    def wrote(self, partitioned: Graph) -> bool:
        return True

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.relax import matching

        return matching.match(source, partitioned)

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        return model.is_partitioned

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.relax import matching

        return matching.map_alone(model)

    def has_target(self, target: str) -> bool:
        return any(re.fullmatch(form, target, re.DOTALL) for form in _TARGETS)

    def build(self, job: Job) -> None:
        from opmap.compilers.relax import driver

        driver.build(job)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.relax import collector

        return collector.collect(captured)
