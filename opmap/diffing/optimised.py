"""What a graph optimiser does to a model before it is quantised: it drops operators, and expands or fuses functions."""

from collections import Counter
from collections.abc import Iterator
from functools import partial
from itertools import islice

from opmap.reports.model import Report
from opmap.reports.operator_names import base_name

_DUPLICATE = "merged with its duplicate "
_AROUND_GEMM = ("gemm_input_reshape", "gemm_output_reshape")
_MERGED = "_new_reshape"  # ends the name of a Reshape that also stands for those after it
# The ONNX operators that ONNX Runtime's optimiser writes out or fuses, each with the longest path through its formula.
FUNCTIONS = {
    "Gelu": "Div Erf Add Mul Mul",
    "HardSwish": "HardSigmoid Mul",
    "LayerNormalization": "ReduceMean Sub Pow ReduceMean Add Sqrt Div Mul Add",
    "Mish": "Softplus Tanh Mul",
}

# By an operator, the operators whose result stands for its own. None stands for its operands.
StandIns = dict[int, list[int] | None]


def optimised_away(report: Report, other: Report, converting: set[int]) -> StandIns:
    """The operators that the build removed, if `other` lacks most of its constants and duplicates."""
    operators = report.operators
    removed = [at for at, each in enumerate(operators) if each.status == "removed" and at not in converting]
    lacking = Counter(each.op for each in operators) - Counter(each.op for each in other.operators)
    if not any(operators[index].op in lacking for index in removed):
        return {}
    kept = {(each.function, each.id): at for at, each in enumerate(operators) if each.status != "removed"}
    found = StandIns()
    for index in removed:
        operator = operators[index]
        twin = kept.get((operator.function, (operator.note or "").partition(_DUPLICATE)[2]))
        if twin is not None and twin not in converting:
            found[index] = [twin]
        else:
            found[index] = [] if base_name(operator.op) in ("constant", "shape", "size") else None
    spare = Counter(operators[index].op for index, stand_ins in found.items() if stand_ins is not None)
    return found if 2 * (spare & lacking).total() > spare.total() else {}


def added_reshapes(report: Report, other: Report, converting: set[int]) -> dict[int, int]:
    """The Reshapes that were put around a MatMul of `other` to make it a Gemm, each with that Gemm."""
    operators, theirs = report.operators, set(_gemm_reshapes(other).values())
    added = {index: name for index, name in _gemm_reshapes(report).items() if name not in theirs}
    found = {}
    for index, operator in enumerate(operators if added else ()):
        for tensor in islice(_operands(report, converting, index), 1):
            for source in report.tensors[tensor].producers:
                if source in added and operator.op == "Gemm":
                    found[source] = index
                elif index in added and operators[source].op == "Gemm" and not added[index].endswith(_MERGED):
                    found[index] = source
    return found


def _gemm_reshapes(report: Report) -> dict[int, str]:
    """By index, the names of the Reshapes that the optimiser has put around a Gemm."""
    return {
        at: each.name for at, each in enumerate(report.operators) if each.name and each.name.startswith(_AROUND_GEMM)
    }


def written_out(report: Report, other: Report, converting: set[int]) -> Iterator[tuple[str, list[int]]]:
    """Each formula that `other` has only as one operator: that operator's type, and the formula's from the last."""
    ours, theirs = (Counter(each.op for each in side.operators) for side in (report, other))
    for function, path in FUNCTIONS.items():
        if theirs[function] > ours[function] and not any(_formulas(other, set(), path.split())):
            yield from ((function, steps) for steps in _formulas(report, converting, path.split()))


def _formulas(report: Report, converting: set[int], path: list[str]) -> Iterator[list[int]]:
    """The paths through these operators whose input is read on the way again, as in `x * f(x)`."""
    operators, tensors, operands = report.operators, report.tensors, partial(_operands, report, converting)

    def producers(index: int, op: str) -> list[int]:
        return [*{p: None for at in operands(index) for p in tensors[at].producers if operators[p].op == op}][:2]

    def reads_input_again(steps: list[int]) -> bool:
        return any(next(operands(steps[-1]), -1) in operands(step) for step in steps[:-1])

    for last in (index for index, operator in enumerate(operators) if operator.op == path[-1]):
        paths = [[last]]
        for op in reversed(path[:-1]):
            paths = [[*steps, earlier] for steps in paths for earlier in producers(steps[-1], op)]
        yield from islice(filter(reads_input_again, paths), 1)


def _operands(report: Report, converting: set[int], index: int) -> Iterator[int]:
    """The tensors that an operator reads, from before any conversions."""
    for tensor in report.operators[index].inputs:
        reader = index
        while (made := report.tensors[tensor].producers) and made[0] in converting and made[0] < reader:
            reader, tensor = made[0], report.operators[made[0]].inputs[0]
        yield tensor
