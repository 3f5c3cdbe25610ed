"""Rockchip's RKNN-Toolkit2, which compiles ONNX models for the NPUs of its chips."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from opmap.compilers.protocols import Placer, Prober, ProbingBuilder, ProfileReader, RecordReader, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job


class Rknn(Placer, RecordReader, ProfileReader, ProbingBuilder, Watcher):
    title = "RKNN-Toolkit2"
    formats = model_formats = ("onnx",)
    finding_codes = ("inserted-on-host",)
    placement_record = "the output of a build with RKNN(verbose=True)"
    profile_title = "the table of RKNN's eval_perf"
    known_targets = "rk3588, rk3576, rk3568, rk3566, rk3562, rk2118, rv1126b, rv1106, rv1106b, rv1103, rv1103b"
    module = "rknn.api"
    install = "pip install 'opmap[rknn]'"
    suffix = ".rknn"
    mark = rb"\ARKNN"
    modules = ("rknn.api",)

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        from opmap.compilers.rknn import log

        return any(map(log.recognises, files))

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.rknn import records

        return records.place(model, files)

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.rknn import log

        return log.recognises(given) and (mapping.record.build.compiler or "").startswith(self.title)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        """`place` has read them."""

    def is_profile(self, given: Input) -> bool:
        from opmap.compilers.rknn import profile

        return profile.recognises(given)

    def read_profile(self, given: Input, mapping: Mapping) -> None:
        from opmap.compilers.rknn import profile

        profile.read_profile(given, mapping)

    def has_target(self, target: str) -> bool:
        """Any name of the right form, since releases add platforms. The toolkit refuses one that it lacks."""
        return bool(re.fullmatch(r"r[kv]\d{4}[a-z]?", target.lower()))

    def build(self, job: Job) -> None:
        from opmap.compilers.rknn import driver

        driver.build(job)

    def prober(self, job: Job) -> Prober:
        from opmap.compilers.rknn import probing

        return probing.Prober(job)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.rknn import collector

        return collector.collect(captured)
