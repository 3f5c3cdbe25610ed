"""From a compiler's memory plan to the peak, its parts and the findings on it."""

from itertools import pairwise

import pytest

import opmap
from opmap.analysis import analyse
from opmap.mapping import Arena, Buffer
from tests.analysis.models import chain, mapping_of

KIB = 1024


def planned(sizes, gap=0, weights=0):
    """A chain whose results have these sizes in KiB. Each lives until the next operator ends."""
    mapping = mapping_of(chain(*["conv"] * len(sizes)))
    operators = mapping.source.operators
    extent = KIB * max(map(sum, pairwise(sizes))) + gap
    buffers = [
        Buffer(2 * at, 2 * at + 3, extent - KIB * size if at % 2 else 0, KIB * size, "tensor", (node,))
        for at, (node, size) in enumerate(zip(operators, sizes, strict=True))
    ]
    mapping.record.arenas["sram"] = Arena(buffers, {2 * at: [node] for at, node in enumerate(operators)}, weights)
    mapping.record.memory = {"sram": extent + weights}
    return mapping


def test_gaps_and_weights_complete_the_total():
    allocation = analyse(planned([1, 8, 4, 1], gap=32, weights=500)).allocations["sram"]
    assert [step.bytes // KIB for step in allocation.steps] == [1, 9, 12, 5]
    parts = [(part.kind, part.operator, part.bytes) for part in allocation.parts]
    assert parts == [("tensor", 1, 8192), ("tensor", 2, 4096), ("gaps", None, 32), ("weights", None, 500)]


def test_a_plan_that_does_not_fit_the_total_is_left_out():
    mapping = planned([1, 8, 4, 1])
    mapping.record.memory["sram"] -= 16
    report = analyse(mapping)
    assert not report.allocations
    assert "does not fit its total" in report.warnings[0]


def test_a_shared_buffer_is_named_after_the_value_that_is_still_needed():
    mapping = planned([1, 1, 1, 9])
    first, second, _, last = mapping.source.operators
    buffers = mapping.record.arenas["sram"].buffers
    buffers[2] = buffers[2]._replace(values=(first, second, *last.operands[:1]))
    assert [part.operator for part in analyse(mapping).allocations["sram"].parts] == [3, 2]


@pytest.mark.parametrize(
    ("sizes", "found"),
    [
        ([4, 4, 4, 64, 4, 4, 4], [(3, 4)]),
        ([40, 44, 48, 52, 48, 44], []),  # no step stands out
        ([1, 1, 1, 6, 1, 1, 1], []),  # too few bytes to matter
        ([4, 64, 4, 4, 64, 4, 4, 4, 4, 4], []),  # lowering one peak would gain nothing
    ],
)
def test_only_a_peak_well_above_the_rest_is_a_finding(sizes, found):
    assert [each.indices for each in analyse(planned(sizes)).findings if each.code == "memory-peak"] == found


def test_a_diffs_rows_are_the_parts_of_both_peaks():
    old, new = analyse(planned([1, 8, 4, 1], gap=32)), analyse(planned([1, 2, 4, 16]))
    (sram,) = opmap.diff(old, new).costs
    assert [row.growth for row in sram.operators] == [16 * KIB, -8 * KIB, -32]
    assert sram.new - sram.old == 8 * KIB - 32
    assert sram.peak == "the peak moved from nn.conv2d %2 to nn.conv2d %3"
