"""What each kind of pass makes of a call."""

import json

import pytest

from opmap.compilers.relax.history import History
from opmap.compilers.relax.recorder import Recorder
from opmap.reports.codec import to_json
from tests.tracking.models import perceptron, residual
from tests.tracking.oracle import mistakes, random_module
from tests.tracking.support import (
    by_id,
    calls,
    cublas,
    fuse,
    np,
    ops,
    parse,
    passes,
    patterns,
    relax,
    run_codegen,
    sequence,
    tracked,
    tvm,
)

pytestmark = pytest.mark.tvm

BRANCHES = """
    @R.function
    def main(x: R.Tensor((4, 8), "float32"), a: R.Tensor((8, 8), "float32"), b: R.Tensor((8, 8), "float32")):
        R.func_attr({"num_input": 1})
        with R.dataflow():
            turned = R.permute_dims(a)
            q = R.matmul(x, turned)
            k = R.matmul(x, b)
            flat = R.reshape(k, (32,))
            back = R.reshape(flat, (4, 8))
            one = R.exp(q)
            two = R.exp(q)
            dead = R.sin(q)
            both = R.add(one, two)
            out = R.multiply(both, back)
            R.output(out)
        return out
"""


def renew(module):
    """A pass that keeps no variable."""
    return passes.function_pass(lambda function, *_: relax.utils.copy_with_new_vars(function), opt_level=0)(module)


PIPELINES = {
    "partition and fuse": lambda module: fuse(cublas(module)),
    "merge": lambda module: sequence(passes.FuseOpsByPattern(patterns("tensorrt")), "MergeCompositeFunctions")(module),
    "simplify": lambda module: cublas(
        sequence("DecomposeOpsForInference", "EliminateCommonSubexpr", "CanonicalizeBindings")(renew(module))
    ),
    "rewrite": lambda module: sequence("RemoveRedundantReshape", "DeadCodeElimination")(module),
}


def members(pipeline, module):
    """The result, and each of its outermost calls to the source calls in it."""
    states = []
    recorder = Recorder(states.append)
    recorder.start()
    try:
        result = pipeline(module)
    finally:
        recorder.stop()
    source, final, found = states[-1].lineage()[0].outliner, states[-1].outliner, {}
    for a, course in History(states[-1].record([])).courses.items():
        assert course.fate, "unknown"
        for b in course.fate.became:
            found.setdefault(final.fused_calls.get(b, final.calls[b]), []).append(source.calls[a])
    return result, found


@pytest.mark.parametrize("name", PIPELINES)
def test_every_call_holds_the_operators_that_compute_its_numbers(name):
    for seed in range(3 if "fuse" in name else 15):
        module = random_module(seed)
        assert not list(mistakes(module, *members(PIPELINES[name], module))), seed


def test_the_judge_notices_swapped_look_alikes():
    module = random_module(0)
    result, found = members(cublas, module)
    first, second = [call for call, held in found.items() if held[0].op.name == "relax.sin"][:2]
    assert list(mistakes(module, result, {**found, first: found[second], second: found[first]}))


def last_steps(pipeline, module):
    report = tracked(pipeline, module)[0].report()
    assert all(operator.status != "unknown" for operator in report.operators)
    return {operator.id: operator.trail[-1].became for operator in report.operators if operator.trail}


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("DeadCodeElimination", {"dead": ()}),
        ("RemoveRedundantReshape", {"flat": (), "back": (), "dead": ()}),
        ("FuseTransposeMatmul", {"turned": ("PrimFunc NT_matmul",), "q": ("PrimFunc NT_matmul",)}),
        ("BundleModelParams", {}),
    ],
)
def test_a_pass_shows_only_in_the_trails_of_what_it_changed(name, changed):
    assert last_steps(sequence(name), parse(BRANCHES)) == changed


def test_a_dropped_reshape_is_not_placed_with_its_neighbours():
    module = parse("""
    @R.function
    def main(x: R.Tensor((4, 8), "float32")):
        with R.dataflow():
            shared = R.reshape(x, (4, 8))
            one = R.exp(shared)
            both = R.add(one, shared)
            last = R.reshape(both, (4, 8))
            out = last
            R.output(out)
        return out
""")
    assert last_steps(sequence("RemoveRedundantReshape"), module) == {"shared": (), "last": ()}


def test_merged_calls_share_one_counterpart():
    operators = by_id(tracked(sequence("EliminateCommonSubexpr", "CombineParallelMatmul"), parse(BRANCHES))[0].report())
    assert operators["one"].counterparts == operators["two"].counterparts != ()
    assert operators["q"].counterparts == operators["k"].counterparts != ()


