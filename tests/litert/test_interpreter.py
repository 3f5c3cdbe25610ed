"""`opmap run` and `opmap compile` with the real interpreter, and benchmark_model's record of the same."""

import random
import subprocess
import sys
from pathlib import Path

import pytest

import opmap
from opmap.capture.captures import Captures
from opmap.compilers.litert import collector, driver, hook
from opmap.compilers.litert.interpreter import placements
from opmap.running.captured import read_captures
from tests.litert.models import chain, random_model
from tests.litert.test_profiles import kernel, phone, where
from tests.truth import mutations

pytestmark = pytest.mark.litert

ISLAND = chain("ABS", "ADD", "ZEROS_LIKE", "MUL", "ABS")
APPLICATION = """
import sys
import numpy
from ai_edge_litert.interpreter import Interpreter, load_delegate

def infer(interpreter):
    for _ in range(2):
        interpreter.allocate_tensors()
        interpreter.set_tensor(0, numpy.ones((1, 8), "float32"))
        interpreter.invoke()
    return interpreter.get_tensor(5)

print(infer(Interpreter("plain.tflite")))
Interpreter("plain.tflite").get_input_details()
npu = load_delegate(sys.argv[1], {"nodes": "1,2", "record": "members"})
infer(Interpreter(model_content=open("plain.tflite", "rb").read(), experimental_delegates=[npu]))
"""


@pytest.fixture(scope="module")
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("delegate") / "libnpu_delegate.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-o", path, Path(__file__).with_name("delegate.c")], check=True)
    return path


def test_run_reports_each_delegates_regions_and_leaves_the_application_alone(cli, tmp_path, library):
    (tmp_path / "plain.tflite").write_bytes(ISLAND)
    (tmp_path / "app.py").write_text(APPLICATION)
    command = [sys.executable, "app.py", library]
    plain = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    watched = cli("run", "--report", "reports/", "--", *command)
    assert watched.stdout == plain.stdout
    assert watched.stderr.startswith(plain.stderr)
    reports = {report.build.target: report for report in map(opmap.load, (tmp_path / "reports").glob("*.json"))}
    assert {target: where(report) for target, report in reports.items()} == {
        "xnnpack": ["xnnpack#0", "xnnpack#0", "host", "xnnpack#1", "xnnpack#1"],
        "xnnpack,npu": ["xnnpack#0", "npu#0", "npu#0", "xnnpack#1", "xnnpack#1"],
    }
    assert reports["xnnpack"].build.model == "plain"
    assert reports["xnnpack"].build.compiler.startswith("LiteRT 2.")


def test_compile_loads_the_model_and_writes_no_file(cli, tmp_path):
    (tmp_path / "m.tflite").write_bytes(ISLAND)
    done = cli("compile", "m.tflite", "--target", "xnnpack", "--print-operators-offloading")
    assert "5 operators: 4 xnnpack (2 regions), 1 host" in done.stdout
    assert [path.name for path in tmp_path.iterdir()] == ["m.tflite"]
    (tmp_path / "m.tflite").write_bytes(chain("Unheard"))
    assert "unresolved custom op: Unheard" in cli("compile", "m.tflite", "--target", "xnnpack", status=1).stderr


def test_an_operator_without_results_is_placed_by_its_inputs(cli, tmp_path, corpus):
    cli("compile", corpus / "vela/while-variables/source.tflite", "--target", "xnnpack", "--report", "r.json")
    first = where(opmap.load(tmp_path / "r.json"))[:9]
    assert first == ["host", *["xnnpack#0"] * 5, "host", "xnnpack#1", "xnnpack#1"]


