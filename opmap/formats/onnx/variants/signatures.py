"""An ONNX operator's operands and attributes, from its schema."""

import re
from typing import Any, NamedTuple

import onnx

from opmap.formats.operation import ElementType, OperandRole

TYPES = (
    ElementType("float32"),
    ElementType("float16"),
    ElementType("int32"),
    ElementType("uint8", "uint8", "int32"),
    ElementType("uint16", "uint8", "int32"),
    ElementType("int8", "int8", "int32"),
)
SPANS = {"Sigmoid": (0.0, 1.0), "Softmax": (0.0, 1.0), "Tanh": (-1.0, 1.0)}
TYPE_ATTRIBUTES = ("to", "dtype")

_PARAMETERS = """axes axis block_shape constant_value delta depth dft_length ends frame_length frame_step image_shape
iou_threshold k limit max max_output_boxes_per_class min output_shape pads ratio repeats roi scales score_threshold
sequence_lens shape size sizes split start starts steps training_mode"""
_ROLES: dict[str, OperandRole] = dict.fromkeys(_PARAMETERS.split(), "parameter")
_ROLES.update(dict.fromkeys(("indices", "batch_indices", "labels", "position_ids", "target"), "indices"))
_ROLES.update(dict.fromkeys(("W", "w", "R", "scale", "Scale", "input_mean", "input_var"), "weights"), bias="bias")
# Names that mean something else to another operator.
_OWN_ROLES: dict[tuple[str, str], OperandRole] = {
    ("ConstantOfShape", "input"): "parameter",
    ("Gemm", "B"): "weights",
    ("Gemm", "C"): "bias",
    ("OneHot", "values"): "parameter",
    ("TopK", "K"): "parameter",
}
# A schema gives the words that an attribute takes only in its prose, in no fixed form. These are looked for there.
_WORDS = """add align_corners asymmetric avg bicubic bidirectional bilinear border ceil constant CRD cubic DCR edge
floor forward half_pixel half_pixel_symmetric LEFT linear max mean min mul nearest none not_larger not_smaller
NOTSET output_half_pixel pytorch_half_pixel reflect reflection reverse RIGHT round_prefer_ceil round_prefer_floor
SAME_LOWER SAME_UPPER stretch sum tanh tf_half_pixel_for_nn VALID wrap zeros"""
_NO_FLAGS = ("axis", "batch_dims", "group", "p", "stash_type")  # though their default is 0 or 1


class Formal(NamedTuple):
    name: str
    role: OperandRole
    type_variable: str
    is_optional: bool


def formals(schema: Any, number: int, side: str) -> list[Formal]:
    """The first so many inputs or outputs; `side` is `input` or `output`."""
    declared = list(getattr(schema, f"{side}s", ()))
    taken = {each.name for each in schema.inputs} if schema and side == "output" else set()
    found = []
    for position in range(number):
        if not declared:
            found.append(Formal(f"{side}{position + 1}", "data", "", False))
            continue
        formal = declared[min(position, len(declared) - 1)]
        name = f"{formal.name}{position + 1}" if formal.option.name == "Variadic" else formal.name
        role = _role(schema, name) if side == "input" else "data"
        found.append(Formal(name + "_out" * (name in taken), role, formal.type_str, formal.option.name == "Optional"))
    return found


def _role(schema: Any, name: str) -> OperandRole:
    if name.endswith(("_scale", "_zero_point")):
        return "parameter"
    if name == "B" and any(_ROLES.get(each.name) == "weights" for each in schema.inputs):
        return "bias"
    return _OWN_ROLES.get((schema.name, name), _ROLES.get(name, "data"))


def attributes(node: Any, schema: Any) -> tuple[dict[str, Any], dict[str, list[Any]]]:
    """The value of each attribute that is given or has a default, and the values that the schema offers."""
    declared = schema.attributes if schema else {}
    defaults = {name: _value(each.default_value) for name, each in declared.items() if each.default_value.type}
    values = dict(sorted({**defaults, **{each.name: _value(each) for each in node.attribute}}.items()))
    choices: dict[str, list[Any]] = {}
    for name, value in values.items():
        if name in TYPE_ATTRIBUTES:
            choices[name] = [each.dtype for each in TYPES]
        elif isinstance(value, str):
            prose = re.findall(r"\w+", declared[name].description if name in declared else "")
            choices[name] = [word for word in dict.fromkeys(prose) if word in _WORDS.split()]
        elif isinstance(value, int) and {value, defaults.get(name, 0)} <= {0, 1} and name not in _NO_FLAGS:
            choices[name] = [0, 1]
        elif name in defaults and (isinstance(value, float) or name == "p"):
            choices[name] = [defaults[name]]
        elif name in declared and not declared[name].required and declared[name].type.name not in ("INT", "INTS"):
            choices[name] = [None]  # left out
    return values, choices


def _value(attribute: Any) -> Any:
    value = onnx.helper.get_attribute_value(attribute)
    if attribute.name in TYPE_ATTRIBUTES and isinstance(value, int):
        return onnx.helper.tensor_dtype_to_np_dtype(value).name
    return value.decode(errors="replace") if isinstance(value, bytes) else value
