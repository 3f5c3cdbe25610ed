"""Captures each program that ExecuTorch partitions, its source and the partitioners' reasons. Standard library only."""

import re
import threading
from dataclasses import dataclass, field
from functools import partial
from importlib.metadata import version
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...capture.patching import wrap
from .ethos_u_hook import BACKEND, Delegates
from .snapshot import snapshot

if TYPE_CHECKING:
    from ...capture.captures import Capture, Captures

SOURCE, PARTITIONED, METHOD, VERSION = "source.json", "partitioned.json", "method", "version"
DELEGATES = "delegates"  # a line of JSON for each run of Vela
ARENA = "arena"  # the bytes that memory planning gave the tensors outside the delegates
CORE_ML = "executorch.backends.apple.coreml.partition.coreml_partitioner"

# As `...because it is not supported by CoreML: acosh.default`, or `... with dim=None is not supported by CoreML. ...`.
_CORE_ML_REASON = re.compile(r"(?<=because )it is [^:]+|(?<= with ).+ by CoreML")

_Refusals = dict[tuple[object, ...], dict[str, None]]


@dataclass
class _Descent:
    """Where an edge program came from."""

    source: str
    refusals: _Refusals = field(default_factory=dict)
    capture: "Capture | None" = None  # of its partitioning, until another back end takes that over
    delegates: list[str] = field(default_factory=list)  # the runs of Vela in that partitioning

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
    said: list[str] | None = None  # by Core ML's partitioner, of the node that it is judging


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
        except Exception as error:
            if partitions:
                self.captures.new().fail(error)
            raise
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
        capture, earlier.capture = earlier.capture or self.captures.new(), None
        delegates = [*earlier.delegates, *delegates]
        descent = self.descents[program] = _Descent(earlier.source, {**earlier.refusals, **merged}, capture, delegates)
        capture.add(METHOD, method)
        capture.add(VERSION, version("executorch"))
        capture.add(DELEGATES, "\n".join(delegates))
        capture.add(SOURCE, descent.source)
        capture.add(PARTITIONED, snapshot(program, descent.refusal))
        capture.save()

    def plan(self, call: "partial[Any]") -> Any:
        """Run `to_executorch`, and add each method's planned arena to its capture."""
        result = call()
        with self.captures.guard():
            plans = {plan.name: plan for plan in result.executorch_program.execution_plan}
            for method, program in _programs(call.args[0]).items():
                if (descent := self.descents.get(program)) and descent.capture:
                    descent.capture.add(ARENA, str(sum(plans[method].non_const_buffer_sizes[1:])))  # 0 is reserved
                    descent.capture.save()
        return result

    def refuse(self, first_only: bool, call: "partial[Any]") -> Any:
        if self.state.refusals is not None:
            with self.captures.guard():
                given = dict(zip(("self", "node", "reason"), call.args, strict=False), **call.keywords)
                repeated = first_only and given["node"] in getattr(given["self"], "_rejected_nodes", ())
                if given["node"].op == "call_function" and not repeated:
                    reason = " ".join(str(given["reason"]).split()).rstrip(".")
                    self.state.refusals.setdefault(_identity(given["node"]), {})[reason] = None
        return call()

    def judge_for_core_ml(self, call: "partial[Any]") -> Any:
        """Core ML's partitioner logs a reason once and by type, so note what it says while it judges one node."""
        said: list[str] = []
        self.state.said = said
        is_supported = call()
        with self.captures.guard():
            node = call.keywords.get("node") or call.args[2]
            # It judges the nodes before decomposition too, without logging.
            if self.state.refusals is not None and node.op == "call_function" and call.args[0]._log:
                for reason in _CORE_ML_REASON.findall("\n".join(said))[:1]:
                    self.state.refusals.setdefault(_identity(node), {})[reason] = None
        return is_supported

    def hear_core_ml(self, call: "partial[Any]") -> Any:
        if self.state.said is not None:
            self.state.said.extend(map(str, (*call.args[1:], *call.keywords.values())))
        return call()


_observers: list[_Observer] = []  # one, for all modules that are watched


def install(module: Any, captures: "Captures") -> None:
    _observers[:] = _observers or [_Observer(captures)]
    if module.__name__ == BACKEND:
        _observers[0].delegates.install()
    elif module.__name__ == CORE_ML:
        support = getattr(module, "_OperatorsSupportedForCoreMLBackend", None)
        if hasattr(support, "log_once"):
            wrap(support, "is_node_supported", _observers[0].judge_for_core_ml)
            wrap(support, "log_once", _observers[0].hear_core_ml)
    else:
        _watch_lowering(module, _observers[0])


def _watch_lowering(exir: Any, observer: _Observer) -> None:
    from executorch.exir.backend import backend_api, utils

    patch = partial(wrap, also_in="executorch")
    converts, partitions = partial(observer.step, False), partial(observer.step, True)
    patch(exir, "to_edge", converts)
    patch(exir.EdgeProgramManager, "transform", converts)
    patch(exir, "to_edge_transform_and_lower", partitions)
    patch(exir.EdgeProgramManager, "to_backend", partitions)
    patch(exir.EdgeProgramManager, "to_executorch", observer.plan)
    patch(backend_api, "to_backend", partitions)
    patch(utils.WhyNoPartition, "__call__", partial(observer.refuse, False))
    patch(utils.WhyNoPartitionReporter, "report_reject", partial(observer.refuse, True))


def _programs(given: Any) -> dict[str, Any]:
    """By method."""
    if isinstance(given, dict):
        return given
    if hasattr(given, "methods"):
        return {method: given.exported_program(method) for method in sorted(given.methods)}
    return {"forward": given} if hasattr(given, "graph_signature") else {}
