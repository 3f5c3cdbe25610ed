"""The files that a phone or a board gives, each recognised by its content."""

from pathlib import PurePath

from opmap.compilers.litert import benchmark, benchmark_table, log, micro, runtime_info
from opmap.compilers.litert.delegates import on_nodes
from opmap.compilers.litert.nodes import REGIONS
from opmap.compilers.litert.npu import log as npu_log
from opmap.errors import OpmapError
from opmap.graph import ON_HOST, Graph
from opmap.inputs import Input
from opmap.mapping import Mapping


def recognises(given: Input) -> bool:
    """A log in which an NPU's plug-in changed the model is left to the reader of such logs."""
    is_runtimes = runtime_info.recognises(given) or is_profile(given) or log.recognises(given)
    return is_runtimes and not npu_log.recognises(given)


def is_profile(given: Input) -> bool:
    return benchmark_table.recognises(given) or micro.recognises(given)


def is_log(given: Input, mapping: Mapping) -> bool:
    """A script that runs a compiler may also start an interpreter. Its log is then that compiler's."""
    if npu_log.recognises(given):
        return False
    is_runtimes = log.recognises if mapping.partitioned is mapping.source else log.has_counts
    return runtime_info.recognises(given) or benchmark_table.recognises(given) or is_runtimes(given)


def place(source: Graph, files: list[Input]) -> Mapping:
    """From the best record among the files."""
    if given := next(filter(runtime_info.recognises, files), None):
        mapping = runtime_info.to_mapping(source, given)
    elif given := next(filter(benchmark_table.recognises, files), None):
        mapping = benchmark.to_mapping(source, given)
    elif any(map(micro.recognises, files)):
        mapping = on_nodes(source, dict.fromkeys(source.operators, ON_HOST))
    else:
        raise log.cannot_place(next(filter(log.recognises, files)))
    for node, match in mapping.matches.items():
        if node.op in REGIONS and match.placements == (ON_HOST,):
            raise OpmapError(f"{source.origin}: is compiled, as it holds {node.op}; give its source before it")
    mapping.record.build.model = PurePath(source.origin.removesuffix(".gz")).stem if source.origin[0] != "<" else None
    mapping.record.build.compiler = "LiteRT" if given else "TFLite Micro"
    mapping.traits.meant_for_host = not any(
        runtime_info.recognises(each) or log.names_delegate(each.text) for each in files
    )
    return mapping


def read_records(mapping: Mapping, logs: list[Input]) -> None:
    with mapping.record.side_file():
        _place_if_given_twice(mapping, logs)
        for given in logs:
            log.apply(mapping, given)


def read_profile(mapping: Mapping, given: Input) -> None:
    if benchmark_table.recognises(given):
        _place_if_given_twice(mapping, [given])
        benchmark.measure(mapping, given)
        log.apply(mapping, given)
    else:
        micro.measure(mapping, given)


def _place_if_given_twice(mapping: Mapping, files: list[Input]) -> None:
    """Two plain models say that all is on the host, which the runtime's record then corrects."""
    is_plain_pair = mapping.partitioned is not mapping.source and not mapping.partitioned.is_partitioned
    if is_plain_pair:
        mapping.replace_with(place(mapping.source, files))
