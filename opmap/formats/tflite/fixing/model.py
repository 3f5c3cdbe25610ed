"""A TFLite file whose operators can be edited. All else in the file is written back as it was read."""

import zipfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from io import BytesIO
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from ai_edge_litert import schema_py_generated as schema

from opmap.formats.tflite.fixing import control_edges
from opmap.formats.tflite.fixing.tensors import Operator, Tensor
from opmap.formats.tflite.variants.cutting import listed, names_of
from opmap.formats.tflite.variants.writing import packed
from opmap.graph.analyses import grouped

_OPERATORS = names_of(schema.BuiltinOperator)


class _Subgraph(NamedTuple):
    """As it was read."""

    tensors: list[Tensor]
    inputs: list[Tensor]
    outputs: list[Tensor]
    operators: list[Operator]


class Model:
    """The tensors, operators and outputs are those of all subgraphs, none of which shares any with another."""

    def __init__(self, content: bytes) -> None:
        """An operator's anchor is at first its subgraph and position."""
        self.content, self.root = content, schema.ModelT.InitFromPackedBuf(content)
        self._inline_large_data()
        self._subgraphs = [self._subgraph(index, record) for index, record in enumerate(self.root.subgraphs)]
        self.tensors = [each for graph in self._subgraphs for each in graph.tensors]
        self.operators = [each for graph in self._subgraphs for each in graph.operators]
        self.outputs = {each for graph in self._subgraphs for each in graph.outputs}
        self.readers: dict[Tensor, list[Operator]] = defaultdict(list)
        self._connect(self.operators)

    def positions(self) -> dict[Operator, int]:
        """Each operator's position in its subgraph."""
        subgraphs = grouped(self.operators, lambda each: each.subgraph).values()
        return {operator: position for same in subgraphs for position, operator in enumerate(same)}

    def replace(self, old: Sequence[Operator], new: Sequence[Operator], result: Tensor) -> None:
        """Give the last old operator's readers `result`, and remove the old operators that nothing then reads.

        The old result's tensor stays if it can, since it has the name that users and signatures know.
        """
        root = old[-1]
        position = self.operators.index(root)
        self.operators[position:position] = new
        for operator in new:
            operator.subgraph = root.subgraph
        self._connect(new)
        self._remove(root)
        if new or root.output in self.outputs:
            assert result.producer
            result.producer.outputs = [root.output if each is result else each for each in result.producer.outputs]
            root.output.producer = result.producer
            self._redirect(result, root.output)
        else:
            self._redirect(root.output, result)
        for operator in reversed(old[:-1]):
            if not any(self.readers[each] or each in self.outputs for each in operator.outputs):
                self._remove(operator)

    def write(self, path: Path) -> None:
        """Tensors, constants and operator codes that nothing uses any longer are left out."""
        root, operators = copy(self.root), grouped(self.operators, lambda each: each.subgraph)
        root.operatorCodes, root.subgraphs = [], list(map(copy, root.subgraphs))
        root.buffers, numbers = list(root.buffers or [schema.BufferT()]), dict[Tensor, int]()
        for index, graph in enumerate(self._subgraphs):
            used = _used(operators.get(index, []), graph.inputs, graph.outputs)
            own = _numbered([*(each for each in graph.tensors if each in used), *used])
            _fill(root, root.subgraphs[index], operators.get(index, []), graph.inputs, graph.outputs, own)
            numbers |= own
        kept = {each.buffer for each in [*(root.metadata or ()), *(tensor.record for tensor in numbers)]}
        for unused in {each.record.buffer for each in self.tensors} - kept - {*listed(root.metadataBuffer)}:
            root.buffers[unused] = schema.BufferT()
        for entry in root.metadata or ():
            if entry.name == control_edges.NAME:
                root.buffers[entry.buffer] = self._control_edges(root.buffers[entry.buffer])
        root.signatureDefs = root.signatureDefs and [self._signature(each, numbers) for each in root.signatureDefs]
        path.write_bytes(packed(root))
        self._append_files(path)

    def _signature(self, signature: Any, numbers: dict[Tensor, int]) -> Any:
        def renumbered(entries: Any) -> list[Any]:
            return [schema.TensorMapT(each.name, numbers[tensors[each.tensorIndex]]) for each in entries or ()]

        signature, tensors = copy(signature), self._subgraphs[signature.subgraphIndex].tensors
        signature.inputs, signature.outputs = renumbered(signature.inputs), renumbered(signature.outputs)
        return signature

    def _control_edges(self, buffer: Any) -> Any:
        positions = self.positions()
        moves = [[positions.get(each) for each in graph.operators] for graph in self._subgraphs]
        return schema.BufferT(np.frombuffer(control_edges.renumbered(bytes(buffer.data), moves), np.uint8))

    def _append_files(self, path: Path) -> None:
        """The files that a model's metadata names, such as its labels, are in a ZIP archive after the flatbuffer."""
        try:
            archive = zipfile.ZipFile(BytesIO(self.content))
        except zipfile.BadZipFile:
            return
        with zipfile.ZipFile(path, "a") as new:
            for member in archive.infolist():
                new.writestr(copy(member), archive.read(member))

    def _inline_large_data(self) -> None:
        """A file may keep its weights and custom options after the flatbuffer."""
        for buffer in self.root.buffers or ():
            if buffer.offset > 1:
                buffer.data = np.frombuffer(self.content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
        for each in (operator for graph in self.root.subgraphs for operator in graph.operators or ()):
            if (start := each.largeCustomOptionsOffset) > 1:
                each.customOptions = np.frombuffer(self.content, np.uint8, each.largeCustomOptionsSize, start)
            each.largeCustomOptionsOffset = each.largeCustomOptionsSize = 0

    def _data(self, record: Any) -> Any:
        data = self.root.buffers[record.buffer].data if record.buffer else None
        return data if data is not None and len(data) and not record.isVariable else None

    def _subgraph(self, index: int, record: Any) -> _Subgraph:
        def found(numbers: Any) -> list[Any]:
            return [tensors[number] if number >= 0 else None for number in listed(numbers)]

        tensors, operators = [Tensor(each, self._data(each)) for each in record.tensors or ()], []
        for position, each in enumerate(record.operators or ()):
            code = self.root.operatorCodes[each.opcodeIndex]
            op = _OPERATORS.get(max(code.builtinCode, code.deprecatedBuiltinCode), "CUSTOM")
            inputs, outputs, inner = map(found, (each.inputs, each.outputs, each.intermediates))
            operators.append(Operator(op, inputs, outputs, each, code, f"{index}:{position}", inner, index))
        return _Subgraph(tensors, found(record.inputs), found(record.outputs), operators)

    def _connect(self, operators: Iterable[Operator]) -> None:
        for operator in operators:
            for each in operator.variables:
                self.readers[each].append(operator)
            for each in filter(None, operator.outputs):
                each.producer = operator

    def _remove(self, operator: Operator) -> None:
        self.operators.remove(operator)
        for each in operator.variables:
            self.readers[each].remove(operator)

    def _redirect(self, old: Tensor, new: Tensor) -> None:
        for reader in self.readers.pop(old, ()):
            reader.inputs = [new if each is old else each for each in reader.inputs]
            self.readers[new].append(reader)


def standalone(operators: Sequence[Operator], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> bytes:
    """The file of a model of only these operators."""
    root, graph = schema.ModelT(version=3, operatorCodes=[], buffers=[schema.BufferT()]), schema.SubGraphT()
    _fill(root, graph, operators, inputs, outputs, _numbered(_used(operators, inputs, outputs)), has_buffers=False)
    root.subgraphs = [graph]
    return packed(root)


def _used(operators: Sequence[Operator], inputs: Sequence[Tensor], outputs: Sequence[Tensor]) -> dict[Tensor, None]:
    inner = (tensor for each in operators for tensor in (*each.inputs, *each.outputs, *each.intermediates))
    return dict.fromkeys(filter(None, [*inputs, *inner, *outputs]))


def _numbered(tensors: Iterable[Tensor]) -> dict[Tensor, int]:
    return {tensor: number for number, tensor in enumerate(dict.fromkeys(tensors))}


def _fill(
    root: Any,
    graph: Any,
    operators: Sequence[Operator],
    inputs: Sequence[Tensor],
    outputs: Sequence[Tensor],
    numbers: dict[Tensor, int],
    has_buffers: bool = True,
) -> None:
    """Write operators into a SubGraphT. `has_buffers` says whether `root` has those that the tensors' records name."""

    def indices(tensors: Sequence[Tensor | None]) -> list[int]:
        return [numbers[each] if each else -1 for each in tensors]

    graph.inputs, graph.outputs, graph.tensors, graph.operators = indices(inputs), indices(outputs), [], []
    for tensor in numbers:
        graph.tensors.append(record := copy(tensor.record))
        record.buffer *= has_buffers
        if tensor.is_constant and not record.buffer:
            record.buffer = len(root.buffers)
            root.buffers.append(schema.BufferT(tensor.data))
    for operator in operators:
        graph.operators.append(record := copy(operator.record))
        record.inputs, record.outputs = indices(operator.inputs), indices(operator.outputs)
        record.intermediates = indices(operator.intermediates) or None
        record.opcodeIndex = _code_index(root, operator.code)


def _code_index(root: Any, code: Any) -> int:
    for index, each in enumerate(root.operatorCodes):
        if vars(each) == vars(code):
            return index
    root.operatorCodes.append(code)
    return len(root.operatorCodes) - 1
