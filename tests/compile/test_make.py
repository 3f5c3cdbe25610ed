"""A firmware repository, built by the real make and Vela."""

import os
import shutil
import sys

import pytest

from tests.compile.support import GESTURE, PRINT, saved

pytestmark = [pytest.mark.vela, pytest.mark.skipif(not shutil.which("make"), reason="needs make on PATH")]

VELA = f"{sys.executable} -m ethosu.vela"
MAKEFILE = f"""
all: left/model_vela.tflite right/model_vela.tflite
%_vela.tflite: %.tflite
\t@{VELA} $< --accelerator-config $(NPU) --output-dir $(dir $<) > $@.log
"""


def test_each_model_has_a_report_that_gates_follow_through_partial_builds(cli, tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    for side in ("left", "right"):
        (tmp_path / side).mkdir()
        shutil.copy(GESTURE, tmp_path / side / "model.tflite")
    make = ["--report", "new/", PRINT, "--", "make", "-s", "-j4"]
    lines = cli("run", *make, "NPU=ethos-u55-256").stdout.splitlines()
    assert [line for line in lines if line.startswith("model")] == ["model.left", "model.right"]
    shutil.copytree(tmp_path / "new", tmp_path / "old")
    assert "nothing was compiled" in cli("run", *make).stderr

    os.utime(tmp_path / "right/model_vela.tflite", (0, 0))
    assert "kept from before: model.left" in cli("run", *make, "NPU=ethos-u55-32").stderr
    cli("diff", "old", "new", "--fail-on", "regression")
    assert "model.right: target" in cli("diff", "old", "new", "--fail-on", "change", status=1).stderr
    done = cli("diff", "old", "new", "--max-slowdown", 50, status=1)
    assert done.stdout.startswith("2 models: 1 changed, 1 with regressions")
    assert "differs: target: ethos-u55-256 -> ethos-u55-32" in done.stdout
    cycles = saved(tmp_path / "new/model.left.json")["estimate"]["cycles"]
    failed = cli("check", "new", "--max-cycles", cycles, "--max-memory", "sram=1MiB", status=1).stdout
    assert [line.split(":")[0] for line in failed.splitlines() if "FAILED" in line] == ["FAILED model.right"]


@pytest.mark.litert
def test_a_load_to_check_the_model_does_not_displace_the_compilers_report(cli, tmp_path):
    script = f"from ai_edge_litert.interpreter import Interpreter; Interpreter('{GESTURE}').allocate_tensors()"
    load = f'{sys.executable} -c "{script}"'
    both = ["--", "sh", "-c", f"{load} && {VELA} {GESTURE} --accelerator-config ethos-u55-128 && {load}"]
    cli("run", "--report", "gesture.json", "--partitioning", 1, *both)
    assert saved(tmp_path / "gesture.json")["build"]["compiler"].startswith("Vela")
    assert "gesture.json is kept" in cli("run", "--report", ".", "--", "sh", "-c", load).stderr
    assert saved(tmp_path / "gesture.json")["build"]["compiler"].startswith("Vela")
