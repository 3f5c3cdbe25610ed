"""The outcome of a search in the source model's own operators: what was rewritten, and what is left."""

from collections.abc import Container, Iterable, Iterator
from itertools import zip_longest
from math import inf

from opmap.analysis.hints import NOTHING_OFFLOADED
from opmap.fixing.judging import Goal, compiler_costs, has_static_sizes, is_on_host, with_unknown_sizes
from opmap.fixing.plans import Step
from opmap.fixing.results import Left, Rewritten
from opmap.fixing.trials import Trial, Trials
from opmap.formats.editing import NO_MATCH
from opmap.graph import Graph, Node
from opmap.graph.analyses import grouped
from opmap.reports.model import Operator
from opmap.reports.naming import in_function
from opmap.reports.proofs import Proof
from opmap.wording import cite, percent, ranges, shorten, size

_LONGEST_REASON = 240
_UNREACHABLE = "No rewrite was tried, as it is in a subgraph, or has no name to find it by in the model."


class Describer:
    def __init__(self, source: Graph, trials: Trials, start: Trial, tried: Iterable[Step], can_probe: bool) -> None:
        anchors = start.draft.anchors
        nodes = {(node.function, node.id): node for node in source.operators}
        # A call comes before the operators of its function, which have its anchor.
        self._nodes = {anchor: nodes[at] for at, anchor in reversed(anchors.items()) if at in nodes}
        inputs = [each for declared in source.inputs.values() for each in declared if each.type]
        self._has_open_sizes = any(
            size is None and not (name and name in trials.editor.sizes)
            for each in inputs
            for size, name in zip_longest(each.type.shape or () if each.type else (), each.symbols)
        )
        self._main, _ = next(iter(anchors), ("", ""))
        self._trials, self._can_probe = trials, can_probe
        self._tried: dict[str, list[Step]] = {}
        for step in sorted((each for each in tried if not each.parents), key=lambda each: each.rewrite):
            for anchor in step.rewrite.operators:
                self._tried.setdefault(anchor, []).append(step)

    def rewrites(self, trial: Trial) -> Iterator[Rewritten]:
        draft = trial.draft

        def line(step: Step) -> tuple[object, ...]:
            return (
                step.rewrite.rule,
                step.rewrite.summary,
                bool(step.parents),
                *_ops(self._sources(draft.sources[step])),
            )

        for steps in grouped(draft.plan, line).values():
            nodes = self._sources(anchor for step in steps for anchor in draft.sources[step])
            proofs, first = [draft.proofs[step] for step in steps], steps[0]
            inputs, error = min(each.inputs for each in proofs), max(each.error for each in proofs)
            proof = Proof(
                inputs, error, max(each.tolerance for each in proofs), values=min(each.values for each in proofs)
            )
            rule, summary = first.rewrite.rule, first.rewrite.summary
            yield Rewritten(rule, summary, _ops(nodes), self._ids(nodes), len(steps), proof, bool(first.parents))

    def left_on_host(self, trial: Trial, goal: Goal) -> Iterator[Left]:
        """Only the causes, as the other host operators follow them."""
        assert trial.report
        causes, others = ([each for each in same if is_on_host(each)] for same in goal.problems(trial.report))
        held = (trial.report.operators[index] for index in with_unknown_sizes(trial.report))
        unsized = {id(each) for each in held if not has_static_sizes(trial.report, each)}
        for same in grouped(list(filter(_cause, causes)) or causes or others, _cause).values():
            anchors = [anchor for anchor in map(trial.draft.anchor, same) if anchor]
            origins = {each for anchor in anchors for each in trial.draft.origins(anchor)}
            nodes, first = self._sources(origins), same[0]
            inner = [f"{cite(each.id)}{in_function(each.function)}" for each in same if not trial.draft.anchor(each)]
            reason = (
                shorten(" ".join(first.reason.text.split()), _LONGEST_REASON) if first.reason else "no reason given"
            )
            if nodes and _cause(first) and _ops(nodes) != [first.op]:
                reason = f"{first.op}, a part of it: {reason}"
            attempts = self._attempts(origins, trial.draft.proofs) if anchors else _UNREACHABLE
            advice = f"{attempts} {self._advice(nodes, id(first) in unsized)}".strip()
            yield Left(_ops(nodes or same), [*self._ids(nodes), *inner], reason, advice)

    def declined(self, found: Iterable[tuple[list[Step], Trial, Trial]], best: Trial) -> Iterator[str]:
        """The rewrites that save cycles but were taken back for their memory, unless another took their place."""
        rewritten = frozenset().union(*best.draft.sources.values())
        for steps, faster, kept in found:
            origins = faster.draft.all_origins(anchor for step in steps for anchor in step.rewrite.operators)
            if not (faster.report and kept.report and rewritten.isdisjoint(origins)):
                continue
            new, old, nodes = compiler_costs(faster.report), compiler_costs(kept.report), self._sources(origins)
            grown = [f"{size(new[name] - old[name])} more {name}" for name in new if new[name] > old.get(name, inf)]
            if grown and (saved := old.get("cycles", 0) - new.get("cycles", inf)) > 0:
                yield (
                    f"Not kept: {steps[0].rewrite.rule} at {', '.join(_ops(nodes))} {ranges(self._ids(nodes), 4)} would"
                    f" save {percent(saved, old['cycles'])} of the cycles, but need {' and '.join(grown)}."
                )

    def left_failing(self, trial: Trial) -> Iterator[Left]:
        if origins := {each for anchor in self._trials.culprits(trial) for each in trial.draft.origins(anchor)}:
            nodes = self._sources(origins)
            advice = " `opmap probe --save FOLDER` keeps it as a reproducer." * self._can_probe
            reason = "the build fails on this subgraph"
            yield Left(_ops(nodes), self._ids(nodes), reason, self._attempts(origins) + advice)

    def _attempts(self, origins: Iterable[str], kept: Container[Step] = ()) -> str:
        steps = [step for anchor in sorted(origins) for step in self._tried.get(anchor, ())]
        steps = [step for step in steps if step not in kept and self._trials.refuted.get(step) != NO_MATCH]
        refuted = {step.rewrite.rule: self._trials.refuted[step] for step in steps if step in self._trials.refuted}
        built = dict.fromkeys(step.rewrite.rule for step in steps if step not in self._trials.refuted)
        sentences = [f"Tried without enough gain: {', '.join(built)}."] * bool(built)
        sentences += [f"Not proven: {rule} ({shorten(proof.failure or '', 120)})." for rule, proof in refuted.items()]
        return " ".join(sentences) or "No exact rewrite is known."

    def _advice(self, nodes: list[Node], is_unsized: bool) -> str:
        if is_unsized:
            if self._has_open_sizes:
                return "Export the model with static sizes, or give them to the compiler."
            return "A size depends on the data here: pad it to a fixed one, or leave this to the host with --cut."
        if self._can_probe and nodes:
            return f"`opmap probe --operator {nodes[0].id}` asks the compiler what it would accept."
        return "Replace it in the model's source, or leave it on the host."

    def _ids(self, nodes: list[Node]) -> list[str]:
        return [
            node.id if node.function == self._main else cite(node.id) + in_function(node.function) for node in nodes
        ]

    def _sources(self, anchors: Iterable[str]) -> list[Node]:
        nodes = [self._nodes[anchor] for anchor in set(anchors) if anchor in self._nodes]
        return sorted(nodes, key=lambda node: (node.function, len(node.id), node.id))


def _cause(operator: Operator) -> tuple[str, str | None] | None:
    """None for all that are on the host, for no reason of their own, in a build that offloads nothing."""
    reason = operator.reason
    return None if reason and reason.text == NOTHING_OFFLOADED else (operator.op, reason.refusal if reason else None)


def _ops(nodes: Iterable[Node | Operator]) -> list[str]:
    return list(dict.fromkeys(node.op for node in nodes))
