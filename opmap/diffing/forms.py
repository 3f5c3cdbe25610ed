"""The paired operators that were quantised or rewritten, and the unpaired ones that this explains."""

from opmap.diffing.conversions import Neighbours
from opmap.diffing.correspondence import Correspondence
from opmap.diffing.model import Edit, Pair
from opmap.diffing.pairing import UNPAIRED, Pairing
from opmap.diffing.quantisation import PrecisionOf, float_form, is_integer_form
from opmap.reports.model import Report
from opmap.reports.operator_names import base_name

# A quantiser folds an activation into a range, and a bias into or out of a product, around which it may reshape.
_FOLDED_AFTER, _FOLDED_BEFORE = {"add", "clip", "relu", "reshape"}, {"constant", "identity", "reshape"}


def find_forms(found: Correspondence, pairing: Pairing, partners: dict[int, int]) -> None:
    """Fill in which pairs were rewritten or quantised, and their parts. `partners` has the pairs by index."""
    _find_rewritten(found, pairing, partners)
    _find_quantised(found, pairing, partners)
    _find_owners(found, pairing)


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
            if owner and _may_fold(found, owner, base_name(outline.forms[node])):
                owner_of[node] = owners[outline.indices[node]] = owner
        for node in reversed(unpaired):
            if node not in owner_of and (owner := _sole({owner_of.get(each) for each in outline.users[node]})):
                # A rewrite replaces a pattern that ends at its operator.
                is_replaced = found.forms[owner] == "rewritten" and not side
                if is_replaced or base_name(outline.forms[node]) in _FOLDED_BEFORE:
                    owner_of[node] = owners[outline.indices[node]] = owner
        found.owners |= {(None, index) if side else (index, None): owner for index, owner in owners.items()}


def _may_fold(found: Correspondence, pair: Pair, reader: str) -> bool:
    """Whether an operator's reader may come or go as it is quantised, or turned from a MatMul into a Gemm or back."""
    sides = [each for each in found.operators(pair) if each]
    if reader not in _FOLDED_AFTER or (reader == "reshape" and sides[0].macs == 0):
        return False
    return found.forms[pair] != "rewritten" or {each.op for each in sides} == {"Gemm", "MatMul"}


def _sole(owners: set[Pair | None]) -> Pair | None:
    return owners.pop() if len(owners) == 1 else None


def set_conversions_apart(found: Correspondence, around: tuple[Neighbours, Neighbours]) -> None:
    """Fill in the unpaired conversions, each with the pairs next to it."""
    for side, report in enumerate((found.old, found.new)):
        pair_of = {index: found.owners.get(pair, pair) for index, pair in found.pair_of[side].items()}
        for index, (producers, readers) in around[side].items():
            if None in pair_of[index]:
                near = [pair_of[each] for each in (*producers, *(reader for reader, _ in readers)) if each >= 0]
                if not base_name(report.operators[index].op).startswith("quantize"):
                    near.reverse()
                found.conversions[pair_of[index]] = sorted(near, key=lambda pair: pair not in found.forms)
