"""Making the draft of a plan, and building it, or a part of it, with the real compiler."""

import shutil
import tempfile
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from opmap import formats
from opmap.compilers.protocols import Builder, ProbingBuilder
from opmap.errors import BuildError, OpmapError
from opmap.fixing.editors import EditError, RemoteEditor
from opmap.fixing.plans import Plan, Step
from opmap.formats.editing import Anchors, Rewrite
from opmap.graph import Node
from opmap.graph.analyses import grouped
from opmap.inputs import open_input
from opmap.probing.bisection import find_culprit
from opmap.progress import SILENT, Progress
from opmap.reports.model import Operator, Report
from opmap.reports.proofs import Comparison, Proof
from opmap.running.building import build_in_worker, run_job
from opmap.running.children import can_fork
from opmap.running.job import Job
from opmap.wording import count

Focus = frozenset[str]  # anchors of the source's operators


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

    def anchor(self, operator: Operator | Node) -> str | None:
        """None for an operator that the format cannot rewrite, such as one in a loop's body."""
        return self.anchors.get((operator.function, operator.id))

    def origins(self, anchor: str) -> frozenset[str]:
        """The source's operators that one of this draft stands for."""
        return self.sources[self.makers[anchor]] if anchor in self.makers else frozenset([anchor])

    def all_origins(self, anchors: Iterable[str | None]) -> Focus:
        return frozenset(origin for each in anchors if each is not None for origin in self.origins(each))

    def standing_for(self, focus: Focus) -> set[str]:
        """The operators of this draft that stand for any of some of the source's."""
        return {anchor for anchor in self.anchors.values() if not focus.isdisjoint(self.origins(anchor))}

    def step(self, rewrite: Rewrite, is_for_refusal: bool) -> Step:
        """A rewrite of this draft's operators, as a step of the next round."""
        return Step(rewrite, frozenset(self.makers_of(rewrite.operators)), self.plan.next_round, is_for_refusal)

    def makers_of(self, anchors: Iterable[str]) -> list[Step]:
        return list(dict.fromkeys(self.makers[each] for each in sorted(anchors) if each in self.makers))


@dataclass(eq=False)
class Trial:
    """A draft and its build. It has either a report or a failure.

    With a `focus`, only the operators that stand for those were built, and the draft has the anchors of that part.
    """

    draft: Draft
    job: Job
    report: Report | None = None
    failure: BuildError | None = None
    focus: Focus | None = None


