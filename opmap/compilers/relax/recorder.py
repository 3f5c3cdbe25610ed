"""Watches TVM's passes with a PassInstrument, and keeps each state that they leave a module in.

While passes run, a state is only a shallow copy of the module, whose parts TVM copies on write. It is read later.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from typing import Any

from .layers import Noted, watch_front_ends
from .record import FailedCheck, LayerName
from .refusals import Listener, watched
from .states import State

BETWEEN_PASSES = "(outside a pass)"
_ATOMIC = ("FuseTIR", "FoldConstant")  # the passes that these run are their own affair
_MOST_STATES = 200  # beyond these, a state lives only as long as one that descends from it

_recorders: list[Recorder] = []
_undo: list[tuple[Any, str, Any]] = []
_lock = threading.Lock()
_running = threading.local()  # `runs`: one for each recorder, while this thread is in a pass


def is_supported() -> bool:
    """Whether the imported TVM is recent enough to be followed."""
    import tvm

    return hasattr(getattr(tvm.transform.PassContext, "instruments", None), "set")


class Recorder:
    """Records between `start` and `stop`. `finished` is told of the module that each outermost pass leaves."""

    def __init__(self, finished: Callable[[State], None], all_threads: bool = False) -> None:
        self.finished = finished
        self.thread = None if all_threads else threading.get_ident()
        self.layers: Noted = []  # of the models that were imported while it recorded
        self._states: dict[frozenset[tuple[str, int]], State] = {}
        self._last: State | None = None
        self._hashes: dict[int, int] = {}

    def start(self) -> None:
        with _lock:
            if not _recorders:
                _patch()
            _recorders.append(self)

    def stop(self) -> None:
        with _lock:
            _recorders.remove(self)
            while _undo and not _recorders:
                setattr(*_undo.pop())

    def see(
        self, module: Any, made_by: str = BETWEEN_PASSES, among: list[State] | None = None, given: State | None = None
    ) -> State | None:
        """The module's state, or None if it has no Relax function.

        A new state descends from the most similar one `among` those named, or else from the one `given` to its pass.
        """
        functions, last = module.functions, self._last
        if last and functions.same_as(last.functions):
            return last
        if not any(type(function).__name__ == "Function" for function in functions.values()):
            return None
        key = frozenset([(str(name.name_hint), hash(function)) for name, function in functions.items()])
        state = self._states.get(key)
        if state is None:
            candidates = list(self._states.values() if among is None else dict.fromkeys(among))
            state = self._states[key] = State(module.clone(), made_by, candidates, given, self._hashes)
            if len(self._states) > _MOST_STATES:
                self._states.pop(next(iter(self._states)), None)
                self._hashes.clear()  # its keys are addresses, and some may now be reused
        self._last = state
        return state


class _Run:
    """One outermost pass with those that it runs, as one recorder sees it."""

    def __init__(self, recorder: Recorder) -> None:
        self.recorder = recorder
        self.last: State | None = None
        self.refusals: list[FailedCheck] = []
        self._frames: list[tuple[str, list[State]]] = []  # a running pass, and its states; none if it is ignored

    def before(self, module: Any, name: str) -> None:
        if not self._frames:
            state = self.recorder.see(module)
        else:
            outer, seen = self._frames[-1]
            state = self.recorder.see(module, outer, seen) if seen and outer not in _ATOMIC else None
        self._keep(state)
        self._frames.append((name, [state] if state else []))

    def after(self, module: Any, name: str) -> None:
        from tvm.target import Target

        while self._frames and self._frames[-1][0] != name:  # a pass failed, and the one around it went on
            self._frames.pop()
        seen = self._frames.pop()[1] if self._frames else []
        if seen and (state := self.recorder.see(module, name, seen, seen[0])):
            state.passed(name, Target.current(allow_none=True), seen[0], self.refusals)
            self._keep(state)
        self.refusals = []

    def _keep(self, state: State | None) -> None:
        if state:
            self.last = state
            if self._frames:
                self._frames[-1][1].append(state)


def _refused(refusal: FailedCheck) -> None:
    for run in getattr(_running, "runs", ()):
        run.refusals.append(refusal)


def _instrument(listener: Listener) -> Any:
    """Make a PassInstrument that shows each pass's modules to the runs of this thread."""
    import tvm

    def before(_: Any, module: Any, info: Any) -> None:
        for run in getattr(_running, "runs", ()):
            run.before(module, str(info.name))
        if info.name == "FuseOpsByPattern":
            listener.start()

    def after(_: Any, module: Any, info: Any) -> None:
        listener.stop()
        for run in getattr(_running, "runs", ()):
            run.after(module, str(info.name))

    methods = {"run_before_pass": before, "run_after_pass": after}
    return type("opmap", (tvm.instrument.PassInstrument,), methods)()


def _recording_call(call: Any, listener: Listener) -> Any:
    """Wrap `Pass.__call__` so that the instrument is in the current PassContext while a pass runs."""
    import tvm

    context_type, instrument = tvm.transform.PassContext, _instrument(listener)

    def run_pass(compiler_pass: Any, mod: Any) -> Any:
        context, outer, thread = context_type.current(), getattr(_running, "runs", []), threading.get_ident()
        runs = outer or [_Run(recorder) for recorder in _recorders if recorder.thread in (None, thread)]
        joins = runs and not any(instrument.same_as(other) for other in context.instruments)
        if joins:
            # Not `override_instruments`, which makes the user's instruments leave the context and enter it again.
            context_type.instruments.set(context, [*context.instruments, instrument])
        _running.runs = runs
        try:
            return call(compiler_pass, mod)
        finally:
            listener.stop()
            _running.runs = outer
            if joins:
                context_type.instruments.set(context, [i for i in context.instruments if not instrument.same_as(i)])
            for run in () if outer else runs:
                if run.last:
                    run.recorder.finished(run.last)

    return run_pass


def _patch() -> None:
    """Every pass that Python starts goes through `Pass.__call__`, under whichever PassContext the user has opened."""
    import tvm
    from tvm.relax.transform import _ffi_api

    call, fuse = tvm.transform.Pass.__call__, _ffi_api.FuseOpsByPattern
    listener = Listener(_refused, call.__code__)

    def fuse_by_pattern(patterns: list[Any], *options: Any) -> Any:
        return fuse([watched(pattern, _refused) for pattern in patterns], *options)

    def imported(layer: LayerName, result: Any) -> None:
        for recorder in _recorders:
            recorder.layers.append((layer, result))

    watch_front_ends(imported, _undo)
    _undo.extend([(tvm.transform.Pass, "__call__", call), (_ffi_api, "FuseOpsByPattern", fuse)])
    tvm.transform.Pass.__call__, _ffi_api.FuseOpsByPattern = _recording_call(call, listener), fuse_by_pattern
