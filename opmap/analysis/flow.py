"""The data that passes between operators when the model runs."""

from collections import Counter
from collections.abc import Hashable, Iterable, Sequence
from functools import cached_property

from opmap.graph import HOST
from opmap.graph.analyses import post_order
from opmap.graph.macs import CostRole, Costs
from opmap.graph.vocabulary import total
from opmap.reports.model import RefusalKind, Report, Tensor
from opmap.reports.sizes import tensor_bytes


class Flow:
    """A report's dataflow, seen through removed operators and without weights.

    The report must hold one operator a call, each after those that it reads. Operators and tensors are indices.
    """

    def __init__(self, report: Report, costs: Costs, preferred: Sequence[str] = ()) -> None:
        self.report, self.costs = report, costs
        self.placements = [report.placement_of(operator) for operator in report.operators]
        # The target of each operator: `host` for the host under any name, None if removed or unknown.
        self.targets = [
            (HOST if operator.status == "host" else placement.target) if placement else None
            for operator, placement in zip(report.operators, self.placements, strict=True)
        ]
        self.ranking = _rank_targets(self.targets, preferred, costs.libraries)
        self.first_choice = next(iter(self.ranking), None)
        # The operators that stayed behind: on the host, or on a back end of lower rank.
        self.behind = [index for index, target in enumerate(self.targets) if target and target != self.first_choice]
        self.unknown = [index for index, operator in enumerate(report.operators) if operator.status == "unknown"]
        self._roles = {op: costs.role(op) for op in {operator.op for operator in report.operators}}

        tensors = report.tensors
        self.duplicates = _duplicates(report)
        # The tensor that is really read for each: itself, None for a constant, or what replaces a removed result.
        self.origins = origins = [None if t.kind == "constant" else index for index, t in enumerate(tensors)]
        self.reads: list[list[int]] = []  # by operator, the tensors
        self.producers: list[list[int]] = []  # by operator, those whose results it reads
        for index in range(len(report.operators)):
            reads = self._read_or_bypass(index)
            self.reads.append(reads)
            self.producers.append([producer for tensor in reads for producer in tensors[tensor].producers])
        self.outputs = [origin for tensor in report.outputs if (origin := origins[tensor]) is not None]

    def _read_or_bypass(self, index: int) -> list[int]:
        """Return the tensors that an operator reads. If it does not run, redirect its results and return none."""
        operators, tensors, origins = self.report.operators, self.report.tensors, self.origins
        operator = operators[index]
        reads = [origin for tensor in operator.inputs if (origin := origins[tensor]) is not None]
        # An operator on constants counts as a weight, unless it must run to find the size of its result.
        is_weight = (
            operator.inputs and not reads and not any(None in (tensors[t].shape or ()) for t in operator.outputs)
        )
        if operator.status != "removed" and not is_weight:
            return reads
        is_folded = not reads or (self.role(index) == "shape-reader" and is_static(tensors[reads[0]]))
        kept = operators[self.duplicates[index]].outputs if index in self.duplicates else None
        for position, tensor in enumerate(operator.outputs):
            origins[tensor] = None if is_folded else kept[position] if kept else reads[0]
        return []

    @cached_property
    def users(self) -> list[list[int]]:
        """For each operator, the operators that read its results."""
        users: list[list[int]] = [[] for _ in self.producers]
        for index, producers in enumerate(self.producers):
            for producer in producers:
                users[producer].append(index)
        return users

    @cached_property
    def order(self) -> Sequence[int]:
        """Each operator after its producers. Of two duplicates, a compiler may keep the later."""
        indices = range(len(self.producers))
        return post_order(indices, self.producers.__getitem__) if self.duplicates else indices

    @cached_property
    def offloaded_ops(self) -> set[str]:
        return {operator.op for operator in self.report.operators if operator.status == "offloaded"}

    def role(self, index: int) -> CostRole | None:
        return self._roles[self.report.operators[index].op]

    def is_conversion(self, index: int) -> bool:
        return self.role(index) in ("quantize", "dequantize")

    def is_heavy(self, index: int) -> bool:
        """Whether an operator is a convolution or a product, of any size."""
        operator = self.report.operators[index]
        return bool(self.costs.known(operator.op) if operator.macs is None else operator.macs)

    def refusal(self, index: int) -> RefusalKind | None:
        """The class of the compiler's reason for leaving an operator, if it gave one."""
        reason = self.report.operators[index].reason
        return reason.refusal if reason and reason.kind == "compiler" else None

    def compiler_reason(self, index: int) -> str:
        reason = self.report.operators[index].reason
        return reason.text if reason and reason.kind == "compiler" else ""

    def size(self, tensors: Iterable[int]) -> int | None:
        """The bytes of some tensors together."""
        return total([tensor_bytes(self.report.tensors[tensor]) for tensor in tensors])


def _rank_targets(targets: list[str | None], preferred: Sequence[str], libraries: tuple[str, ...]) -> list[str]:
    """Order the back ends, first choice first: as they were asked for, then by size, with CPU libraries last."""
    sizes = Counter(target for target in targets if target and target != HOST)
    order = sorted(sizes, key=lambda target: (target.lower().startswith(libraries), -sizes[target], target))
    return [target for target in dict.fromkeys([*preferred, *order]) if target in sizes]


def _duplicates(report: Report) -> dict[int, int]:
    """Map each removed operator to an operator that runs and computes the same, if there is one."""
    operators = report.operators
    removed = {operator.op for operator in operators if operator.status == "removed"}
    if not any(operator.op in removed and operator.status != "removed" for operator in operators):
        return {}
    first: dict[int, int] = {}  # a tensor, to the first with the same value
    classes: dict[Hashable, list[int]] = {}
    for index, operator in enumerate(operators):
        if operator.op in removed:
            operands = [first.get(tensor, tensor) for tensor in operator.inputs]
            same = classes.setdefault((operator.op, len(operator.outputs), *operator.attrs.items(), *operands), [])
            same.append(index)
            first.update(zip(operator.outputs, operators[same[0]].outputs, strict=True))
    found: dict[int, int] = {}
    for same in classes.values():
        for kept in [index for index in same if operators[index].status != "removed"][:1]:
            found.update((index, kept) for index in same if operators[index].status == "removed")
    return found


def is_static(tensor: Tensor) -> bool:
    return tensor.shape is not None and None not in tensor.shape
