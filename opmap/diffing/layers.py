"""A diff by layer: which stage of the model accounts for a change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from heapq import heappop, heappush

from opmap.diffing.correspondence import Correspondence
from opmap.diffing.model import Change, Contribution, LayerChange, Pair
from opmap.graph.analyses import grouped
from opmap.reports.layers import common_path, layer_path
from opmap.reports.model import Operator
from opmap.wording import count

Path = tuple[str, ...]

_FEWEST_ROWS = 3  # that are worth opening a layer in part for


def shared_layer(operators: Sequence[Operator]) -> Path:
    """The layer of a kernel: that of its only operator with MACs, or else the innermost one around all that count."""
    heavy = [operator for operator in operators if operator.macs]
    return common_path([layer_path(operator) for operator in heavy or operators])


@dataclass
class _Layer:
    """Pairs and costs at any depth, each with its path."""

    name: str
    depth: int  # the number of steps that all its paths share; -1 if it cannot be opened
    pairs: list[tuple[Path, Pair]] = field(default_factory=list)
    parts: list[tuple[Path, Contribution]] = field(default_factory=list)
    children: list["_Layer"] = field(default_factory=list)

    def split(self) -> list["_Layer"]:
        """Its inner layers, and what lies in none. A layer that holds nothing but one other is joined with it."""
        steps = slice(self.depth, self.depth + 1)
        pairs, parts = grouped(self.pairs, lambda it: it[0][steps]), grouped(self.parts, lambda it: it[0][steps])
        found, rest = [], f"(rest of {self.name.rpartition('/')[2]})" if self.name else "(in no single layer)"
        for step in {**pairs, **parts}:
            inner = _Layer(rest, -1, pairs.get(step, []), parts.get(step, []))
            if step:
                path = common_path(list({path for path, _ in (*inner.pairs, *inner.parts)}))
                inner.name, inner.depth = "/".join(path[self.depth :]), len(path)
            found.append(inner)
        return found


class LayerChanges:
    """`parts` are all the contributions to one cost, changed or not."""

    def __init__(self, found: Correspondence, changes: list[Change], parts: list[Contribution]) -> None:
        self._found = found
        self._changes = {change.pair: change for change in changes}
        self._root = _Layer("", 0, [(layer_path(self._operator(pair)), pair) for pair in found.pairs])
        for part in parts:
            pairs = [found.pair_of[1][at] for at in part.after] or [found.pair_of[0][at] for at in part.before]
            self._root.parts.append((shared_layer(list(map(self._operator, pairs))), part))

    def _operator(self, pair: Pair) -> Operator:
        """The one whose layer a pair is counted in. Quantisers name what they add after tensors, and not layers."""
        pair = next(iter(self._found.conversions.get(pair, ())), None) or self._found.owners.get(pair, pair)
        first, second = self._found.operators(pair)
        operator = first if first and pair in self._found.forms else second or first
        assert operator
        return operator

    def rows(self, most: int) -> list[LayerChange]:
        """The layers in which something changed, the largest change first, and opened as far as `most` rows allow."""
        pending: list[tuple[tuple[float, ...], int, _Layer]] = [((), 0, self._root)]
        room = most
        while pending and room >= _FEWEST_ROWS:
            *_, layer = heappop(pending)
            ranked = sorted(((self._rank(inner), inner) for inner in layer.split()), key=lambda each: each[0])
            ranked = [(rank, inner) for rank, inner in ranked if any(rank)]
            if layer.depth and all(inner.depth < 0 for _, inner in ranked):
                continue  # its only row would repeat it
            shown = ranked if len(ranked) <= room else ranked[: room - 1]
            layer.children = sorted((inner for _, inner in shown), key=lambda inner: inner.depth < 0)
            if rest := [inner for _, inner in ranked[len(shown) :]]:
                pairs, parts = [it for each in rest for it in each.pairs], [it for each in rest for it in each.parts]
                layer.children.append(_Layer(f"({count(len(rest), 'other layer')})", -1, pairs, parts))
            for number, (rank, inner) in enumerate(shown):
                if inner.depth >= 0:
                    heappush(pending, (rank, most - room + number, inner))
            room -= len(layer.children)
        return list(self._flattened(self._root, 0))

    def _rank(self, layer: _Layer) -> tuple[float, ...]:
        """Lower comes first; all zeros if nothing changed."""
        changes = [self._changes[pair] for _, pair in layer.pairs if pair in self._changes]
        growths = [part.growth for _, part in layer.parts]
        return -any(change.regression for change in changes), -abs(round(sum(growths), 3)), -len(changes), -any(growths)

    def _flattened(self, layer: _Layer, depth: int) -> Iterator[LayerChange]:
        for inner in layer.children:
            yield self._row(inner, depth)
            yield from self._flattened(inner, depth + 1)

    def _row(self, layer: _Layer, depth: int) -> LayerChange:
        pairs, parts = [pair for _, pair in layer.pairs], [part for _, part in layer.parts]
        changes = [self._changes[pair] for pair in pairs if pair in self._changes]
        sides = list(zip(*map(self._found.operators, pairs), strict=True)) or [(), ()]
        first, second = (sum(bool(each and each.status == "host") for each in side) for side in sides)
        return LayerChange(
            layer.name,
            depth,
            dict(Counter(filter(None, (change.counted_as for change in changes)))),
            (first, second),
            _sum([part.old for part in parts]),
            _sum([part.new for part in parts]),
            (any(part.old is None for part in parts), any(part.new is None for part in parts)),
            tuple(pairs),
        )


def _sum(figures: list[float | None]) -> float | None:
    counted = [figure for figure in figures if figure is not None]
    return round(sum(counted), 3) if counted else None
