"""Which of a report's operators an author would count, and which only hold constants or mark a tensor as quantised."""

from typing import Literal

from opmap.graph.analyses import derived_values
from opmap.reports.model import Operator, Report
from opmap.reports.operator_names import base_name

Role = Literal["operator", "constant", "quantisation"]

# Any other operator without operands reads a variable or draws random numbers.
_LITERALS = {"arange", "constant", "empty", "eye", "full", "ones", "scalartensor", "zeros"}


def roles(report: Report) -> list[Role]:
    """By index. `quantisation` is either half of a quantise/dequantise pair; a lone conversion is an operator."""
    found: list[Role] = ["operator"] * len(report.operators)
    names = [base_name(operator.op) for operator in report.operators]
    for index, operator in enumerate(report.operators):
        if names[index].startswith("dequantize") and operator.inputs:
            for producer in report.tensors[operator.inputs[0]].producers:
                if names[producer].startswith("quantize"):
                    found[producer] = found[index] = "quantisation"
    for index in _constants(report):
        found[index] = "constant"
    return found


def _constants(report: Report) -> list[int]:
    """Those that compute from weights alone, or from a shape that the compiler knew."""
    makers = {tensor: operator for operator in report.operators for tensor in operator.outputs if _is_pure(operator)}
    known = [index for index, tensor in enumerate(report.tensors) if tensor.kind == "constant"]
    known += [tensor for tensor, maker in makers.items() if maker.status == "removed" and _reads_shape(maker)]
    constant = derived_values(sorted(makers), lambda tensor: makers[tensor].inputs, known)
    return [index for index, each in enumerate(report.operators) if each.outputs and each.outputs[0] in constant]


def _is_pure(operator: Operator) -> bool:
    return bool(operator.inputs) or base_name(operator.op) in _LITERALS


def _reads_shape(operator: Operator) -> bool:
    return base_name(operator.op) in ("shape", "shapeof", "size")
