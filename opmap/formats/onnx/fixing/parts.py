"""The `PartWriter` of `formats/parts.py`, for ONNX."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import onnx

from opmap.formats.editing import Sizes
from opmap.formats.onnx import read, scopes
from opmap.formats.onnx.dimensions import fixed_size_note
from opmap.formats.onnx.fixing import execution, storage
from opmap.formats.onnx.variants.subgraphs import OnnxSubgraphs
from opmap.formats.onnx.weights import without_weights
from opmap.formats.parts import PART_MARK, Arrays, Layout, RunError, Runner, Split, WrittenPart, lay_out
from opmap.graph import Graph
from opmap.inputs import open_input

_DESCRIPTIVE = ("producer_name", "producer_version", "domain", "model_version")


def read_draft(draft: Path, sizes: Sizes) -> Graph:
    return read(open_input(draft), sizes)


def write(
    model: Path, draft: Path, split: Split, paths: Mapping[str, Path], sizes: Sizes
) -> tuple[dict[str, WrittenPart], list[str]]:
    whole = OnnxSubgraphs(open_input(draft), draft.parent, sizes)
    written, notes = {}, []
    for role, layout in lay_out(whole, split, *_interface(whole.model.graph)).items():
        part = draft.with_name(f"{role}-{draft.name}")  # beside the draft, whose files of weights it shares
        onnx.save(_part(whole, layout, sizes), part, format="protobuf")
        notes += storage.save(model, part, paths[role], sizes)
        written[role] = WrittenPart(layout.members, layout.inputs, layout.outputs)
    return written, list(dict.fromkeys(notes))


def _part(whole: OnnxSubgraphs, layout: Layout[str], sizes: Sizes) -> Any:
    source = whole.model
    reads = [*layout.inputs, *(name for at in layout.members for name in whole.reads[at]), *layout.outputs]
    weights = [name for name in dict.fromkeys(reads) if name in whole.constants]
    part = whole.model_of(layout.members, [*layout.inputs, *weights], layout.outputs)
    own = {value.name: value for value in (*source.graph.output, *source.graph.input)}
    for value in (*part.graph.input, *part.graph.output):
        if value.name in own:
            value.CopyFrom(own[value.name])
    for field in _DESCRIPTIVE:
        setattr(part, field, getattr(source, field))
    part.graph.name = source.graph.name or part.graph.name
    part.metadata_props.extend(source.metadata_props)
    # With these notes, the part takes the model's options, although its own inputs may never have had those dimensions.
    notes = [source.doc_string, PART_MARK, *(fixed_size_note(*each) for each in sizes.items())]
    part.doc_string = "\n".join(filter(None, notes))
    return part


def load(path: Path) -> Runner:
    inputs, outputs = _interface(onnx.load_model_from_string(without_weights(open_input(path))).graph)
    try:
        session = execution.Session(path)
    except execution.RunError as error:
        raise RunError(str(error)) from error

    def run(arrays: Arrays) -> Arrays:
        try:
            return dict(zip(outputs, session.run({name: arrays[name] for name in inputs}), strict=True))
        except execution.RunError as error:
            raise RunError(str(error)) from error

    return Runner(inputs, run)


def _interface(graph: Any) -> tuple[list[str], list[str]]:
    weights = scopes.weight_names(graph)
    return [each.name for each in graph.input if each.name not in weights], [each.name for each in graph.output]
