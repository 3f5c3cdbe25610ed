"""A saved `tvmc compile --dump-offloads` listing as a report. It has no types, layer names, regions or reasons."""

import re
from typing import NamedTuple

from opmap.analysis.assemble import count_macs
from opmap.compilers.relay import Relay
from opmap.formats.relay.costs import COSTS
from opmap.graph import ON_HOST, Placement
from opmap.inputs import Input
from opmap.reports.model import Operator, Report, Status, Tensor
from opmap.wording import count

_HEADING = re.compile(r"Total:[^\S\n]*(\d{1,9})[^\S\n]*\n\s*\S+:\s*\d")
_CALL_ROW = re.compile(r"<-\s+%\d+\s*=")
_ROW = re.compile(r"\s*(?P<target>[^\s<%]+)\s*<-\s*(?P<text>.*)")
_STATEMENT = re.compile(r"(?:%(?P<number>\d{1,9})\s*=\s*)?(?P<value>(?:(?P<op>[^\s(]+)\((?P<arguments>.*)\))|[%(].*)")
_TOKEN = re.compile(r'"[^"]*"|[()\[\]{},]')
_ATTRIBUTE = re.compile(r"(\w+)=(.*)")
_VALUE = re.compile(r"%(\d{1,9})(?![\w/:-])")
_LAST = 10**9  # a function's last line has no number
_STATUSES: dict[str, Status] = {"generic": "host", "unknown": "unknown", "removed": "removed"}


class _Line(NamedTuple):
    number: int
    statement: re.Match[str]
    status: Status | None  # None for a tuple or a projection
    placement: Placement


def recognises(given: Input) -> bool:
    return not given.text.lstrip().startswith("{") and bool(_HEADING.search(given.text) or _CALL_ROW.search(given.text))


def read(given: Input) -> Report:
    headings = list(_HEADING.finditer(given.text))
    if not headings:
        raise given.error("the tvmc listing lacks its `Total:` line, so it may not be whole; save all of it")
    if len(headings) > 1:
        raise given.error("a second listing starts here; save one listing a file", headings[1].start())
    lines = _lines(given, headings[0].end(), int(headings[0][1]))
    report = Report(format=Relay.listing_format, operators=[])
    values: dict[int, list[int]] = {}  # by number, the tensors
    for number, statement, status, placement in sorted(lines, key=lambda line: line.number):
        operands, attrs = _split(statement["arguments"]) if statement["op"] else (statement["value"], {})
        inputs = [tensor for name in _VALUE.findall(operands) for tensor in values.get(int(name), ())]
        if status is None:
            values[number] = list(dict.fromkeys(inputs))
            continue
        values[number] = [len(report.tensors)]
        report.tensors.append(Tensor("result", producers=(len(report.operators),)))
        name = "return" if number == _LAST else f"%{number}"
        placements = () if status in ("unknown", "removed") else (placement,)
        operator = Operator("main", name, statement["op"], None, status, None, None, placements, statement[0], attrs)
        operator.inputs, operator.outputs = tuple(inputs), tuple(values[number])
        report.operators.append(operator)
    report.outputs = tuple(values.get(_LAST, ()))
    count_macs(report, COSTS)
    return report


def _lines(given: Input, offset: int, total: int) -> list[_Line]:
    """tvmc's warnings, and the log around a listing that was captured from a terminal, are passed over."""
    lines: list[_Line] = []
    composite, operators = ON_HOST, 0
    for text in given.text[offset:].split("\n"):
        start, offset = offset, offset + len(text) + 1
        row = _ROW.match(text)
        statement = _STATEMENT.fullmatch((row["text"] if row else text).strip().removesuffix(";"))
        number = int(statement["number"] or _LAST) if statement else _LAST
        if row is None:
            if statement and not statement["op"]:
                lines.append(_Line(number, statement, None, ON_HOST))
        elif statement and statement["op"]:
            target, operators = row["target"], operators + 1
            placement = composite if target == composite.target else Placement(target, None, None, None)
            status = _STATUSES.get(target, "offloaded")
            lines.append(_Line(number, statement, status, ON_HOST if status == "host" else placement))
        elif re.fullmatch(r"[^\s(%=]+", name := row["text"].strip()):
            bare = name == "generic"  # tvmc's heading for what a region holds outside any composite
            composite = Placement(row["target"], None, None if bare else name, None if bare else len(lines))
        elif operators < total:
            raise given.error("this line of the tvmc listing is no Relay call", start + row.start("text"))
    if operators != total:
        cause = "it is truncated" if operators < total else "it was edited"
        raise given.error(f"the tvmc listing announces {count(total, 'operator')}, but lists {operators:,}; {cause}")
    return lines


def _split(arguments: str) -> tuple[str, dict[str, str]]:
    """The text of a call's operands, and its attributes."""
    parts, start, depth = [], 0, 0
    for token in _TOKEN.finditer(arguments):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if token[0] == "," and not depth:
            parts.append(arguments[start : token.start()].strip())
            start = token.end()
    parts.append(arguments[start:].strip())
    attrs = {found[1]: found[2] for part in parts if (found := _ATTRIBUTE.fullmatch(part))}
    return ", ".join(part for part in parts if not _ATTRIBUTE.match(part)), attrs
