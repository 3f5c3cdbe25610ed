"""`opmap run` around applications of the real ONNX Runtime, which must not notice it."""

import os
import re
import subprocess
import sys

import pytest

import opmap
from opmap.capture.contents import Contents
from opmap.capture.onnx_weights import find_weights
from opmap.capture.streams import STDERR, held_output
from opmap.compilers.onnxruntime.observing.logs import default_entries_below
from tests.onnx.models import Model
from tests.truth import places, reasons

QNN, OPENVINO = "QNNExecutionProvider", "OpenVINOExecutionProvider"
PRELUDE = """
import os, sys
import numpy, onnxruntime as ort
assert "opmap" not in sys.modules
options = ort.SessionOptions()
options.add_free_dimension_override_by_name("batch", 1)

def infer(session):
    for _ in range(3):
        result = session.run(None, {"x": numpy.ones((1, 8, 4, 4), "float32")})
    print(result[0].sum(), session.get_providers())

def show(options):
    print([getattr(options, name) for name in ("log_severity_level", "enable_profiling", "profile_file_prefix")])
    try:
        print(options.get_session_config_entry("session.record_ep_graph_assignment_info"))
    except RuntimeError as error:
        print(error)
"""
WITH_QNN = """
import onnxruntime_qnn as qnn
ort.register_execution_provider_library(qnn.get_ep_name(), qnn.get_library_path())
devices = [device for device in ort.get_ep_devices() if device.ep_name == qnn.get_ep_name()]
options.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "60", "htp_arch": "73"})
for model in ("m.onnx", open("m.onnx", "rb").read()):
    session = ort.InferenceSession(model, options)
    print(sorted(session.get_provider_options()[qnn.get_ep_name()]))
    show(options), show(session.get_session_options())
"""
PROFILED = """
options.enable_profiling = True
session = ort.InferenceSession("m.onnx", options, ["CPUExecutionProvider"])
infer(session)
os.remove(session.end_profiling())
session = ort.InferenceSession(open("m.onnx", "rb").read(), options, ["CPUExecutionProvider"])
infer(session)
"""


def model():
    """QNN and OpenVINO lack Det, and QNN's back end refuses Sign on integers."""
    made = Model()
    x = made.add("Conv", made.input(shape=["batch", 8, 4, 4]), made.weight(8, 8, 1, 1))
    x = made.add("Det", made.add("Relu", made.add("Identity", x)))
    x = made.add("Sign", made.add("Cast", made.add("MatMul", x, made.weight(8, 4096)), to=6))
    return made.bytes(made.add("Sigmoid", made.add("Cast", x, to=1)))


@pytest.fixture
def watch(cli, tmp_path):
    """Run an application with and without opmap. Its output, log and files must be the same. Gives the reports."""

    def run(code, *flags):
        folders = tmp_path / "plain", tmp_path / "watched"
        for folder in folders:
            folder.mkdir()
            (folder / "m.onnx").write_bytes(model())
            (folder / "app.py").write_text(PRELUDE + code)
        command = [sys.executable, "app.py"]
        plain = subprocess.run(command, cwd=folders[0], capture_output=True, text=True, check=True)
        watched = cli("run", *flags, "--report", f"{tmp_path}/reports/", "--", *command, cwd=folders[1])
        files = [" ".join(sorted(path.name for path in folder.iterdir())) for folder in folders]
        assert _timeless(files[0]) == _timeless(files[1])
        assert _timeless(watched.stdout) == _timeless(plain.stdout)
        assert _timeless(re.sub("(?m)^opmap: (?!warning).*\n", "", watched.stderr)) == _timeless(plain.stderr)
        return [opmap.load(path) for path in sorted((tmp_path / "reports").glob("*.json"))]

    return run


def _timeless(text):
    return re.sub(r"\d{4}-\d\d-\d\d[-_ \d:.]*|\(\d+ us\)", "", text)


def where(report):
    return [" ".join(places(operator)) or operator.status for operator in report.operators]


