"""Captures each run of `apply_plugin_main` that the `aot` package starts. Standard library only.

The package reads the tool's output for its counts, and then drops it. So the hook stands in for its `subprocess`.
"""

from __future__ import annotations

import json
import sys
import threading
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ....capture.patching import arguments, wrap
from ..weights import find_weights

if TYPE_CHECKING:
    from ....capture.captures import Captures

SOURCE, COMPILED, RUN, LOG = "source.tflite", "compiled.tflite", "run.json", "log"
OWN_FLAGS = ("cmd", "model", "o", "err", "libs", "soc_manufacturer")  # all others are the build's options

# The user's file. The tool itself is given a temporary copy.
_current = threading.local()


def _note_model(call: partial[Any], captures: Captures) -> Any:
    with captures.guard():
        model = arguments(call)["flatbuffer"]
        _current.model = None if model.in_memory else str(model.path)
    try:
        return call()
    finally:
        _current.model = None


def _run_tool(call: partial[Any], captures: Captures) -> Any:
    capture = None
    with captures.guard():
        flags = dict(word[2:].partition("=")[::2] for word in call.args[0][1:])
        options = {name: value for name, value in flags.items() if name not in OWN_FLAGS}
        release = getattr(sys.modules["ai_edge_litert"], "__version__", "")
        started = captures.new(getattr(_current, "model", None))
        started.add(SOURCE, Path(flags["model"]), find_weights)
        started.add(RUN, json.dumps({"version": release, "target": flags["soc_manufacturer"], "options": options}))
        capture = started
    if not capture:
        return call()
    with capture.attempt():
        done = call()
    with captures.guard():
        if not done.returncode:
            capture.add(COMPILED, Path(flags["o"]), find_weights)
        capture.save()
        capture.attach(LOG, done.stdout or "")
    return done


def install(module: Any, captures: Captures) -> None:
    if hasattr(module, "compile_model"):
        wrap(module, "compile_model", partial(_note_model, captures=captures))
    else:
        module.subprocess = SimpleNamespace(**vars(module.subprocess))
        wrap(module.subprocess, "run", partial(_run_tool, captures=captures))
