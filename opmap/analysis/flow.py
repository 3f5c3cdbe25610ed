"""The data that passes between operators when the model runs, and how much of it crosses each region's boundary."""

from collections import Counter
from collections.abc import Iterable, Sequence

from opmap.graph import HOST, ON_HOST, Placement
from opmap.graph.macs import Costs, Role
from opmap.reports.model import Report
from opmap.reports.naming import has_functions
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
        # The back ends, first choice first: as they were asked for, or else the busiest that is no CPU library.
        sizes = Counter(target for target in self.targets if target and target != HOST)
        order = sorted(sizes, key=lambda target: (target.lower().startswith(costs.libraries), -sizes[target], target))
        self.ranking = [target for target in dict.fromkeys([*preferred, *order]) if target in sizes]
        self.first_choice = next(iter(self.ranking), None)
        self.has_functions = has_functions(report)
        self.reads: list[list[int]] = []  # by operator, the tensors
        self.users: list[list[int]] = []  # by operator, the operators that read its results
        tensors, users = report.tensors, self.users
        # What reading a tensor comes down to: itself, what a removed operator read, or None for a weight.
        origins = [None if tensor.kind == "constant" else index for index, tensor in enumerate(tensors)]
        for index, operator in enumerate(self.report.operators):
            reads = [origin for tensor in operator.inputs if (origin := origins[tensor]) is not None]
            users.append([])
            removed = operator.status == "removed"
            if removed or (operator.inputs and not reads):
                for tensor in operator.outputs:
                    origins[tensor] = reads[0] if reads else None
            self.reads.append([] if removed else reads)
            for tensor in self.reads[-1]:
                for producer in tensors[tensor].producers:
                    users[producer].append(index)
        self.outputs = [origin for tensor in self.report.outputs if (origin := origins[tensor]) is not None]

    def producers(self, index: int) -> list[int]:
        """The operators whose results an operator reads."""
        tensors = self.report.tensors
        return [producer for tensor in self.reads[index] for producer in tensors[tensor].producers]

    def role(self, index: int) -> Role | None:
        return self.costs.role(self.report.operators[index].op)

    def is_conversion(self, index: int) -> bool:
        return self.role(index) in ("quantize", "dequantize")

    def size(self, tensors: Iterable[int]) -> int | None:
        """The bytes of some tensors together."""
        return total([tensor_bytes(self.report.tensors[tensor]) for tensor in tensors])


def total(parts: Sequence[int | None]) -> int | None:
    """A sum that is unknown if any part is."""
    return None if None in parts else sum(filter(None, parts))


class Boundaries:
    """The tensors that enter and leave each region. Making one sets the regions' estimates."""

    def __init__(self, flow: Flow) -> None:
        self._flow = flow
        regions = flow.report.regions
        self.members: dict[str, list[int]] = {region.name: [] for region in regions}
        self.entering: dict[str, set[int]] = {region.name: set() for region in regions}
        self._leaving: dict[str, set[int]] = {region.name: set() for region in regions}
        self._doubtful: set[str | None] = set()  # next to an unknown operator, which may belong to them
        operators, tensors = flow.report.operators, flow.report.tensors
        for index, operator in enumerate(operators if regions else ()):
            if (main := flow.placements[index]) and main.region:
                self.members[main.region].append(index)
            for tensor in flow.reads[index]:
                producers = tensors[tensor].producers
                if len(producers) != 1 or operators[producers[0]].placements is not operator.placements:
                    self._cross(tensor, operator.placements)
        for tensor in flow.outputs:
            self._cross(tensor, (ON_HOST,))
        for region in regions:
            if members := self.members[region.name]:
                region.macs = total([operators[index].macs for index in members])
            if region.operators and region.name not in self._doubtful:
                region.bytes_in = flow.size(self.entering[region.name])
                region.bytes_out = flow.size(self._leaving[region.name])

    def _cross(self, tensor: int, users: tuple[Placement, ...]) -> None:
        """Record that a tensor is read in some places; in none, if the user is unknown."""
        operators, producers = self._flow.report.operators, self._flow.report.tensors[tensor].producers
        places = {placement.region for placement in users}
        for producer in producers:
            origin = self._flow.placements[producer]
            if origin is None:
                self._doubtful |= places if operators[producer].status == "unknown" else set()
            elif not users:
                self._doubtful.add(origin.region)
            elif len(producers) > 1:  # the host chooses among the results of a branch's arms
                if origin.region:
                    self._leaving[origin.region].update(operators[producer].outputs)
            else:
                places.difference_update([placement.region for placement in operators[producer].placements])
                if places and origin.region:
                    self._leaving[origin.region].add(tensor)
        for place in filter(None, places):
            self.entering[place].add(tensor)
