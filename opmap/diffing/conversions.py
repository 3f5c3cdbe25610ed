"""Pairing the conversions, which an outline leaves out, by the operators around them."""

from collections import Counter
from collections.abc import Callable, Hashable

from opmap.diffing.outline import Outline
from opmap.diffing.pairing import Pairing

_MODEL = -1  # stands for its inputs as a producer, and for its outputs as a reader
_MOST_READERS = 4

# By conversion: the operators whose result it converts, and the first that read it, each with the operand's position.
Neighbours = dict[int, tuple[tuple[int, ...], tuple[tuple[int, int], ...]]]


def neighbours_of(outline: Outline) -> Neighbours:
    """Looks past other conversions. That of a weight has no producers."""
    report, converting = outline.report, sorted(outline.conversions)
    if not converting:
        return {}
    tensors, last_of = report.tensors, outline.parts
    producers: dict[int, tuple[int, ...]] = {}
    for index in converting:
        read = [tensors[at] for at in report.operators[index].inputs[:1]]
        found = [each for tensor in read for p in tensor.producers for each in producers.get(p, (last_of.get(p, p),))]
        producers[index] = (_MODEL,) if read and read[0].kind == "input" else tuple(found)
    readers: dict[int, list[tuple[int, int]]] = {index: [] for index in converting}
    for index in (_MODEL, *reversed(range(len(report.operators)))):
        for position, at in enumerate(report.outputs if index == _MODEL else report.operators[index].inputs):
            for producer in tensors[at].producers:
                if producer in readers:
                    further = readers.get(index, [(last_of.get(index, index), position)])
                    readers[producer] = (further + readers[producer])[:_MOST_READERS]
    return {index: (producers[index], tuple(readers[index])) for index in converting}


def pair_conversions(
    pairing: Pairing, partners: dict[int, int], around: tuple[Neighbours, Neighbours]
) -> dict[int, int]:
    """By old index, the new one. Those of a type pair if they lie between the same operators, or else next to one."""
    if not all(around):
        return {}
    known = partners | {_MODEL: _MODEL}
    # The old neighbours, under their partners' indices. One without a partner gets a number that equals no index.
    ours = {
        index: (tuple(known.get(p, -2) for p in producers), tuple((known.get(r, -2), at) for r, at in readers))
        for index, (producers, readers) in around[0].items()
    }
    theirs, found = dict(around[1]), {}
    clues: tuple[Callable[[Hashable, Hashable], Hashable], ...] = (
        lambda producers, readers: (producers, readers),
        lambda producers, _: producers,
        lambda _, readers: readers,
    )
    for clue in clues:
        first, second = _numbered(pairing.old, ours, clue), _numbered(pairing.new, theirs, clue)
        for key in first.keys() & second.keys():
            found[first[key]] = second[key]
            del ours[first[key]], theirs[second[key]]
    return found


def _numbered(
    outline: Outline, around: Neighbours, clue: Callable[[Hashable, Hashable], Hashable]
) -> dict[Hashable, int]:
    """Each conversion that has the clue, under its type, the clue and its number among equals."""
    seen, found = Counter[Hashable](), dict[Hashable, int]()
    for index, neighbours in around.items():
        if given := clue(*neighbours):
            seen[key := (outline.report.operators[index].op, given)] += 1
            found[key, seen[key]] = index
    return found
