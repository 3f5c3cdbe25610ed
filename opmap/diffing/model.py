"""The difference between two reports."""

from collections import Counter
from collections.abc import Callable
from typing import Literal

from msgspec import Struct

from opmap.reports.codec import indented_json, to_json
from opmap.reports.model import SCHEMA_VERSION, Build, Reason, Report
from opmap.showing import Explorable, Showable
from opmap.wording import count

Form = Literal["quantised", "dequantised", "rewritten"]
ChangeKind = Literal["added", "deleted", "moved", Form, "reordered", "regrouped", "edited"]
Unit = Literal["microseconds", "ticks", "cycles", "bytes"]
Pair = tuple[int | None, int | None]

MISSING = "no new report; if the model is gone, delete its baseline, and otherwise see that opmap watches its build"


class Side(Struct, frozen=True):
    """A changed operator in one of the reports. `target` is `removed` or `unknown` if it has none."""

    index: int  # into that report's `operators`
    function: str
    name: str | None
    target: str
    composite: str | None  # `A and B` for an operator in several


class Edit(Struct, frozen=True):
    """An attribute with another value. Null means that it is not given."""

    attribute: str
    old: str | None
    new: str | None


class Change(Struct, frozen=True):
    """One changed operator. `old` and `new` are its ids; `reason` is that of its new place."""

    kind: ChangeKind
    old: str | None
    new: str | None
    op: str
    before: Side | None
    after: Side | None
    edits: tuple[Edit, ...] = ()
    reason: Reason | None = None
    regression: bool = False
    old_op: str | None = None  # if it differs
    part_of: Pair | None = None  # for an added or deleted part of a quantised or rewritten operator, that one's indices
    conversion: bool = False  # it came or went because the model's quantisation changed

    @property
    def pair(self) -> Pair:
        return self.before.index if self.before else None, self.after.index if self.after else None

    @property
    def counted_as(self) -> str | None:
        """Conversions are counted apart, and an operator's parts not at all, unless they are regressions."""
        if self.regression or not (self.conversion or self.part_of):
            return self.kind
        return f"conversion {self.kind}" if self.conversion else None


class Figures(Struct, frozen=True):
    """One target's totals in one report. Null is unknown."""

    operators: int = 0
    macs: int | None = 0
    regions: int | None = 0
    boundary_bytes: int | None = 0


class TargetChange(Struct, frozen=True):
    target: str
    old: Figures
    new: Figures


class Contribution(Struct, frozen=True):
    """Operators whose cost changed together. A cost is null where the figure leaves them out, as on the host."""

    name: str
    old: float | None
    new: float | None
    before: tuple[int, ...]  # indices into the old report's `operators`
    after: tuple[int, ...]

    @property
    def is_compared(self) -> bool:
        """If not, the operators are not known to be slower or faster."""
        return self.old is not None and self.new is not None

    @property
    def growth(self) -> float:
        """What it adds to the change of the whole figure."""
        return (self.new or 0) - (self.old or 0)


class Cost(Struct, frozen=True):
    """The measured time, cycles, estimated time or one pool of memory, for one inference. Null is unknown."""

    name: str  # `time`, `cycles`, `estimated time`, or the pool
    unit: Unit
    old: float | None
    new: float | None
    operators: tuple[Contribution, ...] = ()  # those behind the change, the largest first
    peak: str | None = None  # for a pool that changed, where each build's peak is, in words
    caveat: str | None = None  # why fewer cycles, or a shorter estimate, may not mean a faster model

    @property
    def changed(self) -> bool:
        return None not in (self.old, self.new) and (self.old != self.new or bool(self.operators))


class LayerChange(Struct, frozen=True):
    """A row of `--by layer`. Its figures include those of the deeper rows under it."""

    name: str
    depth: int
    changes: dict[str, int]  # how many operators changed in each way
    on_host: tuple[int, int]  # its operators there, in the old build and the new
    old: float | None  # of the first of the diff's `costs` that is no memory; null if none of it was counted
    new: float | None
    partial: tuple[bool, bool]  # for each figure, whether it leaves out operators that the other counts
    pairs: tuple[Pair, ...]


