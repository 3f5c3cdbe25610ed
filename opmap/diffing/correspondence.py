"""Which operators of two reports stand for each other: pairs, and the operators that belong with a pair."""

from collections.abc import Iterator
from dataclasses import dataclass, field

import msgspec

from opmap.diffing.align import align
from opmap.diffing.conversions import Neighbours, neighbours_of, pair_conversions
from opmap.diffing.model import Edit, Form, Pair
from opmap.diffing.moves import reordered
from opmap.diffing.outline import Outline
from opmap.diffing.pairing import UNPAIRED, Pairing
from opmap.diffing.quantisation import PrecisionOf, conversions, float_form, is_integer_form
from opmap.diffing.rewrites import rewritten_parts
from opmap.diffing.settings import SettingsOf, edits
from opmap.graph.analyses import ValueNumbers
from opmap.reports.model import Operator, Report
from opmap.reports.operator_names import base_name
from opmap.wording import ranges

# A quantiser folds an activation into a range, and a bias into or out of a product, around which it may reshape.
_FOLDED_AFTER, _FOLDED_BEFORE = {"add", "clip", "relu", "reshape"}, {"constant", "identity", "reshape"}


def pair_operators(old: Report, new: Report) -> tuple[Pairing, set[int]]:
    """The pairs, and the old nodes that were reordered."""
    # Ties are broken the same way whichever report is the old one, so that swapping them mirrors the result.
    is_swapped = _fingerprint(old) > _fingerprint(new)
    pairing = align(*(_outlines(new, old) if is_swapped else _outlines(old, new)))
    _pair_replaced(pairing)
    displaced = reordered(pairing)
    if is_swapped:
        return pairing.mirrored(), {pairing.forward[node] for node in displaced}
    return pairing, displaced


def _fingerprint(report: Report) -> tuple[int, bytes]:
    return len(report.operators), msgspec.json.encode((report.operators, report.tensors, report.outputs))


def _outlines(first: Report, second: Report) -> list[Outline]:
    reports, numbers = (first, second), ValueNumbers()
    if _types_in_order(first) == _types_in_order(second):  # the usual case: neither was quantised or rewritten
        return [Outline(report, numbers, set(), {}, {}) for report in reports]
    parts = rewritten_parts(first, second), rewritten_parts(second, first)
    names = {report.operators[last].name for report, own in zip(reports, parts, strict=True) for last in own.values()}
    found = []
    for report, own in zip(reports, parts, strict=True):
        converting = conversions(report).difference(own, own.values())
        aliases = {}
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


@dataclass
class Correspondence:
    old: Report
    new: Report
    pairs: list[Pair] = field(default_factory=list)  # see `Diff.pairs`
    edits: dict[Pair, tuple[Edit, ...]] = field(default_factory=dict)
    reordered: set[int] = field(default_factory=set)  # indices into the old report's operators
    forms: dict[Pair, Form] = field(default_factory=dict)  # of the pairs whose operator has another form now
    owners: dict[Pair, Pair] = field(default_factory=dict)  # by an unpaired operator, the pair that it is a part of
    # If the model's quantisation changed: by each unpaired conversion, the pairs next to it, the likelier owner first.
    conversions: dict[Pair, list[Pair]] = field(default_factory=dict)
    from_float: set[Pair] = field(default_factory=set)  # the pairs that are quantised only now
    is_requantised: bool = False  # whether any pair's quantisation changed
    was_float: bool = False  # whether no operator of the old model was quantised

    def operators(self, pair: Pair) -> tuple[Operator | None, Operator | None]:
        first, second = pair
        return (
            None if first is None else self.old.operators[first],
            None if second is None else self.new.operators[second],
        )


def correspond(pairing: Pairing, displaced: set[int]) -> Correspondence:
    old, new = pairing.old, pairing.new
    found = Correspondence(old.report, new.report, reordered={old.indices[node] for node in displaced})
    partners = {old.indices[node]: new.indices[other] for node, other in pairing.pairs()}
    found.edits = _edits(pairing, displaced)
    _find_rewritten(found, pairing, partners)
    _find_quantised(found, pairing, partners)
    _find_owners(found, pairing)
    around = neighbours_of(old), neighbours_of(new)
    converted = pair_conversions(pairing, partners, around)
    if converted:
        ours, theirs = SettingsOf(found.old), SettingsOf(found.new)
        for first, second in converted.items():
            found.edits[first, second] = edits(ours(found.old.operators[first]), theirs(found.new.operators[second]))
    found.pairs = list(_in_order(partners | converted, len(found.old.operators), len(found.new.operators)))
    if found.is_requantised:
        _set_conversions_apart(found, around)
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


