"""Making the draft of a plan, and building it with the real compiler."""

import shutil
import tempfile
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from functools import partial
from importlib import import_module
from itertools import count
from pathlib import Path
from typing import Any

from opmap import formats
from opmap.compilers.protocols import Builder, ProbingBuilder
from opmap.errors import BuildError, OpmapError
from opmap.fixing.plans import Plan, Step
from opmap.formats.editing import Anchors, Rewrite
from opmap.inputs import open_input
from opmap.probing.bisection import find_culprit
from opmap.progress import Progress
from opmap.reports.model import Operator, Report
from opmap.reports.proofs import Comparison, Proof
from opmap.running.building import run_job
from opmap.running.job import Job
from opmap.running.workers import Workers

_TIMEOUT = 3600  # seconds, for one call of the editor


@dataclass
class Draft:
    """The model after a plan. The dictionaries have anchors as their keys."""

    path: Path
    anchors: Anchors
    proofs: dict[Step, Proof] = field(default_factory=dict)  # of the steps that were applied, in order
    makers: dict[str, Step] = field(default_factory=dict)  # for each new operator
    sources: dict[Step, frozenset[str]] = field(default_factory=dict)  # the source's operators that a step rewrote

    @property
    def plan(self) -> Plan:
        return Plan(tuple(self.proofs))

    def anchor(self, operator: Operator) -> str | None:
        """None for an operator that the format cannot rewrite, such as one in a loop's body."""
        return self.anchors.get((operator.function, operator.id))

    def origins(self, anchor: str) -> frozenset[str]:
        """The source's operators that one of this draft stands for."""
        return self.sources[self.makers[anchor]] if anchor in self.makers else frozenset([anchor])


@dataclass(eq=False)
class Trial:
    """A draft and its build. It has either a report or a failure."""

    draft: Draft
    job: Job
    report: Report | None = None
    failure: BuildError | None = None


class Trials:
    """Each plan is drafted and built at most once. Call `close` to stop the worker that edits models."""

    def __init__(self, format_name: str, builder: Builder, job: Job, progress: Progress) -> None:
        self.builder, self.job, self.progress = builder, job.changed(wants_report=True), progress
        self.builds = 0
        self.refuted: dict[Step, Proof] = {}  # the steps whose proof failed
        self._format, self._numbers = format_name, count()
        self._workers = Workers(Path(job.workspace))
        self._folder = Path(tempfile.mkdtemp(dir=job.workspace))
        self._drafts: dict[Plan, Draft] = {}
        self._trials: dict[Plan, Trial] = {}
        self._culprits: dict[Trial, dict[str, str]] = {}
        self._sizes: dict[str, int] = {}

    def close(self) -> None:
        self._workers.close()

    def start(self) -> Trial:
        """Build the user's own file, and make the first draft."""
        job, report, failure = self._build(self.job)
        self._sizes = self._run("reading the options", partial(_sizes, type(self.builder), self.job))
        path = self._new_path()
        self._drafts[Plan()] = Draft(path, self._edit("start", Path(self.job.model), path))
        self._trials[Plan()] = Trial(self._drafts[Plan()], job, report, failure)
        return self._trials[Plan()]

    def build(self, plan: Plan) -> Trial:
        """Steps whose proof fails are left out."""
        draft = self.draft(plan)
        if draft.plan not in self._trials:
            options = dict.fromkeys(step.rewrite.options for step in draft.plan)
            given = (*self.job.options, *(word for words in options for word in words))
            self._trials[draft.plan] = Trial(
                draft, *self._build(self.job.changed(model=str(draft.path), options=given))
            )
        return self._trials[draft.plan]

    def draft(self, plan: Plan) -> Draft:
        if plan not in self._drafts:
            earlier, steps = plan.split_last_round()
            draft = self._drafts[plan] = self._apply(self.draft(earlier), steps)
            self._drafts.setdefault(draft.plan, draft)
        return self._drafts[plan]

    def propose(self, draft: Draft, wanted: Collection[str]) -> list[Rewrite]:
        return list(self._edit("propose", draft.path, frozenset(wanted), self._sizes))

    def compare(self, draft: Draft) -> Comparison:
        self.progress.announce("Running the rewritten model beside the original")
        rewritten = frozenset().union(*draft.sources.values())
        found: Comparison = self._edit("compare", self._drafts[Plan()].path, draft.path, rewritten, self._sizes)
        return found

    def save(self, draft: Draft, output: Path) -> list[str]:
        return list(self._edit("save", Path(self.job.model), draft.path, output, self._sizes))

    def culprits(self, trial: Trial) -> dict[str, str]:
        """The anchor and type of each operator in the smallest subgraph on which a failed build fails."""
        if trial.failure and trial not in self._culprits:
            found = find_culprit(self.builder, trial.job, trial.failure, self.progress)
            places = {(node.function, node.id): node.op for node in (found.operators if found else ())}
            self._culprits[trial] = {
                trial.draft.anchors[at]: op for at, op in places.items() if at in trial.draft.anchors
            }
        return self._culprits.get(trial, {})

    def anchors_of(self, draft: Draft, ops: Collection[str]) -> set[str]:
        """The operators of some types."""
        places = [(node.function, node.id) for node in formats.read(open_input(draft.path)).operators if node.op in ops]
        return {draft.anchors[place] for place in places if place in draft.anchors}

    def _apply(self, draft: Draft, steps: tuple[Step, ...]) -> Draft:
        steps = tuple(step for step in steps if step.parents <= draft.proofs.keys())
        self.progress.announce("Proving rewrites")
        path = self._new_path()
        anchors, results = self._edit("apply", draft.path, [step.rewrite for step in steps], path, self._sizes)
        new = Draft(path, anchors, dict(draft.proofs), dict(draft.makers), dict(draft.sources))
        for step, (proof, made) in zip(steps, results, strict=True):
            if proof.failure:
                self.refuted[step] = proof
                continue
            new.proofs[step] = proof
            new.sources[step] = frozenset().union(*map(draft.origins, step.rewrite.operators))
            new.makers.update(dict.fromkeys(made, step))
        return new

    def _build(self, job: Job) -> tuple[Job, Report | None, BuildError | None]:
        """Bad usage is raised for the user's own file. For a draft, it is one more way to fail."""
        job = job.changed(workspace=tempfile.mkdtemp(dir=self.job.workspace))
        self.builds += 1
        try:
            return job, run_job(self.builder, job, self.progress).sole_report(), None
        except BuildError as error:
            return job, None, error
        except OpmapError as error:
            if job.model == self.job.model:
                raise
            return job, None, BuildError(str(error))
        finally:
            shutil.rmtree(job.artifact.parent, ignore_errors=True)  # it is as large as the weights

    def _new_path(self) -> Path:
        return self._folder / f"draft{next(self._numbers)}.{self._format}"

    def _edit(self, function: str, *arguments: object) -> Any:
        return self._run("editing the model", partial(_edit, self._format, function, arguments))

    def _run(self, work: str, task: Any) -> Any:
        (ended,) = self._workers.run([task], _TIMEOUT)
        if ended.failure:
            raise OpmapError(f"{self.job.model_name}: {work} {ended.failure}")
        return ended.result


def _edit(format_name: str, function: str, arguments: tuple[object, ...], folder: Path) -> Iterator[object]:
    yield getattr(import_module(f"opmap.formats.{format_name}.fixing.editor"), function)(*arguments)


def _sizes(kind: type[Builder], job: Job, folder: Path) -> Iterator[dict[str, int]]:
    builder = kind()
    yield dict(builder.prober(job).sizes) if isinstance(builder, ProbingBuilder) else {}
