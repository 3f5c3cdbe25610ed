"""What the tests of `opmap compile` and `opmap run` share."""

import json
import os
import signal
import subprocess
import sys
import time
import venv
from contextlib import suppress
from pathlib import Path
from sysconfig import get_path

from tests.support import EXAMPLES

GESTURE = EXAMPLES / "gesture.tflite"
EARLIER = '{"schema_version": 1, "format": "onnx", "operators": []}'  # a saved report
PRINT = "--print-operators-offloading"


def saved(path):
    return json.loads(path.read_text())


def targets(report):
    """Each operator's id to its first target, or else its status."""
    return {
        operator["id"]: operator["placements"][0]["target"] if operator["placements"] else operator["status"]
        for operator in report["operators"]
    }


def python_without_opmap(folder):
    """A new environment that has the compilers of this one, and neither opmap nor its dependencies."""
    venv.create(folder, symlinks=True)
    packages = Path(get_path("purelib", vars={"base": str(folder)}))
    for entry in Path(get_path("purelib")).iterdir():
        if not any(name in entry.name for name in ("opmap", "msgspec", "networkx", "rich", "typer")):
            (packages / entry.name).symlink_to(entry)
    python = folder / "bin" / "python"
    for module in ("opmap", "msgspec"):
        attempt = subprocess.run([python, "-c", f"import {module}"], cwd=folder, capture_output=True, text=True)
        assert "ModuleNotFoundError" in attempt.stderr
    return python


def stop_when(ready, arguments, folder, number=signal.SIGINT, send=os.kill, status=None):
    """Start opmap with its own folder for temporary files, signal it once `ready()`, and wait for its end."""
    (folder / "tmp").mkdir()
    with subprocess.Popen(
        [sys.executable, "-m", "opmap", *map(str, arguments)],
        cwd=folder,
        env={**os.environ, "TMPDIR": str(folder / "tmp")},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=_hear_signals,
    ) as process:
        while not ready():
            assert process.poll() is None, process.stderr.read()
            time.sleep(0.005)
        send(process.pid, number)
        _, errors = process.communicate()
    assert process.returncode == (128 + number if status is None else status)
    assert "Traceback" not in errors
    assert number == signal.SIGKILL or not list((folder / "tmp").iterdir())
    deadline = time.monotonic() + 60
    while _is_alive(session=process.pid):
        assert time.monotonic() < deadline, "a child of opmap is still running"
        time.sleep(0.01)


def _hear_signals():
    """A background job ignores these, if it runs under nohup."""
    for number in (signal.SIGINT, signal.SIGQUIT, signal.SIGHUP):
        signal.signal(number, signal.SIG_DFL)


def _is_alive(session):
    """Whether a session has any process but the dead ones that a container leaves unburied."""
    for path in Path("/proc").glob("[0-9]*/stat"):
        with suppress(OSError):
            state, _, _, member_of = path.read_bytes().rpartition(b")")[2].split()[:4]
            if state != b"Z" and int(member_of) == session:
                return True
    return False
