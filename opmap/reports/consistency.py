"""What the schema cannot say of a saved report. One that contradicts itself must not pass a gate."""

from collections.abc import Iterator

from opmap.reports.model import Report
from opmap.wording import count

_LARGEST_FIGURE = 10**60


def contradictions(report: Report) -> Iterator[str]:
    """Take only the first: later checks rely on earlier ones."""
    if report.schema_version < 1:
        yield f"there is no schema_version {report.schema_version}"
    yield from _dangling_indices(report)
    yield from _wrong_places(report)
    yield from _impossible_numbers(report)


def _dangling_indices(report: Report) -> Iterator[str]:
    operators, tensors, lines = len(report.operators), len(report.tensors), len(report.program)
    steps = [step for allocation in report.allocations.values() for step in allocation.steps]
    parts = [part for allocation in report.allocations.values() for part in allocation.parts]
    references = (
        ("a tensor", tensors, [i for operator in report.operators for i in operator.inputs + operator.outputs]),
        ("a tensor", tensors, report.outputs),
        ("a program line", lines, [i for operator in report.operators for i in operator.counterparts]),
        ("a program line", lines, [inserted.line for inserted in report.inserted]),
        ("a program line", lines, [i for calls in report.call_sites.values() for i in calls]),
        ("an operator", operators, [i for tensor in report.tensors for i in tensor.producers]),
        ("an operator", operators, [i for finding in report.findings for i in finding.indices + finding.causes]),
        ("an operator", operators, [i for timing in report.timings for i in timing.indices]),
        ("an operator", operators, [i for step in steps for i in step.indices]),
        ("an operator", operators, [part.operator for part in parts if part.operator is not None]),
        ("a tensor", tensors, [part.tensor for part in parts if part.tensor is not None]),
        *[("a step", len(allocation.steps), [allocation.peak]) for allocation in report.allocations.values()],
        ("an operator", operators + 1, [glue.before for glue in report.glue]),
    )
    for what, number, indices in references:
        if indices and not 0 <= min(indices) <= max(indices) < number:
            yield f"it refers to {what} that it does not hold"


def _wrong_places(report: Report) -> Iterator[str]:
    listed = {(region.name, region.target) for region in report.regions}
    for operator in report.operators:
        main = report.placement_of(operator)
        if bool(main) != (operator.status in ("offloaded", "host")):
            yield f"operator {operator.id} is {operator.status}, but has {count(len(operator.placements), 'placement')}"
        elif main and report.is_host(main) != (operator.status == "host"):
            yield f"operator {operator.id} is {operator.status}, but is placed on {main.target}"
        for each in operator.placements:
            if each.region is not None and (each.region, each.target) not in listed:
                yield f"operator {operator.id} is in the {each.target} region {each.region}, which `regions` lacks"


def _impossible_numbers(report: Report) -> Iterator[str]:
    if len({timing.microseconds is None for timing in report.timings}) > 1:
        yield "some of its timings are in microseconds, and others are not"
    for pool, allocation in report.allocations.items():
        if allocation.total != report.memory.get(pool, allocation.total):
            yield f"the parts of {pool} do not add up to its figure in `memory`"
    figures: dict[str, list[float]] = {
        "operators": [n for o in report.operators for n in (o.macs, o.cycles, o.utilisation, o.sram) if n],
        "regions": [n for r in report.regions for n in (r.macs, r.bytes_in, r.bytes_out, r.cycles, r.calls) if n],
        "timings": [n for timing in report.timings for n in (timing.microseconds, timing.ticks) if n],
        "inference_time": [report.inference_time or 0],
        "memory": list(report.memory.values()),
        "allocations": [
            *[step.bytes for each in report.allocations.values() for step in each.steps],
            *[part.bytes for each in report.allocations.values() for part in each.parts],
        ],
        "traffic": list(report.traffic.values()),
        "weights": [report.weights.original, report.weights.encoded] if report.weights else [],
        "estimate": [report.estimate.cycles, report.estimate.microseconds or 0] if report.estimate else [],
    }
    for field, numbers in figures.items():
        if numbers and not 0 <= min(numbers) <= max(numbers) < _LARGEST_FIGURE:
            yield f"a figure in `{field}` is negative or impossibly large"
