"""LiteRT and TFLite Micro, which run TFLite models and hand parts of them to delegates."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Placer, Prober, ProbingBuilder, ProfileReader, RecordReader, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job

PLACEMENT_RECORD = (
    "the output of benchmark_model with --enable_op_profiling=true, "
    "or its runtime information (--export_model_runtime_info=true)"
)


class LiteRt(Placer, RecordReader, ProfileReader, ProbingBuilder, Watcher):
    title = "LiteRT"
    formats = model_formats = ("tflite",)
    placement_record = PLACEMENT_RECORD
    profile_title = "the output of benchmark_model or of TFLite Micro's profiler"
    known_targets = "xnnpack"
    module = "ai_edge_litert"
    install = "pip install 'opmap[litert]'"
    suffix = "_xnnpack.tflite"  # never written
    modules = (
        "ai_edge_litert.interpreter",
        "ai_edge_litert.compiled_model",
        "tflite_runtime.interpreter",
        "tensorflow.lite.python.interpreter",
    )
    is_runtime = True

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        from opmap.compilers.litert import records

        return any(map(records.recognises, files))

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.litert import records

        return records.place(model, files)

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.litert import records

        return records.is_log(given, mapping)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.litert import records

        records.read_records(mapping, files)

    def is_profile(self, given: Input) -> bool:
        from opmap.compilers.litert import records

        return records.is_profile(given)

    def read_profile(self, given: Input, mapping: Mapping) -> None:
        from opmap.compilers.litert import records

        records.read_profile(mapping, given)

    def has_target(self, target: str) -> bool:
        return target.lower() == "xnnpack"

    def build(self, job: Job) -> None:
        from opmap.compilers.litert import driver

        driver.build(job)

    def prober(self, job: Job) -> Prober:
        from opmap.compilers.litert import probing

        return probing.Prober(job)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.litert import collector

        return collector.collect(captured)
