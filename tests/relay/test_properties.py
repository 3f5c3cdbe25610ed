"""Random programs with a known mapping."""

import random
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import opmap
from opmap.matching.sequences import common_pairs
from tests.benchmarks.relay_accuracy import trial
from tests.relay.programs import (
    REWRITES,
    Printer,
    chain,
    copy,
    partition,
    random_graph,
    residual_block,
    results,
    shuffled,
    two_branches,
)

seeds = st.integers(0, 2**32).map(random.Random)


def mapped(source, source_outputs, compiled, outputs, rng):
    style = {name: rng.random() < 0.5 for name in ("typed", "inline", "lets")}
    before = Printer(typed=rng.random() < 0.5).module(source, source_outputs)
    return dict(zip(source, opmap.report(before, Printer(**style).module(compiled, outputs)).operators, strict=True))


def placements(operator):
    return {(place.target, place.region, place.composite) for place in operator.placements}


@settings(max_examples=200)
@given(seeds, st.integers(1, 60))
def test_a_random_partition_is_recovered(rng, size):
    source = random_graph(rng, size)
    compiled = copy(source)
    outputs = results(compiled)
    compiled = shuffled(compiled, rng)
    partition(compiled, rng)
    found = mapped(source, results(source), compiled, outputs, rng)
    groups = set()
    for op in compiled:
        operator = found[op.origins[0]]
        assert (placements(operator), operator.evidence) == ({op.placement}, "structure")
        groups.add((op.group, operator.placements[0].group))
    assert len(groups) == len({wanted for wanted, _ in groups}) == len({got for _, got in groups})


@pytest.mark.parametrize(
    "kinds", [[rewrite] for rewrite in REWRITES] + [REWRITES], ids=lambda k: "-".join(f.__name__ for f in k)
)
@settings(max_examples=60)
@given(seeds, st.integers(3, 24))
def test_unknown_rewrites_cost_only_their_neighbours(kinds, rng, blocks):
    source = chain(rng.choices([residual_block, two_branches], [rng.randint(0, 4), 1], k=blocks))
    compiled = copy(source)
    sites = [start + rng.randrange(5) for start in range(0, len(source) - 10, 15) if rng.random() < 0.7]
    for op in [compiled[site] for site in sites]:
        rng.choice(kinds)(compiled, op, rng)
    partition(compiled, rng)
    found = mapped(source, source[-1:], compiled, compiled[-1:], rng)
    truth = {origin: {op.placement} for op in compiled for origin in op.origins}
    for index, op in enumerate(source):
        if found[op].status == "unknown":
            assert min(abs(index - site) for site in sites) <= 10, index
        else:
            assert placements(found[op]) == truth.get(op, set()), index


def test_three_close_rewrites_misplace_nothing():
    """Each of these seeds misleads the alignment. The benchmark runs thousands."""
    for seed in (40, 115, 170, 292, 337, 474, 497, 660, 764, 903, 987, 1138, 1339, 1421, 1502):
        assert trial(seed).keys() == {"right", "unknown"}, seed


def test_a_lost_block_among_identical_ones_is_not_guessed():
    source = chain([residual_block] * 4)
    compiled = chain([residual_block] * 3)
    for number, op in enumerate(compiled):
        op.region = ("npu", number // 5)
    found = mapped(source, source[-1:], compiled, compiled[-1:], random.Random(0))
    assert {operator.status for operator in found.values()} == {"unknown"}


@settings(max_examples=500)
@given(st.text("abc", max_size=7), st.text("abc", max_size=7))
def test_common_pairs_are_those_of_every_best_alignment(first, second):
    for size in range(min(len(first), len(second)), -1, -1):
        best = [
            set(zip(left, right, strict=True))
            for left in combinations(range(len(first)), size)
            for right in combinations(range(len(second)), size)
            if [first[i] for i in left] == [second[j] for j in right]
        ]
        if best:
            break
    assert common_pairs(first, second) == sorted(set.intersection(*best))


def test_sequences_longer_than_the_band_are_aligned():
    first = list("abcde" * 4000)
    kept = [index for index in range(len(first)) if index % 35 != 2]
    assert common_pairs(first, [first[index] for index in kept]) == [(i, j) for j, i in enumerate(kept)]
