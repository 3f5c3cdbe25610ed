"""A real GPU provider: WebGPU on Chromium's software adapter, as the newest plug-in and as built into release 1.27."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest

import opmap

WEBGPU = "WebGpuExecutionProvider"
ADAPTER = Path(os.environ.get("VK_ICD_FILENAMES", "/usr/lib/chromium/vk_swiftshader_icd.json"))
ENVIRONMENT = {**os.environ, "ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER": "1", "VK_ICD_FILENAMES": str(ADAPTER)}
# WebGPU takes the convolution and the pooling channels-last, and has no Hardmax.
MODEL = """<ir_version: 9, opset_import: ["": 17]> main (float[batch, 1, 16, 16] x) => (float[batch, 2, 8, 8] y)
    <float[2, 1, 2, 2] w = {1, 2, 3, 4, 5, 6, 7, 8}> {
        [conv] c = Conv<pads = [0, 0, 1, 1]>(x, w) [relu] r = Relu(c)
        [pool] p = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(r) [pick] h = Hardmax(p) [add] y = Add(h, p)
    }"""
TARGETS = [WEBGPU, WEBGPU, WEBGPU, "host", WEBGPU]
APPLICATION = """
import json, sys, numpy, onnxruntime as ort
options, providers, saves = ort.SessionOptions(), ["WebGpuExecutionProvider"], "save" in sys.argv
if "plug-in" in sys.argv:
    import onnxruntime_ep_webgpu as webgpu
    ort.register_execution_provider_library("webgpu", webgpu.get_library_path())
    options.add_provider_for_devices([each for each in ort.get_ep_devices() if each.ep_name in providers][:1], {})
    providers = None
if saves:
    options.enable_profiling, options.log_severity_level = True, 0
    options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
session = ort.InferenceSession("m.onnx", options, providers)
for _ in range(3):
    session.run(None, {"x": numpy.ones((3, 1, 16, 16), "float32")})
if saves:
    parts = session.get_provider_graph_assignment_info()
    nodes = [[{"name": node.name, "op_type": node.op_type} for node in part.get_nodes()] for part in parts]
    with open("assignment.json", "w") as stream:
        json.dump([{"ep_name": part.ep_name, "nodes": each} for part, each in zip(parts, nodes)], stream)
    session.end_profiling()
"""
FORMS = [pytest.param("plug-in", marks=pytest.mark.webgpu), pytest.param("built-in", marks=pytest.mark.old_webgpu)]


@pytest.fixture(scope="module", params=FORMS)
def form(request):
    if not ADAPTER.is_file():
        pytest.skip("needs Chromium's vk_swiftshader_icd.json, or VK_ICD_FILENAMES")
    return request.param


@pytest.fixture(scope="module")
def saved(form, tmp_path_factory):
    """A folder with the model, the application, and the log, assignment and profile of one session."""
    import onnx.parser

    folder = tmp_path_factory.mktemp("webgpu")
    onnx.save(onnx.parser.parse_model(MODEL), folder / "m.onnx")
    (folder / "app.py").write_text(APPLICATION)
    with (folder / "verbose.log").open("wb") as log:
        subprocess.run([sys.executable, "app.py", form, "save"], cwd=folder, env=ENVIRONMENT, stderr=log, check=True)
    next(folder.glob("onnxruntime_profile*.json")).rename(folder / "profile.json")
    return folder


def targets(report):
    return [report.target_of(operator) for operator in report.operators]


def assert_timed(report, form):
    """Only the built-in provider writes the GPU's own times."""
    timed = {timing.indices for timing in report.timings if timing.indices}
    assert timed == ({(0, 1), (2,), (3,), (4,)} if form == "built-in" else {(3,)})
    assert (targets(report), report.warnings, report.operators[0].macs) == (TARGETS, [], 3 * 2 * 16 * 16 * 4)


def test_the_log_places_every_operator(saved):
    report = opmap.report(saved / "m.onnx", logs=[saved / "verbose.log"])
    assert (targets(report), report.warnings) == (TARGETS, [])
    assert report.operators[3].reason.refusal == "no kernel"


def test_the_assignment_places_every_operator_although_older_ones_are_incomplete(saved):
    report = opmap.report(saved / "m.onnx", logs=[saved / "assignment.json"])
    assert targets(report) == TARGETS
    assert "mismatch" not in [finding.code for finding in report.findings]


def test_the_profile_gives_the_time_of_a_run_and_none_of_queueing_to_a_kernel(saved, form):
    report = opmap.report(saved / "m.onnx", profiles=[saved / "profile.json"])
    assert_timed(report, form)
    events = json.loads((saved / "profile.json").read_text())
    runs = [event["dur"] for event in events if event["name"] == "model_run"]
    assert report.inference_time == sum(runs[1:]) / 2
    if form == "built-in":
        shaders = [event["dur"] for event in events if event["name"].startswith("add&Add&")]
        assert [timing.microseconds for timing in report.timings if timing.indices == (4,)] == [sum(shaders[1:]) / 2]


@pytest.mark.parametrize("flags", [[], ["--profile"]])
def test_run_places_every_operator(cli, saved, form, tmp_path, flags):
    command = [sys.executable, "app.py", form]
    cli("run", *flags, "--report", tmp_path / "r.json", "--", *command, cwd=saved, env=ENVIRONMENT)
    report = opmap.load(tmp_path / "r.json")
    assert (targets(report), report.warnings) == (TARGETS, [])
    assert report.operators[3].reason.refusal == "no kernel"
    if flags:
        assert_timed(report, form)
