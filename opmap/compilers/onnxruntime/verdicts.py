"""What providers say in ONNX Runtime's log about single nodes: whether they take one, and why not."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from opmap.compilers.onnxruntime.log_text import ENTRY


class Verdict(NamedTuple):
    op_type: str  # empty if the log gives only the name
    node_name: str
    reason: str  # empty if the provider takes the node, or does not say why not


# Providers with a kernel for each node, such as CUDA and WebGPU, and QNN's warnings before release 1.19.
_ONE_LINE = [
    re.compile(pattern)
    for pattern in (
        r"(?P<reason>\w+ kernel not found in registries) for Op type: (?P<op>\S+) node name: ?(?P<name>.*)",
        r"(?P<reason>\w+ kernel not supported)\. Fallback to CPU .*? Op type: (?P<op>\S+) node name: ?(?P<name>.*)",
        r"Dropping the (?P<op>\w+) node: (?P<name>.*) to CPU because (?P<reason>.+)",
        r"(?P<reason>Force (?:fallback to )?CPU execution) for node:? ?(?P<name>.*?)"
        r"(?:(?P<cause> because .*? faster).*)?$",
        r"\] (?P<op>\w+) node `(?P<name>.*?)` is not supported: (?P<reason>.+)",
        r"\] (?P<reason>[^\]]+?\.) ?(?P<op>\w+) node `(?P<name>.*?)`? will not be assigned to QNN EP",
    )
]
_UNSPECIFIC = "kernel not supported"  # CUDA says this after any line that has the cause

# Core ML and NNAPI log a flag for each node. The node's builder has just logged why it is 0.
_FLAG = re.compile(
    r"^(?=.*supported: \[(?P<flag>[01])\])(?=.*? name: \[(?P<name>.*?)\] ).*?Operator type: \[(?P<op>\w+)"
)
_BUILDER = re.compile(r"\b(?:\w+_op_builder|helper|(?:builder_|shape_)?utils)\.cc:\d+ (?!\S*(?:Add|HasNeural))\S+ (.+)")

# QNN logs a verdict on a group of nodes, then a line for each, and last any reason.
_GROUP = re.compile(r"Validation (?P<verdict>PASSED|FAILED) for (?P<size>\d{1,9}) nodes? in ")
_MEMBER = re.compile(r"Operator type: (\S+) Node name: (.*?) ?Node index: (\d{1,9})")
_REASON = re.compile(r"REASON : (.+)")

_BACK_END = re.compile(
    r"QnnLogging\]\s+(?:\w+ )?<E> (?P<message>.+)|\s(?P<operand>in\[\d+\]:\w+)"
    r"|backendValidateOpConfig\(\) failed for node `(?P<node>.*)` of type `(?P<op>\w+)` with error code (?P<code>\d+)"
)
_FORMALITY = re.compile(
    r"QnnBackend_validateOpConfig|Failed to validate op|Please refer to|Requested I/O|Supported I/O"
)
_TENSOR_NUMBER = re.compile(r"^\[\d+\] has")
_MISMATCH = re.compile(r"^(Unsupported input/output datatypes) requested for the HTP Op ('\w+').*")

# A line that must be a verdict, going by the function that logged it or by its key words.
_EXPECTED = re.compile(
    r"LogNodeSupport\]|Validation (?:PASSED|FAILED)|REASON ?:|helper\.cc:\d+ \S*GetSupportedNodes\].*\[.*\]"
    r"|GetCpuPreferredNodes\] (?!Candidate)|GetCapability\w*\] .*(?:kernel|[Oo]p type)|CreateQnnNode\] .*\bfail"
)
_MARKER = re.compile(r"[Nn]ode|kernel|supported|Validation|REASON|\.cc:")  # in each line that is of interest
_LONGEST_LINE = 4000


class Verdicts:
    """All that a part of a log says. A provider judges nodes again after layouts have changed; the last time counts."""

    def __init__(self, text: str) -> None:
        self.of_qnn: dict[tuple[str, str], Verdict] = {}  # by type, and by name or else index
        self.of_others: list[Verdict] = []
        self.back_end = _back_end_messages(text)
        self.unread: list[int] = []  # the lines, from 0, that should be verdicts and are not understood
        self._said = ""  # by a builder, since the last flag
        lines = [line[:_LONGEST_LINE].rstrip() for line in text.split("\n")]
        in_groups = {at for group in self._read_groups(lines) for at in group}
        for at, line in enumerate(lines):
            if at not in in_groups and _MARKER.search(line) and not self._read(line) and _EXPECTED.search(line):
                self.unread.append(at)

    def __iter__(self) -> Iterator[Verdict]:
        return iter([*self.of_others, *self.of_qnn.values()])

    def _read_groups(self, lines: list[str]) -> Iterator[range]:
        """Read QNN's verdicts, and yield the lines of each that is whole."""
        for start, line in enumerate(lines):
            if not (group := _GROUP.search(line)):
                continue
            end = start + 1
            while end < len(lines) and not (ENTRY.search(lines[end]) or _GROUP.search(lines[end])):
                end += 1
            body = "\n".join(lines[start:end])
            members, reason = _MEMBER.findall(body), _REASON.search(body)
            for op, name, index in members:
                self.of_qnn[op, name or index] = Verdict(op, name, reason[1] if reason else "")
            if len(members) >= int(group["size"]) and bool(reason) == (group["verdict"] == "FAILED"):
                yield range(start, end)

    def _read(self, line: str) -> bool:
        if "supported: [" in line and (flag := _FLAG.match(line + " ")):
            self.of_others.append(Verdict(flag["op"], flag["name"], self._said if flag["flag"] == "0" else ""))
            self._said = ""
            return True
        if " node" in line and (found := next(filter(None, (pattern.search(line) for pattern in _ONE_LINE)), None)):
            parts = found.groupdict("")
            verdict = Verdict(parts.get("op", ""), parts["name"], parts["reason"] + parts.get("cause", ""))
            if _UNSPECIFIC not in verdict.reason or verdict[:2] not in [last[:2] for last in self.of_others[-1:]]:
                self.of_others.append(verdict)
            return True
        if said := _BUILDER.search(line):
            self._said = said[1].removeprefix("ort::logging: ").strip()
        return "backendValidateOpConfig" in line and bool(_BACK_END.search(line))


def _back_end_messages(text: str) -> dict[str, str]:
    """By the name that QNN gave a node, what its back end said just before refusing it, or else the error's code."""
    messages: dict[str, str] = {}
    said: list[str] = []
    operands: dict[str, None] = {}
    is_request = False
    for found in _BACK_END.finditer(text):
        if message := found["message"]:
            is_request = message.startswith("Requested I/O")
            said += [] if _FORMALITY.match(message) else [message.strip()]
        elif found["operand"]:
            operands.update({found["operand"].replace(":QNN_DATATYPE_", " "): None} if is_request else {})
        else:
            reason = f"its validator refuses {found['op']} with error {found['code']}."
            if said:
                reason = _MISMATCH.sub(
                    rf"\1 for \2: {', '.join(operands)}.", _TENSOR_NUMBER.sub("A tensor has", said[-1])
                )
            messages.setdefault(found["node"], reason)
            said, operands = [], {}
    return messages
