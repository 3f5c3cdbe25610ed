"""Captures a Relay module before and after partitioning. Standard library only, for Python 3.6 and later.

Each module that a pass returns is marked with its `_Descent`, so that a partitioned module leads back to the one that
the front end made. Passes are watched where Python calls them: the user's instruments are not touched.
"""

import json
import sys
import threading
from contextlib import ExitStack
from functools import partial

from ...capture.patching import arguments, wrap

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Any

    from ...capture.captures import Capture, Captures

SOURCE, PARTITIONED, TARGET, VERSION = "source.relay", "partitioned.relay", "target.json", "version"

_PARTITIONERS = ("PartitionGraph", "CollagePartition")
_FRONT_ENDS = ("tvm.relay.frontend", "tvm.driver.tvmc.frontends")
_MARK = "_opmap_descent"  # an attribute of a module: its descent, and its functions when it was last seen


class _Descent:
    """A line of modules, each made from the last. It keeps the first one's parts, since modules change in place."""

    def __init__(self, functions: "Any", types: "Any") -> None:
        self.functions, self.types = functions, types
        self.capture: Capture | None = None  # set from the partitioning pass on
        self.continued = False  # whether a partitioning pass has started from here


class _Nesting(threading.local):
    inside = False  # a pass or a build is running, and what it calls is its own business
    partitioned = False


class _Observer:
    def __init__(self, tvm: "Any", captures: "Captures") -> None:
        self.tvm, self.captures, self.nesting = tvm, captures, _Nesting()
        self.binding: tuple[Any, Any] | None = None  # the last function given its weights, before and after
        self.latest: tuple[_Descent, set[Any]] | None = None  # the last partitioned module, by its `_parts`

    def run_pass(self, call: "partial[Any]") -> "Any":
        descent = None
        with self.captures.guard():
            compiler_pass, module = (*call.args, *call.keywords.values())[:2]
            partitions = _partitions(compiler_pass)
            if self.nesting.inside:
                self.nesting.partitioned |= partitions
            elif not sys._getframe(2).f_globals.get("__name__", "").startswith(_FRONT_ENDS):
                self.nesting.partitioned = partitions
                descent = self._descent(module)
        result = self._partition(call, descent) if descent and partitions else self._alone(call)
        if descent:
            with self.captures.guard():
                self._follow(descent, result, self.nesting.partitioned)
        return result

    def _partition(self, call: "partial[Any]", descent: _Descent) -> "Any":
        """Run a Sequential so that, if a later pass of it fails, the partitioned module is not lost with it."""
        latest: list[Any] = []

        def keep(_: object, module: "Any", info: "Any") -> None:
            if info.name in (*_PARTITIONERS, "NameMangleExtFuncs"):
                latest[:] = [self.tvm.IRModule(module.functions, module.type_definitions)]

        with ExitStack() as stack:
            with self.captures.guard():
                context = self.tvm.transform.PassContext.current()
                # Instruments came with 0.8. They are replaced as a whole, which would restart any of the user's.
                if hasattr(context, "instruments") and not context.instruments:
                    instrument = self.tvm.instrument.pass_instrument(type("Keeper", (), {"run_after_pass": keep}))
                    context.override_instruments([instrument()])
                    stack.callback(context.override_instruments, [])
            try:
                return self._alone(call)
            except Exception as error:
                with self.captures.guard():
                    if latest:
                        self._follow(descent, latest[0], True)
                    else:
                        self.captures.new().fail(error)
                raise

    def bind(self, call: "partial[Any]") -> "Any":
        bound = call()
        self.binding = call.args[0], bound
        return bound

    def build(self, call: "partial[Any]") -> "Any":
        if not self.nesting.inside:
            with self.captures.guard():
                given = arguments(call)
                self._record_build(given["mod"], given.get("target"), given.get("target_host"))
        return self._alone(call)

    def _alone(self, call: "Callable[[], Any]") -> "Any":
        outer, self.nesting.inside = self.nesting.inside, True
        try:
            return call()
        finally:
            self.nesting.inside = outer

    def _descent(self, module: "Any") -> "_Descent | None":
        """Where a module came from, or else a descent that starts with it. None if it holds no Relay."""
        if not isinstance(module, self.tvm.IRModule):
            return None
        functions = module.functions
        if _MARK in vars(module):
            descent: _Descent = vars(module)[_MARK][0]
            # A script that has partitioned a module may go on to put another model into it.
            if descent.capture or not descent.continued or functions.same_as(vars(module)[_MARK][1]):
                vars(module)[_MARK] = descent, functions
                return descent
        if not any(isinstance(function, self.tvm.relay.Function) for _, function in functions.items()):
            return None
        # Python code that prunes regions copies the rest into a module of its own.
        if self.latest and _regions(functions) and self.latest[1] & _parts(functions):
            return self.latest[0]
        if self.binding:
            free, bound = self.binding
            if any(function.same_as(bound) for _, function in functions.items()):
                functions = {
                    name: free if function.same_as(bound) else function for name, function in functions.items()
                }
        return _Descent(functions, module.type_definitions)

    def _follow(self, descent: _Descent, module: "Any", partitions: bool) -> None:
        # A fork may partition with a pass of its own.
        partitions = partitions or bool(
            not descent.capture and _regions(module.functions) and not _regions(descent.functions)
        )
        if partitions:
            earlier, descent = descent, _Descent(descent.functions, descent.types)
            # One back end after another is one partitioning; two from the same module are two.
            descent.capture = earlier.capture if earlier.capture and not earlier.continued else self._start(descent)
            earlier.continued = True
        vars(module)[_MARK] = descent, module.functions
        if descent.capture and not descent.continued:
            self.latest = descent, _parts(module.functions)
            if all(isinstance(function, self.tvm.relay.Function) for _, function in module.functions.items()):
                descent.capture.add(PARTITIONED, module.astext(show_meta_data=False))
                descent.capture.save()

    def _start(self, descent: _Descent) -> "Capture":
        capture = self.captures.new()
        capture.add(VERSION, str(self.tvm.__version__))
        source = self.tvm.IRModule(descent.functions, descent.types)
        capture.add(SOURCE, source.astext(show_meta_data=False))
        # Costs need types. A context of our own hides the pass from the user's instruments.
        with self.captures.guard(), self.tvm.transform.PassContext():
            typed = self._alone(lambda: self.tvm.relay.transform.InferType()(source))
            capture.add(SOURCE, typed.astext(show_meta_data=False))
        return capture

    def _record_build(self, module: "Any", target: "Any", host: "Any") -> None:
        descent = self._descent(module)
        if descent:
            self._follow(descent, module, False)
            capture = vars(module)[_MARK][0].capture
            if capture:
                capture.add(TARGET, json.dumps(self._settings(target, host)))
                capture.save()

    def _settings(self, given: "Any", host: "Any") -> "dict[str, str]":
        """The build's settings. If one device runs what is not offloaded, also that `host` and its `launcher`."""
        make = self.tvm.target.Target
        given = given or make.current()
        if isinstance(given, self.tvm.ir.Map) or (isinstance(given, dict) and "kind" not in given):
            given = [target for _, target in given.items()]
        targets = [make(target) for target in (given if isinstance(given, (list, self.tvm.ir.Array)) else [given])]
        devices = [target for target in targets if not _is_external(target)]
        names = {
            "target": ",".join(map(_name, targets)),
            "opt-level": str(self.tvm.transform.PassContext.current().opt_level),
        }
        if len(devices) != 1:
            return names
        device, launcher = devices[0], make(host) if host else getattr(devices[0], "host", None)
        names["host"] = _name(device)
        names.update({key: str(device.attrs[key]) for key in ("mcpu", "mtriple", "arch") if key in device.attrs})
        if launcher is not None and not (_name(launcher) == _name(device) in ("llvm", "c")):
            names["launcher"] = _name(launcher)
        return names


