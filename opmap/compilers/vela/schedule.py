"""A replay of Regor's scheduler, whose regions may pass values to each other without declaring them.

Boundaries then only give each operator a range of regions. The compiler's order of execution settles the rest: it
runs steps depth first, and delays each host operator until its result is needed. So a region is a run of that order,
and ends only where the next step cannot be in it. Wherever the order is in doubt, each possibility is tried; one that
contradicts the file is dropped, and an operator on which the others disagree stays unknown.
"""

from collections import Counter, defaultdict, deque
from collections.abc import Iterator
from itertools import compress
from typing import NamedTuple

from opmap.compilers.vela.lowering import ELEMENTWISE, JOINS, SIMPLE, STAGED, VIEWS, WINDOWS, Lowering, Step
from opmap.compilers.vela.output import OPERATIONS
from opmap.graph import Node
from opmap.graph.analyses import grouped, producer
from opmap.mapping import DEAD, Mapping, Match
from opmap.matching.boundary.anchors import Anchors

_Range = tuple[int, int]
_LEADERS = WINDOWS | {"FULLY_CONNECTED", "TRANSPOSE_CONV"}  # never merged with, or chained to, the operator before
# In a graph with one of these, the parts of a join may be written in reverse.
_STATEFUL = {"ASSIGN_VARIABLE", "LSTM", "READ_VARIABLE", "RNN", "SVDF", "UNIDIRECTIONAL_SEQUENCE_LSTM"}
_LONGEST_CHAIN = 8
_SURE_CHAIN = 3  # a longer one may exceed the hardware's limit on inputs


class _Answer(NamedTuple):
    """Where one possible order puts an operator."""

    regions: tuple[int, ...]
    runs: bool
    is_bounded: bool  # by data flow alone
    is_plausible: bool  # the order agrees with the file around it


_NO_REGION = _Answer((), runs=True, is_bounded=True, is_plausible=True)
_Outcome = tuple[dict[Node, _Answer], int]  # and the number of regions in which the order contradicts the file


def place_by_schedule(mapping: Mapping, anchors: Anchors, chains: bool) -> None:
    """`chains` says whether the NPU runs an operator together with the one before it, as the U85 does."""
    regions: defaultdict[str, list[Node]] = defaultdict(list)
    before: dict[Node, int] = {}  # how many of its function's regions precede a host operator
    for node in mapping.partitioned:
        if node.kind == "operator":
            before[node] = len(regions[node.function])
        elif node.kind == "opaque":
            regions[node.function].append(node)
    on_host = {operator: (before[nodes[0]],) * 2 for operator, nodes in anchors.hosts.items()}
    for sources, counterparts in anchors.lookalikes:
        earliest = before[counterparts[0]] if len(sources) == len(counterparts) else 0
        latest = before[counterparts[-1]] if len(sources) == len(counterparts) else len(regions[sources[0].function])
        on_host.update(dict.fromkeys(sources, (earliest, latest)))
    for function, nodes in grouped(mapping.source.operators, lambda node: node.function).items():
        schedule = _Schedule(anchors, on_host, regions[function], chains)
        mapping.matches.update(schedule.place(nodes, mapping.source.outputs[function]))


