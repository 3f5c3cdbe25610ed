"""Where to cut a model into a host's part, one region of an accelerator, and another host's part.

The region has the most MACs. Among such regions, it has the fewest bytes across its boundary, where one element-wise
operation that stays on the accelerator is worth one byte. A minimum cut decides only what the heaviest run of offloaded
operators leaves open, which is little in a model that has its fallbacks at the ends.
"""

from collections import Counter
from collections.abc import Callable, Collection, Hashable, Iterable, Mapping
from typing import NamedTuple

import networkx as nx

from opmap.analysis.units import Units
from opmap.graph import Graph, Node
from opmap.graph.analyses import live_values
from opmap.reports.model import Operator

_MOST_OPEN = 3000  # operators; a maximum flow over more would take longer than the rest of a report
_FUSED_FACTOR = 64  # on the bytes of a tensor inside a fused kernel, whose pieces the compiler may refuse
_EARLY, _LATE = "early", "late"  # the source and the sink


class Cut(NamedTuple):
    """Operators are those of the main function, in order. Dead ones are in no part."""

    before: list[Node]
    region: list[Node]
    after: list[Node]
    copied: set[Node]  # operators that are repeated in each part that reads their results
    entering: list[Node]  # the values that the region reads
    leaving: list[Node]
    macs: int  # in the region, with a guess for operators of unknown size


def find_cut(
    source: Graph, placed: Mapping[Node, Operator], target: str, least_macs: float = 0, refused: Collection[Node] = ()
) -> Cut | None:
    """`placed` says where a build put each operator. `refused` are to stay on the host, whatever it says.

    Returns None if no region has `least_macs`, or if the model's state would be in several parts.
    """
    units = Units(source, placed, target, refused)
    stage = _heaviest_stage(units)
    core = {unit for unit in stage if units.macs[unit]} or stage
    bounds = _Bounds(units, core)
    possible = units.offloaded - bounds.before - bounds.after
    if not core or not core <= possible or sum(units.macs[unit] for unit in possible) < least_macs:
        return None
    region = _Network(units, bounds).best_region() if len(bounds.open) <= _MOST_OPEN else stage
    # Light operators that touch the work only through the host would be a further region.
    beside = {unit: [each for each in units.earlier[unit] + units.later[unit] if each in region] for unit in region}
    region = _reached(core.union(filter(units.macs.get, region)), beside)
    before = _reached(region, units.earlier) - region
    macs = sum(units.macs[unit] for unit in region)
    if macs < least_macs or not before.isdisjoint(_reached(region, units.later)):
        return None
    crossing = [(value, units.maker(value) in region, readers) for value, readers in units.readers.items()]
    return Cut(
        [unit for unit in units.earlier if unit in before],
        [unit for unit in units.earlier if unit in region],
        [unit for unit in units.earlier if unit not in region and unit not in before],
        units.copied,
        [value for value, is_inside, readers in crossing if not is_inside and not region.isdisjoint(readers)],
        [value for value, is_inside, readers in crossing if is_inside and not region.issuperset(readers)],
        macs,
    )


def _heaviest_stage(units: Units) -> set[Node]:
    """The heaviest set of offloaded operators that are equally many trips to the host from the inputs, or the outputs.

    No path between two of them leads over the host, so they can be one region.
    """
    order, stages = list(units.earlier), []
    for walk, neighbours in ((order, units.earlier), (order[::-1], units.later)):
        trips: dict[Node, int] = {}
        macs, elements = Counter[int](), Counter[int]()
        for unit in walk:
            is_on_host = unit not in units.offloaded
            earlier = [trips.get(other, 0) + (is_on_host and other in units.offloaded) for other in neighbours[unit]]
            trips[unit] = max(earlier, default=0)
            if not is_on_host:
                macs[trips[unit]] += units.macs[unit]
                elements[trips[unit]] += units.elements[unit]
        stages += [((macs[stage], elements[stage]), stage, trips) for stage in elements if elements[stage]]
    if not stages:
        return set()
    _, best, trips = max(stages, key=lambda each: each[0])
    return {unit for unit in units.offloaded if trips[unit] == best}


