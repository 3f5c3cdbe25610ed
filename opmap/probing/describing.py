"""Putting an accepted variant's changes into words."""

from opmap.formats.operation import Operation
from opmap.probing.results import Fix
from opmap.probing.search import Accepted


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
    for change in accepted.changes:
        if change.limit and change.limit.name in accepted.ranges:
            clauses.append(f"{change.limit.name} up to {change.number:,}")
        else:
            names = {subject.partition("[")[0] for subject in change.subjects}
            clauses.append(change.text or ", ".join(text for name, text in settings.items() if name in names))
    return Fix(", ".join([*texts, *settings.values()]), " and ".join(clauses) if accepted.ranges else None)


def _spell(value: object) -> str:
    if value is None:
        return "default"
    if isinstance(value, list):
        return f"[{', '.join(map(_spell, value))}]"
    return str(value).lower() if isinstance(value, bool) else f"{value:g}" if isinstance(value, float) else str(value)
