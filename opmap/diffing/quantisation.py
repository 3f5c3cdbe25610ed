"""What a quantiser does to a model: the conversions that it adds, and the forms and types that it gives operators."""

import re
from functools import lru_cache
from typing import NamedTuple

from opmap.reports.model import Operator, Report
from opmap.reports.operator_names import base_name

_CONVERSION = re.compile(r"(de|dynamic)?quantize(linear|per[a-z]+)?")
_INTEGER_FORM = re.compile(
    r"(?:[\w.]+[.:])?(?:(?:QLinear|DynamicQuantize|Q(?=Gemm|Attention))(\w+)|(\w+?)(?:Integer\w*|NBits|Bnb4))"
)
_NARROW = re.compile(r"u?int(2|4|8|16)|b?float(4|8|16)\w*")


@lru_cache(maxsize=4096)
def is_converting(op: str) -> bool:
    return bool(_CONVERSION.fullmatch(base_name(op)))


@lru_cache(maxsize=4096)
def float_form(op: str) -> str:
    """`Conv` for each of `Conv`, `QLinearConv` and `ConvInteger`."""
    found = None if is_converting(op) else _INTEGER_FORM.fullmatch(op)
    return found[1] or found[2] if found else op


def is_integer_form(op: str, other: str) -> bool:
    """Whether either of two operators is an integer form of the other, or both are of one."""
    first, second = float_form(op), float_form(other)
    return (first, second) != (op, other) and (first == second or {first, second} == {"Gemm", "MatMul"})


def data_operands(operator: Operator) -> tuple[int, ...]:
    """Its inputs, without the scales and zero points of an integer form."""
    if float_form(operator.op) == operator.op:
        return operator.inputs
    if operator.op.endswith("QLinearConcat"):
        return operator.inputs[2::3]
    return operator.inputs[:4:3] if re.search("QLinear|QGemm", operator.op) else operator.inputs[:2]


def conversions(report: Report) -> set[int]:
    """The operators that only change how their first operand's numbers are stored, and those that only serve them."""
    ops = {operator.op for operator in report.operators}
    wanted = {op for op in ops if is_converting(op) or base_name(op) == "cast"}
    found = {
        index
        for index, operator in enumerate(report.operators if wanted else ())
        if operator.op in wanted and operator.inputs
        if is_converting(operator.op) or _casts_between_floats(report, operator)
    }
    if any("Integer" in op for op in ops):
        found |= _rescalings(report)
    return found | _parameters(report, found) if found else found


def _casts_between_floats(report: Report, cast: Operator) -> bool:
    types = {report.tensors[at].dtype or "" for at in cast.inputs[:1] + cast.outputs}
    return len(types) == 2 and all("float" in dtype for dtype in types)


def _rescalings(report: Report) -> set[int]:
    """ONNX Runtime's dynamic quantiser follows an integer product with a Cast, a Mul, and an Add for its bias."""
    steps: dict[int, tuple[str, Operator]] = {}  # by a result: the step that may follow it, and the product
    found = set()
    for index, operator in enumerate(report.operators):
        if operator.op in ("ConvInteger", "MatMulInteger"):
            steps.update(dict.fromkeys(operator.outputs, ("Cast", operator)))
        elif operator.inputs and (step := steps.get(operator.inputs[0])) and operator.op == step[0]:
            if operator.op != "Add" or _is_split_off(operator, step[1]):
                found.add(index)
            if following := {"Cast": "Mul", "Mul": "Add"}.get(operator.op):
                steps.update(dict.fromkeys(operator.outputs, (following, step[1])))
    return found


def _is_split_off(add: Operator, product: Operator) -> bool:
    """Whether the quantiser made an Add from the bias of a Conv or Gemm, which only its name shows."""
    name = add.name or ""
    return name.endswith("_bias_add") or product.name == f"{name.removesuffix('_Add')}_MatMul_quant"


def _parameters(report: Report, converting: set[int]) -> set[int]:
    """The operators that compute nothing but scales and zero points."""
    of_data, of_parameters, found = set(report.outputs), set[int](), set()
    for index in reversed(range(len(report.operators))):
        operator = report.operators[index]
        if index in converting:
            of_data.add(operator.inputs[0])
            of_parameters.update(operator.inputs[1:])
        elif of_parameters.isdisjoint(operator.outputs) or operator.macs or not of_data.isdisjoint(operator.outputs):
            of_data.update(operator.inputs)
        else:
            found.add(index)
            of_parameters.update(operator.inputs)
    return found


@lru_cache(maxsize=256)
def is_narrow(dtype: str | None) -> bool:
    """Whether quantisers store real numbers in this type."""
    return bool(dtype and _NARROW.fullmatch(dtype))


class Precision(NamedTuple):
    """The types in which an operator's data and weights are stored. None is unknown, or that it has none."""

    data: str | None
    weights: str | None

    @property
    def is_quantised(self) -> bool:
        return any(map(is_narrow, self))

    def differs_from(self, other: "Precision") -> bool:
        return any(a and b and a != b and (is_narrow(a) or is_narrow(b)) for a, b in zip(self, other, strict=True))

    def __str__(self) -> str:
        if self.data and self.weights and self.data != self.weights:
            return f"{self.data} with {self.weights} weights"
        return self.data or self.weights or "unknown"


class PrecisionOf:
    """The precision of one report's operators."""

    def __init__(self, report: Report, converting: set[int]) -> None:
        self._tensors = tensors = report.tensors
        self._weights: dict[int, str | None] = {}  # by a tensor that is converted from a weight, its stored type
        self._marked: dict[int, str | None] = {}  # likewise for the result of a quantise/dequantise pair
        self._quantised: set[int] = set()  # the tensors that go into such a pair
        for operator in (report.operators[index] for index in sorted(converting)):
            if not operator.inputs or not operator.outputs:
                continue
            source, result, name = operator.inputs[0], operator.outputs[0], base_name(operator.op)
            if tensors[source].kind == "constant" or source in self._weights:
                self._weights[result] = tensors[source].dtype
            elif name.startswith("quantize"):
                self._quantised.add(source)
            # A plain `dequantize`, as in TFLite, is no such mark: what follows it computes in floats.
            elif name.startswith("dequantize") and name != "dequantize" and converting >= {*tensors[source].producers}:
                self._marked[result] = tensors[source].dtype

    def __call__(self, operator: Operator) -> Precision:
        data = weights = None
        rank = 0
        is_marked = operator.macs != 0 or not self._quantised.isdisjoint(operator.outputs)
        for index in data_operands(operator):
            tensor = self._tensors[index]
            if tensor.kind == "constant" or index in self._weights:
                dtype = self._weights.get(index, tensor.dtype)
                if _holds_reals(dtype) and len(tensor.shape or ()) > rank:
                    weights, rank = dtype, len(tensor.shape or ())
            elif data is None and _holds_reals(tensor.dtype):
                data = self._marked.get(index, tensor.dtype) if is_marked else tensor.dtype
        return Precision(data, weights)


def _holds_reals(dtype: str | None) -> bool:
    return is_narrow(dtype) or "float" in (dtype or "")
