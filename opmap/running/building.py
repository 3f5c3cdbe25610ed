"""Running a builder in a child process, where a crash or Ctrl-C cannot harm the user's files."""

import os
import re
import traceback
from collections.abc import Callable, Iterator, Sequence
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from opmap import compilers, formats
from opmap.capture.protocol import PROBLEMS
from opmap.compilers.protocols import Builder, ProbingBuilder, SplitBuilder
from opmap.errors import BuildError, OpmapError
from opmap.formats.scales import unusable_scales
from opmap.inputs import Input, open_input, read_text
from opmap.progress import SILENT, Progress
from opmap.replacing import check_model, write_models
from opmap.reports.codec import from_json
from opmap.reports.model import Report
from opmap.reports.options import secret_remover, secrets_in_arguments
from opmap.running.children import Child, Connection, confine, exit_status
from opmap.running.job import Job
from opmap.running.naming import Partitioning
from opmap.running.outcome import Outcome
from opmap.running.workspace import workspace
from opmap.wording import ending

# Files in the workspace, in which the child explains its status.
_ERROR, _TRACEBACK = "error", "traceback"
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


class Request(NamedTuple):
    model: object  # whatever `open_input` takes
    target: str
    options: Sequence[str] = ()  # for the compiler
    output: Path | None = None  # a file or an existing folder; without one, the artifact is discarded
    host_target: str | None = None
    wants_report: bool = True
    reserved: Sequence[Path] = ()  # the report's files, which the artifact may not be
    verbose: bool = False


class Source(NamedTuple):
    """A model to compile."""

    content: Input
    path: str | None  # as it was given, or `-`; None for bytes or a live model

    @classmethod
    def open(cls, model: object) -> "Source":
        path = os.fspath(model) if isinstance(model, str | os.PathLike) else None
        return cls(open_input(model if path is None else Path(path), "model"), path)

    @property
    def file(self) -> Path | None:
        """Its absolute path, if it is a file."""
        is_file = self.path not in (None, "-") and Path(self.path or "").is_file()
        return Path(os.path.abspath(self.path or "")) if is_file else None  # noqa: PTH100  resolve would follow links

    def job(self, builder: Builder, target: str, options: Sequence[str], folder: Path) -> Job:
        """A job that makes no report. The compiler gets the user's own file, unless that is a pipe or compressed."""
        model, name = self.path, file_name(self.path)
        if not (model and self.file and self.file.stat().st_size == len(self.content.data)):
            (folder / "input").mkdir()
            (folder / "input" / name).write_bytes(self.content.data)
            model = str(folder / "input" / name)
        return Job(model, self.content.name, target, tuple(options), name.stem + builder.suffix, str(folder))


def file_name(path: str | None) -> Path:
    """What a model's artifact and report are named after."""
    return Path("model" if path is None or path == "-" else Path(path).name.removesuffix(".gz"))


def build(request: Request, progress: Progress = SILENT) -> Outcome:
    """Compile a model, and write the artifact if that succeeds. Bad usage that shows before the build is raised."""
    source = Source.open(request.model)
    builder = compilers.builder_for(formats.recognise(source.content), request.target)
    inputs, file = [source.path] if source.path else [], source.file
    artifact = _artifact(request, file_name(source.path).stem + builder.suffix, inputs)
    with workspace() as folder:
        job = source.job(builder, request.target, request.options, folder)
        job = job.changed(
            host_target=request.host_target, wants_report=request.wants_report, wants_artifact=bool(artifact)
        )
        if artifact and artifact == request.output:
            job = job.changed(artifact_name=artifact.name, artifact_named=True)
        del source
        outcome = run_job(builder, job, progress, request.verbose)
        outcome.made = [each._replace(file=file) for each in outcome.made]
        if isinstance(outcome.error, BuildError):
            _advise(builder, job, outcome)
        if artifact:
            _deliver(builder, job, artifact, inputs, outcome)
        return outcome


def _advise(builder: Builder, job: Job, outcome: Outcome) -> None:
    """Name the likely cause of a failed build, or the way to find it."""
    scales = unusable_scales(job.source(), job.model)
    outcome.warn(*[f"{job.model_name}: {text}" for text in scales])
    if isinstance(builder, ProbingBuilder) and not scales:
        outcome.note("`opmap probe` narrows a failed build to its cause, and `opmap fix` tries to rewrite that")


def _artifact(request: Request, default_name: str, inputs: list[str]) -> Path | None:
    if not request.output:
        return None
    artifact = request.output / default_name if request.output.is_dir() else request.output
    check_model(artifact, inputs)
    if any(artifact.resolve() == path.resolve() for path in request.reserved):
        raise OpmapError(f"{artifact}: is named for both the compiled model and the report")
    return artifact


