"""From a TFLite file to a graph, with a function for each subgraph."""

from collections import Counter
from collections.abc import Hashable, Mapping
from struct import calcsize, unpack_from
from typing import TypeVar, cast
from zlib import crc32

import networkx as nx

from opmap import limits
from opmap.formats.rereadable import RereadableGraph
from opmap.formats.statements import LITERAL_ELEMENTS, Builder, Statement, literal
from opmap.formats.tflite import schema
from opmap.formats.tflite.flatbuffer import DamagedError, Flatbuffer, Table
from opmap.formats.tflite.rules import RULES
from opmap.graph import Node, Placement, TensorType
from opmap.inputs import Input

_T = TypeVar("_T")

_LITERALS = {"int32": "i", "int64": "q", "float32": "f"}
# The start of a small constant tells it from others that have no name either. A large one is never touched.
_SAMPLE_BYTES, _SMALL_BYTES = 256, 2**14
_MOST_CALLS = 2**31
_CUSTOM = 32


class Model(RereadableGraph):
    """A file does not say which of its custom operators are regions, so a compiler has it read again `with_regions`."""

    given: Input
    description: str  # where compilers sign their output
    metadata: dict[str, tuple[int, int]]  # by name, where its bytes start in the file, and how many there are
    custom: set[str]  # the codes of its custom operators


