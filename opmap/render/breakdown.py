"""The tables of `--by layer` and `--by kind`, for every format that shows them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from heapq import heappop, heappush
from operator import sub
from typing import NamedTuple

from opmap.render.listing import explain, shared_reason
from opmap.render.view import Shown
from opmap.reports.layers import Layer, layer_tree
from opmap.reports.measures import Measure
from opmap.reports.model import UNATTRIBUTED, Reason
from opmap.reports.naming import has_functions, name_operator
from opmap.wording import count, shorten

_MOST_ROWS = 44  # with the summary above them, one tall screen
_FEWEST_POOLED = 8  # rows that must be left for a layer to be opened in part


class Entry(NamedTuple):
    """A row. Its figures include those of the deeper rows under it."""

    name: str
    depth: int
    targets: dict[str, int]  # its operators, without constants and quantise/dequantise pairs
    costs: list[float | None]  # for each of the table's measures
    why: str = ""


class Breakdown(NamedTuple):
    first: str  # the titles of the first and the last column
    last: str
    measures: list[Measure]
    entries: list[Entry]

    @property
    def targets(self) -> list[str]:
        """The busiest first."""
        counts = Counter[str]()
        for entry in self.entries:
            counts.update({} if entry.depth else entry.targets)
        return [target for target, _ in counts.most_common()]

    def cells(self, indent: str = "  ") -> list[list[str]]:
        """A heading and the rows, with a column of counts for each target. Empty columns are left out."""
        targets = self.targets
        rows = [[self.first, *targets, *(measure.title for measure in self.measures), self.last]]
        for name, depth, counts, costs, why in self.entries:
            numbers = [f"{counts[target]:,}" if target in counts else "" for target in targets]
            figures = [measure.words(cost) for measure, cost in zip(self.measures, costs, strict=True)]
            rows.append([indent * depth + shorten(name, 60), *numbers, *figures, why])
        used = [at for at in range(len(rows[0])) if not at or any(row[at] not in ("", "unknown") for row in rows[1:])]
        return [[row[at] for at in used] for row in rows]


def breakdown(shown: Shown) -> Breakdown | None:
    return {"layer": by_layer, "kind": by_kind}[shown.view.by](shown) if shown.view.by else None


def by_kind(shown: Shown) -> Breakdown:
    """A row for each type, target and reason: what is not offloaded first, and then by cost."""
    report, said = shown.report, shared_reason(shown.report)
    kinds: dict[tuple[str, str, Reason | None], list[int]] = {}
    for index in shown.indices:
        if shown.roles[index] == "operator":
            operator = report.operators[index]
            kinds.setdefault((operator.op, report.target_of(operator), operator.reason), []).append(index)
    entries = [
        _entry(shown, op, 0, indices, explain(reason) if reason and not said else "")
        for (op, _, reason), indices in kinds.items()
    ]
    statuses = [report.operators[indices[0]].status for indices in kinds.values()]
    rank = {} if shown.view.sort else {"unknown": -2, "host": -1, "removed": 1}
    order = sorted(range(len(entries)), key=lambda at: (rank.get(statuses[at], 0), _costliest_first(entries[at])))
    entries = [entries[at] for at in order]
    return Breakdown("Kind", "Reason", shown.measures, entries + _remainders(shown, entries, "of several kinds"))


def by_layer(shown: Shown) -> Breakdown:
    """The tree of layers, opened as far as one screen allows."""
    root = layer_tree(shown.report, shown.roles, shown.indices)
    entries = list(_Tree(shown, root).entries(root, 0))
    top = [entry for entry in entries if not entry.depth]
    return Breakdown("Layer", "Top cause", shown.measures, entries + _remainders(shown, top, "across layers"))


def _entry(shown: Shown, name: str, depth: int, indices: Sequence[int], why: str) -> Entry:
    report = shown.report
    targets = Counter(report.target_of(report.operators[i]) for i in indices if shown.roles[i] == "operator")
    return Entry(name, depth, dict(targets.most_common()), [measure.of(indices) for measure in shown.measures], why)


def _costliest_first(entry: Entry) -> list[float]:
    return [*(-(cost or 0) for cost in entry.costs), -sum(entry.targets.values())]


def _remainders(shown: Shown, entries: list[Entry], where: str) -> list[Entry]:
    """Rows for the time and cycles that the others lack, so that the columns add up."""
    spread = [
        (measure.of(shown.indices) or 0) - sum(entry.costs[at] or 0 for entry in entries)
        if measure.title in ("Time", "Cycles")
        else 0
        for at, measure in enumerate(shown.measures)
    ]
    everything = range(len(shown.report.operators))
    unexplained = [(each.whole - (each.of(everything) or 0)) if each.whole else 0 for each in shown.measures]
    rest = {f"(kernels and regions {where})": spread}
    if not shown.view.only:
        rest["(of no source operator)"] = unexplained
        for timing in [timing for timing in shown.report.timings if timing.target == UNATTRIBUTED]:
            rest[f"({timing.name})"] = [timing.duration * (measure.title == "Time") for measure in shown.measures]
            unexplained[:] = map(sub, unexplained, rest[f"({timing.name})"])
    rounded: dict[str, list[float | None]] = {name: [round(cost, 6) for cost in costs] for name, costs in rest.items()}
    return [Entry(name, 0, {}, costs) for name, costs in rounded.items() if any(costs)]


class _Tree:
    """Opens the layers that hold something off the accelerator first, and then the costliest."""

    def __init__(self, shown: Shown, root: Layer) -> None:
        self.shown, report = shown, shown.report
        self.is_qualified = has_functions(report)
        self.is_all_alike = not report.regions and shared_reason(report) is not None  # said once, above
        self.finding_of = {i: at for at, finding in reversed(list(enumerate(report.findings))) for i in finding.indices}
        self.opened: dict[int, list[Layer]] = {}  # by the `id` of a layer, the rows under it
        room, total = _MOST_ROWS, len(root.indices)
        pending = [(self._urgency(root), -1, root)]
        while pending:
            *_, layer = heappop(pending)
            children = self._children(layer, layer is root)
            if len(children) > room:
                if room < _FEWEST_POOLED or 3 * len(layer.indices) < total:
                    continue
                children = self._pooled(children, room)
            self.opened[id(layer)] = children
            room -= len(children)
            for child in children:
                heappush(pending, (self._urgency(child), child.indices[0], child))

    def _children(self, layer: Layer, is_root: bool) -> list[Layer]:
        """In source order. A layer that holds only constants and conversions has no row."""
        children = [*layer.children, Layer("(top level)", layer.own, layer.own, [])] if is_root else layer.children
        working = [each for each in children if any(self.shown.roles[i] == "operator" for i in each.indices)]
        return sorted(working, key=lambda each: next(i for i in each.indices if self.shown.roles[i] == "operator"))

    def _pooled(self, children: list[Layer], room: int) -> list[Layer]:
        kept = {id(child) for child in sorted(children, key=self._urgency)[: room - 1]}
        rest = [child for child in children if id(child) not in kept]
        indices = [index for child in rest for index in child.indices]
        name = f"({count(sum(child.repeats for child in rest), 'other layer')})"
        return [*(child for child in children if id(child) in kept), Layer(name, indices, indices, [])]

    def _urgency(self, layer: Layer) -> tuple[int, list[float]]:
        """Lower is more urgent."""
        entry = _entry(self.shown, "", 0, layer.indices, "")
        causes = self.shown.report.findings[0].causes if self.shown.report.findings else ()
        level = 0 if not set(causes).isdisjoint(layer.indices) else 1 if self._left_behind(layer) else 2
        return level, _costliest_first(entry)

    def _left_behind(self, layer: Layer) -> list[int]:
        operators, roles = self.shown.report.operators, self.shown.roles
        return [
            index
            for index in layer.indices
            if roles[index] == "operator"
            and (operators[index].status in ("host", "unknown") or operators[index].reason)
        ]

    def entries(self, layer: Layer, depth: int) -> Iterator[Entry]:
        rows = [
            (_entry(self.shown, child.name, depth, child.indices, self._top_cause(child)), child)
            for child in self.opened.get(id(layer), ())
        ]
        for entry, child in sorted(rows, key=lambda row: _costliest_first(row[0])) if self.shown.view.sort else rows:
            yield entry
            yield from self.entries(child, depth + 1)

    def _top_cause(self, layer: Layer) -> str:
        """The first finding about what the layer leaves behind, or else the heaviest such operator."""
        report, behind = self.shown.report, self._left_behind(layer)
        if self.is_all_alike:
            return ""
        if (first := min((self.finding_of[i] for i in behind if i in self.finding_of), default=None)) is None:
            code, causes = "", sorted(behind, key=lambda index: -(report.operators[index].macs or 0))[:1]
        else:
            finding, inside = report.findings[first], set(layer.indices)
            code, causes = finding.code, [index for index in finding.causes if index in inside] or list(finding.causes)
            if len({report.operators[index].op for index in finding.causes}) > 1 and code == "dynamic-shape":
                return code  # its causes are all that read a symbolic input, and none is to blame
        if not causes:
            return code
        named = name_operator(report.operators[causes[0]], self.is_qualified) + (", ..." if causes[1:] else "")
        return f"{code}: {named}" if code else named
