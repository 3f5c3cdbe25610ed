"""Every command on Windows, held against what it gives on Linux."""

import shutil

import pytest

from tests.benchmarks import relay
from tests.compile.support import GESTURE, saved, targets
from tests.onnx.models import Model, parsed
from tests.support import EXAMPLES, pair

pytestmark = [pytest.mark.windows, pytest.mark.vela]

U55 = ("--target", "ethos-u55-128")
APPLICATION = """
import onnxruntime
from ai_edge_litert.interpreter import Interpreter

onnxruntime.InferenceSession("net.onnx", providers=["CPUExecutionProvider"])
Interpreter("gesture.tflite").allocate_tensors()
print("done")
"""


@pytest.fixture
def gesture(windows):
    shutil.copy(GESTURE, windows.folder)
    return GESTURE.name


def verdicts(path):
    report = saved(path)
    return targets(report), [operator["reason"] for operator in report["operators"]]


def test_report_and_diff(windows, cli, tmp_path):
    for version in ("v1", "v2"):
        case = shutil.copytree(EXAMPLES / f"doorbell-{version}", windows.folder / version)
        windows.opmap("report", f"{version}\\source.relay", f"{version}\\partitioned.relay", "-o", f"{version}.json")
        cli("report", *pair(case), "-o", f"{version}.json")
        assert verdicts(windows.folder / f"{version}.json") == verdicts(tmp_path / f"{version}.json")
    gate = ("diff", "v1.json", "v2.json", "--fail-on", "regression")
    assert windows.opmap(*gate, status=1) == cli(*gate, status=1).stdout


def test_a_closed_pipe_is_no_error(windows):
    for name, text in zip(("source.relay", "partitioned.relay"), relay.pair("chain", 5000), strict=True):
        (windows.folder / name).write_bytes(text)
    with windows.start("-m", "opmap", "report", "source.relay", "partitioned.relay") as process:
        assert "operators" in process.stdout.readline()
        process.stdout.close()
        assert process.stderr.read() == ""


def test_compile_and_run_give_velas_reasons(windows, gesture, cli, tmp_path):
    cli("compile", GESTURE, *U55, "--report", "linux.json")
    windows.opmap("compile", gesture, *U55, "--report", "compiled.json")
    vela = ("python", "-m", "ethosu.vela", gesture, "--accelerator-config", U55[1])
    windows.opmap("run", "--report", "watched.json", "--", *vela)
    for name in ("compiled.json", "watched.json"):
        assert verdicts(windows.folder / name) == verdicts(tmp_path / "linux.json")


def test_run_follows_both_runtimes(windows, gesture):
    (windows.folder / "net.onnx").write_bytes(parsed("net (float[4] x) => (float[4] y) { y = Relu(x) }"))
    (windows.folder / "application.py").write_text(APPLICATION)
    assert windows.opmap("run", "--report", "reports/", "--", "python", "application.py") == "done\n"
    assert sorted(saved(path)["format"] for path in windows.folder.glob("reports/*.json")) == ["onnx", "tflite"]


def test_a_mapped_model_is_compiled_again_over_its_output(windows):
    model = Model()
    (windows.folder / "large.onnx").write_bytes(
        model.bytes(model.add("MatMul", model.input(shape=[1, 1200]), model.weight(1200, 1200)))
    )
    for _ in range(2):
        windows.opmap("compile", "large.onnx", "--target", "cpu", "-o", "built.onnx", "--report", "r.json")
    assert list(targets(saved(windows.folder / "r.json")).values()) == ["host"]


def test_a_script_needs_no_main_guard(windows, gesture):
    (windows.folder / "script.py").write_text(f"import opmap\nprint(opmap.compile({gesture!r}, {U55[1]!r}))")
    assert windows.run("script.py").count("12 operators: 8 ethos-u") == 1


def test_probe(windows, gesture):
    assert "Accepted with strides up to 3" in windows.opmap("probe", gesture, *U55)


def test_fix_for_qnn(windows):
    model = Model()
    product = model.add("MatMul", model.input(shape=[4, 8]), model.weight(8, 8))
    (windows.folder / "net.onnx").write_bytes(model.bytes(model.add("Sinh", product)))
    windows.opmap("fix", "net.onnx", "--target", "qnn", "--", "soc_model=60", "htp_arch=73")
    windows.opmap("compile", "net.fixed.onnx", "--target", "qnn", "--report", "fixed.json")
    assert "host" not in targets(saved(windows.folder / "fixed.json")).values()


def test_fix_for_vela(windows, gesture):
    assert "Whole model on the CPU: identical" in windows.opmap("fix", gesture, *U55)
