"""What one pass made of each call: the many-to-many relation between the outlines before and after it.

What lies between anchors is a rewrite, whose old calls became its new ones.
"""

from collections import Counter
from collections.abc import Iterable
from typing import NamedTuple

from networkx.utils import UnionFind, groups

from opmap.compilers.relax.anchors import KeptValues, NumberedOutline, is_alike
from opmap.compilers.relax.record import CALLS, Outline
from opmap.graph.rules import Rules

_MOST_VAGUE = 8  # to say that a call became some of more calls than this says nothing


class Fate(NamedTuple):
    """The new calls that an old call became; none if it was removed."""

    became: tuple[int, ...]
    tracked: bool = True  # or else inferred
    vague: bool = False  # it became some of these, and which is not known


def relate(old: Outline, new: Outline, rules: Rules) -> dict[int, Fate]:
    """The fate of each call of `old`, by index. A call that is left out is unknown."""
    anchors = KeptValues(old, new, rules)
    # What no anchor leads to was dead code.
    fates = {a: Fate(()) for a, value in enumerate(old.values) if value.kind in CALLS}
    for old_values, new_values in _rewrites(anchors, rules):
        olds = [a for a in old_values if fates.pop(a, None)]
        news = tuple([b for b in new_values if new.values[b].kind in CALLS])
        fates.update(_settle(anchors, olds, news, rules) if olds else ())
    if new.outputs.keys() <= old.outputs.keys():
        return fates
    return {a: fate for a, fate in fates.items() if fate.became}  # the others may have moved to the new entry


def _rewrites(anchors: KeptValues, rules: Rules) -> list[tuple[list[int], list[int]]]:
    """Each anchor together with what leads up to it, on both sides. New values are negative in the sets."""
    sets: UnionFind[int] = UnionFind()
    owners: dict[int, int] = {}
    for a, b in sorted(anchors.pairs):
        # If two different values have become one, the calls between them had no effect.
        if anchors.old.numbers[owners.setdefault(b, a)] == anchors.old.numbers[a]:
            sets.union(a, ~b)
    inserted = _shared_insertions(anchors, rules)
    for side, sign, apart in (
        (anchors.old, 0, anchors.old.anchored),
        (anchors.new, -1, anchors.new.anchored | inserted),
    ):
        values, reached = side.values, side.anchored.union(*side.outputs.values())
        ends = {index: entry for entry, outputs in side.outputs.items() for index in outputs}
        for index in reversed(range(len(values))):
            if index in reached:
                between = [x for x in values[index].operands if x not in apart and values[x].kind != "constant"]
                reached.update(between)
                sets.union(index ^ sign, *(x ^ sign for x in between))
            if index in ends and index not in side.anchored and values[index].kind != "constant":
                sets.union(index ^ sign, _end(anchors, ends[index]))
    rewrites = [[member for member in members if member < len(anchors.old.values)] for members in sets.to_sets()]
    return [(sorted(a for a in members if a >= 0), sorted(~b for b in members if b < 0)) for members in rewrites]


def _shared_insertions(anchors: KeptValues, rules: Rules) -> set[int]:
    """New casts and changes of layout with several users, which would make one rewrite of them all."""

    def shared(side: NumberedOutline) -> list[int]:
        uses = Counter(x for value in side.values for x in set(value.operands) if x not in side.anchored)
        return [x for x, times in uses.items() if times > 1 and side.values[x].op in rules.insertable]

    new, rewritten = anchors.new, {anchors.old.values[a].op for a in shared(anchors.old)}
    fresh = [b for b in shared(new) if new.values[b].op not in rewritten]
    return {b for b in fresh if new.anchored.issuperset(new.values[b].operands)}


def _end(anchors: KeptValues, entry: str) -> int:
    """A member that is no value, and joins an entry's results where they could not be anchored."""
    return len(anchors.old.values) + [*anchors.old.outputs, entry].index(entry)


def _settle(anchors: KeptValues, olds: list[int], news: tuple[int, ...], rules: Rules) -> dict[int, Fate]:
    """Share out the new calls of one rewrite among its old ones."""
    old, new = anchors.old, anchors.new
    if not news or len(olds) == len(news) == 1:
        return dict.fromkeys(olds, Fate(news))
    namesakes = _by_op(new, news)
    kept = [a for a in olds if old.values[a].op not in rules.removable]
    if len(kept) == len(news) and all(
        (old.values[a][:3], old.values[a].type) == (new.values[b][:3], new.values[b].type)
        and ((a, b) in anchors.pairs or len(namesakes[new.values[b].op]) == 1)
        for a, b in zip(kept, news, strict=True)
    ):  # calls without effect went, and the others are as they were
        return dict.fromkeys(olds, Fate(())) | {a: Fate((b,)) for a, b in zip(kept, news, strict=True)}
    if len(news) == 1:
        if not is_alike(old.values[olds[-1]], new.values[news[0]]):
            return dict.fromkeys(olds, Fate(news))
        others = Fate(()) if _only_skips(anchors, olds[-1], news[0]) else Fate(news, tracked=False)
        return {a: Fate(news) if old.numbers[a] == old.numbers[olds[-1]] else others for a in olds}
    # One old call, or duplicates of one. If exactly one new call has its operator, the other new ones were inserted.
    if len({old.numbers[a] for a in olds}) == 1:
        same = namesakes.get(old.values[olds[0]].op, ())
        return dict.fromkeys(olds, Fate(tuple(same) if len(same) == 1 else news))
    return _share_by_operator(anchors, olds, news, rules)


def _share_by_operator(anchors: KeptValues, olds: list[int], news: tuple[int, ...], rules: Rules) -> dict[int, Fate]:
    """Pair old calls with the one new call of the same operator, and give the other new calls to those left."""
    old, namesakes = anchors.old, _by_op(anchors.new, news)
    fates = {}
    for op, same in _by_op(old, olds).items():
        if len(namesakes.get(op, ())) == 1 and (len(same) == 1 or op in rules.landmarks):
            fates.update(dict.fromkeys(same, Fate(tuple(namesakes[op]), tracked=False)))
    rest = [a for a in olds if a not in fates]
    unclaimed = tuple(sorted(set(news).difference(*(fate.became for fate in fates.values()))))
    if len(rest) == 1 and unclaimed and old.values[rest[0]].op not in namesakes:
        fates[rest[0]] = Fate(unclaimed, tracked=False)
    elif len(news) <= _MOST_VAGUE:
        fates.update(dict.fromkeys(rest, Fate(news, tracked=False, vague=True)))
    return fates


def _only_skips(anchors: KeptValues, a: int, b: int) -> bool:
    """Whether a call differs only in that it takes older values, in place of calls on them."""
    before, after = anchors.old.values[a], anchors.new.values[b]
    return before.detail == after.detail and all(
        anchors.new.numbers[y] in anchors.new.shared and anchors.old.values[x].type == anchors.new.values[y].type
        for x, y in zip(before.operands, after.operands, strict=True)
    )


def _by_op(side: NumberedOutline, indices: Iterable[int]) -> dict[str, set[int]]:
    return dict(groups({index: side.values[index].op for index in indices}))  # type: ignore[no-untyped-call]
