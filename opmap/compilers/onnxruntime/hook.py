"""Captures each InferenceSession and ModelCompiler: its model, its nodes' providers, QNN's reasons, and any profile.

Standard library only. The application's own session is observed wherever ONNX Runtime allows it. A twin is built only
for what it does not: placements before release 1.24, reasons that are only logged, and a profile's optimised graph.

That is: on WebGPU, on CUDA or Core ML if they leave nodes, before 1.24 on any provider besides the CPU's, and when a
session is profiled on the CPU alone.
"""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from ...capture import protocol
from ...capture.onnx_weights import find_weights
from ...capture.patching import arguments, replaced, wrap
from ...capture.streams import STDERR, copied_output
from .observing import qnn
from .observing.logs import ALL_ENTRIES, FATAL, VERBOSE
from .observing.options import Additions, History, entry
from .observing.profiling import PROFILE, Profiles

if TYPE_CHECKING:
    from ...capture.captures import Capture, Captures

MODEL, SESSION, OPTIONS = "model.onnx", "session.json", "options"  # the files that tell one build from another
SAVED, LOG, TRACE, PROFILE_PATH = "saved.onnx", "log", "trace.json", "profile-path"  # attachments
CPU, WEBGPU = "CPUExecutionProvider", "WebGpuExecutionProvider"
# Their reasons are only in a verbose log. Beside another provider, such as TensorRT, a twin could take minutes.
_LOG_REASONS = {"CUDAExecutionProvider", "CoreMLExecutionProvider"}
RECORD = "session.record_ep_graph_assignment_info"
EXTERNAL_WEIGHTS = "session.optimized_model_external_initializers_file_name"
_SAVES_REGIONS = "ep.context_enable"


def assignment(session: Any) -> list[dict[str, Any]]:
    return [
        {"ep_name": part.ep_name, "nodes": [{"name": node.name, "op_type": node.op_type} for node in part.get_nodes()]}
        for part in session.get_provider_graph_assignment_info()
    ]


def needs_reasons(providers: list[str], record: list[dict[str, Any]]) -> bool:
    """Whether only the log can tell why some nodes were left on the CPU."""
    return set(providers) - {CPU} <= _LOG_REASONS and any(part["ep_name"] == CPU for part in record)


def install(ort: Any, captures: Captures) -> None:
    watcher = _Watcher(ort, captures)
    wrap(ort.InferenceSession, "_create_inference_session", watcher.create_session)
    wrap(ort.InferenceSession, "end_profiling", watcher.end_profiling)
    wrap(ort, "set_default_logger_severity", watcher.note_severity)
    if hasattr(ort, "register_execution_provider_library"):
        wrap(ort, "register_execution_provider_library", watcher.register)
    if hasattr(ort, "ModelCompiler"):
        wrap(ort.ModelCompiler, "__init__", watcher.create_compiler)
        for name in ("compile_to_file", "compile_to_bytes", "compile_to_stream"):
            if hasattr(ort.ModelCompiler, name):
                wrap(ort.ModelCompiler, name, watcher.compile)


