"""Captures each InferenceSession: its model, which provider took which node, QNN's reasons, and any profile.

Standard library only. The application's own session is observed wherever ONNX Runtime allows it. A twin is built only
for what it does not: the placements before release 1.24, and the optimised graph that a profile speaks of.
"""

from __future__ import annotations

import atexit
import json
import os
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from .observing import qnn
from .observing.logs import ALL_ENTRIES, copied_log
from .observing.options import Additions, entry, replaced
from .observing.sparse import write_without_weights

if TYPE_CHECKING:
    from opmap.capture.startup.sitecustomize import Captures

MODEL, SAVED, SESSION, LOG, PROFILE = "model.onnx", "saved.onnx", "session.json", "log", "profile.json"
TRACE = "trace.json"  # QNN itself may write another session's into this folder
CPU = "CPUExecutionProvider"
RECORD = "session.record_ep_graph_assignment_info"
EXTERNAL_WEIGHTS = "session.optimized_model_external_initializers_file_name"
_FATAL = 4


def assignment(session: Any) -> list[dict[str, Any]]:
    return [
        {"ep_name": part.ep_name, "nodes": [{"name": node.name, "op_type": node.op_type} for node in part.get_nodes()]}
        for part in session.get_provider_graph_assignment_info()
    ]


def install(ort: Any, captures: Captures) -> None:
    watcher = _Watcher(ort, captures)
    _wrap(ort.InferenceSession, "_create_inference_session", watcher.create)
    _wrap(ort.InferenceSession, "end_profiling", watcher.end_profiling)
    _wrap(ort, "set_default_logger_severity", watcher.note_severity)
    if hasattr(ort, "register_execution_provider_library"):
        _wrap(ort, "register_execution_provider_library", watcher.register)
    atexit.register(watcher.end_own_profiles)


def _wrap(owner: Any, name: str, around: Callable[..., Any]) -> None:
    plain = getattr(owner, name)
    setattr(owner, name, wraps(plain)(lambda *positional, **named: around(plain, *positional, **named)))


class _Watcher:
    def __init__(self, ort: Any, captures: Captures) -> None:
        self.ort, self.captures, self.additions = ort, captures, Additions(ort.SessionOptions)
        self.logger = qnn.DefaultLogger(ort.set_default_logger_severity)
        self.loads: WeakKeyDictionary[Any, _Load] = WeakKeyDictionary()

    def note_severity(self, plain: Callable[[int], None], severity: int) -> None:
        plain(severity)
        self.logger.severity = severity

    def register(self, plain: Callable[..., None], *arguments: Any, **named: Any) -> None:
        with ExitStack() as stack:
            with self.captures.guard():
                if "qnn" in f"{arguments}{named}".lower():
                    stack.enter_context(self.logger.verbose(self.captures.new() / LOG, is_brief=True))
            plain(*arguments, **named)

    def create(self, plain: Callable[..., None], session: Any, *arguments: Any, **named: Any) -> None:
        given, load = session._sess_options, None
        with ExitStack() as stack:
            with self.captures.guard():
                session._sess_options = given or self.ort.SessionOptions()
                stack.enter_context(self.additions.lock(session._sess_options))
                load = _Load(self, session._sess_options, *arguments[:2])
            try:
                with load.building() if load else ExitStack():
                    plain(session, *arguments, **named)
            except BaseException:
                session._sess_options = given
                raise

            def build_twin(options: Any) -> None:
                twin = object.__new__(type(session))
                vars(twin).update(vars(session), _sess_options=options)
                plain(twin, *arguments, **named)

            if load:
                with self.captures.guard():
                    self.loads[session] = load
                    load.save(session, build_twin)

    def end_profiling(self, plain: Callable[[Any], str], session: Any) -> str:
        load = self.loads.get(session)
        if load and load.owns_profile:  # the application has none to end
            return ""
        path = plain(session)
        if load and path:
            with self.captures.guard():
                self.captures.keep(Path(path), load.folder / PROFILE)
        return path

    def end_own_profiles(self) -> None:
        """A session writes its profile when it is deleted, which at exit is not certain."""
        for session, load in list(self.loads.items()):
            if load.owns_profile and load.process == os.getpid():
                with self.captures.guard():
                    session._sess.end_profiling()


