"""Arm's Vela, which compiles TFLite models for Ethos-U."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from opmap.compilers.protocols import Matcher, MemoryTuner, Prober, ProbingBuilder, RecordReader, SplitBuilder, Watcher

if TYPE_CHECKING:
    from collections.abc import Mapping as ReadOnlyDict

    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job

MARK = rb"Vela [\w. ]{0,20}Optimised|OfflineMemoryAllocation"  # in its output, even if nothing is offloaded


class Vela(Matcher, RecordReader, SplitBuilder, ProbingBuilder, MemoryTuner, Watcher):
    title = "Vela"
    formats = model_formats = ("tflite",)
    known_targets = "ethos-u55-{32,64,128,256}, ethos-u65-{256,512}, ethos-u85-{128,256,512,1024,2048}"
    module = "ethosu.vela"
    install = "pip install 'opmap[vela]'"
    suffix = "_vela.tflite"
    mark = MARK
    modules = ("ethosu.vela.vela",)

    def wrote(self, partitioned: Graph) -> bool:
        """It signs the model's description, which tells even if it offloaded nothing."""
        from opmap.formats.tflite import as_model

        model = as_model(partitioned)
        return "ethos-u" in model.custom or (model.description.startswith("Vela") and not model.custom)

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.vela import matching
        from opmap.formats.tflite import as_model

        return matching.match(as_model(source), as_model(partitioned))

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.vela import records

        return records.recognises(given, mapping)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.vela import records

        records.apply(mapping, files)

    def has_target(self, target: str) -> bool:
        return bool(re.fullmatch(r"ethos-u(55-(32|64|128|256)|65-(256|512)|85-(128|256|512|1024|2048))", target))

    def build(self, job: Job) -> None:
        from opmap.compilers.vela import driver

        driver.build(job)

    def check(self, job: Job) -> None:
        from opmap.compilers.vela import results

        results.check(job)

    def finish(self, job: Job) -> None:
        from opmap.compilers.vela import results

        results.finish(job)

    def prober(self, job: Job) -> Prober:
        from opmap.compilers.vela import probing

        return probing.Prober(job)

    def memory_options(self, sizes: ReadOnlyDict[str, int]) -> list[tuple[str, ...]]:
        """The first gives up only as much speed as it must, but Vela may overrun the size that it is given."""
        sized = [("--arena-cache-size", str(sizes["sram"]))] if "sram" in sizes else []
        return [*sized, ("--optimise", "Size")]

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.vela import collector

        return collector.collect(captured)
