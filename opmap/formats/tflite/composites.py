"""Composites: operators that call a subgraph, their body, unless a compiler takes them whole or inlines them."""

from collections.abc import Iterable, Iterator, Sequence
from collections.abc import Mapping as ReadOnlyDict
from dataclasses import replace
from typing import NamedTuple

from opmap import limits
from opmap.formats.statements import Statement
from opmap.formats.tflite.flatbuffer import Table
from opmap.formats.tflite.reader import Model, Reader
from opmap.graph import ON_HOST, Graph, Node, Placement
from opmap.graph.analyses import grouped, post_order
from opmap.mapping import Mapping, Match, Mismatch

NPU_CALL = "odml.npu_call"  # the composite by which a model's author asks for a region
_BODY = "decomposition_subgraph_index"

_Id = tuple[str, str]  # an operator's function and id
_Path = tuple[_Id, ...]  # the calls around an operator, and last the operator itself
_Listing = ReadOnlyDict[str, Sequence[Node]]  # each subgraph's operators, in order


def bodies(graph: Graph) -> set[str]:
    return {node.attrs[_BODY] for node in graph.operators if _BODY in node.attrs}


def expanded(listed: _Listing, function: str) -> list[Node]:
    """A subgraph's operators, with those of its body in place of each composite."""
    found, pending = list[Node](), list(reversed(listed[function]))
    while pending and len(found) < limits.OPERATORS:
        node = pending.pop()
        if (body := listed.get(node.attrs.get(_BODY, ""))) and node.attrs.get("name") != NPU_CALL:
            pending += reversed(body)
        else:
            found.append(node)
    return found


def follow_composites(mapping: Mapping) -> None:
    """The body of an offloaded composite runs where its calls do, whether or not the compiled file still has it."""
    operators, matches = mapping.source.operators, mapping.matches
    listed = grouped(operators, lambda node: node.function)
    callers = grouped(operators, lambda node: node.attrs.get(_BODY, ""))

    def places(nodes: list[Node]) -> tuple[Placement, ...]:
        return tuple(dict.fromkeys(place for node in nodes if node in matches for place in matches[node].placements))

    for body in post_order(list(listed), lambda body: [call.function for call in callers.get(body, [])]):
        of_calls = places(callers.get(body, []))
        # A body with an offloaded operator was inlined, and has better evidence.
        if set(of_calls) - {ON_HOST} and set(places(listed[body])) <= {ON_HOST}:
            matches.update({node: Match("inferred", of_calls) for node in listed[body]})


def join_inlined(mapping: Mapping, listed: _Listing) -> None:
    """Put each composite without a place wherever the operators of its body are, if all those have one."""
    for node in mapping.source.operators:
        if _BODY in node.attrs and node not in mapping.matches and node.attrs[_BODY] in listed:
            parts = [mapping.matches.get(part) for part in expanded(listed, node.attrs[_BODY])]
            if match := _joined(parts):
                mapping.matches[node] = replace(match, counterparts=(node,))


def _joined(parts: Sequence[Match | None]) -> Match | None:
    """One match for all copies or parts of an operator. It is unknown if any of them is."""
    known = [part for part in parts if part]
    if not known or len(known) < len(parts):
        return None
    places = dict.fromkeys(place for part in known for place in part.placements)
    counterparts = dict.fromkeys(node for part in known for node in part.counterparts)
    return Match(known[0].evidence, tuple(places), tuple(counterparts))


class Inlined:
    """A source as a compiler saw it that inlined the composites whose bodies the compiled model lacks."""

    def __init__(self, source: Model, compiled: Model) -> None:
        self._source = source
        reader = _InliningReader(source, _kept_subgraphs(source, compiled))
        self.graph, self._origins = reader.read(), reader.origins

    def onto_source(self, found: Mapping) -> Mapping:
        """From a mapping of `graph`, one of the source. A composite is wherever the operators of its body are."""
        originals = {(node.function, node.id): node for node in self._source.operators}
        origins = {
            node: [originals[at] for at in self._origins[node.function, node.id]] for node in self.graph.operators
        }
        copies: dict[Node, list[Node]] = {}
        for copy, nodes in origins.items():
            for node in nodes:
                copies.setdefault(node, []).append(copy)
        mapping = Mapping(self._source, found.partitioned, inserted=found.inserted, record=found.record)
        for node, own in copies.items():
            parts = [found.matches.get(copy) for copy in own]
            if match := parts[0] if len(parts) == 1 else _joined(parts):
                mapping.matches[node] = match
        for cause, operators in found.mismatches:
            mapping.mismatches.append(Mismatch(cause, tuple(origins[copy][-1] for copy in operators)))
        return mapping


