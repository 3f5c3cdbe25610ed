"""`compile`, `run`, `probe` and `fix` with the real toolkit."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import opmap
from tests.onnx.models import Model, transformer
from tests.rknn.support import SCRIPT, convolution, finished, layers_of, model, places

pytestmark = pytest.mark.rknn


@pytest.fixture(autouse=True)
def _in_a_folder_with_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("model.onnx").write_bytes(model())


def verbose_build(source, target):
    """The report from a log, as a user's own script saves it. Its graphs, `check*.onnx`, stay in the folder."""
    Path("model.onnx").write_bytes(source)
    with Path("build.log").open("w") as log:
        command = [sys.executable, "-c", SCRIPT, "verbose", target]
        subprocess.run(command, stdout=log, stderr=log, check=True)
    return opmap.report("model.onnx", logs=["build.log"])


def write_dataset():
    import numpy as np

    np.save("x.npy", np.random.default_rng(0).random((1, 8, 16, 16), "float32"))
    Path("dataset.txt").write_text("x.npy")


def targets(report):
    return {each.op: {place.target for place in each.placements} for each in report.operators}


def test_compile_writes_only_the_model_and_reports_each_layer():
    found = opmap.compile("model.onnx", "rk3588", output="out.rknn")
    assert sorted(path.name for path in Path().iterdir()) == ["model.onnx", "out.rknn"]
    assert Path("out.rknn").read_bytes().startswith(b"RKNN")
    assert [layers_of(found, each) for each in found.operators] == [
        *[["ConvRelu"]] * 2,
        ["Celu"],
        *[["exSwish"]] * 2,
        ["Conv"],
    ]
    assert found.operators[2].reason.refusal == "no kernel"
    assert found.operators[0].cycles > 0 < found.memory["internal"]
    assert {found.program[each.line].rpartition("inserted for ")[2] for each in found.inserted} >= {"CumSum %5"}


def test_quantisation_and_the_platform_show_in_a_diff():
    net = Model()
    x = net.add("Conv", net.input("x", [1, 8, 16, 16]), net.weight(8, 8, 3, 3), **convolution(3))
    source = finished(net, net.add("Softmax", x, axis=1))
    write_dataset()
    old = opmap.compile(source, "rk3588")
    new = opmap.compile(source, "rk3566", options=["dataset=dataset.txt", "optimization_level=2"])
    assert (targets(old)["Softmax"], targets(new)["Softmax"]) == ({"rknpu"}, {"host"})
    assert new.build.options == {"do_quantization": "True", "optimization_level": "2"}
    assert " INT8 " in new.program[new.operators[0].counterparts[0]]
    assert opmap.diff(old, new).regressions
    opmap.check(old, require={"Softmax": "rknpu"})
    with pytest.raises(opmap.BudgetError):
        opmap.check(new, require={"Softmax": "rknpu"})


