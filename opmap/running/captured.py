"""Reading what the hooks captured, in opmap's own Python. `opmap.capture.captures` writes it."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

from opmap.capture.protocol import BUILDS, CONTENTS
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input


@dataclass
class Captured:
    """One distinct build, which may have failed."""

    module: str  # whose hook saw it
    directory: str  # the process's working directory
    arguments: list[str]  # the process's
    model: str | None  # its path as the command gave it, if it was a file
    failure: str | None
    files: dict[str, Path]
    attachments: Path  # their folder

    @property
    def name(self) -> str:
        """What messages call the model."""
        script = self.arguments[0] if self.arguments else ""
        return self.model or (f"the model in {script}" if script.strip("-c") else "the model")

    def path(self, file: str) -> Path:
        """Where a file or an attachment is, if it exists."""
        return self.files.get(file, self.attachments / file)

    def read(self, file: str) -> bytes:
        return self._needed(file).read_bytes()

    def open(self, file: str, name: str | None = None) -> Input:
        """A file, under the name that messages give it: by default, the model's."""
        if not (path := self._needed(file)).stat().st_size:
            raise OpmapError(f"{name or self.name}: the file is empty")
        return replace(open_input(path), name=name or self.name)

    def _needed(self, file: str) -> Path:
        """Raises an error that names the model if the build failed, or the file is missing."""
        if self.failure:
            raise OpmapError(f"{self.name}: {self.failure}")
        if not self.path(file).exists():
            raise OpmapError(f"{self.name}: the build was captured without its {file}")
        return self.path(file)


def read_captures(root: Path) -> list[Captured]:
    """The distinct builds of all processes, in the order in which each was last made."""
    latest: dict[str, Path] = {}
    for path in sorted((root / BUILDS).glob("*.json"), key=lambda path: path.stat().st_mtime_ns, reverse=True):
        latest.setdefault(path.stem.partition("-")[2], path)
    return [_read(path, root) for path in reversed(latest.values())]


def _read(path: Path, root: Path) -> Captured:
    manifest = json.loads(path.read_bytes())  # msgspec refuses the lone surrogates that a path can have
    files = {name: root / CONTENTS / digest for name, digest in manifest.pop("files").items()}
    return Captured(**manifest, files=files, attachments=path.with_suffix(""))
