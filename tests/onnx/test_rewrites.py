"""Rewrites of the real ONNX Runtime that must not make a session's own files look like another build's."""

import json

import pytest

import opmap
from tests.onnx.models import Model
from tests.onnx.test_profiles import chain, profiled

pytestmark = pytest.mark.onnxruntime


def gathers(made):
    x = made.add("Relu", made.input(shape=[3, 4, 16]))
    return made.add("Sum", *[made.add("Gather", x, made.constant(at, "int64")) for at in range(3)])


def reciprocal(made):
    x = made.input()
    return made.add("Mul", made.add("Div", made.constant(1), made.add("Exp", x)), x)


def dropout(made):
    x, _ = made.add("Dropout", made.add("Exp", made.input()), results=2)
    return made.add("Sin", x)


def normalised_product(made):
    x = made.add("MatMul", made.input(shape=[4, 16]), made.weight(16, 16))
    return made.add("BatchNormalization", x, *[made.weight(16) for _ in range(4)])


def shared_convolution(made):
    x, weight = made.input(shape=[1, 16, 4, 4]), made.add("Neg", made.weight(16, 16, 1, 1))
    twins = [made.add("Conv", x, weight) for _ in range(2)]
    return made.add("Sub", *[made.add("BatchNormalization", t, *[made.weight(16) for _ in range(4)]) for t in twins])


def statuses(report):
    assert "mismatch" not in [finding.code for finding in report.findings]
    return [operator.status for operator in report.operators]


@pytest.mark.parametrize(
    ("build", "removed"),
    [(gathers, 0), (reciprocal, 0), (dropout, 1), (normalised_product, 0), (shared_convolution, 2)],
)
def test_a_profile_alone_agrees_with_the_optimised_model(tmp_path, build, removed):
    made, saved = Model(), tmp_path / "saved.onnx"
    model = made.bytes(build(made))
    profile = profiled(model, tmp_path, lambda _, options: setattr(options, "optimized_model_filepath", str(saved)))
    wanted = ["host"] * (len(made.nodes) - removed) + ["removed"] * removed
    for models in ([model], [model, saved]):
        assert sorted(statuses(opmap.report(*models, profiles=[profile]))) == wanted


def test_an_operator_that_a_profile_merely_lacks_is_unknown(tmp_path):
    report = opmap.report(chain("Abs", "Sin", "Tanh"), profiles=[profiled(chain("Abs", "Sin"), tmp_path)])
    assert statuses(report) == ["host", "host", "unknown"]
    assert "lists no node for Tanh '/Tanh_2'" in report.notes[0]


def test_weights_that_are_left_behind_as_inputs_are_not_the_models(tmp_path):
    from tests.onnx.runtime import optimise

    made = Model()
    x = made.input()
    for op in ("Max", "Min"):  # of equal small constants, all but one are left behind
        shape = made.input(made.constant([4], "int64"), [1], 7)
        x = made.add(op, x, made.add("ConstantOfShape", shape))
    model = made.onnx.load_model_from_string(made.bytes(x, opset=9))
    model.ir_version = 3
    saved = optimise(source := model.SerializeToString(), tmp_path / "saved.onnx")
    graph = made.onnx.load_model_from_string(saved).graph
    assert {value.name for value in graph.input} - {weight.name for weight in graph.initializer} > {"x"}
    assert statuses(opmap.report(source, saved)) == ["removed", "host"] * 2


@pytest.mark.parametrize(("provider", "status"), [("CPU", "host"), ("CUDA", "unknown")])
def test_a_session_that_was_watched_has_no_mismatch(tmp_path, provider, status):
    """The edit stands for a rewrite that opmap does not know."""
    from opmap import formats
    from opmap.compilers.onnxruntime.matching import match, trust
    from opmap.inputs import open_input

    graphs = []
    for op in ("Sin", "Cos"):
        (tmp_path / op).write_bytes(chain("Abs", op, "Tanh"))
        graphs.append(formats.read(open_input(tmp_path / op)))
    mapping = match(*graphs)
    ((operator,),) = [mismatch.operators for mismatch in mapping.mismatches]
    trust(mapping, [f"{provider}ExecutionProvider"])
    found = mapping.matches.get(operator)
    assert (mapping.mismatches, found.placements[0].target if found else "unknown") == ([], status)


@pytest.mark.parametrize(("provider", "status"), [("QNN", "offloaded"), ("CPU", "removed")])
def test_a_merged_duplicate_is_in_the_region_of_the_one_that_was_kept(provider, status):
    made = Model()
    x = made.input()
    model = made.bytes(made.add("Add", made.add("Exp", x), made.add("Exp", x)))
    nodes = [{"name": node.name, "op_type": node.op_type} for node in made.nodes[1:]]
    record = json.dumps([{"ep_name": f"{provider}ExecutionProvider", "nodes": nodes}])
    report = opmap.report(model, logs=[record.encode()])
    assert (report.operators[0].status, report.operators[0].note) == (status, "merged with its duplicate 1")
