"""Captures each interpreter's model, and its nodes once a delegate has been applied. Standard library only.

The native wrapper is patched, not the class `Interpreter`, because a signature's runner allocates tensors through it
directly. `Interpreter` counts the references to that wrapper, so the hook holds only weak ones.
"""

from __future__ import annotations

import json
import os
import sys
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...capture.patching import wrap
from .weights import find_weights

if TYPE_CHECKING:
    from ...capture.captures import Capture, Captures

MODEL, RECORD = "model.tflite", "record.json"
DELEGATE = "DELEGATE"  # the name of each node that stands for a region
DEFAULT = "xnnpack"  # the delegate that is applied when tensors are first allocated
_FLEX = "flex"  # the one that is applied at once, if the model has TensorFlow operators


def describe(native: Any, delegates: list[str]) -> dict[str, Any]:
    """The first subgraph, which is all that Python is shown. `delegates` says what added each node."""
    nodes = [
        {
            "name": native.NodeName(index),
            "inputs": native.NodeInputs(index).tolist(),
            "outputs": native.NodeOutputs(index).tolist(),
            "added_by": delegate,
        }
        for index, delegate in enumerate(delegates)
    ]
    return {"nodes": nodes, "outputs": native.OutputIndices().tolist()}


class _Load:
    """One interpreter. It is no build until it applies a delegate or allocates its tensors."""

    def __init__(self, capture: Capture, native: Any) -> None:
        self.capture, self.is_saved = capture, False
        self.delegates = [_FLEX if native.NodeName(index) == DELEGATE else "" for index in range(native.NumNodes())]

    def update(self, native: Any, delegate: str, release: dict[str, str]) -> None:
        """Credit a delegate with the nodes that have appeared. This may run for each inference, so it must be cheap."""
        total = native.NumNodes()
        if total != len(self.delegates) or not self.is_saved:
            self.delegates = (self.delegates + [delegate] * total)[:total]
            self.capture.add(RECORD, json.dumps({**release, **describe(native, self.delegates)}))
            self.capture.save()
            self.is_saved = True


class _Watcher:
    def __init__(self, package: str, captures: Captures) -> None:
        self._package, self._captures = package, captures
        self._loads: WeakKeyDictionary[Any, _Load] = WeakKeyDictionary()
        self._libraries: dict[int, str] = {}  # by the address of the delegate

    def create(self, call: partial[Any]) -> Any:
        capture = None
        with self._captures.guard():
            model = call.args[0]
            capture = self._captures.new(model if isinstance(model, str) else None)
            capture.add(MODEL, Path(model) if isinstance(model, str) else model, find_weights)
        if not capture:
            return call()
        with capture.attempt():
            native = call()
        with self._captures.guard():
            capture.discard()
            self._loads[native] = _Load(capture, native)
        return native

    def load_delegate(self, call: partial[Any]) -> None:
        call()
        with self._captures.guard():
            delegate, library = call.args[0], call.keywords.get("library") or call.args[1]
            self._libraries[delegate._get_native_delegate_pointer()] = Path(os.fsdecode(library)).name

    def apply_delegate(self, call: partial[Any]) -> Any:
        if load := self._loads.get(call.args[0]):
            load.is_saved = False
        return self._partition(call, self._libraries.get(call.args[-1], "delegate"))

    def allocate(self, call: partial[Any]) -> Any:
        return self._partition(call, DEFAULT)

    def _partition(self, call: partial[Any], delegate: str) -> Any:
        native = call.args[0]
        if not (load := self._loads.get(native)):
            return call()
        with nullcontext() if load.is_saved else load.capture.attempt():
            result = call()
        with self._captures.guard():
            version = getattr(sys.modules[self._package], "__version__", "")
            load.update(native, delegate, {"package": self._package, "version": version})
        return result


def install(module: Any, captures: Captures) -> None:
    wrapper, watcher = module._interpreter_wrapper, _Watcher(module.__name__.partition(".")[0], captures)
    wrap(wrapper, "CreateWrapperFromFile", watcher.create)
    wrap(wrapper, "CreateWrapperFromBuffer", watcher.create)
    wrap(module.Delegate, "__init__", watcher.load_delegate)
    wrap(wrapper.InterpreterWrapper, "ModifyGraphWithDelegate", watcher.apply_delegate)
    wrap(wrapper.InterpreterWrapper, "AllocateTensors", watcher.allocate)
