"""Where a hook leaves what it saw: one capture for each distinct build, however often that is repeated.

A capture is saved as a manifest, which lists the digests of its files and is named by its own. So a build that comes
again writes nothing, and only moves its manifest's time on. `opmap.running.captured` reads them.
"""

import json
import os
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path

from .contents import Contents, kept_spans, new_hasher, opened, write
from .patching import ProcessLock
from .protocol import BUILDS, CONTENTS, PROBLEMS

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Iterator

    from .contents import FindWeights

    # A build at one moment: its process, working directory, arguments, model, files and failure.
    State = tuple[int, str, tuple[str, ...], str | None, tuple[tuple[str, str], ...], str | None]

_UNFINISHED = "the build did not finish"


class Captures:
    """One hook's captures. Any thread may use it."""

    def __init__(self, root: Path, module: str) -> None:
        self.contents = Contents(root / CONTENTS)
        self.attempted: set[State] = set()  # the starts of the attempts that went on to succeed
        self._root, self._module, self._lock = root, module, ProcessLock()
        self._manifests: dict[State, str] = {}  # their paths
        self._holders: Counter[State] = Counter()  # how many builds are in each state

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
                stream.write(f"could not follow {self._module}: {_describe(error)}\n")

    def hold(self, state: "State") -> bool:
        """Count one more build in this state. Return whether it is the first."""
        with self._lock.held():
            is_first = state not in self._manifests
            if is_first:
                self._manifests[state] = self._write_manifest(state)
            self._holders[state] += 1
            now = time.time()  # finer than the file system's own clock
            os.utime(self._manifests[state], (now, now))
        return is_first

    def release(self, state: "State") -> None:
        """A build has moved on. The manifest goes when no other is in this state, unless it is a parent process's."""
        with self._lock.held():
            self._holders[state] -= 1
            if not self._holders[state] and state[0] == os.getpid():
                del self._holders[state]
                Path(self._manifests.pop(state)).unlink()

    def attachments(self, state: "State") -> Path:
        return Path(self._manifests[state]).with_suffix("")

    def _write_manifest(self, state: "State") -> str:
        process, directory, arguments, model, files, failure = state
        origin = {"module": self._module, "directory": directory, "arguments": arguments, "model": model}
        manifest = json.dumps({**origin, "files": dict(files), "failure": failure}).encode()
        path = self._root / BUILDS / f"{process}-{new_hasher(manifest).hexdigest()}.json"
        write(path, manifest)
        return str(path)


class Capture:
    """One build. Its files tell it from other builds, and the collector sees them as they were at the last `save`."""

    def __init__(self, captures: Captures, model: "str | None") -> None:
        self._captures, self._model = captures, model
        self._saved: State | None = None
        self._files: dict[str, str] = {}
        self._directory, self._arguments = "", tuple(map(str, getattr(sys, "argv", ())))  # an embedded Python has none
        with suppress(OSError):  # the directory may be gone
            self._directory = os.getcwd()  # noqa: PTH109  this runs for each load, and Path.cwd is much slower

    def add(self, name: str, content: "str | bytes | Path", find_weights: "FindWeights | None" = None) -> None:
        """Add or replace a file. A path is copied at once, and passed over if it is no regular file."""
        contents = self._captures.contents
        if isinstance(content, Path):
            digest = contents.add_file(content, find_weights)
        else:
            digest = contents.add(_encoded(content), find_weights)
        if digest:
            self._files[name] = digest

    def digest(self, name: str) -> "str | None":
        """What tells one of the files from others."""
        return self._files.get(name)

    def save(self) -> bool:
        """Replace what was saved of this build before. Return whether no other in this process was the same."""
        return self._publish(self._state(None))

    def fail(self, error: BaseException) -> None:
        """Save this build as a failed one, which its collector turns into an error."""
        with self._captures.guard():
            self._publish(self._state(_describe(error)))

    def discard(self) -> None:
        """Take back what was saved."""
        saved, self._saved = self._saved, None
        if saved:
            self._captures.release(saved)

    @contextmanager
    def attempt(self) -> "Iterator[None]":
        """Around the compiler's work. The build counts as failed until the next `save`, even if the process crashes."""
        start = self._state(_UNFINISHED)
        if start not in self._captures.attempted:  # a model that has been built before is spared two writes
            with self._captures.guard():
                self._publish(start)
        try:
            yield
        except BaseException as error:
            self.fail(error)
            raise
        self._captures.attempted.add(start)

    def attach(self, name: str, content: "str | bytes | Path", find_weights: "FindWeights | None" = None) -> None:
        """After `save`, add a file that varies between repeats of one build, such as a log. They share the last one."""
        if not isinstance(content, Path):
            encoded = _encoded(content)
            write(self.attachment(name), encoded, kept_spans(encoded, find_weights))
        elif content.is_file():
            with opened(content) as data:
                write(self.attachment(name), data, kept_spans(data, find_weights))

    def attachment(self, name: str) -> Path:
        assert self._saved
        return self._captures.attachments(self._saved) / name

    def _state(self, failure: "str | None") -> "State":
        return os.getpid(), self._directory, self._arguments, self._model, tuple(self._files.items()), failure

    def _publish(self, state: "State") -> bool:
        is_first = self._captures.hold(state)
        self.discard()
        self._saved = state
        return is_first


def _encoded(content: "str | bytes") -> bytes:
    return content.encode(errors="replace") if isinstance(content, str) else bytes(content)


def _describe(error: BaseException) -> str:
    """The last line of a message is the cause, where a compiler puts its stack trace first."""
    cause = str(error).strip().rpartition("\n")[2]
    return f"{type(error).__name__}: {cause}" if cause else type(error).__name__
