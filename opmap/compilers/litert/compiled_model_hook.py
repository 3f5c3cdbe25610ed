"""Captures each `CompiledModel`. Standard library only.

Python is not shown its nodes. An NPU's plug-in logs what it refuses, so the log is kept. For the CPU, the model is
loaded once more in an interpreter, which applies the same XNNPACK and does show them.
"""

from __future__ import annotations

import inspect
import json
import re
import sys
from contextlib import ExitStack
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ...capture.patching import wrap
from ...capture.streams import STDERR, copied_output, held_output
from .hook import DEFAULT, MODEL, RECORD, describe
from .weights import find_weights

if TYPE_CHECKING:
    from ...capture.captures import Capture, Captures

LOAD, LOG = "load.json", "log"
GPU, NPU = 2, 4  # bits of `hardware_accel`
_APPLIED = re.compile(rb"\b[1-9]\d* compiler plugins were applied")
# The options that change what XNNPACK takes, with the values that leave it as an interpreter has it.
_AS_INTERPRETER = {"cpu_kernel_mode": (-1, 0), "xnnpack_flags": (-1,), "cpu_enable_ynnpack": (False,)}
_BUILTIN_RESOLVER = 1


class _Watcher:
    def __init__(self, captures: Captures) -> None:
        self._captures = captures
        self._records: dict[str | None, str] = {}  # by the model's digest

    def create(self, call: partial[Any]) -> Any:
        capture, log = None, self._captures.scratch(LOG)
        with ExitStack() as stack:
            with self._captures.guard():
                model = call.args[1]
                started = self._captures.new(model if isinstance(model, str) else None)
                started.add(MODEL, Path(model) if isinstance(model, str) else model, find_weights)
                log.write_bytes(b"")
                if call.keywords["hardware_accel"] & NPU:
                    stack.enter_context(copied_output(STDERR, log))
                stack.enter_context(started.attempt())
                capture = started
            native = call()
        if capture:
            with self._captures.guard():
                self._save(capture, call, bool(native.IsFullyAccelerated()), log.read_bytes())
        return native

    def _save(self, capture: Capture, call: partial[Any], is_accelerated: bool, log: bytes) -> None:
        options = call.keywords
        load = {
            "accelerators": options["hardware_accel"],
            "has_plugin": bool(_APPLIED.search(log)),
            "is_fully_accelerated": is_accelerated,
            "version": sys.modules["ai_edge_litert"].__version__,
        }
        capture.add(LOAD, json.dumps(load))
        is_plain = all(options.get(name, values[0]) in values for name, values in _AS_INTERPRETER.items())
        if is_plain and not load["has_plugin"] and not options["hardware_accel"] & GPU:
            digest = capture.digest(MODEL)
            if digest not in self._records:
                release = {"package": "ai_edge_litert", "version": load["version"]}
                self._records[digest] = json.dumps({**release, **self._interpreted(call.args[1])})
            capture.add(RECORD, self._records[digest])
        capture.save()
        capture.attach(LOG, log)

    def _interpreted(self, model: str | bytes) -> dict[str, Any]:
        """Past the interpreter's own hook, which would count this as a load of the user's."""
        wrapper = import_module("ai_edge_litert._pywrap_litert_interpreter_wrapper")
        create = wrapper.CreateWrapperFromFile if isinstance(model, str) else wrapper.CreateWrapperFromBuffer
        with held_output(STDERR, self._captures.scratch("interpreter"), ["INFO: "]):
            native = inspect.unwrap(create)(model, _BUILTIN_RESOLVER, [], False, False)
            own = native.NumNodes()
            native.AllocateTensors()
        return describe(native, [""] * own + [DEFAULT] * (native.NumNodes() - own))


def install(module: Any, captures: Captures) -> None:
    watcher = _Watcher(captures)
    wrap(module._cm, "CreateCompiledModelFromFile", watcher.create)
    wrap(module._cm, "CreateCompiledModelFromBuffer", watcher.create)
