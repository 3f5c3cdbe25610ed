"""What the hook keeps of an application's sessions and compilers, with the real ONNX Runtime."""

import pytest

from opmap.compilers.onnxruntime.observing.profiling import ENOUGH_RUNS
from opmap.errors import OpmapError
from tests.compile.hooked import collect, report_of, run_hooked
from tests.onnx.models import Model
from tests.onnx.test_run import OPENVINO, PRELUDE, QNN, WITH_QNN, model, where
from tests.truth import reasons

QNN_OPTIONS = WITH_QNN.partition("for model")[0]
ON_QNN = [f"{QNN}#0", "removed", f"{QNN}#0", "host", *[f"{QNN}#1"] * 2, "host", *[f"{QNN}#2"] * 2]
HELPERS = """
feed = {"x": numpy.ones((1, 8, 4, 4), "float32")}
def load(model="m.onnx"):
    return ort.InferenceSession(model, options, ["CPUExecutionProvider"])
"""


@pytest.fixture
def hooked(tmp_path):
    (tmp_path / "m.onnx").write_bytes(model())
    return lambda code, profile=False: run_hooked(PRELUDE + HELPERS + code, tmp_path, profile)


@pytest.mark.onnxruntime
def test_repeated_loads_are_one_capture_and_other_options_are_another(hooked, tmp_path):
    code = """
for _ in range(20):
    load(), load(open("m.onnx", "rb").read())
options.add_session_config_entry("optimization.disable_specified_optimizers", "EliminateIdentity")
load()
"""
    assert [collect(capture).source.origin for capture in hooked(code)[1]] == ["m.onnx", "the model", "m.onnx"]
    assert len([path for path in (tmp_path / "captures").rglob("*") if path.stat().st_size > 2**16]) == 1


@pytest.mark.onnxruntime
def test_large_models_behind_one_name_are_each_kept_and_a_failed_session_is_an_error(hooked, tmp_path):
    for op in ("Relu", "Tanh"):
        made = Model()
        x = made.add("MatMul", made.input(shape=[1, 2100]), made.weight(2100, 2100))
        (tmp_path / op).write_bytes(made.bytes(made.add(op, x)))
    code = """
import contextlib, shutil
for op in ("Relu", "Tanh"):
    load(shutil.copyfile(op, "m.onnx"))
open("m.onnx", "w").write("no model")
with contextlib.suppress(Exception):
    load()
os.remove("m.onnx")
"""
    *loads, failed = hooked(code)[1]
    assert [report_of(load).operators[1].op for load in loads] == ["Relu", "Tanh"]
    with pytest.raises(OpmapError, match=r"^m\.onnx: InvalidProtobuf"):
        collect(failed)


RUNS = {
    "one session": "session = load()\nfor _ in range(400): session.run(None, feed)",
    "the busiest of many": """
for runs in (1, 400, 400, 0):
    session = load()
    for _ in range(runs): session.run(None, feed)
""",
    "forked workers": """
options.intra_op_num_threads = 1
session = load()
for _ in range(2):
    if not os.fork():
        for _ in range(400): session.run(None, feed)
        os._exit(0)
os.wait(), os.wait()
""",
    "asynchronous": """
import queue
options.intra_op_num_threads = 2
session, done = load(), queue.Queue()
for _ in range(400):
    session.run_async(None, feed, lambda *_: done.put(None), None), done.get()
""",
}


@pytest.mark.onnxruntime
@pytest.mark.parametrize("case", RUNS)
def test_profiling_stops_after_enough_runs(hooked, tmp_path, case):
    _, (capture,) = hooked(RUNS[case], profile=True)
    assert capture.read("profile.json").count(b'"model_run"') == ENOUGH_RUNS
    assert report_of(capture).timings
    assert len(list((tmp_path / "captures").rglob("*profile*"))) == 1


@pytest.mark.onnxruntime
def test_an_applications_own_profile_is_not_cut_short(hooked):
    code = f"""options.enable_profiling = True
{RUNS["one session"]}
print(open(session.end_profiling()).read().count('"model_run"'))"""
    ran, (capture,) = hooked(code, profile=True)
    assert ran.stdout == "400\n" and report_of(capture).runs > ENOUGH_RUNS


@pytest.mark.onnxruntime
def test_qnn_sessions_in_threads_leave_standard_error_as_it_was(hooked):
    code = """
from concurrent.futures import ThreadPoolExecutor
def build(_):
    own = ort.SessionOptions()
    own.add_free_dimension_override_by_name("batch", 1)
    own.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "60", "htp_arch": "73"})
    ort.InferenceSession("m.onnx", own)
before = os.fstat(2).st_ino
list(ThreadPoolExecutor(3).map(build, range(3)))
assert os.fstat(2).st_ino == before
"""
    ran, (capture,) = hooked(QNN_OPTIONS + code)
    report = report_of(capture)
    assert (where(report), set(reasons(report))) == (ON_QNN, {"3", "6"})
    assert "[V:" not in ran.stderr


@pytest.mark.onnxruntime
@pytest.mark.parametrize("call", ["to_file('out.onnx')", "to_bytes()", "to_stream(open('out.onnx', 'wb').write)"])
def test_a_model_compiler_is_followed(hooked, call):
    code = f"ort.ModelCompiler(options, 'm.onnx', embed_compiled_data_into_model=True).compile_{call}"
    ran, (capture,) = hooked(QNN_OPTIONS + code)
    report = report_of(capture)
    assert [each.op for each in report.operators if each.status == "host"] == ["Det", "Sign"]
    assert "INT_32" in reasons(report)["6"]
    assert (report.build.model, report.build.target, report.build.options["dimension batch"]) == ("m", "qnn", "1")
    assert "[V:" not in ran.stderr


@pytest.mark.old_onnxruntime
def test_a_session_that_saves_its_compiled_model_is_followed_before_the_record(hooked, tmp_path):
    code = f"""
options.add_session_config_entry("ep.context_enable", "1")
ort.InferenceSession("m.onnx", options, ["{OPENVINO}"])
print(options.get_session_config_entry("ep.context_enable"))
"""
    made = Model()
    (tmp_path / "m.onnx").write_bytes(made.bytes(made.add("Tanh", made.add("Relu", made.input(shape=[1, 8])))))
    ran, (capture,) = hooked(code)
    assert [each.placements[0].target for each in report_of(capture).operators] == [OPENVINO] * 2
    assert (ran.stdout, "context_enable" in ran.stderr) == ("1\n", False)
