"""Records Relax builds under `opmap run`, in the user's Python."""

from __future__ import annotations

import atexit
import json
import os
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from ...capture.captures import Capture, Captures
    from .layers import Noted
    from .states import State

FILE = "relax.json"


def install(module: ModuleType, captures: Captures) -> None:
    if Path(module.__path__[0]).with_name("relay").is_dir():  # an old TVM, whose builds the Relay hook follows
        return
    from .recorder import Recorder, is_supported

    if not is_supported():
        raise RuntimeError("this TVM is too old; opmap follows Relax from TVM 0.25 on")
    builds = _Builds(captures)
    recorder = Recorder(builds.note, all_threads=True)
    builds.layers = recorder.layers
    atexit.register(builds.save_rest, os.getpid())
    recorder.start()


class _Builds:
    """Keeps a capture for each module that the script compiles."""

    def __init__(self, captures: Captures) -> None:
        self._captures = captures
        self.layers: Noted = []
        self._latest: WeakKeyDictionary[State, tuple[Capture, int]] = WeakKeyDictionary()  # with its placings
        self._unsaved: dict[Capture, State] = {}

    def note(self, state: State) -> None:
        """Saves at once when a pass has placed operators, because a build may crash or leave through `os._exit`."""
        with self._captures.guard():
            if placings := state.placings:
                earlier = next((each for each in reversed(state.lineage()) if each in self._latest), None)
                capture, saved = self._latest.pop(earlier) if earlier else (self._captures.new(), 0)
                self._latest[state], self._unsaved[capture] = (capture, placings), state
                if placings != saved:
                    self._save(capture)

    def save_rest(self, process: int) -> None:
        for capture in list(self._unsaved) if process == os.getpid() else ():  # not again in each forked child
            with self._captures.guard():
                self._save(capture)

    def _save(self, capture: Capture) -> None:
        state = self._unsaved.pop(capture)
        capture.add(FILE, json.dumps([state.record(self.layers), state.scripts()]))
        capture.save()
