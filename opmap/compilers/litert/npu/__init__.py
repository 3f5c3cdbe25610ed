"""LiteRT's compiler for NPUs. A vendor's plug-in selects operators, and each region becomes a DISPATCH_OP."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Matcher, Placer, Prober, ProbingBuilder, RecordReader, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.running.captured import Captured
    from opmap.running.job import Job

STAMP = "LiteRtStamp"  # the metadata that names the manufacturer and the chip
# A target is a manufacturer in lower case. To compile for it, opmap needs the id of its back end in the `aot` package.
BACK_ENDS = {
    "qualcomm": "qualcomm",
    "mediatek": "mediatek",
    "google": "GOOGLE",
    "samsung": "samsung",
    "intelopenvino": "intel_openvino",
}


class LiteRtNpu(Matcher, Placer, RecordReader, ProbingBuilder, Watcher):
    title = "LiteRT's NPU compiler"
    formats = model_formats = ("tflite",)
    known_targets = f"{', '.join(BACK_ENDS)}, each with `-- soc_model=CHIP`"
    module = "ai_edge_litert"
    install = "pip install 'opmap[litert]'"
    suffix = "_npu.tflite"
    mark = STAMP.encode()
    modules = ("ai_edge_litert.aot.prepare_for_npu", "ai_edge_litert.aot.core.apply_plugin")

    def wrote(self, partitioned: Graph) -> bool:
        from opmap.formats.tflite import as_model

        return STAMP in as_model(partitioned).metadata

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.litert.npu import matching
        from opmap.formats.tflite import as_model

        return matching.match(as_model(source), as_model(partitioned))

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        from opmap.compilers.litert.npu import log

        return any(map(log.recognises, files))

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.litert.npu import log, placing
        from opmap.formats.tflite import as_model

        return placing.place(as_model(model), next(filter(log.recognises, files)))

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.litert.npu import log

        return log.recognises(given)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.litert.npu import records

        for given in files:
            with mapping.record.side_file():
                records.apply(mapping, given)

    def has_target(self, target: str) -> bool:
        return target.lower() in BACK_ENDS

    def build(self, job: Job) -> None:
        from opmap.compilers.litert.npu import driver

        driver.build(job)

    def prober(self, job: Job) -> Prober:
        from opmap.compilers.litert.npu import probing

        return probing.Prober(job)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.litert.npu import collector

        return collector.collect(captured)
