"""`opmap fix` on ONNX models, with the real QNN. It refuses Sinh and Cosh, and has no equal for Det."""

import json

import pytest

import opmap
from tests.onnx.models import parsed
from tests.probe.support import QNN_OPTIONS

np = pytest.importorskip("numpy")
pytestmark = pytest.mark.onnxruntime


def chain(path, *ops, rows=4, **saving):
    """A MatMul with its own weights before each of these operators, and one at the end."""
    import onnx
    from onnx import helper

    random, nodes, weights, last = np.random.default_rng(0), [], [], "x"
    for at, op in enumerate([*ops, "Tanh"]):
        weights.append(onnx.numpy_helper.from_array(random.normal(0, 0.1, (32, 32)).astype("float32"), f"w{at}"))
        nodes.append(helper.make_node("MatMul", [last, f"w{at}"], [f"m{at}"], f"/layer{at}/MatMul"))
        nodes.append(helper.make_node(op, [f"m{at}"], [last := f"a{at}"], f"/layer{at}/{op}"))
    ends = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [rows, 32])] for name in ("x", last)]
    graph = helper.make_graph(nodes, "chain", *ends, weights, "about the graph")
    model = helper.make_model(graph, ir_version=10, opset_imports=[helper.make_opsetid("", 20)], producer_name="me")
    helper.set_model_props(model, {"labels": "cat,dog"})
    onnx.save(model, path, **saving)
    return path


def fix(model, *options, **choices):
    return opmap.fix(model, "qnn", options=[*QNN_OPTIONS, *options], **choices)


def run(path):
    import onnxruntime

    inputs = {"x": np.random.default_rng(1).normal(size=(4, 32)).astype("float32")}
    return onnxruntime.InferenceSession(path, providers=["CPUExecutionProvider"]).run(None, inputs)[0]