def kernels(report):
    return [[report.operators[index].op for index in timing.indices] for timing in report.timings if timing.indices]


@pytest.mark.onnxruntime
def test_sessions_from_a_path_and_from_bytes_have_qnns_regions_and_reasons(watch):
    reports = watch(WITH_QNN)
    assert {report.build.model for report in reports} == {"m", None}
    for report in reports:
        assert where(report) == [
            f"{QNN}#0",
            "removed",
            f"{QNN}#0",
            "host",
            *[f"{QNN}#1"] * 2,
            "host",
            *[f"{QNN}#2"] * 2,
        ]
        assert reasons(report) == {
            "3": "Operators of type `Det` are not supported by QNN EP.",
            "6": "QNN's back end: Unsupported input/output datatypes for 'ElementWiseSign': in[0] INT_32.",
        }
        assert report.operators[0].macs == 1024
        assert (report.build.target, report.build.options["dimension batch"]) == ("qnn", "1")


@pytest.mark.onnxruntime
def test_the_applications_own_profiles_are_picked_up_whether_it_ends_them_or_not(watch):
    reports = watch(PROFILED)
    assert [(kernels(report)[0], report.runs) for report in reports] == [(["Conv", "Relu"], 2)] * 2


@pytest.mark.parametrize(
    "release", [pytest.param(name, marks=getattr(pytest.mark, name)) for name in ("onnxruntime", "old_onnxruntime")]
)
def test_profiling_is_switched_on_unseen(watch, release):
    code = """
session = ort.InferenceSession("m.onnx", options, ["CPUExecutionProvider"])
infer(session), show(options), show(session.get_session_options())
print(repr(session.end_profiling()))
"""
    (report,) = watch(code, "--profile")
    assert where(report) == ["host", "removed", *["host"] * 7]
    assert kernels(report) == [["Conv", "Relu"], ["Det"], ["MatMul"], ["Cast"], ["Sign"], ["Cast"], ["Sigmoid"]]


@pytest.mark.onnxruntime
def test_a_session_that_never_runs_has_a_note_and_no_warning(watch):
    code = """
idle = ort.InferenceSession(open("m.onnx", "rb").read(), options, ["CPUExecutionProvider"])
infer(ort.InferenceSession("m.onnx", options, ["CPUExecutionProvider"]))
"""
    (report,) = [each for each in watch(code, "--profile") if not each.build.model]
    assert (report.warnings, report.timings, "did not run" in report.notes[-1]) == ([], [], True)


@pytest.mark.parametrize("shown", ["", "the plug-in's own words\n"])
def test_a_held_log_passes_on_all_but_the_hidden_entries(tmp_path, capfd, shown):
    with held_output(STDERR, tmp_path / "log", default_entries_below(2)):
        os.write(2, f"12:00 [I:onnxruntime:Default, a.cc:1 Load] Loading\n{shown}".encode())
    assert (capfd.readouterr().err, list(tmp_path.iterdir())) == (shown, [])


@pytest.mark.old_onnxruntime
def test_a_release_without_the_record_is_read_from_its_log(watch):
    (report,) = watch(f'infer(ort.InferenceSession("m.onnx", options, ["{OPENVINO}"])), show(options)', "--profile")
    assert where(report) == ["host", "removed", "host", "host", *[f"{OPENVINO}#0"] * 5]
    assert kernels(report) == [["Conv", "Relu"], ["Det"], ["MatMul", "Cast", "Sign", "Cast", "Sigmoid"]]


@pytest.mark.onnxruntime
def test_a_model_from_bytes_is_kept_without_its_weights(tmp_path):
    kept = (tmp_path / Contents(tmp_path).add(whole := model(), find_weights)).read_bytes()
    assert len(kept) == len(whole) and kept.count(bytes(8 * 4096 * 4)) == 1
    assert opmap.report(kept, kept).operators == opmap.report(whole, whole).operators
