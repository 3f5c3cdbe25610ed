"""Where sizes stop being known, and the operators that this keeps on the host."""

from collections import defaultdict
from typing import NamedTuple

from opmap.analysis.flow import Flow, is_static
from opmap.graph import HOST
from opmap.reports.model import Tensor

_STRAY_SHARE = 0.05  # so many operators may be offloaded because the compiler knows a size that opmap does not


class Source(NamedTuple):
    """What an unknown size comes from."""

    inputs: bool  # the model's symbolic dimensions
    operator: int | None = None  # one after which it would be unknown even with those fixed


class UnknownSizes:
    """`held` has the host operators that unknown sizes keep there, each with their source.

    `arithmetic` has the operators in any place that only compute with such sizes, and so fold once they are known.
    """

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        self.held: dict[int, Source] = {}
        self.arithmetic: dict[int, Source] = {}
        tensors = flow.report.tensors
        self._blamed = {i for i in flow.behind if flow.refusal(i) == "sizes"}
        if self._blamed or (flow.behind and flow.ranking and any(t.shape and None in t.shape for t in tensors)):
            by_kind = defaultdict[str | None, dict[int, Source]](dict)
            for index, source in self._trace().items():
                by_kind[self.kind(source)][index] = source
            for affected in by_kind.values():
                self.held.update((index, affected[index]) for index in self._holds(affected))

    def kind(self, source: Source) -> str | None:
        """The kind of operator to fix, or None for the inputs."""
        return None if source.operator is None else self._flow.report.operators[source.operator].op

    def is_blamed(self, index: int) -> bool:
        """Whether the compiler itself names the sizes as its reason."""
        return index in self._blamed

    def _trace(self) -> dict[int, Source]:
        """Each operator that touches an unknown size, with its source."""
        flow, tensors = self._flow, self._flow.report.tensors
        # Tensors that have an unknown size. They include `values`, which hold one as a number.
        unknown = {i: Source(True) for i, t in enumerate(tensors) if t.kind == "input" and None in (t.shape or ())}
        values: set[int] = set()
        are_named = not any(_has_unnamed_size(tensors[tensor]) for tensor in unknown)
        lost: dict[int, Source] = {}  # tensors whose size opmap may know, although the compiler does not
        found: dict[int, Source] = {}
        for index, operator in enumerate(flow.report.operators):
            is_folded = operator.status == "removed" and flow.origins[operator.outputs[0]] is None
            operands = [tensor for tensor in operator.inputs if flow.origins[tensor] is not None]
            sources = [unknown[tensor] for tensor in operands if tensor in unknown]
            source = _joined(sources)
            # A size that follows from named inputs has a name too. Without names, any size may follow from the inputs.
            if source is None or (source.operator is None and are_named):  # noqa: SIM102
                if not is_folded and any(_has_unnamed_size(tensors[tensor]) for tensor in operator.outputs):
                    source = Source(bool(source), flow.duplicates.get(index, index))
            if index in self._blamed or operator.status in ("removed", "unknown"):
                inherited = source or _joined([lost[tensor] for tensor in operator.inputs if tensor in lost])
                if index in self._blamed:
                    source = inherited = inherited or Source(False, index)
                lost.update(dict.fromkeys(operator.outputs, inherited) if inherited else {})
            if source:
                found[index] = source
                if sources and (flow.role(index) == "shape-reader" or values.issuperset(operands)):
                    values.update(operator.outputs)
                    self.arithmetic[index] = source
                for tensor in operator.outputs:
                    if tensor in values or tensors[tensor].shape is None or _has_unnamed_size(tensors[tensor]):
                        unknown[tensor] = source
                    elif not is_static(tensors[tensor]):
                        unknown[tensor] = Source(True)
        return found

    def _holds(self, affected: dict[int, Source]) -> list[int]:
        """Those that are on the host for their sizes. Some targets take any size, and some compilers ignore symbols."""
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


def _joined(sources: list[Source]) -> Source | None:
    if len(sources) < 2:
        return sources[0] if sources else None
    operators = [source.operator for source in sources if source.operator is not None]
    return Source(any(source.inputs for source in sources), min(operators, default=None))


def _has_unnamed_size(tensor: Tensor) -> bool:
    shape = tensor.shape or ()
    return None in shape and (not tensor.symbols or (None, None) in zip(shape, tensor.symbols, strict=False))
