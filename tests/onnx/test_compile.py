"""`opmap compile` with the real ONNX Runtime and QNN."""

import pytest

import opmap
from tests.onnx.models import Model, random_model
from tests.truth import places, reasons

pytestmark = pytest.mark.onnxruntime

QNN = ("--target", "qnn")
DEVICE = ("--", "soc_model=60", "htp_arch=73")


@pytest.fixture
def model(tmp_path):
    """Two convolutions with a symbolic batch size, and an operator between them that QNN lacks."""
    made = Model()
    x = made.add("Asinh", made.add("Conv", made.input(shape=["batch", 8, 4, 4]), made.weight(8, 8, 1, 1)))
    (tmp_path / "m.onnx").write_bytes(made.bytes(made.add("Conv", made.add("Identity", x), made.weight(8, 8, 1, 1))))
    return "m.onnx"


def test_compile_writes_the_model_and_lists_the_assignment_with_reasons(cli, tmp_path, model):
    options = (*DEVICE, "--dimension", "batch=1")
    done = cli("compile", model, *QNN, "--print-operators-offloading", "--report", "r.json", *options)
    assert done.stdout.startswith("4 operators: 2 QNNExecutionProvider (2 regions), 1 host, 1 removed")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.onnx", "m_ctx.onnx", "m_ctx_qnn.bin", "r.json"]
    report, artifact = opmap.load(tmp_path / "r.json"), (tmp_path / "m_ctx.onnx").read_bytes()
    assert [op.evidence for op in report.operators] == ["tracked", "tracked", "inferred", "tracked"]
    assert (report.operators[0].macs, report.build.options["soc_model"]) == (1024, "60")
    assert reasons(report) == {"1": "Operators of type `Asinh` are not supported by QNN EP."}
    assert cli("compile", model, *QNN, *options).stdout == ""
    assert (tmp_path / "m_ctx.onnx").read_bytes() == artifact


def test_a_provider_that_saves_no_region_is_reported_from_the_record(cli, tmp_path, model):
    options = (*DEVICE, "--dimension", "batch=1", "--config", "ep.context_enable=0")
    assert "only the optimised model" in cli("compile", model, *QNN, "--report", "r.json", *options).stderr
    found = [places(op) for op in opmap.load(tmp_path / "r.json").operators]
    assert found == [{"QNNExecutionProvider#0"}, {"host"}, set(), {"QNNExecutionProvider#1"}]


def test_the_record_places_a_function_that_only_the_cpu_expands(cli, tmp_path):
    made = Model()
    x = made.add("Cast", made.add("Selu", made.add("Cast", made.input(), to=10)), to=1)
    (tmp_path / "m.onnx").write_bytes(made.bytes(made.add("Asinh", made.add("Mish", x))))
    assert "ep.context_enable=0" in cli("compile", "m.onnx", *QNN, *DEVICE, status=1).stderr
    cli("compile", "m.onnx", *QNN, "--report", "r.json", *DEVICE, "--config", "ep.context_enable=0")
    report = opmap.load(tmp_path / "r.json")
    assert [places(op) for op in report.operators[:3]] == [{"QNNExecutionProvider#0"}] * 3
    assert not [note for note in report.notes if "Unattributed" in note]


@pytest.mark.parametrize("saves", [0, 1])
@pytest.mark.parametrize("steps", ["Asinh Sigmoid", "Sigmoid Asinh Celu"])
def test_the_parts_of_a_call_are_placed_one_by_one(cli, tmp_path, steps, saves):
    import onnx.parser

    body = " ".join(f"v{index + 1} = {op}(v{index})" for index, op in enumerate(steps.split()))
    text = f"""<ir_version: 9, opset_import: ["": 18, "own": 1]>
        main (float[1, 8] x) => (float[1, 8] y) {{ [first] a = Relu(x) [call] y = own.F(a) }}
        <domain: "own", opset_import: ["": 18]> F (v0) => (v{len(steps.split())}) {{ {body} }}"""
    onnx.save(onnx.parser.parse_model(text), tmp_path / "m.onnx")
    cli("compile", "m.onnx", *QNN, "--report", "r.json", *DEVICE, "--config", f"ep.context_enable={saves}")
    wanted = ["host" if op in ("Asinh", "Celu") else "offloaded" for op in steps.split()]
    assert [op.status for op in opmap.load(tmp_path / "r.json").operators] == ["offloaded", "removed", *wanted]