def on_host(report):
    return [each.op for each in report.operators if each.status == "host"]


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    """Builds are forked, as the command's are."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("opmap.running.children._trusts_native_threads", True)


def test_the_fixed_model_offloads_computes_the_same_and_keeps_its_names(tmp_path):
    import onnx

    source = chain(tmp_path / "net.onnx", "Sinh", "Relu")
    original = source.read_bytes()
    result = fix(source)
    assert (on_host(result.before), len(result.before.regions)) == (["Sinh"], 2)
    assert (on_host(result.after), len(result.after.regions)) == ([], 1)
    assert "`opmap fix` has rewrites to try for Sinh" in result.before.findings[0].message
    assert str(result).startswith("Wrote net.fixed.onnx, with 1 rewrite for qnn.") and "Sinh %1: " in str(result)
    assert result.comparison.verdict == "equal" and source.read_bytes() == original
    np.testing.assert_allclose(run("net.fixed.onnx"), run(source), atol=1e-6)
    old, new = onnx.load(source), onnx.load("net.fixed.onnx")
    onnx.checker.check_model(new, full_check=True)
    assert {node.name for node in old.graph.node} <= {node.name for node in new.graph.node}
    assert all(node.name.startswith("/layer") for node in new.graph.node)
    for model in (old, new):
        for field in ("node", "initializer", "value_info"):
            model.graph.ClearField(field)
    assert old == new


def test_the_command_prints_json_and_logs_its_progress(cli, tmp_path):
    chain(tmp_path / "net.onnx", "Sinh", rows="batch")
    options = ["--", *QNN_OPTIONS, "--dimension", "batch=4"]
    done = cli("fix", "net.onnx", "--target", "qnn", "-o", "out.onnx", "--format", "json", *options)
    result = json.loads(done.stdout)
    assert (result["output"], result["sizes"], result["rewrites"][0]["ids"]) == ("out.onnx", {"batch": 4}, ["1"])
    assert "opmap: Compiling net.onnx" in done.stderr
    assert not on_host(opmap.compile("out.onnx", "qnn", options=QNN_OPTIONS))


def test_what_already_offloads_is_left_alone(tmp_path):
    result = fix(chain(tmp_path / "net.onnx", "Elu", "HardSwish", "Softmax"))
    assert (result.output, result.builds, list(contents(tmp_path))) == (None, 1, ["net.onnx"])
    assert str(result).startswith("Nothing to fix")


def test_a_small_region_between_two_refused_operators_is_left_alone():
    import onnx

    text = """<ir_version: 10, opset_import: ["": 20]>
    net (float[4,32] x) => (float[4,32] y) { a = Sinh(x) b = Tanh(a) c = Elu(b) d = Tanh(c) e = Sinh(d) y = Relu(e) }"""
    onnx.save(onnx.parser.parse_model(text), "net.onnx")
    assert [each.ops for each in fix("net.onnx").rewrites] == [["Sinh"]]


def test_the_builds_grow_with_the_causes_and_not_with_their_copies(tmp_path):
    few, many = [fix(chain(tmp_path / f"{copies}.onnx", *["Sinh", "Cosh"] * copies)) for copies in (1, 12)]
    assert few.builds == many.builds <= 3 and not on_host(many.after)
    assert [each.applications for each in many.rewrites] == [12, 12]


def test_an_operator_in_a_function_is_reached_through_all_its_calls(tmp_path):
    import onnx

    text = """<ir_version: 10, opset_import: ["": 20, "my": 1]>
    net (float[4,32] x) => (float[4,32] y) { a = my.Outer(x) b = my.Inner(a) c = my.Fine(b) y = my.Inner(c) }
    <domain: "my", opset_import: ["": 20, "my": 1]> Outer (p) => (q) { r = Sigmoid(p) q = my.Inner(r) }
    <domain: "my", opset_import: ["": 20]> Inner (p) => (q) { r = Sinh(p) q = Tanh(r) }
    <domain: "my", opset_import: ["": 20]> Fine (p) => (q) { q = Sigmoid(p) }"""
    onnx.save(onnx.parser.parse_model(text), "net.onnx")
    result = fix("net.onnx")
    assert (on_host(result.after), len(result.after.regions)) == ([], 1)
    assert "Fine" in [node.op_type for node in onnx.load(result.output).graph.node]


def test_symbolic_sizes_cost_no_build_and_are_named(tmp_path):
    result = fix(chain(tmp_path / "net.onnx", "Softmax", "Elu", rows="batch"))
    assert (result.output, result.builds) == (None, 1)
    assert "Export the model with static sizes" in str(result) and "--dimension batch=N" in str(result)


def test_a_build_for_the_cpu_has_nothing_to_fix(tmp_path):
    assert str(opmap.fix(chain(tmp_path / "net.onnx", "Sinh"), "cpu")).startswith("Nothing to fix")


def test_external_weights_stay_external_and_a_second_run_replaces_the_first(tmp_path):
    (tmp_path / "in").mkdir()
    source = chain(tmp_path / "in/net.onnx", "Sinh", save_as_external_data=True, location="weights.bin")
    before, expected = contents(source.parent), run(source)
    for _ in range(2):
        fix(source)
    assert contents(source.parent) == before
    (tmp_path / "in/weights.bin").unlink()
    assert (tmp_path / "net.fixed.onnx.data").stat().st_size >= 2 * 32 * 32 * 4
    np.testing.assert_allclose(run("net.fixed.onnx"), expected, atol=1e-6)


@pytest.mark.parametrize("output", ["net.onnx", "link.onnx", "other.onnx", "out.onnx.data", "out.onnx"])
def test_no_output_replaces_the_model_its_weights_or_another_model(tmp_path, output):
    source = chain(tmp_path / "net.onnx", "Sinh", save_as_external_data=True, location="out.onnx.data")
    (tmp_path / "link.onnx").symlink_to(source)
    chain(tmp_path / "other.onnx", "Relu")
    before = contents(tmp_path)
    with pytest.raises(opmap.OpmapError, match="choose another name"):
        fix(source, output=output)
    assert contents(tmp_path) == before


@pytest.fixture
def wrong_rule(monkeypatch):
    """The only rule says that Sinh is Tanh. Workers are forked, so they have it too."""
    from opmap.formats.onnx.fixing import editor
    from opmap.formats.onnx.fixing.rule import Rule

    rule = Rule("wrong", "a Tanh", "Sinh", lambda site, x: site.op.Tanh(x))
    monkeypatch.setattr(editor, "RULES", [rule])
    monkeypatch.setattr(editor, "_RULES", {rule.name: rule})


def test_a_rule_that_fails_its_proof_is_never_built(tmp_path, wrong_rule):
    result = fix(chain(tmp_path / "net.onnx", "Sinh"))
    assert (result.output, result.builds, list(contents(tmp_path))) == (None, 1, ["net.onnx"])
    assert "Not proven: wrong (the results differ" in str(result)


def test_the_whole_model_catches_what_a_proof_has_missed(tmp_path, wrong_rule, monkeypatch):
    from opmap.formats.onnx.fixing import proof

    monkeypatch.setattr(proof, "prove", lambda *_: proof.Proof(1))
    result = fix(chain(tmp_path / "net.onnx", "Sinh"))
    assert (result.output, result.comparison.verdict) == (None, "different")


@pytest.mark.parametrize("name", ["roberta", "llama-opset23", "roberta-dynamic-int8", "rms-norm", "activations"])
def test_the_known_cures_are_found(corpus, name):
    result = fix(corpus / "unfixed" / f"{name}.onnx")
    assert (on_host(result.after), len(result.after.regions)) == ([], 1)
    assert result.comparison.verdict in ("equal", "unstable")


def test_a_gather_that_reverses_is_no_reshape(corpus):
    assert "reshape" not in [each.rule for each in fix(corpus / "unfixed/trap-reversed-mask.onnx").rewrites]


def test_a_failure_that_no_rewrite_cures_is_explained(corpus, tmp_path):
    result = fix(corpus / "unfixed/roberta-infinite-scale.onnx")
    assert (result.output, result.after, contents(tmp_path)) == (None, None, {})
    assert result.left[0].ops == ["Where", "QuantizeLinear"] and "at %41 is infinite" in str(result)


def test_a_build_that_offloads_nothing_has_one_cause(tmp_path):
    """QNN overlooks that the loop's body reads `c`, asks for a region around the loop, and so gets none."""
    (tmp_path / "m.onnx").write_bytes(
        parsed("""main (float[4, 4] x, int64 steps) => (float[4, 4] y) <bool always = {1}, float[4, 4] d> {
        a = Tanh(x) b = Sigmoid(a) c = Exp(b)
        d = Loop(steps, always, x) <body = step (int64 i, bool go, float[4, 4] old) => (bool on, float[4, 4] new) {
            on = Identity(go) new = Mul(old, c) }>
        y = Add(c, d) }""")
    )
    result = fix(tmp_path / "m.onnx", output=tmp_path / "fixed.onnx")
    assert not result.before.regions
    assert [left.ops for left in result.left] == [["Tanh", "Sigmoid", "Exp", "Loop", "Add"]]