class _Schedule:
    """Of one function. `on_host` gives the first region after each host operator, at the earliest and the latest."""

    def __init__(self, anchors: Anchors, on_host: dict[Node, _Range], regions: list[Node], chains: bool) -> None:
        self.anchors, self.on_host, self.regions, self.chains = anchors, on_host, regions, chains
        self.is_vague = False  # some host operators cannot be told apart, and neither extreme need be the truth
        self.writers: dict[Node, list[int]] = {}  # source values to the regions that declare them as results
        self.reads: set[tuple[int, Node]] = set()  # each region with the host operators whose results it takes
        for number, region in enumerate(regions):
            for result in anchors.results(region):
                if (value := anchors.values.get(result)) and value.tensor == result.tensor:
                    self.writers.setdefault(value, []).append(number)
            origins = [anchors.origins.get(producer(operand)) for operand in region.operands]
            self.reads.update((number, origin) for origin in origins if origin)

    def place(self, operators: list[Node], outputs: list[Node]) -> Iterator[tuple[Node, Match]]:
        self.is_vague = any(early != late for early, late in filter(None, map(self.on_host.get, operators)))
        effects = [node for node in operators if not any(result.tensor for result in self.anchors.results(node))]
        ops = {node.op for node in operators}
        # Regor leaves no version in its output, so each release is tried, and those that fit the file best are kept.
        releases = (True, False) if ops & JOINS else (True,)
        tried = [list(self._possibilities(in_place, operators, [*outputs, *effects])) for in_place in releases]
        faults = [min(number for _, number in outcomes) for outcomes in tried]
        orders = [order for found in compress(tried, [n == min(faults) for n in faults]) for order, _ in found]
        for operator in operators:
            if operator in self.on_host:
                continue
            answers = [order[operator] for order in orders if operator in order]
            if not answers:
                yield operator, Match("boundary", note=DEAD)
            elif match := self._match(answers):
                yield operator, match

    def _match(self, answers: list[_Answer]) -> Match | None:
        if not any(answer.runs for answer in answers):  # it is counted with the operators next to it
            answer = max(answers, key=lambda answer: answer.is_plausible)
        else:
            plausible = [answer for answer in answers if answer.is_plausible]
            if not plausible and not all(answer.is_bounded for answer in answers):
                return None
            left = answers if self.is_vague else plausible or answers
            answer, *others = [answer for answer in left if answer.runs] or left
            if any(other.regions != answer.regions for other in others):
                return None
        if not answer.regions:
            return None if answer.runs else Match("boundary", note="needs no command")
        return Match.onto("boundary" if answer.is_bounded else "inferred", *[self.regions[n] for n in answer.regions])

    def _possibilities(self, in_place: bool, operators: list[Node], outputs: list[Node]) -> Iterator[_Outcome]:
        ops = {node.op for node in operators}
        for is_reversed in (False, True) if ops & _STATEFUL and ops & JOINS else (False,):
            for guess in (False, True):
                lowering = Lowering(self.anchors.source, self.on_host, in_place, guess)
                order = lowering.order(operators, outputs, is_reversed)
                self._bound(order, lowering.written)
                yield self._answers(order, lowering, guess)
                if not (lowering.has_guessed or self.is_vague):
                    break

    def _bound(self, order: list[Step], written: dict[Node, Step]) -> None:
        """Narrow each step's range by the declared results and by data flow alone."""
        for step in order:
            step.first, after = self.on_host.get(step.operator) or (0, len(self.regions))
            step.last = after - 1
        for value, numbers in self.writers.items():
            if value in written:
                step = written[value]
                step.last = min(step.last, numbers[-1])
                if step.runs and len(numbers) == 1:
                    step.first = numbers[0]
        for step in order:
            for need in step.needs:
                step.first = max(step.first, need.first)
        for step in reversed(order):
            for need in step.needs:
                need.last = min(need.last, step.last)

    def _answers(self, order: list[Step], lowering: Lowering, is_late: bool) -> _Outcome:
        numbers, doubted = self._run(order, is_late)
        unsure = self._chain(order, lowering, numbers) if self.chains else set()
        for value, declared in self.writers.items():
            if (join := lowering.written.get(value)) and join.operator.op in JOINS:
                doubted.update({numbers[part] for part in join.needs if part in numbers} ^ set(declared))
        answers = {}
        for operator, steps in grouped(order, lambda step: step.operator).items():
            if operator not in self.on_host:
                counted = [step for step in steps if step.runs] or steps[-1:]
                is_possible = all(step.first <= step.last for step in counted)
                regions = sorted({numbers[step] for step in counted}) if is_possible else []
                # Whether a part in another region is copied there, or used in place, decides the operator's regions.
                sure = {numbers[step] for step in steps if step.runs and step.is_sure}
                unsure_parts = {numbers[step] for step in steps if not step.is_sure}
                if len(sure | unsure_parts) > 1 and not unsure_parts <= sure:
                    answers[operator] = _NO_REGION
                    continue
                is_bounded = all(step.first == step.last for step in counted)
                is_plausible = is_possible and doubted.isdisjoint(regions) and unsure.isdisjoint(counted)
                answers[operator] = _Answer(tuple(regions), counted[0].runs, is_bounded, is_plausible)
        return answers, len(doubted | self._overfilled(numbers))

    def _overfilled(self, numbers: dict[Step, int]) -> set[int]:
        """The regions that have fewer operations than their steps need."""
        ops = JOINS | ELEMENTWISE | _LEADERS | STAGED | VIEWS
        needed = Counter(number for step, number in numbers.items() if step.runs and step.operator.op in ops)
        return {n for n, region in enumerate(self.regions) if int(region.attrs.get(OPERATIONS, needed[n])) < needed[n]}

    def _run(self, order: list[Step], is_late: bool) -> tuple[dict[Step, int], set[int]]:
        """Each step's region, and the regions in which that contradicts the file."""
        numbers: dict[Step, int] = {}
        doubted: set[int] = set()
        reads: set[tuple[int, Node]] = set()
        passed: dict[Step, list[Node]] = {}  # the host operators whose results a step passes on without a command
        ready: dict[Step, int] = {}
        current = 0
        for step in order:
            if step.operator in self.on_host:
                ready[step] = self.on_host[step.operator][is_late]
                passed[step] = [step.operator] if step.operator in self.anchors.hosts else []
                continue
            ready[step] = max([step.first, *[ready[need] for need in step.needs]])
            number = max(current, ready[step])
            numbers[step] = min(number, step.last)
            hosts = [host for need in step.needs for host in passed.get(need, ())]
            if not step.runs:
                passed[step] = hosts
                continue
            if number > step.last or number > current + 1:
                doubted.update(range(min(current, step.last), number + 1))
            current = numbers[step]
            reads.update((current, host) for host in hosts)
        doubted.update(number for number, _ in reads ^ self.reads)
        return numbers, doubted

    def _chain(self, order: list[Step], lowering: Lowering, numbers: dict[Step, int]) -> set[Step]:
        """A chain runs as one, so it moves to the region of its last step. Returns the steps that may or may not."""
        chain, unsure = deque[Step](maxlen=_LONGEST_CHAIN), set[Step]()
        last: Step | None = None  # the end of the chain, or a view of it
        for step in order:
            op = step.operator.op
            is_linked = last is not None and last in step.needs and lowering.is_private(last.operator)
            if not step.runs:
                is_silent = step.operator not in self.on_host and not is_linked
                last = last if is_silent else step if op in VIEWS and step in numbers else None
                continue
            if not is_linked or op in _LEADERS:
                chain.clear()
            elif numbers[step] > numbers[chain[-1]]:
                nodes = [member.operator for member in (*chain, step)]
                is_plain = all(n.op in SIMPLE | ELEMENTWISE and n.type == nodes[0].type for n in nodes)
                if is_plain and len(nodes) <= _SURE_CHAIN and op in ELEMENTWISE:
                    numbers.update({member: min(numbers[step], member.last) for member in chain})
                else:
                    unsure.update(chain)
            chain.append(step)
            last = step
        return unsure
