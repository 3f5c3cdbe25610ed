"""Captures a build by RKNN-Toolkit2: the model, its options and the verbose log. Standard library only.

`RKNN(verbose=True)` would print more, and write its intermediate graphs into the working directory. So the hook leaves
that switch alone. It listens to the Python half's logger, raises the native half's level, and hides the extra lines.
"""

import atexit
import ctypes
import json
import logging
import os
import re
import sys
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

from ...capture.onnx_weights import find_weights
from ...capture.patching import ProcessLock, arguments, replaced, unwatched, wrap
from ...capture.streams import STDOUT, copied_output

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable, Iterator
    from typing import Any

    from ...capture.captures import Captures

SOURCE, SETTINGS, LOG = "source.onnx", "settings.json", "log"

_BUILDS = ("build", "build_dynshape")  # the entries to the native half
_LEVEL = "RKNN_LOG_LEVEL"  # overrules the level that the Python half asks for
_HEADERS = ("W RKNN: ", "I RKNN: ", "D RKNN: ")  # of the lines that levels 1, 2 and 3 add
_BUFFERED = "No lowering found for: "  # the one message in a C stream of its own, which a pipe gets only at exit
_NO_SETTINGS = (
    "self",
    "model",
    "export_path",
    "dataset",
    "input_initial_val",
    "custom_string",
    "compiler_control_file",
)

# Watching a build replaces things that the whole process shares, such as standard output, so threads take turns.
_turn = ProcessLock()
_held: "list[bytes]" = []  # the `_BUFFERED` messages, until the toolkit would have printed them


class _Conversion:
    """What one `RKNN` object has been told."""

    def __init__(self) -> None:
        self.model: str | None = None
        self.settings: dict[str, str] = {}
        self.rewrites = b""  # the log of the first step of a hybrid quantisation


def install(api: "Any", captures: "Captures") -> None:
    conversions: WeakKeyDictionary[Any, _Conversion] = WeakKeyDictionary()
    prepared: dict[str, _Conversion] = {}  # by the stem of the files that the first step of a hybrid quantisation wrote

    def conversion_of(call: "partial[Any]") -> _Conversion:
        conversion = conversions.setdefault(call.args[0], _Conversion())
        with captures.guard():
            conversion.settings.update(changed_settings(call))
        return conversion

    def configure(call: "partial[Any]") -> "Any":
        conversion_of(call)
        return call()

    def load(call: "partial[Any]") -> "Any":
        conversion = conversion_of(call)
        with captures.guard():
            conversion.model = os.fspath(arguments(call)["model"])
        return call()

    def prepare(call: "partial[Any]") -> "Any":
        conversion, log = conversion_of(call), captures.scratch(LOG)
        with logged(log):
            status = call()
        with captures.guard():
            conversion.rewrites = log.read_bytes()
            prepared[Path(conversion.model or "").stem] = conversion
        return status

    def finish(call: "partial[Any]") -> "Any":
        conversion = _Conversion()
        with captures.guard():
            conversion = prepared.get(Path(arguments(call)["model_input"]).stem, conversion)
        return _build(call, conversion, captures, conversion.rewrites)

    wrap(api.RKNN, "config", configure)
    wrap(api.RKNN, "load_onnx", load)
    wrap(api.RKNN, "build", lambda call: _build(call, conversion_of(call), captures))
    wrap(api.RKNN, "hybrid_quantization_step1", prepare)
    wrap(api.RKNN, "hybrid_quantization_step2", finish)


def _build(call: "partial[Any]", conversion: _Conversion, captures: "Captures", earlier: bytes = b"") -> "Any":
    capture, log = captures.new(conversion.model), captures.scratch(LOG)
    with ExitStack() as stack:
        with captures.guard():
            version = call.args[0].rknn_base.toolkit_version
            capture.add(SETTINGS, json.dumps({"version": version, "settings": conversion.settings}))
            if conversion.model:
                capture.add(SOURCE, Path(conversion.model), find_weights)
            stack.enter_context(logged(log))
        with capture.attempt():
            status = call()
    with captures.guard():
        if status:
            capture.fail(RuntimeError(f"the toolkit returned {status}"))
        else:
            capture.save()
            capture.attach(LOG, earlier + log.read_bytes())
    return status


def changed_settings(call: "partial[Any]") -> "dict[str, str]":
    """The arguments of a call to the toolkit that shape the build and are not at their defaults, as text."""
    import inspect

    given, defaults = arguments(call), inspect.signature(call.func).parameters
    given.update(given.pop("kwargs", {}))
    changed = {
        name: str(value)
        for name, value in given.items()
        if name not in _NO_SETTINGS and (name not in defaults or repr(value) != repr(defaults[name].default))
    }
    if "do_quantization" in given:  # the toolkit's default is not opmap's, so it is always stated
        changed["do_quantization"] = str(bool(given["do_quantization"]))
    return changed


@contextmanager
def logged(path: Path) -> "Iterator[None]":
    """Write the verbose log of the builds in this block to a file. The toolkit prints what it otherwise would."""
    compiler, logger = sys.modules["rknn.api.rknn_compiler"].RKNNCompiler, logging.getLogger("rknnLogger")
    with _turn.held(), path.open("w", encoding="utf-8", errors="replace") as log:
        handler = logging.StreamHandler(log)
        logger.addHandler(handler)
        builds = {name: staticmethod(partial(_build_natively, getattr(compiler, name), log)) for name in _BUILDS}
        try:
            with replaced(compiler, **builds), unwatched():  # the toolkit folds constants with ONNX Runtime
                yield
        finally:
            logger.removeHandler(handler)


def _build_natively(build: "Callable[..., int]", log: "Any", *given: "Any") -> int:
    config = next(argument for argument in given if hasattr(argument, "verbose_level"))
    copy, asked = Path(f"{log.name}.native"), os.environ.get(_LEVEL)
    level = int(asked) if asked and asked.isdigit() else config.verbose_level
    verbose = max(level, len(_HEADERS))
    with ExitStack() as stack:
        if asked:
            stack.callback(os.environ.__setitem__, _LEVEL, asked)
            os.environ[_LEVEL] = str(verbose)
        stack.enter_context(replaced(config, verbose_level=verbose))
        stack.enter_context(copied_output(STDOUT, copy, (*_HEADERS[level:], _BUFFERED)))
        stack.callback(ctypes.CDLL(None).fflush, None)
        status = build(*given)
    text = copy.read_bytes()
    log.write(text.decode(errors="replace"))
    _held.extend(re.findall(f"{_BUFFERED}.*\n".encode(), text))
    if os.isatty(STDOUT):
        _print_held()
    return status


@atexit.register
def _print_held() -> None:
    with suppress(OSError, ValueError):  # the script may have closed its output
        while _held:
            sys.stdout.flush()
            os.write(STDOUT, _held.pop(0))
