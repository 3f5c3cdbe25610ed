"""Which operators a diff pairs, and which models it takes for related. Each test needs one of its heuristics."""

from dataclasses import replace
from itertools import combinations

import pytest

import opmap
from tests.analysis.edits import layer
from tests.analysis.models import Op, chain, conv, report_of, summary
from tests.support import pair


def compare(old, new, **options):
    return summary(opmap.diff(report_of(old, **options), report_of(new, **options)))


def added(*numbers):
    return [("added", None, f"%{number}") for number in numbers]


def with_attrs(ops, **attrs):
    return [replace(op, attrs={**op.attrs, **attrs}) if op.weights else op for op in ops]


def test_an_operator_that_changes_its_position_does_not_drag_its_neighbours_along():
    block = ("conv", "relu")
    assert compare(chain(*block, "erf", *block * 9), chain(*block * 8, "erf", *block * 2)) == [
        ("reordered", "%2", "%16")
    ]


@pytest.mark.parametrize("size", [6, 40])
def test_a_block_that_moves_past_a_longer_one_is_reordered(size):
    """Both start with a sigmoid, so the block could also be cut one operator later."""
    block, other = (["sigmoid", *[f"{name}{at}" for at in range(size + more)]] for name, more in (("f", 0), ("g", 3)))
    old, new = report_of(chain("conv", *block, *other)), report_of(chain("conv", *other, *block))
    moves = [(f"%{at}", f"%{at + len(other)}") for at in range(1, len(block) + 1)]
    assert summary(opmap.diff(old, new)) == [("reordered", *move) for move in moves]
    assert summary(opmap.diff(new, old)) == [("reordered", *move[::-1]) for move in moves]


def test_a_layer_that_starts_with_a_pad_is_added_whole():
    def padded(*kernels):
        ops = []
        for kernel in kernels:
            pad = Op(f"pad{kernel}", "nn.pad", (ops[-1].key if ops else "input",), "npu/0/npu.conv", layer=str(kernel))
            ops += [pad, *layer(str(kernel), pad.key, kernel)]
        return ops

    assert compare(padded(1, 5), padded(1, 3, 5)) == added(4, 5, 6, 7)


def test_a_bias_and_an_activation_belong_to_what_precedes_them():
    def plain(*kernels):
        ops = []
        for kernel in kernels:
            ops += layer(str(kernel), ops[-1].key if ops else "input", kernel)
        return [replace(op, place="npu") for op in ops]

    assert compare(plain(1, 5), plain(1, 3, 5)) == added(3, 4, 5)


def test_targets_tell_which_of_several_like_operators_is_new():
    assert compare(chain("relu", "relu"), chain("relu", "relu@host", "relu")) == added(1)


def test_shapes_tell_which_of_two_edited_layers_is_new():
    old = [conv("kept", kernel=1)]
    new = [replace(conv("extra", kernel=3), weights=((3, 3, 4, 8),)), replace(old[0], reads=("extra",))]
    assert compare(old, with_attrs(new, groups="2")) == [*added(0), ("edited", "%0", "%1")]


def test_names_tell_which_of_two_like_layers_is_new():
    old = [conv("stem", kernel=1), conv("body", "stem")]
    new = [old[0], conv("body", "stem", kernel=5), conv("extra", "body")]
    assert compare(old, new, names=str) == [("edited", "%1", "%1"), *added(2)]
    numbered = {"stem": "conv_1", "body": "conv_2", "extra": "conv_3"}  # these may have shifted
    assert compare(old, new, names=numbered.get) == added(1)


def test_names_follow_two_like_branches_that_swap_sides():
    branches = [conv("left"), conv("right", place="host")]
    old, new = ([*branches, Op("sum", "add", reads)] for reads in (("left", "right"), ("right", "left")))
    assert compare(old, new, names=str) == []


@pytest.mark.parametrize(
    ("shape", "blocks", "extra", "related"),
    [
        ((1, 8, 8, 4), 20, 4, True),
        ((1, 8, 8, 4), 20, 5, False),
        ((1, 9, 9, 4), 50, 3, True),
        ((1, 9, 9, 4), 50, 4, False),
        ((1, 9, 9, 4), 1, 2, True),
        ((1, 9, 9, 4), 1, 3, False),
    ],
)
def test_a_model_widened_throughout_is_related_if_little_else_changed(shape, blocks, extra, related):
    old = report_of(chain(*["conv", "relu"] * blocks))
    wider = with_attrs(chain(*["conv", "relu"] * blocks, *["erf"] * extra), channels="8")
    new = report_of([replace(op, weights=op.weights and ((3, 3, 4, 8),)) for op in wider], shape=shape)
    if related:
        assert [kind for kind, _, _ in summary(opmap.diff(old, new))] == ["edited"] * blocks + ["added"] * extra
    else:
        with pytest.raises(opmap.OpmapError, match="unrelated models"):
            opmap.diff(old, new)


def test_a_model_that_keeps_half_of_its_layers_is_related():
    old = chain("conv", "conv", "conv", "conv")
    new = chain("conv", "conv", *["dense"] * 9)
    new = [replace(op, op="nn.dense", weights=((4, 4),)) if op.op == "dense" else op for op in new]
    assert len(compare(old, new)) == 11
    with pytest.raises(opmap.OpmapError, match="unrelated models"):
        compare(old, [new[0], replace(new[2], key="1", reads=("0",)), *new[2:]])


def test_a_tiny_model_with_two_edits_is_related():
    old = chain("conv", "relu", "softmax")
    new = [replace(op, shape=(1, 6, 6, 4)) for op in with_attrs(chain("conv", "tanh", "softmax"), padding="[0, 0]")]
    assert compare(old, new) == [("edited", "%0", "%0"), ("deleted", "%1", None), *added(1)]


def test_force_compares_unrelated_models():
    old, new = report_of(chain(*["sin"] * 4)), report_of(chain(*["cos"] * 4))
    with pytest.raises(opmap.OpmapError, match="--force"):
        opmap.diff(old, new)
    assert len(opmap.diff(old, new, force=True).changes) == 8


def test_different_networks_made_of_the_same_layers_are_unrelated(corpus):
    cases = "kws-ethosu resnet8-ethosu-nospans wakeword-ethosu-cmsisnn-nospans vww-ethosu-cmsisnn deeplab-ethosu"
    cases = [*cases.split(), "doorbell-v2-ethosu-cmsisnn"]
    for old, new in combinations([opmap.report(*pair(corpus / "relay" / case)) for case in cases], 2):
        with pytest.raises(opmap.OpmapError, match="unrelated models"):
            opmap.diff(old, new)
