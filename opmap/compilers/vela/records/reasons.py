"""Vela's reasons for leaving an operator on the CPU, in the dialects of both its cores.

A message names an operator only by its type and its first result's name, which can be empty or repeated.
"""

import re
from collections import Counter
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from opmap.compilers.vela.operators import tflite_name
from opmap.formats.tflite.schema import BUILTINS
from opmap.formats.vela_records import RUN_END
from opmap.graph import HOST, Graph, Node
from opmap.graph.analyses import depth_first, grouped, producer
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal, Wording
from opmap.wording import count, shorten

_REGOR, _SEMANTICS, _SUPPORT = "regor", "semantics", "support"  # the last two are the Python core's checks
_START = re.compile(r"Warning \(supported operators\) operator:|(?:Warning|Info): (?:Unsupported TensorFlow |\w+ ')")
_HEADINGS = (
    (_REGOR, re.compile(r"Warning \(supported operators\) operator: (\w+), ofm: '(.*)'")),
    (_REGOR, re.compile(r"Warning \(supported operators\) operator:(\w+) ofm:(.*)")),  # up to Vela 5.0
    (_SEMANTICS, re.compile(r"Warning: Unsupported TensorFlow Lite semantics for (\w+) '(.*)'\. Placing on CPU")),
    (_SUPPORT, re.compile(r"Warning: (\w+) '(.*)' is not supported on the NPU")),
    (_SUPPORT, re.compile(r"Info: (\w+) '(.*)' is a (CPU only op)")),
)
_OTHER_OUTPUT = ("Warning", "Info:", "Error", "Traceback", "CPU performance", "Network summary", "#")
_REFUSING = re.compile(r"warn|support|reason|placing|placed|fall(?:s|ing)? ?back|CPU only", re.IGNORECASE)
_ERROR = re.compile(r"(?<!\S)Error: (.{1,300})")
_WORDING: Wording = {
    "sizes": r"dynamic|\bstatic shape|(?:known|defined) shape",
    "no kernel": r"Unsupported opType|CPU only op",
    "type": r"float|data.?type|dtype|of type|quanti[sz]|integer",
    "attribute": r"stride|kernel|filter|padding|dilat|ax[ie]s|batch|dimension|shape|range|constant",
}

_Key = tuple[str, str]  # an operator's type and name, as a message has them


class Message(NamedTuple):
    check: str
    key: _Key
    text: str

    @property
    def refusal(self) -> Refusal:
        return Refusal.classify(self.text, _WORDING)


def read_runs(text: str) -> list[list[Message]]:
    """The messages of each run of Vela that has any; a build's log may hold several runs."""
    return [messages for run in text.split(RUN_END) if (messages := list(_messages(run.split("\n"))))]


def read_errors(text: str) -> list[str]:
    """Vela can print these, and still write a model and exit with 0."""
    return list(dict.fromkeys(error.strip() for error in _ERROR.findall(text)))


def _messages(lines: list[str]) -> Iterator[Message]:
    for index, line in enumerate(lines):
        if start := _START.search(line):
            for check, heading in _HEADINGS:
                if found := heading.match(line, start.start()):
                    # Whatever precedes the heading, such as a CI job's time stamp, precedes each line.
                    body = [other[start.start() :].rstrip() for other in lines[index + 1 : index + 40]]
                    text = found[3] if found.lastindex == 3 else _text(body, check)
                    yield Message(check, (tflite_name(found[1]) or found[1], found[2]), text or "not supported")
                    break


def _text(body: list[str], check: str) -> str:
    """The rule that failed, and the operator's actual value, in the order that the log has them."""
    parts: list[str] = []
    for line in body:
        if not line or line.startswith(_OTHER_OUTPUT) or (parts == ["Unsupported opType"]):
            break
        if check != _REGOR and not line.startswith(" "):
            break
        parts.append(line.strip().removeprefix("Reason: "))
    if check != _REGOR and parts:
        parts[0] = parts[0].removeprefix("- ")
    text = ""
    for part in parts:
        is_sentence = text and not text.endswith((".", ":")) and not part.startswith("- ")
        text += f"{'.' if is_sentence else ''} {part}"
    return text.strip()


