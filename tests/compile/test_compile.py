"""What `opmap compile` does for every compiler. Drivers that misbehave on purpose stand in a row of their own."""

import gzip
import os
import signal
import subprocess
import sys

import pytest

import opmap
from opmap import OpmapError, compilers, formats
from opmap.compilers.vela import Vela
from tests.compile.support import EARLIER, GESTURE, PRINT, saved
from tests.support import EXAMPLES

WITH_DRIVER = """
import os, sys
from opmap import OpmapError, cli, compilers, formats
from opmap.errors import BuildError
from opmap.mapping import Mapping

def publish(job):
    graph = formats.read(job.source())
    job.publish(Mapping(graph, graph))

def build(job):
    {body}

class Toy(compilers.Builder):
    title, module, install, suffix, known_targets = "Toy", {module!r}, "pip install toy", ".toy", "toy"
    formats = model_formats = ("tflite",)
    has_target = staticmethod("toy".__eq__)
    build = staticmethod(build)

compilers.COMPILERS += (Toy(),)
if __name__ == "__main__":
    cli.main()
"""


@pytest.fixture
def toy(tmp_path, tmp_path_factory):
    def run(body, *arguments, status=0, model=GESTURE, module="json"):
        script, temporary = tmp_path_factory.mktemp("toy") / "toy.py", tmp_path_factory.mktemp("tmp")
        script.write_text(WITH_DRIVER.format(body=body, module=module))
        done = subprocess.run(
            [sys.executable, script, "compile", model, "--target", "toy", *arguments],
            cwd=tmp_path,
            env={**os.environ, "TMPDIR": str(temporary)},
            capture_output=True,
            text=True,
        )
        assert done.returncode == status, done.stderr
        assert "Traceback" not in done.stderr or "--verbose" in arguments
        assert not list(temporary.iterdir())
        return done

    return run


def test_a_row_and_a_class_add_a_compiler(toy, tmp_path):
    body = "print('chatter'); publish(job); job.artifact.write_text(' '.join(job.options)); job.warn('mind this')"
    done = toy(body, PRINT, "--report", "r.json", "--host-target", "dsp", "--", "--fast", "-o")
    assert (tmp_path / "gesture.toy").read_text() == "--fast -o"
    assert done.stdout.startswith("12 operators")
    assert done.stderr == "opmap: warning: mind this\n"
    assert saved(tmp_path / "r.json")["host"] == "dsp"


def test_without_the_flag_there_is_the_compilers_output_and_no_listing(toy):
    done = toy("print('chatter \\x1b[2J'); publish(job)")
    assert (done.stdout, done.stderr) == ("", "chatter \\x1b[2J\n")


def test_dump_offloads_is_tvmcs_spelling(toy, tmp_path):
    listing = toy("publish(job)", "--dump-offloads", "-").stdout
    assert not toy("publish(job)", "--dump-offloads", "new/offloads.txt").stdout
    assert (tmp_path / "new/offloads.txt").read_text() == listing != ""


@pytest.mark.parametrize(
    ("failure", "status", "message"),
    [
        ("os.write(2, b'out of SRAM'); sys.exit(7)", 7, "out of SRAM\nopmap: error: Toy failed with status 7"),
        ("print(chr(27) + '[0;93mslow' + chr(27) + '[m'); sys.exit(7)", 7, "slow\nopmap: error"),
        ("raise ValueError('no such pass')", 1, "Toy failed: ValueError: no such pass"),
        ("raise BuildError('no code generator')", 1, "error: no code generator"),
        ("raise OpmapError('bad option')", 2, "error: bad option"),
        ("import absent_module", 2, "absent_module; install it with: pip install toy"),
        ("os.kill(os.getpid(), 9)", 128 + signal.SIGKILL, "Toy was killed by signal 9"),
    ],
)
def test_a_failure_keeps_earlier_files_and_still_lists(toy, tmp_path, failure, status, message):
    for name in ("gesture.toy", "r.json"):
        (tmp_path / name).write_text(EARLIER)
    body = f"publish(job); job.artifact.write_text('half'); job.beside('.ir').write_text('module'); {failure}"
    done = toy(body, PRINT, "--report", "r.json", status=status)
    assert message in done.stderr
    assert "r.json is from an earlier build" in done.stderr
    assert done.stdout.startswith("12 operators")
    files = {path.name: path.read_text() for path in tmp_path.iterdir()}
    assert files == {"gesture.toy": EARLIER, "r.json": EARLIER, "gesture.ir": "module"}


def test_a_terminal_shows_progress_and_then_what_was_written(tmp_path):
    body = "import time\n    while not os.path.exists('seen'): time.sleep(0.01)\n    job.artifact.touch()"
    (tmp_path / "toy.py").write_text(WITH_DRIVER.format(body=body, module="json"))
    screen, terminal = os.openpty()
    command = [sys.executable, "toy.py", "compile", GESTURE, "--target", "toy"]
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "500"}
    with subprocess.Popen(command, cwd=tmp_path, stderr=terminal, env=environment) as process:
        os.close(terminal)
        shown = b""
        for expected in (b"for toy with Toy", b"wrote gesture.toy"):
            while expected not in shown:
                shown += os.read(screen, 4096)
            (tmp_path / "seen").touch()
    os.close(screen)
    assert process.returncode == 0


