"""The dataflow graph behaves as any networkx graph does."""

import copy
import mmap
import pickle

import networkx as nx
import pytest

from opmap import formats
from opmap.graph import Graph, Node
from opmap.graph.macs import CallShapes
from opmap.inputs import Input, open_input
from tests.support import EXAMPLES, pair
from tests.torch import archives

GESTURE = EXAMPLES / "gesture.tflite"


def pickled(graph):
    return pickle.loads(pickle.dumps(graph))


def chain(length):
    graph = Graph("relay", "chain")
    value = graph.add(Node("input", "x"))
    for index in range(length):
        value = graph.add(Node("operator", "add", [value, value], id=str(index)))
    graph.outputs["main"] = [value]
    return graph.freeze()


def outline(graph):
    number = {node: index for index, node in enumerate(graph)}
    nodes = [(n.op, n.attrs, n.type, n.placement, [number[o] for o in n.operands]) for n in graph]
    edges = [(number[value], number[user]) for value, user in graph.edges]
    return type(graph), graph.format, graph.lines, nodes, edges, [number[value] for value in graph.all_outputs]


@pytest.fixture(params=["relay", "tflite", "pt2", "relax", "onnx"])
def graph(request):
    if request.param == "onnx":
        pytest.importorskip("onnx")
    given = {
        "relay": lambda: pair(EXAMPLES / "doorbell-v2")[1],
        "tflite": lambda: GESTURE,
        "pt2": lambda: archives.saved(archives.call("y", "aten.linear.default", "x", "x")),
        "relax": lambda: min(request.getfixturevalue("corpus").glob("relax/*/partitioned.py")),
        "onnx": lambda: request.getfixturevalue("corpus") / "unfixed" / "rms-norm.onnx",
    }
    return formats.read(open_input(given[request.param](), "source"))


@pytest.mark.parametrize("duplicate", [Graph.copy, copy.copy, copy.deepcopy, pickled])
def test_a_copy_has_the_nodes_edges_and_fields_of_its_format(graph, duplicate):
    other = duplicate(graph)
    assert outline(other) == outline(graph)
    assert [node.id for node in other.operators] == [node.id for node in graph.operators]
    call = CallShapes({}, [(1, 4, 4, 4)] * 2, [(1, 4, 4, 4)])
    counts = [[each.rules.macs.count(node.op, call) for node in each.operators] for each in (graph, other)]
    assert counts[0] == counts[1]


def test_a_graph_that_was_read_is_frozen_but_its_copy_is_not(graph):
    with pytest.raises(nx.NetworkXError, match="Frozen"):
        graph.add(Node("input", "x"))
    other = graph.copy()
    other.remove_node(graph.operators[0])
    assert other.operators == graph.operators[1:]


def test_a_subgraph_and_a_reversal_keep_the_order_and_the_fields(graph):
    part, reverse = graph.subgraph(graph.operators[:3]), graph.reverse()
    assert part.operators == graph.operators[:3]
    assert set(reverse.edges) == {(user, value) for value, user in graph.edges}
    assert part.rules is reverse.rules is graph.rules


def test_each_node_and_edge_has_attributes_of_its_own():
    graph = chain(2)
    x, first, second = graph
    graph.nodes[x]["colour"] = graph.edges[x, first]["colour"] = "red"
    assert graph.nodes[first] == graph.edges[first, second] == {}
    assert list(nx.get_edge_attributes(pickled(graph), "colour").values()) == ["red"]


@pytest.mark.parametrize("duplicate", [copy.deepcopy, pickled])
def test_copying_does_not_recurse_along_a_chain(duplicate):
    graph = chain(5_000)
    assert outline(duplicate(graph)) == outline(graph)
    assert duplicate(graph.reverse()).number_of_edges() == 5_000
    for part in (graph.operators[:2], graph.operators[-2:]):
        assert [node.id for node in duplicate(graph.subgraph(part))] == [node.id for node in part]


def test_a_model_that_is_mapped_into_memory_can_be_pickled():
    data = GESTURE.read_bytes()
    with mmap.mmap(-1, len(data)) as mapped:
        mapped.write(data)
        assert pickled(formats.read(Input("model", mapped))).given.data == data
