"""What counts as an operator's attributes when two builds are compared."""

import re
from functools import lru_cache

from opmap.diffing.model import Edit
from opmap.diffing.quantisation import float_form
from opmap.graph.vocabulary import name_set
from opmap.reports.model import Operator, Report, Tensor

# Each attribute's name, its value in a form that compilers' versions agree on, and its value as written.
Settings = tuple[tuple[str, str, str], ...]

_WEIGHTS, _OPERAND = "weight shape", "operand "
_NOISE = re.compile(r"""(?<=\])\[\d+\]|(?<=\d)i(?:32|64)\b|\bid=\w+|["'\s]""")
_UNSET = ("", "None", "void", "[]")
# ONNX Runtime's optimiser, which is run before its quantiser, writes out defaults: of any operator, and of some.
_DEFAULTS = {("auto_pad", "NOTSET"), ("group", "1"), ("stash_type", "1"), ("saturate", "1")} | {
    (name, "0")
    for name in name_set(
        "allowzero antialias ceil_mode channels_last exclude_outside noop_with_empty_axes select_last_index "
        "storage_order training_mode transA transB"
    )
}
_DEFAULTS_OF = {
    op: defaults
    for ops, defaults in {
        "ArgMax ArgMin": {"axis": "0", "keepdims": "1"},
        "AveragePool": {"count_include_pad": "0"},
        "BatchNormalization InstanceNormalization": {"epsilon": "1e-05", "momentum": "0.9"},
        "Celu Elu Gemm": {"alpha": "1", "beta": "1"},
        "CumSum": {"exclusive": "0", "reverse": "0"},
        "Flatten": {"axis": "1"},
        "Gather GatherElements Split": {"axis": "0"},
        "Gelu": {"approximate": "none"},
        "HardSigmoid": {"alpha": "0.2", "beta": "0.5"},
        "LayerNormalization LogSoftmax Softmax": {"axis": "-1", "epsilon": "1e-05"},
        "LeakyRelu": {"alpha": "0.01"},
        "Pad": {"mode": "constant"},
        "ReduceL2 ReduceMax ReduceMean ReduceMin ReduceProd ReduceSum": {"keepdims": "1"},
        "Resize": {"cubic_coeff_a": "-0.75", "extrapolation_value": "0", "keep_aspect_ratio_policy": "stretch"},
        "Selu": {"alpha": "1.67326", "gamma": "1.0507"},
        "Shape": {"start": "0"},
    }.items()
    for op in ops.split()
}


class SettingsOf:
    """The settings of one report's operators."""

    def __init__(self, report: Report, with_operands: bool = True) -> None:
        self._report = report
        self._lists = {
            index: tensor.name
            for index, tensor in enumerate(report.tensors if with_operands else ())
            if tensor.kind == "constant" and tensor.name and tensor.name[0] == "[" and "int" in (tensor.dtype or "int")
        }

    def __call__(self, operator: Operator) -> Settings:
        """Its attributes, and the operands that stand for attributes in some formats: axes, paddings, kernel sizes."""
        items = tuple(operator.attrs.items())
        if defaults := _DEFAULTS_OF.get(float_form(operator.op)):
            items = tuple([(name, value) for name, value in items if defaults.get(name) != value])
        if operator.macs != 0:
            if "kernel_size" not in operator.attrs and (weights := self._weights(operator)):
                items += ((_WEIGHTS, str(weights)),)
        elif self._lists:
            listed = enumerate(map(self._lists.get, operator.inputs), 1)
            items += tuple([(f"{_OPERAND}{place}", text) for place, text in listed if text])
        return _normalise(items)

    def _weights(self, operator: Operator) -> tuple[int | None, ...] | None:
        for index in operator.inputs[1:] if operator.attrs.get("units", "None") == "None" else ():
            tensor = self._report.tensors[index]
            if tensor.shape and len(tensor.shape) > 1 and self._is_stored(tensor):
                return tensor.shape
        return None

    def _is_stored(self, tensor: Tensor) -> bool:
        """Whether it is a weight, or one that was only dequantised or transposed."""
        sources = [index for producer in tensor.producers for index in self._report.operators[producer].inputs[:1]]
        return all(self._report.tensors[index].kind == "constant" for index in sources)


@lru_cache(maxsize=4096)
def _normalise(items: tuple[tuple[str, str], ...]) -> Settings:
    plain = ((name, _NOISE.sub("", value), value) for name, value in items if not name.endswith("subgraph_index"))
    return tuple(sorted(item for item in plain if item[1] not in _UNSET and item[:2] not in _DEFAULTS))


@lru_cache(maxsize=4096)
def edits(old: Settings, new: Settings) -> tuple[Edit, ...]:
    """An attribute that one side lacks has its default there, but an operand that it does not show is unknown."""
    before, after = ({name: (plain, value) for name, plain, value in side} for side in (old, new))
    found = []
    for name in sorted(before | after):
        first, second = before.get(name, (None, None)), after.get(name, (None, None))
        hidden = name.startswith((_WEIGHTS, _OPERAND)) and None in (first[0], second[0])
        if first[0] != second[0] and not hidden:
            found.append(Edit(name, first[1], second[1]))
    return tuple(found)
