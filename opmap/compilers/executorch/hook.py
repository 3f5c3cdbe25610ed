"""Captures each program that ExecuTorch partitions, its source and the partitioners' reasons. Standard library only."""

import sys
import threading
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial, wraps
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from .ethos_u_hook import BACKEND, Delegates
from .snapshot import snapshot

if TYPE_CHECKING:
    from opmap.capture.startup.sitecustomize import Captures

SOURCE, PARTITIONED, METHOD, VERSION = "source.json", "partitioned.json", "method", "version"
DELEGATES = "delegates"  # a line of JSON for each run of Vela

_Refusals = dict[tuple[object, ...], dict[str, None]]


@dataclass
class _Descent:
    """Where an edge program came from."""

    source: str
    refusals: _Refusals = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)  # of its partitioning, until another back end takes that over

    def refusal(self, node: Any) -> str:
        keys, sources = [_identity(node)], list(node.meta.get("from_node") or ())
        while sources:
            source = sources.pop()
            keys.append((source.name, *[(earlier.name, earlier.graph_id) for earlier in source.from_node]))
            sources += source.from_node
        return "; ".join({reason: None for key in keys for reason in self.refusals.get(key, ())})


def _identity(node: Any) -> tuple[object, ...]:
    """The same for a node, its copies and the record of it in what is made from it."""
    return node.name, *[(source.name, source.graph_id) for source in node.meta.get("from_node") or ()]


class _State(threading.local):
    refusals: _Refusals | None = None  # set while a step runs; what that step calls is its own business


class _Observer:
    def __init__(self, captures: "Captures") -> None:
        self.captures, self.state, self.delegates = captures, _State(), Delegates(captures)
        self.descents: WeakKeyDictionary[Any, _Descent] = WeakKeyDictionary()

    def step(self, partitions: bool, call: "partial[Any]") -> Any:
        """Run a function from programs to programs."""
        if self.state.refusals is not None:
            return call()
        before: dict[str, _Descent] = {}
        with self.captures.guard():
            given = call.args[0] if call.args else call.keywords.get("programs")
            before = {
                method: self.descents.get(program) or _Descent(snapshot(program))
                for method, program in _programs(given).items()
            }
        refusals: _Refusals = {}
        self.state.refusals = refusals
        try:
            result = call()
        finally:
            self.state.refusals = None
        with self.captures.guard():
            delegates = self.delegates.take()
            for method, program in _programs(result).items():
                if method in before and partitions:
                    self._save(method, before[method], program, refusals, delegates)
                elif method in before:
                    self.descents[program] = before[method]
        return result

    def _save(self, method: str, earlier: _Descent, program: Any, refusals: _Refusals, delegates: list[str]) -> None:
        merged = {key: {**earlier.refusals.get(key, {}), **reasons} for key, reasons in refusals.items()}
        # One back end after another is one partitioning; two from the same program are two.
        folder = earlier.folders.pop() if earlier.folders else self.captures.new()
        descent = self.descents[program] = _Descent(earlier.source, {**earlier.refusals, **merged}, [folder])
        self.captures.write(folder / METHOD, method)
        self.captures.write(folder / VERSION, version("executorch"))
        with (folder / DELEGATES).open("a", encoding="utf-8") as stream:
            stream.writelines(f"{line}\n" for line in delegates)
        self.captures.write(folder / SOURCE, descent.source)
        self.captures.write(folder / PARTITIONED, snapshot(program, descent.refusal))

    def refuse(self, first_only: bool, call: "partial[Any]") -> Any:
        if self.state.refusals is not None:
            with self.captures.guard():
                given = dict(zip(("self", "node", "reason"), call.args, strict=False), **call.keywords)
                repeated = first_only and given["node"] in getattr(given["self"], "_rejected_nodes", ())
                if given["node"].op == "call_function" and not repeated:
                    reason = " ".join(str(given["reason"]).split()).rstrip(".")
                    self.state.refusals.setdefault(_identity(given["node"]), {})[reason] = None
        return call()


_observers: list[_Observer] = []  # one, for both modules that are watched


def install(module: Any, captures: "Captures") -> None:
    _observers[:] = _observers or [_Observer(captures)]
    if module.__name__ == BACKEND:
        _observers[0].delegates.install(_wrap)
    else:
        _watch_lowering(module, _observers[0])


def _watch_lowering(exir: Any, observer: _Observer) -> None:
    from executorch.exir.backend import backend_api, utils

    converts, partitions = partial(observer.step, False), partial(observer.step, True)
    _wrap(exir, "to_edge", converts)
    _wrap(exir.EdgeProgramManager, "transform", converts)
    _wrap(exir, "to_edge_transform_and_lower", partitions)
    _wrap(exir.EdgeProgramManager, "to_backend", partitions)
    _wrap(backend_api, "to_backend", partitions)
    _wrap(utils.WhyNoPartition, "__call__", partial(observer.refuse, False))
    _wrap(utils.WhyNoPartitionReporter, "report_reject", partial(observer.refuse, True))


def _wrap(owner: Any, name: str, around: "Callable[[partial[Any]], Any]") -> None:
    """Replace a function, also in the modules that have imported it already."""
    plain = getattr(owner, name)

    @wraps(plain)
    def wrapper(*positional: Any, **named: Any) -> Any:
        return around(partial(plain, *positional, **named))

    modules = [module for title, module in list(sys.modules.items()) if title.startswith("executorch.")]
    for holder in (owner, *modules):
        if vars(holder).get(name) is plain:
            setattr(holder, name, wrapper)


def _programs(given: Any) -> dict[str, Any]:
    """By method."""
    if isinstance(given, dict):
        return given
    if hasattr(given, "methods"):
        return {method: given.exported_program(method) for method in sorted(given.methods)}
    return {"forward": given} if hasattr(given, "graph_signature") else {}
