"""Which operator each of a plug-in's refusals is about. Some give its index, some its type, and some nothing."""

from collections import Counter
from collections.abc import Sequence
from itertools import pairwise

from opmap.compilers.litert.npu.log import CUSTOM, Subgraph, Verdict
from opmap.formats.tflite import Model
from opmap.graph import Node
from opmap.graph.analyses import grouped
from opmap.mapping import Refusal


class ContradictionError(Exception):
    """The log is not of this build. The message is a clause."""


class Attribution:
    """`candidates` are the operators that may have been refused, in order; one of a composite, for each call."""

    def __init__(self, source: Model, subgraph: Subgraph, candidates: Sequence[Node]) -> None:
        self._source, self._subgraph, self._candidates = source, subgraph, candidates
        self.named: dict[int, Refusal] = {}  # by index into the candidates: those that the log itself identifies
        self.counted: dict[int, Refusal] = {}  # those that follow because the log has as many refusals as operators
        self.unattributed = Counter[str]()
        verdicts, marks = subgraph.verdicts, [(-1, -1)]
        for at, verdict in enumerate(verdicts):
            if verdict.position is not None:
                index = self._find(verdict, marks[-1][1] + 1)
                self.named[index] = verdict.refusal
                marks.append((at, index))
        for (first, start), (last, end) in pairwise([*marks, (len(verdicts), len(candidates))]):
            self._count(verdicts[first + 1 : last], range(start + 1, end))

    def _find(self, verdict: Verdict, start: int) -> int:
        for index in range(start, len(self._candidates)):
            node = self._candidates[index]
            if self._op(node) == verdict.op and self._is_meant(node, verdict):
                return index
        result = f" ({verdict.result})" if verdict.result else ""
        raise ContradictionError(
            f"it refuses {verdict.op} {verdict.position}{result}, and the build has no such operator on the host"
        )

    def _is_meant(self, node: Node, verdict: Verdict) -> bool:
        """Inlining moves the indices. It also gives a composite's result to the last operator of the body."""
        # A name that is not ASCII may have changed with the log's encoding.
        is_named = not (node.name and verdict.result and node.name.isascii()) or node.name == verdict.result
        if not self._subgraph.has_inlined:
            return is_named and int(node.id) == verdict.position
        is_last = any(value in self._source.outputs[node.function] for value in self._source.results(node))
        return is_named or (is_last and node.function != self._subgraph.function)

    def _count(self, verdicts: list[Verdict], indices: range) -> None:
        """Between two refusals that name their operators, pair the others in order: first those that give a type."""
        by_op = grouped(verdicts, lambda verdict: verdict.op or "")
        untyped = by_op.pop("", [])
        candidates = grouped(indices, lambda index: self._op(self._candidates[index]))
        for op, typed in by_op.items():
            self._pair(typed, candidates.get(op, []))
        rest = [index for index in indices if index not in self.counted]
        self._pair(untyped[:1] if len(rest) == 1 else untyped, rest)  # the first of several errors is the cause

    def _pair(self, verdicts: list[Verdict], indices: list[int]) -> None:
        if len(verdicts) == len(indices):
            self.counted.update(zip(indices, [verdict.refusal for verdict in verdicts], strict=True))
        else:
            self.unattributed.update(verdict.refusal.text for verdict in verdicts)

    def _op(self, node: Node) -> str:
        return CUSTOM if node.op in self._source.custom else node.op