def _find_rewritten(found: Correspondence, pairing: Pairing, partners: dict[int, int]) -> None:
    ours, theirs = set(pairing.old.parts.values()), set(pairing.new.parts.values())
    for first, second in partners.items():
        before, after = found.old.operators[first].op, found.new.operators[second].op
        if first in ours or second in theirs or (before != after and not is_integer_form(before, after)):
            found.forms[first, second] = "rewritten"
            found.edits.pop((first, second), None)


def _find_quantised(found: Correspondence, pairing: Pairing, partners: dict[int, int]) -> None:
    old, new = pairing.old, pairing.new
    if not (old.conversions or new.conversions) and _types(found.old) == _types(found.new):
        return
    precision_before, precision_after = (PrecisionOf(side.report, side.conversions) for side in (old, new))
    found.was_float = True
    for pair in partners.items():
        before, after = found.old.operators[pair[0]], found.new.operators[pair[1]]
        was, now = precision_before(before), precision_after(after)
        was_quantised = was.is_quantised or float_form(before.op) != before.op
        is_quantised = now.is_quantised or float_form(after.op) != after.op
        found.was_float &= not was_quantised
        if was.differs_from(now):
            found.edits[pair] = (Edit("type", str(was), str(now)), *found.edits.get(pair, ()))
        elif before.op == after.op or pair in found.forms:
            continue
        found.is_requantised = True
        if found.forms.get(pair) != "rewritten" or {before.op, after.op} == {"Gemm", "MatMul"}:
            found.forms[pair] = "quantised" if is_quantised else "dequantised"
        if is_quantised and not was_quantised:
            found.from_float.add(pair)


def _types(report: Report) -> set[str | None]:
    """Those of its tensors, and its operators' integer forms."""
    ops = {operator.op for operator in report.operators}
    return {tensor.dtype for tensor in report.tensors} | {op for op in ops if float_form(op) != op}


def _find_owners(found: Correspondence, pairing: Pairing) -> None:
    """Give each operator that has another form the unpaired operators that are part of either form."""
    if not found.forms:
        return
    for side, (outline, partners) in enumerate(((pairing.old, pairing.forward), (pairing.new, pairing.backward))):
        changed = {pair[side]: pair for pair in found.forms}
        owners = {part: changed[last] for part, last in outline.parts.items() if last in changed}
        owner_of = {node: changed[index] for node, index in enumerate(outline.indices) if index in changed}
        unpaired = [node for node, partner in enumerate(partners) if partner == UNPAIRED]
        for node in unpaired:
            # An operand that reads no operator is taken for a bias.
            computed = [each for each in outline.operands[node] if each in owner_of or outline.operands[each] != [0]]
            owner = _sole({owner_of.get(each) for each in computed})
            if owner and found.forms[owner] != "rewritten" and base_name(outline.forms[node]) in _FOLDED_AFTER:
                owner_of[node] = owners[outline.indices[node]] = owner
        for node in reversed(unpaired):
            if node not in owner_of and (owner := _sole({owner_of.get(each) for each in outline.users[node]})):
                # A rewrite replaces a pattern that ends at its operator.
                is_replaced = found.forms[owner] == "rewritten" and not side
                if is_replaced or base_name(outline.forms[node]) in _FOLDED_BEFORE:
                    owner_of[node] = owners[outline.indices[node]] = owner
        found.owners |= {(None, index) if side else (index, None): owner for index, owner in owners.items()}


def _sole(owners: set[Pair | None]) -> Pair | None:
    return owners.pop() if len(owners) == 1 else None


def _set_conversions_apart(found: Correspondence, around: tuple[Neighbours, Neighbours]) -> None:
    for side, report in enumerate((found.old, found.new)):
        pair_of = {pair[side]: found.owners.get(pair, pair) for pair in found.pairs}
        for index, (producers, readers) in around[side].items():
            if None in pair_of[index]:
                near = [pair_of[each] for each in (*producers, *(reader for reader, _ in readers)) if each >= 0]
                if not base_name(report.operators[index].op).startswith("quantize"):
                    near.reverse()
                found.conversions[pair_of[index]] = sorted(near, key=lambda pair: pair not in found.forms)


def _in_order(partners: dict[int, int], old_size: int, new_size: int) -> Iterator[Pair]:
    """In the new report's order; a deleted operator follows the one that it followed."""
    earlier = {-1: -1} | {second: first for first, second in partners.items()}
    for second in range(-1, new_size):
        first = earlier.get(second)
        if second >= 0:
            yield first, second
        while first is not None and (first := first + 1) < old_size and first not in partners:
            yield first, None
