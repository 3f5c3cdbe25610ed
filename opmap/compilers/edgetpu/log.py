"""The Edge TPU compiler's log, which counts the operators of each type by their status."""

import re

from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import HOST, ON_HOST
from opmap.graph.analyses import grouped
from opmap.inputs import Input
from opmap.matching.mapping import Mapping, Refusal, Wording
from opmap.wording import count

_HEADER = re.compile(r"Operator[ \t]+Count[ \t]+Status")
_ROW = re.compile(r"(?<!\S)([A-Z][\w-]*)[ \t]+(\d{1,9})[ \t]+([A-Z][^\n]*)")
_VERSION = re.compile(r"Edge TPU Compiler version (\d[\d.]{0,30})")
_MAPPED = "Mapped to Edge TPU"
# This says only that something else ended the region. A knock-on or a hint says what, so it is not shown.
_KNOCK_ON = "More than one subgraph is not supported"
_WORDING: Wording = {
    "sizes": r"dynamic",
    "type": r"data type",
    "no kernel": r"Operation not supported",
    "attribute": r"\brank\b|parameter|not constant",
}


def apply(mapping: Mapping, logs: list[Input]) -> list[Input]:
    ours = [log for log in logs if _HEADER.search(log.text)]
    targets = {node.placement.target for node in mapping.partitioned} - {HOST} if ours else set()
    for log in ours:
        if targets and "edgetpu" not in targets:
            origin = mapping.partitioned.origin
            raise log.other_build(f"a log of the Edge TPU compiler, but {origin} was compiled for {min(targets)}")
        version = _VERSION.search(log.text)
        mapping.build.compiler, mapping.integer_only = f"Edge TPU compiler{f' {version[1]}' if version else ''}", True
        _explain(mapping, _HEADER.split(log.text)[-1])
    return [log for log in logs if log not in ours]


def _explain(mapping: Mapping, table: str) -> None:
    """Give a status to the host operators of a type if the counts leave no doubt."""
    statuses: dict[str, dict[str, int]] = {}
    for op, number, status in _ROW.findall(table):
        if status.strip() != _MAPPED:
            statuses.setdefault(op, {})[status.strip()] = int(number)
    stayed = [node for node, match in mapping.matches.items() if match.placements == (ON_HOST,)]
    on_host = grouped(stayed, lambda node: node.op if node.op in BUILTINS or node.op in statuses else "CUSTOM")
    for op, counts in statuses.items():
        own = {status: number for status, number in counts.items() if status != _KNOCK_ON}
        nodes = on_host.get(op, [])
        refused = nodes if own == counts else [node for node in nodes if node not in mapping.knock_ons]
        if len(nodes) == sum(counts.values()) and list(own.values()) == [len(refused)]:
            mapping.reasons.update(dict.fromkeys(refused, Refusal.classify(next(iter(own)), _WORDING)))
        else:
            for status, number in own.items():
                mapping.notes.append(f"Unattributed reason for {count(number, f'{op} operator')}: {status}")
