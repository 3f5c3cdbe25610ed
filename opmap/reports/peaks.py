"""The peak of a pool of memory and its parts, in the words that summaries, findings, diffs and gates share."""

from opmap.graph import HOST
from opmap.reports.model import MemoryPart, Report
from opmap.reports.naming import has_functions, name_operator, name_operators
from opmap.reports.sizes import tensor_bytes
from opmap.wording import count, shorten, size

_UNOWNED = {
    "tensor": "tensors that the records do not name",
    "scratch": "the compiler's scratch",
    "weight buffer": "buffers for weights",
    "gaps": "gaps between buffers",
    "weights": "weights and commands",
    "host arena": "the runtime's arena, for the tensors outside the regions",
    "unattributed": "not attributed",
}
_PADDING = 1.25  # a tensor's buffer is said to be padded if it is this much larger, and by more than its alignment
_ALIGNMENT = 16


def peak_operators(report: Report, pool: str) -> tuple[int, ...]:
    """The indices of the operators that run at a pool's peak; none if the records do not show them."""
    if allocation := report.allocations.get(pool):
        return allocation.steps[allocation.peak].indices
    # A compiler's figures by layer leave out the host's operators, so they show the peak only if they reach the total.
    used = [operator.sram for operator in report.operators]
    total = report.memory.get(pool)
    return (used.index(total),) if pool == "sram" and total and total in used else ()


def fixed_bytes(report: Report, pool: str) -> int:
    """What a pool holds throughout the run, beside the buffers that its steps count."""
    return sum(part.bytes for part in report.allocations[pool].parts if part.kind in ("weights", "host arena"))


def name_step(report: Report, indices: tuple[int, ...]) -> str:
    """`the host's ELU %5`."""
    operators = [report.operators[index] for index in indices]
    if not operators:
        return "an operator that the records do not name"
    qualified = has_functions(report)
    if len(operators) > 2:
        return f"the fused group {name_operators(operators, 3, qualified)}"
    names = " and ".join(name_operator(operator, qualified) for operator in operators)
    return f"the {HOST}'s {names}" if all(operator.status == "host" for operator in operators) else names


def name_part(report: Report, part: MemoryPart) -> str:
    """`result of CONV_2D %7, int8[1, 16, 16, 32]`."""
    owner = None if part.operator is None else name_operator(report.operators[part.operator], has_functions(report))
    if part.tensor is None:
        return f"{part.kind} of {owner}" if owner else _UNOWNED[part.kind]
    tensor = report.tensors[part.tensor]
    whole = tensor_bytes(tensor) or part.bytes
    role = "input" if tensor.kind == "input" else "tensor"
    text = f"result of {owner}" if owner else f"{role} {shorten(tensor.name or '', 40)}"
    if tensor.dtype and tensor.shape is not None:
        text = f"{text.rstrip()}, {tensor.dtype}[{', '.join('?' if n is None else str(n) for n in tensor.shape)}]"
    if part.bytes < whole:
        return f"{text}, a part at a time"
    return f"{text}, padded" if part.bytes > max(_PADDING * whole, whole + _ALIGNMENT) else text


def peak_parts(report: Report, pool: str, most: int) -> list[tuple[int, str]]:
    """At most so many rows of bytes and words, the largest first, which add up to the pool's total."""
    parts = sorted(report.allocations[pool].parts, key=lambda part: -part.bytes)
    shown, others = (parts, []) if len(parts) <= most else (parts[: most - 1], parts[most - 1 :])
    rows = [(part.bytes, name_part(report, part)) for part in shown]
    return [*rows, (sum(part.bytes for part in others), count(len(others), "smaller part"))] if others else rows


def spell_parts(report: Report, pool: str, most: int) -> list[str]:
    return [f"{size(used)}: {name}" for used, name in peak_parts(report, pool, most)]
