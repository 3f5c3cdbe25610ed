"""A name for each model's report that is the same from build to build, in whatever order a parallel make works."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from pathlib import Path
from typing import NamedTuple

from opmap.reports.model import Build, Report

_LONGEST_PART = 60


class Partitioning(NamedTuple):
    """One report of a watched command, and where it came from."""

    report: Report
    is_load: bool  # by a runtime, and no compiler's work
    folder: Path  # the model's if that is known, or else the process's working directory
    arguments: tuple[str, ...]  # the process's
    script_input: str | None  # the stem of the first file that it was given

    @property
    def build(self) -> Build:
        return self.report.build or Build()

    @property
    def model(self) -> str:
        """A model that was never a file is named after its script's input, or after the script."""
        script = Path(self.arguments[0]).stem if self.arguments else ""
        return safe_name(self.build.model or self.script_input or ("" if script == "-c" else script))


def safe_name(text: str) -> str:
    """Part of a file's name, which neither leaves its folder nor hides in it."""
    return re.sub(r"[^\w.+-]+", "_", text)[:_LONGEST_PART].strip("._-") or "model"


def name_reports(made: Iterable[Partitioning], saved: Collection[str]) -> dict[str, Partitioning]:
    """`MODEL`, or `MODEL[.FOLDER][.TARGET][.N]` as far as is needed to tell builds of one name apart.

    `saved` holds the names from earlier builds, which tell the longer name where only one of several is built again.
    """
    by_model = defaultdict[str, list[Partitioning]](list)
    for each in made:
        by_model[each.model].append(each)
    named: dict[str, Partitioning] = {}
    for model, builds in sorted(by_model.items()):
        builds = _latest([each for each in builds if not each.is_load] or builds)
        folders, targets = {each.folder for each in builds}, {each.build.target for each in builds}
        for each in sorted(builds, key=lambda each: (each.folder, each.arguments)):
            folder, target = safe_name(_distinct_end(each.folder, folders)), safe_name(each.build.target or "")
            needed = [folder] * (len(folders) > 1) + [target] * (len(targets) > 1)
            longer = [parts for parts in ([folder, target], [folder], [target]) if {*needed} <= {*parts}]
            parts = next((parts for parts in longer if ".".join([model, *parts]) in saved), needed)
            name = first = ".".join([model, *parts])
            number = 1
            while name in named:
                name = f"{first}.{(number := number + 1)}"
            named[name] = each
    return named


def _latest(builds: list[Partitioning]) -> list[Partitioning]:
    """Without repeats: of one file with the same options, and of a nameless model with the same result."""
    kept: list[Partitioning] = []
    for each in builds:
        kept = [
            earlier
            for earlier in kept
            if earlier.folder != each.folder
            or (earlier.build != each.build if each.build.model else earlier.report != each.report)
        ]
        kept.append(each)
    return kept


def _distinct_end(folder: Path, folders: set[Path]) -> str:
    """The last names of a folder's path, as few as tell it from the others."""
    for length in range(1, len(folder.parts)):
        if sum(other.parts[-length:] == folder.parts[-length:] for other in folders) == 1:
            return "-".join(folder.parts[-length:])
    return "-".join(folder.parts)