def _deliver(builder: Builder, job: Job, artifact: Path, inputs: list[str], outcome: Outcome) -> None:
    """Move what the build made to the artifact's folder: after a failure, only what it saved with `Job.beside`."""
    has_failed = bool(outcome.status)
    made = (job.beside(".any") if has_failed else job.artifact).parent
    files = {artifact.with_name(file.name): file for file in sorted(made.iterdir()) if file.is_file()}
    try:
        write_models(files, inputs, builder.mark)
    except OpmapError as error:
        outcome.fail(error)
        return
    outcome.written = list(files)
    if has_failed and files:
        outcome.note(f"the partitioned module is saved as {', '.join(map(str, files))}")


def run_job(builder: Builder, job: Job, progress: Progress = SILENT, verbose: bool = False) -> Outcome:
    """Build in the job's workspace, and leave the artifact there."""
    job.make_folders()
    # The child comes first, as a process with a spinner's thread cannot fork.
    with (
        Child(_build_in_child, builder, job) as child,
        progress.waiting(f"Compiling {job.model_name} for {job.target} with {builder.title}"),
    ):
        if isinstance(builder, SplitBuilder):
            import_module("opmap.analysis")  # and networkx, while the child works
            code = _attempt(builder, builder.check, job) or child.wait() or _attempt(builder, builder.finish, job)
        else:
            code = child.wait()
    return _outcome(builder.title, job, code, verbose)


def build_in_worker(builder: ProbingBuilder, job: Job, folder: Path) -> Iterator[Report | OpmapError]:
    """A task for a worker that has the compiler loaded. It yields the report, or else the error.

    Only a compiler that can be probed is known to be able to build several models in one process.
    """
    job.make_folders()
    confine(job.log, job.folder)
    steps = [builder.build, builder.finish] if isinstance(builder, SplitBuilder) else [builder.build]
    has_failed = any(_attempt(builder, step, job) for step in steps)
    outcome = _outcome(builder.title, job, int(has_failed), verbose=False)
    yield outcome.error or outcome.sole_report()


def _outcome(title: str, job: Job, code: int, verbose: bool) -> Outcome:
    outcome, without_secrets = Outcome(), secret_remover(secrets_in_arguments(job.options))  # CI keeps what is printed
    outcome.warn_from(job.warnings)
    outcome.warn_from(job.folder / PROBLEMS)
    outcome.messages = [each._replace(text=without_secrets(each.text)) for each in outcome.messages]
    report = from_json(open_input(job.report)) if job.report.exists() else None
    if report:
        outcome.made.append(Partitioning(report, False, Path.cwd()))
        if report.build:
            report.build.compiler = report.build.compiler or title
    explanation = without_secrets(read_text(Path(job.workspace, _ERROR)))
    is_usage = code == OpmapError.status and bool(explanation)
    if verbose or (not is_usage if code else not report or job.log_request.exists()):
        log = _COLOUR.sub("", read_text(job.log)) + (read_text(Path(job.workspace, _TRACEBACK)) if verbose else "")
        outcome.log = without_secrets(log)
    if is_usage:
        outcome.fail(OpmapError(explanation))
    elif code:
        cause = explanation or f"{title} {ending(code)}"
        outcome.fail(BuildError(cause, exit_status(code), outcome.log, report, is_explained=bool(explanation)))
    elif job.wants_report and not report:
        outcome.warn(f"{title} left no partitioning to report on")
        outcome.is_whole = False
    return outcome


def _build_in_child(parent: Connection, builder: Builder, job: Job) -> int:
    confine(job.log, job.folder)
    return _attempt(builder, builder.build, job)


def _attempt(builder: Builder, step: Callable[[Job], None], job: Job) -> int:
    """Run one of a builder's steps, and give its status."""
    try:
        step(job)
    except OpmapError as error:
        return _fail(job, error)
    except ModuleNotFoundError as error:
        needs = f"{builder.title} needs the module {error.name}; install it with: {builder.install}"
        return _fail(job, OpmapError(needs))
    except Exception as error:
        Path(job.workspace, _TRACEBACK).write_text(traceback.format_exc(), "utf-8", "replace")
        cause = "".join(traceback.format_exception_only(error)).strip()
        return _fail(job, BuildError(f"{builder.title} failed: {cause}"))
    return 0


def _fail(job: Job, error: OpmapError) -> int:
    Path(job.workspace, _ERROR).write_text(str(error), "utf-8", "replace")
    return error.status