class _Watcher:
    def __init__(self, ort: Any, captures: Captures) -> None:
        self.ort, self.captures = ort, captures
        self.history, self.additions = History(ort.SessionOptions), Additions(ort.SessionOptions)
        self.logger = qnn.DefaultLogger(ort.set_default_logger_severity)
        self.profiles = Profiles(ort.InferenceSession, captures) if os.environ.get(protocol.PROFILE) == "1" else None
        self.numbers = count()
        self.has_only_cpu = set(ort.get_available_providers()) <= {CPU, "AzureExecutionProvider"}  # built in
        self._self_profiled: WeakKeyDictionary[Any, Capture] = WeakKeyDictionary()
        self._compilers: WeakKeyDictionary[Any, _Compilation] = WeakKeyDictionary()

    def note_severity(self, call: partial[Any]) -> None:
        call()
        (self.logger.severity,) = (*call.args, *call.keywords.values())

    def register(self, call: partial[Any]) -> None:
        with ExitStack() as stack:
            with self.captures.guard():
                if "qnn" in f"{call.args}{call.keywords}".lower():
                    stack.enter_context(self.logger.verbose(self.captures.scratch(LOG), is_brief=True))
            call()

    def create_session(self, call: partial[Any]) -> None:
        session = call.args[0]
        given, load = session._sess_options, None
        with ExitStack() as stack:
            with self.captures.guard():
                if self.profiles:
                    self.profiles.end(session)  # `set_providers` builds it anew
                session._sess_options = given or self.ort.SessionOptions()
                stack.enter_context(self.additions.lock(session._sess_options))
                load = _Load(self, call)
            try:
                with load.building() if load else nullcontext():
                    call()
            except BaseException:
                session._sess_options = given
                raise
            if load:
                with self.captures.guard():
                    load.save()
                    if load.profile and not load.owns_profile:
                        self._self_profiled[session] = load.capture

    def end_profiling(self, call: partial[Any]) -> Any:
        session = call.args[0]
        if self.profiles and session in self.profiles:  # the application has none to end
            return ""
        path = call()
        if path and session in self._self_profiled:
            with self.captures.guard():
                self._self_profiled[session].attach(PROFILE, Path(path))
        return path

    def create_compiler(self, call: partial[Any]) -> None:
        """A ModelCompiler copies its options here, and reads its model later."""
        with ExitStack() as stack:
            with self.captures.guard():
                compilation = self._compilers[call.args[0]] = _Compilation(self, arguments(call))
                stack.enter_context(compilation.configuring())
            call()

    def compile(self, call: partial[Any]) -> Any:
        compilation = self._compilers.get(call.args[0])
        return compilation.run(call) if compilation else call()


class _Build:
    """What a session and a compilation have in common: a model, options, and perhaps QNN."""

    def __init__(self, watcher: _Watcher, model: str | bytes, options: Any) -> None:
        self.watcher, self.captures, self.model, self.options = watcher, watcher.captures, model, options
        self.path = model if isinstance(model, str) else None
        self.uses_qnn = False
        self._trace: bytes | None = None

    def start_capture(self) -> Capture:
        """Before the build, which may write over its own model."""
        capture = self.captures.new(self.path)
        capture.add(MODEL, Path(self.model) if isinstance(self.model, str) else self.model, find_weights)
        return capture

    def may_choose_qnn(self) -> bool:
        """Whether the options' devices, or their policy for choosing some, can lead to QNN."""
        if not (hasattr(self.options, "has_providers") and self.options.has_providers()):
            return False
        return any(device.ep_name == qnn.QNN for device in self.watcher.ort.get_ep_devices())

    def ask_for_trace(self) -> None:
        folder = self.captures.scratch("qnn")
        folder.mkdir(exist_ok=True)
        self.watcher.additions.add(self.options, {qnn.ENABLE_TRACE: "1", qnn.TRACE_FOLDER: str(folder)})

    @contextmanager
    def qnn_reasons(self) -> Iterator[None]:
        """Take QNN's log and trace. Threads take turns here, so neither can be another build's."""
        with self.watcher.logger.verbose(self.captures.scratch(LOG)):
            try:
                yield
            finally:
                with self.captures.guard():
                    trace = Path(entry(self.options, qnn.TRACE_FOLDER) or "", qnn.TRACE)
                    if entry(self.options, qnn.ENABLE_TRACE) == "1" and trace.is_file():
                        self._trace = trace.read_bytes()
                        if self.watcher.additions.has(self.options, qnn.TRACE_FOLDER):
                            trace.unlink()  # or QNN would warn in the next build

    def save_facts(self, capture: Capture, settings: dict[str, Any], history: str, **facts: Any) -> bool:
        """Save the capture, and return whether this build is the first of its kind."""
        texts = {name: {key: str(value) for key, value in own.items()} for name, own in settings.items()}
        capture.add(SESSION, json.dumps({"version": self.watcher.ort.__version__, "settings": texts, **facts}))
        capture.add(OPTIONS, history)
        is_first = capture.save()
        if is_first and self.uses_qnn:
            capture.attach(LOG, self.captures.scratch(LOG))
            if self._trace:
                capture.attach(TRACE, self._trace)
        return is_first

    def compiled_paths(self) -> list[Path]:
        """Where the model with its EPContext nodes may be saved. The default name changed in release 1.21."""
        named = entry(self.options, "ep.context_file_path")
        if named:
            return [Path(named)]
        return [Path(f"{stem}_ctx.onnx") for stem in (Path(self.path).with_suffix(""), self.path)] if self.path else []


