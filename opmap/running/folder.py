"""A folder with one report a model, in which no report outlives the model that it describes.

An incremental build renews only some reports, and a build that escapes the hook renews none. So each report holds the
digests of the files that it was made from, and one that was not renewed is held against them.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from opmap import compilers
from opmap.compilers.protocols import Watcher
from opmap.errors import OpmapError
from opmap.inputs import open_input
from opmap.outputs import make_folder, rename, write_file
from opmap.replacing import check_result
from opmap.reports.codec import STALE, to_json
from opmap.reports.model import Build, Provenance
from opmap.running.naming import Identity, Partitioning, name_reports

_RETIRED = ".old"  # after the name of a report whose model is gone
_OUTSIDE = "outside:"  # before the key of a path


class _Header(msgspec.Struct):
    """The part of a saved report that says what it is of."""

    build: Build | None = None
    provenance: Provenance | None = None


@dataclass
class Update:
    """What became of a folder. Each message is for standard error."""

    named: dict[str, Partitioning] = field(default_factory=dict)
    written: list[Path] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # the names of earlier reports that still stand
    stale: list[str] = field(default_factory=list)  # and of those that are out of date
    warnings: list[str] = field(default_factory=list)
    errors: list[OpmapError] = field(default_factory=list)


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def update(self, made: Iterable[Partitioning]) -> Update:
        """Save these reports, and set aside each earlier one whose model has changed or gone."""
        done = Update()
        earlier = {name: header for name in self._names() if not self._retire(name, header := self._header(name), done)}
        done.named = name_reports(made, {name: self._identity(header) for name, header in earlier.items()})
        for name, partitioning in done.named.items():
            if partitioning.is_load and name in earlier and _is_by_a_compiler(earlier[name].build):
                done.warnings.append(f"{self._report(name)} is kept: it is a compiler's, and {name} was only loaded")
                continue
            try:
                done.written.append(self._save(name, partitioning))
            except OpmapError as error:
                done.errors.append(error)
        for name, header in earlier.items():
            if self._report(name) not in done.written:
                self._audit(name, header, done)
        return done

    def _save(self, name: str, made: Partitioning) -> Path:
        check_result(path := self._report(name), made.files, is_report=True)
        files = {self._shareable(file): digest for file in made.files if (digest := _digest(file))}
        provenance = Provenance(made.model, self._shareable(made.identity.source), files)
        write_file(path, to_json(msgspec.structs.replace(made.report, provenance=provenance)))
        self._report(name, STALE).unlink(missing_ok=True)
        return path

    def _audit(self, name: str, header: _Header, done: Update) -> None:
        """Set an earlier report aside if its model has changed, and bring it back if the change was undone."""
        path, stale = self._report(name), self._report(name, STALE)
        changed = [file for file, digest in self._files(header).items() if _digest(file) not in (digest, None)]
        if changed and self._header(name) == header:  # or a parallel job has just renewed it
            rename(path, stale)
            done.warnings.append(
                f"{_shown(changed[0])} has changed, and opmap did not see it built: its report is out of date, "
                f"and is now {stale}, which fails every gate"
            )
        elif self._files(header) and not path.exists():
            rename(stale, path)
        (done.stale if stale.exists() else done.kept).append(name)

    def _retire(self, name: str, header: _Header, done: Update) -> bool:
        """Set a report aside if its model is gone, and say whether it was."""
        files, retired = self._files(header), self._report(name, _RETIRED)
        if not files or any(file.exists() for file in files):
            return False
        for path in (self._report(name, STALE), self._report(name)):
            rename(path, retired)
        done.warnings.append(f"{_shown(next(iter(files)))} is gone, so its report is set aside as {retired}")
        return True

    def _names(self) -> list[str]:
        found = [*self._path.glob("[!.]*.json"), *self._path.glob(f"[!.]*.json{STALE}")]
        return sorted({path.name.removesuffix(STALE).removesuffix(".json") for path in found})

    def _report(self, name: str, ending: str = "") -> Path:
        return self._path / f"{name}.json{ending}"

    def _header(self, name: str) -> _Header:
        """Empty for a file that is no report."""
        for path in (self._report(name), self._report(name, STALE)):
            with suppress(OpmapError, msgspec.DecodeError, RecursionError):
                return msgspec.json.decode(open_input(path).text, type=_Header)
        return _Header()

    def _identity(self, header: _Header) -> Identity | None:
        known, build = header.provenance, header.build or Build()
        source = known and self._locate(known.source)
        return Identity(known.model, source, build.target, build.options) if known and source else None

    def _files(self, header: _Header) -> dict[Path, str]:
        files = header.provenance.files if header.provenance else {}
        return {path: digest for name, digest in files.items() if (path := self._locate(name))}

    def _shareable(self, path: Path) -> str:
        """A path that tells nothing of this machine. One outside the project is looked up in the user's cache."""
        project, folder = Path.cwd(), self._path.resolve()
        if project.name and path.is_relative_to(project) and folder.is_relative_to(project):
            relative = Path(os.path.relpath(path, folder)).as_posix()
            if relative.isprintable():
                return relative
        key = hashlib.sha256(bytes(path)).hexdigest()
        with suppress(OpmapError, RuntimeError):  # a user without a home
            make_folder(_cache())
            write_file(_cache() / key, bytes(path))
        return _OUTSIDE + key

    def _locate(self, shareable: str) -> Path | None:
        """None for a file outside the project, in a report from another machine."""
        if not shareable.startswith(_OUTSIDE):
            return Path(os.path.normpath(self._path.resolve() / shareable))
        with suppress(OSError, RuntimeError, ValueError):
            return Path(os.fsdecode((_cache() / Path(shareable.removeprefix(_OUTSIDE)).name).read_bytes()))
        return None


def _cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "opmap", "paths")


def _shown(path: Path) -> Path:
    return path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path


def _digest(path: Path) -> str | None:
    """None for a file that is gone."""
    if not os.path.isfile(path):  # noqa: PTH113  which raises for no name
        return None
    digest = hashlib.sha256()
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(2**20):
                digest.update(chunk)
    except OSError:
        return None
    return digest.hexdigest()


def _is_by_a_compiler(build: Build | None) -> bool:
    """Whether a report is of a compiler's work, and not of a runtime's load."""
    runtimes = tuple(each.title for each in compilers.implementing(Watcher) if each.is_runtime)
    return bool(build and build.compiler and not build.compiler.startswith(runtimes))
