"""ExecuTorch: the driver, the hook for `opmap run`, and the partitioners' logs."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from opmap.compilers.protocols import Builder, Matcher, RecordReader, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job


class ExecuTorch(Matcher, RecordReader, Builder, Watcher):
    title = "ExecuTorch"
    formats = model_formats = ("pt2",)
    known_targets = "xnnpack, or an Ethos-U such as ethos-u55-128"
    module = "executorch"
    install = "pip install 'opmap[executorch]'"
    suffix = ".pte"
    mark = rb"(?s)\A....ET\d\d"
    modules = (
        "executorch.exir",
        "executorch.backends.arm.ethosu.backend",
        "executorch.backends.apple.coreml.partition.coreml_partitioner",
    )

    def wrote(self, partitioned: Graph) -> bool:
        return True

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.executorch import matching

        return matching.match(source, partitioned)

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.executorch import records

        return records.recognises(given, mapping)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.executorch import records

        records.apply(mapping, files)

    def has_target(self, target: str) -> bool:
        return bool(re.fullmatch(r"xnnpack|ethos-u(55|65|85)-\d+", target))

    def build(self, job: Job) -> None:
        from opmap.compilers.executorch import driver

        driver.build(job)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.executorch import collector

        return collector.collect(captured)
