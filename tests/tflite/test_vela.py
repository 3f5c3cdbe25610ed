"""Networks with many regions, compiled by the real Vela. Its debug database and its tables are the truth."""

import csv
import os
import sys
from importlib.metadata import version
from multiprocessing import get_context
from typing import NamedTuple

import pytest

import opmap
from opmap.compilers.vela.operators import KNOWN, tflite_name
from tests.tflite.detector import detector
from tests.tflite.models import Model
from tests.tflite.random_models import SHAPE, random_model
from tests.truth import places, reasons

pytestmark = pytest.mark.vela

U55, U85 = "ethos-u55-128", "ethos-u85-256"


class Build(NamedTuple):
    files: tuple
    database: object
    summary: object
    layers: object
    log: object


def compiled(folder, model, target, *options):
    """Vela runs in a fork, which saves importing it each time."""
    from ethosu.vela import vela

    def run():
        os.chdir(folder)
        os.dup2(os.open("log", os.O_WRONLY | os.O_CREAT), 1)
        with open(1, "w") as sys.stdout:
            vela.main(
                ["m.tflite", "--accelerator-config", target, "--enable-debug-db", "--verbose-performance", *options]
            )

    folder.mkdir(exist_ok=True)
    (folder / "m.tflite").write_bytes(model)
    (process := get_context("fork").Process(target=run)).start()
    process.join()
    if process.exitcode:
        raise ChildProcessError(f"Vela failed; see {folder / 'log'}")
    results = [next(folder.glob(f"output/m_{name}")) for name in ("vela.tflite", "debug.xml", "summary*", "per-layer*")]
    return Build((folder / "m.tflite", results[0]), *results[1:], folder / "log")


def judge(build):
    """Of the operators that the database places: how many the two files alone place alike, and those that differ."""
    alone, tracked = opmap.report(*build.files), opmap.report(*build.files, logs=[build.database])
    assert "mismatch" not in {finding.code for report in (alone, tracked) for finding in report.findings}
    pairs = [pair for pair in zip(alone.operators, tracked.operators, strict=True) if pair[1].evidence == "tracked"]
    pairs = [(ours, theirs) for ours, theirs in pairs if theirs.placements]
    differing = [(ours, theirs) for ours, theirs in pairs if places(ours) != places(theirs)]
    wrong = [ours.id for ours, theirs in differing if (places(ours), theirs.status) != ({"ethos-u"}, "offloaded")]
    return len(pairs), len(differing), wrong


@pytest.mark.parametrize("target", [U55, U85])
@pytest.mark.parametrize(
    "network",
    [
        {"seed": 1, "blocks": 60},
        {"seed": 3, "blocks": 60, "naming": "empty"},
        {"seed": 4, "blocks": 60, "naming": "repeated"},
        {"seed": 102, "blocks": 40, "scattered": True},
    ],
    ids=str,
)
def test_the_two_files_alone_give_every_target_and_no_wrong_region(tmp_path, target, network):
    judged, differing, wrong = judge(compiled(tmp_path, random_model(**network), target))
    assert wrong == []
    assert differing < (0.15 if version("ethos-u-vela") >= "5" else 0.4) * judged


def test_a_detector_with_transposes_on_the_host_keeps_its_islands(tmp_path):
    if version("ethos-u-vela") < "5":
        build = compiled(tmp_path, detector(size=16), U55)
    else:
        build = compiled(tmp_path, detector(size=16), U85, "--ignore-ops", "TRANSPOSE", "--cop-format", "COP2")
    judged, differing, wrong = judge(build)
    assert (wrong, differing < 0.02 * judged) == ([], True)
    assert opmap.report(*build.files).build.target in (U55, U85)


def test_reasons_do_not_depend_on_names(tmp_path):
    found = []
    for naming in ("unique", "empty"):
        build = compiled(tmp_path / naming, random_model(5, 40, naming), U55)
        report = opmap.report(*build.files, logs=[build.log])
        found.append({name: text.split()[:4] for name, text in reasons(report).items()})
        assert set(found[-1]) == {op.id for op in report.operators if op.status == "host"}
    assert found[0] == found[1]


