"""No report in a folder outlives its model, and no model is left out in silence."""

import os
import shutil
import sys

import pytest

from tests.compile.support import GESTURE, saved

needs_make = pytest.mark.skipif(not shutil.which("make"), reason="needs make on PATH")
MAKEFILE = f"""
all: $(patsubst models/%.tflite,out/%_vela.tflite,$(wildcard models/*.tflite))
out/%_vela.tflite: models/%.tflite
\t@$(ESCAPE_$*) {sys.executable} -m ethosu.vela $< --accelerator-config ethos-u55-128 --output-dir out > /dev/null
"""
LOAD = "from ai_edge_litert.interpreter import Interpreter\nload = lambda path: Interpreter(path).allocate_tensors()\n"


def reports(folder):
    return sorted(path.name for path in folder.glob("[!.]*"))


@needs_make
@pytest.mark.vela
def test_a_changed_model_whose_build_escapes_the_hook_fails_every_gate(cli, tmp_path):
    (tmp_path / "Makefile").write_text(MAKEFILE)
    (tmp_path / "models").mkdir()
    for name in "ab":
        shutil.copy(GESTURE, tmp_path / f"models/{name}.tflite")
    make = ["run", "--report", "new/", "--", "make", "-s"]
    cli(*make)
    shutil.copytree(tmp_path / "new", tmp_path / "old")
    cli(*make)
    cli("diff", "old", "new", "--fail-on", "change")

    (tmp_path / "models/b.tflite").write_bytes(GESTURE.read_bytes() + bytes(16))
    assert "models/b.tflite has changed" in cli(*make, "ESCAPE_b=PYTHONPATH=.", status=2).stderr
    assert "no up-to-date report on b" in cli(*make, status=2).stderr  # though make now has nothing to do
    for gate in (["diff", "old", "new", "--fail-on", "regression"], ["check", "new", "--max-regions", 9]):
        assert "b.json.stale" in cli(*gate, status=2).stderr

    os.utime(tmp_path / "out/b_vela.tflite", (0, 0))
    cli(*make)
    assert reports(tmp_path / "new") == ["a.json", "b.json"]
    cli("diff", "old", "new", "--fail-on", "change")

    (tmp_path / "models/b.tflite").unlink()
    assert "models/b.tflite is gone" in cli(*make).stderr
    assert reports(tmp_path / "new") == ["a.json", "b.json.old"]
    cli("diff", "old", "new", "--fail-on", "regression", status=1)


def test_a_folder_that_stays_empty_fails(cli):
    assert "reports: has no report" in cli("run", "--report", "reports/", "--", "true", status=2).stderr


@pytest.mark.litert
def test_a_second_model_of_one_name_leaves_the_first_report_alone(cli, tmp_path):
    for side in "ab":
        (tmp_path / side).mkdir()
        shutil.copy(GESTURE, tmp_path / side / "model.tflite")
    for sides in ("a", "b", "ba"):
        script = LOAD + "\n".join(f"load('{side}/model.tflite')" for side in sides)
        cli("run", "--report", "r/", "--", sys.executable, "-c", script)
        assert reports(tmp_path / "r") == (["model.json"] if sides == "a" else ["model.b.json", "model.json"])


@pytest.mark.litert
def test_two_models_through_one_file_name_have_a_report_each(cli, tmp_path, corpus):
    copies = (GESTURE, corpus / "models/kws_ref_model.tflite")
    script = LOAD + "import shutil\n" + "\n".join(f"load(shutil.copy({str(each)!r}, 'm.tflite'))" for each in copies)
    for _ in range(2):
        cli("run", "--report", "r/", "--", sys.executable, "-c", script)
        assert reports(tmp_path / "r") == ["m.2.json", "m.json"]
        assert [len(saved(tmp_path / "r" / name)["operators"]) for name in ("m.json", "m.2.json")] == [12, 13]


@pytest.mark.litert
def test_a_model_that_was_never_a_file_is_out_of_date_with_the_scripts_input(cli, tmp_path):
    shutil.copy(GESTURE, tmp_path / "weights.bin")
    (tmp_path / "app.py").write_text(
        LOAD + "Interpreter(model_content=open('weights.bin', 'rb').read()).allocate_tensors()"
    )
    cli("run", "--report", "r/", "--", sys.executable, "app.py", "weights.bin")
    (tmp_path / "weights.bin").write_bytes(b"retrained")
    assert "weights.bin has changed" in cli("run", "--report", "r/", "--", "true", status=2).stderr
    shutil.copy(GESTURE, tmp_path / "weights.bin")
    cli("run", "--report", "r/", "--", "true")
    assert reports(tmp_path / "r") == ["weights.json"]


@pytest.mark.litert
def test_a_model_outside_the_project_is_followed_but_not_named(cli, tmp_path, tmp_path_factory):
    model = shutil.copy(GESTURE, tmp_path_factory.mktemp("private") / "m.tflite")
    cli("run", "--report", "r/", "--", sys.executable, "-c", f"{LOAD}load({str(model)!r})")
    assert "private" not in (tmp_path / "r/m.json").read_text()
    model.write_bytes(b"retrained")
    assert "m.tflite has changed" in cli("run", "--report", "r/", "--", "true", status=2).stderr
