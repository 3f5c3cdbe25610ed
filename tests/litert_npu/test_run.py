"""`opmap run` on scripts that use the `aot` package or `CompiledModel`."""

import subprocess
import sys

import pytest

import opmap
from tests.litert_npu.support import floats, refusals, regions

pytestmark = pytest.mark.litert_npu

AHEAD_OF_TIME = """
from ai_edge_litert.aot.aot_compile import aot_compile
from ai_edge_litert.aot.vendors.qualcomm.target import SocModel, Target
print(aot_compile("model.tflite", "out", [Target(SocModel.SM8650), Target(SocModel.SM8750)]).compilation_report())
"""
LOAD = """
from ai_edge_litert.compiled_model import CompiledModel, HardwareAccelerator, Options
from ai_edge_litert.options import IntelOpenVinoGraphBackend
options = Options(HardwareAccelerator.NPU | HardwareAccelerator.CPU)
{}
"""
ON_NPU = "CompiledModel.from_file('model.tflite', options=options)"
ON_OPENVINO = f"options.intel_openvino_options.graph_backend = IntelOpenVinoGraphBackend.CPU\n{ON_NPU}"


@pytest.fixture
def watch(cli, tmp_path):
    def run(model, script, status=0):
        (tmp_path / "model.tflite").write_bytes(model)
        done = cli("run", "--report", "reports/", "--", sys.executable, "-c", script, status=status)
        return done, [opmap.load(path) for path in sorted(tmp_path.glob("reports/*.json"))]

    return run


def test_each_chip_of_an_ahead_of_time_build_has_a_report(watch, tmp_path):
    done, reports = watch(refusals(), AHEAD_OF_TIME)
    reports.sort(key=lambda each: each.build.options["soc_model"])
    assert [(each.build.model, each.build.options) for each in reports] == [
        ("model", {"soc_model": "SM8650"}),
        ("model", {"soc_model": "SM8750"}),
    ]
    direct = opmap.compile(tmp_path / "model.tflite", "qualcomm", options=["soc_model=SM8650"])
    assert (reports[0].operators, reports[0].warnings) == (direct.operators, direct.warnings)
    written = {path: path.read_bytes() for path in tmp_path.glob("out/*")}
    plain = subprocess.run([sys.executable, "-c", AHEAD_OF_TIME], cwd=tmp_path, capture_output=True, check=True)
    assert done.stdout == plain.stdout.decode()
    assert written == {path: path.read_bytes() for path in tmp_path.glob("out/*")}


def test_a_build_that_failed_has_no_report(watch):
    from tests.probe.tflite_seeds import pool

    done, reports = watch(pool(activation=5), AHEAD_OF_TIME, status=2)
    assert not reports
    assert "the build for Qualcomm SM8650 failed: Cannot order graph" in done.stderr


def test_a_compiled_model_that_a_plug_in_compiles_as_it_loads(watch):
    done, (report,) = watch(floats("ABS", "TANH", "ZEROS_LIKE"), LOAD.format(ON_OPENVINO))
    assert [regions(each) for each in report.operators] == [{"intelopenvino#0"}] * 2 + [{"host"}]
    assert report.operators[2].reason.text == "op type 93 is not supported"
    assert "Partitioned subgraph<0>" in done.stderr


def test_a_compiled_model_that_falls_back_to_the_cpu_is_not_reported_on_the_npu(watch):
    _, (report,) = watch(floats("ABS", "ZEROS_LIKE"), LOAD.format(ON_NPU))  # there is no compiler for Intel's NPU
    assert [regions(each) for each in report.operators] == [{"xnnpack#0"}, {"host"}]
    assert "no plug-in compiled the model" in report.warnings[0]


def test_a_compiled_model_on_the_cpu(watch):
    script = LOAD.format("CompiledModel.from_buffer(open('model.tflite', 'rb').read())")
    _, (report,) = watch(floats("ABS", "ZEROS_LIKE", "TANH"), script)
    assert [regions(each) for each in report.operators] == [{"xnnpack#0"}, {"host"}, {"xnnpack#1"}]
    assert not report.warnings
