"""From two reports to their correspondence: align the outlines, then add what those leave out."""

from collections.abc import Iterator

import msgspec

from opmap.diffing.align import align
from opmap.diffing.conversions import neighbours_of, pair_conversions
from opmap.diffing.correspondence import Correspondence
from opmap.diffing.forms import find_forms, set_conversions_apart
from opmap.diffing.model import Edit, Pair
from opmap.diffing.moves import reordered
from opmap.diffing.optimised import added_reshapes, optimised_away, written_out
from opmap.diffing.outline import Outline
from opmap.diffing.pairing import UNPAIRED, Pairing
from opmap.diffing.quantisation import conversions
from opmap.diffing.rewrites import rewritten_parts
from opmap.diffing.settings import SettingsOf, edits
from opmap.graph.analyses import ValueNumbers
from opmap.reports.model import Report
from opmap.wording import ranges


def pair_operators(old: Report, new: Report) -> tuple[Pairing, set[int]]:
    """The pairs, and the old nodes that were reordered."""
    # Ties are broken the same way whichever report is the old one, so that swapping them mirrors the result.
    is_swapped = _fingerprint(old) > _fingerprint(new)
    pairing, displaced = _align(*(_outlines(new, old) if is_swapped else _outlines(old, new)))
    if is_swapped:
        return pairing.mirrored(), {pairing.forward[node] for node in displaced}
    return pairing, displaced


def _align(old: Outline, new: Outline) -> tuple[Pairing, set[int]]:
    """If one model was optimised, the operators that run pair first, so that no spare one takes their partner."""
    dropped = [optimised_away(one.report, other.report, one.conversions) for one, other in ((old, new), (new, old))]
    first = align(old.without(dropped[0]), new.without(dropped[1])) if any(dropped) else align(old, new)
    _pair_replaced(first)
    if not any(dropped):
        return first, reordered(first)
    _pair_last_reshapes(first)
    _pair_last_reshapes(first.mirrored())
    ours, theirs = ({index: node for node, index in enumerate(side.indices)} for side in (old, new))
    pairing = Pairing(old, new)
    pairing.add((ours[first.old.indices[node]], theirs[first.new.indices[other]]) for node, other in first.pairs())
    pairing.add_unique(*([each.name and (each.name, each.op) for each in side.operators] for side in (old, new)))
    pairing.add_unique(*(_work(side) for side in (old, new)))
    pairing.grow()
    return pairing, {ours[first.old.indices[node]] for node in reordered(first)}


def _work(outline: Outline) -> list[tuple[int, int] | None]:
    """Each operator's kind and MACs, if it has any. They survive when an optimiser turns a MatMul into a Gemm."""
    return [(kind, op.macs) if op.macs else None for kind, op in zip(outline.kinds, outline.operators, strict=True)]


def _pair_last_reshapes(pairing: Pairing) -> None:
    """An optimiser merges a run of reshapes into one, which gives the result of the last."""
    old, new = pairing.old, pairing.new
    for node in range(1, len(old) - 1):
        if (other := pairing.forward[node]) != UNPAIRED and len(old.users[node]) == 1:
            user = old.users[node][0]
            is_merged = old.forms[node] == old.forms[user] == "Reshape" and pairing.forward[user] == UNPAIRED
            if is_merged and _results(old, user) == _results(new, other):
                pairing.remove([node])
                pairing.add([(user, other)])


def _fingerprint(report: Report) -> tuple[int, bytes]:
    return len(report.operators), msgspec.json.encode((report.operators, report.tensors, report.outputs))


def _outlines(first: Report, second: Report) -> list[Outline]:
    reports, numbers = (first, second), ValueNumbers()
    is_typed = all(any(tensor.dtype for tensor in report.tensors) for report in reports)  # a listing is not
    if not is_typed or _types_in_order(first) == _types_in_order(second):  # no sign of a quantiser or of a rewrite
        return [Outline(report, numbers, set(), {}, {}) for report in reports]
    parts = rewritten_parts(first, second), rewritten_parts(second, first)
    names = {report.operators[last].name for report, own in zip(reports, parts, strict=True) for last in own.values()}
    found = []
    for report, other, own in zip(reports, reports[::-1], parts, strict=True):
        converting = conversions(report).difference(own, own.values())
        aliases = {}
        own |= added_reshapes(report, other, converting)
        for function, (last, *steps) in written_out(report, other, converting):
            if all(each not in own and each not in aliases for each in (last, *steps)):
                aliases[last] = function
                own |= dict.fromkeys(steps, last)
        for index, operator in enumerate(report.operators if names else ()):
            if operator.name and operator.name in names:
                while index in converting:  # a rewrite of a float island is named after its closing conversion
                    read = report.operators[index].inputs[:1]
                    index = max((p for at in read for p in report.tensors[at].producers if p < index), default=-1)
                if index >= 0 and index not in own:
                    aliases[index] = f"<{operator.name}>"
        found.append(Outline(report, numbers, converting, own, aliases))
    return found


