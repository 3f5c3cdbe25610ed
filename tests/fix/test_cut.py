"""`opmap fix --cut`, with the real Vela and QNN. The tests chain the parts themselves, as an application would."""

import json

import pytest

import opmap
from tests.fix.pose import pose
from tests.onnx.models import parsed
from tests.probe.support import QNN_OPTIONS

np = pytest.importorskip("numpy")

ETHOS = "ethos-u55-128"


def run_tflite(path, known):
    from ai_edge_litert.interpreter import Interpreter, OpResolverType

    interpreter = Interpreter(str(path), experimental_op_resolver_type=OpResolverType.BUILTIN_REF)
    interpreter.allocate_tensors()
    for each in interpreter.get_input_details():
        interpreter.set_tensor(each["index"], known[each["name"]])
    interpreter.invoke()
    return {each["name"]: interpreter.get_tensor(each["index"]) for each in interpreter.get_output_details()}


def run_onnx(path, known):
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    results = session.run(None, {each.name: known[each.name] for each in session.get_inputs()})
    return {each.name: result for each, result in zip(session.get_outputs(), results, strict=True)}


def chained(run, result, **known):
    for part in result.parts:
        made = run(part.file, known)
        assert list(made) == part.outputs
        known.update(made)
    return known


def normal(*shape):
    return np.random.default_rng(0).normal(size=shape).astype("float32")


@pytest.fixture
def pose_model(tmp_path):
    (tmp_path / "pose.tflite").write_bytes(pose(32))
    return tmp_path / "pose.tflite"


@pytest.mark.vela
def test_the_parts_of_a_pose_model_are_those_of_its_one_finding(pose_model, tmp_path):
    result = opmap.fix(pose_model, ETHOS, output=tmp_path, cut=True)
    (finding,) = [each for each in result.before.findings if not each.code.startswith("memory")]
    before, accelerator, after = result.parts
    # A rewrite moves one ARG_MAX from the host to the accelerator, and with it the first output.
    assert [each.ops for each in result.rewrites] == [["ARG_MAX"]]
    assert (finding.tensors.inputs, finding.tensors.outputs[1:]) == (accelerator.inputs, accelerator.outputs[1:])
    assert f"{before.operators} operators before it and {after.operators + 1} operators after it" in finding.message
    assert accelerator.macs == sum(each.macs for each in result.before.operators)
    alone = opmap.compile(accelerator.file, ETHOS)
    assert (len(alone.regions), [each for each in alone.operators if each.status == "host"]) == (1, [])
    image = 4 * normal(1, 32, 32, 3)
    ((name, expected),) = run_tflite(pose_model, {"image": image}).items()
    assert expected.any()
    np.testing.assert_array_equal(chained(run_tflite, result, image=image)[name], expected)


@pytest.mark.vela
def test_tensors_that_share_a_name_get_their_own(tmp_path):
    (model := tmp_path / "pose.tflite").write_bytes(pose(32, names=lambda number: f"t{number % 2}"))
    result = opmap.fix(model, ETHOS, output=tmp_path, cut=True)
    names = [name for part in result.parts for name in part.outputs]
    assert len(set(names)) == len(names) > 3
    image = 4 * normal(1, 32, 32, 3)
    ((name, expected),) = run_tflite(model, {"image": image}).items()
    np.testing.assert_array_equal(chained(run_tflite, result, image=image)[name], expected)


@pytest.mark.vela
@pytest.mark.parametrize("model", ["pose.tflite", "out.after.tflite"])
def test_a_part_replaces_neither_the_model_nor_another(cli, tmp_path, model):
    for name in {model, "out.after.tflite"}:
        (tmp_path / name).write_bytes(pose(32))
    files = {path: path.read_bytes() for path in tmp_path.iterdir()}
    done = cli("fix", model, "--target", ETHOS, "--cut", "-o", "out.tflite", status=2)
    assert "out.after.tflite" in done.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == files


@pytest.mark.vela
def test_a_budget_is_for_the_accelerators_part(cli, pose_model):
    """The whole model needs 24 KiB, for the floats that the host scales."""
    arguments = "fix", pose_model, "--target", ETHOS, "--cut", "--format", "json", "--max-memory", "sram=23KiB"
    result = json.loads(cli(*arguments).stdout)
    assert result["after"]["memory"]["sram"] <= 23 * 1024 < result["before"]["memory"]["sram"]
    assert [part["role"] for part in result["parts"]] == ["before", "accelerator", "after"]