class Reader:
    """Fields are numbered as in TFLite's schema. A tensor's key is its index in the current subgraph."""

    def __init__(self, given: Input, targets: Mapping[str, str]) -> None:
        """`targets` has the code of each custom operator that is a region."""
        self.file, self.targets, self.graph = Flatbuffer(given.data), targets, Model("tflite", given.name, RULES)
        self.graph.given, self.graph.custom = given, set()
        self.builder = Builder(given, self.graph, self._leaf)
        self.regions: Counter[str] = Counter()
        self.options: dict[tuple[tuple[str, str], ...], Mapping[str, str]] = {}

    def read(self) -> Model:
        file = self.file
        try:
            self.graph.description = file.string(model := file.root(), 3)
            self.codes = [self._code(table) for table in file.tables(model, 1)]
            self.buffers = [self._buffer(table) for table in file.tables(model, 4)]
            entries = [(file.string(each, 0), file.scalar(each, 1, "<I")) for each in file.tables(model, 6)]
            self.graph.metadata = {name: self.buffers[index] for name, index in entries if index < len(self.buffers)}
            if not (subgraphs := self.subgraphs(model)):
                raise DamagedError("it has no subgraph")
            for index, subgraph in enumerate(subgraphs):
                self.function = str(index)
                self._subgraph(subgraph)
            self._count_calls()
        except DamagedError as error:
            raise self.graph.given.error(f"the TFLite model is truncated or damaged: {error}") from None
        self.builder.finish(schema.is_default)
        return self.graph.freeze()

    def _subgraph(self, subgraph: Table) -> None:
        file, builder, function = self.file, self.builder, self.function
        self.tensors = file.tables(subgraph, 0)
        self.names = self.tensor_names()
        builder.values = {}
        if function == "0":
            signatures = [file.vector(self.tensors[key], 7) for key in self._keys(subgraph, 1) if key is not None]
            open_axes = {axis for sizes in signatures for axis, size in enumerate(sizes) if size < 0}
            self.has_open_batch = open_axes == {0}
        builder.graph.graph_names[function] = file.string(subgraph, 4)
        builder.begin(function, [key for key in self._keys(subgraph, 1) if key is not None])
        statements = self.statements(subgraph)
        for index in builder.order(function, statements):
            outputs, added = statements[index].outputs, builder.add(function, index, statements[index])
            for key, result in zip(outputs, self.graph.results(added), strict=True) if outputs[1:] else ():
                result.name = None if key is None else self.names[cast(int, key)] or None
        builder.end(function, self._keys(subgraph, 2))

    def subgraphs(self, model: Table) -> list[Table]:
        return self.file.tables(model, 2)

    def statements(self, subgraph: Table) -> list[Statement]:
        statements = [self.statement(table) for table in self.file.tables(subgraph, 3)]
        _drop_early_reads(statements, self.graph.custom)
        return statements

    def tensor_names(self) -> list[str]:
        """Of the current subgraph. A compiler may write a placeholder for a tensor that had no name."""
        return ["" if (name := self.file.string(tensor, 3)) == "<unnamed>" else name for tensor in self.tensors]

    def statement(self, operator: Table) -> Statement:
        op = _item(self.codes, self.file.scalar(operator, 0, "<I"), "operator code")
        inputs, outputs = self._keys(operator, 1), self._keys(operator, 2)
        if target := self.targets.get(op):
            placement = Placement(target, f"{target}#{self.regions[target]}", None, None)
            self.regions[target] += 1
            return Statement(op, inputs, outputs, {}, None, placement)
        name = self.names[outputs[0]] if outputs and outputs[0] is not None else None
        return Statement(op, inputs, outputs, self._options(operator), name or None)

    def content(self, tensor: Table) -> bytes:
        start, size = self._data(tensor)
        self.file.spend(size)
        return self.file.data[start : start + size]

    def _keys(self, table: Table, field: int) -> list[int | None]:
        indices = self.file.vector(table, field)
        if indices and (max(indices) >= len(self.tensors) or min(indices) < -1):
            raise DamagedError(f"subgraph {self.function} refers to a tensor outside its {len(self.tensors):,}")
        keys = [None if index < 0 else index for index in indices]
        while keys and keys[-1] is None:
            keys.pop()
        return keys

    def _options(self, operator: Table) -> Mapping[str, str]:
        file, found = self.file, []
        is_second = bool(second := file.scalar(operator, 11, "B"))
        table = file.table(operator, 12 if is_second else 4)
        for slot, name, code, default, words in schema.fields(second or file.scalar(operator, 3, "B"), is_second):
            if code == "text":
                text = file.string(table, slot)
            elif code == "bytes":
                text = file.checksum(table, slot)
            elif code[0] == "[":
                text = literal(file.vector(table, slot, code[1]))
            else:
                value = file.scalar(table, slot, "<" + code, default)
                text = words[value] if words and value < len(words) else literal((value,), scalar=True)
            found.append((name, text))
        if operator[1][5] and (custom := file.checksum(operator, 5)):
            found.append(("custom_options", custom))
        return self.options.setdefault(tuple(found), dict(found))

    def _leaf(self, key: Hashable) -> Node:
        """Names can be empty or repeated, so a tensor's identity also holds whatever else compilers keep."""
        file, tensor, name = self.file, self.tensors[cast(int, key)], self.names[cast(int, key)]
        code, shape = file.scalar(tensor, 1, "B"), file.vector(tensor, 0)
        if len(shape) > limits.NESTING:
            raise DamagedError(f"tensor {key} of subgraph {self.function} has {len(shape):,} dimensions")
        if shape and min(shape) < 0:
            shape = tuple(None if size < 0 else size for size in shape)
        dtype = schema.DTYPES[code] if code < len(schema.DTYPES) else f"type{code}"
        node = Node(
            "constant",
            "",
            type=TensorType(dtype, self._sizes(tensor, shape) if tensor[1][7] else shape),
            name=name or None,
        )
        quantisation = file.table(tensor, 4)
        scale, zero = file.vector(quantisation, 2, "f", 1), file.vector(quantisation, 3, "q", 1)
        start, size = self._data(tensor)
        sample = crc32(file.data[start : start + min(size, _SAMPLE_BYTES)]) if size <= _SMALL_BYTES else size
        sizes = shape[:-1] if shape[-1:] == (1,) else shape  # a compiler may add or drop a last dimension of 1
        node.tensor = f"{self.function} {dtype} {sizes} {scale} {zero if any(zero) else ''} {sample} {name}"
        if size and dtype in _LITERALS:
            elements = size // calcsize(_LITERALS[dtype])
            if elements <= (1 if dtype == "float32" or scale else LITERAL_ELEMENTS):
                node.op = literal(unpack_from(f"<{elements}{_LITERALS[dtype]}", file.data, start), not shape)
        return node

    def _sizes(self, tensor: Table, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        """Where the signature has a dynamic size, the shape has only a placeholder.

        Converters leave the batch size of most models open, and runtimes then use that of the shape.
        """
        signature = self.file.vector(tensor, 7)
        if len(signature) != len(shape) or (self.has_open_batch and signature.count(-1) == 1):
            return shape
        return tuple(None if declared < 0 else size for size, declared in zip(shape, signature, strict=True))

    def _count_calls(self) -> None:
        """A composite calls a subgraph, which several may share."""
        sites: nx.MultiDiGraph[str] = nx.MultiDiGraph()
        for node in self.graph.operators:
            if body := node.attrs.get("decomposition_subgraph_index"):
                sites.add_edge(node.function, body)
        if not nx.is_directed_acyclic_graph(sites):
            raise DamagedError("a composite calls itself")
        calls: dict[str, int] = {}
        for body in nx.topological_sort(sites):
            calls[body] = sum(calls[caller] for caller, _ in sites.in_edges(body)) or 1
            if calls[body] > _MOST_CALLS:
                raise DamagedError(f"its composites call subgraph {body} more than {_MOST_CALLS:,} times")
        self.graph.calls = {function: number for function, number in calls.items() if number > 1}

    def _data(self, tensor: Table) -> tuple[int, int]:
        buffer = self.file.scalar(tensor, 2, "<I")
        return _item(self.buffers, buffer, "buffer") if buffer else (0, 0)

    def _code(self, table: Table) -> str:
        # Codes above 127 did not fit the first field; a file may fill in either.
        code = max(self.file.scalar(table, 0, "b"), self.file.scalar(table, 3, "<i"))
        if code == _CUSTOM:
            self.graph.custom.add(name := self.file.string(table, 1) or "CUSTOM")
            return name
        return schema.OPERATORS[code] if 0 <= code < len(schema.OPERATORS) else f"BUILTIN_{code}"

    def _buffer(self, table: Table) -> tuple[int, int]:
        """Start and size. A large model keeps its weights after the flatbuffer."""
        start, size = self.file.scalar(table, 1, "<Q"), self.file.scalar(table, 2, "<Q")
        if start <= 1:
            return self.file.span(table, 0)
        if start + size > len(self.file.data):
            raise DamagedError(
                f"a buffer ends at byte {start + size:,}, after the file's {len(self.file.data):,} bytes"
            )
        return start, size


def _drop_early_reads(statements: list[Statement], custom: set[str]) -> None:
    """A custom operator may list among its inputs a tensor that is computed only later, and that it cannot read."""
    written: set[Hashable] = set()
    results = {key for statement in statements for key in statement.outputs}
    for statement in statements:
        if statement.op in custom:
            statement.inputs = [key for key in statement.inputs if key in written or key not in results]
        written.update(statement.outputs)


def _item(items: list[_T], index: int, noun: str) -> _T:
    if index >= len(items):
        raise DamagedError(f"it refers to {noun} {index:,}, but has {len(items):,}")
    return items[index]
