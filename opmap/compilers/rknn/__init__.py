"""Rockchip's RKNN-Toolkit2, which compiles ONNX models for the NPUs of its chips."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import Placer, ProfileReader, RecordReader

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping


class Rknn(Placer, RecordReader, ProfileReader):
    title = "RKNN-Toolkit2"
    formats = model_formats = ("onnx",)
    finding_codes = ("inserted-on-host",)
    placement_record = "the output of a build with RKNN(verbose=True)"
    profile_title = "the table of RKNN's eval_perf"

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        from opmap.compilers.rknn import log

        return any(map(log.recognises, files))

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.rknn import records

        return records.place(model, files)

    def is_record(self, given: Input, mapping: Mapping) -> bool:
        from opmap.compilers.rknn import log

        return log.recognises(given)

    def read_records(self, files: list[Input], mapping: Mapping) -> None:
        from opmap.compilers.rknn import records

        records.read_records(mapping, files)

    def is_profile(self, given: Input) -> bool:
        from opmap.compilers.rknn import profile

        return profile.recognises(given)

    def read_profile(self, given: Input, mapping: Mapping) -> None:
        from opmap.compilers.rknn import profile

        profile.read_profile(given, mapping)