def _kept_subgraphs(source: Model, compiled: Model) -> list[int]:
    """Those of the source that the compiled model still has. They keep their order, but not their numbers."""

    def interface(graph: Model, function: str) -> tuple[str, list[str | None]]:
        return graph.graph_names[function], [node.name for node in graph.inputs[function]]

    kept, called = list[int](), bodies(source)
    spare = len(compiled.outputs) - len(source.outputs.keys() - called)  # how many bodies it has
    for function in source.outputs:
        if function not in called:
            kept.append(int(function))
        elif spare > 0 and interface(source, function) == interface(compiled, str(len(kept))):
            kept.append(int(function))
            spare -= 1
    return kept


class _Body(NamedTuple):
    tensors: list[Table]
    names: list[str]
    inputs: list[int | None]
    outputs: list[int | None]
    statements: list[Statement]


class _InliningReader(Reader):
    """Reads only the `kept` subgraphs, numbered anew, and inlines the calls of all others."""

    def __init__(self, source: Model, kept: list[int]) -> None:
        super().__init__(source.given, {})
        self._kept = kept
        self._bodies: dict[str, _Body] = {}
        self.origins: dict[_Id, _Path] = {}

    def subgraphs(self, model: Table) -> list[Table]:
        tables = super().subgraphs(model)
        for index in set(range(len(tables))).difference(self._kept):
            self.function, self.tensors = str(index), self.file.tables(tables[index], 0)
            self.names = self.tensor_names()
            interface = self._keys(tables[index], 1), self._keys(tables[index], 2)
            self._bodies[str(index)] = _Body(self.tensors, self.names, *interface, super().statements(tables[index]))
        return [tables[index] for index in self._kept]

    def statements(self, subgraph: Table) -> list[Statement]:
        function, found = str(self._kept[int(self.function)]), list[Statement]()
        pending = _numbered((), function, super().statements(subgraph))
        while pending:
            origin, statement = pending.pop()
            called = statement.attrs.get(_BODY, "")
            if (body := self._bodies.get(called)) and _fits(statement, body):
                pending += _numbered(origin, called, self._copy(body, statement))
            else:
                self.origins[self.function, str(len(found))] = origin
                # The numbers have changed, and a body that is kept is matched on its own.
                found.append(replace(statement, attrs={k: v for k, v in statement.attrs.items() if k != _BODY}))
        return found

    def _copy(self, body: _Body, call: Statement) -> Iterator[Statement]:
        """The body's operators, on the call's operands and results and on new copies of its other tensors."""
        if len(self.tensors) + len(body.tensors) > limits.OPERATORS:
            raise self.graph.given.error(f"its composites unfold to over {limits.OPERATORS:,} tensors")
        keys: dict[object, object] = {key: len(self.tensors) + key for key in range(len(body.tensors))}
        keys.update(zip([*body.inputs, *body.outputs], [*call.inputs, *call.outputs], strict=True))
        self.tensors += body.tensors
        self.names += body.names
        for each in body.statements:
            inputs, outputs = (list(map(keys.get, side)) for side in (each.inputs, each.outputs))
            name = self.names[outputs[0]] if outputs and isinstance(outputs[0], int) else None
            yield replace(each, inputs=inputs, outputs=outputs, name=name or None)


def _numbered(calls: _Path, function: str, statements: Iterable[Statement]) -> list[tuple[_Path, Statement]]:
    """Last first, for a stack."""
    return [((*calls, (function, str(index))), statement) for index, statement in enumerate(statements)][::-1]


def _fits(call: Statement, body: _Body) -> bool:
    """Whether the body has the call's operands, and computes each of its results."""
    computed = {key for statement in body.statements for key in statement.outputs}
    has_counts = (len(call.inputs), len(call.outputs)) == (len(body.inputs), len(body.outputs))
    return has_counts and computed.issuperset(body.outputs)
