"""Putting an accepted variant's changes into words."""

from collections.abc import Sequence

from opmap.formats.operation import Operand, Operation
from opmap.graph.analyses import grouped
from opmap.probing.changes.change import Change, Kind
from opmap.probing.changes.operands import FIXED_SIZES, OTHER_SCALES
from opmap.probing.results import Fix
from opmap.probing.search import Accepted

_MOST_NAMES = 3


def describe(original: Operation, variant: Operation, accepted: Accepted) -> Fix:
    """Name all that differs, so that whoever makes the change gets the variant that was tried."""
    before = original.settings
    settings = {
        name: f"{name}={_spell(value)}" for name, value in variant.settings.items() if value != before.get(name, value)
    }
    texts = [change.text for change in accepted.changes if change.text]
    if len(variant.data.shape) != len(original.data.shape):
        texts.append(f"{variant.data.name}.shape={list(variant.data.shape)}")
    clauses: list[str] = []
    conditions, others = [], []
    for change in accepted.changes:
        if change.limit and change.limit.name in accepted.ranges:
            clauses.append(f"{change.limit.name} up to {change.number:,}")
        else:
            names = {subject.partition("[")[0] for subject in change.subjects}
            clauses.append(change.text or ", ".join(text for name, text in settings.items() if name in names))
        if condition := _condition(change, original, variant):
            conditions.append(condition)
        else:
            others.append(clauses[-1])
    if not accepted.ranges:
        others = [*[text for text in others if text in texts], *settings.values()]
    return Fix(
        ", ".join([*texts, *settings.values()]),
        " and ".join(clauses) if accepted.ranges else None,
        condition=", with ".join([" and ".join(conditions), *filter(None, [", ".join(others)])])
        if conditions
        else None,
    )


def _condition(change: Change, original: Operation, variant: Operation) -> str | None:
    """A change in words that name its operands, if its own text is about the operator as a whole or about a type."""
    before = {each.name: each for each in (*original.operands, *original.results)}
    present = [*variant.operands, *variant.results]
    touched = [each for each in present if any(subject.startswith(f"{each.name}.") for subject in change.subjects)]
    inputs = [each for each in touched if each.role == "data" and each not in variant.results] or touched
    if change.kind == Kind.TYPE:
        if all(each.dtype == before[each.name].dtype for each in inputs):  # as with float data and int8 weights
            inputs = [each for each in touched if each.dtype != before[each.name].dtype] or inputs
        kinds = grouped(inputs, lambda each: f"{'quantised ' * bool(each.quantisation)}{each.dtype}")
        return " and ".join(f"{_subject(operands, 'is', 'are')} {kind}" for kind, operands in kinds.items())
    if change.kind == Kind.RANK:
        lowered = [each for each in variant.operands if len(each.shape) < len(before[each.name].shape)]
        widest = [each for each in lowered if len(each.shape) == change.number] or variant.results[:1]
        return f"{_subject(widest, 'has', 'have')} rank {change.number}"
    if change.text in (FIXED_SIZES, OTHER_SCALES):
        return f"{_subject(touched, 'has', 'have')} {change.text}"
    return None


def _subject(operands: Sequence[Operand], singular: str, plural: str) -> str:
    *first, last = [f"`{operand.name}`" for operand in operands]
    if len(first) > _MOST_NAMES:
        first, last = first[:1], f"{len(first)} others"
    return f"{', '.join(first)} and {last} {plural}" if first else f"{last} {singular}"


def _spell(value: object) -> str:
    if value is None:
        return "default"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)
