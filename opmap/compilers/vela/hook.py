"""Captures a run of Vela: both models, its options and its records. Standard library only.

The database is taken from memory, so Vela prints and writes just what it would have without the hook.
"""

from __future__ import annotations

import inspect
import json
import os
import subprocess
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, redirect_stdout, suppress
from functools import wraps
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from opmap.capture.startup.sitecustomize import Captures

SOURCE, PARTITIONED, RUN, LOG, SUMMARY = "source.tflite", "partitioned.tflite", "run.json", "log", "summary.csv"
_STEM = "vela"  # from which Vela's writers make the next two
DATABASE, LAYERS = f"{_STEM}_debug.xml", f"{_STEM}_per-layer.csv"
_TABLES = ("source", "optimised", "queue", "cmdstream", "group", "perf")  # the others can be fifty times as large
# How the names of the options begin that do not change what Vela builds, or that are recorded apart.
_NO_SETTINGS = ("network", "accelerator_config", "output_", "verbose_", "show_", "enable_debug", "timing", "recursion")
_SECONDS_TO_COPY = 5

_TEE = """
import os, signal, sys
signal.signal(signal.SIGINT, signal.SIG_IGN)
for chunk in iter(lambda: os.read(0, 65536), b""):
    for stream in (sys.stderr.buffer, sys.stdout.buffer):
        stream.write(chunk)
        stream.flush()
"""


def install(vela: Any, captures: Captures) -> None:
    """Wrap the entry point of each of Vela's cores; Vela 3 has only the first."""
    # Watching a run replaces things that the whole process shares, such as standard output, so threads take turns.
    turn = SimpleNamespace(lock=threading.RLock())
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=lambda: setattr(turn, "lock", threading.RLock()))
    for name, observe in (("process", _python_core), ("process_regor", _regor_core)):
        if hasattr(vela, name):
            setattr(vela, name, _wrap(getattr(vela, name), observe, vela, captures, turn))


def _wrap(process: Callable[..., Any], observe: Callable[..., Any], vela: Any, captures: Captures, turn: Any) -> Any:
    @wraps(process)
    def observed(*positional: Any, **named: Any) -> Any:
        with turn.lock, ExitStack() as stack:
            with captures.guard():
                call = inspect.signature(process).bind(*positional, **named).arguments
                if _is_tflite(model := Path(call["input_name"])):  # ExecuTorch calls Vela too, on TOSA
                    folder = captures.new()
                    captures.write(folder / RUN, _describe(vela, call, sys._getframe(1).f_locals))
                    captures.keep(model, folder / SOURCE)
                    stack.enter_context(observe(vela, call, folder, captures))
            return process(*positional, **named)

    return observed


def _is_tflite(model: Path) -> bool:
    if not model.is_file():
        return False
    with model.open("rb") as stream:
        return stream.read(8)[4:] == b"TFL3"


def _describe(vela: Any, call: dict[str, Any], caller: Any) -> str:
    """`caller` has the variables of Vela's `main`, which passes on only some of the options that it parsed."""
    options, parser = {}, caller.get("parser")
    for name, value in vars(caller["args"]).items() if hasattr(parser, "get_default") and "args" in caller else ():
        if value not in (parser.get_default(name), "") and not name.startswith(_NO_SETTINGS):
            words = [Path(str(item)).name for item in value] if isinstance(value, list) else [str(value)]
            options[name.replace("_", "-")] = "true" if value is True else ",".join(words)
    target = call["arch"].accelerator_config.value
    return json.dumps(
        {"model": str(call["input_name"]), "version": vela.__version__, "target": target, "options": options}
    )


def _result(call: dict[str, Any], ending: str) -> Path:
    folder = call.get("output_dir") or call["compiler_options"].output_dir
    return Path(folder, f"{Path(call['input_name']).stem}_{ending}")


def _save_summary(call: dict[str, Any], folder: Path, captures: Captures) -> None:
    with captures.guard():
        captures.write(folder / SUMMARY, _result(call, f"summary_{call['arch'].system_config}.csv").read_bytes())


