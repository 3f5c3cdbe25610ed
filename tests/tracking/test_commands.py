"""`opmap compile` and `opmap run` with TVM. Importing it takes seconds, so most builds call the driver in process."""

import tarfile

import pytest

import opmap
from opmap.errors import BuildError
from opmap.reports.model import Build
from opmap.running.job import Job
from tests.compile.support import GESTURE, PRINT, python_without_opmap
from tests.tracking.models import save_classifier
from tests.tracking.support import by_id, np, relax, tvm

pytestmark = pytest.mark.tvm

SHAPES = ("--input-shapes", "image:[2,4,8,8]")

SCRIPT = """
import os, onnx, tvm
from tvm.relax.backend.cuda.cublas import partition_for_cublas
from tvm.relax.frontend.onnx import from_onnx

module = from_onnx(onnx.load("net.onnx"), {"image": [2, 4, 8, 8]})
with tvm.transform.PassContext(opt_level=3), tvm.target.Target("nvidia/nvidia-a100"):
    partitioned = partition_for_cublas(module)
    partitioned = tvm.relax.transform.LegalizeOps()(partitioned)
tvm.compile(module, tvm.target.Target("qcom/hexagon-v68", host="llvm"))
print("built", flush=True)
os._exit(7)
"""


@pytest.fixture
def model(tmp_path):
    return save_classifier(tmp_path / "net.onnx")


@pytest.fixture
def job(tmp_path, model):
    def make(target, *options, source=model, artifact="net.so"):
        made = Job(
            model=str(source),
            model_name=source.name,
            target=target,
            host_target=None,
            options=options,
            wants_report=True,
            artifact_name=artifact,
            artifact_named=True,
            workspace=str(tmp_path),
        )
        made.make_folders()
        return made

    return make


def build(job):
    from opmap.compilers.relax import driver

    driver.build(job)
    return opmap.load(job.report)


def by_layer(report):
    return {(operator.name, operator.op.rpartition(".")[2]): operator for operator in report.operators}


def test_a_library_for_llvm_gives_the_numbers_of_onnx(cli, model, tmp_path):
    from onnx.reference import ReferenceEvaluator

    done = cli("compile", "net.onnx", "--target", "llvm", PRINT, "--", *SHAPES)
    assert "host (llvm)" in done.stdout.splitlines()[0]
    image = np.random.default_rng(1).normal(size=(2, 4, 8, 8)).astype("float32")
    machine = relax.VirtualMachine(tvm.runtime.load_module(str(tmp_path / "net.so")), tvm.cpu())
    (expected,) = ReferenceEvaluator(str(model)).run(None, {"image": image})
    assert np.ptp(expected) > 0.01
    np.testing.assert_allclose(machine["main"](tvm.runtime.tensor(image)).numpy(), expected, rtol=1e-4)


def test_without_a_code_generator_there_is_still_a_listing_and_a_module(cli, model, tmp_path):
    done = cli(
        "compile", model, "--target", "cutlass,cublas,cuda", PRINT, "--report", "r.json", "--", *SHAPES, status=1
    )
    assert "this TVM has no code generator for cutlass" in done.stderr
    assert "cutlass.matmul_transposed_bias" in done.stdout
    assert sorted(path.name for path in tmp_path.iterdir()) == ["net.onnx", "net.partitioned.py", "r.json"]
    assert '"Codegen": "cutlass"' in (tmp_path / "net.partitioned.py").read_text()
    layers = by_layer(opmap.load(tmp_path / "r.json"))
    assert layers["norm", "batch_norm"].status == "host"
    assert "data_layout = NCHW" in layers["conv", "conv2d"].reason.text
    assert [part.split()[0] for part in layers["head", "matmul"].reason.text.split("; ")] == [
        "cutlass.matmul",
        "cublas.matmul",
    ]


def test_back_ends_choose_in_the_order_given(job):
    with pytest.raises(BuildError, match="cublas or cudnn"):
        build(made := job("cudnn,cublas,cutlass", *SHAPES))
    options = {"opt-level": "3", "input-shapes": SHAPES[1]}
    assert opmap.load(made.report).build == Build("net", f"TVM {tvm.__version__}", "cudnn,cublas,cutlass", options)
    layers = by_layer(opmap.load(made.report))
    assert [layers[key].placements[0].target for key in (("conv", "conv2d"), ("dense", "matmul"))] == [
        "cudnn",
        "cublas",
    ]


@pytest.mark.parametrize("target", ["tensorrt", "nnapi", "openclml", "example_npu", "coreml"])
def test_every_pattern_table_gives_a_whole_report(job, target):
    with pytest.raises(BuildError, match="No library was built"):
        build(made := job(target, *SHAPES))
    assert "@I.ir_module" in made.beside(".partitioned.py").read_text()
    report = opmap.load(made.report)
    assert {report.target_of(operator) for operator in report.operators} - {"host", "removed"} == {target}


def test_a_hexagon_host_gives_code_for_the_dsp(job):
    report = build(made := job("hexagon", "--target-host", "hexagon", *SHAPES, artifact="net.tar"))
    assert (report.host, report.launcher) == ("hexagon", "hexagon")
    with tarfile.open(made.artifact) as archive:
        machines = {archive.extractfile(member).read()[18] for member in archive if member.name.endswith(".o")}
    assert machines == {164}  # ELF's number for Hexagon


def test_tflite_is_imported_with_its_layer_names(job):
    report = build(job("llvm", source=GESTURE))
    assert all(operator.name and operator.status != "unknown" for operator in report.operators)


@pytest.mark.parametrize(
    ("target", "options", "message"),
    [
        ("llvm,cublas", (), "'llvm' is no back end"),
        ("cublas,cudda", (), "TVM does not accept 'cudda'"),
        ('{"kind": ', (), "TVM does not accept"),
        ("llvm", ("--fast",), "unrecognized arguments: --fast"),
        ("llvm", ("--input-shapes", "image=1x2"), "expected names with shapes"),
        ("llvm", ("--input-shapes", "picture:[1]"), "no input picture; it has image"),
    ],
)
def test_bad_usage_is_explained(job, target, options, message):
    with pytest.raises(opmap.OpmapError, match=message) as raised:
        build(job(target, *options))
    assert not isinstance(raised.value, BuildError)


def test_an_operator_that_tvm_lacks_is_named(job, model):
    model.write_bytes(model.read_bytes().replace(b"Relu", b"Celu"))
    with pytest.raises(BuildError, match=r"net\.onnx: TVM cannot import it: .*Celu"):
        build(job("llvm"))


def test_run_follows_each_build_of_a_script_in_a_python_without_opmap(cli, model, tmp_path):
    (tmp_path / "build.py").write_text(SCRIPT)
    python = python_without_opmap(tmp_path / "env")
    done = cli("run", PRINT, "--report", "r.json", "--partitioning", 1, "--", python, "build.py", status=7)
    assert done.stdout.startswith("built\n")
    assert "warning" not in done.stderr
    report = opmap.load(tmp_path / "r.json")
    assert report.host == "cuda"
    assert [report.target_of(each) for each in report.operators if each.op == "relax.matmul"] == ["cublas", "host"]
    assert by_id(report)["lv"].trail[0].became == ("PrimFunc conv2d",)
