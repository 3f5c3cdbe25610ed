"""opmap replaces only what it wrote."""

import json
import shutil
from pathlib import Path

import pytest

import opmap
from opmap import render
from opmap.replacing import check_result
from tests.support import EXAMPLES, pair

GESTURE = EXAMPLES / "gesture.tflite"
DOORBELL = pair(EXAMPLES / "doorbell-v2")
VELA = ["--target", "ethos-u55-128"]
OTHERS = {
    "labels.json": b'{"0": "wave", "1": "fist"}',
    "other.json": b'{"schema_version": 2, "labels": []}',
    "labels.txt": b"wave\nfist\n",
    "README.md": b"# Notes\n\n12 operators are slow.\n",
    "data.csv": b"id,label\n0,wave\n",
    "index.html": b"<!doctype html><title>Home</title>",
    "weights.bin": bytes(range(256)),
    "model.tflite": GESTURE.read_bytes(),
}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def reports(tmp_path):
    for folder, version in (("old", 1), ("new", 2)):
        (tmp_path / folder).mkdir()
        opmap.save(opmap.report(*pair(EXAMPLES / f"doorbell-v{version}")), tmp_path / folder / "m.json")


@pytest.mark.parametrize("name", OTHERS)
def test_a_file_of_another_kind_is_kept(cli, tmp_path, name):
    (tmp_path / name).write_bytes(OTHERS[name])
    assert f"{name}: is a" in cli("report", *DOORBELL, "-o", name, status=2).stderr
    with pytest.raises(opmap.OpmapError, match="not replaced"):
        opmap.save(opmap.report(*DOORBELL), tmp_path / name)
    assert (tmp_path / name).read_bytes() == OTHERS[name]


@pytest.mark.usefixtures("reports")
@pytest.mark.parametrize(
    "command",
    ["diff new/m.json new/m.json", "check new --max-regions 9 --format text", "report new/m.json --format csv"],
)
def test_only_a_report_replaces_a_baseline(cli, tmp_path, command):
    before = contents(tmp_path)
    assert "is a saved report" in cli(*command.split(), "-o", "old/m.json", status=2).stderr
    assert contents(tmp_path) == before


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_reformatted_report_is_still_a_report(tmp_path, encoding):
    report, path = opmap.report(*DOORBELL), tmp_path / "r.json"
    path.write_text(json.dumps(json.loads(render.render(report, "json")), indent=4, sort_keys=True), encoding)
    opmap.save(report, path)
    assert path.read_text() == render.render(report, "json")


COMMANDS = [
    *[f"report new/m.json --format {name}" for name in render.FORMATS if name != "model-explorer"],
    *[f"report new/m.json --format csv {view}" for view in ("--summary", "--by layer")],
    "report new/m.json --trace %1",
    *[f"diff old/m.json new/m.json --format {name}" for name in ("text", "json", "markdown", "html")],
    *[f"diff old new --format {name}" for name in ("text", "json", "markdown")],
    *[f"check new --max-regions {most} --format {name}" for name in ("text", "markdown") for most in (1, 9)],
    *[f"compare old new --format {name}" for name in ("text", "json", "markdown")],
]


@pytest.mark.usefixtures("reports")
@pytest.mark.parametrize("command", COMMANDS)
def test_each_result_may_replace_itself(cli, tmp_path, command):
    cli(*command.split(), "-o", "out", status=int("--max-regions 1" in command))
    assert (tmp_path / "out").stat().st_size
    check_result(tmp_path / "out", is_report=command == "report new/m.json --format json")


@pytest.mark.vela
def test_vela_replaces_its_own_files_and_no_model_or_labels(cli, tmp_path):
    for name in ("a.tflite", "gesture.tflite"):
        shutil.copy(GESTURE, tmp_path / name)
    (tmp_path / "gesture.json").write_bytes(OTHERS["labels.json"])
    for _ in range(2):
        cli("compile", "a.tflite", *VELA, "--report", "a.json", "--", "--output-dir", "all")
        cli("report", "a.json", "--format", "model-explorer", "-o", "overlay.json")
    cli("compile", "gesture.tflite", *VELA)
    before = contents(tmp_path)
    for words in (["--report", "a.tflite"], ["-o", "a.tflite"], ["-o", "a.json"], ["--report", "."]):
        assert "so it is not replaced" in cli("compile", *VELA, *words, "gesture.tflite", status=2).stderr
        assert contents(tmp_path) == before


def with_external_weights(path, value):
    import numpy as np
    import onnx

    text = '<ir_version: 8, opset_import: ["": 17]> g (float[1,64] x) => (float[1,64] y) { y = MatMul(x, w) }'
    model = onnx.parser.parse_model(text)
    model.graph.initializer.append(onnx.numpy_helper.from_array(np.full((64, 64), value, np.float32), "w"))
    onnx.save(model, path, save_as_external_data=True, location=f"{path.name}.data")


@pytest.mark.onnxruntime
def test_a_models_weights_are_kept(cli, tmp_path):
    with_external_weights(tmp_path / "net.onnx", 1)
    (tmp_path / "net.onnx").rename(tmp_path / "old.onnx")
    with_external_weights(tmp_path / "other.onnx", 2)
    before = contents(tmp_path)
    for model, output, cause in (
        ("old.onnx", "net.onnx", "net.onnx.data: is also an input"),
        ("other.onnx", "net.onnx", "net.onnx.data: may hold another model's weights"),
        ("old.onnx", "other.onnx", "other.onnx: is a model (ONNX) that this command did not make"),
    ):
        assert cause in cli("compile", model, "--target", "cpu", "-o", output, status=2).stderr
        assert contents(tmp_path) == before
    for model in ("old.onnx", "other.onnx"):
        cli("compile", model, "--target", "cpu", "-o", "built.onnx")
    assert (tmp_path / "built.onnx.data").read_bytes() == (tmp_path / "other.onnx.data").read_bytes()


@pytest.mark.tvm
def test_a_failed_tvm_build_keeps_the_users_module(cli, tmp_path):
    with_external_weights(tmp_path / "m.onnx", 1)
    build, saved = ["compile", "m.onnx", "--target", "cublas,cuda"], Path(tmp_path, "m.partitioned.py")
    for _ in range(2):
        assert "saved as m.partitioned.py" in cli(*build, status=1).stderr
    saved.write_text(mine := saved.read_text().partition("\n")[2])
    errors = cli(*build, status=1).stderr
    assert "not replaced" in errors
    assert "saved as" not in errors
    assert saved.read_text() == mine