class _Load:
    """One session, from before it is built."""

    def __init__(self, watcher: _Watcher, options: Any, providers: Any = None, settings: Any = None) -> None:
        self.watcher, self.options, self.folder, self.process = watcher, options, watcher.captures.new(), os.getpid()
        pairs = [each if isinstance(each, tuple) else (each, {}) for each in providers or ()]
        self.asked = {name: {**own, **(settings[at] if settings else {})} for at, (name, own) in enumerate(pairs)}
        self.by_device = not self.asked and hasattr(options, "has_providers") and options.has_providers()
        self.owns_profile = os.environ.get("OPMAP_PROFILE") == "1" and not options.enable_profiling
        self.profile: str | None = None

    @contextmanager
    def building(self) -> Iterator[None]:
        watcher, options, earlier = self.watcher, self.options, set()
        with ExitStack() as stack:
            with watcher.captures.guard():
                if hasattr(watcher.ort.InferenceSession, "get_provider_graph_assignment_info") and self._may_offload():
                    watcher.additions.add(options, {RECORD: "1"})
                if self._may_use_qnn():
                    watcher.additions.add(options, {qnn.ENABLE_TRACE: "1", qnn.TRACE_FOLDER: str(self.folder)})
                    stack.enter_context(watcher.logger.verbose_for(options, self.folder / LOG))
                if self.owns_profile:
                    prefix = str(self.folder / "profile")
                    stack.enter_context(replaced(options, enable_profiling=True, profile_file_prefix=prefix))
                earlier = self._profiles()
            yield
            with watcher.captures.guard():
                self.profile = min(self._profiles() - earlier, default=None)

    def _may_offload(self) -> bool:
        return list(self.asked) != [CPU]

    def _may_use_qnn(self) -> bool:
        devices = self.watcher.ort.get_ep_devices() if self.by_device else ()
        return qnn.QNN in self.asked or any(device.ep_name == qnn.QNN for device in devices)

    def _profiles(self) -> set[str]:
        """A session opens its profile at once, under its prefix and the time."""
        prefix = Path(f"{self.options.profile_file_prefix}_").absolute()
        if not self.options.enable_profiling or not prefix.parent.is_dir():
            return set()
        return {str(path) for path in prefix.parent.iterdir() if path.name.startswith(prefix.name)}

    def save(self, session: Any, build_twin: Callable[[Any], None]) -> None:
        options, captures = self.options, self.watcher.captures
        self.watcher.additions.hide_in(session, options)
        if session._model_path:
            captures.keep(Path(session._model_path), self.folder / MODEL)
        else:
            write_without_weights(self.folder / MODEL, session._model_bytes)
        record = None
        if session.get_providers() == [CPU]:
            self._save_optimised(session, build_twin)
        elif entry(session._sess_options, RECORD) == "1" and hasattr(session, "get_provider_graph_assignment_info"):
            record = assignment(session)
            self._keep_compiled(session._model_path)
        else:
            self._log_placements(build_twin)
        trace = Path(entry(options, qnn.TRACE_FOLDER) or "", qnn.TRACE)
        if entry(options, qnn.ENABLE_TRACE) == "1" and trace.is_file():
            captures.write(self.folder / TRACE, trace.read_bytes())
            if self.watcher.additions.has(options, qnn.TRACE_FOLDER):
                trace.unlink()  # or QNN would warn when these options are used again
        settings = session.get_provider_options() if self.by_device else self.asked
        facts = {
            "file": session._model_path and str(Path(session._model_path).absolute()),
            "version": self.watcher.ort.__version__,
            "providers": session.get_providers(),
            "settings": {name: {key: str(value) for key, value in own.items()} for name, own in settings.items()},
            "optimisation": options.graph_optimization_level.name,
            "shapes": {each.name: each.shape for each in session.get_inputs()},
            "assignment": record,
            "profile": self.profile,
        }
        captures.write(self.folder / SESSION, json.dumps(facts))
        del self.options  # they may hold the application's weights

    def _save_optimised(self, session: Any, build_twin: Callable[[Any], None]) -> None:
        """Saving makes a session slower to build and adds to its log, so the application's own is not asked to."""
        if self.options.optimized_model_filepath:
            self.watcher.captures.keep(Path(self.options.optimized_model_filepath), self.folder / SAVED)
        elif self.profile:
            copy = session._sess.session_options
            if entry(copy, EXTERNAL_WEIGHTS) is None:
                copy.add_session_config_entry(EXTERNAL_WEIGHTS, "weights")
            quiet = {"enable_profiling": False, "log_severity_level": _FATAL}
            # The copy lacks the application's custom operators. Without the graph, the profile's names must do.
            with suppress(Exception), replaced(copy, optimized_model_filepath=str(self.folder / SAVED), **quiet):
                build_twin(copy)
            with suppress(FileNotFoundError):
                (self.folder / "weights").unlink()

    def _keep_compiled(self, model: str | None) -> None:
        if entry(self.options, "ep.context_enable") == "1":
            path = Path(entry(self.options, "ep.context_file_path") or f"{Path(model or '').with_suffix('')}_ctx.onnx")
            if path.is_file():
                self.watcher.captures.keep(path, self.folder / SAVED)

    def _log_placements(self, build_twin: Callable[[Any], None]) -> None:
        """A session that is verbose while it is built stays so while it runs."""
        verbose = {"log_severity_level": qnn.VERBOSE, "enable_profiling": False, "optimized_model_filepath": ""}
        with copied_log(self.folder / LOG, ALL_ENTRIES), replaced(self.options, **verbose):
            build_twin(self.options)
