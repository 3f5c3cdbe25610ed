"""Captures a run of Vela: both models, its options and its records. Standard library only.

The database is taken from memory, so Vela prints and writes just what it would have without the hook.
"""

from __future__ import annotations

import json
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, redirect_stdout
from functools import partial
from pathlib import Path
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from ...capture.patching import ProcessLock, arguments, replaced, wrap
from ...capture.streams import STDOUT, copied_output
from .memory_hook import MemoryPlan

if TYPE_CHECKING:
    from ...capture.captures import Capture, Captures

SOURCE, PARTITIONED, RUN, LOG, SUMMARY = "source.tflite", "partitioned.tflite", "run.json", "log", "summary.csv"
_STEM = "vela"  # from which Vela's writers make the next two
DATABASE, LAYERS = f"{_STEM}_debug.xml", f"{_STEM}_per-layer.csv"
_TABLES = ("source", "optimised", "queue", "cmdstream", "group", "perf", "perf_debug")  # that are read
# The lines that start Regor's tables of allocations, and end them.
_ALLOCATION = ("#" * 80, "Allocation, memory ", "Tensor Allocation for ", "Start Time - End Time", "Allocation Peak ")
# How the names of the options begin that do not change what Vela builds, or that are recorded apart.
_NO_SETTINGS = ("network", "accelerator_config", "output_", "verbose_", "show_", "enable_debug", "timing", "recursion")

# Watching a run replaces things that the whole process shares, such as standard output, so threads take turns.
_turn = ProcessLock()


def install(vela: Any, captures: Captures) -> None:
    """Wrap the entry point of each of Vela's cores; Vela 3 has only the first."""
    for name, observe in (("process", _python_core), ("process_regor", _regor_core)):
        if hasattr(vela, name):
            wrap(vela, name, partial(_run, observe, vela, captures))


def _run(observe: Callable[..., Any], vela: Any, captures: Captures, process: partial[Any]) -> Any:
    with _turn.held(), ExitStack() as stack:
        with captures.guard():
            call = arguments(process)
            if _is_tflite(model := Path(call["input_name"])):  # ExecuTorch calls Vela too, on TOSA
                capture = captures.new(str(call["input_name"]))
                capture.add(RUN, _describe(vela, call, sys._getframe(2).f_locals))
                capture.add(SOURCE, model)
                stack.enter_context(_saved(call, capture, captures))
                stack.enter_context(observe(vela, call, capture, captures))
        return process()


@contextmanager
def _saved(call: dict[str, Any], capture: Capture, captures: Captures) -> Iterator[None]:
    """Around one core, which leaves its records in scratch files."""
    records = {name: captures.scratch(name) for name in (DATABASE, LAYERS, LOG)}
    for earlier in filter(Path.exists, records.values()):
        earlier.unlink()
    with capture.attempt():
        yield
    with captures.guard():
        capture.add(SUMMARY, _result(call, f"summary_{call['arch'].system_config}.csv"))
        if capture.save():
            for name, path in records.items():
                capture.attach(name, path)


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
    return json.dumps({"version": vela.__version__, "target": target, "options": options})


def _result(call: dict[str, Any], ending: str) -> Path:
    folder = call.get("output_dir") or call["compiler_options"].output_dir
    return Path(folder, f"{Path(call['input_name']).stem}_{ending}")


@contextmanager
def _python_core(vela: Any, call: dict[str, Any], capture: Capture, captures: Captures) -> Iterator[None]:
    log, database = _Recorder(sys.stdout), vela.DebugDatabase
    # The database keeps the rows of the process's earlier models.
    earlier = {name: len(getattr(database, name)) for name in ("_sourceTable", "_optimisedTable", "_queueTable")}
    earlier_streams = len(database._streamUID)
    driver, plan = vela.compiler_driver, MemoryPlan(database)
    with _layers_saved(driver.npu_performance, log, captures), plan.recording(driver, captures), redirect_stdout(log):
        yield
    with captures.guard():
        if call.get("output_format", "tflite") == "tflite":
            captures.scratch(LOG).write_bytes("".join(log.written).encode(errors="replace"))
            capture.add(PARTITIONED, _result(call, "vela.tflite"))
            tables = {name: getattr(database, name)[rows:] for name, rows in earlier.items()}
            streams = [[stream, 0] for stream in range(earlier_streams, len(database._streamUID))]
            with replaced(database, **tables, _streamTable=streams):
                database.write(str(captures.scratch(DATABASE)), SOURCE, PARTITIONED)
            plan.add_to(captures.scratch(DATABASE))


def _layers_saved(performance: Any, log: _Recorder, captures: Captures) -> AbstractContextManager[None]:
    """The Python core gives an operator's cycles only in the table of --verbose-performance."""
    if not hasattr(performance, "print_performance"):  # early releases of Vela 3 have no such table
        return nullcontext()
    estimate, tabulate = performance.calc_new_performance_for_network, performance.print_performance

    def estimate_and_save(*positional: Any, **named: Any) -> Any:
        if named or len(positional) != 5:  # the scheduler's, on a draft
            return estimate(*positional, **named)
        *network, verbose, stem = positional

        def save(*figures: Any) -> None:
            if verbose:
                tabulate(*figures)
            with captures.guard(), replaced(log, is_muted=True):
                tabulate(*figures[:-1], str(captures.scratch(_STEM)))

        with replaced(performance, print_performance=save):
            return estimate(*network, True, stem)

    return replaced(performance, calc_new_performance_for_network=estimate_and_save)


@contextmanager
def _regor_core(vela: Any, call: dict[str, Any], capture: Capture, captures: Captures) -> Iterator[None]:
    plain = vela.regor.compile

    def compile_with_database(*positional: Any, options: str, **named: Any) -> Any:
        # The database of Vela 4 has no allocations, and that of Vela 5 does not tell the subgraphs' apart.
        hidden = () if "verbose_allocation=true" in options else _ALLOCATION
        with ExitStack() as stack:
            with captures.guard():
                stack.enter_context(copied_output(STDOUT, captures.scratch(LOG), hidden, last=_ALLOCATION[-1]))
                if hidden:
                    options = options.replace("[scheduler]\n", "[scheduler]\nverbose_allocation=true\n", 1)
            options = options.replace("[compiler]\n", "[compiler]\nenable_db=true\n", 1)
            compiled = plain(*positional, options=options, **named)
        with captures.guard():
            if isinstance(compiled, vela.regor.CompiledTFLiteModel):
                capture.add(PARTITIONED, compiled.model)
                tables = {name: table for name, table in compiled.opt_database.tables.items() if name in _TABLES}
                vela.stats_writer.write_regor_db(SimpleNamespace(tables=tables), str(captures.scratch(_STEM)))
        return compiled

    with replaced(vela.regor, compile=compile_with_database):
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