def _reached(starts: Iterable[Node], neighbours: Mapping[Node, list[Node]]) -> set[Node]:
    return live_values(starts, neighbours.__getitem__)


class _Bounds:
    """What follows for the other operators once `core` is in the region."""

    def __init__(self, units: Units, core: set[Node]) -> None:
        self.not_after, self.not_before = _reached(core, units.earlier), _reached(core, units.later)
        self.before = _reached(self.not_after - units.offloaded, units.earlier)
        self.after = _reached(self.not_before - units.offloaded, units.later)
        decided = self.before | self.after | (self.not_after & self.not_before)
        self.open = [unit for unit in units.earlier if unit not in decided]


class _Network:
    """The flow network whose minimum cut gives the best region.

    Each operator has a node for the region's start and one for its end. That node is on the side of the source, or
    early, if the operator lies before that boundary. What the bounds decide is merged into the source or the sink.
    """

    def __init__(self, units: Units, bounds: _Bounds) -> None:
        self._units, self._bounds = units, bounds
        self._graph: nx.DiGraph[Hashable] = nx.DiGraph()
        self._graph.add_nodes_from([_EARLY, _LATE])
        undecided = set(bounds.open)
        sizes = {
            value: units.bytes(value) * (_FUSED_FACTOR if value in units.fused else 1)
            for value, readers in units.readers.items()
            if not undecided.isdisjoint([units.maker(value), *readers])
        }
        # Each outweighs all of those after it: a MAC; a byte or an element; a byte, to break a tie; an operator.
        tie = len(undecided) + 1
        element = tie * (2 * sum(sizes.values()) + 1)
        mac = element * (2 * sum(sizes.values()) + sum(units.elements.values()) + 2)
        for unit in bounds.open:
            self._add_operator(unit, mac * units.macs[unit] + element * units.elements[unit] + 1)
        for side in (self._start, self._end):
            for unit in bounds.open:  # what the bounds decide already keeps its order
                for earlier in units.earlier[unit]:
                    self._link(side(unit), side(earlier))
            for value, size in sizes.items():
                self._add_tensor(value, side, size * (element + tie))

    def best_region(self) -> set[Node]:
        _, (early, _) = nx.minimum_cut(self._graph, _EARLY, _LATE, flow_func=nx.flow.boykov_kolmogorov)
        return {unit for unit in self._units.offloaded if self._end(unit) in early and self._start(unit) not in early}

    def _start(self, unit: Node) -> Hashable:
        return _EARLY if unit in self._bounds.before else _LATE if unit in self._bounds.not_before else (unit, "start")

    def _end(self, unit: Node) -> Hashable:
        return _EARLY if unit in self._bounds.not_after else _LATE if unit in self._bounds.after else (unit, "end")

    def _add_operator(self, unit: Node, worth: int) -> None:
        """An offloaded operator's worth is lost outside the region. Any other is before both boundaries or neither."""
        start, end = self._start(unit), self._end(unit)
        self._link(start, end)
        if unit in self._units.offloaded:
            self._link(start, _LATE, capacity=worth)
            self._link(_EARLY, end, capacity=worth)
        else:
            self._link(end, start)

    def _add_tensor(self, value: Node, side: Callable[[Node], Hashable], price: int) -> None:
        """A tensor crosses a boundary once, however many read it there. One that skips the region crosses both."""
        tail = side(maker) if (maker := self._units.maker(value)) else _EARLY
        heads = [side(reader) if reader else _LATE for reader in self._units.readers[value]]
        if tail != _LATE and set(heads) != {_EARLY}:
            self._link(tail, (value, side), capacity=price)
            for head in heads:
                self._link((value, side), head)

    def _link(self, tail: Hashable, head: Hashable, **capacity: int) -> None:
        """An edge without a capacity is never cut, so it says: if the tail is early, then so is the head."""
        if tail not in (head, _LATE) and head != _EARLY and (tail, head) != (_EARLY, _LATE):
            self._graph.add_edge(tail, head, **capacity)
