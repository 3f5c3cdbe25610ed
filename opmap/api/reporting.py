"""From a model and what a compiler left, to a Report. Each file goes to the one compiler that claims it."""

from collections.abc import Iterable
from dataclasses import replace
from math import inf

from opmap import compilers, formats
from opmap.compilers.protocols import Placer, Predictor, ProfileReader, RecordReader
from opmap.errors import NoPlacementsError, OpmapError
from opmap.inputs import Input, open_input
from opmap.loading import not_a_report
from opmap.locking import exclusive
from opmap.mapping import Mapping
from opmap.mapping.measurements import are_alike, pooled
from opmap.reports.model import Report


@exclusive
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

    Each graph, log and profile is a path, text, bytes or a live model. `partitioned` may be left out where a log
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
    _read_records(mapping, records, unread)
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
    candidates = compilers.implementing(Placer, graph.format)
    placed: dict[Placer, Mapping] = {}
    for compiler in compilers.rightful([each for each in candidates if each.can_place(graph, side_files)]):
        try:
            placed[compiler] = compiler.place(graph, side_files)
        except NoPlacementsError as error:  # another compiler's file may still have them
            errors.append(error)
    if placer := compilers.sole(list(placed), given.name):
        return placed[placer]
    if errors:
        raise errors[0]
    both = "give both: `opmap report SOURCE PARTITIONED`"
    if side_files:
        remedies = ", or ".join([both, *(each.placement_record for each in candidates if each.placement_record)])
        raise side_files[0].error(f"does not say where the operators of {given.name} went; {remedies}")
    raise given.error(f"{not_a_report(given)}; {both}, or the model with a runtime's --log or --profile")


def _map_inputs(source: Input, second: Input) -> Mapping:
    first, other = formats.recognise(source), formats.find_format(second)
    graph = first.read(source)
    predictors = [] if other else compilers.implementing(Predictor, graph.format)
    if predictor := compilers.sole([each for each in predictors if each.predicts_from(second)], second.name):
        return predictor.predict(graph, second)
    if first != (other := other or formats.recognise(second)):
        raise OpmapError(
            f"{source.name} is {first.title}, but {second.name} is {other.title}; "
            "both files must come from one compilation"
        )
    partitioned = first.read(second)
    return compilers.matcher_of(partitioned).match(graph, partitioned)


def _read_records(mapping: Mapping, files: list[Input], unread: list[OpmapError]) -> None:
    readers, left = compilers.implementing(RecordReader, mapping.source.format), list(unread)
    owned: dict[RecordReader, list[Input]] = {}
    for given in files:
        if reader := compilers.sole([each for each in readers if each.is_record(given, mapping)], given.name):
            owned.setdefault(reader, []).append(given)
        else:
            left.append(given.error("is no record that opmap reads with this kind of model"))
    for reader, own in owned.items():
        reader.read_records(own, mapping)
    for error in left:
        mapping.record.leave_out(error)


def _read_profiles(mapping: Mapping, files: list[Input], tick_rate: float | None) -> None:
    readers = compilers.implementing(ProfileReader, mapping.source.format)
    for given in files:
        earlier, earlier_runs = mapping.record.measurements, mapping.record.runs or 1
        mapping.record.measurements = []
        if not (reader := compilers.sole([each for each in readers if each.is_profile(given)], given.name)):
            known = f": give {', or '.join(each.profile_title for each in readers)}" if readers else ""
            raise given.error(f"is no profile that opmap reads with this model{known}")
        reader.read_profile(given, mapping)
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