class _Load(_Build):
    """One session, from before it is built."""

    def __init__(self, watcher: _Watcher, call: partial[Any]) -> None:
        self.call, (self.session, providers, settings, *_) = call, call.args
        super().__init__(watcher, self.session._model_path or self.session._model_bytes, self.session._sess_options)
        pairs = [each if isinstance(each, tuple) else (each, {}) for each in providers or ()]
        self.asked = {name: {**own, **(settings[at] if settings else {})} for at, (name, own) in enumerate(pairs)}
        self.by_device = not self.asked and hasattr(self.options, "has_providers") and self.options.has_providers()
        self.uses_qnn = qnn.QNN in self.asked or (self.by_device and self.may_choose_qnn())
        self.owns_profile = bool(watcher.profiles) and not self.options.enable_profiling
        self.profile: Path | None = None
        self.saves_regions = entry(self.options, _SAVES_REGIONS) == "1"
        self.earlier_files = _modified(self.compiled_paths()) if self.saves_regions else set()
        self.capture = self.start_capture()

    @contextmanager
    def building(self) -> Iterator[None]:
        watcher, options, earlier = self.watcher, self.options, set()
        with self.capture.attempt(), ExitStack() as stack:
            with self.captures.guard():
                is_for_cpu = list(self.asked) == [CPU] if self.asked or self.by_device else watcher.has_only_cpu
                if hasattr(self.session, "get_provider_graph_assignment_info") and not is_for_cpu:
                    watcher.additions.add(options, {RECORD: "1"})
                if self.uses_qnn:
                    self.ask_for_trace()
                    stack.enter_context(self.qnn_reasons())
                    stack.enter_context(watcher.logger.not_inherited_by(options))
                if self.owns_profile:
                    prefix = str(self.captures.scratch(f"profile{next(watcher.numbers)}"))
                    stack.enter_context(replaced(options, enable_profiling=True, profile_file_prefix=prefix))
                earlier = self._profiles()
            yield
            with self.captures.guard():
                self.profile = min(self._profiles() - earlier, default=None)

    def _profiles(self) -> set[Path]:
        """A session opens its profile at once, under its prefix and the time."""
        if not self.options.enable_profiling:
            return set()
        prefix = Path(f"{self.options.profile_file_prefix}_").absolute()
        beside = prefix.parent.iterdir() if prefix.parent.is_dir() else ()
        return {path for path in beside if path.name.startswith(prefix.name)}

    def save(self) -> None:
        session, options, capture, watcher = self.session, self.options, self.capture, self.watcher
        watcher.additions.hide_in(session, options)
        is_on_host = session.get_providers() == [CPU]
        # Only WebGPU's log has its reasons, and before release 1.31 the record lacks its nodes.
        needs_log = WEBGPU in session.get_providers()
        can_record = not (is_on_host or needs_log) and hasattr(session, "get_provider_graph_assignment_info")
        record = assignment(session) if can_record and entry(session._sess_options, RECORD) == "1" else None
        disabled_optimisers = [sorted(names or ()) for names in self.call.args[3:]]
        is_first = self.save_facts(
            capture,
            session.get_provider_options() if self.by_device else self.asked,
            f"{watcher.history.text(options)} {disabled_optimisers} {bool(options.optimized_model_filepath)}",
            providers=session.get_providers(),
            optimisation=options.graph_optimization_level.name,
            shapes={each.name: each.shape for each in session.get_inputs()},
            assignment=record,
            profiled_by=self.profile and f"{'opmap' if self.owns_profile else 'application'} in {os.getpid()}",
        )
        if self.profile and self.owns_profile and watcher.profiles:
            watcher.profiles.start(session, self.profile, capture)
        elif self.profile:
            capture.attach(PROFILE_PATH, os.fsencode(self.profile))
        if is_first and is_on_host:
            self._attach_optimised()
        elif is_first:
            for path, _ in _modified(self.compiled_paths()) - self.earlier_files if self.saves_regions else ():
                capture.attach(SAVED, path, find_weights)
            if record is None or needs_reasons(session.get_providers(), record):
                self._attach_placements()

    def _attach_optimised(self) -> None:
        """Saving makes a session slower to build and adds to its log, so the application's own is not asked to."""
        if self.options.optimized_model_filepath:
            self.capture.attach(SAVED, Path(self.options.optimized_model_filepath), find_weights)
        elif self.profile:
            copy = self.session._sess.session_options
            saved, weights = self.captures.scratch(SAVED), self.captures.scratch("weights")
            if entry(copy, EXTERNAL_WEIGHTS) is None:
                copy.add_session_config_entry(EXTERNAL_WEIGHTS, weights.name)
            quiet = {"enable_profiling": False, "log_severity_level": FATAL}
            # The copy lacks the application's custom operators. Without the graph, the profile's names must do.
            with suppress(Exception), replaced(copy, optimized_model_filepath=str(saved), **quiet):
                self._build_twin(copy)
                self.capture.attach(SAVED, saved, find_weights)
            for path in (saved, weights):
                with suppress(FileNotFoundError):
                    path.unlink()

    def _attach_placements(self) -> None:
        """From a twin's log, because a session that is verbose while it is built stays so while it runs."""
        verbose = {"log_severity_level": VERBOSE, "enable_profiling": False, "optimized_model_filepath": ""}
        log, add_entry = self.captures.scratch(LOG), self.options.add_session_config_entry
        with copied_output(STDERR, log, ALL_ENTRIES), replaced(self.options, **verbose), ExitStack() as stack:
            if self.saves_regions:  # the runtime would refuse to write over the application's compiled model
                add_entry(_SAVES_REGIONS, "0")
                stack.callback(add_entry, _SAVES_REGIONS, "1")
            self._build_twin(self.options)
        self.capture.attach(LOG, log)

    def _build_twin(self, options: Any) -> None:
        twin = object.__new__(type(self.session))
        vars(twin).update(vars(self.session), _sess_options=options)
        self.call.func(twin, *self.call.args[1:], **self.call.keywords)


