"""ONNX Runtime, which hands parts of an ONNX model to its execution providers."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from opmap.compilers.protocols import Matcher, Placer, Prober, ProbingBuilder, ProfileReader, RecordReader, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job

_PROVIDERS = ("qnn", "openvino", "cpu", "xnnpack", "dnnl", "dml", "vitisai", "acl", "migraphx", "cann", "azure")


class OnnxRuntime(Matcher, Placer, RecordReader, ProfileReader, ProbingBuilder, Watcher):
    title = "ONNX Runtime"
    formats = model_formats = ("onnx",)
    placement_record = "the log of an ONNX Runtime session with log_severity_level=0"
    profile_title = "ONNX Runtime's"
    known_targets = "qnn, openvino, cpu, or the full name of any installed provider, such as CUDAExecutionProvider"
    shared_targets = ("coreml", "cuda", "tensorrt", "webgpu", "nnapi")  # their full names are its own
    module = "onnxruntime"
    install = "pip install 'opmap[onnx]'"
    suffix = "_ctx.onnx"
    mark = rb"EPContext|com\.microsoft\.nchwc|ORTM"  # a model that it saves imports all of its operator sets
    modules = ("onnxruntime",)
    is_runtime = True

    def wrote(self, partitioned: Graph) -> bool:
        return True

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.onnxruntime import matching

        return matching.match(source, partitioned)

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        from opmap.compilers.onnxruntime import records

        return any(map(records.recognises, files))

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.onnxruntime import records

        return records.place(model, files)

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.onnxruntime import records

        # A compiler that folds constants with the runtime may have its warnings in its own log.
        return records.recognises(given) and (mapping.record.build.compiler or self.title).startswith(self.title)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.onnxruntime import records

        records.read_records(mapping, files)

    def is_profile(self, given: Input) -> bool:
        from opmap.compilers.onnxruntime import profile

        return profile.recognises(given)

    def read_profile(self, given: Input, mapping: Mapping) -> None:
        from opmap.compilers.onnxruntime import records

        records.read_profile(mapping, given)

    def has_target(self, target: str) -> bool:
        return target.lower() in (*_PROVIDERS, *self.shared_targets) or bool(
            re.fullmatch(r"(?i)\w+ExecutionProvider", target)
        )

    def build(self, job: Job) -> None:
        from opmap.compilers.onnxruntime import driver

        driver.build(job)

    def prober(self, job: Job) -> Prober:
        from opmap.compilers.onnxruntime import probing

        return probing.Prober(job)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.onnxruntime import collector

        return collector.collect(captured)
