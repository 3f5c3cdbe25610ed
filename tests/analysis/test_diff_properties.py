"""Seeded properties of a diff, on random networks whose layers look alike."""

from dataclasses import replace
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opmap
from opmap.diffing.subsequence import common_subsequence, rising
from tests.analysis.edits import edit, network, shuffled, true_changes
from tests.analysis.models import Op, report_of, summary

SEEDS = range(30)


def edited_pair(seed, edits):
    random = Random(seed)
    old = network(random, random.randint(12, 25))
    return old, edit(random, old, edits, look_alike=seed % 2)


def counted_names(ops):
    """As Keras names layers, so that an insertion renames all later ones."""
    names = {}
    for op in ops:
        names.setdefault(op.layer or op.key, f"{op.op}_{sum(name.startswith(op.op) for name in names.values())}")
    return names.get


@pytest.mark.parametrize("seed", SEEDS[:10])
def test_a_report_against_itself_is_empty(seed):
    report = report_of(edited_pair(seed, 4)[1])
    found = opmap.diff(report, report)
    assert not found.changed
    assert not found.regressions


@pytest.mark.parametrize("seed", SEEDS)
def test_renumbering_and_reordering_are_no_change(seed):
    _, ops = edited_pair(seed, 4)
    other = [replace(op, reads=op.reads[::-1]) if op.op == "add" else op for op in shuffled(Random(seed), ops)]
    other = [replace(op, place=op.place.replace("/0/", "/7/")) if "/" in op.place else op for op in other]
    assert opmap.diff(report_of(ops), report_of(other, first=40)).changes == []


@pytest.mark.parametrize("seed", SEEDS)
def test_swapping_old_and_new_mirrors_the_result(seed):
    old, new = (report_of(ops, names=str if seed % 3 == 0 else None) for ops in edited_pair(seed, 6))
    opposite = {"added": "deleted", "deleted": "added"}
    mirrored = {(opposite.get(kind, kind), second, first) for kind, first, second in summary(opmap.diff(new, old))}
    assert set(summary(opmap.diff(old, new))) == mirrored


@pytest.mark.parametrize("seed", SEEDS)
def test_an_edit_of_named_layers_is_recovered_exactly(seed):
    old, new = edited_pair(seed, 1)
    assert set(summary(opmap.diff(report_of(old, names=str), report_of(new, names=str)))) == true_changes(old, new)


@pytest.mark.parametrize("naming", [lambda ops: None, counted_names], ids=["no names", "names that shift"])
def test_without_usable_names_no_more_is_reported_than_was_edited(naming):
    """One of two equal neighbours cannot be told from the other, so not every answer can be the true one."""
    exact = 0
    for seed in SEEDS:
        old, new = edited_pair(seed, 3)
        found = opmap.diff(report_of(old, names=naming(old)), report_of(new, names=naming(new)))
        assert len(found.changes) <= len(true_changes(old, new)), seed
        assert sorted(first for first, _ in found.pairs if first is not None) == list(range(len(old)))
        assert [second for _, second in found.pairs if second is not None] == list(range(len(new)))
        exact += set(summary(found)) == true_changes(old, new)
    assert exact >= 0.85 * len(SEEDS)


@pytest.mark.parametrize(
    ("seed", "edits"),
    [(7, 4), (12, 3), (25, 4), (33, 3), (67, 4)],
    ids=["cost of rewiring", "edges inside a layer", "pairing by order", "pairing from the end", "unique contexts"],
)
def test_each_clue_settles_a_case_that_the_others_get_wrong(seed, edits):
    old, new = edited_pair(seed, edits)
    found = set(summary(opmap.diff(report_of(old), report_of(new))))
    moved = {change for change in found if change[0] == "reordered"}  # a deleted layer, and a new one just like it
    halves = {half for _, first, second in moved for half in (("deleted", first, None), ("added", None, second))}
    assert found - moved | halves == true_changes(old, new)


def test_edits_all_over_a_deep_model_are_recovered():
    random = Random(0)
    old = network(random, 2000)
    new = edit(random, old, 30)
    found, true = set(summary(opmap.diff(report_of(old), report_of(new)))), true_changes(old, new)
    assert len(found) <= len(true)
    assert len(found & true) > 0.9 * len(true)


def test_one_branch_more_in_a_wide_fan_out():
    def fan(places):
        ops = [Op(str(index), "nn.relu", place=place) for index, place in enumerate(places)]
        return report_of([*ops, Op("all", "concatenate", tuple(op.key for op in ops))])

    found = opmap.diff(fan(["npu"] * 3000), fan(["npu"] * 1000 + ["host"] + ["npu"] * 2000))
    assert summary(found) == [("added", None, "%1000")]


def longest_common(first, second):
    row = [0] * (len(second) + 1)
    for item in first:
        above = list(row)
        for index, other in enumerate(second):
            row[index + 1] = above[index] + 1 if item == other else max(row[index], above[index + 1])
    return row[-1]


def assert_common(pairs, first, second):
    assert all(first[i] == second[j] for i, j in pairs)
    assert all(list(side) == sorted(set(side)) for side in zip(*pairs, strict=True))


@given(st.lists(st.integers(0, 3), max_size=30), st.lists(st.integers(0, 3), max_size=30))
def test_a_short_common_subsequence_is_the_longest(first, second):
    pairs = common_subsequence(first, second)
    assert_common(pairs, first, second)
    assert len(pairs) == longest_common(first, second)


def test_a_long_common_subsequence_gets_past_a_foreign_stretch_longer_than_its_window():
    random = Random(0)
    first = [random.randrange(9) for _ in range(12_000)]
    second = [item for item in first if random.random() > 0.02]
    kept = len(second)
    second[5000:5000] = [9] * 3000
    pairs = common_subsequence(first, second)
    assert_common(pairs, first, second)
    assert len(pairs) >= 0.9 * kept


@given(st.lists(st.integers(-3, 20), unique=True))
def test_rising_is_a_longest_increasing_subsequence(values):
    chosen = [values[index] for index in rising(values)]
    assert chosen == sorted(chosen)
    assert len(chosen) == longest_common(values, sorted(value for value in values if value >= 0))
