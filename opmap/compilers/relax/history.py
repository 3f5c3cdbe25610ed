"""The relations of all passes, composed: from each call of the source to the calls of the last stage.

The evidence is `inferred` where the calls that one pass rewrote together had to be told apart by their operators.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

from opmap.compilers.relax.record import CALLS, FailedCheck, Record, RecordedValue
from opmap.compilers.relax.relation import Fate, relate
from opmap.formats.relax.rules import RULES
from opmap.graph import Step


@dataclass(slots=True)
class Course:
    """One source call's way through the passes."""

    fate: Fate | None  # None once it is unknown
    trail: list[Step] = field(default_factory=list)
    refusals: list[FailedCheck] = field(default_factory=list)
    was_fused: bool = False
    composites: list[tuple[str, int]] = field(default_factory=list)  # the last that held it; RunCodegen erases them


class History:
    """`courses` is by index into `source`, and its fates are indices into `final`."""

    def __init__(self, record: Record) -> None:
        first = record.stages[0]
        assert first.outline is not None
        outline, kernels = first.outline, first.kernels
        self.source, self.target, self.host = outline.values, record.target, record.host
        self.layers, self.version = record.layers, record.version
        self.seeks_patterns = any(stage.compiler_pass == "FuseOpsByPattern" for stage in record.stages)
        self.courses = {a: Course(Fate((a,))) for a, value in enumerate(self.source) if value.kind in CALLS}
        for stage in record.stages:
            new = stage.outline or outline
            fates = None if new is outline else relate(outline, new, RULES)
            if fates is not None or stage.kernels != kernels:
                was, now = _forms(outline.values, kernels), _forms(new.values, stage.kernels)
                for course in self.courses.values():
                    if course.fate and course.fate.became:
                        held = [composite for a in course.fate.became if (composite := outline.values[a].composite)]
                        if held:
                            course.composites = [] if course.fate.vague else list(dict.fromkeys(held))
                        _advance(course, stage.compiler_pass, fates, was, now)
            outline, kernels = new, stage.kernels
            self._attach(stage.refusals, outline.values)
        self.final = outline.values

    def _attach(self, refusals: list[FailedCheck], values: list[RecordedValue]) -> None:
        by_binding: dict[int, list[FailedCheck]] = {}
        for refusal in refusals:
            for binding in refusal.bindings:
                by_binding.setdefault(binding, []).append(refusal)
        for course in self.courses.values() if refusals else ():
            if course.fate and not course.fate.vague:
                course.refusals += [each for b in course.fate.became for each in by_binding.get(values[b].binding, ())]


class Form(NamedTuple):
    """A call as a trail shows it, and what else tells whether a pass changed it."""

    words: str
    within: str
    attributes: int
    kernel: int | None


def _forms(values: list[RecordedValue], kernels: dict[str, int]) -> dict[int, Form]:
    forms = {}
    for index, value in enumerate(values):
        if value.kind == "operator":
            forms[index] = Form(value.op, value.within, value.detail, None)
        elif value.kind == "opaque":
            title = "PrimFunc" if value.op in kernels else "external function"
            forms[index] = Form(f"{title} {value.op}", value.within, value.detail, kernels.get(value.op))
    return forms


def _advance(
    course: Course, compiler_pass: str, fates: dict[int, Fate] | None, was: dict[int, Form], now: dict[int, Form]
) -> None:
    """Follow a call through one pass. `fates` is None if the pass changed only kernels."""
    assert course.fate is not None
    before = [was[a] for a in course.fate.became]
    if fates is not None:
        course.fate = _compose(course.fate, fates)
    if course.fate is None:
        course.trail.append(Step(compiler_pass, ("unknown",)))
        return
    after = [now[b] for b in course.fate.became]
    if after != before:
        course.was_fused |= any(form.within for form in after)
        rewritten = " (rewritten)" if [form[:2] for form in after] == [form[:2] for form in before] else ""
        perhaps = "perhaps " if course.fate.vague else ""
        course.trail.append(
            Step(compiler_pass, tuple([perhaps + form.words + form.within + rewritten for form in after]))
        )


def _compose(fate: Fate, fates: dict[int, Fate]) -> Fate | None:
    if len(fate.became) == 1 and fate.tracked:
        return fates.get(fate.became[0])
    parts = [fates[a] for a in fate.became if a in fates]
    if len(parts) < len(fate.became):
        return None
    became = tuple(sorted({b for part in parts for b in part.became}))
    vague = len(became) > 1 and (fate.vague or any(part.vague for part in parts))
    return Fate(became, fate.tracked and all(part.tracked for part in parts), vague)
