"""What is worth fixing, ranked by what a fix would gain."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from opmap.analysis.flow import Boundaries, Flow
from opmap.analysis.islands import Island, find_islands
from opmap.graph import HOST
from opmap.graph.vocabulary import product
from opmap.reports.model import Finding, Operator
from opmap.reports.naming import name_operators
from opmap.wording import cite, percent, place_name, quantity, shorten, size

CODES = ("host-island", "heavy-host-operator", "second-choice", "tiny-region", "mismatch", "dynamic-shape")

_HEAVY_SHARE = 0.05
# Gains are in multiply-accumulates. These two rates only order the findings, and are never shown.
_GAIN_PER_BYTE = 16
_GAIN_PER_HANDOVER = 10_000
_MOST_NAMED = 3


class _Draft(NamedTuple):
    code: str
    message: str
    indices: Sequence[int]
    gain: int
    cause: object  # equal for findings that one fix would cure


def find(flow: Flow, boundaries: Boundaries, causes: dict[int, int]) -> list[Finding]:
    """The best finding of each cause, by the gain of all with that cause; then the others, which repeat them."""
    operators = flow.report.operators
    whole = sum(operator.macs or 0 for operator in operators if operator.status != "removed")
    islands = [_island(flow, island, causes, whole) for island in find_islands(flow)]
    told = {index for draft in islands if draft.code == "second-choice" for index in draft.indices}
    drafts = [*islands, *_heavy(flow, whole, told), *_unmeasured(flow, whole), *_tiny(flow, boundaries)]
    drafts.sort(key=lambda draft: -draft.gain)
    by_cause: dict[object, list[_Draft]] = {}
    for draft in drafts:
        by_cause.setdefault(draft.cause, []).append(draft)
    findings = []
    for best, *rest in sorted(by_cause.values(), key=lambda same: -sum(draft.gain for draft in same)):
        more = sum(draft.code == best.code for draft in rest)
        findings.append(best._replace(message=f"{best.message} {more:,} more like it.") if more else best)
    findings += [draft for draft in drafts if draft is not by_cause[draft.cause][0]]
    return [Finding(draft.code, draft.message, (), tuple(draft.indices)) for draft in findings]


def _island(flow: Flow, island: Island, causes: dict[int, int], whole: int) -> _Draft:
    operators = flow.report.operators
    members = [index for index in island.members if flow.targets[index] == HOST] or island.members
    roots = sorted({causes.get(index, index): None for index in members}, key=lambda index: _blame_order(flow, index))
    root, place = operators[roots[0]], flow.targets[members[0]]
    kinds = list({operators[i].op: None for i in roots if operators[i].op != root.op and not _blame_order(flow, i)[0]})
    message = f"{root.op} {cite(root.id)} is on {place_name(place)}{_why(root)}"
    if kinds:
        message += f", as {'is' if len(kinds) == 1 else 'are'} {_some(kinds)}"
    message += f". The island {_ids(flow, members)} splits {island.target}"
    if len(island.before) == len(island.after) == 1 and island.before != island.after:
        message += f" between {_some(island.before)} and {_some(island.after)}"
    elif island.before and island.after:
        message += f" after {_some(island.before, 1)} and before {_some(island.after, 1)}"
    macs, moved = sum(operators[index].macs or 0 for index in members), flow.size(island.crossing)
    message += f", moving {'an unknown number of bytes' if moved is None else size(moved)}"
    message += f", and holds {_share(macs, whole)}." if macs else "."
    gain = macs + _GAIN_PER_BYTE * (moved or 0) + _GAIN_PER_HANDOVER
    return _Draft("host-island" if place == HOST else "second-choice", message, members, gain, _cause(root))


def _blame_order(flow: Flow, index: int) -> tuple[bool, bool, int]:
    """Sorts the likeliest root cause first."""
    operator = flow.report.operators[index]
    kind = operator.reason.kind if operator.reason else None
    return kind == "knock-on" or flow.is_conversion(index), kind != "compiler", -(operator.macs or 0)


def _heavy(flow: Flow, whole: int, told: set[int]) -> Iterator[_Draft]:
    """Operators that are heavy alone, or together with the others of their kind."""
    operators = flow.report.operators
    kinds: dict[tuple[str | None, str], dict[object, list[int]]] = {}
    for index, operator in enumerate(operators):
        if operator.macs and (operator.status == "host" or operator.reason) and index not in told:
            kinds.setdefault((flow.targets[index], operator.op), {}).setdefault(operator.reason, []).append(index)

    def macs(indices: list[int]) -> int:
        return sum(operators[index].macs or 0 for index in indices)

    for (place, op), by_reason in kinds.items():
        groups = [group for group in by_reason.values() if macs(group) >= _HEAVY_SHARE * whole]
        rest = sorted(index for group in by_reason.values() if macs(group) < _HEAVY_SHARE * whole for index in group)
        for group in [*groups, rest] if macs(rest) >= _HEAVY_SHARE * whole else groups:
            first = operators[group[0]]
            message = f"{op} {_ids(flow, group)} {'does' if len(group) == 1 else 'do'} {_share(macs(group), whole)}"
            message += f" on {place_name(place)}{', for various reasons' if group is rest else _why(first)}."
            code = "heavy-host-operator" if place == HOST else "second-choice"
            yield _Draft(code, message, group, macs(group), _cause(first))


def _unmeasured(flow: Flow, whole: int) -> Iterator[_Draft]:
    """Convolutions and products of unknown size, which a symbolic batch must not hide. Each ranks as average."""
    operators = flow.report.operators
    groups: dict[object, list[int]] = {}
    for index, operator in enumerate(operators):
        if operator.macs is None and operator.status == "host" and flow.costs.known(operator.op):
            groups.setdefault(_cause(operator), []).append(index)
    average = whole // (sum(1 for operator in operators if operator.macs) or 1) if groups else 0
    for cause, group in groups.items():
        first = operators[group[0]]
        message = f"{first.op} {_ids(flow, group)} {'does' if len(group) == 1 else 'do'} an unknown number of MACs"
        message += f" on the host{_why(first)}."
        yield _Draft("heavy-host-operator", message, group, len(group) * (average or _GAIN_PER_HANDOVER), cause)


def _tiny(flow: Flow, boundaries: Boundaries) -> Iterator[_Draft]:
    """Regions that do less than one operation for each byte that they exchange with the rest of the model."""
    operators, tensors = flow.report.operators, flow.report.tensors
    for region in flow.report.regions if len(flow.report.regions) > 1 or HOST in flow.targets else ():
        if region.macs is None or region.bytes_in is None or region.bytes_out is None:
            continue
        moved, members = region.bytes_in + region.bytes_out, boundaries.members[region.name]
        if region.macs >= moved:
            continue
        # The model's inputs may be weights, and must be read wherever the operators run.
        inputs = flow.size(t for t in boundaries.entering[region.name] if tensors[t].kind == "input") or 0
        work = sum(operators[index].macs or _elements(flow, index) for index in members)
        if work < moved - inputs:
            kinds = list({operators[index].op: None for index in members})
            message = (
                f"{_some(kinds)} {_ids(flow, members)} {'is' if len(members) == 1 else 'are'} all that {region.target} "
                f"does in {shorten(region.name)}: about {quantity(work)} operations for {size(moved)} moved."
            )
            gain = (_GAIN_PER_BYTE * moved + _GAIN_PER_HANDOVER) // 4 - work  # at best it moves the work to the host
            yield _Draft("tiny-region", message, members, gain, (region.target, *kinds))


def _elements(flow: Flow, index: int) -> int:
    tensors = (*flow.reads[index], *flow.report.operators[index].outputs)
    return max(product(flow.report.tensors[tensor].shape) or 0 for tensor in tensors)


def _cause(operator: Operator) -> object:
    return operator.op, operator.reason


def _why(operator: Operator) -> str:
    reason = operator.reason
    return f" ({reason.kind}: {shorten(reason.text.rstrip('.'), 200)})" if reason else ""


def _share(macs: int, whole: int) -> str:
    return f"{quantity(macs)} MACs ({percent(macs, whole)})"


def _ids(flow: Flow, indices: Sequence[int]) -> str:
    operators = [flow.report.operators[index] for index in indices]
    return name_operators(operators, _MOST_NAMED, flow.has_functions)


def _some(names: Sequence[str], most: int = _MOST_NAMED) -> str:
    return ", ".join(map(shorten, names[:most])) + (f" (+{len(names) - most:,} more)" if len(names) > most else "")
