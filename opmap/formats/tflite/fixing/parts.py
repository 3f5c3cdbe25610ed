"""The `PartWriter` of `formats/parts.py`, for TFLite."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from opmap.formats.editing import Sizes
from opmap.formats.operation import UncutError
from opmap.formats.parts import PART_MARK, Arrays, Layout, RunError, Runner, Split, WrittenPart, lay_out
from opmap.formats.tflite import read
from opmap.formats.tflite.variants.cutting import DTYPES, listed
from opmap.formats.tflite.variants.subgraphs import TfliteSubgraphs
from opmap.formats.tflite.variants.writing import packed
from opmap.graph import Graph
from opmap.inputs import open_input

# Metadata that lists the whole model's tensors or operators, and would be wrong in a part.
_DESCRIPTION = b"TFLITE_METADATA"
_OF_THE_WHOLE = (_DESCRIPTION, b"OfflineMemoryAllocation", b"model_control_dependencies", b"COMPRESSION_METADATA")


def read_draft(draft: Path, sizes: Sizes) -> Graph:
    return read(open_input(draft))


def write(
    model: Path, draft: Path, split: Split, paths: Mapping[str, Path], sizes: Sizes
) -> tuple[dict[str, WrittenPart], list[str]]:
    whole = TfliteSubgraphs(open_input(draft))
    if any(each.subgraphIndex for each in whole.model.signatureDefs or ()):
        raise UncutError("it has signatures for several subgraphs, and the parts would compute only the first")
    _fold_shapes(whole, split)
    layouts = lay_out(whole, split, listed(whole.main.inputs), listed(whole.main.outputs))
    names, renamed = _unique_names(whole.main), []
    for number in dict.fromkeys(number for each in layouts.values() for number in (*each.inputs, *each.outputs)):
        if whole.main.tensors[number].name != names[number].encode():
            whole.main.tensors[number].name = names[number].encode()
            renamed.append(names[number])
    written = {}
    for role, layout in layouts.items():
        paths[role].write_bytes(packed(_part(whole, layout, names)))
        written[role] = WrittenPart(
            layout.members, *([names[n] for n in side] for side in (layout.inputs, layout.outputs))
        )
    notes = [f"Tensors without a name of their own were named: {', '.join(renamed)}."] * bool(renamed)
    if any(each.name == _DESCRIPTION for each in whole.model.metadata or ()):
        notes.append("TFLITE_METADATA and its files describe the whole model's tensors, so no part has them.")
    return written, notes


def _fold_shapes(whole: TfliteSubgraphs, split: Split) -> None:
    """Make a constant of each shape that the compiler folds, so that no tensor crosses only to be measured."""
    for position in split.copied:
        if whole.operators[position].op == "SHAPE":
            measured, result = (whole.main.tensors[side[position][0]] for side in (whole.reads, whole.writes))
            result.buffer = len(whole.model.buffers)
            whole.model.buffers.append(
                schema.BufferT(np.array(listed(measured.shape), DTYPES[result.type]).view(np.uint8))
            )
            whole.constants.add(whole.writes[position][0])


def _unique_names(graph: Any) -> dict[int, str]:
    """A name for each tensor. Of those that share one, an input or output keeps it, or else the first."""
    given = [(tensor.name or b"").decode(errors="replace") for tensor in graph.tensors]
    names, taken, reserved = dict[int, str](), {""}, set(given)
    for number in dict.fromkeys([*listed(graph.inputs), *listed(graph.outputs), *range(len(given))]):
        name = given[number]
        while name in taken or (name != given[number] and name in reserved):
            name = f"{name or 'tensor'}_{number}"
        names[number] = name
        taken.add(name)
    return names


def _part(whole: TfliteSubgraphs, layout: Layout[int], names: dict[int, str]) -> Any:
    source, part = whole.model, whole.model_of(layout.members, layout.inputs, layout.outputs)
    graph = part.subgraphs[0]
    graph.name = whole.main.name
    part.description = b". ".join(filter(None, [source.description, PART_MARK.encode()]))
    part.metadata = []
    for each in source.metadata or ():
        if each.name not in _OF_THE_WHOLE:
            part.metadata.append(schema.MetadataT(each.name, len(part.buffers)))
            part.buffers.append(schema.BufferT(whole.data(each) if len(whole.data(each)) else None))

    def entries(known: Any, old: list[int], new: list[int]) -> list[Any]:
        """The model's own tensors keep their names in a signature. The others go by their tensors' names."""
        pairs = [(each.name, each.tensorIndex) for each in known or () if each.tensorIndex in old]
        taken, named = {name for name, _ in pairs}, {number for _, number in pairs}
        for number in old:
            if number not in named:
                pairs.append((names[number].encode() + b"_" * (names[number].encode() in taken), number))
        return [schema.TensorMapT(name, new[old.index(number)]) for name, number in pairs]

    part.signatureDefs = [
        schema.SignatureDefT(
            entries(each.inputs, layout.inputs, graph.inputs),
            entries(each.outputs, layout.outputs, graph.outputs),
            each.signatureKey,
        )
        for each in source.signatureDefs or ()
    ]
    return part


def load(path: Path) -> Runner:
    """LiteRT's own kernels, without XNNPACK, whose results depend on what it is given together."""
    content = path.read_bytes()
    graph = schema.SubGraphT.InitFromObj(schema.Model.GetRootAs(content).Subgraphs(0))
    names, inputs, outputs = _unique_names(graph), listed(graph.inputs), listed(graph.outputs)
    try:
        kernels = OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
        interpreter = Interpreter(model_content=content, experimental_op_resolver_type=kernels)
    except (RuntimeError, ValueError) as error:
        raise RunError(str(error)) from error

    def run(arrays: Arrays) -> Arrays:
        try:
            for number, detail in zip(inputs, interpreter.get_input_details(), strict=True):
                if tuple(detail["shape"]) != arrays[names[number]].shape:
                    interpreter.resize_tensor_input(number, np.array(arrays[names[number]].shape, np.int32))
            interpreter.allocate_tensors()  # which keeps the state, unless a size has changed
            for number in inputs:
                interpreter.set_tensor(number, arrays[names[number]])
            interpreter.invoke()
            return {names[number]: np.asarray(interpreter.get_tensor(number)) for number in outputs}
        except (RuntimeError, ValueError) as error:
            raise RunError(str(error)) from error

    return Runner([names[number] for number in inputs], run)
