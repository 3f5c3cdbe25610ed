"""A probe's results in sentences."""

import re
from collections.abc import Iterator

from opmap.probing.results import Failure, Fix, Probe, Probes
from opmap.reports.naming import in_function
from opmap.wording import cite, count, printable_lines, ranges, shorten

_MOST_CLAUSES = 4
_MOST_VALUES = 6
_LONGEST_REASON = 300
_LONGEST_PATTERN = 120
_LAST_VALUE = re.compile(r"(.*(?:=|` is |` are ))([^`=]+)")


def to_text(found: Probes) -> str:
    lines = []
    for operators, (first, *more) in answers(found):
        lines += [f"{operators}: {first}", *(f"  {line}" for line in more)]
    return printable_lines([*lines, *[""] * bool(lines and found.notes), *found.notes])


def answers(found: Probes) -> Iterator[tuple[str, list[str]]]:
    """The operators of each probe, and the sentences about them. Those that could not be cut out come last."""
    if found.failure:
        yield "Failed build", list(_failure(found.failure))
    is_qualified = not all(probe.is_in_main for probe in found.probes)
    uncut = dict[str | None, list[str]]()
    for probe in found.probes:
        head = f"{shorten(probe.op)} {cite(probe.id)}{in_function(probe.function) * is_qualified}"
        head += f" and {len(probe.like):,} like it" * bool(probe.like)
        if probe.accepted_alone is None and not probe.cure:
            uncut.setdefault(probe.reason, []).append(head)
        else:
            yield head, list(_sentences(probe, found.compiler))
    for reason, heads in uncut.items():
        yield ", ".join(heads), [f"not probed, as {reason}."]


def _sentences(probe: Probe, compiler: str) -> Iterator[str]:
    if probe.accepted_alone is None:
        yield f"not probed, as {probe.reason}."
    elif probe.accepted_alone and probe.was_offloaded:
        yield "accepted alone, as it is in the model."
    elif probe.accepted_alone:
        yield "accepted alone, so the cause is its context: its neighbours, or its place in the model."
    else:
        yield from _refusal(probe, compiler)
    if probe.cure:
        yield f"`opmap fix` has a rewrite that is accepted and computes the same: {probe.cure}."
    if files := [file for file in (probe.file, *[fix.file for fix in probe.fixes]) if file]:
        yield f"Saved {files[0]}" + (f" and {count(len(files) - 1, 'accepted variant')}." if files[1:] else ".")


def _refusal(probe: Probe, compiler: str) -> Iterator[str]:
    head = f"alone, {compiler} {shorten(probe.failure, _LONGEST_REASON)}." if probe.failure else "refused alone."
    if clauses := _clauses(probe.fixes):
        yield f"{head} Accepted {clauses[0]}.{_gain(probe)}"
        yield from (f"Also accepted {clause}." for clause in clauses[1:_MOST_CLAUSES])
        if rest := clauses[_MOST_CLAUSES:]:
            yield f"--format json lists {len(rest):,} more."
    elif probe.removed_by:
        yield f"{head} No single change was accepted, but with {probe.removed_by} it is optimised away."
    elif probe.valid_trials:
        yield f"{head} None of the {count(probe.valid_trials, 'change')} tried was accepted."
    else:
        yield f"{head} No small change to it makes a valid model."
    if probe.reason and not clauses and not probe.removed_by:
        yield f"{compiler} says: {shorten(probe.reason, _LONGEST_REASON)}"
    if probe.crashes:
        yield f"{compiler} crashed or hung on {count(probe.crashes, 'variant')}."
    if probe.bound_reached:
        yield f"The search stopped at its bound of {count(probe.trials, 'trial')}; --trials raises it."


def _gain(probe: Probe) -> str:
    if not probe.regions or probe.regions[0] <= probe.regions[1]:
        return ""
    return f" That would join {probe.regions[0]:,} regions into {probe.regions[1]:,}."


def _failure(failure: Failure) -> Iterator[str]:
    if failure.operators:
        ops = shorten(", ".join(failure.ops), _LONGEST_PATTERN)
        ids = ranges(failure.operators, _MOST_VALUES)
        culprit = f"the pattern {ids}" if failure.ops[1:] else f"{ops} {ids}"
        cure = f", and builds with {failure.cure}" if failure.cure else ""
        yield "No operator fails alone. " * failure.needs_pattern + f"The build fails on {culprit}{cure}."
        if failure.ops[1:]:
            doubt = "The search stopped at its bound, so a part of it may fail too."
            yield f"The pattern is {ops}. {'Each is needed for the failure.' if failure.is_minimal else doubt}"
    if failure.cure:
        yield "That computes the same, and `opmap fix` makes the change."
    yield from failure.scales
    if failure.file and failure.has_own_weights:
        yield f"Saved {failure.file} with the model's own weights and names: it could not be made to fail without them."
    elif failure.file:
        yield f"Saved {failure.file}, with made-up weights and names."


def _clauses(fixes: list[Fix]) -> list[str]:
    """Fixes that differ only in their last value share a clause: `with mode=reflect, edge or constant`."""
    values: dict[str, list[str]] = {}
    for fix in fixes:
        clause = f"if {fix.condition}" if fix.condition else f"with {fix.limit or fix.change}"
        found = None if fix.limit else _LAST_VALUE.fullmatch(clause)
        values.setdefault(found[1] if found else clause, []).extend([found[2]] if found else [])
    return [start + _either(ends) for start, ends in values.items()]


def _either(values: list[str]) -> str:
    if len(values) > _MOST_VALUES:
        values = [*values[: _MOST_VALUES - 1], f"{len(values) - _MOST_VALUES + 1} others"]
    return " or ".join(filter(None, [", ".join(values[:-1]), *values[-1:]]))