class _Compilation(_Build):
    """One ModelCompiler. It has no session to ask, so its providers are those that were added to its options."""

    def __init__(self, watcher: _Watcher, given: dict[str, Any]) -> None:
        model, options = given["input_model_path_or_bytes"], given["sess_options"]
        super().__init__(watcher, model if isinstance(model, bytes) else os.fspath(model), options)
        self.settings, self.history = watcher.history.providers(options), watcher.history.text(options)
        self.by_policy = not self.settings and options.has_providers()
        self.uses_qnn = qnn.QNN in self.settings or (self.by_policy and self.may_choose_qnn())
        self.level = given.get("graph_optimization_level", options.graph_optimization_level).name

    @contextmanager
    def configuring(self) -> Iterator[None]:
        with self.watcher.additions.lock(self.options), ExitStack() as stack:
            if self.uses_qnn:
                self.ask_for_trace()
                stack.enter_context(self.watcher.logger.not_inherited_by(self.options))
            yield

    def run(self, call: partial[Any]) -> Any:
        capture, streamed = None, self.captures.scratch(SAVED)
        with ExitStack() as stack:
            with self.captures.guard():
                given, capture = arguments(call), self.start_capture()
                stack.enter_context(capture.attempt())
                if self.uses_qnn:
                    stack.enter_context(self.qnn_reasons())
                write = given.get("write_function")
                if write:
                    copy = stack.enter_context(streamed.open("wb"))
                    call = partial(call.func, call.args[0], partial(self._write_twice, copy.write, write))
            result = call()
        with self.captures.guard():
            providers = [] if self.by_policy else list(dict.fromkeys([*self.settings, CPU]))
            facts = {"providers": providers, "optimisation": self.level, "is_model_compiler": True}
            if capture and self.save_facts(capture, self.settings, self.history, **facts):
                path = streamed if write else given.get("output_model_path")
                capture.attach(SAVED, result or Path(path or self.compiled_paths()[0]), find_weights)
        return result

    def _write_twice(self, ours: Callable[[bytes], Any], theirs: Callable[[bytes], Any], chunk: bytes) -> Any:
        with self.captures.guard():
            ours(chunk)
        return theirs(chunk)


def _modified(paths: list[Path]) -> set[tuple[Path, int]]:
    return {(path, path.stat().st_mtime_ns) for path in paths if path.is_file()}
