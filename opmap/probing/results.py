"""What `opmap probe` found. The fields are those of its JSON."""

from typing import TYPE_CHECKING

from msgspec import Struct

from opmap.formats.operation import Operation

if TYPE_CHECKING:  # the search needs NumPy, and a refusal of the target must not
    from opmap.probing.search import Accepted


class Fix(Struct, omit_defaults=True):
    """A change with which the compiler offloaded the operator."""

    change: str  # such as `stride_w=3, stride_h=3`
    limit: str | None = None  # such as `strides up to 3`, if smaller numbers are accepted too
    file: str | None = None  # where it was saved


class Probe(Struct):
    """The result for one operator."""

    id: str
    op: str
    function: str
    accepted_alone: bool | None = None  # null if it could not be cut out
    fixes: list[Fix] = []  # the best first
    removed_by: str | None = None  # a change with which it is not offloaded, but optimised away
    like: list[str] = []  # the ids of other operators with the same result
    reason: str | None = None  # why it was refused alone, or why it could not be cut out
    failure: str | None = None  # how the compiler failed on it alone
    was_offloaded: bool = False  # in the whole model
    regions: tuple[int, int] | None = None  # how many there are, and would be if it and its like were offloaded
    trials: int = 0
    valid_trials: int = 0
    crashes: int = 0  # trials on which the compiler crashed or hung
    bound_reached: bool = False
    file: str | None = None  # where it was saved as it is

    @property
    def is_in_main(self) -> bool:
        """Whether its id is clear without its function."""
        return self.function in ("0", "main")


class Probes(Struct):
    compiler: str
    target: str
    probes: list[Probe] = []
    notes: list[str] = []


def describe(original: Operation, variant: Operation, accepted: "Accepted") -> Fix:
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
