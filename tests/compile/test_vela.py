"""`opmap compile` and `opmap run` with the real Vela, 4 or 5."""

import csv
import shutil
import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from tests.compile.support import EARLIER, GESTURE, PRINT, python_without_opmap, saved, stop_when, targets
from tests.support import EXAMPLES

pytestmark = pytest.mark.vela

U55 = ("--target", "ethos-u55-128")
VELA = (sys.executable, "-m", "ethosu.vela")


def plain_vela(folder, model, target, *options):
    folder.mkdir(exist_ok=True)
    command = [*VELA, model, "--accelerator-config", target, *options]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def on_host(report):
    return [name for name, target in targets(report).items() if target != "ethos-u"]


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u65-256", "ethos-u85-256"])
def test_compile_gives_velas_artifact_reasons_and_tracking(cli, tmp_path, target):
    done = cli("compile", GESTURE, "--target", target, PRINT, "--report", "r.json", "--", "--optimise", "Size")
    assert sorted(contents(tmp_path)) == ["gesture_vela.tflite", "r.json"]
    plain = plain_vela(tmp_path, GESTURE, target, "--optimise", "Size")
    assert (tmp_path / "gesture_vela.tflite").read_bytes() == (tmp_path / "output/gesture_vela.tflite").read_bytes()
    assert done.stdout == cli("report", "r.json").stdout
    assert "Vela assumed the system configuration" in done.stderr
    report = saved(tmp_path / "r.json")
    host = on_host(report)
    assert host == list("4568") or (host == list("456") and "u85" in target)  # later releases give it the pool
    explained = [op["id"] for op in report["operators"] if op["reason"] and op["reason"]["kind"] == "compiler"]
    assert explained == (host if "elu/elu" in plain.stdout else [])  # early releases give none for an Ethos-U85
    assert report["operators"][0]["evidence"] == "tracked"
    assert report["operators"][0]["cycles"] > 0
    assert report["notes"] == report["warnings"] == []
    assert [report["build"][key] for key in ("model", "compiler", "target")] == [
        "gesture",
        f"Vela {version('ethos-u-vela')}",
        target,
    ]
    assert sorted(report["build"]["options"]) == ["memory-mode", "optimise", "system-config"]
    assert "opmap-" not in (tmp_path / "r.json").read_text()


@pytest.mark.parametrize("name", ["kws_ref_model", "pretrainedResnet_quant", "str_ww_ref_model", "vww_96_int8"])
def test_the_corpus_models_compile(cli, tmp_path, corpus, name):
    model = corpus / "models" / f"{name}.tflite"
    cli("compile", model, *U55, "-o", "out.tflite", "--report", "r.json")
    plain_vela(tmp_path, model, U55[1])
    assert (tmp_path / "out.tflite").read_bytes() == (tmp_path / f"output/{name}_vela.tflite").read_bytes()
    assert set(targets(saved(tmp_path / "r.json")).values()) - {"removed"} == {"ethos-u"}
    report = saved(tmp_path / "r.json")
    (own,) = csv.DictReader(next(tmp_path.glob("output/*_summary_*")).read_text().splitlines())
    assert report["estimate"]["cycles"] == round(float(own["cycles_total"]))  # Vela 4 counts half cycles
    cycles = [op.get("cycles") or 0 for op in report["operators"]]
    assert sum(cycles) == pytest.approx(report["estimate"]["cycles"], abs=len(cycles) / 2)
    assert report["memory"]["sram"] == 1024 * float(own["sram_memory_used"])


def test_output_dir_gets_what_vela_writes_and_there_is_no_listing_unasked(cli, tmp_path):
    done = cli("compile", GESTURE, *U55, "--", "--output-dir", "mine")
    assert done.stdout == ""
    assert "NPU operators" in done.stderr
    plain_vela(tmp_path, GESTURE, U55[1])
    assert sorted(path.name for path in tmp_path.iterdir()) == ["mine", "output"]
    assert contents(tmp_path / "mine") == contents(tmp_path / "output")


def test_what_the_user_asks_of_vela_is_delivered(cli, tmp_path):
    done = cli("compile", GESTURE, *U55, PRINT, "--", "--enable-debug-db", "--verbose-config")
    assert "System Configuration" in done.stderr
    assert "<table" in (tmp_path / "gesture_debug.xml").read_text()


def test_a_warning_that_is_no_reason_is_shown_beside_the_listing(cli):
    options = ("--debug-force-legacy-core",) if version("ethos-u-vela") >= "5" else ()
    done = cli("compile", GESTURE, *U55, PRINT, "--", "--arena-cache-size", "1000", *options)
    assert "warning: Vela: SRAM target for arena memory area exceeded" in done.stderr
    assert "Placing on CPU" not in done.stderr
    assert "cycles" in done.stdout


def test_velas_failure_is_shown_and_loses_nothing(cli, tmp_path):
    earlier = {"gesture_vela.tflite": b"earlier", "r.json": EARLIER.encode()}
    for name, data in earlier.items():
        (tmp_path / name).write_bytes(data)
    done = cli("compile", GESTURE, *U55, "--report", "r.json", "--", "--config", "./absent.ini", status=1)
    assert "absent.ini" in done.stderr
    assert "`opmap probe`" in done.stderr
    assert "unrecognized arguments: --fast" in cli("compile", GESTURE, *U55, "--", "--fast", status=2).stderr
    assert contents(tmp_path) == earlier