def explain(mapping: Mapping, runs: list[tuple[Input, list[Message]]]) -> None:
    """Attribute the messages of the run that fits the model best. One that stays in doubt becomes a note."""
    source = mapping.source
    named: dict[_Key, list[Node]] = {}
    for node in source.operators:
        for key in _keys(node):
            named.setdefault(key, []).append(node)
    kept = {key: [node for node in nodes if not _is_offloaded(mapping, node)] for key, nodes in named.items()}
    log, messages = max(reversed(runs), key=lambda run: sum(1 if kept.get(m.key) else -1 for m in run[1]))
    if not any(message.key in named for message in messages):
        op, name = messages[0].key
        raise log.other_build(f"is the log of another model: {source.origin} has no {op} with the result '{name}'")
    order = cache(lambda check: visit_order(source, check))
    for key, group in grouped(messages, lambda message: message.key).items():
        nodes = [node for node in kept.get(key, ()) if node not in mapping.record.reasons]
        texts = Counter(message.text for message in group)
        if nodes and len(texts) == 1 and len(group) >= len(nodes):
            mapping.record.reasons.update(dict.fromkeys(nodes, group[0].refusal))
        elif len(group) == len(nodes) and len({message.check for message in group}) == 1:
            rank = order(group[0].check)
            nodes.sort(key=lambda node: rank.get(node, -1))
            mapping.record.reasons.update({node: message.refusal for node, message in zip(nodes, group, strict=True)})
        else:
            for text, number in texts.items():
                subject = count(number, f"{key[0]} operator")
                mapping.record.notes.append(f"Unattributed reason for {subject} named '{key[1]}': {text}")
    for node in [
        node for node in mapping.record.reasons if node in mapping.matches and not mapping.matches[node].placements
    ]:
        del mapping.record.reasons[node]  # refused, and then removed


def warn_of_unread(mapping: Mapping, log: Input) -> None:
    """Warn of lines that seem to refuse a host operator which has no reason, in words that are not known."""
    unexplained = [
        node for node in mapping.matches if node not in mapping.record.reasons and _is_on_host(mapping, node)
    ]
    types = {node.op if node.op in BUILTINS else "CUSTOM" for node in unexplained}
    unread, in_message = [], False
    for line in log.text.split("\n") if types else ():
        if any(heading.search(line) for _, heading in _HEADINGS):
            in_message = True
        elif not (in_message and re.search(r"Reason: |(?:^| ) [- ] ", line)) and _REFUSING.search(line):
            in_message = False
            if any(word in types or tflite_name(word) in types for word in re.findall(r"(?<![\w/])[A-Z]\w+", line)):
                unread.append(line)
    if unread:
        mapping.record.warnings.append(
            f"{log.name}: {count(len(unread), 'message')} of Vela's could not be read, so some reasons are missing; "
            f"the first is: {shorten(unread[0].strip(), 96)}"
        )


def _is_on_host(mapping: Mapping, node: Node) -> bool:
    return any(placement.target == HOST for placement in mapping.matches[node].placements)


def _is_offloaded(mapping: Mapping, node: Node) -> bool:
    match = mapping.matches.get(node)
    return bool(match and match.placements and all(placement.target != HOST for placement in match.placements))


def _keys(node: Node) -> set[_Key]:
    """All that either core may call an operator."""
    names = [node.name] if node.name else ["", "<unnamed>"]
    if not node.name and node.type is None:  # it may have no result
        names += [f"placeholder-for-{node.id}-OFM", f"{node.op.title().replace('_', '')}_{node.id}", "unknown_op_name"]
    op = node.op if node.op in BUILTINS else "CUSTOM"
    keys = {(called, name) for called in (op, "None", "UNKNOWN") for name in names}
    # Regor makes an operator of a fused activation, and either part can be refused.
    if (activation := node.attrs.get("fused_activation_function", "NONE")) != "NONE":
        keys.update(key for name in names for key in ((activation, name), (op, f"{name}_act")))
    return keys


def visit_order(source: Graph, check: str = _SEMANTICS) -> dict[Node, int]:
    """When a check meets each operator. All walk depth first from the outputs, but each in its own way."""
    roots = {function: list(values) for function, values in source.outputs.items()}
    written = {producer(node) for node in source.nodes if node.tensor}
    for node in source.operators:
        if node not in written:
            roots[node.function].append(node)
    step = -1 if check == _REGOR else 1
    starts = [producer(value) for values in roots.values() for value in values[::step]]
    walk = depth_first(starts, lambda node: [producer(operand) for operand in node.operands[::step]])
    return {node: rank for rank, (node, is_done) in enumerate(walk) if is_done == (check == _SEMANTICS)}
