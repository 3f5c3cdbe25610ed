"""The Edge TPU compiler's log, which counts the operators of each type by their status."""

import re
from collections import Counter
from typing import NamedTuple

from opmap.formats.tflite.schema import BUILTINS
from opmap.graph import HOST, ON_HOST, Graph
from opmap.graph.analyses import grouped
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal, Wording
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


class _Row(NamedTuple):
    op: str
    number: int
    status: str


def recognises(given: Input) -> bool:
    return bool(_HEADER.search(given.text) or _VERSION.search(given.text))


def apply(mapping: Mapping, logs: list[Input]) -> None:
    targets = {node.placement.target for node in mapping.partitioned} - {HOST}
    for log in logs:
        if targets and "edgetpu" not in targets:
            origin = mapping.partitioned.origin
            raise log.other_build(f"a log of the Edge TPU compiler, but {origin} was compiled for {min(targets)}")
        version = _VERSION.search(log.text)
        mapping.record.build.compiler = f"Edge TPU compiler {version[1]}" if version else "Edge TPU compiler"
        mapping.traits.integer_only = True
        with mapping.record.side_file():
            _explain(mapping, _choose_table(mapping, log))


def _choose_table(mapping: Mapping, log: Input) -> list[_Row]:
    """The last table that leaves on the CPU what the compiled file has there. A log may be of several models."""
    parts = _HEADER.split(log.text)[1:]
    tables = [[_Row(op, int(number), status.strip()) for op, number, status in _ROW.findall(part)] for part in parts]
    if not tables:
        raise log.error("has no table of operators; give NAME_edgetpu.log, or the output of edgetpu_compiler -s")
    causes = [_contradiction(table, mapping) for table in tables]
    if all(causes):
        raise log.other_build(f"is of another build than {mapping.partitioned.origin}: {causes[-1]}")
    fitting = [_counts(table) == _types(mapping.source) for table in tables]
    table = tables[max(range(len(tables)), key=lambda at: (not causes[at], fitting[at], at))]
    # The compiler may have rewritten what it mapped, so other counts prove nothing.
    if cause := _difference(_counts(table), _types(mapping.source)):
        mapping.record.warnings.append(f"{log.name}: may be cut short, or of another model: {cause}")
    return table


def _contradiction(table: list[_Row], mapping: Mapping) -> str | None:
    listed, present = _counts(table), _types(mapping.source)
    if listed.keys() - present.keys() and present.keys() - listed.keys():
        return f"it lists {min(listed.keys() - present.keys())}, and the model has none"
    on_host = Counter({op: number for op, number in _types(mapping.partitioned).items() if op in listed})
    cause = _difference(_counts([row for row in table if row.status != _MAPPED]), on_host)
    return cause and f"on the CPU, {cause}"


def _counts(rows: list[_Row]) -> Counter[str]:
    counts = Counter[str]()
    for row in rows:
        counts[row.op if row.op in BUILTINS else "CUSTOM"] += row.number
    return counts


def _types(graph: Graph) -> Counter[str]:
    return Counter(node.op if node.op in BUILTINS else "CUSTOM" for node in graph.operators)


def _difference(logged: Counter[str], present: Counter[str]) -> str | None:
    op = next((op for op in (*logged, *present) if logged[op] != present[op]), None)
    return op and f"the log has {logged[op]:,} {op}, and the model has {present[op]:,}"


def _explain(mapping: Mapping, table: list[_Row]) -> None:
    """Give a status to the host operators of a type if the counts leave no doubt."""
    statuses: dict[str, dict[str, int]] = {}
    for op, number, status in table:
        if status != _MAPPED:
            statuses.setdefault(op, {})[status] = number
    stayed = [node for node, match in mapping.matches.items() if match.placements == (ON_HOST,)]
    on_host = grouped(stayed, lambda node: node.op if node.op in BUILTINS or node.op in statuses else "CUSTOM")
    for op, counts in statuses.items():
        own = {status: number for status, number in counts.items() if status != _KNOCK_ON}
        nodes = on_host.get(op, [])
        refused = nodes if own == counts else [node for node in nodes if node not in mapping.record.knock_ons]
        if len(nodes) == sum(counts.values()) and list(own.values()) == [len(refused)]:
            mapping.record.reasons.update(dict.fromkeys(refused, Refusal.classify(next(iter(own)), _WORDING)))
        else:
            for status, number in own.items():
                mapping.record.notes.append(f"Unattributed reason for {count(number, f'{op} operator')}: {status}")