@pytest.mark.parametrize(
    ("options", "message"),
    [(["--accelerator-config", "ethos-u65-256"], "contradicts --target"), (["--output-format=raw"], "TFLite output")],
)
def test_options_that_cannot_be_honoured_are_refused(cli, options, message):
    assert message in cli("compile", GESTURE, *U55, PRINT, "--", *options, status=2).stderr


def test_a_truncated_or_compiled_model_is_refused(cli, tmp_path):
    (tmp_path / "cut.tflite").write_bytes(GESTURE.read_bytes()[:5000])
    assert "error: cut.tflite: " in cli("compile", "cut.tflite", *U55, status=2).stderr
    cli("compile", GESTURE, *U55)
    assert "already compiled" in cli("compile", "gesture_vela.tflite", *U55, status=2).stderr


def test_ctrl_c_stops_vela_and_leaves_nothing(tmp_path, corpus):
    arguments = ["compile", corpus / "models/vww_96_int8.tflite", *U55, "--report", "r.json"]
    stop_when(lambda: any(tmp_path.glob("tmp/*/scratch/builds/*.json")), arguments, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == ["tmp"]


@pytest.mark.parametrize("target", ["ethos-u55-128", "ethos-u85-256"])
def test_run_changes_nothing_of_vela_and_needs_no_opmap_beside_it(cli, tmp_path, target):
    python = python_without_opmap(tmp_path / "other")
    done = cli("run", PRINT, "--report", "run.json", "--", python, *VELA[1:], GESTURE, "--accelerator-config", target)
    plain = plain_vela(tmp_path / "plain", GESTURE, target)
    assert contents(tmp_path / "output") == contents(tmp_path / "plain/output")
    listing = cli("compile", GESTURE, "--target", target, PRINT, "--report", "compile.json").stdout
    # The first line is a warning that holds the path of the installation.
    assert done.stdout.partition("\n")[2] == plain.stdout.partition("\n")[2] + listing
    assert done.stderr == plain.stderr
    assert (tmp_path / "run.json").read_bytes() == (tmp_path / "compile.json").read_bytes()


def test_a_script_that_calls_vela_several_times_gets_a_listing_for_each(cli, tmp_path, corpus):
    script = "import sys; from ethosu.vela.vela import main\nfor model in sys.argv[1:]: main([model])"
    command = ("--", sys.executable, "-c", script, corpus / "models/kws_ref_model.tflite", GESTURE)
    done = cli("run", PRINT, "--report", "last.json", *command)
    assert "Partitioning 1 of 2\n13 operators" in done.stdout
    assert "Partitioning 2 of 2\n12 operators" in done.stdout
    assert "saved the last of 2" in done.stderr
    cli("compile", GESTURE, "--target", "ethos-u55-256", "--report", "alone.json")
    assert saved(tmp_path / "last.json") == saved(tmp_path / "alone.json")
    assert "Partitioning" not in cli("run", PRINT, "--partitioning", "1", "--report", "first.json", *command).stdout
    assert len(saved(tmp_path / "first.json")["operators"]) == 13


def test_the_script_makes_the_example(cli, tmp_path):
    subprocess.run([sys.executable, EXAMPLES / "make_gesture.py", tmp_path / "made.tflite"], check=True)
    # Releases of flatbuffers lay one model out differently, so compare what it compiles to.
    for model in ("made.tflite", GESTURE):
        cli("compile", model, *U55)
    assert (tmp_path / "made_vela.tflite").read_bytes() == (tmp_path / "gesture_vela.tflite").read_bytes()


def test_calls_from_several_threads_each_get_their_own_report(cli, tmp_path, corpus):
    script = """import sys; from concurrent.futures import ThreadPoolExecutor; from ethosu.vela.vela import main
sys.setswitchinterval(1e-5)
list(ThreadPoolExecutor(4).map(lambda model: main([model]), sys.argv[1:]))"""
    models = [shutil.copy(GESTURE, tmp_path / f"{name}.tflite") for name in "abc"]
    models.append(corpus / "models/kws_ref_model.tflite")
    done = cli("run", "--report", "reports/", "--", sys.executable, "-c", script, *models, timeout=300)
    assert done.stdout.count("Network summary for") == 4
    reports = {path.stem: saved(path) for path in (tmp_path / "reports").iterdir()}
    assert sorted(reports) == ["a", "b", "c", "kws_ref_model"]
    assert reports["a"]["operators"] == reports["b"]["operators"] == reports["c"]["operators"]
    assert not any(report["warnings"] or report["notes"] for report in reports.values())


def test_errors_after_which_vela_goes_on_are_shown(cli, tmp_path):
    model = Path(__file__).parents[1] / "tflite/files/vela-prints-errors.tflite"
    done = cli("compile", model, "--target", "ethos-u55-64", "--report", "r.json")
    errors = [line for line in plain_vela(tmp_path, model, "ethos-u55-64").stdout.splitlines() if "Error:" in line]
    assert errors or version("ethos-u-vela") < "5.2"
    assert all(error in done.stderr for error in errors)
    assert len(saved(tmp_path / "r.json")["notes"]) == len(errors)


def test_an_ignored_operator_has_that_as_its_reason(cli, tmp_path):
    arguments = ("compile", GESTURE, *U55, PRINT, "--", "--ignore-ops", "ADD")
    if version("ethos-u-vela") < "5":
        assert "unrecognized arguments" in cli(*arguments, status=2).stderr
    else:
        assert "compiler: left on the CPU by --ignore-ops ADD" in cli(*arguments).stdout
