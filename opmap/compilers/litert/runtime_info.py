"""What `benchmark_model --export_model_runtime_info=true` saves: every subgraph's nodes, and each region's members."""

from typing import NamedTuple

from opmap.compilers.litert.delegates import Regions, on_nodes
from opmap.compilers.litert.messages import Message
from opmap.compilers.litert.nodes import check_node, other_model, subgraphs
from opmap.formats.protobuf import WireError
from opmap.graph import ON_HOST, Graph, Node, Placement
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.wording import count, shorten

# The fields of model_runtime_info.proto.
_SUBGRAPHS = 2
_TENSORS, _NODES, _PLAN = 2, 3, 4
_NAME, _REGION = 2, 8
_DELEGATE, _MEMBERS = 1, 2


class _Subgraph(NamedTuple):
    ops: list[str]  # by node
    regions: dict[int, tuple[str, list[int]]]  # by node, the delegate and the nodes that it replaced
    plan: list[int]  # the nodes that run
    tensors: set[str]


def recognises(given: Input) -> bool:
    """The file has no signature, but it spells out how each tensor is allocated."""
    return given.data[0] in b"\x0a\x12" and given.encoding is None and given.data.find(b"kTfLite") >= 0


def to_mapping(source: Graph, given: Input) -> Mapping:
    try:
        recorded = [_subgraph(message) for message in Message(given.data).messages(_SUBGRAPHS)]
    except WireError as error:
        raise given.error(f"benchmark_model's runtime information is truncated or damaged: {error}") from None
    own, numbering, places = subgraphs(source), Regions(), dict[Node, Placement]()
    if len(recorded) != len(own):
        raise other_model(given, source, f"it has {count(len(recorded), 'subgraph')}, and the model {len(own)}")
    for nodes, subgraph in zip(own.values(), recorded, strict=True):
        _check(given, source, nodes, subgraph)
        by_index = dict.fromkeys(subgraph.plan, ON_HOST)
        for delegate, members in subgraph.regions.values():
            by_index.update(dict.fromkeys(members, numbering.add(delegate)))
        places.update({node: by_index[index] for index, node in enumerate(nodes) if index in by_index})
    return on_nodes(source, places)


def _subgraph(message: Message) -> _Subgraph:
    nodes = message.messages(_NODES)
    regions = {
        index: (region.text(_DELEGATE), region.numbers(_MEMBERS))
        for index, node in enumerate(nodes)
        for region in node.messages(_REGION)
    }
    tensors = {tensor.text(_NAME) for tensor in message.messages(_TENSORS)}
    return _Subgraph([node.text(_NAME) for node in nodes], regions, message.numbers(_PLAN), tensors)


def _check(given: Input, source: Graph, nodes: list[Node], subgraph: _Subgraph) -> None:
    """Regions follow the model's nodes, and so do the bodies of composites that the interpreter inlined."""
    recorded = min(subgraph.regions, default=len(subgraph.ops))
    if recorded < len(nodes) or (recorded > len(nodes) and "STABLEHLO_COMPOSITE" not in subgraph.ops):
        raise other_model(given, source, f"it has a subgraph of {count(recorded, 'node')} for one of {len(nodes):,}")
    for node, op in zip(nodes, subgraph.ops, strict=False):
        check_node(given, source, node, op)
        if node.name and node.name not in subgraph.tensors:
            raise other_model(given, source, f"it has no tensor '{shorten(node.name)}'")
