"""Finding where rules match in a model's main graph, and putting a replacement in its place."""

from collections.abc import Collection, Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import DoesNotApplyError
from opmap.formats.onnx.fixing.execution import nested_nodes, operands_of
from opmap.formats.onnx.fixing.facts import Facts, operator_name
from opmap.formats.onnx.fixing.rule import Rule, Site

MARK = "Written by opmap fix"  # begins the doc_string of each new node and weight
_LONGEST_PATTERN = 4  # nodes on one path


class Application(NamedTuple):
    """A replacement that is built, and not yet in the graph."""

    rule: Rule
    site: Site
    results: list[ir.Value | None]  # for the outputs of `site.node`; None for one that is unused

    @property
    def pairs(self) -> list[tuple[ir.Value, ir.Value]]:
        """Each output with its replacement."""
        return [(old, new) for old, new in zip(self.site.node.outputs, self.results, strict=False) if new is not None]

    @property
    def new_nodes(self) -> list[ir.Node]:
        """Those that the results depend on, in topological order."""
        needed = {new.producer() for _, new in self.pairs}
        for node in reversed(self.site.op.nodes):
            if node in needed:
                needed.update(node.predecessors())
        return [node for node in self.site.op.nodes if node in needed]


def find(facts: Facts, rules: Sequence[Rule], wanted: Collection[ir.Node]) -> Iterator[Application]:
    """Each application that would replace a wanted node, in the rules' order."""
    near = set(wanted)
    for _ in range(_LONGEST_PATTERN - 1):
        near.update([each for node in near for each in node.successors()])
    candidates = [node for node in facts.graph if node in near]
    for rule in rules:
        for node in candidates:
            if (rule.matchers or node in wanted) and (found := match(facts, rule, node, wanted)):
                yield found


def match(facts: Facts, rule: Rule, node: ir.Node, wanted: Collection[ir.Node] | None = None) -> Application | None:
    """Build the rule's replacement for the pattern that ends at `node`, if it matches and the condition holds."""
    for nodes, inputs, variables in _bindings(facts, rule, node):
        if wanted is not None and not any(each in wanted for each in nodes):
            continue
        site = Site(facts, node, nodes)
        try:
            made = rule.replacement(site, *inputs, **variables)
        except DoesNotApplyError:
            continue
        results = [
            each if each is None or isinstance(each, ir.Value) else site.op.constant(each)
            for each in (made if isinstance(made, list | tuple) else [made])
        ]
        application = Application(rule, site, results)
        replaced = {old for old, _ in application.pairs}
        if all(each in replaced or not _is_used(each) for each in node.outputs):
            return application
    return None


def _bindings(facts: Facts, rule: Rule, node: ir.Node) -> Iterator[tuple[list[ir.Node], list[Any], dict[str, Any]]]:
    if "*" in rule.ops or (operator_name(node) in rule.ops and node.op_identifier() not in facts.model.functions):
        yield [node], list(node.inputs), {}
    for matcher in rule.matchers:
        if found := matcher.match(facts.model, facts.graph, node, check_nodes_are_removable=False):
            yield list(found.nodes), [], dict(found.bindings)


def apply(application: Application) -> list[ir.Node]:
    """Edit the graph, and return the nodes that were added. Results keep their names, and what is left unused goes."""
    site, rule = application.site, application.rule
    facts, root, graph = site.facts, site.node, site.facts.graph
    pairs = [(old, _own_value(site, old, new, application)) for old, new in application.pairs]
    nodes = application._replace(results=[new for _, new in pairs]).new_nodes
    stem = next(each.name for each in root.outputs if each.name)
    for old, new in pairs:
        facts.inherit(new, old)
        new.name, new.type, new.doc_string = old.name, old.type or new.type, old.doc_string
        new.shape = old.shape if new.const_value is None else new.shape
        new.metadata_props.update(old.metadata_props)
    kept = {new for _, new in pairs}
    values = [each for node in nodes for each in (*node.inputs, *node.outputs) if each is not None]
    fresh = [each for each in dict.fromkeys(values) if each.graph is None and each not in kept]
    for at, value in enumerate(fresh):
        value.name = facts.unused_name(f"{stem}_{rule.name}_{at}")
        value.shape = value.shape if value.const_value is not None else None  # it may hold only for `--dimension`
    last = next((new.producer() for _, new in pairs if new.producer()), None)
    for at, node in enumerate(nodes):
        node.name = root.name if node is last else facts.unused_name(f"{root.name or stem}_{rule.name}_{at}")
        node.doc_string = f"{MARK}: {rule.name}"
        node.metadata_props.update(root.metadata_props)
        graph.opset_imports.setdefault(node.domain, 1)
    graph.insert_before(root, nodes)
    for old, new in pairs:
        old.replace_all_uses_with(new, replace_graph_outputs=True)
    _remove_unused(graph, [root])
    for weight in (each for each in (*fresh, *kept) if each.const_value is not None and each.producer() is None):
        assert weight.const_value is not None
        weight.const_value.name, weight.const_value.doc_string = weight.name, f"{MARK}: {rule.name}"
        graph.register_initializer(weight)
    facts.note(nodes)
    return nodes


def _own_value(site: Site, old: ir.Value, new: ir.Value, application: Application) -> ir.Value:
    """A value that can take the old one's name: an Identity of one that has a name or another use already."""
    is_taken = new.graph is not None or application.results.count(new) > 1
    return site.op.Identity(new) if is_taken or (old.is_graph_output() and new.producer() is None) else new


def _is_used(value: ir.Value) -> bool:
    return value.is_graph_output() or any(use.node.graph is not None for use in value.uses())


def _remove_unused(graph: ir.Graph, nodes: Iterable[ir.Node]) -> None:
    """Remove these nodes if nothing reads them, and then whatever only they read."""
    waiting = list(nodes)
    while waiting:
        node = waiting.pop()
        if node.graph is not graph or any(map(_is_used, node.outputs)):
            continue
        operands = [each for each in operands_of(node) if each is not None]
        graph.remove(node)
        for reader in (node, *nested_nodes(node)):
            for at in range(len(reader.inputs)):
                reader.replace_input_with(at, None)
        for value in operands:
            if producer := value.producer():
                waiting.append(producer)
            elif value.is_initializer() and not _is_used(value) and not value.is_graph_input():
                del graph.initializers[value.name or ""]
