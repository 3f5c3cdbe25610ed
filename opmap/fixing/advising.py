"""What `opmap fix` would do about the operators that `opmap probe` asked about. Only those operators are built."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import cache

from opmap import formats
from opmap.compilers.protocols import Builder
from opmap.fixing.curing import find_cure
from opmap.fixing.editors import EditError
from opmap.fixing.judging import Goal, host_work
from opmap.fixing.plans import Plan, Step
from opmap.fixing.search import Search
from opmap.fixing.session import can_fix
from opmap.fixing.trials import Trials
from opmap.probing.results import Failure, Probe, Probes
from opmap.progress import Progress
from opmap.running.children import can_fork
from opmap.running.job import Job


@contextmanager
def adviser(builder: Builder, job: Job, progress: Progress) -> Iterator[Callable[[Probes], None]]:
    """Give a function that sets `cure` wherever a proven rewrite gets an operator or a failing subgraph compiled."""
    is_able = can_fix(kind := formats.recognise(job.source()).name)
    with ExitStack() as stack:
        trials = cache(lambda: stack.enter_context(closing(Trials(kind, builder, job, progress))))
        if is_able and not can_fork():
            trials().editor.warm_up()

        def add_cures(found: Probes) -> None:
            refused = [each for each in found.probes if not each.was_offloaded]
            with suppress(EditError):
                if is_able and found.failure:
                    _cure_failure(trials(), found.failure)
                elif is_able and refused:
                    _cure_refusals(trials(), refused)

        yield add_cures


def _cure_failure(trials: Trials, failure: Failure) -> None:
    draft, nodes = trials.draft(Plan()), formats.read(trials.job.source()).operators
    ops = {anchor: node.op for node in nodes if node.id in failure.operators and (anchor := draft.anchor(node))}
    if ops and (steps := find_cure(trials, draft, ops, set())):
        rewritten = {anchor for step in steps for anchor in step.rewrite.operators}
        replaced = dict.fromkeys(op for anchor, op in ops.items() if anchor in rewritten)
        failure.cure = f"{_summary(steps)} in place of {' and '.join(replaced)}"


def _cure_refusals(trials: Trials, probes: list[Probe]) -> None:
    draft = trials.draft(Plan())
    asked = {anchor: each for each in probes if (anchor := draft.anchors.get((each.function, each.id)))}
    if not trials.propose(draft, asked) or not (before := trials.build(Plan(), frozenset(asked))).report:
        return
    after = Search(trials, Goal(), before).explore(before)
    for anchor in asked.keys() & host_work(before).keys() - host_work(after).keys():
        steps = [step for step, sources in after.draft.sources.items() if anchor in sources]
        asked[anchor].cure = _summary(steps) or None


def _summary(steps: Iterable[Step]) -> str:
    """What the operators become, without the clause that says why that is equal."""
    return ", and then ".join(dict.fromkeys(step.rewrite.summary.partition(", as ")[0] for step in steps))
