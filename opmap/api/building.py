"""Running a compiler: to build a model, to ask what it would accept, or as part of the user's own command."""

from __future__ import annotations

import os
import shlex
import warnings
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from opmap.locking import exclusive
from opmap.outputs import as_folder
from opmap.progress import SILENT, Progress
from opmap.reports.model import Report

if TYPE_CHECKING:
    from opmap.fixing.results import Fixed
    from opmap.probing.results import Probes
    from opmap.running.building import Request
    from opmap.running.command import SignalSource
    from opmap.running.outcome import Outcome


@exclusive
def compile(
    model: object,
    target: str,
    *,
    options: Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    host_target: str | None = None,
) -> Report:
    """Compile a model in a child process, and say where its operators went.

    `model` is a path, bytes, an ONNX ModelProto or a torch ExportedProgram. `options` go to the compiler. The compiled
    model is kept only if `output` names a file or folder. What the command would warn of is a Python warning. If the
    compiler fails, BuildError has its log, and the report if it had partitioned the model.
    """
    from opmap.running.building import Request

    artifact = None if output is None else as_folder(os.fspath(output)) or Path(output)
    outcome = build(Request(model, target, _words(options), artifact, host_target))
    for message in outcome.messages:
        if message.level == "warning":
            warnings.warn(message.text, stacklevel=3)
    return outcome.sole_report()


@exclusive
def build(request: Request, progress: Progress = SILENT) -> Outcome:
    """`compile`, for a caller that shows the compiler's messages and status itself."""
    from opmap.running import building

    return building.build(request, progress)


@exclusive
def probe(
    model: object,
    target: str,
    *,
    options: Sequence[str] = (),
    operators: Sequence[str] = (),
    save: str | os.PathLike[str] | None = None,
    trials: int = 200,
    timeout: float | None = None,
    progress: Progress = SILENT,
) -> Probes:
    """Ask the compiler which change would offload each refused operator. The result has the fields of the JSON.

    `model` and `options` are as for `compile`. `operators` are ids, in place of one for each cause. `save` is a folder
    for the one-operator models. `trials` is the most for one operator, and `timeout` the seconds for one trial.
    """
    from opmap.fixing.advising import adviser
    from opmap.probing import session

    folder, ids = None if save is None else Path(save), _words(operators)
    request = session.Request(model, target, _words(options), ids, folder, trials, timeout)
    return session.probe(request, progress, adviser)


@exclusive
def fix(
    model: object,
    target: str,
    *,
    options: Sequence[str] = (),
    output: str | os.PathLike[str] | None = None,
    cut: bool = False,
    max_memory: Mapping[str, int | str] | Sequence[str] = (),
    progress: Progress = SILENT,
) -> Fixed:
    """Write a model that offloads better and computes the same. The result has the fields of the JSON.

    `model` and `options` are as for `compile`. `output` is by default `NAME.fixed.EXT` in the working directory. If
    nothing helps, nothing is written, and the result's `output` is None. `max_memory` is as for `check`; the result's
    `breaches` say where it was not reached. With `cut`, `output` is the accelerator's part, and `parts` lists all.
    """
    from opmap.budgets import parse_sizes
    from opmap.fixing import session

    path = None if output is None else as_folder(os.fspath(output)) or Path(output)
    return session.fix(session.Request(model, target, _words(options), path, parse_sizes(max_memory), cut), progress)


@exclusive
def watch(
    command: Sequence[str],
    *,
    host_target: str | None = None,
    profile: bool = False,
    every_model: bool = False,
    signals: SignalSource | None = None,
    progress: Progress = SILENT,
) -> Outcome:
    """Run a command on this process's standard streams, and report on each distinct partitioning that it made.

    With `every_model`, what a runtime only loaded is reported beside what a compiler built. `signals` catches those
    that are to be passed on to the command.
    """
    from opmap.running import watching

    return watching.watch(command, host_target, profile, every_model, signals, progress)


def _words(given: Sequence[str]) -> tuple[str, ...]:
    """One string is split as a shell would, and not into its letters."""
    return tuple(shlex.split(given, posix=os.name == "posix") if isinstance(given, str) else map(str, given))
