"""Diffs of real Vela builds: one model on two chips, and a model against the result of `opmap fix`."""

import pytest

import opmap
from opmap.render.diff_summary import headline
from tests.support import EXAMPLES

pytestmark = pytest.mark.vela


@pytest.mark.filterwarnings("ignore:Vela assumed")
def test_two_chips_are_compared_by_time(corpus):
    model = corpus / "models/vww_96_int8.tflite"
    old, new = (opmap.compile(model, target) for target in ("ethos-u55-128", "ethos-u85-256"))
    found = opmap.diff(old, new, max_slowdown=0, by="layer")
    time, cycles, *_ = found.costs
    assert headline(found).startswith("31 operators: none changed; estimated time ")
    assert "differs: clock: 500 MHz -> 1,000 MHz" in str(found)
    assert (cycles.operators, cycles.caveat, found.regressions) == ((), "at different clocks", [])
    for part in time.operators:
        (before,), (after,) = part.before, part.after
        assert (part.growth > 0) == (new.operators[after].cycles / 1000 > old.operators[before].cycles / 500)
    assert sum(layer.new - layer.old for layer in found.layers if not layer.depth) == pytest.approx(
        time.new - time.old, abs=0.05
    )
    (breach,) = opmap.diff(new, old, max_slowdown=5).breaches
    assert breach.startswith("estimated time grew")


@pytest.mark.filterwarnings("ignore:Vela assumed")
def test_a_chained_operator_is_compared_with_the_one_that_vela_counts_it_under(corpus):
    """The absorber of %87 is the first of its two producers, and the earlier in the file."""
    model = corpus / "vela-releases/tangle-u85-cop2/source.tflite"
    old, new = (opmap.compile(model, target) for target in ("ethos-u55-128", "ethos-u85-256"))
    found = opmap.diff(old, new)
    groups = {part.after: part.name for part in found.costs[0].operators}
    assert (new.operators[87].folded_into, groups[63, 87, 88]) == ("63", "CONV_2D %63 with MUL %87 and ADD %88")
    assert all(part.old and part.new for part in found.costs[0].operators)
    assert "none changed, but their regions did" in headline(found)


@pytest.mark.filterwarnings("ignore:Vela assumed")
def test_a_chain_names_the_member_that_the_other_build_left_on_the_host(corpus):
    model = corpus / "vela/audio-u55/source.tflite"
    old, new = (opmap.compile(model, target) for target in ("ethos-u65-256", "ethos-u85-256"))
    assert "MUL %15 with 3 more (OLD leaves out %17, on the host)" in str(opmap.diff(old, new))
    assert "DIV" in {change.op for change in opmap.diff(new, old).changes if change.regression}


@pytest.mark.filterwarnings("ignore:Vela assumed")
def test_the_result_of_fix_passes_the_gates_and_its_undoing_fails(tmp_path):
    fixed = opmap.fix(EXAMPLES / "gesture.tflite", "ethos-u55-128", output=tmp_path / "fixed.tflite")
    found = opmap.diff(fixed.before, fixed.after, max_slowdown=0)
    assert headline(found).startswith("12 -> 11 operators: 2 moved, 2 conversions deleted; cycles")
    assert headline(found).endswith("not counting the host")
    assert found.regressions == []
    assert [part.old for part in found.costs[0].operators if "MAX_POOL_2D" in part.name] == [None]
    undone = opmap.diff(fixed.after, fixed.before)
    assert {each.op for each in undone.changes if each.regression} == {"DEQUANTIZE", "ELU", "QUANTIZE", "MAX_POOL_2D"}
