"""Where a hook leaves what it saw: one capture for each distinct build, however often that is repeated.

A capture is saved as a manifest, which lists the digests of its files and is named by its own. So a build that comes
again writes nothing, and only moves its manifest's time on. `opmap.compilers.captured` reads them.
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from hashlib import sha256
from pathlib import Path

from .contents import Contents, kept_spans, opened, write
from .patching import ProcessLock
from .protocol import BUILDS, CONTENTS, PROBLEMS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .contents import FindWeights

_UNFINISHED = "the build did not finish"


class Captures:
    """One hook's captures. Any thread may use it."""

    def __init__(self, root: Path, module: str) -> None:
        self.module, self.contents, self.builds = module, Contents(root / CONTENTS), root / BUILDS
        self.attempted: set[str] = set()  # the manifests of the attempts that went on to succeed
        self._root, self._lock = root, ProcessLock()
        self._holders: Counter[str] = Counter()  # by the name of a manifest, the builds that have it

    def new(self, model: "str | None" = None) -> "Capture":
        """Start on one build. `model` is the path that the command gave, if the model is a file."""
        return Capture(self, model)

    def scratch(self, name: str) -> Path:
        """A temporary path of this thread's own, which is the same in each build."""
        return self._root / f"{os.getpid()}-{threading.get_ident()}-{name}"

    @contextmanager
    def guard(self) -> "Iterator[None]":
        """Turn an exception of the hook's own into a warning, which opmap shows when the command has ended."""
        try:
            yield
        except Exception as error:
            with suppress(OSError), (self._root / PROBLEMS).open("a", encoding="utf-8", errors="replace") as stream:
                stream.write(f"could not follow {self.module}: {_describe(error)}\n")

    def hold(self, name: str, manifest: str) -> bool:
        """Count one more build that has this manifest. Return whether it is the first."""
        path, now = self.builds / f"{name}.json", time.time()
        with self._lock.held():
            is_first = not self._holders[name]
            if is_first:
                write(path, manifest.encode())
            self._holders[name] += 1
            os.utime(path, (now, now))
        return is_first

    def release(self, name: str) -> None:
        """A build has moved on from this manifest. It goes when no other has it, unless it is a parent process's."""
        with self._lock.held():
            self._holders[name] -= 1
            if not self._holders[name] and name.startswith(f"{os.getpid()}-"):
                del self._holders[name]
                (self.builds / f"{name}.json").unlink()


class Capture:
    """One build. Its files tell it from other builds, and the collector sees them as they were at the last `save`."""

    def __init__(self, captures: Captures, model: "str | None") -> None:
        self._captures, self._model, self._name = captures, model, ""
        self._files: dict[str, str] = {}
        self._directory, self._arguments = "", list(getattr(sys, "argv", ()))  # an embedded Python has none
        with suppress(OSError):  # the directory may be gone
            self._directory = os.getcwd()  # noqa: PTH109  this runs for each load, and Path.cwd takes five times as long

    def add(self, name: str, content: "str | bytes | Path", find_weights: "FindWeights | None" = None) -> None:
        """Add or replace a file. A path is copied at once, and passed over if it is no regular file."""
        if not isinstance(content, Path):
            self._files[name] = self._captures.contents.add(_encoded(content), find_weights)
        elif content.is_file():
            self._files[name] = self._captures.contents.add_file(content, find_weights)

    def save(self) -> bool:
        """Replace what was saved of this build before. Return whether no other in this process was the same."""
        return self._publish(self._manifest(None))

    def fail(self, error: BaseException) -> None:
        """Save this build as a failed one, which its collector turns into an error."""
        with self._captures.guard():
            self._publish(self._manifest(_describe(error)))

    def discard(self) -> None:
        """Take back what was saved."""
        name, self._name = self._name, ""
        if name:
            self._captures.release(name)

    @contextmanager
    def attempt(self) -> "Iterator[None]":
        """Around the compiler's work. The build counts as failed until the next `save`, even if the process crashes."""
        manifest = self._manifest(_UNFINISHED)
        if manifest not in self._captures.attempted:  # a model that has been built before is spared two writes
            with self._captures.guard():
                self._publish(manifest)
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise
        self._captures.attempted.add(manifest)

    def attach(self, name: str, content: "str | bytes | Path", find_weights: "FindWeights | None" = None) -> None:
        """After `save`, add a file that varies between repeats of one build, such as a log. They share the last one."""
        if not isinstance(content, Path):
            encoded = _encoded(content)
            write(self.attachment(name), encoded, kept_spans(encoded, find_weights))
        elif content.is_file():
            with opened(content) as data:
                write(self.attachment(name), data, kept_spans(data, find_weights))

    def attachment(self, name: str) -> Path:
        return self._captures.builds / self._name / name

    def _manifest(self, failure: "str | None") -> str:
        process = {"module": self._captures.module, "directory": self._directory, "arguments": self._arguments}
        return json.dumps({**process, "model": self._model, "files": self._files, "failure": failure}, default=str)

    def _publish(self, manifest: str) -> bool:
        name = f"{os.getpid()}-{sha256(manifest.encode()).hexdigest()[:32]}"
        is_first = self._captures.hold(name, manifest)
        self.discard()
        self._name = name
        return is_first


def _encoded(content: "str | bytes") -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else bytes(content)


def _describe(error: BaseException) -> str:
    """The last line of a message is the cause, where a compiler puts its stack trace first."""
    cause = str(error).strip().rpartition("\n")[2]
    return f"{type(error).__name__}: {cause}" if cause else type(error).__name__
