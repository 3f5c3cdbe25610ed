"""One run of `opmap probe`: compile the whole model, choose operators, and probe them."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, closing
from pathlib import Path
from typing import NamedTuple

from opmap import compilers, formats
from opmap.analysis import analyse
from opmap.analysis.what_if import WhatIf
from opmap.compilers.protocols import ProbingBuilder
from opmap.errors import BuildError, OpmapError
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.outputs import make_folder
from opmap.probing.results import Probes
from opmap.probing.trials import Setup, Trials
from opmap.progress import Progress
from opmap.reports.model import Report
from opmap.reports.naming import find_operators, has_functions, name_operators
from opmap.reports.options import secret_remover, secrets_in_arguments
from opmap.reports.redaction import folder_remover
from opmap.running.building import Source, run_job
from opmap.running.job import Job
from opmap.running.workspace import workspace
from opmap.wording import cite, count, shorten

_MOST_PROBES = 25  # unless the operators are named
# By default a trial may take this many seconds, and so many times as long as the whole model took.
_LEAST_TIMEOUT, _TIMEOUT_FACTOR = 20, 2
_MOST_NAMES = 4
_LAST_LINES = 5  # of a failed build's log
_ALTERS = "Such a change alters what the model computes, so check its accuracy. Your model was not modified."
_ONLY_FIX_IS_EXACT = "Your model was not modified. Only the rewrites of `opmap fix` are proven to compute the same."

# Gives a function that notes in the probes what `opmap fix` would do.
Adviser = Callable[[ProbingBuilder, Job, Progress], AbstractContextManager[Callable[[Probes], None]]]


class Request(NamedTuple):
    model: object
    target: str
    options: Sequence[str] = ()  # for the compiler
    operators: Sequence[str] = ()  # ids; by default, one for each cause among the host's
    folder: Path | None = None  # in which to save the one-operator models
    trials: int = 200  # the most for one operator
    timeout: float | None = None  # in seconds, for one trial


def probe(request: Request, progress: Progress, adviser: Adviser) -> Probes:
    """Raises BuildError if the compiler fails on the model, and no part of the model explains that."""
    source = Source.open(request.model)
    builder, graph = _choose(source.content, request.target), formats.read(source.content)
    unplaced = analyse(Mapping(graph, graph))  # it only lists the operators
    _named(unplaced, request.operators)  # refuse a wrong id before the build
    with workspace() as folder, ExitStack() as stack:
        setup = Setup(graph.format, builder, source.job(builder, request.target, request.options, folder))
        try:
            setup.variants  # noqa: B018
            # These need NumPy, which comes with the format's packages.
            from opmap.probing.failure import explain_failure
            from opmap.probing.survey import Survey
        except ModuleNotFoundError as cause:
            raise OpmapError(f"probing needs the module {cause.name}; install it with: {builder.install}") from cause
        if request.folder:
            make_folder(request.folder)
        add_cures = stack.enter_context(adviser(builder, setup.job, progress))
        start = time.monotonic()
        report, error = _compile(builder, setup.job, progress)
        if not report or (error and not request.operators):
            report = unplaced
        timeout = request.timeout or round(_LEAST_TIMEOUT + _TIMEOUT_FACTOR * (time.monotonic() - start))
        what_if, failure, left = WhatIf(report, graph.rules.macs), None, list[int]()
        with closing(Trials(setup, timeout, progress.count_trial)) as trials:
            survey = Survey(report, what_if, trials, request.trials, request.folder, progress.announce)
            if request.operators:
                causes = [[index] for index in _named(report, request.operators)]
                probes, _ = survey.run(causes, len(causes))
            elif not error:
                probes, left = survey.run([] if trials.is_host() else what_if.distinct_causes(), _MOST_PROBES)
            elif explained := explain_failure(survey, error, progress):
                failure, probes = explained
            else:
                raise _with_last_lines(error, setup.job)
        found = Probes(builder.title, request.target, probes, [], failure)
        add_cures(found)
    notes = found.notes
    notes += [f"{path} is not saved: with made-up weights, the compiler answers otherwise." for path in survey.unsaved]
    if error:
        message = str(error).replace(setup.job.model, setup.job.model_name).splitlines()[0]
        notes.append(f"The whole model does not compile: {shorten(message, 300)}")
    elif not request.operators:
        notes += _omissions(report, left, bool(probes))
    if failure and failure.folded:
        notes.append(_folded(report, set(failure.folded)))
    cured = [bool(each.cure or (failure and failure.cure)) for each in probes if each.fixes]
    if cured:
        notes.append(_ONLY_FIX_IS_EXACT if any(cured) else _ALTERS)
    return _redacted(found, request, report)


def _redacted(found: Probes, request: Request, report: Report) -> Probes:
    """Take secrets and absolute paths out of the compiler's words."""
    for remove in (secret_remover(secrets_in_arguments(request.options)), folder_remover(report)):
        found.notes = list(map(remove, found.notes))
        for each in found.probes:
            each.reason, each.failure = each.reason and remove(each.reason), each.failure and remove(each.failure)
    return found


def _omissions(report: Report, left: list[int], has_probes: bool) -> Iterator[str]:
    """What was not probed."""
    if not has_probes:
        yield "Nothing to probe: the compiler refused no operator."
    if left:
        names = name_operators([report.operators[index] for index in left], 5, has_functions(report))
        yield f"Stopped after {_MOST_PROBES} causes. Not probed: {names}. Name any with --operator."
    if unknown := sum(each.status == "unknown" for each in report.operators):
        yield f"The target of {count(unknown, 'operator')} is unknown. Probe any with --operator."


def _folded(report: Report, ids: set[str]) -> str:
    folded = [each for each in report.operators if each.id in ids and each.function in ("0", "main")]
    *first, last = [f"{shorten(each.op)} {cite(each.id)}" for each in folded]
    if not first:
        return f"{last} folds to a constant and is not probed."
    names = count(len(folded), "operator") if len(folded) > _MOST_NAMES else f"{', '.join(first)} and {last}"
    return f"{names} fold to constants and are not probed."


def _choose(source: Input, target: str) -> ProbingBuilder:
    able, model = compilers.implementing(ProbingBuilder), formats.recognise(source)
    is_known = any(model.name in each.model_formats and each.has_target(target) for each in able)
    if is_known and isinstance(builder := compilers.builder_for(model, target), ProbingBuilder):
        return builder
    titles = {each.name: each.title for each in formats.FORMATS}
    known = "".join(f"\n  {titles[each.model_formats[0]]} with {each.title}: {each.known_targets}" for each in able)
    raise source.error(f"cannot probe {model.title} for the target {target!r}; `opmap probe` works for{known}")


def _named(report: Report, ids: Sequence[str]) -> list[int]:
    indices = {id(operator): index for index, operator in enumerate(report.operators)}
    return list(dict.fromkeys(indices[id(each)] for wanted in ids for each in find_operators(report, wanted)))


def _compile(builder: ProbingBuilder, job: Job, progress: Progress) -> tuple[Report | None, BuildError | None]:
    """A failed build has a report too if the compiler had partitioned the model."""
    try:
        return run_job(builder, job.changed(wants_report=True), progress).sole_report(), None
    except BuildError as error:
        return error.report, error


def _with_last_lines(error: BuildError, job: Job) -> BuildError:
    last_lines = [] if error.is_explained else error.log.strip().splitlines()[-_LAST_LINES:]
    return BuildError("\n".join([str(error), *last_lines]).replace(job.model, job.model_name))
