"""Relay text, as TVM's printer writes it and as people save and edit it."""

from opmap.formats.relay.devices import place_by_markers
from opmap.formats.relay.inliner import Inliner
from opmap.formats.relay.modules import choose_module
from opmap.formats.relay.parser import Parser
from opmap.formats.relay.rules import RULES
from opmap.graph import Graph
from opmap.inputs import Input


def read(given: Input) -> Graph:
    module = choose_module(given)
    parser = Parser(module.text)
    functions = [parser.parse_definition(name, offset) for name, offset in module.definitions]
    graph = Graph("relay", given.name, RULES)
    graph.lines = parser.lines
    inliner = Inliner(graph, module, functions)
    inliner.inline_all()
    place_by_markers(graph, inliner.pinned, module)
    return graph
