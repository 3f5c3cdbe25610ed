"""`opmap fix --cut`: write a model as the accelerator's part and the host's parts, and prove them twice."""

import tempfile
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextlib import suppress
from functools import partial
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple, TypeVar, cast

from opmap.analysis.cuts import find_cut
from opmap.fixing.editors import EditError
from opmap.fixing.fitting import Budget, fit
from opmap.fixing.judging import is_on_host
from opmap.fixing.part_files import part_path
from opmap.fixing.results import Part
from opmap.fixing.trials import Trial, Trials
from opmap.formats import joining
from opmap.formats.editing import Sizes
from opmap.formats.operation import UncutError
from opmap.formats.parts import ACCELERATOR, AFTER, BEFORE, ROLES, PartWriter, RunError, Split, WrittenPart
from opmap.graph.vocabulary import total
from opmap.reports.model import Report
from opmap.reports.naming import name_operator
from opmap.reports.proofs import Comparison, Proof
from opmap.wording import percent, quantity, shorten

_T = TypeVar("_T")
_MOST_BUILDS = 4  # alone, a part may lose an operator that the compiler took in the whole model
_LONGEST_FAILURE = 200
_NO_HOST = "it has no operator that the host must run"


class Parts(NamedTuple):
    """Proven parts, whose files are in `folder`."""

    trial: Trial  # of the whole model
    folder: Path
    parts: list[Part]
    report: Report  # of the accelerator's
    comparison: Comparison
    notes: list[str]


class _Found(NamedTuple):
    split: Split
    main: str  # the function that it splits
    macs: int  # of the accelerator's part

    @property
    def host_operators(self) -> int:
        return len(self.split.own[BEFORE]) + len(self.split.own[AFTER])


class Cutter:
    def __init__(self, format_name: str, trials: Trials, output: Path) -> None:
        self._format, self._trials, self._output = format_name, trials, output

    def cut(self, bases: list[Trial], budget: Budget) -> Parts:
        """Cut the first trial, or one whose accelerator's part keeps the budget.

        Raises UncutError, with the cause, if there is no cut or its proof fails.
        """
        parts = self._cut(bases[0])
        if budget.sizes:
            budget.check(parts.report)
        if budget.excess(parts.report) and (nearest := fit(self._trials, budget, bases)) is not bases[0]:
            with suppress(UncutError):
                smaller = self._cut(nearest)
                if not budget.excess(smaller.report) and self._trials.compare(nearest.draft).verdict != "different":
                    return smaller
        return parts

    def _without_host_rewrites(self, trial: Trial) -> Trial:
        """Take back the rewrites that gain nothing once the host has parts of its own.

        Those that made no operator, such as the folding of a constant, may have served either side.
        """
        found, draft = self._find(trial), trial.draft
        for_accelerator, for_host = (
            {each for step in draft.makers_of(self._anchors(trial, found, roles)) for each in step.ancestry}
            for roles in ([ACCELERATOR], [BEFORE, AFTER])
        )
        doubtful = {step for step in draft.plan if not (step.rewrite.is_speculative or step.rewrite.is_for_memory)}
        options = tuple(trial.job.options[len(self._trials.job.options) :])
        for idle in (doubtful - for_accelerator, for_host - for_accelerator):
            with suppress(UncutError):
                if idle and (simpler := self._trials.build(draft.plan.without(idle), options=options)).report:
                    other = self._find(simpler)
                    if other.macs >= found.macs and other.host_operators <= found.host_operators:
                        return simpler
        return trial

    def _cut(self, trial: Trial) -> Parts:
        trial, refused = self._without_host_rewrites(trial), set[int]()
        for _ in range(_MOST_BUILDS):
            found, folder = self._find(trial, refused), Path(tempfile.mkdtemp(dir=self._trials.job.workspace))
            paths = {role: part_path(folder / self._output.name, role) for role in ROLES}
            self._trials.progress.announce("Writing the parts")
            model, sizes = Path(self._trials.job.model), self._trials.editor.sizes
            written, notes = self._call(_write, model, trial.draft.path, found.split, paths, sizes)
            report = self._build(trial, paths[ACCELERATOR])
            if not (behind := list(filter(is_on_host, report.operators))):
                break
            members = written[ACCELERATOR].members
            refused.update(members[int(each.id)] for each in behind if each.function == found.main)
        else:
            raise UncutError(f"the compiler leaves {name_operator(behind[0], False)} of its part on the host")
        if not any(each.status == "offloaded" for each in report.operators):
            raise UncutError("the build of the accelerator's part shows no offloaded operator")
        comparison = self._compare(trial.draft.path, [paths[role] for role in written])
        if comparison.verdict == "different":
            raise UncutError(f"its parts do not compute what it does{_aside(comparison.proof.failure)}")
        parts = [self._describe(trial, found, role, part) for role, part in written.items()]
        return Parts(trial, folder, parts, report, comparison, [*_price(trial, found), *notes])

    def _find(self, trial: Trial, refused: Collection[int] = ()) -> _Found:
        if not trial.report:
            raise UncutError("a cut needs a build that says where each operator went")
        if trial.report.format != self._format:
            raise UncutError("this compiler reports on operators of its own, not on the model's")
        if not any(map(is_on_host, trial.report.operators)):
            raise UncutError(_NO_HOST)
        return self._call(_find, trial.draft.path, self._trials.editor.sizes, trial.report, refused)

    def _anchors(self, trial: Trial, found: _Found, roles: list[str]) -> list[str]:
        places = [(found.main, str(position)) for role in roles for position in found.split.own[role]]
        return [trial.draft.anchors[place] for place in places if place in trial.draft.anchors]

    def _build(self, trial: Trial, part: Path) -> Report:
        job = trial.job.changed(model=str(part), model_name="the accelerator's part")
        _, report, failure = self._trials.build_file(job, self._trials.progress)
        if not report:
            raise UncutError(f"the accelerator's part does not build{_aside(str(failure))}")
        return report

    def _compare(self, whole: Path, parts: list[Path]) -> Comparison:
        """In two calls, so that a crash is blamed on the model that caused it."""
        self._trials.progress.announce("Running the parts beside the model")
        try:
            runs = self._call(_run_whole, whole, self._trials.editor.sizes)
        except UncutError as error:
            return Comparison("not run", Proof(failure=str(error)))
        return self._call(joining.compare_parts, whole, parts, runs)

    def _describe(self, trial: Trial, found: _Found, role: str, part: WrittenPart) -> Part:
        assert trial.report
        ids = set(map(str, part.members))
        macs = [each.macs for each in trial.report.operators if each.function == found.main and each.id in ids]
        return Part(role, str(part_path(self._output, role)), len(ids), total(macs), part.inputs, part.outputs)

    def _call(self, function: Callable[..., _T], *arguments: object) -> _T:
        """Run a function in the editor's worker, with the format's `PartWriter` as its first argument."""
        try:
            result = self._trials.editor.run(partial(_in_worker, self._format, function, arguments))
        except EditError as error:
            raise UncutError(f"the worker {error.ending}") from error
        if isinstance(result, UncutError):
            raise result
        return cast(_T, result)


