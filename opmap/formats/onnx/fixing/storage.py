"""Writing drafts and the fixed model, without more than one further copy of the weights in memory.

Drafts keep large weights in files that they share, so that a draft of any model is small and quick to write.
"""

from pathlib import Path

import onnx
import onnx_ir as ir

from opmap.errors import OpmapError
from opmap.formats.editing import MARK, Sizes
from opmap.formats.onnx.dimensions import fixed_size_note
from opmap.formats.onnx.weights import weight_files
from opmap.formats.protobuf import header
from opmap.inputs import open_input

_SMALL_BYTES = 1024  # a tensor up to this size stays in the model, where shape inference can read it
_LIGHT_BYTES = 2**24  # so do all of a draft's new weights, if they are no larger than this together
_MOST_BYTES = 2**31 - 2**26  # of weights in one protobuf message, with room for the graph
_GRAPH, _INITIALIZER, _RAW_DATA = 7, 5, 9  # fields of ModelProto, GraphProto and TensorProto


def copy_as_draft(source: Path, draft: Path) -> ir.Model:
    proto = onnx.load(source, "protobuf", load_external_data=False)
    if proto.graph.sparse_initializer or proto.training_info:
        raise OpmapError("it has sparse weights or a graph for training, which would be lost")
    model = ir.serde.deserialize_model(proto)
    ir.external_data.set_base_dir(model.graph, source.parent)
    for value in _weights(model):
        if isinstance(tensor := value.const_value, ir.ExternalTensor):
            if not (file := Path(tensor.path)).is_file():
                raise OpmapError(f"its weights are in {tensor.location}, which is missing")
            if file.stat().st_nlink > 1 or not file.resolve().is_relative_to(source.parent.resolve()):
                raise OpmapError(f"ONNX does not read weights from a link, as {tensor.location} is: fix a copy")
    _load_small(model)
    large = [each for each in _weights(model) if _bytes(each) > _SMALL_BYTES]
    if sum(map(_bytes, large)) > _LIGHT_BYTES or any(isinstance(each.const_value, ir.ExternalTensor) for each in large):
        _move_out(large, draft)
    onnx.save(ir.to_proto(model), draft, format="protobuf")
    return model


def save_draft(model: ir.Model, draft: Path) -> None:
    inside = [each for each in _weights(model) if not isinstance(each.const_value, ir.ExternalTensor)]
    large = [each for each in inside if _bytes(each) > _SMALL_BYTES]
    if sum(map(_bytes, large)) > _LIGHT_BYTES:
        _move_out(large, draft)
    onnx.save(ir.to_proto(model), draft, format="protobuf")


def save(model: Path, draft: Path, output: Path, sizes: Sizes) -> list[str]:
    fixed = ir.load(draft)
    _set_sizes(fixed, sizes)
    weights = _weights(fixed)
    if weight_files(open_input(model)) or sum(map(_bytes, weights)) > _MOST_BYTES:
        _move_out([each for each in weights if _bytes(each) > _SMALL_BYTES], output)
        onnx.save(ir.to_proto(fixed), output, format="protobuf")
    else:
        _save_as_one_file(fixed, output)
    return []


def _weights(model: ir.Model) -> list[ir.Value]:
    return [value for graph in model.graphs() for value in graph.initializers.values()]


def _bytes(weight: ir.Value) -> int:
    """Strings count as nothing, since they cannot be stored outside a model."""
    tensor = weight.const_value
    return 0 if tensor is None or tensor.dtype == ir.DataType.STRING else int(tensor.nbytes)


def _load_small(model: ir.Model) -> None:
    """Bring into the model the external tensors that are small, and those of attributes."""
    for value in _weights(model):
        if isinstance(value.const_value, ir.ExternalTensor) and _bytes(value) <= _SMALL_BYTES:
            (value.const_value,) = ir.external_data.convert_tensors_from_external([value.const_value])
    for node in model.graph.all_nodes():
        for name, attribute in list(node.attributes.items()):
            if attribute.type == ir.AttributeType.TENSOR and isinstance(attribute.value, ir.ExternalTensor):
                (tensor,) = ir.external_data.convert_tensors_from_external([attribute.value])
                node.attributes[name] = ir.AttrTensor(name, tensor)


def _move_out(weights: list[ir.Value], model: Path) -> None:
    """Write weights into a file beside a model, and let them refer to it."""
    tensors = [each.const_value for each in weights if each.const_value is not None]
    moved = ir.external_data.convert_tensors_to_external(tensors, model.parent, f"{model.name}.data") if tensors else []
    for value, old, new in zip(weights, tensors, moved, strict=True):
        new.doc_string = old.doc_string
        new.metadata_props.update(old.metadata_props)
        value.const_value = new


def _set_sizes(model: ir.Model, sizes: Sizes) -> None:
    for value in model.graph.inputs:
        names = [size.value for size in value.shape or () if not isinstance(size, int) and size.value in sizes]
        if notes := [fixed_size_note(name, sizes[name]) for name in names if name]:
            value.doc_string = "\n".join(filter(None, [value.doc_string, f"{MARK}.", *notes]))
    for value in (*model.graph.inputs, *(each for node in model.graph.all_nodes() for each in node.outputs)):
        if sizes and value.shape is not None:
            value.shape = ir.Shape([n if isinstance(n, int) else sizes.get(n.value or "", n) for n in value.shape])


def _save_as_one_file(model: ir.Model, path: Path) -> None:
    """Copy the main graph's large weights straight into the file. protobuf would hold three copies of them."""
    outside = {}
    for graph in model.graphs():
        for name, value in graph.initializers.items():
            if isinstance(tensor := value.const_value, ir.ExternalTensor):
                if graph is model.graph:
                    outside[name] = tensor
                else:
                    (value.const_value,) = ir.external_data.convert_tensors_from_external([tensor])
    proto = ir.to_proto(model)
    starts = []
    for each in proto.graph.initializer:
        size = outside[each.name].nbytes if each.name in outside else 0
        each.ClearField("external_data")
        each.ClearField("data_location")
        start = each.SerializeToString() + (header(_RAW_DATA, size) if size else b"")
        starts.append((header(_INITIALIZER, len(start) + size) + start, outside.get(each.name)))
    proto.graph.ClearField("initializer")
    graph = proto.graph.SerializeToString()
    proto.ClearField("graph")
    length = len(graph) + sum(len(start) + (0 if tensor is None else tensor.nbytes) for start, tensor in starts)
    with path.open("wb") as file:
        file.write(proto.SerializeToString() + header(_GRAPH, length) + graph)
        for start, weight in starts:
            file.write(start)
            if weight is not None:
                weight.tofile(file)