@pytest.mark.parametrize(
    ("target", "options", "cause"),
    [("rk9999", [], "rk9999"), ("rk3588", ["colour=1"], "colour"), ("rk3588", ["do_quantization=true"], "dataset=")],
)
def test_a_bad_option_is_named(target, options, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.compile("model.onnx", target, options=options)


def test_a_transformer_with_symbolic_sizes_is_placed_whole():
    source, sizes = transformer(layers=1, width=32), ["--dimension", "batch=1", "--dimension", "sequence=16"]
    with pytest.raises(opmap.OpmapError, match="--dimension batch=N --dimension sequence=N"):
        opmap.compile(source, "rk3588")
    found = opmap.compile(source, "rk3588", options=sizes)
    assert "unknown" not in {each.status for each in found.operators}
    by_op = {each.op: each for each in found.operators}
    assert layers_of(found, by_op["Erf"]) == ["ConvExGelu"]
    assert layers_of(found, by_op["Sqrt"]) == ["exNorm"]
    assert by_op["Range"].status == "removed"


def branches():
    """What the toolkit splits, merges or renames, in operator set 11, with some names missing or repeated."""
    net = Model()

    def conv(x):
        return net.add("Conv", x, net.weight(8, 8, 1, 1), net.weight(8), **convolution(1))

    x = net.add("Sin", net.input("x", [1, 8, 16, 16]))
    halves = net.add("Split", conv(x), results=2, axis=1, split=[4, 4])
    outputs = [
        net.add("Concat", *[net.add("Sigmoid", half) for half in halves], axis=1),
        net.add("Cos", net.add("Softmax", conv(x), axis=1)),
        net.add("Relu", net.add("Add", conv(net.add("Mul", net.add("Exp", x), net.constant(3))), x)),
        net.add("Floor", net.add("CumSum", net.add("Tanh", x), net.constant(2, "int64"))),
        net.add("Softmax", net.add("Relu", net.input("four", [1, 4, 16, 16])), axis=3),
    ]
    for number, node in enumerate(net.nodes):
        node.name = (node.name, "", "twin")[number % 3]
    return finished(net, *outputs, opset=11)


def computing(graph, anchors):
    """For each tensor in `anchors`, the nodes that compute it from others."""
    makers, found = {name: node for node in graph.node for name in node.output}, {}
    for anchor in anchors:
        found[anchor], pending = [], [anchor]
        while pending:
            if node := makers.get(pending.pop()):
                found[anchor].append(node)
                pending += [name for name in node.input if name not in anchors]
    return found


def test_each_layer_lies_between_the_same_tensors_as_its_operators():
    """The truth is the toolkit's last graph, which opmap never reads."""
    import onnx

    found = verbose_build(branches(), "rk3588")
    assert "mismatch" not in [each.code for each in found.findings]
    source, final = onnx.load("model.onnx").graph, onnx.load("check3_fuse_ops.onnx").graph
    anchors = set.intersection(*({name for node in graph.node for name in node.output} for graph in (source, final)))
    operators = {node.output[0]: each for node, each in zip(source.node, found.operators, strict=True)}
    rows = {line.partition("# ")[2].partition(", inserted")[0]: at for at, line in enumerate(found.program)}
    rows |= {re.sub(r"_(Conv|Add)[A-Z]\w+$", "", name): at for name, at in rows.items()}
    makers = {name: node for node in final.node for name in node.output}

    def row(node):
        """A node without one was fused into the node before it."""
        return rows[node.name] if node.name in rows else row(makers[node.input[0]])

    theirs, checked = computing(final, anchors), set()
    for anchor, nodes in computing(source, anchors).items():
        for operator in (operators[node.output[0]] for node in nodes):
            assert set(operator.counterparts) & set(map(row, theirs[anchor])), operator.text
            checked.add(operator.id)
    assert len(checked) == len(found.operators)
    first, second = [each.counterparts for each in found.operators if each.op == "Sigmoid"]
    assert len(first) == len(second) == len({*first, *second}) - 1


def steady(output):
    """Without times, progress bars and temporary names."""
    lines = [line for line in output.splitlines() if "%|" not in line and line]
    return [re.sub(r"\[[\d:.]+\]|/tmp\S*", "", line) for line in lines]


@pytest.mark.parametrize("mode", ["quiet", "verbose"])
def test_run_changes_nothing_that_a_script_prints_or_leaves(cli, tmp_path, mode):
    command, folders = [sys.executable, "-c", SCRIPT, mode, "rk3566"], [tmp_path / "plain", tmp_path / "watched"]
    for folder in folders:
        folder.mkdir()
        (folder / "model.onnx").write_bytes(model())
    plain = subprocess.run(command, cwd=folders[0], capture_output=True, text=True, check=True)
    watched = cli("run", "--report", tmp_path / "report.json", "--", *command, cwd=folders[1])
    assert (steady(watched.stdout), steady(watched.stderr)) == (steady(plain.stdout), steady(plain.stderr))
    # No two builds give the same bytes.
    first, second = ({path.name: path.stat().st_size for path in folder.iterdir()} for folder in folders)
    assert first == second
    found = opmap.load("report.json")
    assert (found.build.target, found.operators[2].reason.refusal) == ("rk3566", "no kernel")
    assert "for CumSum %5" in next(each.message for each in found.findings if each.code == "inserted-on-host")
    if mode == "verbose":
        assert opmap.report("model.onnx", logs=[plain.stderr, plain.stdout]).operators == found.operators


SEVERAL_WAYS = """
from rknn.api import RKNN
first, second, dynamic = RKNN(), RKNN(), RKNN()
first.config(target_platform="rk3588")
first.load_onnx("model.onnx")
first.hybrid_quantization_step1("dataset.txt")
second.hybrid_quantization_step2("model.model", "model.data", "model.quantization.cfg")
dynamic.config(target_platform="rk3588", dynamic_input=[[[1, 8, 16, 16]], [[1, 8, 32, 16]]])
dynamic.load_onnx("model.onnx")
dynamic.build(do_quantization=False)
"""


def test_run_follows_hybrid_quantisation_and_several_shapes(cli):
    net = Model()
    x = net.add("Conv", net.input("x", [1, 8, 16, 16]), net.weight(8, 8, 3, 3), **convolution(3))
    Path("model.onnx").write_bytes(finished(net, net.add("Sin", net.add("Mul", x, net.add("Sigmoid", x)))))
    write_dataset()
    cli("run", "--report", "reports/", "--", sys.executable, "-c", SEVERAL_WAYS)
    reports = {"dynamic_input" in each.build.options: each for each in map(opmap.load, Path("reports").glob("*.json"))}
    for found in (reports[False], reports[True]):
        assert [layers_of(found, each) for each in found.operators] == [*[["ConvExSwish"]] * 3, ["Sin"]]
    assert "This is number 2, for [1, 8, 16, 16]" in reports[True].notes[-1]


def test_probe_builds_an_operator_alone():
    net = Model()
    source = finished(net, net.add("Softmax", net.add("Relu", net.input("x", [1, 8, 16, 16])), axis=1))
    assert str(opmap.probe(source, "rk3566", trials=3)).startswith("Softmax %1: refused alone.")


def test_fix_replaces_what_the_toolkit_has_no_kernel_for():
    net = Model()
    x = net.add("Conv", net.input("x", [1, 8, 16, 16]), net.weight(8, 8, 3, 3), **convolution(3))
    x = net.add("Conv", net.add("Mish", x), net.weight(8, 8, 3, 3), **convolution(3))
    Path("model.onnx").write_bytes(finished(net, x, opset=18))
    fixed = opmap.fix("model.onnx", "rk3588")
    assert {place for _, place in places(opmap.compile(fixed.output, "rk3588"))} == {"rknpu#0"}
