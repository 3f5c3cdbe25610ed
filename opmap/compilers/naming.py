"""A name for each model's report that is the same from build to build, in whatever order a parallel make works."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from opmap.reports.model import Build, Report

_LONGEST_PART = 60  # characters
_DEEPEST = 4  # folders in a name


class Partitioning(NamedTuple):
    """One report of a watched command, and where it came from."""

    report: Report
    is_load: bool  # by a runtime, and no compiler's work
    folder: Path  # the model's if that is known, or else the process's working directory
    arguments: tuple[str, ...]  # the process's
    script_input: str | None

    @property
    def build(self) -> Build:
        return self.report.build or Build()

    @property
    def model(self) -> str:
        """A model that was never a file is named after its script's input, or after the script."""
        script = Path(self.arguments[0]).stem if self.arguments else ""
        return safe_name(self.build.model or self.script_input or ("" if script == "-c" else script))


def script_input(directory: str, arguments: Sequence[str]) -> str | None:
    """The stem of the first file that a script was given, if possible one that is no option's value."""
    files = [
        (before.startswith("-"), Path(word).stem)
        for before, word in pairwise(arguments)
        if os.path.isfile(Path(directory, word))  # noqa: PTH113  Path.is_file raises for a word that is too long
    ]
    return min(files, key=lambda file: file[0])[1] if files else None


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
    for _, builds in sorted(by_model.items()):
        builds = _latest([each for each in builds if not each.is_load] or builds)
        folders, targets = {each.folder for each in builds}, {each.build.target for each in builds}
        for each in sorted(builds, key=lambda each: (each.folder, each.arguments)):
            names = _candidates(each, folders, by_target=len(targets) > 1)
            name = first = next((name for name in reversed(names) if name in saved), names[0])
            number = 1
            while name in named:
                name = f"{first}.{(number := number + 1)}"
            named[name] = each
    return named


def _candidates(build: Partitioning, folders: set[Path], by_target: bool) -> list[str]:
    """The names that tell a build from the others of its model, the shortest first."""
    ends = ["." + safe_name("-".join(build.folder.parts[-depth:])) for depth in range(1, _DEEPEST + 1)]
    ends = ends[_shared_depth(build.folder, folders) :] if len(folders) > 1 else ["", *ends]
    targets = [""] * (not by_target) + ["." + safe_name(build.build.target or "")]
    return [build.model + end + target for end in ends for target in targets]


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


def _shared_depth(folder: Path, folders: set[Path]) -> int:
    """How many of the last names of a folder's path another has too."""
    others = folders - {folder}
    return sum(any(other.parts[-depth:] == folder.parts[-depth:] for other in others) for depth in range(1, _DEEPEST))
