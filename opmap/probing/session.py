"""One run of `opmap probe`: compile the whole model, choose operators, and probe them."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import NamedTuple, Protocol

from opmap import compilers, formats
from opmap.analysis import analyse
from opmap.analysis.what_if import WhatIf
from opmap.compilers.compiler import Compiler, Driver
from opmap.deferred import Deferred
from opmap.errors import OpmapError
from opmap.inputs import Input, open_input
from opmap.mapping import Mapping
from opmap.outputs import make_folder
from opmap.probing.results import Probes
from opmap.probing.trials import Setup, Trials
from opmap.reports.model import Report
from opmap.reports.naming import find_operators, has_functions, name_operators
from opmap.reports.options import secret_remover, secrets_in_arguments
from opmap.reports.redaction import folder_remover
from opmap.running.building import as_file, build, file_name
from opmap.running.job import BuildError, Job
from opmap.running.session import workspace
from opmap.wording import count, shorten

_MOST_PROBES = 25  # unless the operators are named
# By default a trial may take this many seconds, and so many times as long as the whole model took.
_LEAST_TIMEOUT, _TIMEOUT_FACTOR = 20, 2
_LAST_LINES = 5  # of a failed build's log
_ALTERS = "Such a change alters what the model computes, so check its accuracy. Your model was not modified."


class Progress(Protocol):
    def waiting(self, message: str) -> AbstractContextManager[None]:
        """Around the build of the whole model."""

    def announce(self, message: str) -> None: ...

    def count_trial(self) -> None: ...


class Request(NamedTuple):
    model: str
    target: str
    options: Sequence[str] = ()  # for the compiler
    operators: Sequence[str] = ()  # ids; by default, one for each cause among the host's
    folder: Path | None = None  # in which to save the one-operator models
    trials: int = 200  # the most for one operator
    timeout: float | None = None  # in seconds, for one trial


def probe(request: Request, progress: Progress) -> Probes:
    """Raises BuildError if the compiler fails on the model, and no single operator explains that."""
    source = open_input(Path(request.model))
    compiler, driver, prober = _choose(source, request.target)
    graph = formats.read(source)
    unplaced = analyse(Mapping(graph, graph))  # it only lists the operators
    _named(unplaced, request.operators)  # refuse a wrong id before the build
    with workspace() as folder:
        setup = Setup(compiler.format, prober, _job(request, source, driver, folder))
        try:
            setup.variants  # noqa: B018
            from opmap.probing.survey import Survey  # it needs NumPy, which comes with the format's packages
        except ModuleNotFoundError as error:
            raise OpmapError(f"probing needs the module {error.name}; install it with: {driver.install}") from error
        if request.folder:
            make_folder(request.folder)
        start, failure = time.monotonic(), None
        try:
            report = _compile(setup.job, progress)
        except BuildError as error:
            report, failure = unplaced, error
        timeout = request.timeout or round(_LEAST_TIMEOUT + _TIMEOUT_FACTOR * (time.monotonic() - start))
        trials, what_if = Trials(setup, timeout, progress.count_trial), WhatIf(report, graph.rules.macs)
        survey = Survey(report, what_if, trials, request.trials, request.folder, progress.announce)
        if request.operators:
            causes = [[index] for index in _named(report, request.operators)]
        elif not failure:
            causes = [] if setup.prober.is_host else what_if.distinct_causes()
        elif not (causes := survey.suspects()):
            raise failure
        probes, left = survey.run(causes, len(causes) if request.operators else _MOST_PROBES)
    notes = [f"{path} is not saved: with made-up weights, the verdict is another." for path in survey.unsaved]
    if failure:
        notes.append(f"The whole model does not compile: {shorten(str(failure).splitlines()[0], 300)}")
    if not request.operators:
        notes += _omissions(report, left, bool(probes), is_built=not failure)
    if any(each.fixes for each in probes):
        notes.append(_ALTERS)
    return _redacted(Probes(compiler.title, request.target, probes, notes), request, report)


def _redacted(found: Probes, request: Request, report: Report) -> Probes:
    """Take secrets and absolute paths out of the compiler's words."""
    for remove in (secret_remover(secrets_in_arguments(request.options)), folder_remover(report)):
        found.notes = list(map(remove, found.notes))
        for each in found.probes:
            each.reason, each.failure = each.reason and remove(each.reason), each.failure and remove(each.failure)
    return found


def _omissions(report: Report, left: list[int], has_probes: bool, is_built: bool) -> Iterator[str]:
    """What was not probed."""
    if not has_probes:
        yield "Nothing to probe: the compiler refused no operator."
    if left:
        names = name_operators([report.operators[index] for index in left], 5, has_functions(report))
        yield f"Stopped after {_MOST_PROBES} causes. Not probed: {names}. Name any with --operator."
    if is_built and (unknown := sum(each.status == "unknown" for each in report.operators)):
        yield f"The place of {count(unknown, 'operator')} is unknown. Probe any with --operator."


def _choose(source: Input, target: str) -> tuple[Compiler, Driver, Deferred]:
    able = [(each, each.driver) for each in compilers.COMPILERS if each.driver and each.driver.prober]
    model = formats.recognise(source)
    if any(model.name in driver.formats and re.fullmatch(driver.targets, target) for _, driver in able):
        compiler, driver = compilers.choose(model, target)
        if driver.prober:
            return compiler, driver, driver.prober
    titles = {each.name: each.title for each in formats.FORMATS}
    known = "".join(f"\n  {titles[each.format]} with {each.title}: {driver.known}" for each, driver in able)
    raise source.error(f"cannot probe {model.title} for the target {target!r}; `opmap probe` works for{known}")


def _named(report: Report, ids: Sequence[str]) -> list[int]:
    indices = {id(operator): index for index, operator in enumerate(report.operators)}
    return list(dict.fromkeys(indices[id(each)] for wanted in ids for each in find_operators(report, wanted)))


def _job(request: Request, source: Input, driver: Driver, folder: Path) -> Job:
    return Job(
        model=as_file(request.model, source, folder / "input" / file_name(request.model)),
        model_name=source.name,
        target=request.target,
        host_target=None,
        options=tuple(request.options),
        wants_report=False,
        artifact_name=f"compiled{driver.suffix}",
        artifact_named=False,
        workspace=str(folder),
    )


def _compile(job: Job, progress: Progress) -> Report:
    """Raises BuildError if the compiler fails before it has partitioned the model."""
    outcome = build(
        job.model,
        job.target,
        output=Path(job.workspace, job.artifact_name),
        host_target=None,
        options=job.options,
        wants_report=True,
        reserved=(),
        verbose=False,
        progress=progress.waiting,
    )
    if outcome.reports:
        return outcome.reports[0]
    cause = outcome.messages[-1].partition(": ")[2] if outcome.messages else "the compiler left no report"
    # The message has no colon if it tells only how the compiler ended.
    message = cause if ":" in cause else "\n".join([cause, *outcome.log.strip().splitlines()[-_LAST_LINES:]])
    raise (OpmapError if outcome.status == 2 else BuildError)(message.replace(job.model, job.model_name))
