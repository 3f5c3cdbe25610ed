"""TVM up to 0.19 and its forks, which partition Relay."""

from __future__ import annotations

from typing import TYPE_CHECKING

from opmap.compilers.protocols import ListingReader, Matcher, Placer, Watcher

if TYPE_CHECKING:
    from opmap.graph import Graph
    from opmap.inputs import Input
    from opmap.mapping import Mapping
    from opmap.reports.model import Report
    from opmap.running.captured import Captured


class Relay(Matcher, Placer, ListingReader, Watcher):
    title = "Relay"
    formats = ("relay",)
    listing_format = "tvmc"
    listing_limits = "it has no shapes, regions or reasons, and misplaces operators that share a span"
    modules = ("tvm.relay",)

    def wrote(self, partitioned: Graph) -> bool:
        return True

    def match(self, source: Graph, partitioned: Graph) -> Mapping:
        from opmap.compilers.relay import matching

        return matching.match(source, partitioned)

    def can_place(self, model: Graph, files: list[Input]) -> bool:
        return model.is_partitioned

    def place(self, model: Graph, files: list[Input]) -> Mapping:
        from opmap.compilers.relay import matching

        return matching.map_alone(model)

    def is_listing(self, given: Input) -> bool:
        from opmap.compilers.relay import listing

        return listing.recognises(given)

    def read_listing(self, given: Input) -> Report:
        from opmap.compilers.relay import listing

        return listing.read(given)

    def collect(self, captured: Captured) -> Mapping:
        from opmap.compilers.relay import collector

        return collector.collect(captured)
