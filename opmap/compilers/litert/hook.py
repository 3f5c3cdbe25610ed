"""Captures each interpreter's model, and its nodes once a delegate has been applied. Standard library only.

The native wrapper is patched, not the class `Interpreter`, because a signature's runner allocates tensors through it
directly. `Interpreter` counts the references to that wrapper, so the hook holds only weak ones.
"""

from __future__ import annotations

import json
import os
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

if TYPE_CHECKING:
    from opmap.capture.startup.sitecustomize import Captures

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
    """One interpreter."""

    def __init__(self, folder: Path, facts: dict[str, Any], native: Any) -> None:
        self.folder, self.facts, self.is_saved = folder, facts, False
        self.delegates = [_FLEX if native.NodeName(index) == DELEGATE else "" for index in range(native.NumNodes())]

    def update(self, native: Any, delegate: str, captures: Captures) -> None:
        """Credit a delegate with the nodes that have appeared. This may run for each inference, so it must be cheap."""
        total = native.NumNodes()
        if total != len(self.delegates) or not self.is_saved:
            self.delegates = (self.delegates + [delegate] * total)[:total]
            captures.write(self.folder / RECORD, json.dumps({**self.facts, **describe(native, self.delegates)}))
            self.is_saved = True


def install(module: Any, captures: Captures) -> None:
    wrapper, package = module._interpreter_wrapper, module.__name__.partition(".")[0]
    loads: WeakKeyDictionary[Any, _Load] = WeakKeyDictionary()
    libraries: dict[int, str] = {}  # by the address of the delegate

    def after(owner: Any, name: str, observe: Callable[..., None]) -> None:
        """Once a call has returned, pass its result and its arguments to `observe`."""
        plain = getattr(owner, name)

        @wraps(plain)
        def observed(*positional: Any, **named: Any) -> Any:
            result = plain(*positional, **named)
            with captures.guard():
                observe(result, *positional, **named)
            return result

        setattr(owner, name, observed)

    def created(native: Any, model: str | bytes, *_: Any) -> None:
        folder, facts = (
            captures.new(),
            {"package": package, "version": getattr(sys.modules[package], "__version__", "")},
        )
        if isinstance(model, str):
            captures.keep(Path(model), folder / MODEL)
            facts["file"] = str(Path(model).absolute())
        else:
            captures.write(folder / MODEL, model)
        loads[native] = _Load(folder, facts, native)

    def loaded(_: None, delegate: Any, library: str, *__: Any, **___: Any) -> None:
        libraries[delegate._get_native_delegate_pointer()] = Path(os.fsdecode(library)).name

    def delegated(_: Any, native: Any, address: int) -> None:
        if native in loads:
            loads[native].update(native, libraries.get(address, "delegate"), captures)

    def allocated(_: Any, native: Any, *__: Any, **___: Any) -> None:
        if native in loads:
            loads[native].update(native, DEFAULT, captures)

    after(wrapper, "CreateWrapperFromFile", created)
    after(wrapper, "CreateWrapperFromBuffer", created)
    after(module.Delegate, "__init__", loaded)
    after(wrapper.InterpreterWrapper, "ModifyGraphWithDelegate", delegated)
    after(wrapper.InterpreterWrapper, "AllocateTensors", allocated)
