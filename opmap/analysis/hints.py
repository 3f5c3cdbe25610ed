"""Why an operator may have stayed behind, by comparison with the operators of its kind that did not."""

from collections.abc import Iterable
from dataclasses import dataclass, field

from opmap.analysis.flow import Flow
from opmap.graph import HOST
from opmap.reports.model import Operator, Report
from opmap.wording import cite, shorten

# Features come in tiers, the likeliest obstacle first. A hint names those of the first tier that has any.
_TYPE, _FORM, _ATTRIBUTE, _PATTERN, _SIZE, _SHAPE = range(6)
_Feature = tuple[int, str]
# Attributes that vary from layer to layer, and seldom decide.
_SIZES = {"channels", "units", "padding", "pads", "newshape", "new_shape", "shape", "a_min", "a_max"}
_ORDINALS = ("input", "second input", "third input")
_MOST_FEATURES = 3


@dataclass
class _Peers:
    """The operators of one kind on one target."""

    examples: dict[tuple[object, ...], Operator] = field(default_factory=dict)  # by signature
    values: dict[_Feature, set[str | None]] = field(default_factory=dict)
    # The operators that every one of them reads from, and feeds, within its composite.
    follows: set[str] | None = field(default_factory=set)
    feeds: set[str] | None = field(default_factory=set)


class Hints:
    """Hints for the operators of the given kinds."""

    def __init__(self, flow: Flow, ops: set[str]) -> None:
        self._flow = flow
        self._known: dict[tuple[object, ...], str] = {}
        self._peers: dict[tuple[str, str], _Peers] = {}
        for index, operator in enumerate(flow.report.operators):
            if operator.op in ops and operator.status == "offloaded" and (target := flow.targets[index]):
                key = (operator.op, target)
                self._observe(self._peers.get(key) or self._peers.setdefault(key, _Peers()), index)
        for peers in self._peers.values():
            rows = [_features(flow.report, example) for example in peers.examples.values()]
            peers.values = {feature: {row.get(feature) for row in rows} for feature in set().union(*rows)}

    def _observe(self, peers: _Peers, index: int) -> None:
        operator = self._flow.report.operators[index]
        peers.examples.setdefault(_signature(self._flow.report, operator), operator)
        if peers.follows is not None:
            peers.follows = self._partners(index, self._flow.producers(index), peers.follows)
        if peers.feeds is not None:
            peers.feeds = self._partners(index, self._flow.readers[index], peers.feeds)

    def _partners(self, index: int, neighbours: list[int], seen: set[str]) -> set[str] | None:
        """`seen` with the kinds of the neighbours in the operator's composite, or None if it has no such neighbour."""
        placements, operators = self._flow.placements, self._flow.report.operators
        own = placements[index]
        found = {operators[i].op for i in neighbours if own and own.group is not None and placements[i] == own}
        return seen | found if found else None

    def hint(self, index: int) -> str:
        flow = self._flow
        operator, target = flow.report.operators[index], flow.targets[index]
        better = flow.ranking[: flow.ranking.index(target)] if target in flow.ranking else flow.ranking
        other = next((other for other in better if (operator.op, other) in self._peers), None)
        if not better:
            return "nothing is offloaded in this build"
        if other is None and target == HOST:
            return f"no {operator.op} is offloaded in this build"
        if other is None:
            return f"no {operator.op} went to {' or '.join(better)} in this build"
        peers = self._peers[operator.op, other]
        pattern = self._broken_pattern(index, peers)
        signature = _signature(flow.report, operator)
        key = (operator.op, other, pattern, signature)
        if key not in self._known:
            verdict = _compare(_features(flow.report, operator), peers, pattern)
            if verdict is None and signature in peers.examples:
                twin = cite(peers.examples[signature].id)
                verdict = f"; this one looks like {twin}, so the cause may be a value or a neighbour"
            self._known[key] = f"other {operator.op} went to {other}" + (
                verdict or "; no single attribute or type sets this one apart"
            )
        return self._known[key]

    def _broken_pattern(self, index: int, peers: _Peers) -> str | None:
        flow = self._flow
        for kinds, neighbours, side, verb in (
            (peers.follows, flow.producers(index), "after", "follows"),
            (peers.feeds, flow.readers[index], "before", "feeds"),
        ):
            actual = {flow.report.operators[other].op for other in neighbours}
            if kinds and not actual & kinds:
                return f" only {side} {_listed(kinds, 'or')}; this one {verb} {_listed(actual, 'and') or 'no operator'}"
            if kinds and side == "before" and len(set(neighbours)) > 1:
                return f" only together with {_listed(kinds, 'or')}; this one's result has other readers too"
        return None


