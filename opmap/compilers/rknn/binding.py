"""From the replayed graph to the table's layers, including the fusions that the log does not spell out."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain

from opmap.compilers.rknn.log import Log
from opmap.compilers.rknn.naming import LAYOUT, QUANTISERS, mover_kind, stems
from opmap.compilers.rknn.replay import Part, Replay
from opmap.compilers.rknn.table import Layer
from opmap.graph import Node, Step
from opmap.graph.analyses import producer
from opmap.graph.vocabulary import name_set
from opmap.mapping import DEAD, FOLDED

_NATIVE_FUSION = "native fusion"  # the name in a trail of what the native half does without a line in the log
_ELEMENTWISE = re.compile(r"(Add|Sub|Mul|Div|Max|Min)?(.*)")
_RENAMED = re.compile(r"(#\d+|_2[a-z]\w*?|_tile\d+)+")  # the suffixes of a node that has replaced another
_SHORT = {"averagepool": "avgpool", "batchnormalization": "bn", "convtranspose": "deconv", "sdpattention": "sdpa"}
# The toolkit swaps an elementwise operator with these to bring it next to the one that absorbs it.
_PASSABLE = LAYOUT | QUANTISERS | name_set("Concat Expand Gather Slice Split")


def _in_rules(kind: str) -> str:
    """A kind of operator or layer as the names of rules have it, without the number of a rule's variant."""
    word = re.sub(r"^ex(?!p)|\d+$", "", kind.lower())
    return _SHORT.get(word, word)


class Binding:
    """Gives each layer a part. A part of the replay that is left in `unbound` has no known place."""

    def __init__(self, replay: Replay, log: Log) -> None:
        self._replay, self._source = replay, replay.source
        self._has_rewrites = log.rewrites is not None
        self.parts: dict[Layer, Part] = {}
        self.strangers: list[Layer] = []  # that nothing explains
        self.unbound = dict.fromkeys(replay.parts.values())
        self._holders = defaultdict[Node, list[Part]](list)  # by source operator
        for part in self.unbound:
            for member in part.members:
                self._holders[member].append(part)
        reads = {use.layer: use.name for use in reversed(log.tensors)}
        for layer in log.layers:
            if not layer.name:  # it normalises the input that it reads
                self.parts[layer] = Part("", serves=replay.beside(f"{reads.get(layer.id)}_"))
            elif not layer.is_boundary:
                self._bind(layer)
        self._kinds = {part: layer.op for layer, part in self.parts.items()}
        for part, rule in replay.absorbed:
            self._absorb(part, rule)
        order = {part: at for at, part in enumerate(replay.parts.values())}
        for layer, part in sorted(self.parts.items(), key=lambda pair: order.get(pair[1], 0)):
            self._fuse(layer, part)

    def _bind(self, layer: Layer) -> None:
        parts, name = self._replay.parts, layer.node_name
        if part := parts.get(layer.name) or parts.get(name):
            self.unbound.pop(part, None)
        elif self._has_rewrites and (layer.kind in LAYOUT or mover_kind(name, layer.op)):  # the native half inserted it
            part = Part(name, serves=self._replay.beside(name))
        elif not mover_kind(name, layer.op) and (original := self._renamed(name)):
            self.unbound.pop(original, None)
            part = Part(name, dict(original.members))
        if part:
            self.parts[layer] = part
        else:
            self.strangers.append(layer)

    def _renamed(self, name: str) -> Part | None:
        parts = self._replay.parts
        return next((parts[stem] for stem, suffix in stems(name) if stem in parts and _RENAMED.fullmatch(suffix)), None)

    def _absorb(self, part: Part, rule: str) -> None:
        """Find the neighbour that took a node in. The rule names its kind, as `fuse_bn_into_conv` does."""
        words = list(map(_in_rules, rule.split("_")[1:]))
        own = {_in_rules(member.op) for member in part.members}
        kinds = {word for word in words if word not in own or "two" in words}

        def takers(operator: Node) -> list[Part]:
            return [
                holder
                for holder in self._holders[operator]
                if kinds & {_in_rules(operator.op), _in_rules(self._kinds.get(holder, ""))}
                or ("conv" in kinds and self._kinds.get(holder, "").startswith("Conv"))
            ]

        sides = [self._only_producers, self._users]
        if own == {"pad"} or (words[0] in own and "into" not in words):  # `fuse_mul_exmatmul` is in dataflow order
            sides.reverse()
        for side in sides:
            if found := {holder: None for each in self._nearest(part, side, takers) for holder in takers(each)}:
                for holder in found:
                    self._join(part, holder)
                for member in part.members:  # its trail says "removed" so far
                    self._replay.trails[member][-1] = Step(rule, tuple(holder.name for holder in found))
                return

    def _fuse(self, layer: Layer, part: Part) -> None:
        """A kind such as `ConvAddRelu` says which of the nodes that follow a layer are in it, and have no row.

        Layers that share their operators, such as the halves of a split convolution, take those nodes in turn.
        """
        tail = _ELEMENTWISE.fullmatch(layer.kind.removeprefix(layer.op)) if layer.kind.startswith(layer.op) else None
        for kind in filter(None, tail.groups() if tail else ()):
            waiting = partial(self._waiting, kind)
            # The parts of a tiled convolution are summed by nodes that have the same members.
            own = [each for member in part.members or filter(None, [part.serves]) for each in waiting(member)]
            following = (each for operator in self._nearest(part, self._users, waiting) for each in waiting(operator))
            if fused := next(chain(own, following), None):
                del self.unbound[fused]
                self._join(fused, part)
                for member in fused.members:
                    self._replay.trails[member].append(Step(_NATIVE_FUSION, (f"{part.name} ({layer.kind})",)))

    def _waiting(self, kind: str, operator: Node) -> list[Part]:
        """The operator's parts that have no row, and that a fusion of this kind can explain."""
        if {kind, operator.op} == {"Add", "Mul"} or operator.op in ("Shape", "Size", *QUANTISERS):
            return []
        if operator not in self._replay.trails and self._has_rewrites and kind.removeprefix("Ex") != operator.op:
            return []
        return [part for part in self._holders[operator] if part in self.unbound and part.computes]

    def _join(self, part: Part, holder: Part) -> None:
        holder.members.update(part.members)
        for member in part.members:
            self._holders[member] = [*[each for each in self._holders[member] if each is not part], holder]

    def _nearest(
        self, part: Part, step: Callable[[Node], Iterable[Node]], is_wanted: Callable[[Node], object]
    ) -> Iterator[Node]:
        """The wanted operators next to a part in the source, looking past those that have moved or gone."""
        pending, seen = list(part.members), set(part.members)
        swapped = set[Node]().union(*(self._replay.swapped[member] for member in part.members))
        while pending:
            for operator in step(pending.pop()):
                if operator not in seen:
                    seen.add(operator)
                    if is_wanted(operator):
                        yield operator
                    elif operator.op in _PASSABLE or operator in swapped or not self._holders[operator]:
                        pending.append(operator)

    def _users(self, operator: Node) -> list[Node]:
        users = [user for result in self._source.results(operator) for user in self._source.users(result)]
        return [user for user in users if not self._is_folded(user)]

    def _only_producers(self, operator: Node) -> list[Node]:
        """A node that others read too cannot take in what follows it."""
        found = [each for each in map(producer, operator.operands) if each.kind == "operator"]
        return [each for each in found if not self._is_folded(each) and len(self._users(each)) == 1]

    def _is_folded(self, operator: Node) -> bool:
        return self._replay.removed.get(operator) in (FOLDED, DEAD)