def _types_in_order(report: Report) -> object:
    return [operator.op for operator in report.operators], [tensor.dtype for tensor in report.tensors]


def _pair_replaced(pairing: Pairing) -> None:
    """Pair operators of different types that give one reader a result of the same shape under the same name."""
    old, new, forward = pairing.old, pairing.new, pairing.forward
    if UNPAIRED not in forward or UNPAIRED not in pairing.backward:
        return
    ends, names = [set(side.parts.values()) for side in (old, new)], [_result_names(side) for side in (old, new)]
    for reader in reversed(range(len(old))):
        if forward[reader] == UNPAIRED or len(old.operands[reader]) != len(new.operands[forward[reader]]):
            continue
        for node, other in zip(old.operands[reader], new.operands[forward[reader]], strict=True):
            if forward[node] == pairing.backward[other] == UNPAIRED and _results(old, node) == _results(new, other):
                first, second = old.indices[node], new.indices[other]
                shared = names[0].get(first, {old.names[node]}) & names[1].get(second, {new.names[other]})
                if any(shared) or (shared and (first in ends[0] or second in ends[1])):
                    pairing.add([(node, other)])


def _result_names(outline: Outline) -> dict[int, set[str | None]]:
    """For each operator whose result is converted, its own name and those of the conversions."""
    operators, found = outline.report.operators, dict[int, set[str | None]]()
    for index, (producers, _) in neighbours_of(outline).items():
        for producer in producers:
            found.setdefault(producer, {operators[producer].name}).add(operators[index].name)
    return found


def _results(outline: Outline, node: int) -> object:
    return [outline.report.tensors[at].shape for at in outline.operators[node].outputs]


def correspond(pairing: Pairing, displaced: set[int]) -> Correspondence:
    old, new = pairing.old, pairing.new
    found = Correspondence(old.report, new.report, reordered={old.indices[node] for node in displaced})
    partners = {old.indices[node]: new.indices[other] for node, other in pairing.pairs()}
    found.edits = _edits(pairing, displaced)
    find_forms(found, pairing, partners)
    around = neighbours_of(old), neighbours_of(new)
    converted = pair_conversions(pairing, partners, around)
    if converted:
        ours, theirs = SettingsOf(found.old), SettingsOf(found.new)
        for first, second in converted.items():
            found.edits[first, second] = edits(ours(found.old.operators[first]), theirs(found.new.operators[second]))
    found.pairs = list(_in_order(partners | converted, len(found.old.operators), len(found.new.operators)))
    if found.is_requantised:
        set_conversions_apart(found, around)
    return found


def _edits(pairing: Pairing, displaced: set[int]) -> dict[Pair, tuple[Edit, ...]]:
    old, new = pairing.old, pairing.new
    # A listing leaves out control flow, so its edges cannot be held against a report's.
    rewired = pairing.rewired() if old.report.format == new.report.format else set()
    if displaced:  # a block's move explains why the operators after its old and its new place read others
        after_new_place = {pairing.backward[user] for node in displaced for user in new.users[pairing.forward[node]]}
        rewired -= after_new_place.union(*[old.users[node] for node in displaced]) - displaced
    found: dict[Pair, tuple[Edit, ...]] = {}
    for node, other in pairing.pairs():
        is_edited = old.labels[node] != new.labels[other] or node in rewired
        if is_edited and old.forms[node] == new.forms[other]:  # two operations have no attributes in common
            wiring = (Edit("inputs", _inputs(old, node), _inputs(new, other)),) if node in rewired else ()
            found[old.indices[node], new.indices[other]] = edits(old.settings[node], new.settings[other]) + wiring
    return found


def _inputs(outline: Outline, node: int) -> str:
    return ranges([outline.operators[operand].id or "the model's input" for operand in outline.operands[node]], 8)


def _in_order(partners: dict[int, int], old_size: int, new_size: int) -> Iterator[Pair]:
    """In the new report's order; a deleted operator follows the one that it followed."""
    earlier = {-1: -1} | {second: first for first, second in partners.items()}
    for second in range(-1, new_size):
        first = earlier.get(second)
        if second >= 0:
            yield first, second
        while first is not None and (first := first + 1) < old_size and first not in partners:
            yield first, None
