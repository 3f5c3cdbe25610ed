"""Relay text, as TVM's printer writes it and as people save and edit it."""

import re

from opmap.formats.captures import check_operator_count, without_line_prefix
from opmap.formats.relay.devices import drop_device_annotations, place_by_markers
from opmap.formats.relay.inliner import Inliner
from opmap.formats.relay.modules import choose_module
from opmap.formats.relay.parser import Parser
from opmap.formats.relay.rules import RULES
from opmap.graph import Graph
from opmap.inputs import Input

_HEADING = re.compile(r"def\s+@|fn \(%|free_var %")
_OPERATOR = re.compile(r"\n *(?:(?:let )?%\S+ = )?[a-z][\w.]*\(")


def read(given: Input) -> Graph:
    given = without_line_prefix(given, _HEADING)
    check_operator_count(given, _OPERATOR)
    module = choose_module(given)
    parser = Parser(module.text)
    functions = [parser.parse_definition(name, offset) for name, offset in module.definitions]
    graph = Graph("relay", given.name, RULES)
    graph.lines = parser.lines
    inliner = Inliner(graph, module, functions)
    inliner.inline_all()
    place_by_markers(graph, inliner.pinned, module)
    drop_device_annotations(graph)
    graph.glue = inliner.glue()
    return graph
