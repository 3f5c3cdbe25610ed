"""Where sizes stop being known, and the operators that this keeps on the host.

Sizes are blamed only on evidence: the compiler's reasons name shapes, or it gives none and offloads only operators of
known size.
"""

from collections import defaultdict
from typing import NamedTuple

from opmap.analysis.flow import Flow, is_static
from opmap.graph import HOST
from opmap.reports.model import Operator, Tensor

_STRAY_SHARE = 0.05  # so many operators may be offloaded because the compiler knows a size that opmap does not


class SizeSource(NamedTuple):
    """What an unknown size comes from."""

    inputs: bool  # the model's symbolic dimensions
    operator: int | None = None  # one after which it would be unknown even with those fixed


class UnknownSizes:
    """`held` has the host operators that unknown sizes keep there, each with their source.

    `arithmetic` has the operators in any place that only compute with such sizes, and so fold once they are known.
    """

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.held: dict[int, SizeSource] = {}
        self.arithmetic: dict[int, SizeSource] = {}
        tensors = flow.report.tensors
        self._blamed = {i for i in flow.behind if flow.refusal(i) == "sizes"}
        if self._blamed or (flow.behind and flow.ranking and any(t.shape and None in t.shape for t in tensors)):
            by_kind = defaultdict[str | None, dict[int, SizeSource]](dict)
            tracer = _Tracer(flow, self._blamed)
            self.arithmetic = tracer.arithmetic
            for index, source in tracer.affected.items():
                by_kind[self.kind(source)][index] = source
            for affected in by_kind.values():
                self.held.update((index, affected[index]) for index in self._holds(affected))

    def kind(self, source: SizeSource) -> str | None:
        """The kind of operator to fix, or None for the inputs."""
        return None if source.operator is None else self._flow.report.operators[source.operator].op

    def is_blamed(self, index: int) -> bool:
        """Whether the compiler itself names the sizes as its reason."""
        return index in self._blamed

    def _holds(self, affected: dict[int, SizeSource]) -> list[int]:
        """Return the affected operators that are on the host because of their sizes.

        Not all are: some targets take any size, and some compilers ignore symbols.
        """
        flow, operators, tensors = self._flow, self._flow.report.operators, self._flow.report.tensors
        on_host = [index for index in affected if flow.targets[index] == HOST and flow.refusal(index) != "on purpose"]
        blamed = [index for index in on_host if index in self._blamed]
        dynamic = {i for i in affected if any(None in (tensors[t].shape or ()) for t in operators[i].outputs)}
        if sum(operators[index].status == "offloaded" for index in dynamic) > _STRAY_SHARE * len(dynamic):
            return blamed
        if blamed and dynamic:
            return on_host
        if not blamed and any(map(flow.refusal, on_host)):
            return []
        # Either clue alone is weak. It counts if the sizes reach a host operator that would otherwise be offloaded.
        reached = [index for index in on_host if affected[index].operator != index]
        return on_host if any(flow.is_heavy(i) or operators[i].op in flow.offloaded_ops for i in reached) else []


class _Tracer:
    """Follows unknown sizes through the model, from the inputs and operators at which they begin."""

    def __init__(self, flow: Flow, blamed: set[int]) -> None:
        """`blamed` has the operators that the compiler refused for their sizes."""
        self._flow, self._blamed, self._tensors = flow, blamed, flow.report.tensors
        self.affected: dict[int, SizeSource] = {}  # the operators that touch an unknown size
        self.arithmetic: dict[int, SizeSource] = {}  # those of them that only compute with sizes
        # The tensors that have an unknown size. They include `_size_values`, which hold one as a number.
        self._unknown = {
            i: SizeSource(True) for i, t in enumerate(self._tensors) if t.kind == "input" and None in (t.shape or ())
        }
        self._size_values: set[int] = set()
        self._unknown_to_compiler: dict[int, SizeSource] = {}  # tensors whose size opmap may know all the same
        self._inputs_are_named = not any(_has_unnamed_size(self._tensors[tensor]) for tensor in self._unknown)
        for index, operator in enumerate(flow.report.operators):
            self._visit(index, operator)

    def _visit(self, index: int, operator: Operator) -> None:
        operands = [tensor for tensor in operator.inputs if self._flow.origins[tensor] is not None]
        read = [self._unknown[tensor] for tensor in operands if tensor in self._unknown]
        source = _joined(read)
        if self._begins_unknown_size(operator, source):
            source = SizeSource(bool(source), self._flow.duplicates.get(index, index))
        if not (source := self._follow_refusal(index, operator, source)):
            return
        self.affected[index] = source
        if read and (self._flow.role(index) == "shape-reader" or self._size_values.issuperset(operands)):
            self._size_values.update(operator.outputs)
            self.arithmetic[index] = source
        for result in operator.outputs:
            tensor = self._tensors[result]
            if result in self._size_values or tensor.shape is None or _has_unnamed_size(tensor):
                self._unknown[result] = source
            elif not is_static(tensor):
                self._unknown[result] = SizeSource(True)

    def _begins_unknown_size(self, operator: Operator, inherited: SizeSource | None) -> bool:
        """Whether a result has an unknown size that the operands do not account for.

        A size that follows from named inputs has a name too. Without names, any size may follow from the inputs.
        """
        if inherited and (inherited.operator is not None or not self._inputs_are_named):
            return False
        is_folded = operator.status == "removed" and self._flow.origins[operator.outputs[0]] is None
        return not is_folded and any(_has_unnamed_size(self._tensors[tensor]) for tensor in operator.outputs)

    def _follow_refusal(self, index: int, operator: Operator, source: SizeSource | None) -> SizeSource | None:
        """Give a source to an operator that was refused for its sizes, even if opmap knows them.

        A run of such operators, with any removed or unknown ones between them, shares the source of its first.
        """
        if index not in self._blamed and operator.status not in ("removed", "unknown"):
            return source
        passed = self._unknown_to_compiler
        inherited = source or _joined([passed[tensor] for tensor in operator.inputs if tensor in passed])
        if index in self._blamed:
            source = inherited = inherited or SizeSource(False, index)
        if inherited:
            passed.update(dict.fromkeys(operator.outputs, inherited))
        return source


def _joined(sources: list[SizeSource]) -> SizeSource | None:
    if len(sources) < 2:
        return sources[0] if sources else None
    operators = [source.operator for source in sources if source.operator is not None]
    return SizeSource(any(source.inputs for source in sources), min(operators, default=None))


def _has_unnamed_size(tensor: Tensor) -> bool:
    shape = tensor.shape or ()
    return None in shape and (not tensor.symbols or (None, None) in zip(shape, tensor.symbols, strict=False))