@pytest.mark.parametrize("target", ["cpu", "qnn"])
def test_a_model_can_stay_on_the_host(cli, tmp_path, model, target):
    done = cli("compile", model, "--target", target, "--report", "r.json")
    assert ("took no node" in done.stderr) == (target == "qnn")
    assert [op.status for op in opmap.load(tmp_path / "r.json").operators] == ["host", "host", "removed", "host"]


@pytest.mark.parametrize("seed", [3, 6, 12])
def test_the_two_files_alone_agree_with_the_record_even_without_names(cli, tmp_path, seed):
    reports = []
    for named in (True, False):
        (tmp_path / "m.onnx").write_bytes(random_model(seed, 24, named))
        cli("compile", "m.onnx", *QNN, "--report", "r.json", *DEVICE)
        reports.append(opmap.report(tmp_path / "m.onnx", tmp_path / "m_ctx.onnx"))
        if named:
            truth = opmap.load(tmp_path / "r.json")

    def numbers(operator):  # a region's name also holds a hash of the model
        return {place.rpartition("_")[2] for place in places(operator)}

    for report in reports:
        judged = [pair for pair in zip(report.operators, truth.operators, strict=True) if pair[1].evidence == "tracked"]
        placed = [(ours, theirs) for ours, theirs in judged if ours.status != "unknown"]
        assert [ours.id for ours, theirs in placed if numbers(ours) != numbers(theirs)] == []
        assert len(placed) > 0.9 * len(judged)


def test_bad_usage_and_the_compilers_failure_lose_nothing(cli, tmp_path, model):
    (tmp_path / "m_ctx.onnx").write_bytes(b"earlier")
    assert "pip install onnxruntime-openvino" in cli("compile", model, "--target", "openvino", status=2).stderr
    assert "not of the form KEY=VALUE" in cli("compile", model, *QNN, "--", "fast", status=2).stderr
    assert (
        "no symbolic dimension 'n'; it has batch"
        in cli("compile", model, *QNN, "--", "--dimension", "n=1", status=2).stderr
    )
    made = Model()
    (tmp_path / model).write_bytes(made.bytes(made.add("Unheard", made.input())))
    assert "No Op registered for Unheard" in cli("compile", model, *QNN, status=1).stderr
    assert (tmp_path / "m_ctx.onnx").read_bytes() == b"earlier"


@pytest.fixture
def external(tmp_path):
    """A model with weights in a file of their own, on each side of an operator that QNN lacks."""
    import onnx

    made = Model()
    x = made.add("Det", made.add("MatMul", made.input(shape=[1, 64, 64]), made.weight(64, 64)))
    x = made.add("Add", x, made.add("Det", made.add("Asinh", made.add("Mul", x, made.weight(1, 64, 64)))))
    x = made.add(
        "CumSum", made.add("Hardmax", made.add("Mod", x, made.weight(4096), fmod=1)), made.constant(0, "int64")
    )
    onnx.save(onnx.load_from_string(made.bytes(x)), tmp_path / "m.onnx", save_as_external_data=True, location="m.data")
    (tmp_path / "elsewhere").mkdir()
    return "m.onnx"


@pytest.mark.parametrize(("target", "options"), [("cpu", ()), ("qnn", DEVICE)])
def test_a_model_with_external_weights_is_written_with_its_own(cli, tmp_path, external, target, options):
    import onnx

    cli("compile", external, "--target", target, "-o", "elsewhere/", "--report", "r.json", *options)
    (tmp_path / "m.data").unlink()
    compiled = onnx.load(tmp_path / "elsewhere/m_ctx.onnx")
    assert 4096 * 4 in [len(weight.raw_data) for weight in compiled.graph.initializer]
    assert "unknown" not in [operator.status for operator in opmap.load(tmp_path / "r.json").operators]


def test_the_ort_format_is_written_beside_a_report_with_the_back_ends_message(cli, tmp_path):
    made = Model()
    results = made.add("Relu", made.input(shape=[1] + [2] * 6)), made.add("Relu", made.input("y"))
    (tmp_path / "m.onnx").write_bytes(made.bytes(*results))
    done = cli("compile", "m.onnx", *QNN, "-o", "m.ort", "--report", "r.json", "--verbose", *DEVICE)
    assert (tmp_path / "m.ort").read_bytes()[4:8] == b"ORTM"
    report = opmap.load(tmp_path / "r.json")
    assert [op.status for op in report.operators] == ["host", "offloaded"]
    assert reasons(report) == {"0": "QNN's back end: A tensor has incorrect Rank 7."}
    assert "[V:" not in done.stderr
