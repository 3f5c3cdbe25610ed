"""Delegates as targets, under the same names whichever record tells of them."""

import re
from collections import Counter

from opmap.graph import Graph, Node, Placement
from opmap.matching.mapping import Mapping, Match

# What surrounds the name in `TfLiteGpuDelegateV2`, `libQnnTFLiteDelegate.so` or `libvx_delegate.so`.
_DECORATION = re.compile(r"^lib|\.(so|dll|dylib|\d).*|tensorflowlite|tflite|litert|delegate(v\d)?", re.IGNORECASE)


def target_name(delegate: str) -> str:
    """From the name of a delegate or of its library."""
    return _DECORATION.sub("", delegate).strip("_- ").lower() or "delegate"


class Regions(Counter[str]):
    """Numbers each target's regions."""

    def add(self, delegate: str) -> Placement:
        target = target_name(delegate)
        self[target] += 1
        return Placement(target, f"{target}#{self[target] - 1}", None, None)


def on_nodes(source: Graph, places: dict[Node, Placement]) -> Mapping:
    """A runtime rewrites no graph, so each operator is its own counterpart."""
    return Mapping(source, source, {node: Match("tracked", (place,), (node,)) for node, place in places.items()})
