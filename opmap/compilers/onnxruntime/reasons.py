"""Giving providers' reasons, from the log or QNN's trace, to the source operators on the host."""

import re
from collections import defaultdict
from pathlib import Path

import msgspec

from opmap.compilers.onnxruntime import log
from opmap.compilers.onnxruntime.fusions import HELPERS
from opmap.compilers.onnxruntime.kernels import original_name
from opmap.compilers.onnxruntime.names import Names
from opmap.compilers.onnxruntime.observing.qnn import QNN
from opmap.compilers.onnxruntime.verdicts import Verdict
from opmap.graph import HOST, Node
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal, Wording
from opmap.wording import count

_REPETITION = re.compile(r"(?<=\.)\w+ node `.*` will not be assigned to QNN EP\.$")
_VAGUE = re.compile(r"(?i).*failed to add node\.?")
_PART = re.compile(r"_ort_qnn_ep.*")  # after the name of a node that QNN builds from several
_WORDING: Wording = {
    "on purpose": r"is configured to not take|^Force .*CPU execution",
    "sizes": r"dynamic (?:shape|dim|size)|symbolic|shape must be static|(?:get|known|defined|has no|has not) shape"
    r"|get (?:input|output) shape|static (?:input )?shape",
    "no kernel": r"Operators of type .* are not supported|kernel not found|support(?:ed for opset| MLProgram)",
    "type": r"float|data.?type|dtype|quanti[sz]|(?:in|out)put type|Non-QDQ",
    "attribute": r"\brank\b|attribute|\bax[ie]s\b|\bmode\b|constant|initializer|dynamic|padding|dilation|stride"
    r"|\bdim(?:ension)?s?\b|\b\d-?d\b|must be known",
}

Key = tuple[str, str]  # a node's type and name
Hosts = dict[Key, dict[Node, list[Node]]]


class _Entry(msgspec.Struct):
    op_type: str
    node_name: str
    reason: str


class _Summary(msgspec.Struct):
    unsupported_nodes: int = 0


class Trace(msgspec.Struct):
    """QNN's qnn_op_trace.json."""

    unsupported_nodes: list[_Entry]
    summary: _Summary = msgspec.field(default_factory=_Summary)

    @property
    def refusals(self) -> list[Verdict]:
        return [Verdict(entry.op_type, entry.node_name, entry.reason) for entry in self.unsupported_nodes]


def explain_captured(mapping: Mapping, trace: Path, logged: Path) -> None:
    """From what a session left that opmap watched. Either file may be missing."""
    session = log.whole(Input("ONNX Runtime's log", logged.read_bytes() if logged.exists() else b""))
    given = Input("QNN's trace", trace.read_bytes() if trace.exists() else b"")
    try:
        if given.data:
            explain_trace(mapping, given, msgspec.json.decode(given.text, type=Trace), session.verdicts.back_end)
        else:
            explain_session(mapping, session)
    except msgspec.DecodeError as error:
        mapping.record.leave_out(given.error(str(error)))


def explain_trace(mapping: Mapping, given: Input, trace: Trace, back_end: dict[str, str]) -> None:
    """`back_end` has the messages of QNN's back end, from the log."""
    if (listed := len(trace.unsupported_nodes)) < trace.summary.unsupported_nodes:
        wanted = count(trace.summary.unsupported_nodes, "unsupported node")
        mapping.record.warnings.append(f"{given.name}: lists {listed:,} of its {wanted}, so some reasons are missing")
    _explain(mapping, trace.refusals, back_end)


def explain_session(mapping: Mapping, session: log.Session) -> None:
    verdicts = session.verdicts
    if verdicts.unread:
        line = session.log.text.count("\n", 0, session.start) + verdicts.unread[0] + 1
        mapping.record.warnings.append(
            f"{session.log.name}:{line}: a provider's verdict on a node is not understood "
            f"({count(len(verdicts.unread), 'line')} in all), so its reasons may be missing"
        )
    last = {each[:2] if each.node_name else at: each for at, each in enumerate(verdicts)}.values()
    # At the default level, the back end's warnings are all that QNN logs.
    warned = [Verdict("", _PART.sub("", name), f"QNN's back end: {text}") for name, text in verdicts.back_end.items()]
    _explain(mapping, [*last, *([] if verdicts.of_qnn else warned)], verdicts.back_end)


def check(mapping: Mapping, given: Input, verdicts: list[Verdict]) -> None:
    """Refuse a file in which QNN refuses nodes, none of which is on the host."""
    own, hosts = _refused(verdicts), _on_host(mapping)
    if own and not any(_key(each.op_type, each.node_name) in hosts for each in own):
        op, name, _ = own[0]
        raise given.other_build(
            f"is of another build: {mapping.partitioned.origin} has no {op} named '{name}' on the host"
        )


def _explain(mapping: Mapping, verdicts: list[Verdict], back_end: dict[str, str]) -> None:
    """A message of QNN's back end replaces a reason that says only that it refused."""
    hosts, names, texts = _on_host(mapping), Names(mapping.source), defaultdict[Key, list[str]](list)
    of_parts = {_PART.sub("", name): message for name, message in back_end.items()}
    types = {name: op for op, name in hosts if name}
    for op, name, reason in _refused(verdicts):
        if _VAGUE.fullmatch(reason.strip()) and (message := back_end.get(name) or of_parts.get(name)):
            reason = f"QNN's back end: {message}"
        key = _key(op or types.get(original_name(name), ""), name)
        if op or not name or key not in texts:
            texts[key].append(_REPETITION.sub("", reason.strip()))
    # A verdict with neither type nor name is on one of the unnamed nodes that no other verdict is on.
    rest = [nodes for key, nodes in hosts.items() if not key[1] and key not in texts]
    hosts["", ""] = {node: operators for nodes in rest for node, operators in nodes.items()}
    for (op, name), reasons in texts.items():
        nodes = hosts.get((op, name))
        if nodes and len(set(reasons)) == 1 and (name or len(reasons) >= len(nodes)):
            for operators in nodes.values():
                mapping.record.reasons.update(dict.fromkeys(operators, Refusal.classify(reasons[0], _WORDING)))
        # Any other node was added by the optimiser, was expanded, or went to another provider.
        elif nodes or (op and op not in HELPERS and not names.find(name, op)):
            for reason in dict.fromkeys(reasons):
                subject = count(reasons.count(reason), f"{op} node".strip())
                mapping.record.notes.append(f"Unattributed reason for {subject} named '{name}': {reason}")
    mapping.record.notes = list(dict.fromkeys(mapping.record.notes))  # the trace repeats the log


def _refused(verdicts: list[Verdict]) -> list[Verdict]:
    """Without those on QNN's own regions, which it judges too in a second round."""
    return [each for each in verdicts if each.reason and not each.op_type.startswith(f"{QNN}_")]


def _key(op: str, name: str | None) -> Key:
    return op, original_name(name or "")


def _on_host(mapping: Mapping) -> Hosts:
    """By type and name, the nodes that a provider can have judged, each with its source operators.

    Those are the partitioned graph's, unless the host has fused them since, and then they are the source's own.
    """
    hosts: Hosts = {}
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
