"""Why an operator may have stayed behind, by comparison with the operators of its kind that did not."""

import re
from collections.abc import Iterable
from math import gcd

from opmap.analysis.flow import Flow
from opmap.analysis.knock_ons import find_leaders
from opmap.graph import HOST
from opmap.graph.analyses import grouped
from opmap.reports.model import Operator, Report
from opmap.wording import cite, shorten

# Features come in tiers, the likeliest obstacle first. A hint names those of the first tier that has any.
_TYPE, _FORM, _ATTRIBUTE, _PATTERN, _SIZE, _SHAPE = range(6)
_Feature = tuple[int, str]
_ORDINALS = ("input", "second input", "third input")
_MOST_FEATURES = 3
_NUMBER = re.compile(r"(?<![\w.-])\d{1,18}(?![\w.])")

NOTHING_OFFLOADED = "nothing is offloaded in this build"


class _Peers:
    """The operators of one kind on one target."""

    def __init__(self, flow: Flow, indices: list[int], leaders: dict[int, int]) -> None:
        operators, placements = flow.report.operators, flow.placements
        self.examples = {_signature(flow.report, operators[index]): operators[index] for index in reversed(indices)}
        rows = [_features(flow, example) for example in self.examples.values()]
        self.values = {feature: {row.get(feature) for row in rows} for feature in set().union(*rows)}

        def partners(neighbours: list[list[int]]) -> set[str]:
            """The kinds of their neighbours within their composites, if every one has such a neighbour."""
            kinds: set[str] = set()
            for index in indices:
                own = placements[index]
                found = {
                    operators[i].op for i in neighbours[index] if own and own.group is not None and placements[i] == own
                }
                if not found:
                    return found
                kinds |= found
            return kinds

        # Whether each only finishes or prepares the work of another operator in its composite.
        self.are_followers = all(leaders.get(index, index) != index for index in indices)
        self.follows, self.feeds = partners(flow.producers), partners(flow.users)


class Hints:
    """Hints for the operators of the given kinds."""

    def __init__(self, flow: Flow, ops: set[str]) -> None:
        self._flow, self._known = flow, dict[tuple[object, ...], str]()
        operators = flow.report.operators
        peers = [index for index, each in enumerate(operators) if each.op in ops and each.status == "offloaded"]
        offloaded = grouped(peers, lambda index: (operators[index].op, flow.targets[index]))
        leaders = find_leaders(flow) if offloaded else {}
        self._peers = {kind: _Peers(flow, indices, leaders) for kind, indices in offloaded.items()}

    def hint(self, index: int) -> str:
        flow = self._flow
        operator, target = flow.report.operators[index], flow.targets[index]
        better = flow.ranking[: flow.ranking.index(target)] if target in flow.ranking else flow.ranking
        other = next((other for other in better if (operator.op, other) in self._peers), None)
        if not better:
            return NOTHING_OFFLOADED
        if other is None and target == HOST:
            return f"no {operator.op} is offloaded in this build"
        if other is None:
            return f"no {operator.op} went to {' or '.join(better)} in this build"
        peers = self._peers[operator.op, other]
        pattern = self._broken_pattern(index, peers)
        signature = _signature(flow.report, operator)
        key = (operator.op, other, pattern, signature)
        if key not in self._known:
            verdict = _compare(_features(flow, operator), peers, pattern)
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
            (peers.follows, flow.producers[index], "after", "follows"),
            (peers.feeds, flow.users[index], "before", "feeds"),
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


def _features(flow: Flow, operator: Operator) -> dict[_Feature, str]:
    """Each feature, to the words for its value."""
    found = {
        (_SIZE if name in flow.costs.sizes else _ATTRIBUTE, name): f"{name}={shorten(value)}"
        for name, value in operator.attrs.items()
    }
    for role, index in (*zip(_ORDINALS, operator.inputs, strict=False), ("result", operator.outputs[0])):
        tensor = flow.report.tensors[index]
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
    """Say how an operator differs from all its peers, as the end of a sentence."""
    if pattern and peers.are_followers:  # out of its pattern, such an operator stays behind whatever it is like
        return pattern
    # A type or shape that is missing is unknown, whereas an attribute that is missing has its default value.
    odd = {
        feature: words
        for feature, words in features.items()
        if words not in peers.values.get(feature, ())
        and (feature[0] in (_ATTRIBUTE, _SIZE) or peers.values.get(feature, {None}) != {None})
        and not _is_within(words, peers.values.get(feature, set()))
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


def _is_within(words: str, accepted: set[str | None]) -> bool:
    """Whether each number lies among the accepted ones and is aligned as they are, so that no limit can exclude it."""
    form = _NUMBER.sub("", words)
    rows = [list(map(int, _NUMBER.findall(other))) for other in accepted if other and _NUMBER.sub("", other) == form]
    return bool(rows) and all(
        min(column) <= number <= max(column) and number % (gcd(*column) or 1) == 0
        for number, column in zip(map(int, _NUMBER.findall(words)), zip(*rows, strict=True), strict=False)
    )