class Trials:
    """Each plan is drafted and built at most once. Call `close` to stop the worker that edits models."""

    def __init__(self, format_name: str, builder: Builder, job: Job, progress: Progress) -> None:
        self.builder, self.progress = builder, progress
        self.job = job.changed(wants_report=True, needs_code=False)
        self.builds = self.part_builds = 0
        self.refuted: dict[Step, Proof] = {}  # the steps whose proof failed
        self.editor = RemoteEditor(format_name, builder, self.job)
        self._format = format_name
        self._drafts: dict[Plan, Draft] = {}
        self._trials: dict[tuple[Plan, Focus | None, tuple[str, ...]], Trial] = {}
        self._culprits: dict[Trial, dict[str, str]] = {}
        self._confirmed: set[str] = set()  # errors of builds in a new process
        self._proposals: dict[tuple[Path, frozenset[str]], list[Rewrite]] = {}

    def close(self) -> None:
        self.editor.close()

    def start(self) -> Trial:
        """Build the user's own file, and make the first draft."""
        self.editor.warm_up()
        built = self.build_file(self.job, self.progress)
        self.builds += 1
        trial = self._trials[Plan(), None, ()] = self._traced(Trial(self.draft(Plan()), *built))
        return trial

    def build(self, plan: Plan, focus: Focus | None = None, options: tuple[str, ...] = ()) -> Trial:
        """Steps whose proof fails are left out. `options` follow the user's own."""
        draft = self.draft(plan)
        if (key := (draft.plan, focus, options)) not in self._trials:
            job = self.job.changed(model=str(draft.path), options=(*self.job.options, *options))
            trial = self._build_whole(draft, job) if focus is None else self._build_part(draft, job, focus)
            self._trials[key] = self._traced(trial)
        return self._trials[key]

    def draft(self, plan: Plan) -> Draft:
        if plan not in self._drafts and not plan.steps:
            self._drafts[plan] = Draft(*self.editor.start())
        elif plan not in self._drafts:
            earlier, steps = plan.split_last_round()
            draft = self._drafts[plan] = self._apply(self.draft(earlier), steps)
            self._drafts.setdefault(draft.plan, draft)
        return self._drafts[plan]

    def propose(self, draft: Draft, wanted: Collection[str], for_memory: bool = False) -> list[Rewrite]:
        if (key := (draft.path, frozenset(wanted))) not in self._proposals:
            self._proposals[key] = self.editor.propose(*key)
        return [each for each in self._proposals[key] if each.is_for_memory == for_memory]

    def compare(self, draft: Draft) -> Comparison:
        self.progress.announce("Running the rewritten model beside the original")
        return self.editor.compare(self.draft(Plan()).path, draft.path, frozenset().union(*draft.sources.values()))

    def save(self, draft: Draft, output: Path) -> list[str]:
        return self.editor.save(draft.path, output)

    def culprits(self, trial: Trial) -> dict[str, str]:
        """The anchor and type of each operator in the smallest subgraph on which a failed build fails."""
        if trial.failure and trial not in self._culprits:
            job = trial.job if trial.focus else trial.job.changed(model=str(trial.draft.path))  # a draft is light
            found = find_culprit(self.builder, job, trial.failure, self.progress)
            nodes = found.operators if found else ()
            self._culprits[trial] = {anchor: node.op for node in nodes if (anchor := trial.draft.anchor(node))}
        return self._culprits.get(trial, {})

    def anchors_of(self, draft: Draft, ops: Collection[str]) -> set[str]:
        """The operators of some types."""
        nodes = formats.read(open_input(draft.path)).operators
        return {anchor for node in nodes if node.op in ops and (anchor := draft.anchor(node))}

    def _apply(self, draft: Draft, steps: tuple[Step, ...]) -> Draft:
        if not (steps := tuple(step for step in steps if step.parents <= draft.proofs.keys())):
            return draft
        self.progress.announce(f"Proving {count(len(steps), 'rewrite')}")
        try:
            path, anchors, results = self.editor.apply(draft.path, [step.rewrite for step in steps])
        except EditError as error:
            return self._apply_despite(error, draft, steps)
        new = Draft(path, anchors, dict(draft.proofs), dict(draft.makers), dict(draft.sources))
        for step, (proof, made) in zip(steps, results, strict=True):
            if proof.failure:
                self.refuted[step] = proof
                continue
            new.proofs[step] = proof
            new.sources[step] = draft.all_origins(step.rewrite.operators)
            new.makers.update(dict.fromkeys(made, step))
        return new

    def _apply_despite(self, error: EditError, draft: Draft, steps: tuple[Step, ...]) -> Draft:
        """An edge input can crash the runtime. That costs only the copies of the rewrite that was being proven."""
        if len(causes := grouped(steps, lambda step: step.cause)) == 1:
            self.refuted.update(dict.fromkeys(steps, Proof(failure=f"the proof {error.ending}")))
            return draft
        for same in causes.values():
            draft = self._apply(draft, tuple(same))
        return draft

    def _build_whole(self, draft: Draft, job: Job) -> Trial:
        self.builds += 1
        return Trial(draft, *self.build_file(job.changed(model_name=f"the rewritten {job.model_name}"), self.progress))

    def _build_part(self, draft: Draft, job: Job, focus: Focus) -> Trial:
        self.part_builds += 1
        self.progress.announce(f"Trying rewrites on a part of the model: build {self.part_builds}")
        kept = draft.standing_for(focus)
        try:
            path, anchors = self.editor.cut(draft.path, {at: a for at, a in draft.anchors.items() if a in kept})
        except EditError as error:
            return Trial(replace(draft, anchors={}), job, None, BuildError(str(error)), focus)
        return Trial(replace(draft, anchors=anchors), *self._build_small(job.changed(model=str(path))), focus)

    def _build_small(self, job: Job) -> tuple[Job, Report | None, BuildError | None]:
        """Without fork, starting Python is most of a part's build, so the editor's worker does it.

        An earlier build there might be the cause of an error, so each counts only once a new process has had it too.
        """
        if not can_fork() and isinstance(self.builder, ProbingBuilder):
            own = job.changed(workspace=tempfile.mkdtemp(dir=self.job.workspace))
            with suppress(EditError):
                if isinstance(result := self.editor.run(partial(build_in_worker, self.builder, own)), Report):
                    return own, result, None
                if str(result) in self._confirmed:
                    return own, None, result
        job, report, error = self.build_file(job, SILENT)
        if error:
            self._confirmed.add(str(error))
        return job, report, error

    def build_file(self, job: Job, progress: Progress) -> tuple[Job, Report | None, BuildError | None]:
        """Bad usage is raised for the user's own file. For a draft, it is one more way to fail."""
        job = job.changed(workspace=tempfile.mkdtemp(dir=self.job.workspace))
        try:
            return job, run_job(self.builder, job, progress).sole_report(), None
        except BuildError as error:
            return job, None, error
        except OpmapError as error:
            if job.model == self.job.model:
                raise
            return job, None, BuildError(str(error))
        finally:
            shutil.rmtree(job.artifact.parent, ignore_errors=True)  # it is as large as the weights

    def _traced(self, trial: Trial) -> Trial:
        """A compiler that imports the model, as TVM does, reports on operators of its own. Their names lead back."""
        report = trial.report or (trial.failure and trial.failure.report)
        if not report or report.format == self._format:
            return trial
        named = grouped(formats.read(trial.job.source()).operators, lambda node: node.name)
        by_name = {name: trial.draft.anchor(node) for name, (node, *others) in named.items() if name and not others}
        found = {(each.function, each.id): a for each in report.operators if (a := by_name.get(each.name or ""))}
        return replace(trial, draft=replace(trial.draft, anchors={**trial.draft.anchors, **found}))
