"""Running a script with the hooks in it, to look at its captures."""

import subprocess
import sys

from opmap.analysis import analyse
from opmap.running import watching
from opmap.running.captured import read_captures


def run_hooked(script, folder, profile=False):
    """The script's output, and what was captured in `folder/captures`."""
    (folder / "captures").mkdir()
    environment = watching._environment(folder / "captures", profile)
    ran = subprocess.run([sys.executable, "-c", script], cwd=folder, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stderr
    assert not (problems := folder / "captures/problems").exists(), problems.read_text()
    return ran, read_captures(folder / "captures")


def collect(capture):
    return watching.WATCHERS[capture.module].collect(capture)


def report_of(capture):
    return analyse(collect(capture))
