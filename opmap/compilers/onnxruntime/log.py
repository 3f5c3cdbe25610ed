"""ONNX Runtime's log: where a verbose session placed its nodes, and why QNN refused some."""

import re
from typing import NamedTuple

from opmap.compilers.onnxruntime.kernels import Kernel, Listing, compiles, listed, on_provider
from opmap.inputs import Input
from opmap.wording import count

_PLACED = re.compile(
    r"(?P<all>All nodes (?:have been )?placed on) \[(?P<sole>\w+)\](?:\. Number of nodes: (?P<total>\d{1,9}))?"
    r"|Node\(s\) placed on \[(?P<provider>\w+)\]\. Number of nodes: (?P<number>\d{1,9})"
    r"|Provider: \[(?P<early>\w+)\]: \[(?P<nodes>.*)\]"  # up to release 1.12
    r"|Node placements"
)
# A log's prefix may end in a bracket or a colon. A name is whatever the parentheses hold.
_KERNEL = re.compile(r"(?:^\s?|[\]:|>] |\s\s)([^\s()\[\]]+) \((.*)\)\s*$")
_OTHER_ENTRY = re.compile(r"onnxruntime:(?!.*VerifyEachNode)")
_EARLY_KERNEL = re.compile(r"([^\s(),]+) \((.*?)\), ")
_LEVEL = re.compile(r"graph_optimization_level:(\d)")
_COPY = re.compile(r"Add Memcpy(?:From|To)Host (?:after|before) (.+) for \w+")

_VERDICT = re.compile(r"Validation (PASSED|FAILED) for \d+ nodes? in ")
_NODE = re.compile(r"Operator type: (\S+) Node name: (.*) Node index: (\d{1,9})")
_REASON = re.compile(r"REASON : (.*)")
_BACK_END = re.compile(
    r"QnnLogging\]\s+(?:\w+ )?<E> (?P<message>.+)|\s(?P<operand>in\[\d+\]:\w+)"
    r"|backendValidateOpConfig\(\) failed for node `(?P<node>.*)` of type `(?P<op>\w+)` with error code (?P<code>\d+)"
)
_FORMALITY = re.compile(
    r"QnnBackend_validateOpConfig|Failed to validate op|Please refer to|Requested I/O|Supported I/O"
)
_TENSOR_NUMBER = re.compile(r"^\[\d+\] has")
_MISMATCH = re.compile(r"^(Unsupported input/output datatypes) requested for the HTP Op ('\w+').*")


class Refusal(NamedTuple):
    op_type: str
    node_name: str
    reason: str


def sessions(given: Input) -> list[Listing]:
    """One listing for each session that the log shows being built."""
    text, found, end = given.text.replace("\xa0", " "), list[Listing](), 0  # as copied from a browser
    providers: set[str] = set()
    for header in _PLACED.finditer(text):
        provider = header["sole"] or header["provider"] or header["early"]
        if not provider or header["all"] or provider in providers:
            providers = set()
        if not provider:
            continue
        if not providers:
            found.append(Listing(is_optimised=_LEVEL.findall(text, end, header.start())[-1:] != ["0"]))
            end = header.end()
        if header["all"]:
            if header["total"] == "1" and compiles(provider):
                found[-1].kernels.append(Kernel(provider, provider, on_provider(provider), is_opaque=True))
            else:
                found[-1].everything_on = on_provider(provider)
            continue
        providers.add(provider)
        nodes = _EARLY_KERNEL.findall(header["nodes"]) if header["early"] else _nodes(given, text, header)
        found[-1].kernels += [listed(name, op, provider) for op, name in nodes]
    if any(len({kernel.placement for kernel in each.kernels}) == 1 and len(each.kernels) > 1 for each in found):
        raise given.error("lists the nodes of only one of the session's providers; give the whole log")
    return found


def _nodes(given: Input, text: str, header: re.Match[str]) -> list[tuple[str, str]]:
    """The lines after a provider's header, among those of other threads."""
    wanted, nodes = int(header["number"]), list[tuple[str, str]]()
    end = text.find("\n", header.end())
    while len(nodes) < wanted and end >= 0:
        start, end = end + 1, text.find("\n", end + 1)
        line = text[start : end if end >= 0 else None]
        if _PLACED.search(line):
            break
        if not _OTHER_ENTRY.search(line[:1000]) and (node := _KERNEL.search(line[:4000])):
            nodes.append((node[1], node[2]))
    if len(nodes) < wanted:
        cause = f"lists {len(nodes):,} of the {count(wanted, 'node')} on {header['provider']}; give the whole log"
        raise given.error(cause, header.start())
    return nodes


def sessions_begun(text: str) -> int:
    """One that fails, or that only compiles, may end before it lists its placements."""
    return text.count("Initializing session")


def copied_tensors(text: str) -> list[str]:
    """Those that a Memcpy node carries to or from the host."""
    return list(dict.fromkeys(_COPY.findall(text)))


def has_verdicts(text: str) -> bool:
    return bool(_VERDICT.search(text) or _BACK_END.search(text))


def refusals(text: str) -> list[Refusal]:
    """QNN judges each node again after layouts have changed, and its last verdict counts."""
    verdicts: dict[tuple[str, str], Refusal] = {}
    _, *pieces = _VERDICT.split(text)
    for verdict, piece in zip(pieces[::2], pieces[1::2], strict=True):
        unit = piece.partition("onnxruntime:")[0]  # up to the next entry
        reason = _REASON.search(unit)
        for op, name, index in _NODE.findall(unit):
            verdicts.pop((op, name or index), None)  # the index tells unnamed nodes apart
            if verdict == "FAILED" and reason:
                verdicts[op, name or index] = Refusal(op, name, reason[1])
    return list(verdicts.values())


def back_end_messages(text: str) -> dict[str, str]:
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
