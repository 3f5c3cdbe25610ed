"""Finding the source operator of a layer from its kind and name, where the debug database does not lead to it.

An operator's last layer is named after its result, or after the reshape or join that it writes in place. Its other
layers are named after its result or its operand, with a suffix, or after nothing.
"""

import re
from collections.abc import Sequence

from opmap.compilers.vela.lowering import JOINS, SLICES, VIEWS
from opmap.compilers.vela.operators import tflite_name
from opmap.formats.vela_records import LayerRow
from opmap.graph import HOST, Node
from opmap.graph.analyses import grouped, live_values, producer
from opmap.mapping import Mapping

_SUFFIX = re.compile("[_/]")
_MOST_SUFFIXES = 6
_COPIES = VIEWS | SLICES | JOINS  # whose layers need not be next to each other


def name_layers(mapping: Mapping, layers: Sequence[LayerRow], known: Sequence[Node | None]) -> list[Node | None]:
    """Complete `known`, which has an operator or None for each layer."""
    if all(known):
        return list(known)
    names, found = _Names(mapping), list(known)
    for index in reversed(range(len(layers))):
        layer, following = layers[index], layers[index + 1 : index + 2]
        found[index] = found[index] or names.find(layer)
        kind = tflite_name(layer.source_op)
        is_part = not kind or (kind != tflite_name(layer.op) and kind not in _COPIES)
        if not found[index] and is_part and following and following[0].source_op == layer.source_op:
            found[index] = None if known[index + 1] or layer.name in names.values else found[index + 1]
    taken = set(found)
    # Regor loses track of the parts of ARG_MAX, and of no other operator.
    spare = [node for node in names.kinds.get("ARG_MAX", ()) if node not in taken]
    if len(spare) == 1:
        return [node or (None if layer.source_op else spare[0]) for node, layer in zip(found, layers, strict=True)]
    return found


class _Names:
    def __init__(self, mapping: Mapping) -> None:
        self.source = source = mapping.source
        on_host = {node for node, match in mapping.matches.items() if any(p.target == HOST for p in match.placements)}
        self.kinds = grouped([node for node in source.operators if node not in on_host], lambda node: node.op)
        self.values = grouped([node for node in source if node.name and node.kind != "constant"], lambda n: n.name)
        self._on_host, self._found = on_host, dict[tuple[str, str], Node | None]()

    def find(self, layer: LayerRow) -> Node | None:
        if (key := (layer.source_op, layer.name)) not in self._found:
            kind = tflite_name(layer.source_op)
            candidates = self.kinds.get(kind or "", [])
            if len(candidates) != 1:
                nearby = self._nearby(layer.name, kind) - self._on_host
                candidates = [node for node in nearby if node.kind == "operator" and kind in (None, node.op)]
            self._found[key] = candidates[0] if len(candidates) == 1 else None
        return self._found[key]

    def _nearby(self, name: str, kind: str | None) -> set[Node]:
        """The operators that can have a layer of this name."""
        if name in self.values:
            passing = (VIEWS | JOINS if kind else VIEWS) - {kind}
            writers = live_values(
                self.values[name], lambda n: list(map(producer, n.operands)) if n.op in passing else ()
            )
            return writers - {node for node in writers if node.op in passing}
        if not kind:  # the name could be that of its result, or of its operand
            return set()
        ends = [found.start() for found in _SUFFIX.finditer(name)][-_MOST_SUFFIXES:]
        stems = set(next((self.values[name[:end]] for end in reversed(ends) if name[:end] in self.values), []))
        users = self.source.users
        return live_values(stems, lambda n: list(users(n)) if n in stems or n.op in VIEWS else ())
