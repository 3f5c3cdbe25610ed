"""From a table's rows to placements and reasons."""

from collections import defaultdict
from itertools import count, zip_longest
from typing import cast, get_args

from msgspec.structs import replace

from opmap.compilers.table.figures import add_figures
from opmap.compilers.table.names import Names
from opmap.compilers.table.sheet import OPERATOR_COLUMNS, Row, find_header, read_rows
from opmap.graph import HOST, Evidence, Node, Placement
from opmap.inputs import Input
from opmap.mapping import Mapping, Match, Refusal
from opmap.wording import cite

_FACTS = ("target", "region", "kernel", "reason", "microseconds", "cycles")
_KNOWN_COLUMNS = ("", *OPERATOR_COLUMNS, "function", "text", *_FACTS)
_REMOVED, _UNKNOWN = "removed", "unknown"


def apply(mapping: Mapping, files: list[Input]) -> None:
    rows = [row for given in files for row in _rows(given, mapping)]
    _unify_targets(rows, mapping.traits.host)
    for key, column in (("region", "target"), ("kernel", "target"), ("kernel", "region")):
        _check_agreement([row for row in rows if not row.is_exported], key, column)
    names, groups = Names(mapping.source), defaultdict[str, int](count().__next__)
    row_of: dict[Node, Row] = {}
    entries = [(row, names.find(row)) for row in rows]
    for row, nodes in entries:
        if not nodes and not (row["kernel"] and row["target"]):
            raise row.error("names no operator")
        for node in nodes:
            _check_repeat(row, row_of.setdefault(node, row), node)
            if match := _exported_match(row, groups) if row.is_exported else _match(row, groups):
                mapping.matches[node] = match
            _add_reason(mapping, node, row)
    if exported := [row for row in rows if row.is_exported]:
        _restore_export(mapping, exported, row_of)
    else:
        _infer_regions(mapping)
    add_figures(mapping, [(row, nodes) for row, nodes in entries if all(row_of[node] is row for node in nodes)])


def _rows(given: Input, mapping: Mapping) -> list[Row]:
    header = find_header(given)
    if not header or not (rows := list(read_rows(given, header))):
        raise given.error("the table has no rows")
    if not rows[0].is_exported and (unread := [column for column in header.columns if column not in _KNOWN_COLUMNS]):
        mapping.record.notes.append(f"These columns of the table are not read: {', '.join(unread)}.")
    return rows


def _unify_targets(rows: list[Row], host: str | None) -> None:
    """Give each target one spelling, whatever its case."""
    spellings = {"host": HOST, "cpu": HOST, (host or HOST).lower(): HOST, _REMOVED: _REMOVED, _UNKNOWN: ""}
    for row in rows:
        if not row.is_exported:
            row.cells["target"] = spellings.setdefault(row["target"].lower(), row["target"])


def _check_agreement(rows: list[Row], key: str, column: str) -> None:
    """All rows of one region or kernel, which `key` chooses, must have the same in `column`."""
    first: dict[str, Row] = {}
    for row in rows:
        if row[key] and row[column] and (earlier := first.setdefault(row[key], row))[column] != row[column]:
            raise row.contradicts(earlier, f"the {key} '{row[key]}'", column)


def _check_repeat(row: Row, earlier: Row, node: Node) -> None:
    for column in _FACTS:
        if row[column] != earlier[column]:
            raise row.contradicts(earlier, f"{node.op} {cite(node.id)}", column)


def _match(row: Row, groups: defaultdict[str, int]) -> Match | None:
    target, kernel = row["target"], row["kernel"] or None
    if target in ("", _REMOVED):
        return Match("tracked") if target else None
    region = None if target == HOST else row["region"] or None
    return Match("tracked", (Placement(target, region, kernel, groups[kernel] if kernel else None),))


def _exported_match(row: Row, groups: defaultdict[str, int]) -> Match | None:
    """In opmap's own CSV, an operator's placements share the cells, parted by semicolons."""
    if not row["target"] and row["status"] != _REMOVED:
        return None
    cells = zip_longest(*(row[column].split(";") for column in ("target", "region", "composite", "group")))
    placements = tuple(
        Placement(target, region or None, composite or None, groups[group] if group else None)
        for target, region, composite, group in cells
        if target
    )
    evidence = cast(Evidence, row["evidence"]) if row["evidence"] in get_args(Evidence) else "tracked"
    is_mostly_host = len(placements) > 1 and row["status"] == HOST
    return Match(evidence, placements, note=row["note"] or None, mostly_host=is_mostly_host)


def _add_reason(mapping: Mapping, node: Node, row: Row) -> None:
    record, text = mapping.record, " ".join(row["reason"].split())
    if text and row["reason_kind"] in ("hint", "knock-on"):
        (record.hints if row["reason_kind"] == "hint" else record.knock_ons)[node] = text
    elif text:
        record.reasons[node] = Refusal(text)


def _restore_export(mapping: Mapping, rows: list[Row], row_of: dict[Node, Row]) -> None:
    """Take what only opmap's own CSV has: the host's name, and what each operator was folded into."""
    hosts = [row["target"] for row in rows if row["status"] == HOST and ";" not in row["target"]]
    mapping.traits.host = next((name for name in hosts if name != HOST), mapping.traits.host)
    mapping.traits.meant_for_host = not any(row["reason"] or row["status"] == "offloaded" for row in rows)
    by_id = {(node.function, node.id): node for node in mapping.source.operators}
    for node, match in mapping.matches.items():
        match.folded_into = by_id.get((node.function, row_of[node]["folded_into"]))


def _infer_regions(mapping: Mapping) -> None:
    """For a target whose rows name no region, make the fewest: one for each time that a path leaves it and returns."""
    placed = {node: match.placements[0] for node, match in mapping.matches.items() if match.placements}
    given = {HOST, *(placement.target for placement in placed.values() if placement.region)}
    targets = sorted({placement.target for placement in placed.values()} - given)
    for target in targets:
        # By value: how often its paths have entered the target, doubled, and less one while they are still in it.
        stages: dict[Node, int] = {}
        for node in mapping.source:
            stage = max([stages[operand] for operand in node.operands], default=0)
            if placement := placed.get(node):
                stage += stage % 2 != (placement.target == target)
                if placement.target == target:
                    mapping.matches[node].placements = (replace(placement, region=f"{target}_{stage // 2}"),)
            stages[node] = stage
    if targets:
        mapping.record.notes.append(
            f"The table names no regions for {', '.join(targets)}, so these are the fewest that its rows allow."
        )
