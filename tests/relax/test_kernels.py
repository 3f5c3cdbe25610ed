"""Finding operators in kernels whose bodies are gone."""

import random

import pytest

import opmap
from tests.benchmarks.relax import pair
from tests.relax.scripts import call_tir, constant, function, module, primfunc


def places(source, calls, bodies=None):
    """Each operator's kernels, or its status if it has none. A call is its result, its kernel and its operands."""
    sizes = {kernel: len(operands) for _, kernel, *operands in calls}
    kernels = [primfunc(name, size, (bodies or {}).get(name, "pass")) for name, size in sizes.items()]
    main = function("\n".join([*(call_tir(*call) for call in calls), f"return {calls[-1][0]}"]))
    operators = opmap.report(module(function(source)), module(*kernels, main)).operators
    return {each.id: "+".join(place.composite for place in each.placements) or each.status for each in operators}


TWO_SIDES = f"""
    a: $ = R.matmul(x, {constant(0)})
    b: $ = R.matmul(x, {constant(1)})
    y: $ = R.subtract(a, b)
    return y
"""
ONE_FUSED = [("p", "matmul", "x", constant(0)), ("q", "fused_matmul_subtract", "x", constant(1), "p")]


@pytest.mark.parametrize(("code", "fused", "alone"), [("t[0] - a2[0]", "a", "b"), ("a2[0] - t[0]", "b", "a")])
def test_the_code_tells_which_of_two_like_operands_was_fused(code, fused, alone):
    found = places(TWO_SIDES, ONE_FUSED, {"fused_matmul_subtract": f"t[0] = a0[0] * a1[0]\nout[0] = {code}"})
    assert found == {fused: "fused_matmul_subtract", alone: "matmul", "y": "fused_matmul_subtract"}


def test_what_nothing_settles_is_unknown():
    assert places(TWO_SIDES, ONE_FUSED) == {"a": "unknown", "b": "unknown", "y": "fused_matmul_subtract"}


def test_a_pattern_takes_the_first_of_two_like_operands():
    external = 'y = R.call_dps_packed("fused_relax_matmul_relax_add_cublas", (x, {}, p), out_ty=$)'
    main = function("\n".join([call_tir(*ONE_FUSED[0]), external.format(constant(1)), "return y"]))
    report = opmap.report(module(function(TWO_SIDES.replace("subtract", "add"))), module(primfunc("matmul", 2), main))
    assert [each.status for each in report.operators] == ["offloaded", "host", "offloaded"]


def test_operators_between_two_unknown_rewrites_are_found_by_their_names():
    names = ["exp", "sin", "tanh", "sigmoid", "cos", "erf"]
    source = [f"v{at + 1}: $ = R.{name}(v{at})".replace("v0", "x") for at, name in enumerate(names)]
    calls = [("p", "first", "x"), ("q", "tanh", "p"), ("r", "sigmoid", "q"), ("s", "last", "r")]
    found = places("\n".join([*source, "return v6"]), calls)
    assert list(found.values()) == ["unknown", "unknown", "tanh", "sigmoid", "unknown", "unknown"]


def test_folded_and_unused_operators_are_removed():
    source = f"w: $ = R.exp({constant(0)})\nunused: $ = R.tanh(x)\ny: $ = R.add(x, w)\nreturn y"
    assert places(source, [("y", "add", "x", constant(0))]) == {"w": "removed", "unused": "removed", "y": "add"}


def test_an_unused_operator_that_was_kept_is_placed():
    source = "unused: $ = R.tanh(x)\ny: $ = R.exp(x)\nreturn y"
    assert places(source, [("a", "tir_tanh", "x"), ("b", "tir_exp", "x")]) == {"unused": "tir_tanh", "y": "tir_exp"}


def test_a_merged_duplicate_takes_its_twins_place():
    source = "a: $ = R.exp(x)\nb: $ = R.exp(x)\ny: $ = R.add(a, b)\nreturn y"
    assert places(source, [("p", "tir_exp", "x"), ("q", "add", "p", "p")]) == {
        "a": "tir_exp",
        "b": "tir_exp",
        "y": "add",
    }