def test_members_are_those_that_the_delegate_was_given(tmp_path, library, monkeypatch):
    from ai_edge_litert import interpreter

    wrapper = interpreter._interpreter_wrapper
    patched = [
        (wrapper, "CreateWrapperFromFile"),
        (wrapper, "CreateWrapperFromBuffer"),
        (interpreter.Delegate, "__init__"),
    ]
    for owner, name in [
        *patched,
        *[(wrapper.InterpreterWrapper, n) for n in ("ModifyGraphWithDelegate", "AllocateTensors")],
    ]:
        monkeypatch.setattr(owner, name, getattr(owner, name))
    hook.install(interpreter, Captures(tmp_path, "litert"))
    for seed in range(60):
        taken, record = random.Random(seed).sample(range(30), 20), tmp_path / f"members{seed}"
        delegate = interpreter.load_delegate(str(library), {"nodes": ",".join(map(str, taken)), "record": record})
        interpreter.Interpreter(model_content=random_model(seed, 30, seed % 3), experimental_delegates=[delegate])
        truth = {
            index: f"npu#{number}"
            for number, line in enumerate(record.read_text().splitlines())
            for index in line.split()
        }
        mapping = collector.collect(read_captures(tmp_path)[-1])
        found = {node.id: match.placements[0].region for node, match in mapping.matches.items()}
        assert found == {index: truth.get(index) for index in found}
        assert len(found) == 30 or seed % 3


def test_the_regions_that_a_profile_leaves_out_are_those_of_the_interpreter(tmp_path):
    settled = 0
    for seed in range(40):
        (tmp_path / "m.tflite").write_bytes(model := random_model(seed, 30))
        record = driver.load(str(tmp_path / "m.tflite"))
        truth = [place.region or "host" for (place,) in placements(record).values()]
        rows = [("ZEROS_LIKE", 1, 1, f"[t{index}]:{index}") for index, place in enumerate(truth) if place == "host"]
        found = where(opmap.report(model, profiles=[phone([*rows, kernel("Abs (NC)", 1, 0, len(record.nodes) - 30)])]))
        assert found == truth
        settled += len(record.nodes) - 30
    assert settled > 80


def runtime_information(ops=("ABS", "ADD", "ZEROS_LIKE", "MUL", "ABS"), tensor="t"):
    from ai_edge_litert.model_runtime_info_pb2 import ModelRuntimeDetails

    details = ModelRuntimeDetails()
    subgraph = details.subgraphs.add(subgraph_id=0, execution_plan=[len(ops), 2, len(ops) + 1])
    for index, op in enumerate(ops):
        subgraph.edges.add(id=index + 1, name=f"{tensor}{index}", allocation_type="kTfLiteArenaRw")
        subgraph.nodes.add(id=index, name=op, inputs=[index, -1], outputs=[index + 1])
    for name, members in (("TfLiteGpuDelegateV2", [0, 1]), ("TfLiteXNNPackDelegate", [3, 4])):
        region = subgraph.nodes.add(id=len(subgraph.nodes), name=name).delegate_node_details
        region.delegate_name = name
        region.tflite_node_ids_replaced.extend(members)
    return details.SerializeToString()


@pytest.mark.parametrize("models", [[ISLAND], [ISLAND, ISLAND]])
def test_runtime_information_places_every_node(models):
    report = opmap.report(*models, logs=[runtime_information()])
    assert where(report) == ["gpu#0", "gpu#0", "host", "xnnpack#0", "xnnpack#0"]
    assert report.notes == report.warnings == []


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"ops": ["ABS", "ADD", "SIN", "MUL", "ABS"]}, "its node 2 is SIN, and the model's is ZEROS_LIKE"),
        ({"ops": ["ABS", "ADD", "ZEROS_LIKE", "MUL", "ABS", "ABS"]}, "a subgraph of 6 nodes for one of 5"),
        ({"tensor": "other"}, "it has no tensor 't0'"),
    ],
)
def test_runtime_information_of_another_model_is_refused(change, cause):
    with pytest.raises(opmap.OpmapError, match=cause):
        opmap.report(ISLAND, logs=[runtime_information(**change)])


def test_damaged_runtime_information_is_read_or_refused():
    refused = 0
    for damaged in mutations(runtime_information(), 300):
        try:
            opmap.report(ISLAND, logs=[damaged])
        except opmap.OpmapError:
            refused += 1
    assert 100 < refused < 300