def _price(trial: Trial, found: _Found) -> Iterator[str]:
    """A fallback amid the work takes all that follows it to the host."""
    assert trial.report
    offloaded = sum(each.macs or 0 for each in trial.report.operators if each.status == "offloaded")
    if (lost := offloaded - found.macs) > 0:
        yield f"The cut returns {quantity(lost)} MACs to the host, {percent(lost, offloaded)} of those offloaded."


def _aside(failure: str | None) -> str:
    return f" ({shorten(' '.join(failure.split()), _LONGEST_FAILURE)})" if failure else ""


def _in_worker(name: str, function: Callable[..., Any], arguments: tuple[object, ...], folder: Path) -> Iterator[Any]:
    try:
        yield function(import_module(f"opmap.formats.{name}.fixing.parts"), *arguments)
    except (UncutError, RunError) as error:
        yield UncutError(str(error))


def _find(writer: PartWriter, draft: Path, sizes: Sizes, report: Report, refused: Collection[int]) -> _Found:
    source = writer.read_draft(draft, sizes)
    main, operators = next(iter(source.inputs)), {(each.function, each.id): each for each in report.operators}
    if any((node.function, node.id) not in operators for node in source.operators):
        raise UncutError("the build does not account for all of its operators")
    if not (targets := Counter(report.target_of(each) for each in report.operators if each.status == "offloaded")):
        raise UncutError("no operator is offloaded")
    placed = {node: operators[node.function, node.id] for node in source.operators}
    on_host = {node for node in placed if node.function == main and int(node.id) in refused}
    cuts = [cut for target in targets if (cut := find_cut(source, placed, target, refused=on_host))]
    if not (cut := max(cuts, key=lambda each: (each.macs, len(each.region)), default=None)):
        raise UncutError("its state, or a value that is no tensor, would have to pass between the parts")
    if not (cut.before or cut.after):
        raise UncutError(_NO_HOST)
    own = {role: [int(node.id) for node in nodes] for role, nodes in zip(ROLES, cut[:3], strict=True)}
    return _Found(Split(own, frozenset(int(node.id) for node in cut.copied)), main, cut.macs)


def _write(writer: PartWriter, *arguments: Any) -> tuple[dict[str, WrittenPart], list[str]]:
    return writer.write(*arguments)


def _run_whole(writer: PartWriter, draft: Path, sizes: Sizes) -> list[joining.Run]:
    inputs = next(iter(writer.read_draft(draft, sizes).inputs.values()))
    return joining.run_whole(writer, draft, [each.type for each in inputs])
