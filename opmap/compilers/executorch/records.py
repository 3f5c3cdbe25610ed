"""The partitioners' reasons, from their logs: XNNPACK's and Core ML's lines, and Arm's table."""

import re
from collections.abc import Iterator

from opmap.compilers.executorch.matching import ATEN
from opmap.graph import Node
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.matching.provenance import add_refusals
from opmap.wording import count, shorten

_LINE = re.compile(r"WhyNoPartition: Node (\w+) was not partitioned because (.*)")
# Core ML's partitioner names an operator's type, once for all its nodes. It first says why it overrides coremltools.
_CORE_ML_LINE = re.compile(r"Skipping op for CoreML delegation because (it is .{1,200}?): (\S+)")
_CORE_ML_OVERRIDE = re.compile(r"torch\.ops\.aten\.\{([\w, ]{1,200})\}\.(\w+) (with .{1,200} by CoreML)\. +Overriding")
_REFUSING = re.compile(r"WhyNoPartition:|was not partitioned|Skipping op for CoreML")
_REGIONS = re.compile(r"Total delegated subgraphs: (\d{1,9})")
_NO_REASONS = (
    "A log has no reasons: XNNPACK logs them at the level DEBUG, and Arm and Core ML at INFO. "
    "The table of get_delegation_info only counts operators."
)
_COLUMN = 35  # the width at which the table wraps a cell
_HYPHENATED = re.compile(r"\w-$")


def recognises(given: Input, mapping: Mapping) -> bool:
    """Any text, as Python's logging marks no line; but only beside an edge program."""
    return bool(given.text and mapping.partitioned.nodes)


def apply(mapping: Mapping, logs: list[Input]) -> None:
    named = _parts_by_name(mapping)
    reasons: dict[Node, dict[str, None]] = {}
    for log in logs:
        found, lost = [*_LINE.findall(log.text), *_rows(log.text)], set[str]()
        for name, reason in found:
            if len(owners := named.get(name, {})) != 1:
                lost.add(name)
                continue
            for part in next(iter(owners.values())):
                reasons.setdefault(part, {})[" ".join(reason.split()).rstrip(".")] = None
        if lost:
            mapping.record.notes.append(
                f"A log has reasons for {count(len(lost), 'node')} that could not be traced to one operator."
            )
        by_type = _core_ml_reasons(log.text)
        for part in mapping.partitioned.operators if by_type else ():
            if not part.placement.region and (text := by_type.get(_type_name(part.op))):
                reasons.setdefault(part, {})[text] = None
        if not (found or by_type or "No nodes rejected" in log.text):
            mapping.record.notes.append(_NO_REASONS)
        _check(mapping, log)
    for part, texts in reasons.items():
        part.refusal = "; ".join(texts)
    add_refusals(mapping, ATEN)


def _parts_by_name(mapping: Mapping) -> dict[str, dict[Node, set[Node]]]:
    """Index the edge program's nodes by each name that they have had, and then by their source operator.

    A log names a node of whichever graph was being checked, which may be an earlier one than the edge program.
    """
    named: dict[str, dict[Node, set[Node]]] = {}
    for node, match in mapping.matches.items():
        for part in match.counterparts:
            for origin in part.origins:
                named.setdefault(origin.partition(" ")[0], {}).setdefault(node, set()).add(part)
    for part in mapping.inserted:
        named.setdefault(part.id, {})[part] = set()
    return named


def _check(mapping: Mapping, log: Input) -> None:
    """Warn of a reason that was not understood, and of a count of regions that is not the edge program's."""
    for line in filter(_REFUSING.search, log.text.splitlines()):
        if not (_LINE.search(line) or _CORE_ML_LINE.search(line)):
            mapping.record.warnings.append(
                f"{log.name}: a partitioner's reason was not understood: {shorten(line, 96)}"
            )
            break
    graph, stated = mapping.partitioned, list(map(int, _REGIONS.findall(log.text)))
    regions = len({node.placement.region for node in graph} - {None})
    if stated and regions not in stated and len({node.function for node in graph.operators}) == 1:
        raise log.other_build(
            f"is of another build: it has {count(stated[-1], 'delegate')}, and {graph.origin} {regions:,}"
        )


def _core_ml_reasons(text: str) -> dict[str, str]:
    """By `_type_name`. Inputs and outputs, which are no operators, are logged too."""
    reasons = {_type_name(op): reason for reason, op in _CORE_ML_LINE.findall(text) if "get_attr" not in reason}
    for names, overload, reason in _CORE_ML_OVERRIDE.findall(text):
        reasons.update({_type_name(f"{name}.{overload}"): f"{name} {reason}" for name in names.split(", ")})
    return reasons


def _type_name(op: str) -> str:
    """`add.tensor` for `aten.add.Tensor`. The log has lower case, and a namespace only for edge operators."""
    return ".".join(op.lower().split(".")[-2:])


def _rows(text: str) -> Iterator[tuple[str, str]]:
    """The first and last cell of each row of Arm's table. That of get_delegation_info has four columns too."""
    row: list[list[str]] = []
    is_arms = False
    for line in [*text.splitlines(), ""]:
        if len(cells := line.split("│")[1:-1]) == 4:
            row.append([cell.strip() for cell in cells])
            continue
        if row and row[0][0] == "Node name":
            is_arms = True
        elif row and is_arms:
            yield "".join(cells[0] for cells in row), "".join(_unwrapped(cells[3]) for cells in row)
        row, is_arms = [], is_arms and "╘" not in line


def _unwrapped(line: str) -> str:
    """A line of a cell, with a space after it unless it may end in the middle of a word."""
    last = line.rpartition(" ")[2]
    return line if len(last) == _COLUMN or _HYPHENATED.search(last) else f"{line} "
