"""The toolkit's reasons for leaving a layer on the CPU. Most name only a kind of layer, and some not even that."""

import re
from collections.abc import Iterator

from opmap.compilers.rknn.layers import LayerGraph
from opmap.compilers.rknn.log import Log
from opmap.compilers.rknn.table import Layer, first_shape
from opmap.graph import Node
from opmap.graph.analyses import grouped
from opmap.mapping import Mapping, Refusal, Wording

_NO_LOWERING = re.compile(r"No lowering found for: (.*), node type = \w+, use CustomOperatorLower instead\.?")
_FALLBACK = re.compile(r"(?:fall ?back|turn) (?:to )?(?:Target:)?cpu", re.I)
_MESSAGE = re.compile(r"RKNN: \[[\d:.]+\] (.*\S)")
_PASS = ">>>>>> start:"
_SIZE = re.compile(r"\b(?:height|width)\((\d{1,18})\)")
_WORDING: Wording = {
    "no kernel": "No lowering",
    "type": r"dtype|input type|only support i8",
    "attribute": r"exceed|too large|limit|shape|axis|perm|mode|stride|elems|align|pad|transpose n",
}
# Kinds of layer that the messages call by another word.
_CALLED = {"ConvTranspose": "deconv", "exSoftmax13": "softmax", "exNorm": "layernorm", "MaxPool": "pool"}


def explain(mapping: Mapping, graph: LayerGraph, log: Log) -> None:
    """Give each reason to its layer's operators, and to the layer's node as its `refusal`."""
    on_cpu = {node: layer for node, layer in graph.layers.items() if layer.device == "CPU"}
    by_name = {layer.name: node for node, layer in on_cpu.items()}
    for found in _NO_LOWERING.finditer(log.file.text):  # those of all builds are printed at exit
        if node := by_name.get(found[1]):
            node.refusal = found[0].replace(f": {found[1]},", "", 1).replace("for node type =", "for")
    passes = list(_messages_by_pass(log.text))
    for op, nodes in grouped([node for node in on_cpu if not node.refusal], lambda node: on_cpu[node].op).items():
        word = re.compile(rf"\b(?:ex)?(?:{op.removeprefix('ex')}|{_CALLED.get(op, op)})\b", re.I)
        for messages in passes:
            _attribute([each for each in messages if word.search(each.partition(":")[0])], nodes, on_cpu)
    for node in on_cpu:
        for operator in graph.members[node] if node.refusal else ():
            if operator in mapping.matches:
                mapping.record.reasons[operator] = Refusal.classify(node.refusal or "", _WORDING)
    given = {node.refusal for node in on_cpu}
    left = {message: None for messages in passes for message in messages if message not in given}
    caveat = "without naming the layer" if on_cpu else "though its table has no layer on the CPU"
    mapping.record.notes += [f"The toolkit said, {caveat}: {message}" for message in left]


def _messages_by_pass(text: str) -> Iterator[list[str]]:
    """Several passes visit the layers in order, and each may repeat the messages."""
    for part in text.split(_PASS) if _FALLBACK.search(text) else ():
        if messages := [message for message in _MESSAGE.findall(part) if _FALLBACK.search(message)]:
            yield messages


def _attribute(messages: list[str], nodes: list[Node], layers: dict[Node, Layer]) -> None:
    """Pair one pass's messages on a kind with the CPU layers of that kind, by their sizes and their order.

    Layers also fall back without a word. So messages count only where they are as many as the layers that they fit.
    """
    fitting = {message: tuple(node for node in nodes if _fits(message, layers[node])) for message in set(messages)}
    for candidates, said in grouped(messages, fitting.__getitem__).items():
        if len(said) == len(candidates) or (len(set(said)) == 1 and len(said) > len(candidates)):
            for node, message in zip(candidates, said, strict=False):
                node.refusal = message


def _fits(message: str, layer: Layer) -> bool:
    return set(map(int, _SIZE.findall(message))) <= set(first_shape(layer.reads) or ())
