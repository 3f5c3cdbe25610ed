"""Saved text of real TVM pipelines."""

from collections import Counter
from importlib import import_module

import pytest

import opmap

pytestmark = pytest.mark.tvm


@pytest.fixture(scope="module")
def models():
    return import_module("tests.relax.models")


@pytest.fixture(scope="module")
def pipelines():
    return import_module("tests.relax.pipelines")


@pytest.mark.parametrize(
    "pipeline",
    [
        "legalize fuse",
        "legalize fuse tir schedule vm",
        "decompose legalize fold fuse tir",
        "decompose-training prune legalize fuse tir",
        "decompose fold cublas cudnn codegen legalize fuse tir",
        "decompose fold cutlass",
        "decompose npu",
        "decompose npu codegen",
        "tensorrt codegen",
        "nhwc legalize fold fuse tir",
        "half legalize fuse tir",
    ],
)
def test_operators_are_where_tvm_put_them(models, pipelines, pipeline):
    scores = sum((pipelines.score(models.random_network(seed), pipeline) for seed in (0, 1)), Counter())
    assert scores.keys() == {"right"}


def test_a_region_is_not_taken_to_end_inside_a_decomposed_norm(models, pipelines):
    assert pipelines.score(models.random_network(204, blocks=22), "decompose npu codegen").keys() == {"right"}


def test_each_kind_of_operator_is_found_in_its_kernel(models, pipelines):
    misses = {}
    for name, make in models.one_of_each().items():
        module = make()
        report = opmap.report(module, pipelines.compiled(module, "dispatch legalize fuse tir"))
        if others := [(each.op, each.status) for each in report.operators if each.status != "host"] + report.inserted:
            misses[name] = others
        assert "mismatch" not in [finding.code for finding in report.findings], name
    # LegalizeOps works these two out for itself.
    assert misses == {"arange": [("relax.arange", "removed")], "shape_to_tensor": [("relax.shape_of", "removed")]}


@pytest.mark.parametrize("pipeline", ["tensorrt", "cublas codegen legalize fuse tir vm"])
def test_symbolic_sizes_are_followed(models, pipelines, pipeline):
    size, op = pipelines.tvm.tirx.Var("n", "int64"), models.op
    module = models.build(lambda emit, x: op.matmul(emit(op.exp(x)), models.weight(8, 8)), (size, 8))
    matmul = opmap.report(module, pipelines.compiled(module, pipeline)).operators[1]
    assert matmul.placements[0].target == pipeline.split()[0]


def lowerings(models, pipelines, call, pipeline, host="cuda"):
    module = models.build(lambda emit, x: models.op.exp(emit(call(x))), (4, 100))
    compiled = pipelines.compiled(module, pipeline)
    return compiled, [(each.code, each.operators) for each in opmap.report(module, compiled, host_target=host).findings]


def test_merged_operators_on_constants_are_not_called_folded_while_a_kernel_computes_them(pipelines):
    relax = pipelines.relax
    builder, x = relax.BlockBuilder(), relax.Var("x", relax.TensorType((3,), "float32"))
    with builder.function("main", [x]):
        with builder.dataflow():
            first, second = (builder.emit(relax.op.exp(relax.const([1.0, 2.0, 3.0]))) for _ in range(2))
            result = builder.emit_output(relax.op.multiply(builder.emit(relax.op.add(x, first)), second))
        builder.emit_func_output(result)
    source = builder.get()
    merged = relax.transform.CanonicalizeBindings()(relax.transform.EliminateCommonSubexpr()(source))
    for pipeline, is_folded in (("legalize fuse tir", False), ("legalize fold fuse tir", True)):
        report = opmap.report(source.script(), pipelines.compiled(merged, pipeline).script())
        assert [each.status == "removed" for each in report.operators] == [is_folded, is_folded, False, False]


@pytest.mark.parametrize("name", ["cumsum", "cumprod"])
def test_a_scan_dispatched_for_a_cpu_is_found_on_a_gpu(models, pipelines, name):
    def scan(x):
        return getattr(models.op, name)(x, axis=1)

    assert lowerings(models, pipelines, scan, "dispatch legalize fuse tir")[1] == [("cpu-loop-on-gpu", ("lv",))]
    assert lowerings(models, pipelines, scan, "dispatch-gpu legalize fuse tir")[1] == []


@pytest.mark.parametrize("name", ["cumsum", "sort"])
def test_what_is_not_lowered_fails_the_build_and_the_cure_works(models, pipelines, name):
    def build(module):
        module = pipelines.transform.AttachGlobalSymbol()(module)
        return pipelines.relax.build(module, "llvm", relax_pipeline=None)

    broken, findings = lowerings(models, pipelines, getattr(models.op, name), "legalize vm")
    assert findings == [("not-lowered", ("lv",))]
    with pytest.raises(Exception, match=f"(?s)cannot emit this Relax operator.*R.{name}"):
        build(broken)
    cured, findings = lowerings(models, pipelines, getattr(models.op, name), "dispatch legalize vm", "llvm")
    assert findings == []
    build(cured)


def test_nothing_is_called_not_lowered_before_legalisation(models, pipelines):
    assert lowerings(models, pipelines, models.op.sort, "dispatch")[1] == []


def test_fast_math_is_no_legalisation(models, pipelines):
    module = models.build(lambda emit, x: models.op.tanh(emit(models.op.nn.relu(x))), (4, 6))
    report = opmap.report(module, pipelines.transform.FastMathTransform()(module), host_target="cuda")
    assert report.findings == []