def test_sigterm_just_as_the_child_starts_ends_quietly(tmp_path):
    both = "os.register_at_fork(after_in_parent=stop, after_in_child=stop)\nif __name__"
    script = WITH_DRIVER.format(body="job.artifact.touch()", module="json")
    script = script.replace("if __name__", f"def stop(): os.kill(os.getpid(), 15)\n{both}")
    command = [sys.executable, "-c", script, "compile", GESTURE, "--target", "toy"]
    done = subprocess.run(command, cwd=tmp_path, env={**os.environ, "TMPDIR": "."}, capture_output=True, text=True)
    assert (done.returncode, done.stderr, list(tmp_path.iterdir())) == (128 + signal.SIGTERM, "", [])


def test_several_models_get_an_artifact_and_a_report_each(toy, tmp_path):
    (tmp_path / "b.tflite").write_bytes(GESTURE.read_bytes())
    body = "publish(job); job.artifact.write_text(' '.join(job.options))"
    arguments = ["absent.tflite", "b.tflite", "level=2", PRINT, "-o", "out/", "--report", "out/", "--", "b.tflite"]
    done = toy(body, *arguments, status=2)
    assert "absent.tflite: cannot be read" in done.stderr
    assert [line for line in done.stdout.splitlines() if line in ("gesture", "b")] == ["gesture", "b"]
    assert {path.name for path in (tmp_path / "out").iterdir()} == {"b.json", "b.toy", "gesture.json", "gesture.toy"}
    assert (tmp_path / "out/b.toy").read_text() == "level=2 b.tflite"
    assert saved(tmp_path / "out/b.json")["build"] == {"model": "b", "compiler": "Toy", "target": "toy"}


def test_verbose_shows_where_the_compiler_failed(toy):
    assert "in build" in toy("raise ValueError('no such pass')", "--verbose", status=1).stderr


def test_a_compressed_model_reaches_the_compiler_unpacked(toy, tmp_path):
    (tmp_path / "m.tflite.gz").write_bytes(gzip.compress(GESTURE.read_bytes()))
    toy("job.artifact.write_bytes(open(job.model, 'rb').read())", model="m.tflite.gz")
    assert (tmp_path / "m.toy").read_bytes() == GESTURE.read_bytes()


def test_a_missing_compiler_names_the_install_command(toy):
    assert "install it with: pip install toy" in toy("pass", module="absent.compiler", status=2).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-o", "m.tflite"], "is also an input"),
        (["--report", "m.tflite"], "is also an input"),
        (["-o", "same", "--report", "./same"], "both the compiled model and the report"),
        (["-o", "absent/m.toy"], "does not exist"),
        (["-o", "-"], "name one"),
        ([GESTURE, "-o", "m.toy"], "cannot hold 2 compiled models"),
        ([GESTURE, "--report", "r.json"], "cannot hold 2 reports"),
        (["other/m.tflite"], "2 models are named m"),
    ],
)
def test_a_bad_destination_is_refused_before_the_build(toy, tmp_path, arguments, message):
    (tmp_path / "m.tflite").write_bytes(GESTURE.read_bytes())
    assert message in toy("open('ran', 'w')", *arguments, model="m.tflite", status=2).stderr
    assert [path.name for path in tmp_path.iterdir()] == ["m.tflite"]


@pytest.mark.parametrize("target", ["ethos-u55", "ethos-u55-512", "ethos-u,cmsis-nn,c", "qnn", ""])
def test_an_unknown_target_lists_the_known_ones(target):
    with pytest.raises(OpmapError, match=r"(?s)unknown target.*ethos-u55-\{32,64,128,256\}.*cutlass"):
        compilers.builder_for(formats.FORMATS[0], target)


def test_relay_text_is_sent_to_opmap_run(cli):
    assert "opmap run" in cli("compile", EXAMPLES / "doorbell-v1/source.relay", "--target", "c", status=2).stderr


def test_a_target_or_a_file_that_two_compilers_claim_is_an_error(monkeypatch):
    class Copy(Vela):
        title = "Copy"

    monkeypatch.setattr(compilers, "COMPILERS", (*compilers.COMPILERS, Copy()))
    monkeypatch.setattr(compilers, "_is_installed", lambda module: True)
    with pytest.raises(OpmapError, match="ethos-u55-128: is claimed by Vela and Copy"):
        compilers.builder_for(formats.FORMATS[0], "ethos-u55-128")
    with pytest.raises(OpmapError, match="<log>: is claimed by Vela and Copy"):
        opmap.report(GESTURE, GESTURE, logs=["Network summary for gesture\n"])


@pytest.mark.parametrize("target", ["coreml", "cuda"])
def test_a_target_of_two_compilers_goes_to_the_one_that_is_installed(monkeypatch, target):
    onnx = next(each for each in formats.FORMATS if each.name == "onnx")
    monkeypatch.setattr(compilers, "_is_installed", lambda module: False)
    with pytest.raises(OpmapError, match=f"{target} needs ONNX Runtime"):
        compilers.builder_for(onnx, target)
    for module, title in (("onnxruntime", "ONNX Runtime"), ("tvm", "TVM")):
        monkeypatch.setattr(compilers, "_is_installed", module.__eq__)
        assert compilers.builder_for(onnx, target).title == title