def test_work_on_weights_is_followed_into_its_own_function_or_away():
    assert last_steps(lambda module: fuse(passes.LiftTransformParams()(module)), parse(BRANCHES))["turned"] == (
        "PrimFunc transpose",
    )
    bind = passes.BindParams("main", {"a": np.ones((8, 8), "float32")})
    turned = by_id(tracked(sequence(bind, "FoldConstant"), parse(BRANCHES))[0].report())["turned"]
    assert (turned.status, turned.note) == ("removed", "removed by FoldConstant")


@pytest.mark.parametrize("rewrites", ["layout", "precision", "precision layout", "fold", "decompose layout"])
def test_look_alike_blocks_stay_apart_when_a_pass_renews_them_all(rewrites):
    steps = {
        "layout": passes.ConvertLayout({"relax.nn.conv2d": ["NHWC", "OHWI"]}),
        "precision": "ToMixedPrecision",
        "fold": "FoldBatchnormToConv2D",
        "decompose": "DecomposeOpsForInference",
    }
    module = residual(4)
    result, found = members(sequence(*map(steps.get, rewrites.split())), module)
    for op in ("relax.nn.conv2d", "relax.nn.relu", "relax.matmul"):
        before, after = ([call for call in calls(each["main"]) if call.op.name == op] for each in (module, result))
        assert [found[call] for call in after] == [[call] for call in before]


def test_a_decomposed_operator_is_in_the_kernel_of_its_parts():
    tracker, result = tracked(lambda module: fuse(passes.DecomposeOpsForInference()(module)), module := residual(1))
    assert "relax.sqrt" in tracker.trace("norm_0")[0].became
    assert tracker.get_fusion_map()[calls(result["main"])[0]][:2] == calls(module["main"])[:2]


def test_a_rewrite_between_passes_is_followed():
    def pipeline(module):
        module = passes.Normalize()(module)
        x = relax.dpl.wildcard()
        module["main"] = relax.dpl.rewrite_call(
            relax.dpl.is_op("relax.nn.relu")(x), lambda _, found: ops.nn.gelu(found[x]), module["main"]
        )
        return cublas(module)

    tracker, _ = tracked(pipeline, perceptron())
    first, second = tracker.trace("r2")
    assert (first.compiler_pass, first.became) == ("(outside a pass)", ("relax.nn.gelu",))
    assert "cublas.matmul_bias_gelu" in second.became[0]


def test_scheduling_for_a_gpu_is_a_step():
    tracker, _ = tracked(relax.get_default_pipeline(tvm.target.Target("nvidia/nvidia-a100")), perceptron())
    assert tracker.trace("m1")[-1].became == ("PrimFunc fused_matmul_add_relu (rewritten)",)
    assert (tracker.report().host, tracker.report().launcher) == ("cuda", "llvm")


@pytest.mark.parametrize(
    ("dispatched_for", "codes"), [("llvm", ["cpu-loop-on-gpu"]), (None, ["not-lowered"]), ("nvidia/nvidia-a100", [])]
)
def test_wrong_lowerings_are_found_with_the_real_target(dispatched_for, codes):
    def pipeline(module):
        if dispatched_for:
            with tvm.target.Target(dispatched_for):
                module = relax.backend.DispatchSortScan()(module)
        with tvm.target.Target("nvidia/nvidia-a100"):
            return passes.LegalizeOps()(module)

    module = parse("""
    @R.function
    def main(x: R.Tensor((4, 64), "float32")):
        p = R.nn.softmax(x)
        total = R.cumsum(p, axis=-1)
        return total
""")
    findings = [each for each in tracked(pipeline, module)[0].report().findings if each.code != "heavy-host-operator"]
    assert [(finding.code, finding.operators) for finding in findings] == [(code, ("total",)) for code in codes]


def test_passes_that_change_nothing_leave_no_step_and_lose_nothing():
    idle = ["Normalize"] * 4
    tracker, _ = tracked(lambda module: fuse(sequence(*idle, "LegalizeOps", *idle)(module)), perceptron())
    assert [step.compiler_pass for step in tracker.trace("r2")] == ["LegalizeOps", "FuseOps", "FuseTIR"]


@pytest.mark.parametrize("case", ["llama-cutlass", "llama-cublas-runcodegen-fusetir"])
def test_a_live_run_agrees_with_the_corpus(corpus, case):
    def pipeline(module):
        if case == "llama-cutlass":
            return passes.FuseOpsByPattern(patterns("cutlass"), bind_constants=False, annotate_codegen=True)(module)
        return sequence("LegalizeOps", "AnnotateTIROpPattern", "FuseOps", "FuseTIR")(run_codegen(cublas(module)))

    def described(operators):
        groups = {}
        return [
            (each["id"], {**place, "group": groups.setdefault(place["group"], len(groups))})
            for each in operators
            for place in each["placements"]
        ]

    folder = corpus / "relax" / case
    report = tracked(pipeline, tvm.script.from_source((folder / "source.py").read_text()))[0].report()
    truth = json.loads((folder / "truth.json").read_text())
    assert described(json.loads(to_json(report))["operators"]) == described(truth["operators"])
