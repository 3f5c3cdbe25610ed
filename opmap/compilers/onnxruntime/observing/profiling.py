"""The profiles that `opmap run --profile` switches on. An application's own profile is never touched."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary, finalize

from ....capture.patching import arguments, wrap

if TYPE_CHECKING:
    from ....capture.captures import Capture, Captures

PROFILE = "profile.json"
ENOUGH_RUNS = 101  # with the warm-up. The runtime keeps each event in memory until profiling ends.
_MOST_RUNS = 3 * ENOUGH_RUNS  # if threads leave no pause between their runs
_RUNS = "runs"  # an attachment: how many the attached profile has
_RUN_METHODS = ("run", "run_with_ort_values", "run_with_iobinding", "run_with_ortvaluevector")


class Profiles:
    """Ends each session's profile once it has enough runs. Of one build's sessions, the one that ran most counts."""

    def __init__(self, session_class: Any, captures: Captures) -> None:
        self._captures = captures
        self._sessions: WeakKeyDictionary[Any, _Profile] = WeakKeyDictionary()
        for name in filter(partial(hasattr, session_class), _RUN_METHODS):
            wrap(session_class, name, self._run)
        if hasattr(session_class, "run_async"):
            wrap(session_class, "run_async", self._run_async)

    def __contains__(self, session: Any) -> bool:
        return session in self._sessions

    def start(self, session: Any, path: Path, capture: Capture) -> None:
        profile = self._sessions[session] = _Profile(session._sess, path, capture, self._captures)
        finalize(session, profile.end)  # also at exit
        if profile.attached_runs() >= ENOUGH_RUNS:
            profile.end()

    def end(self, session: Any) -> None:
        profile = self._sessions.pop(session, None)
        if profile:
            profile.end()

    def _run(self, call: partial[Any]) -> Any:
        profile = self._sessions.get(call.args[0])
        if not profile or not profile.is_open:
            return call()
        profile.run_started()
        try:
            return call()
        finally:
            profile.run_ended()

    def _run_async(self, call: partial[Any]) -> Any:
        profile = self._sessions.get(call.args[0])
        if not profile or not profile.is_open:
            return call()
        named = arguments(call)
        callback = named["callback"]

        def count_and_call(*results: Any) -> Any:
            profile.run_ended()
            return callback(*results)

        profile.run_started()
        return call.func(**{**named, "callback": count_and_call})


class _Profile:
    """One session's profile. Popping from a list is atomic, so threads need no lock here."""

    def __init__(self, native: Any, path: Path, capture: Capture, captures: Captures) -> None:
        self._native, self._path, self._capture, self._captures = [native], path, capture, captures
        self._process, self._runs = os.getpid(), 0
        self._running: list[None] = []

    @property
    def is_open(self) -> bool:
        return bool(self._native)

    def run_started(self) -> None:
        self._running.append(None)

    def run_ended(self) -> None:
        """The profile ends between runs if it can, since a run that is cut off would add to the others' times."""
        self._running.pop()
        self._runs += 1
        if self._runs >= (_MOST_RUNS if self._running else ENOUGH_RUNS):
            self.end()

    def attached_runs(self) -> int:
        path = self._capture.attachment(_RUNS)
        return int(path.read_bytes()) if path.exists() else 0

    def end(self) -> None:
        try:
            native = self._native.pop()
        except IndexError:
            return
        # Forked workers inherit the session's open file, and each appends a whole profile to it.
        with self._captures.guard(), self._path.open("a+b") as stream:
            if sys.platform != "win32":
                import fcntl

                fcntl.flock(stream, fcntl.LOCK_EX)
            start = stream.seek(0, os.SEEK_END)
            native.end_profiling()
            stream.seek(start)
            profile = stream.read()
            if profile and self._runs >= self.attached_runs():
                self._capture.attach(PROFILE, profile)
                self._capture.attach(_RUNS, str(self._runs))
        if self._process == os.getpid():
            with suppress(OSError):
                self._path.unlink()
