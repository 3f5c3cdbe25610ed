"""Every signal reaches the command of `opmap run` once, and opmap ends as the command does."""

import os
import signal
import sys

import pytest

from tests.compile.support import EARLIER, GESTURE, PRINT, saved, stop_when

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's signals and /proc")

SLOW_TO_END = """
import os, signal, sys, time
got = []
signal.signal(signal.Signals[sys.argv[1]], lambda number, _: got.append(number))
if sys.argv[2] == "own group":
    os.setpgid(0, 0)
open("ready", "w")
while not got:
    time.sleep(0.01)
time.sleep(0.5)
sys.exit(40 + len(got))
"""


@pytest.mark.parametrize(
    ("name", "to"),
    [
        *[(name, "opmap") for name in ("SIGHUP", "SIGINT", "SIGTERM", "SIGUSR1", "SIGQUIT", "SIGWINCH", "SIGRTMIN")],
        *[(name, "group") for name in ("SIGINT", "SIGQUIT", "SIGUSR2")],
        ("SIGTERM", "own group"),
    ],
)
def test_the_command_gets_a_signal_once_and_gives_the_status(tmp_path, name, to):
    command = ["run", PRINT, "--", sys.executable, "-c", SLOW_TO_END, name, to]
    send = os.kill if to == "opmap" else os.killpg
    stop_when((tmp_path / "ready").exists, command, tmp_path, signal.Signals[name], send, status=41)


@pytest.mark.litert
@pytest.mark.parametrize("name", ["SIGHUP", "SIGTERM", "SIGINT"])
def test_an_application_that_is_stopped_renews_its_report(tmp_path, name):
    (tmp_path / "r.json").write_text(EARLIER)
    script = f"from ai_edge_litert.interpreter import Interpreter; Interpreter({str(GESTURE)!r}).allocate_tensors()\n"
    script += "import signal, time; signal.signal(signal.SIGINT, signal.SIG_DFL); open('ready', 'w'); time.sleep(600)"
    command = ["run", "--report", "r.json", "--", sys.executable, "-c", script]
    stop_when((tmp_path / "ready").exists, command, tmp_path, signal.Signals[name])
    assert len(saved(tmp_path / "r.json")["operators"]) == 12


def test_the_command_does_not_outlive_a_killed_opmap(tmp_path):
    command = [
        "run",
        PRINT,
        "--",
        sys.executable,
        "-c",
        "import time; time.sleep(1); open('ready', 'w'); time.sleep(600)",
    ]
    stop_when((tmp_path / "ready").exists, command, tmp_path, signal.SIGKILL, status=-signal.SIGKILL)