def save_onnx(path, body, outputs="float[2] y", **saving):
    """The body may use the weights w and v. QNN has no Det and no Sinh, and `fix` has a rule for Sinh."""
    import onnx

    model = onnx.load_model_from_string(parsed(f"main (float[2, 16, 16] x) => ({outputs}) {{ {body} }}"))
    model.graph.initializer.extend(onnx.numpy_helper.from_array(normal(16, 16) / 4, name) for name in "wv")
    onnx.save(model, path, **saving)
    return path


def cut_onnx(model):
    return opmap.fix(model, "qnn", options=QNN_OPTIONS, output=model.with_name("out.onnx"), cut=True)


def assert_same(model, result, tolerance=0):
    x = normal(2, 16, 16) / 4
    found = chained(run_onnx, result, x=x)
    for name, expected in run_onnx(model, {"x": x}).items():
        np.testing.assert_allclose(found[name], expected, rtol=tolerance)


@pytest.mark.onnxruntime
def test_onnx_parts_have_their_own_weights_and_pass_tensors_around_the_accelerator(tmp_path):
    body = """d = Det(x) axes = Constant<value_ints = [1, 2]>() scale = Unsqueeze(d, axes) scaled = Add(x, scale)
        a = MatMul(scaled, w) features = MatMul(a, v) shifted = Add(features, v) e = Det(shifted) y = Add(e, d)"""
    external = {"save_as_external_data": True, "location": "weights", "size_threshold": 512}
    model = save_onnx(tmp_path / "model.onnx", body, "float[2] y, float[2, 16, 16] features", **external)
    result = cut_onnx(model)
    assert [part.role for part in result.parts] == ["before", "accelerator", "after"]
    assert (len(result.before.regions), len(result.after.regions), result.joined.verdict) == (2, 1, "equal")
    assert_same(model, result)
    (tmp_path / "weights").unlink()
    assert chained(run_onnx, result, x=normal(2, 16, 16)).keys() >= {"y", "features"}


@pytest.mark.onnxruntime
def test_a_fallback_amid_the_work_is_rewritten_and_one_in_the_hosts_part_is_not(tmp_path):
    body = "a = MatMul(x, w) b = Sinh(a) c = MatMul(b, v) d = Det(c) y = Sinh(d)"
    model = save_onnx(tmp_path / "model.onnx", body)
    result = cut_onnx(model)
    assert [each.ids for each in result.rewrites] == [["1"]]
    assert [(part.role, part.outputs) for part in result.parts] == [("accelerator", ["c"]), ("after", ["y"])]
    assert result.parts[1].operators == 2
    assert_same(model, result, 1e-2)


@pytest.mark.onnxruntime
def test_a_cut_through_the_work_gives_its_price(tmp_path):
    body = """a = MatMul(x, w) b = MatMul(a, v) d = Det(b) axes = Constant<value_ints = [1, 2]>()
        e = Unsqueeze(d, axes) f = Add(b, e) y = MatMul(f, w)"""
    result = cut_onnx(save_onnx(tmp_path / "model.onnx", body, "float[2, 16, 16] y"))
    assert "returns 8.2k MACs to the host, 33% of those offloaded" in result.notes[0]


@pytest.mark.onnxruntime
def test_a_quantised_operator_keeps_its_conversions(tmp_path):
    body = """s = Constant<value = float {0.02}>() z = Constant<value = uint8 {128}>()
        q = QuantizeLinear(x, s, z) f = DequantizeLinear(q, s, z) a = Add(f, f)
        r = QuantizeLinear(a, s, z) g = DequantizeLinear(r, s, z) b = MatMul(g, w)
        t = QuantizeLinear(b, s, z) h = DequantizeLinear(t, s, z) y = Det(h)"""
    model = save_onnx(tmp_path / "model.onnx", body)
    result = cut_onnx(model)
    assert (result.parts[-2].outputs, len(result.after.regions)) == (["t"], 1)
    assert_same(model, result)


@pytest.mark.onnxruntime
def test_a_model_that_rewrites_cure_is_not_cut_and_loses_its_earlier_parts(tmp_path):
    cut_onnx(save_onnx(tmp_path / "model.onnx", "a = MatMul(x, w) y = Det(a)"))
    assert (tmp_path / "out.after.onnx").exists()
    body = "a = MatMul(x, w) b = Sinh(a) y = MatMul(b, v)"
    result = cut_onnx(save_onnx(tmp_path / "model.onnx", body, "float[2, 16, 16] y"))
    assert (result.parts, len(result.after.regions)) == ([], 1)
    assert "not cut: it has no operator that the host must run" in result.notes[0]
    assert sorted(path.name for path in tmp_path.iterdir()) == ["model.onnx", "out.onnx"]