class _Saved(Struct, kw_only=True):
    schema_version: int = SCHEMA_VERSION
    builds: tuple[Build | None, Build | None]  # the old and the new
    build_edits: list[Edit]  # what differs in the compiler, target, options and operator sets
    costs: list[Cost]
    targets: list[TargetChange]
    regressions: list[str]  # one sentence for each way in which the new build is worse
    notes: list[str]  # what could not be compared
    changes: list[Change]  # in the order of `pairs`
    layers: list[LayerChange] | None = None  # with `--by layer`


class Diff(_Saved, Explorable, kw_only=True):
    """What changed from `old` to `new`. Its JSON leaves out the fields below."""

    old: Report
    new: Report
    # Every operator of both reports once, as indices: in the new order, with deleted operators where they stood.
    pairs: list[Pair]
    regressed: list[tuple[int, ...]]  # for each of `regressions`, its operators, as indices into the new report's
    breaches: list[str]  # those of `regressions` that exceed a limit on time, cycles or memory
    files: tuple[str | None, str | None]  # as much of each path as tells them apart
    by_layer: Callable[[int], list[LayerChange]]  # works out at most so many rows

    @property
    def regions_changed(self) -> bool:
        counts = [(row.old.regions, row.new.regions) for row in self.targets]
        return any(old != new and None not in (old, new) for old, new in counts)

    @property
    def differences(self) -> list[str]:
        """A sentence for each change of operators, regions, target or options. A compiler's version is none."""
        kinds = Counter(change.kind for change in self.changes)
        found = [f"{count(number, 'operator')} {kind}" for kind, number in kinds.items()]
        found += ["the number of regions changed"] * self.regions_changed
        # Options can choose the chip, as QNN's soc_model does. A report made from saved files may not know them.
        first, second = (build.options if build else {} for build in self.builds)
        settings = {"target", "clock", *(first | second if first and second else ())}
        edits = [edit for edit in self.build_edits if edit.attribute in settings]
        return found + [f"{each.attribute}: {each.old or 'default'} -> {each.new or 'default'}" for each in edits]

    @property
    def changed(self) -> bool:
        return bool(self.differences)

    def saved(self) -> Struct:
        return _Saved(**{name: getattr(self, name) for name in _Saved.__struct_fields__})

    def to_json(self) -> str:
        return to_json(self.saved()).decode()

    def __repr__(self) -> str:
        return f"<opmap diff: {len(self.changes)} changes, {len(self.regressions)} regressions>"


class FolderDiff(Struct, Showable, kw_only=True):
    """What changed between two folders of reports. A model's name is its file's."""

    models: dict[str, Diff]
    added: dict[str, Report]
    deleted: list[str]
    renamed: dict[str, str] = {}  # the old name of each of `models` that has a new one
    faults: dict[str, list[str]] = {}  # the regressions of added models

    @property
    def differences(self) -> list[str]:
        found = [f"{name}: the model is new" for name in self.added]
        found += [f"{name}: renamed from {old}" for name, old in self.renamed.items()]
        return found + [f"{name}: {text}" for name, diff in self.models.items() for text in diff.differences]

    @property
    def regressions(self) -> list[str]:
        by_model = {name: diff.regressions for name, diff in self.models.items()} | self.faults
        return self._missing() + [f"{name}: {text}" for name, texts in by_model.items() for text in texts]

    @property
    def breaches(self) -> list[str]:
        """Nothing shows that a model without a new report keeps a limit."""
        return self._missing() + [f"{name}: {text}" for name, diff in self.models.items() for text in diff.breaches]

    def _missing(self) -> list[str]:
        return [f"{name}: {MISSING}" for name in self.deleted]

    def to_json(self) -> str:
        models = {name: diff.saved() for name, diff in self.models.items()}
        saved: dict[str, object] = {"added": list(self.added), "deleted": self.deleted, "renamed": self.renamed}
        saved |= {"regressions": self.regressions, "models": models}
        return indented_json({"schema_version": SCHEMA_VERSION, **saved})