def install(relay: "Any", captures: "Captures") -> None:
    tvm = sys.modules["tvm"]
    observer = _Observer(tvm, captures)
    wrap(tvm.transform.Pass, "__call__", observer.run_pass)
    for owner, method in ((relay.build_module.BuildModule, "build"), (relay.backend.vm.VMCompiler, "lower")):
        wrap(owner, method, observer.build)
        wrap(owner, "optimize", observer.build)
    wrap(relay._build_module, "BindParamsByName", observer.bind)


def _partitions(compiler_pass: "Any") -> bool:
    return compiler_pass.info.name in _PARTITIONERS or any(map(_partitions, getattr(compiler_pass, "passes", ())))


def _regions(functions: "Any") -> "list[tuple[Any, Any]]":
    return [(name, function) for name, function in functions.items() if function.attrs and "Compiler" in function.attrs]


def _parts(functions: "Any") -> "set[Any]":
    """The objects by which a copy of a partitioned module is recognised."""
    return {part for region in _regions(functions) for part in region}


def _is_external(target: "Any") -> bool:
    if not hasattr(target, "get_kind_attr"):  # before 0.9, which lists no back ends among the targets
        return False
    return any(target.get_kind_attr(name) for name in ("is_external_codegen", "RelayToTIR"))


def _name(target: "Any") -> str:
    return "hexagon" if str(target.attrs.get("mtriple", "")).startswith("hexagon") else str(target.kind.name)
