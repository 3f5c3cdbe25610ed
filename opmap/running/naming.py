"""A name for each model's report that is the same from build to build, in whatever order a parallel make works."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from opmap.reports.model import Build, Report

_LONGEST_PART = 60  # characters
_DEEPEST = 4  # folders in a name


class Identity(NamedTuple):
    """What tells one build of a model from another, from one run of opmap to the next."""

    model: str
    source: Path
    target: str | None
    options: dict[str, str]


class Partitioning(NamedTuple):
    """One report of a build, and where it came from."""

    report: Report
    is_load: bool  # by a runtime, and no compiler's work
    directory: Path  # the process's working directory
    file: Path | None = None  # the model, if it is a file that outlasts the build
    arguments: tuple[str, ...] = ()  # the process's

    @property
    def build(self) -> Build:
        return self.report.build or Build()

    @property
    def model(self) -> str:
        """A model that was never a file is named after its script's input, or after the script."""
        script = Path(self.arguments[0]).stem if self.arguments else ""
        given = self.build.model or script_input(self.directory, self.arguments)
        return safe_name(given or ("" if script == "-c" else script))

    @property
    def folder(self) -> Path:
        return self.file.parent if self.file else self.directory

    @property
    def files(self) -> list[Path]:
        """What the report is out of date with: the model, or else the script and the files that it was given."""
        named = [self.directory / word.rpartition("=")[2] for word in self.arguments]
        return [self.file] if self.file else list(filter(_is_file, named))

    @property
    def identity(self) -> Identity:
        return Identity(self.model, self.file or self.directory, self.build.target, self.build.options)


def script_input(directory: Path, arguments: Sequence[str]) -> str | None:
    """The stem of the first file that a script was given, if possible one that is no option's value."""
    files = [
        (before.startswith("-"), Path(word).stem) for before, word in pairwise(arguments) if _is_file(directory / word)
    ]
    return min(files, key=lambda file: file[0])[1] if files else None


def _is_file(path: Path) -> bool:
    return os.path.isfile(path)  # noqa: PTH113  Path.is_file raises for a word that is too long


def safe_name(text: str) -> str:
    """Part of a file's name, which neither leaves its folder nor hides in it."""
    return re.sub(r"[^\w.+-]+", "_", text)[:_LONGEST_PART].strip("._-") or "model"


def name_reports(made: Iterable[Partitioning], saved: Mapping[str, Identity | None]) -> dict[str, Partitioning]:
    """`MODEL`, or `MODEL[.FOLDER][.TARGET][.N]` as far as is needed to tell builds of one name apart.

    `saved` has the reports of earlier runs, with None for one of unknown origin. A build keeps the name that it has
    there, and never takes another's.
    """
    by_model = defaultdict[str, list[Partitioning]](list)
    for each in made:
        by_model[each.model].append(each)
    named: dict[str, Partitioning] = {}
    for model, builds in by_model.items():
        builds = sorted(_distinct(builds), key=lambda each: (each.folder, each.arguments))
        earlier = {name: known for name, known in saved.items() if known and known.model == model}
        new = _keep_names(builds, earlier, named)
        folders = {each.folder for each in builds}
        folders |= {known.source if known.source.is_dir() else known.source.parent for known in earlier.values()}
        targets = {each.build.target for each in builds} | {known.target for known in earlier.values()}
        for each in new:
            names = _candidates(each, folders, by_target=len(targets) > 1)
            name = first = next((name for name in reversed(names) if name in saved and not saved[name]), names[0])
            number = 1
            while name in named or saved.get(name):
                name = f"{first}.{(number := number + 1)}"
            named[name] = each
    return named


def _keep_names(
    builds: list[Partitioning], earlier: dict[str, Identity], named: dict[str, Partitioning]
) -> list[Partitioning]:
    """Give each build the name of its earlier report, and return those that have none.

    The same file, target and options come first, then other options. Another target takes over a file's only report.
    """
    reports_of = Counter(known.source for known in earlier.values())
    tests: list[Callable[[Identity, Identity], bool]] = [
        lambda old, new: old == new,
        lambda old, new: (old.source, old.target) == (new.source, new.target),
        lambda old, new: old.source == new.source and reports_of[old.source] == 1,
    ]
    for is_renewed in tests:
        left = []
        for each in builds:
            name = next((n for n, old in earlier.items() if n not in named and is_renewed(old, each.identity)), None)
            if name:
                named[name] = each
            else:
                left.append(each)
        builds = left
    return builds


def _candidates(build: Partitioning, folders: set[Path], by_target: bool) -> list[str]:
    """The names that tell a build from the others of its model, the shortest first."""
    ends = ["." + safe_name("-".join(build.folder.parts[-depth:])) for depth in range(1, _DEEPEST + 1)]
    ends = ends[_shared_depth(build.folder, folders) :] if len(folders) > 1 else ["", *ends]
    targets = [""] * (not by_target) + ["." + safe_name(build.build.target or "")]
    return [build.model + end + target for end in ends for target in targets]


def _distinct(builds: list[Partitioning]) -> list[Partitioning]:
    """Of the builds of one name, the last of each, without a runtime's loads of what was compiled beside them."""
    compiled = {each.folder for each in builds if not each.is_load}
    kept: list[Partitioning] = []
    for each in builds:
        if not (each.is_load and each.folder in compiled):
            kept = [*(earlier for earlier in kept if not _repeats(earlier, each)), each]
    return kept


def _repeats(earlier: Partitioning, later: Partitioning) -> bool:
    """One file name may hold one model after another, so the graphs are compared too."""
    if earlier.folder != later.folder or earlier.build != later.build:
        return False
    return (
        _source_graph(earlier.report) == _source_graph(later.report)
        if later.build.model
        else earlier.report == later.report
    )


def _source_graph(report: Report) -> object:
    return [operator.text for operator in report.operators], [(each.dtype, each.shape) for each in report.tensors]


def _shared_depth(folder: Path, folders: set[Path]) -> int:
    """How many of the last names of a folder's path another has too."""
    others = folders - {folder}
    return sum(any(other.parts[-depth:] == folder.parts[-depth:] for other in others) for depth in range(1, _DEEPEST))
