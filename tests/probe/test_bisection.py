"""The search for the smallest failing subgraph, on a chain of operators of which a known few fail together."""

import pytest

from opmap.probing.bisection import smallest_failing


def narrow(size, culprits):
    """What was found, whether it is minimal, and the sizes of the distinct subgraphs that were built."""
    built = set()

    def fails(positions):
        built.add(frozenset(positions))
        return bool(culprits) and set(culprits) <= set(positions)

    def nearest_first(positions, start):
        return sorted(positions, key=lambda at: abs(at - start))

    return *smallest_failing(range(size), fails, nearest_first), list(map(len, built))


@pytest.mark.parametrize("size", [10, 100, 1000, 100_000])
@pytest.mark.parametrize("pattern", [[0], [0, 1, 2], [0, 2, 5]])
@pytest.mark.parametrize("share", [0, 0.5, 1])
def test_the_builds_grow_with_the_logarithm_of_the_model(size, pattern, share):
    culprits = [int(share * (size - 6)) + at for at in pattern]
    found, is_minimal, builds = narrow(size, culprits)
    assert (found, is_minimal) == (culprits, True)
    assert len(builds) <= 2 * size.bit_length() + 5 * len(pattern)


def test_a_failure_in_the_first_layer_needs_no_large_build():
    assert max(narrow(100_000, [20, 21])[2]) <= 32


def test_culprits_that_are_far_apart_are_kept_within_the_bound():
    found, is_minimal, builds = narrow(4000, list(range(0, 4000, 100)))
    assert set(found) >= set(range(0, 4000, 100)) and not is_minimal
    assert len(builds) < 100


def test_nothing_is_blamed_if_no_subgraph_fails():
    assert narrow(1000, [])[:2] == ([], False)
