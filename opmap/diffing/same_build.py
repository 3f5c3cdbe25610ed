"""Recognising one build in two reports, of which an earlier opmap made the first.

A report holds what the compiler gave (its program, and where each line runs) and what opmap concluded from that (which
source operator is in which line, and whether the files match). Where only the conclusions differ, opmap has changed.
"""

import re
from collections import defaultdict

from opmap.diffing import builds
from opmap.diffing.settings import SettingsOf, edits
from opmap.graph import HOST, Placement
from opmap.reports.model import Report, Tensor

NOTE = "both reports are of one build, which an earlier opmap read differently: the changes are corrections"

_CALLEE = re.compile(r"(?<= = )[^\s(]+")
_FLEX = "Flex"  # starts the name of a TensorFlow kernel, which runs on the CPU; revision 0 called it offloaded


def is_same_build(old: Report, new: Report) -> bool:
    """Whether the source, the compiler's settings and all that the compiler gave are the same."""
    edited = {edit.attribute for edit in builds.build_edits(old, new)}  # the target may be a conclusion too
    if old.revision >= new.revision or _program(old) != _program(new) or edited - {"target"}:
        return False
    return _have_same_source(old, new) and _run_in_same_places(old, new, may_rename=not edited)


def _program(report: Report) -> list[str]:
    """Without the names of regions, which opmap made up wherever it did not read the compiler's."""
    names = {region.name for region in report.regions}
    return [_CALLEE.sub(lambda callee: "" if callee[0] in names else callee[0], line, 1) for line in report.program]


def _have_same_source(old: Report, new: Report) -> bool:
    ours, theirs = ([(each.function, each.op, each.inputs) for each in side.operators] for side in (old, new))
    if ours != theirs or len(old.tensors) != len(new.tensors) or any(map(_contradict, old.tensors, new.tensors)):
        return False
    return not any(map(edits, map(SettingsOf(old), old.operators), map(SettingsOf(new), new.operators)))


def _contradict(ours: Tensor, theirs: Tensor) -> bool:
    """Whether two reports contradict each other here. A fact that only one of them knows is no contradiction."""
    facts: list[tuple[object, object]] = [(ours.dtype, theirs.dtype)]
    if ours.shape is not None and theirs.shape is not None:
        facts += [(len(ours.shape), len(theirs.shape)), *zip(ours.shape, theirs.shape, strict=False)]
    return any(first != second and None not in (first, second) for first, second in facts)


def _run_in_same_places(old: Report, new: Report, may_rename: bool) -> bool:
    """Whether each line of the program runs where it did. One program can run in several ways, as a runtime decides."""
    if not new.program:  # a prediction, or a record that only names one target for all operators
        return all(
            "removed" in (ours.status, theirs.status) or old.target_of(ours) == new.target_of(theirs)
            for ours, theirs in zip(old.operators, new.operators, strict=True)
        )
    before, after = _targets_by_line(old), _targets_by_line(new)
    # An accelerator only has another name now if the profile has the same kernels, or the compiler built the region.
    has_same_kernels = bool(_kernels(old)) and _kernels(old) == _kernels(new)
    renamable = (set(before) if has_same_kernels else _compiled_regions(new)) if may_rename else set()
    for line, were in before.items():
        if (are := after.get(line)) is None:
            if not builds.mismatches(new):  # which makes the operators at it unknown
                return False
        elif were != are and (HOST in were | are or line not in renamable):
            return False
    return True


def _targets_by_line(report: Report) -> dict[int, set[str]]:
    found = defaultdict[int, set[str]](set)
    for operator in report.operators:
        for line in operator.counterparts if len(operator.placements) == 1 else ():
            found[line].add(HOST if operator.op.startswith(_FLEX) else _target(report, operator.placements[0]))
    for inserted in report.inserted:
        found[inserted.line].add(_target(report, Placement(inserted.target, None, None, None)))
    return found


def _target(report: Report, placement: Placement) -> str:
    return HOST if report.is_host(placement) else placement.target


def _kernels(report: Report) -> set[str]:
    return {timing.name for timing in report.timings if timing.target in {each.target for each in report.regions}}


def _compiled_regions(report: Report) -> set[int]:
    """The lines of regions, unless they are the source's own lines, as when a runtime delegates as it loads."""
    return {
        line
        for operator in report.operators
        if operator.placements and all(each.region for each in operator.placements)
        for line in operator.counterparts
        if report.program[line].strip() != operator.text
    }
