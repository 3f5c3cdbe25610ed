"""Running a driver in a child process, where a crash or Ctrl-C cannot harm the user's files."""

import os
import re
import sys
import traceback
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import replace
from pathlib import Path

from opmap import compilers, formats
from opmap.capture.protocol import PROBLEMS
from opmap.compilers.compiler import Driver
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input, read_text
from opmap.replacing import check_model, write_models
from opmap.reports.codec import from_json
from opmap.reports.options import secret_remover, secrets_in_arguments
from opmap.running.job import BuildError, Job
from opmap.running.naming import Partitioning
from opmap.running.session import (
    Outcome,
    confine,
    ending,
    exit_status,
    import_analysis,
    new_process,
    read_warnings,
    signals_held,
    workspace,
)

# Files in the workspace, in which the child explains its status.
_ERROR, _TRACEBACK = "error", "traceback"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def build(
    model: str,
    target: str,
    *,
    output: Path | None,
    host_target: str | None,
    options: Sequence[str],
    wants_report: bool,
    reserved: Sequence[Path],
    verbose: bool,
    progress: Callable[[str], AbstractContextManager[None]],
    output_folder: Path = Path(),
) -> Outcome:
    """Compile a model, and write the artifact if that succeeds. The artifact may be none of the files `reserved`."""
    source = open_input(Path(model))
    compiler, driver = compilers.choose(formats.recognise(source), target)
    name = file_name(model)
    artifact = output or output_folder / (name.stem + driver.suffix)
    check_model(artifact, [model])
    if any(artifact.resolve() == path.resolve() for path in reserved):
        raise OpmapError(f"{artifact}: is named for both the compiled model and the report")
    with workspace() as folder:
        job = Job(
            model=as_file(model, source, folder / "input" / name),
            model_name=source.name,
            target=target,
            host_target=host_target,
            options=tuple(options),
            wants_report=wants_report,
            artifact_name=artifact.name,
            artifact_named=output is not None,
            workspace=str(folder),
        )
        del source
        outputs, always = job.artifact.parent, job.beside(".any").parent
        for made in (job.folder, outputs, always):
            made.mkdir()
        code = _run(
            compiler.title, driver, job, progress(f"Compiling {job.model_name} for {target} with {compiler.title}")
        )
        outcome = _outcome(compiler.title, job, code, verbose)
        files = {artifact.with_name(file.name): file for file in _files(always if code else outputs)}
        try:
            write_models(files, [model], driver.mark)
        except OpmapError as error:
            outcome.messages.append(f"error: {error}")
            outcome.status, files = outcome.status or 2, {}
        if code and files:
            outcome.messages.append(f"note: the partitioned module is saved as {', '.join(map(str, files))}")
        file = Path(os.path.abspath(model)) if model != "-" and Path(model).is_file() else None  # noqa: PTH100  links stay
        outcome.made = [each._replace(file=file) for each in outcome.made]
        if code == 1 and driver.prober and not outcome.reports:
            outcome.messages.insert(0, "note: if one operator makes the compiler fail, `opmap probe` can find it")
        return replace(outcome, written=list(files))


def file_name(model: str) -> Path:
    """What a model's artifact and report are named after."""
    return Path("model" if model == "-" else Path(model).name.removesuffix(".gz"))


def as_file(model: str, source: Input, spare: Path) -> str:
    """A path for the compiler to open: the user's own, unless that is a pipe or compressed."""
    if model != "-" and Path(model).is_file() and Path(model).stat().st_size == len(source.data):
        return model
    spare.parent.mkdir()
    spare.write_bytes(source.data)
    return str(spare)


def _files(folder: Path) -> list[Path]:
    return sorted(filter(Path.is_file, folder.iterdir()))


def _run(title: str, driver: Driver, job: Job, progress: AbstractContextManager[None]) -> int:
    child = new_process(_drive, title, driver, job)  # before the spinner's thread starts
    try:
        with signals_held():
            child.start()
        with progress:
            import_analysis()
            if status := _attempt(title, driver, driver.check, job):
                return status
            child.join()
            return child.exitcode or _attempt(title, driver, driver.finish, job)
    finally:
        if child.pid:
            child.kill()  # native code does not stop for anything less
            child.join()


def _outcome(title: str, job: Job, code: int, verbose: bool) -> Outcome:
    outcome = Outcome(exit_status(code), messages=read_warnings(job.warnings) + read_warnings(job.folder / PROBLEMS))
    if job.report.exists():
        report = from_json(open_input(job.report))
        outcome.made.append(Partitioning(report, False, Path.cwd()))
        if report.build:
            report.build.compiler = report.build.compiler or title
    explanation = read_text(Path(job.workspace, _ERROR))
    if code:
        outcome.messages.append(f"error: {explanation or f'{title} {ending(code)}'}")
    elif job.wants_report and not outcome.reports:
        outcome.messages.append(f"warning: {title} left no partitioning to report on")
        outcome.is_whole = False
    shown = (code == 1 or not explanation) if code else (not outcome.reports or job.log_request.exists())
    if shown or verbose:
        log = _COLOUR.sub("", read_text(job.log))
        outcome.log = log + (read_text(Path(job.workspace, _TRACEBACK)) if verbose else "")
    without_secrets = secret_remover(secrets_in_arguments(job.options))  # CI keeps what is printed
    return replace(outcome, messages=list(map(without_secrets, outcome.messages)), log=without_secrets(outcome.log))


def _drive(title: str, driver: Driver, job: Job) -> None:
    """The child process."""
    confine(job.log, job.folder)
    sys.exit(_attempt(title, driver, driver.build, job))


def _attempt(title: str, driver: Driver, step: Callable[[Job], None] | None, job: Job) -> int:
    """Run one of a driver's steps, and give its status."""
    try:
        if step:
            step(job)
    except OpmapError as error:
        return _fail(job, str(error), 1 if isinstance(error, BuildError) else 2)
    except ModuleNotFoundError as error:
        return _fail(job, f"{title} needs the module {error.name}; install it with: {driver.install}", 2)
    except Exception as error:
        Path(job.workspace, _TRACEBACK).write_text(traceback.format_exc(), "utf-8", "replace")
        return _fail(job, f"{title} failed: {''.join(traceback.format_exception_only(error)).strip()}", 1)
    return 0


def _fail(job: Job, message: str, status: int) -> int:
    Path(job.workspace, _ERROR).write_text(message, "utf-8", "replace")
    return status
