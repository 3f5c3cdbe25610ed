"""How often each region is called, and the data that crosses its boundary."""

from collections import defaultdict

from opmap.analysis.flow import Flow
from opmap.graph import ON_HOST, Placement
from opmap.graph.vocabulary import total
from opmap.mapping import Mapping

_Crossings = defaultdict[str, set[tuple[int, int]]]  # by region: a tensor, and the call that it enters or leaves


class Boundaries:
    """The members of each region, and the tensors that enter it. Making one sets the regions' estimates."""

    def __init__(self, flow: Flow, mapping: Mapping) -> None:
        self._flow = flow
        operators, tensors, regions = flow.report.operators, flow.report.tensors, flow.report.regions
        self.members = defaultdict[str, list[int]](list)
        self.entering: _Crossings = defaultdict(set)
        self._leaving: _Crossings = defaultdict(set)
        self._doubtful: set[str | None] = set()  # next to an operator that may belong to them
        # Of each region that is called again, the last call; and the call that each of its operators is in.
        last = {node.placement.region: node.region_call for node in mapping.partitioned if node.region_call}
        self._calls = {
            index: match.counterparts[0].region_call
            for index, node in enumerate(mapping.source.operators if last else ())
            if (match := mapping.matches.get(node)) and match.counterparts
        }
        for index, operator in enumerate(operators if regions else ()):
            if (main := flow.placements[index]) and main.region:
                self.members[main.region].append(index)
            for tensor in flow.reads[index]:
                producers = tensors[tensor].producers
                if self._calls or len(producers) != 1 or operators[producers[0]].placements != operator.placements:
                    self._cross(tensor, operator.placements, self._calls.get(index))
        for tensor in flow.outputs:
            self._cross(tensor, (ON_HOST,), None)
        for region in regions:
            region.calls = 1 + last.get(region.name, 0)
            if members := self.members[region.name]:
                region.macs = total([operators[index].macs for index in members])
            if region.operators and region.name not in self._doubtful:
                region.bytes_in = flow.size(tensor for tensor, _ in self.entering[region.name])
                region.bytes_out = flow.size(tensor for tensor, _ in self._leaving[region.name])

    def _cross(self, tensor: int, user: tuple[Placement, ...], call: int | None) -> None:
        """Record that an operator with these placements reads a tensor. One with none is unknown."""
        operators, producers = self._flow.report.operators, self._flow.report.tensors[tensor].producers
        places = {placement.region for placement in user}
        for producer in producers:
            origin, made = self._flow.placements[producer], operators[producer]
            if origin is None:
                self._doubtful |= places if made.status == "unknown" else set()
                continue
            if not user or any(p.target == origin.target and p.region is None for p in user):
                self._doubtful.add(origin.region)
            if origin.region is None:
                self._doubtful.update(p.region for p in user if p.target == origin.target)
            origin_call = self._calls.get(producer)
            if len(producers) > 1:  # the host chooses among the results of a branch's arms
                leaving = made.outputs
            else:
                if call is None or origin_call in (call, None):
                    places.difference_update([p.region for p in made.placements if p.region])
                leaving = (tensor,) if places else ()
            if origin.region:
                self._leaving[origin.region].update((result, origin_call or 0) for result in leaving)
        for place in filter(None, places):
            self.entering[place].add((tensor, call or 0))
