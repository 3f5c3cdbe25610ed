"""Running the user's own command with the hooks in its Python, and turning what they capture into reports."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from opmap.analysis import analyse
from opmap.compilers import COMPILERS
from opmap.compilers.session import Outcome, ending, exit_status, read_warnings, workspace
from opmap.compilers.startup import sitecustomize
from opmap.errors import OpmapError

# By the module that is watched, the compiler's title and its hook.
HOOKS = {module: (each.title, each.hook) for each in COMPILERS if each.hook for module in each.hook.modules}
_SECONDS_TO_NOTICE = 0.25
_SECONDS_TO_STOP = 5


def watch(
    command: Sequence[str], *, host_target: str | None, progress: Callable[[str], AbstractContextManager[None]]
) -> Outcome:
    """Run a command on our own standard streams, and report on each distinct partitioning that it made."""
    with workspace() as folder:
        code = _run(command, _environment(folder))
        outcome = Outcome(exit_status(code), messages=read_warnings(folder / sitecustomize.PROBLEMS))
        with progress("Mapping operators"):
            _collect(folder, host_target, outcome)
        if not outcome.reports and not outcome.messages:
            outcome.messages.append(f"warning: {_why_nothing(folder, command[0])}")
        if code < 0 or (code and outcome.reports):
            after = " after partitioning" if outcome.reports else ""
            outcome.messages.append(f"error: {command[0]} {ending(code)}{after}")
    return outcome


def _environment(folder: Path) -> dict[str, str]:
    hooks = "".join(f"{module} {hook.file}\n" for module, (_, hook) in HOOKS.items())
    (folder / sitecustomize.HOOKS).write_bytes(os.fsencode(hooks))
    paths = [str(Path(sitecustomize.__file__).parent), os.environ.get("PYTHONPATH")]
    return {**os.environ, "PYTHONPATH": os.pathsep.join(filter(None, paths)), sitecustomize.VARIABLE: str(folder)}


def _run(command: Sequence[str], environment: dict[str, str]) -> int:
    try:
        # Inherited descriptors stay open, for make's job server and the shell's redirections.
        child = subprocess.Popen(command, env=environment, close_fds=False)
    except OSError as error:
        raise OpmapError(f"{command[0]}: cannot be run: {error.strerror}") from error
    try:
        return child.wait()
    except (KeyboardInterrupt, SystemExit) as request:
        # From a terminal the command has had the signal too. If not it gets it now, and some time to tidy up.
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_NOTICE)
        interrupt = isinstance(request, KeyboardInterrupt) and os.name == "posix"
        child.send_signal(signal.SIGINT if interrupt else signal.SIGTERM)
        with suppress(subprocess.TimeoutExpired):
            child.wait(_SECONDS_TO_STOP)
        raise
    finally:
        child.kill()
        child.wait()


def _collect(folder: Path, host_target: str | None, outcome: Outcome) -> None:
    for capture in sorted(folder.glob("*@*")):
        title, hook = HOOKS[capture.name.partition("@")[2]]
        try:
            mapping = hook.collect(capture) if any(capture.iterdir()) else None
        except OpmapError as error:
            outcome.messages.append(f"warning: no report on a partitioning by {title}: {error}")
            continue
        if mapping:
            mapping.host = mapping.host or host_target
            report = analyse(mapping)
            outcome.reports = [*(earlier for earlier in outcome.reports if earlier != report), report]


def _why_nothing(folder: Path, program: str) -> str:
    if (folder / sitecustomize.STARTED).exists():
        titles = ", ".join({title: None for title, _ in HOOKS.values()})
        return f"{program} never partitioned a model, so there is no report (opmap follows {titles})"
    return (
        f"{program} never partitioned a model in a Python that opmap could follow, so there is no report; "
        "opmap needs PYTHONPATH to get through, which -E, -I, -S, sudo, a container or setting it anew prevent"
    )