def _listed(names: Iterable[str], joint: str) -> str:
    return f" {joint} ".join(sorted(names)[:_MOST_FEATURES])


def _signature(report: Report, operator: Operator) -> tuple[object, ...]:
    """Equal only for operators with the same features, and quick to make."""
    tensors = [report.tensors[index] for index in operator.inputs[: len(_ORDINALS)] + operator.outputs[:1]]
    literals = [t.name for t in tensors if t.kind == "constant" and t.name and t.name[0] == "["]
    return (*operator.attrs.items(), *literals, *[(t.kind == "constant", t.dtype, t.shape) for t in tensors])


def _features(report: Report, operator: Operator) -> dict[_Feature, str]:
    """Each feature, to the words for its value."""
    found = {
        (_SIZE if name in _SIZES else _ATTRIBUTE, name): f"{name}={shorten(value)}"
        for name, value in operator.attrs.items()
    }
    for role, index in (*zip(_ORDINALS, operator.inputs, strict=False), ("result", operator.outputs[0])):
        tensor = report.tensors[index]
        if tensor.dtype:
            found[_TYPE, role] = f"{role} type {tensor.dtype}"
        if tensor.kind == "constant" and (tensor.name or "").startswith("["):
            found[_ATTRIBUTE, f" {role}"] = f"{role} {shorten(tensor.name or '')}"
        if role != "result":
            found[_FORM, role] = f"having {'a' if tensor.kind == 'constant' else 'no'} constant {role}"
        if tensor.shape is not None:
            sizes = ", ".join("?" if size is None else str(size) for size in tensor.shape)
            found[_SHAPE, role] = f"{role} shape {shorten(f'({sizes})')}"
            if tensor.kind != "constant":
                symbolic = "symbolic " if None in tensor.shape else ""
                found[_FORM, f"{role} rank"] = f"{symbolic}{role} of rank {len(tensor.shape)}"
    return found


def _compare(features: dict[_Feature, str], peers: _Peers, pattern: str | None) -> str | None:
    """What sets an operator apart from all its peers, as the end of a sentence."""
    # A type or shape that is missing is unknown, whereas an attribute that is missing has its default value.
    odd = {
        feature: words
        for feature, words in features.items()
        if words not in peers.values.get(feature, ())
        and (feature[0] in (_ATTRIBUTE, _SIZE) or peers.values.get(feature, {None}) != {None})
    }
    for (tier, name), values in sorted(peers.values.items()):
        if tier in (_ATTRIBUTE, _SIZE) and name[:1] != " " and (tier, name) not in features and None not in values:
            odd[tier, name] = f"leaving {name} at its default"
    tier = min((tier for tier, _ in odd), default=_SHAPE)
    if pattern and tier > _PATTERN:
        return pattern
    chosen = [feature for feature in odd if feature[0] == tier]
    if tier in (_TYPE, _SHAPE):
        chosen = chosen[:1]
    # A feature that all the others share is a likelier rule than one that varies among them.
    chosen = [feature for feature in chosen if len(peers.values.get(feature, ())) < 2] or chosen
    return f"; this one differs in {', '.join(odd[feature] for feature in chosen[:_MOST_FEATURES])}" if chosen else None
