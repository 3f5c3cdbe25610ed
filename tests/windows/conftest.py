"""A Windows Python under Wine, with opmap and the compilers installed: see .ci/parts/35-windows.sh."""

import os
import subprocess
from dataclasses import dataclass
from pathlib import Path

import pytest

# With Wine's own C++ runtime, Vela prints no reasons and ONNX Runtime does not load. Microsoft's come with the Python.
LIBRARIES = "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b;mscoree,mshtml="
# Wine starts its desktop from the first process that asks for one, and the desktop keeps that process's log open.
DESKTOP = "import ctypes; print(ctypes.windll.user32.GetDesktopWindow(), flush=True); input()"


@dataclass
class Windows:
    python: Path
    environment: dict
    folder: Path

    def start(self, *arguments):
        """Wine's Python needs all three streams to be pipes."""
        streams = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        command = ["wine", self.python, *map(str, arguments)]
        return subprocess.Popen(command, cwd=self.folder, env=self.environment, text=True, errors="replace", **streams)

    def run(self, *arguments, status=0):
        """Run Python, and give its output. No run may end in a traceback, or leave a temporary file."""
        with self.start(*arguments) as process:
            output, errors = process.communicate()
        assert process.returncode == status, errors
        assert "Traceback" not in errors
        assert not list(Path(self.environment["WINEPREFIX"]).glob("drive_c/users/*/Temp/*"))
        return output

    def opmap(self, *arguments, status=0):
        return self.run("-m", "opmap", *arguments, status=status)


@pytest.fixture(scope="session")
def wine(tmp_path_factory):
    if "OPMAP_WINDOWS_PYTHON" not in os.environ:
        pytest.skip("needs a Windows Python in OPMAP_WINDOWS_PYTHON")
    python = Path(os.environ["OPMAP_WINDOWS_PYTHON"])
    home = "Z:" + str(python.parent).replace("/", "\\")
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PYTHON")} | {
        "WINEPREFIX": str(tmp_path_factory.mktemp("wine")),
        "WINEDEBUG": "-all",
        "WINEDLLOVERRIDES": LIBRARIES,
        "WINEPATH": f"{home};{home}\\Library\\bin",
        "LC_ALL": "C.UTF-8",
    }
    quiet = {"env": environment, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, "check": True}
    subprocess.run(["wineserver", "--persistent=600"], **quiet)
    subprocess.run(["wine", "wineboot"], **quiet)
    with Windows(python, environment, Path.cwd()).start("-c", DESKTOP) as desktop:
        desktop.stdout.readline()
        yield python, environment
        subprocess.run(["wineserver", "--kill"], **quiet)


@pytest.fixture
def windows(wine, tmp_path):
    """Commands run in a folder whose name is outside Windows' code page."""
    folder = tmp_path / "Modèles 層"
    folder.mkdir()
    return Windows(*wine, folder)
