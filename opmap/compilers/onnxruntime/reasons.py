"""Giving QNN's reasons, from its trace or the log, to the source operators on the host."""

import re
from pathlib import Path

import msgspec

from opmap.compilers.onnxruntime import log
from opmap.compilers.onnxruntime.kernels import original_name
from opmap.compilers.onnxruntime.log import Refusal
from opmap.compilers.onnxruntime.observing.qnn import QNN
from opmap.graph import HOST, Node
from opmap.inputs import Input
from opmap.matching import mapping as mappings
from opmap.matching.mapping import Mapping, Wording
from opmap.wording import count

_REPETITION = re.compile(r"(?<=\.)\w+ node `.*` will not be assigned to QNN EP\.$")
_VAGUE = re.compile(r"(?i).*failed to add node\.?")
_PART = re.compile(r"_ort_qnn_ep.*")  # after the name of a node that QNN builds from several
_WORDING: Wording = {
    "on purpose": r"is configured to not take",
    "sizes": r"dynamic (?:shape|dim|size)|symbolic|shape must be static|(?:get|known|defined) shape",
    "no kernel": r"Operators of type .* are not supported",
    "type": r"float|data.?type|dtype|quanti[sz]",
    "attribute": r"\brank\b|attribute|\bax[ie]s\b|\bmode\b|constant|initializer|dynamic",
}


class _Entry(msgspec.Struct):
    op_type: str
    node_name: str
    reason: str


class Trace(msgspec.Struct):
    """QNN's qnn_op_trace.json."""

    unsupported_nodes: list[_Entry]

    @property
    def refusals(self) -> list[Refusal]:
        return [Refusal(entry.op_type, entry.node_name, entry.reason) for entry in self.unsupported_nodes]


def explain_captured(mapping: Mapping, trace: Path, logged: Path) -> None:
    """From what a session left that opmap watched. Either file may be missing."""
    text = logged.read_text("utf-8", "replace") if logged.exists() else ""
    given = Input("QNN's trace", trace.read_bytes() if trace.exists() else b"")
    try:
        refusals = msgspec.json.decode(given.text, type=Trace).refusals if given.data else log.refusals(text)
    except msgspec.DecodeError as error:
        mapping.leave_out(given.error(str(error)))
    else:
        explain(mapping, refusals, log.back_end_messages(text))


def check(mapping: Mapping, given: Input, refusals: list[Refusal]) -> None:
    """Refuse a file none of whose refusals is about a node on the host."""
    own, hosts = _of_nodes(refusals), _on_host(mapping)
    if own and not any(_key(each.op_type, each.node_name) in hosts for each in own):
        op, name, _ = own[0]
        raise given.other_build(
            f"is of another build: {mapping.partitioned.origin} has no {op} named '{name}' on the host"
        )


def explain(mapping: Mapping, refusals: list[Refusal], messages: dict[str, str]) -> None:
    """`messages` are the back end's, by node. They replace a reason that says only that it refused."""
    texts: dict[tuple[str, str], list[str]] = {}
    of_parts = {_PART.sub("", name): message for name, message in messages.items()}
    for op, name, reason in _of_nodes(refusals):
        if _VAGUE.fullmatch(reason.strip()) and (message := messages.get(name) or of_parts.get(name)):
            reason = f"QNN's back end: {message}"
        texts.setdefault(_key(op, name), []).append(_REPETITION.sub("", reason.strip()))
    hosts = _on_host(mapping)
    for key, reasons in texts.items():
        if key in hosts and len(set(reasons)) == 1 and (key[1] or len(reasons) >= len(hosts[key])):
            for operators in hosts[key].values():
                mapping.reasons.update(dict.fromkeys(operators, mappings.Refusal.classify(reasons[0], _WORDING)))
        else:
            for reason in dict.fromkeys(reasons):
                subject = count(reasons.count(reason), f"{key[0]} node")
                mapping.notes.append(f"Unattributed reason for {subject} named '{key[1]}': {reason}")
    mapping.notes = list(dict.fromkeys(mapping.notes))  # the trace repeats the log


def _of_nodes(refusals: list[Refusal]) -> list[Refusal]:
    """In a second round, QNN judges its own regions too."""
    return [refusal for refusal in refusals if not refusal.op_type.startswith(f"{QNN}_")]


def _key(op: str, name: str | None) -> tuple[str, str]:
    return op, original_name(name or "")


def _on_host(mapping: Mapping) -> dict[tuple[str, str], dict[Node, list[Node]]]:
    """By type and name, the nodes that QNN can have judged, each with its source operators.

    Those are the partitioned graph's, unless the host has fused them since, and then they are the source's own.
    """
    hosts: dict[tuple[str, str], dict[Node, list[Node]]] = {}
    for node in mapping.partitioned.operators:
        if node.placement.target == HOST:
            hosts.setdefault(_key(node.op, node.name), {})[node] = []
    kernels = set(hosts)
    for operator, match in mapping.matches.items():
        if {placement.target for placement in match.placements} == {HOST}:
            key = _key(operator.op, operator.name)
            if key not in kernels:
                hosts.setdefault(key, {})[operator] = [operator]
            for node in match.counterparts[:1] or ([next(iter(hosts[key]))] if key in kernels else []):
                hosts.setdefault(_key(node.op, node.name), {}).setdefault(node, []).append(operator)
    return hosts
