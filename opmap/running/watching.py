"""Running the user's own command with the hooks in its Python, and turning what they capture into reports."""

import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path

from opmap.capture import protocol, startup
from opmap.compilers import COMPILERS
from opmap.errors import OpmapError
from opmap.running.captured import Captured, read_captures
from opmap.running.command import run_command
from opmap.running.naming import Partitioning
from opmap.running.session import (
    STOP_SIGNALS,
    Outcome,
    ending,
    exit_status,
    import_analysis,
    read_warnings,
    workspace,
)

# By the module that is watched, the compiler's title and its hook.
HOOKS = {module: (each.title, each.hook) for each in COMPILERS if each.hook for module in each.hook.modules}
_REBUILD = {"make": "make -B", "gmake": "gmake -B", "ninja": "ninja -t clean", "cmake": "cmake --build --clean-first"}


def watch(
    command: Sequence[str],
    *,
    host_target: str | None,
    progress: Callable[[str], AbstractContextManager[None]],
    profile: bool = False,
    every_model: bool = False,
) -> Outcome:
    """Run a command on our own standard streams, and report on each distinct partitioning that it made.

    With `every_model`, what a runtime only loaded is reported beside what a compiler built.
    """
    with workspace() as folder:
        code, received = run_command(command, _environment(folder, profile), meanwhile=import_analysis)
        problems = read_warnings(folder / protocol.PROBLEMS)
        outcome = Outcome(exit_status(code), messages=problems, is_whole=not problems)
        outcome.was_stopped = not received.isdisjoint(STOP_SIGNALS) or -code in received
        with progress("Mapping operators"):
            _report(folder, host_target, every_model, outcome)
        if not outcome.reports and not outcome.messages:
            outcome.messages.append(f"warning: {_why_nothing(folder, command[0], code)}")
        if profile and outcome.reports and not any(report.timings for report in outcome.reports):
            outcome.messages.append(
                "warning: --profile measured nothing; it profiles only ONNX Runtime, and only if the model is run; "
                "give any other profile to `opmap report --profile`"
            )
        if not outcome.was_stopped and (code < 0 or (code and outcome.reports)):
            after = " after partitioning" if outcome.reports else ""
            outcome.messages.append(f"error: {command[0]} {ending(code)}{after}")
    return outcome


def _environment(folder: Path, profile: bool) -> dict[str, str]:
    hooks = "".join(f"{module} {hook.file}\n" for module, (_, hook) in HOOKS.items())
    (folder / protocol.HOOKS).write_bytes(os.fsencode(hooks))
    paths = [str(Path(startup.__file__).parent), os.environ.get("PYTHONPATH")]
    ours = {"PYTHONPATH": os.pathsep.join(filter(None, paths)), protocol.VARIABLE: str(folder)}
    return {**os.environ, **ours, **({protocol.PROFILE: "1"} if profile else {})}


def _report(folder: Path, host_target: str | None, every_model: bool, outcome: Outcome) -> None:
    """A build may load a model in a runtime only to calibrate or check it, so a compiler's work comes first."""
    captures = read_captures(folder)
    loads = [capture for capture in captures if HOOKS[capture.module][1].is_runtime]
    builds = [capture for capture in captures if not HOOKS[capture.module][1].is_runtime]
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
        title, hook = HOOKS[capture.module]
        try:
            mapping = hook.collect(capture)
        except OpmapError as error:
            outcome.messages.append(f"warning: no report on a partitioning by {title}: {error}")
            outcome.is_whole = False
            continue
        mapping.traits.host = mapping.traits.host or host_target
        mapping.record.build.compiler = mapping.record.build.compiler or title
        model = Path(os.path.normpath(Path(capture.directory, capture.model or "")))
        file = model if capture.model and model.is_file() else None
        yield Partitioning(analyse(mapping), hook.is_runtime, Path(capture.directory), file, (*capture.arguments,))


def _why_nothing(folder: Path, program: str, code: int) -> str:
    if (rebuild := _REBUILD.get(Path(program).stem)) and not code:
        return (
            f"nothing was compiled, so there is no new report. If {program} was up to date, `{rebuild}` makes it "
            "build again. If it did compile, PYTHONPATH did not reach the compiler"
        )
    if (folder / protocol.STARTED).exists():
        titles = ", ".join({title: None for title, _ in HOOKS.values()})
        return f"{program} never partitioned a model, so there is no report (opmap follows {titles})"
    return (
        f"{program} never partitioned a model in a Python that opmap could follow, so there is no report; "
        "opmap needs PYTHONPATH to get through, which -E, -I, -S, sudo, a container or setting it anew prevent"
    )
