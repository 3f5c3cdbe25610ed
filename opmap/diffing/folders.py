"""Comparing folders with one report a model, as `opmap run --report FOLDER/` writes them."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from itertools import product
from pathlib import Path

from opmap.diffing import builds, compare
from opmap.diffing.model import Diff, FolderDiff
from opmap.errors import OpmapError
from opmap.loading import load, reports_in
from opmap.reports.model import Build, Report
from opmap.reports.naming import has_functions, name_operators
from opmap.wording import count

_MOST_RUNS = 6


def diff_folders(old: str, new: str, diff: Callable[[Path, Path], Diff]) -> FolderDiff:
    """Reports are paired by name, and those that are left by their content."""
    before, after = reports_in(old), reports_in(new)
    gone = {name: load(path) for name, path in before.items() if name not in after}
    came = {name: load(path) for name, path in after.items() if name not in before}
    renamed, models = _renames(gone, came), {}
    for name, path in after.items():
        if baseline := before.get(renamed.get(name, name)):
            try:
                models[name] = diff(baseline, path)
            except OpmapError as error:
                raise OpmapError(f"{name}: {error}") from error
    added = {name: report for name, report in came.items() if name not in renamed}
    return FolderDiff(
        models=models,
        added=added,
        deleted=[name for name in gone if name not in renamed.values()],
        renamed=renamed,
        faults={name: faults for name, report in added.items() if (faults := list(_faults(report)))},
    )


def _renames(gone: dict[str, Report], came: dict[str, Report]) -> dict[str, str]:
    """The old name of each new report that is of a model which is gone. The closest pairs are made first."""
    renamed: dict[str, str] = {}
    shapes_before, shapes_after = ({name: _shapes(each) for name, each in side.items()} for side in (gone, came))
    for has_same_shapes in (True, False):  # equal graphs first, which spares aligning each with all others
        candidates, taken = [], set(renamed.values())
        for old, new in product(gone.keys() - taken, came.keys() - renamed.keys()):
            if (shapes_before[old] == shapes_after[new]) == has_same_shapes:
                candidates += [(distance, old, new) for distance in _distance(gone[old], came[new])]
        for _, old, new in sorted(candidates):
            if new not in renamed and old not in renamed.values():
                renamed[new] = old
    return dict(sorted(renamed.items()))


def _shapes(report: Report) -> int:
    return hash(tuple((each.op, *[report.tensors[at].shape for at in each.outputs]) for each in report.operators))


def _distance(old: Report, new: Report) -> Iterator[tuple[int, ...]]:
    """How far apart two reports are: in their models, their builds and their placements. Nothing for other models."""
    with suppress(compare.UnrelatedError):
        found = compare.diff(old, new)
        edited = sum(change.counted_as in ("added", "deleted", "edited", "rewritten") for change in found.changes)
        if 2 * edited <= max(len(old.operators), len(new.operators)):
            is_other_file = (old.build or Build()).model != (new.build or Build()).model
            yield edited, len(found.build_edits), is_other_file, len(found.changes)


def _faults(report: Report) -> Iterator[str]:
    """What would be a regression if a new model's operators were added to an old one."""
    if builds.mismatches(report):
        yield builds.STALE
    for status, place in (("host", "on the host"), ("unknown", "whose target is unknown")):
        if operators := [operator for operator in report.operators if operator.status == status]:
            named = name_operators(operators, _MOST_RUNS, has_functions(report))
            yield f"a new model with {count(len(operators), 'operator')} {place}: {named}"
