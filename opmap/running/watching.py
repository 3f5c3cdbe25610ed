"""Running the user's own command with the hooks in its Python, and turning what they capture into reports."""

import os
from collections.abc import Iterator, Sequence
from importlib import import_module
from pathlib import Path

from opmap import compilers
from opmap.capture import protocol, startup
from opmap.compilers.protocols import Watcher, hook_file
from opmap.errors import BuildError, OpmapError
from opmap.progress import Progress
from opmap.running.captured import Captured, read_captures
from opmap.running.children import STOP_SIGNALS, exit_status
from opmap.running.command import SignalSource, run_command
from opmap.running.naming import Partitioning
from opmap.running.outcome import Outcome
from opmap.running.workspace import workspace
from opmap.wording import ending

WATCHERS = {module: each for each in compilers.implementing(Watcher) for module in each.modules}
_REBUILD = {"make": "make -B", "gmake": "gmake -B", "ninja": "ninja -t clean", "cmake": "cmake --build --clean-first"}


def watch(
    command: Sequence[str],
    host_target: str | None,
    profile: bool,
    every_model: bool,
    signals: SignalSource | None,
    progress: Progress,
) -> Outcome:
    with workspace() as folder:
        environment = _environment(folder, profile)
        code, received = run_command(command, environment, signals, meanwhile=lambda: import_module("opmap.analysis"))
        outcome = Outcome(exit_status(code), was_stopped=not received.isdisjoint(STOP_SIGNALS) or -code in received)
        outcome.warn_from(folder / protocol.PROBLEMS)
        outcome.is_whole = not outcome.messages
        with progress.waiting("Mapping operators"):
            _report(folder, host_target, every_model, outcome)
        if not outcome.made and not outcome.messages:
            outcome.warn(_why_nothing(folder, command[0], code))
    if profile and outcome.made and not any(report.timings for report in outcome.reports):
        outcome.warn(
            "--profile measured nothing; it profiles only ONNX Runtime, and only if the model is run; "
            "give any other profile to `opmap report --profile`"
        )
    if not outcome.was_stopped and (code < 0 or (code and outcome.made)):
        outcome.fail(BuildError(f"{command[0]} {ending(code)}{' after partitioning' if outcome.made else ''}"))
    return outcome


def _environment(folder: Path, profile: bool) -> dict[str, str]:
    hooks = "".join(f"{module} {hook_file(watcher)}\n" for module, watcher in WATCHERS.items())
    (folder / protocol.HOOKS).write_bytes(os.fsencode(hooks))
    paths = [str(Path(startup.__file__).parent), os.environ.get("PYTHONPATH")]
    ours = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), protocol.VARIABLE: str(folder)}
    return {**os.environ, **ours, **({protocol.PROFILE: "1"} if profile else {})}


def _report(folder: Path, host_target: str | None, every_model: bool, outcome: Outcome) -> None:
    """A build may load a model in a runtime only to calibrate or check it, so a compiler's work comes first."""
    captures = read_captures(folder)
    loads = [capture for capture in captures if WATCHERS[capture.module].is_runtime]
    builds = [capture for capture in captures if not WATCHERS[capture.module].is_runtime]
    made = list(_collect(builds, host_target, outcome))
    if every_model or not builds:
        made += _collect(loads, host_target, outcome)
    for each in made:
        if not every_model:
            outcome.made = [earlier for earlier in outcome.made if earlier.report != each.report]
        if each.build.model or not (each.is_load and builds):  # a converter loads its result from bytes to calibrate it
            outcome.made.append(each)


def _collect(captures: list[Captured], host_target: str | None, outcome: Outcome) -> Iterator[Partitioning]:
    from opmap.analysis import analyse

    for capture in captures:
        watcher = WATCHERS[capture.module]
        try:
            mapping = watcher.collect(capture)
        except OpmapError as error:
            outcome.warn(f"no report on a partitioning by {watcher.title}: {error}")
            outcome.is_whole = False
            continue
        mapping.traits.host = mapping.traits.host or host_target
        mapping.record.build.compiler = mapping.record.build.compiler or watcher.title
        model = Path(os.path.normpath(Path(capture.directory, capture.model or "")))
        file = model if capture.model and model.is_file() else None
        yield Partitioning(analyse(mapping), watcher.is_runtime, Path(capture.directory), file, (*capture.arguments,))


def _why_nothing(folder: Path, program: str, code: int) -> str:
    if (rebuild := _REBUILD.get(Path(program).stem)) and not code:
        return (
            f"nothing was compiled, so there is no new report. If {program} was up to date, `{rebuild}` makes it "
            "build again. If it did compile, PYTHONPATH did not reach the compiler"
        )
    if (folder / protocol.STARTED).exists():
        titles = ", ".join({each.title: None for each in WATCHERS.values()})
        return f"{program} never partitioned a model, so there is no report (opmap follows {titles})"
    return (
        f"{program} never partitioned a model in a Python that opmap could follow, so there is no report; "
        "opmap needs PYTHONPATH to get through, which -E, -I, -S, sudo, a container or setting it anew prevent"
    )