def test_a_name_can_be_one_operator_or_two():
    source = f"""
        a: $ = R.nn.conv2d_transpose(x, {constant(0)})
        b: $ = R.nn.conv2d(a, {constant(1)})
        y: $ = R.permute_dims(b)
        return y
    """
    found = places(
        source, [("p", "conv2d_transpose", "x", constant(0)), ("q", "fused_conv2d_transpose", "p", constant(1))]
    )
    assert found == {"a": "conv2d_transpose", "b": "fused_conv2d_transpose", "y": "fused_conv2d_transpose"}


def test_a_kernel_with_a_name_of_its_own_is_the_operator_that_no_other_names():
    source = "a: $ = R.exp(x)\nb: $ = R.nn.softmax(a)\ny: $ = R.exp(b)\nreturn y"
    calls = [("p", "tir_exp", "x"), ("q", "tuned_kernel", "p"), ("r", "tir_exp", "q")]
    assert places(source, calls)["b"] == "tuned_kernel"


@pytest.mark.parametrize("shape", ["chain", "fanout", "regions", "rewrites"])
def test_graphs_deeper_and_wider_than_the_recursion_limit_are_placed(shape):
    operators = opmap.report(*pair(shape, 5500 if shape == "chain" else 1500)).operators
    assert {each.status for each in operators} <= {"host", "offloaded"}
    assert operators[0].placements == operators[1].placements != operators[2].placements


def fused_at_random(choose):
    """Look-alike blocks, each fused into one or two kernels: the source, the calls and each operator's kernel."""
    source, calls, truth, values = [], [], {}, ["x"]
    for block in range(12):
        x, skip, weight = values[-1], choose.choice(values[-2:]), constant(block)
        a, b, y, last = f"a{block}", f"b{block}", f"y{block}", choose.choice(["sigmoid", "tanh"])
        source += [f"{a}: $ = R.matmul({x}, {weight})", f"{b}: $ = R.add({a}, {skip})", f"{y}: $ = R.{last}({b})"]
        if choose.random() < 0.5:
            calls += [[y, f"fused_matmul_add_{last}{block}", *dict.fromkeys([x, weight, skip])]]
            truth[a] = calls[-1][1]
        else:
            calls += [[a, f"matmul{block}", x, weight], [y, f"fused_add_{last}{block}", a, skip]]
            truth[a] = calls[-2][1]
        truth[b] = truth[y] = calls[-1][1]
        values.append(y)
    return "\n".join([*source, f"return {values[-1]}"]), calls, truth


def rewrite(calls, truth, choose):
    at = choose.randrange(len(calls) - 1)
    name, kernel, *operands = calls[at]
    kind = choose.choice(["insert", "insert alike", "delete", "replace", "swap"])
    if kind.startswith("insert"):
        calls[at : at + 1] = [["t", kernel, *operands], [name, "tanh99" if "alike" in kind else "vendor", "t"]]
    elif kind == "delete":
        del calls[at]
        calls[:] = [[operands[0] if word == name else word for word in call] for call in calls]
        truth.update({key: "removed" for key, home in truth.items() if home == kernel})
    elif kind == "replace":
        calls[at][1] = "vendor"
        truth.update({key: "vendor" for key, home in truth.items() if home == kernel})
    else:
        calls[at][2:] = operands[::-1]


def test_an_unknown_rewrite_misplaces_nothing_and_costs_little():
    unknown = total = 0
    for seed in (*range(150), 424, 913, 1999, 2009):
        choose = random.Random(seed)
        source, calls, truth = fused_at_random(choose)
        rewrite(calls, truth, choose)
        found = places(source, calls)
        assert {key: home for key, home in found.items() if home not in ("unknown", truth[key])} == {}, seed
        unknown, total = unknown + list(found.values()).count("unknown"), total + len(found)
    assert unknown < 0.2 * total
