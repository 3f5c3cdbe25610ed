"""A folder with one report a model, in which no report outlives the model that it describes.

An incremental build renews only some reports, and a build that escapes the hook renews none. So a hidden file beside
each report holds the digests of what it was made from, and a report that was not renewed is held against those.
"""

import hashlib
import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

import msgspec

from opmap.compilers import COMPILERS
from opmap.compilers.naming import Identity, Partitioning, name_reports
from opmap.errors import OpmapError
from opmap.inputs import open_input
from opmap.outputs import rename, write_file
from opmap.replacing import check_result
from opmap.reports.codec import STALE, from_json, to_json

_RETIRED = ".old"  # after the name of a report whose model is gone


class _Provenance(msgspec.Struct):
    """What a report was made from. Paths are relative to the folder, so that a checkout can move."""

    model: str
    source: str
    target: str | None
    options: str  # a digest
    files: dict[str, str]  # the digest of each


@dataclass
class Update:
    """What became of a folder. Each message is for standard error."""

    named: dict[str, Partitioning] = field(default_factory=dict)
    written: list[Path] = field(default_factory=list)
    kept: list[str] = field(default_factory=list)  # the names of earlier reports that still stand
    stale: list[str] = field(default_factory=list)  # and of those that are out of date
    warnings: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)


class ReportFolder:
    def __init__(self, path: Path) -> None:
        self._path = path

    def update(self, made: Iterable[Partitioning]) -> Update:
        """Save these reports, and set aside each earlier one whose model has changed or gone."""
        done = Update()
        for name in self._names():
            if (known := self._provenance(name)) and known.files and not any(map(self._exists, known.files)):
                self._retire(name, next(iter(known.files)), done)
        done.named = name_reports(made, {name: self._identity(name) for name in self._names()})
        for name, partitioning in done.named.items():
            try:
                self._save(name, partitioning, done)
            except OpmapError as error:
                done.errors.append(str(error))
        for name in self._names():
            if self._report(name) not in done.written:
                self._audit(name, done)
        return done

    def _save(self, name: str, made: Partitioning, done: Update) -> None:
        path = self._report(name)
        check_result(path, made.files, is_report=True)
        if made.is_load and _is_by_a_compiler(path):
            done.warnings.append(f"{path} is kept: it is a compiler's, and {name} was only loaded")
            return
        model, source, target, options = made.identity
        files = {self._relative(file): digest for file in made.files if (digest := _digest(file))}
        known = _Provenance(model, self._relative(source), target, options, files)
        write_file(self._record(name), msgspec.json.encode(known) + b"\n")
        write_file(path, to_json(made.report))
        self._report(name, STALE).unlink(missing_ok=True)
        done.written.append(path)

    def _audit(self, name: str, done: Update) -> None:
        """Set an earlier report aside if its model has changed, and bring it back if the change was undone."""
        path, stale = self._report(name), self._report(name, STALE)
        known = self._provenance(name)
        if known is None:
            (done.kept if path.exists() else done.stale).append(name)
            return
        changed = [file for file, digest in known.files.items() if _digest(self._at(file)) not in (digest, None)]
        if self._provenance(name) != known:  # a parallel job has just renewed it
            return
        if changed:
            rename(path, stale)
            done.stale.append(name)
            done.warnings.append(
                f"{self._shown(changed[0])} has changed, and opmap did not see it built: its report is out of date, "
                f"and is now {stale}, which fails every gate"
            )
        else:
            if not path.exists():
                rename(stale, path)
            done.kept.append(name)

    def _retire(self, name: str, file: str, done: Update) -> None:
        retired = self._report(name, _RETIRED)
        for path in (self._report(name, STALE), self._report(name)):
            rename(path, retired)
        self._record(name).unlink(missing_ok=True)
        done.warnings.append(f"{self._shown(file)} is gone, so its report is set aside as {retired}")

    def _names(self) -> list[str]:
        found = [*self._path.glob("[!.]*.json"), *self._path.glob(f"[!.]*.json{STALE}")]
        return sorted({path.name.removesuffix(STALE).removesuffix(".json") for path in found})

    def _report(self, name: str, ending: str = "") -> Path:
        return self._path / f"{name}.json{ending}"

    def _record(self, name: str) -> Path:
        return self._path / f".{name}.opmap"

    def _provenance(self, name: str) -> _Provenance | None:
        """None for a report that was put here in another way."""
        with suppress(OSError, msgspec.DecodeError):
            return msgspec.json.decode(self._record(name).read_bytes(), type=_Provenance)
        return None

    def _identity(self, name: str) -> Identity | None:
        known = self._provenance(name)
        return Identity(known.model, self._at(known.source), known.target, known.options) if known else None

    def _relative(self, path: Path) -> str:
        with suppress(ValueError):  # on Windows, it may be on another drive
            path = Path(os.path.relpath(path, self._path))
        return path.as_posix().encode(errors="backslashreplace").decode()

    def _at(self, relative: str) -> Path:
        return Path(os.path.normpath(self._path.absolute() / relative))

    def _exists(self, relative: str) -> bool:
        return self._at(relative).exists()

    def _shown(self, relative: str) -> str:
        return os.path.normpath(self._path / relative)


def _digest(path: Path) -> str | None:
    """None for a file that is gone."""
    digest = hashlib.sha256()
    try:
        with path.open("rb") as stream:
            while chunk := stream.read(2**20):
                digest.update(chunk)
    except OSError:
        return None
    return digest.hexdigest()


def _is_by_a_compiler(path: Path) -> bool:
    """Whether the saved report is of a compiler's work, and not of a runtime's load."""
    try:
        build = from_json(open_input(path)).build
    except OpmapError:
        return False
    runtimes = tuple(compiler.title for compiler in COMPILERS if compiler.hook and compiler.hook.is_runtime)
    return bool(build and build.compiler and not build.compiler.startswith(runtimes))