def test_an_operator_that_the_u85_chains_to_the_next_moves_to_its_region(tmp_path):
    """ABS is scheduled before the host's operator, but runs as one with the ADD that waits for that."""
    model = Model()
    x, host, absolute, y = (model.tensor(name, SHAPE, scale=0.05) for name in ("x", "host", "abs", "y"))
    first = model.add("TANH", [x], [model.tensor("first", SHAPE, scale=0.05)])
    model.add("L2_NORMALIZATION", [first], [host], (12, {}))
    model.inputs, model.outputs = [x], [model.add("ADD", [model.add("ABS", [x], [absolute]), host], [y], (11, {}))]
    assert judge(compiled(tmp_path, model.bytes(), U85)) == (4, 0, [])


def test_a_resize_that_vanishes_between_host_operators_is_no_mismatch(tmp_path):
    model = Model()
    x, first, resized, y = (model.tensor(name, SHAPE, scale=0.05) for name in ("x", "first", "resized", "y"))
    model.add("L2_NORMALIZATION", [x], [first], (12, {}))
    model.add("RESIZE_BILINEAR", [first, model.integers(SHAPE[1:3])], [resized], (15, {}))
    model.inputs, model.outputs = [x], [model.add("L2_NORMALIZATION", [resized], [y], (12, {}))]
    assert judge(compiled(tmp_path, model.bytes(), U55))[2] == []


def classifier(*ops):
    """Two ARG_MAX after some operators: one over the channels, and one that Vela refuses."""
    model = Model()
    x = model.input("x", SHAPE, scale=0.05)
    for op in ops:
        x = model.add(op, [x], [model.tensor(op.lower(), SHAPE, scale=0.05)])
    for name, axis, shape in (("classes", 3, (1, 4, 4)), ("rows", 1, (1, 4, 8))):
        result = model.tensor(name, shape, "int32")
        model.outputs.append(model.add("ARG_MAX", [x, model.integers([axis], ())], [result], (40, {0: ("b", 2)})))
    return model.bytes()


@pytest.fixture(scope="module")
def classifying(tmp_path_factory):
    return compiled(tmp_path_factory.mktemp("classifier"), classifier("ABS", "HARD_SWISH"), U55)


def test_arg_max_has_its_cycles_and_its_reason_and_the_totals_are_velas(classifying):
    (own,) = csv.DictReader(classifying.summary.read_text().splitlines())
    for logs in (classifying[1:], [classifying.layers, classifying.summary], [classifying.log, classifying.summary]):
        report = opmap.report(*classifying.files, logs=logs)
        assert sum(op.cycles or 0 for op in report.operators) == report.estimate.cycles == float(own["cycles_total"])
        assert report.operators[2].cycles > report.estimate.cycles / 2
        assert report.estimate.microseconds == pytest.approx(1e6 * float(own["inference_time"]))
        assert report.memory == {
            "sram": 1024 * float(own["sram_memory_used"]),
            "flash": 1024 * float(own["off_chip_flash_memory_used"]),
        }
    assert list(reasons(report)) == ["3"]


def test_an_operator_that_the_database_lacks_is_a_mismatch(classifying):
    report = opmap.report(classifier("ABS", "TANH", "HARD_SWISH"), classifying.files[1], logs=[classifying.database])
    assert (report.findings[0].code, report.findings[0].operators) == ("mismatch", ("1",))
    assert [op.status for op in report.operators] == ["offloaded", "unknown", "offloaded", "offloaded", "host"]


def test_we_know_every_operator_that_the_python_core_offloads_and_its_names():
    from ethosu.vela.tflite_mapping import BuiltinOperator, builtin_operator_map
    from ethosu.vela.tflite_supported_operators import TFLiteSupportedOperators

    names = {code: name.replace("ARGMAX", "ARG_MAX") for name, code in vars(BuiltinOperator).items()}
    for code, (op, *_) in builtin_operator_map.items():
        assert names[code] in KNOWN or op not in TFLiteSupportedOperators.supported_operators
        assert tflite_name(op.name) == (names[code] if names[code] in KNOWN else None)


def test_the_layers_of_an_lstm_on_the_u85_add_up_to_the_summary(corpus, tmp_path):
    build = compiled(tmp_path, (corpus / "vela/lstm-mnist/source.tflite").read_bytes(), U85)
    whole = opmap.report(*build.files, logs=[build.summary, build.layers])
    assert whole.warnings == []
    assert opmap.report(*build.files, logs=[build.layers]).estimate.cycles == whole.estimate.cycles