@contextmanager
def _python_core(vela: Any, call: dict[str, Any], folder: Path, captures: Captures) -> Iterator[None]:
    log, database = _Recorder(sys.stdout), vela.DebugDatabase
    # The database keeps the rows of the process's earlier models.
    earlier = {name: len(getattr(database, name)) for name in ("_sourceTable", "_optimisedTable", "_queueTable")}
    earlier_streams = len(database._streamUID)
    with _layers_saved(vela.compiler_driver.npu_performance, log, folder, captures), redirect_stdout(log):
        yield
    _save_summary(call, folder, captures)
    with captures.guard():
        if call.get("output_format", "tflite") == "tflite":
            captures.write(folder / LOG, "".join(log.written))
            captures.write(folder / PARTITIONED, _result(call, "vela.tflite").read_bytes())
            tables = {name: getattr(database, name)[rows:] for name, rows in earlier.items()}
            streams = [[stream, 0] for stream in range(earlier_streams, len(database._streamUID))]
            with _replaced(database, **tables, _streamTable=streams):
                database.write(str(folder / DATABASE), SOURCE, PARTITIONED)


def _layers_saved(performance: Any, log: _Recorder, folder: Path, captures: Captures) -> AbstractContextManager[None]:
    """The Python core gives an operator's cycles only in the table of --verbose-performance."""
    if not hasattr(performance, "print_performance"):  # early releases of Vela 3 have no such table
        return nullcontext()
    estimate, tabulate = performance.calc_new_performance_for_network, performance.print_performance

    def estimate_and_save(*arguments: Any, **named: Any) -> Any:
        if named or len(arguments) != 5:  # the scheduler's, on a draft
            return estimate(*arguments, **named)
        *network, verbose, stem = arguments

        def save(*figures: Any) -> None:
            if verbose:
                tabulate(*figures)
            with captures.guard(), _replaced(log, is_muted=True):
                tabulate(*figures[:-1], str(folder / _STEM))

        with _replaced(performance, print_performance=save):
            return estimate(*network, True, stem)

    return _replaced(performance, calc_new_performance_for_network=estimate_and_save)


@contextmanager
def _regor_core(vela: Any, call: dict[str, Any], folder: Path, captures: Captures) -> Iterator[None]:
    plain = vela.regor.compile

    def compile_with_database(*positional: Any, options: str, **named: Any) -> Any:
        with ExitStack() as stack:
            with captures.guard():
                stack.enter_context(_native_output_copied(folder / LOG))
            options = options.replace("[compiler]\n", "[compiler]\nenable_db=true\n", 1)
            compiled = plain(*positional, options=options, **named)
        with captures.guard():
            if isinstance(compiled, vela.regor.CompiledTFLiteModel):
                captures.write(folder / PARTITIONED, compiled.model)
                tables = {name: table for name, table in compiled.opt_database.tables.items() if name in _TABLES}
                vela.stats_writer.write_regor_db(SimpleNamespace(tables=tables), str(folder / _STEM))
        return compiled

    with _replaced(vela.regor, compile=compile_with_database):
        yield
    _save_summary(call, folder, captures)


@contextmanager
def _replaced(owner: Any, **attributes: Any) -> Iterator[None]:
    with ExitStack() as stack:
        for name, value in attributes.items():
            stack.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)
        yield


class _Recorder:
    """A stream that remembers, or mutes, what the thread that made it writes."""

    def __init__(self, stream: Any) -> None:
        self._stream, self._thread, self.is_muted = stream, threading.get_ident(), False
        self.written: list[str] = []

    def write(self, text: str) -> Any:
        if threading.get_ident() == self._thread:
            if self.is_muted:
                return len(text)
            self.written.append(text)
        return self._stream.write(text) if self._stream else len(text)

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def _native_output_copied(log: Path) -> Iterator[None]:
    """A process does the copying, because native code holds the interpreter's lock, and may crash."""
    with log.open("wb") as copy:
        tee = subprocess.Popen([sys.executable, "-ISc", _TEE], stdin=subprocess.PIPE, stderr=copy)
    assert tee.stdin
    standard_output = os.dup(1)
    os.dup2(tee.stdin.fileno(), 1)
    try:
        yield
    finally:
        os.dup2(standard_output, 1)
        os.close(standard_output)
        tee.stdin.close()
        with suppress(subprocess.TimeoutExpired):  # a child that another thread started meanwhile keeps the pipe open
            tee.wait(_SECONDS_TO_COPY)
