"""Comparing builds, and holding one to budgets."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING

from opmap.errors import BudgetError, OpmapError
from opmap.loading import is_folder
from opmap.locking import exclusive

if TYPE_CHECKING:
    from opmap.diffing.model import Diff, FolderDiff


@exclusive
def diff(
    old: object,
    new: object,
    *,
    prefer: Sequence[str] = (),
    max_slowdown: float | None = None,
    max_memory_growth: float | None = None,
    force: bool = False,
    by: str | None = None,
) -> Diff | FolderDiff:
    """Compare two builds of one model, which may have been edited in between; or two folders of reports.

    A build is a Report, or the path or text of a saved report or of a compiler's own listing. `prefer` ranks targets,
    best first: a move to a better one is no regression. Time, cycles and memory are a regression only beyond
    `max_slowdown` and `max_memory_growth`, in per cent. `by="layer"` sums the changes up by layer.
    Raises OpmapError if a report lacks the figure for a limit, or, without `force`, if the models are unrelated.
    """
    from opmap.diffing import compare, folders

    one = partial(
        compare.diff, prefer=prefer, max_slowdown=max_slowdown, max_memory_growth=max_memory_growth, force=force, by=by
    )
    if is_folder(old) != is_folder(new):
        folder, other = (old, new) if is_folder(old) else (new, old)
        raise OpmapError(f"{folder} is a folder, but {other} is not; give two reports or two folders")
    return folders.diff_folders(str(old), str(new), one) if is_folder(old) else one(old, new)


@exclusive
def check(
    report: object,
    *,
    min_offloaded: float | str | None = None,
    max_regions: int | None = None,
    require: Mapping[str, str] | Iterable[str] = (),
    deny: Iterable[str] = (),
    max_cycles: int | str | None = None,
    max_time: float | None = None,
    max_memory: Mapping[str, int | str] | Iterable[str] = (),
    models: Mapping[str, Mapping[str, object]] | None = None,
) -> None:
    """Raise BudgetError, an AssertionError, unless a Report, a saved one or each in a folder keeps every budget.

    `min_offloaded` is a percentage of the operators that were not removed, as in `85` or `"85%"`.
    `require` maps kinds of operator, which may hold `*`, to targets; or lists them as `OP=TARGET`.
    `deny` holds codes of findings. `max_time` is in milliseconds.
    `max_memory` maps pools to sizes, or lists them as `POOL=SIZE`. A bad budget, or one whose figure a report lacks,
    raises OpmapError. `models` gives single models of a folder their own budgets, by these keywords, as in
    `{"kws": {"max_memory": {"sram": "64KiB"}}}`. Those replace the limits for all, and add to `require` and `deny`.
    """
    from opmap import budgets

    __tracebackhide__ = True  # pytest then shows the caller's line
    for_all = {
        "min_offloaded": min_offloaded,
        "max_regions": max_regions,
        "require": require,
        "deny": deny,
        "max_cycles": max_cycles,
        "max_time": max_time,
        "max_memory": max_memory,
    }
    if breaches := budgets.breaches(report, for_all, models or {}):
        raise BudgetError(breaches)
