"""What `opmap run` does for any command."""

import ast
import os
import signal
import subprocess
import sys

import pytest

from opmap.compilers.protocols import hook_file
from opmap.running.watching import WATCHERS
from tests.compile.support import EARLIER, PRINT, stop_when
from tests.support import ROOT


def test_streams_and_status_pass_through(cli, tmp_path):
    script = "import sys; print(input(), sys.argv[1:]); print('oh', file=sys.stderr); sys.exit(5)"
    done = cli("run", PRINT, "--report", "r.json", "--", sys.executable, "-c", script, "--report", input="hi", status=5)
    assert done.stdout == "hi ['--report']\n"
    assert done.stderr.startswith("oh\n")
    assert "never partitioned a model, so there is no report" in done.stderr
    assert not list(tmp_path.iterdir())


def test_a_report_that_was_not_renewed_fails_and_is_set_aside(cli, tmp_path):
    (tmp_path / "r.json").write_text(EARLIER)
    assert "r.json: there is no report to save" in cli("run", "--report", "r.json", "--", "true", status=2).stderr
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"r.json.stale": EARLIER}


def test_a_python_that_ignores_the_hook_is_explained(cli):
    assert "PYTHONPATH" in cli("run", PRINT, "--", sys.executable, "-I", "-c", "pass").stderr


def test_a_killed_command_has_a_shells_status(cli):
    assert "killed by signal 9" in cli("run", PRINT, "--", "sh", "-c", "kill -9 $$", status=137).stderr


def test_a_missing_command_is_bad_usage(cli):
    assert "./absent: cannot be run" in cli("run", PRINT, "--", "./absent", status=2).stderr


def test_the_report_cannot_replace_a_file_that_the_command_names(cli, tmp_path):
    (tmp_path / "build.py").write_text("pass")
    assert "is also an input" in cli("run", "--report", "build.py", "--", sys.executable, "build.py", status=2).stderr


def test_the_users_sitecustomize_and_path_are_as_without_opmap(cli, tmp_path):
    (tmp_path / "sitecustomize.py").write_text("print('mine'); ANSWER = 42")
    command = [sys.executable, "-c", "import sitecustomize, sys; print(sitecustomize.ANSWER, sys.path)"]
    environment = {**os.environ, "PYTHONPATH": str(tmp_path)}
    plain = subprocess.check_output(command, env=environment, text=True)
    assert cli("run", PRINT, "--", *command, env=environment).stdout == "mine\n" + plain  # once for opmap's own Python


def test_a_hook_that_does_not_fit_the_compiler_is_only_a_warning(cli, tmp_path):
    (tmp_path / "tvm").mkdir()
    (tmp_path / "tvm/__init__.py").touch()
    (tmp_path / "tvm/relay.py").write_text("STRANGE = 'fork'")
    done = cli("run", PRINT, "--", sys.executable, "-c", "from tvm import relay; print(relay.STRANGE)")
    assert done.stdout == "fork\n"
    assert "could not follow tvm.relay: AttributeError" in done.stderr


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_stops_the_command_and_leaves_nothing(tmp_path, number):
    script = "import time\ntry: open('ready', 'w'); time.sleep(600)\nexcept KeyboardInterrupt: open('tidied', 'w')"
    command, status = ["run", PRINT, "--", sys.executable, "-c", script], 0 if number == signal.SIGINT else None
    stop_when((tmp_path / "ready").exists, command, tmp_path, number, status=status)
    assert (tmp_path / "tidied").exists() == (number == signal.SIGINT)


def test_profile_is_a_request_to_the_hooks(cli):
    command = ["--", "sh", "-c", "echo $OPMAP_PROFILE"]
    assert [cli("run", *flags, *command).stdout for flags in (["--profile"], [])] == ["1\n", "\n"]


@pytest.mark.parametrize("module", WATCHERS)
def test_a_hook_imports_nothing_of_opmaps(module):
    """It is loaded as in the user's Python, here one that sees only the standard library."""
    path = hook_file(WATCHERS[module])
    script = f"""
import pathlib, runpy, sys
load = runpy.run_path({str(ROOT / "opmap/capture/startup/sitecustomize.py")!r})["load"]
print(load(pathlib.Path({str(path)!r})).install.__name__)
assert "opmap" not in sys.modules
"""
    assert subprocess.check_output([sys.executable, "-ISc", script], text=True) == "install\n"


@pytest.mark.parametrize(
    "path",
    [*sorted(ROOT.glob("opmap/capture/**/*.py")), ROOT / "opmap/compilers/relay/hook.py"],
    ids=lambda path: path.stem,
)
def test_what_relay_users_load_is_written_for_python_3_6(path):
    text = path.read_text()
    ast.parse(text, feature_version=(3, 6))
    assert "__future__" not in text


@pytest.mark.parametrize("pattern", ["litert/hook.py", "litert/weights.py", "onnxruntime/hook.py", "*/observing/*.py"])
def test_what_a_runtimes_users_load_is_written_for_python_3_7(pattern):
    paths = list((ROOT / "opmap/compilers").glob(pattern))
    assert paths and all(ast.parse(path.read_text(), feature_version=(3, 7)) for path in paths)
