"""From two files, or a saved report, to a Report."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf
from pathlib import Path

from opmap import compilers, formats
from opmap.errors import NoPlacementsError, OpmapError
from opmap.inputs import Input, open_input
from opmap.mapping import Mapping
from opmap.mapping.measurements import are_alike, pooled
from opmap.outputs import write_file
from opmap.replacing import check_result
from opmap.reports.codec import from_json, to_json
from opmap.reports.model import Report

_BEFORE_TEXT = b" \t\r\n\0\xef\xbb\xbf\xfe\xff"  # white space and byte order marks, in any encoding


def report(
    source: object,
    partitioned: object = None,
    *,
    logs: Iterable[object] = (),
    profiles: Iterable[object] = (),
    tick_rate: float | None = None,
    host_target: str | None = None,
    source_module: int | None = None,
    partitioned_module: int | None = None,
) -> Report:
    """Map a partitioned graph back to its source.

    Each graph, log and profile is a path, text, bytes or a live TVM module. `partitioned` may be left out where a log
    or profile tells the placements, or where `source` is itself a partitioned dump. `tick_rate`, in Hz, turns a
    profile's ticks into time. `host_target` says what the host is when the graph does not. `source_module` and
    `partitioned_module` choose, from 1, among the modules of a capture.
    """
    from opmap.analysis import analyse  # and with it networkx, which a saved report does not need

    if tick_rate is not None and not 0 < tick_rate < inf:
        raise OpmapError(f"--tick-rate {tick_rate:g}: expected a positive number of ticks a second")
    first = open_input(source, "source")
    records, unread = _open_logs(logs)
    timed = [open_input(profile, "profile") for profile in profiles]
    if partitioned is None:
        mapping = _map_alone(replace(first, module=source_module or partitioned_module), records + timed, unread)
    else:
        is_same = isinstance(source, str) and source == partitioned
        second = first if is_same else open_input(partitioned, "partitioned")
        second = replace(second, module=partitioned_module, role="partitioned")
        mapping = _map_inputs(replace(first, module=source_module), second)
    mapping.traits.host = mapping.traits.host or host_target
    for compiler in compilers.of_format(mapping.source.format):
        if records and compiler.read_records:
            records = compiler.read_records(mapping, records) or []
    for error in (*unread, *[log.error("is no record that opmap reads with this kind of model") for log in records]):
        mapping.record.leave_out(error)
    _read_profiles(mapping, timed, tick_rate)
    return analyse(mapping)


def _open_logs(logs: Iterable[object]) -> tuple[list[Input], list[OpmapError]]:
    opened, errors = [], []
    for log in logs:
        try:
            opened.append(open_input(log, "log"))
        except OpmapError as error:
            errors.append(error)
    return opened, errors


def _map_alone(given: Input, side_files: list[Input], unread: list[OpmapError]) -> Mapping:
    """If no file has the placements, the error is about a side file, and from its own reader if it has one."""
    graph, errors = formats.read(replace(given, role="partitioned")), list(unread)
    candidates = compilers.of_format(graph.format)
    for compiler in candidates:
        try:
            if compiler.map_alone and (mapping := compiler.map_alone(graph, side_files)):
                return mapping
        except NoPlacementsError as error:  # another compiler's file may still have them
            errors.append(error)
    if errors:
        raise errors[0]
    both = "give both: `opmap report SOURCE PARTITIONED`"
    if side_files:
        remedies = ", or ".join([both, *(each.placement_record for each in candidates if each.placement_record)])
        raise side_files[0].error(f"does not say where the operators of {given.name} went; {remedies}")
    raise given.error(f"{_is_no_report(given)}; {both}, or the model with a runtime's --log or --profile")


def _is_no_report(given: Input) -> str:
    title = formats.recognise(given).title
    return f"{'an' if title[0] in 'AEIOU' else 'a'} {title} graph, not a saved report"


def _map_inputs(source: Input, second: Input) -> Mapping:
    first, graph = formats.recognise(source), formats.read(source)
    candidates = compilers.of_format(graph.format)
    for compiler in candidates:
        if compiler.predict and not formats.find_format(second) and second.text:
            return compiler.predict(graph, second)
    if first != (other := formats.recognise(second)):
        raise OpmapError(
            f"{source.name} is {first.title}, but {second.name} is {other.title}; "
            "both files must come from one compilation"
        )
    partitioned = formats.read(second)
    return next(each.match for each in candidates if each.match and each.wrote(partitioned))(graph, partitioned)


def _read_profiles(mapping: Mapping, files: list[Input], tick_rate: float | None) -> None:
    readers = [each.read_profile for each in compilers.of_format(mapping.source.format) if each.read_profile]
    for given in files:
        earlier, earlier_runs = mapping.record.measurements, mapping.record.runs or 1
        mapping.record.measurements = []
        if not any(read(mapping, given) for read in readers):
            raise given.error(
                "is no profile that opmap reads with this model: ONNX Runtime's for ONNX, "
                "or the output of benchmark_model or of TFLite Micro's profiler for TFLite"
            )
        if earlier:
            if not are_alike(earlier, mapping.record.measurements):
                raise given.other_build(f"lists other kernels than {files[0].name}; give profiles of one build")
            runs = mapping.record.runs or 1
            mapping.record.runs = earlier_runs + runs
            mapping.record.measurements = pooled(earlier, mapping.record.measurements, runs / mapping.record.runs)
    mapping.record.notes = list(dict.fromkeys(mapping.record.notes))
    if tick_rate:
        mapping.record.measurements = [
            each if each.ticks is None else each._replace(microseconds=each.ticks * 1e6 / tick_rate)
            for each in mapping.record.measurements
        ]


def is_graph(given: Input) -> bool:
    is_json = given.data[:64].lstrip(_BEFORE_TEXT).startswith(b"{")
    return not is_json and formats.find_format(given) is not None


def load(path: object) -> Report:
    """Open a report that was saved as JSON, by this or any earlier release."""
    given = open_input(path, "report")
    if is_graph(given):
        formats.read(given)  # a damaged graph, or a kind of file that no pair helps, has a better message
        raise given.error(f"{_is_no_report(given)}; make one with `opmap report`")
    return from_json(given)


def save(report: Report, path: str | Path) -> None:
    """Write a report as JSON, which `load` and every command read."""
    check_result(Path(path), is_report=True)
    write_file(Path(path), to_json(report))
