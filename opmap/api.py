"""From two files, or a saved report, to a Report."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

from opmap import compilers, formats
from opmap.analysis import analyse
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input
from opmap.matching.mapping import Mapping
from opmap.outputs import write_file
from opmap.reports.codec import from_json, to_json
from opmap.reports.model import Report


def report(
    source: object,
    partitioned: object,
    *,
    logs: Iterable[object] = (),
    host_target: str | None = None,
    source_module: int | None = None,
    partitioned_module: int | None = None,
) -> Report:
    """Map a partitioned graph back to its source.

    Each graph and log is a path, text, bytes or a live TVM module. `host_target` says what the host is when the graph
    does not. `source_module` and `partitioned_module` choose, from 1, among the modules of a capture.
    """
    first = open_input(source, "source")
    second = first if isinstance(source, str) and source == partitioned else open_input(partitioned, "partitioned")
    mapping = _map_inputs(
        replace(first, module=source_module), replace(second, module=partitioned_module, role="partitioned")
    )
    mapping.host = mapping.host or host_target
    _read_records(mapping, [open_input(log, "log") for log in logs])
    return analyse(mapping)


def _map_inputs(source: Input, second: Input) -> Mapping:
    first, graph = formats.recognise(source), formats.read(source)
    candidates = compilers.of_format(graph.format)
    for compiler in candidates:
        if compiler.predict and second.text and not formats.find_format(second):
            return compiler.predict(graph, second)
    if first != (other := formats.recognise(second)):
        raise OpmapError(
            f"{source.name} is {first.title}, but {second.name} is {other.title}; "
            "both files must come from one compilation"
        )
    partitioned = formats.read(second)
    return next(each.match for each in candidates if each.match and each.wrote(partitioned))(graph, partitioned)


def _read_records(mapping: Mapping, files: list[Input]) -> None:
    for compiler in compilers.of_format(mapping.source.format):
        if files and compiler.read_records:
            files = compiler.read_records(mapping, files) or []
    if files:
        raise files[0].error("logs are read only with TFLite, ONNX and torch.export models")


def load(path: object) -> Report:
    """Open a report that was saved as JSON, by this or any earlier release."""
    given = open_input(path, "report")
    if not given.text.lstrip().startswith("{") and (found := formats.find_format(given)):
        formats.read(given)  # a damaged graph, or a kind of file that no pair helps, has a better message
        raise given.error(f"a {found.title} graph, not a saved report; give both: `opmap report SOURCE PARTITIONED`")
    return from_json(given)


def save(report: Report, path: str | Path) -> None:
    """Write a report as JSON, which `load` and every command read."""
    write_file(Path(path), to_json(report))
