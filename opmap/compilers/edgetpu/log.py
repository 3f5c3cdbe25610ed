"""The Edge TPU compiler's log, which counts the operators of each type by their status."""

import re

from opmap.inputs import Input
from opmap.matching.boundary.anchors import grouped
from opmap.matching.mapping import Mapping
from opmap.wording import count

_HEADER = re.compile(r"Operator[ \t]+Count[ \t]+Status")
_ROW = re.compile(r"(?<!\S)([A-Z][\w-]*)[ \t]+(\d{1,9})[ \t]+([A-Z][^\n]*)")
_MAPPED, _KNOCK_ON = "Mapped to Edge TPU", "More than one subgraph is not supported"


def apply(mapping: Mapping, logs: list[Input]) -> list[Input]:
    return [log for log in logs if not _explain(mapping, log)]


def _explain(mapping: Mapping, log: Input) -> bool:
    """Give a status to the host operators of a type if the counts leave no doubt. False for any other log."""
    _, *tables = _HEADER.split(log.text)
    if not tables:
        return False
    if any(node.placement.target == "ethos-u" for node in mapping.partitioned.nodes):
        raise log.error(f"a log of the Edge TPU compiler, but {mapping.partitioned.origin} was compiled by Vela")
    statuses: dict[str, dict[str, int]] = {}
    for op, number, status in _ROW.findall(tables[-1]):
        if status.strip() != _MAPPED:
            statuses.setdefault(op, {})[status.strip()] = int(number)
    stayed = [node for node, match in mapping.matches.items() if match.placements and not match.placements[0].region]
    on_host = grouped(stayed, lambda node: node.op)
    for op, counts in statuses.items():
        nodes = on_host.get(op, [])
        causes = [node for node in nodes if node not in mapping.knock_ons]
        # A knock-on names its cause, which says more than the compiler's words for it.
        own = {status: number for status, number in counts.items() if status != _KNOCK_ON}
        if len(nodes) == sum(counts.values()):
            if len(counts) == 1:
                mapping.reasons.update(dict.fromkeys(nodes if own else causes, next(iter(counts))))
                continue
            if list(own.values()) == [len(causes)]:
                mapping.reasons.update(dict.fromkeys(causes, next(iter(own))))
                continue
        for status, number in own.items():
            mapping.notes.append(f"Unattributed reason for {count(number, f'{op} operator')}: {status}")
    return True
