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
    nodes = [_describe_node(native, index, delegate) for index, delegate in enumerate(delegates)]
    return {"nodes": nodes, "outputs": native.OutputIndices().tolist()}


def _describe_node(native: Any, index: int, delegate: str) -> dict[str, Any]:
    return {
        "name": native.NodeName(index),
        "inputs": native.NodeInputs(index).tolist(),
        "outputs": native.NodeOutputs(index).tolist(),
        "added_by": delegate,
    }


class _Load:
    """One interpreter. It is no build until it applies a delegate or allocates its tensors."""

    def __init__(self, capture: Capture, delegates: list[str]) -> None:
        self.capture, self.is_saved = capture, False
        self.delegates = delegates  # what added each node
        self.first_added = len(delegates)


class _Watcher:
    def __init__(self, package: str, captures: Captures) -> None:
        self._package, self._captures = package, captures
        self._loads: WeakKeyDictionary[Any, _Load] = WeakKeyDictionary()
        self._libraries: dict[int, str] = {}  # by the address of the delegate
        # Asking for each node can take as long as a load, so it is done once for each model and set of regions.
        self._at_creation: dict[str | None, list[str]] = {}
        self._records: dict[tuple[str | None, str], str] = {}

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
            digest = capture.digest(MODEL)
            if digest not in self._at_creation:
                names = map(native.NodeName, range(native.NumNodes()))
                self._at_creation[digest] = [_FLEX if name == DELEGATE else "" for name in names]
            self._loads[native] = _Load(capture, self._at_creation[digest])
        return native

    def load_delegate(self, call: partial[Any]) -> None:
        call()
        with self._captures.guard():
            delegate, library = call.args[0], call.keywords.get("library") or call.args[1]
            self._libraries[delegate._get_native_delegate_pointer()] = Path(os.fsdecode(library)).name

    def apply_delegate(self, call: partial[Any]) -> Any:
        load = self._loads.get(call.args[0])
        if load:
            load.is_saved = False
        return self._partition(call, self._libraries.get(call.args[-1], "delegate"))

    def allocate(self, call: partial[Any]) -> Any:
        return self._partition(call, DEFAULT)

    def _partition(self, call: partial[Any], delegate: str) -> Any:
        native = call.args[0]
        load = self._loads.get(native)
        if not load:
            return call()
        with nullcontext() if load.is_saved else load.capture.attempt():
            result = call()
        if not load.is_saved or native.NumNodes() != len(load.delegates):  # this may run for each inference
            with self._captures.guard():
                self._save(load, native, delegate)
        return result

    def _save(self, load: _Load, native: Any, delegate: str) -> None:
        """Credit a delegate with the nodes that have appeared."""
        total = native.NumNodes()
        load.delegates = (load.delegates + [delegate] * total)[:total]
        added = [_describe_node(native, index, load.delegates[index]) for index in range(load.first_added, total)]
        key = load.capture.digest(MODEL), str(added)
        if key not in self._records:
            release = {"package": self._package, "version": getattr(sys.modules[self._package], "__version__", "")}
            self._records[key] = json.dumps({**release, **describe(native, load.delegates)})
        load.capture.add(RECORD, self._records[key])
        load.capture.save()
        load.is_saved = True


def install(module: Any, captures: Captures) -> None:
    if hasattr(module, "CompiledModel"):
        from . import compiled_model_hook

        compiled_model_hook.install(module, captures)
        return
    wrapper, watcher = module._interpreter_wrapper, _Watcher(module.__name__.partition(".")[0], captures)
    wrap(wrapper, "CreateWrapperFromFile", watcher.create)
    wrap(wrapper, "CreateWrapperFromBuffer", watcher.create)
    wrap(module.Delegate, "__init__", watcher.load_delegate)
    wrap(wrapper.InterpreterWrapper, "ModifyGraphWithDelegate", watcher.apply_delegate)
    wrap(wrapper.InterpreterWrapper, "AllocateTensors", watcher.allocate)
