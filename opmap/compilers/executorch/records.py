"""The partitioners' reasons, from their logs: XNNPACK's lines and Arm's table."""

import re
from collections.abc import Iterator

from opmap.compilers.executorch.matching import ATEN
from opmap.graph import Node
from opmap.inputs import Input
from opmap.matching.mapping import Mapping
from opmap.matching.provenance import add_refusals
from opmap.wording import count

_LINE = re.compile(r"WhyNoPartition: Node (\w+) was not partitioned because (.*)")
_COLUMN = 35  # the width at which the table wraps a cell
_HYPHENATED = re.compile(r"\w-$")


def apply(mapping: Mapping, logs: list[Input]) -> None:
    if not mapping.partitioned.nodes:
        raise logs[0].error("logs are read with an edge program, not with a list of XLA's lowerings")
    # A log names a node of whichever graph was being checked, which may be an earlier one than the edge program.
    named: dict[str, dict[Node, set[Node]]] = {}
    for node, match in mapping.matches.items():
        for part in match.counterparts:
            for origin in part.origins:
                named.setdefault(origin.partition(" ")[0], {}).setdefault(node, set()).add(part)
    for part in mapping.inserted:
        named.setdefault(part.id, {})[part] = set()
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
            mapping.notes.append(f"A log has reasons for {count(len(lost), 'node')} that no one operator accounts for.")
        elif not found and "No nodes rejected" not in log.text:
            mapping.notes.append("A log has no reasons: XNNPACK logs them at the level DEBUG, and Arm at INFO.")
    for part, texts in reasons.items():
        part.refusal = "; ".join(texts)
    add_refusals(mapping, ATEN)


def _rows(text: str) -> Iterator[tuple[str, str]]:
    """The first and last cell of each row of a table with four columns."""
    row: list[list[str]] = []
    for line in [*text.splitlines(), ""]:
        if len(cells := line.split("│")[1:-1]) == 4:
            row.append([cell.strip() for cell in cells])
        elif row:
            if row[0][0] != "Node name":
                yield "".join(cells[0] for cells in row), "".join(_unwrapped(cells[3]) for cells in row)
            row = []


def _unwrapped(line: str) -> str:
    """A line of a cell, with a space after it unless it may end in the middle of a word."""
    last = line.rpartition(" ")[2]
    return line if len(last) == _COLUMN or _HYPHENATED.search(last) else f"{line} "
