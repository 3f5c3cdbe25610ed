"""Running `apply_plugin_main`. The vendor's back end in the `aot` package says where its plug-in and libraries are."""

import ctypes
import os
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ai_edge_litert.aot.core import common, components
from ai_edge_litert.aot.vendors import import_vendor

from opmap.compilers.litert.npu import BACK_ENDS
from opmap.compilers.litert.npu.hook import OWN_FLAGS
from opmap.errors import OpmapError

_PROGRAM = Path("tools", "apply_plugin_main.exe" if sys.platform == "win32" else "apply_plugin_main")
_LIBRARY_PATH = "PATH" if sys.platform == "win32" else "LD_LIBRARY_PATH"
_PR_SET_PDEATHSIG = 1


class _Flags:
    """In place of the package's component that runs the tool, gives what it would have been run with."""

    def __call__(self, source: None, output: None, manufacturer: str, chip: str, **flags: object) -> dict[str, object]:
        return {"soc_manufacturer": manufacturer, "soc_model": chip, **flags}


components.ApplyPluginT.register(_Flags)


class Tool:
    """`words` are what followed `--`: the tool's flags, as KEY=VALUE."""

    def __init__(self, target: str, words: Sequence[str]) -> None:
        self.target, self.options = target.lower(), _options(words)
        back_end = import_vendor.import_vendor(BACK_ENDS[self.target])
        self._flags = self._vendors_flags(back_end)
        libraries = [self._flags.pop("sdk_libs_path", None), common.construct_ld_library_path()]
        if sys.platform == "win32":  # elsewhere the package has added it
            libraries.append(os.environ.get(_LIBRARY_PATH))
        self._environment = {**os.environ, _LIBRARY_PATH: os.pathsep.join(map(str, filter(None, libraries)))}
        try:
            self._program = common.get_resource(_PROGRAM)
        except FileNotFoundError:
            raise OpmapError("LiteRT's wheel for this system has no compiler for NPUs; build on x86-64 Linux") from None

    def _vendors_flags(self, back_end: Any) -> dict[str, object]:
        """A plug-in may know more chips than the package lists, so it is left to judge any other name."""
        chips = {
            str(each.soc_model).lower(): each for each in back_end.create({"backend_id": back_end.id()}).specialize()
        }
        self.chips = ", ".join(str(each.soc_model) for each in chips.values())
        if not (chip := self.options.get("soc_model")):
            raise OpmapError(f"the target {self.target} needs a chip, as in `-- soc_model=CHIP`: {self.chips}")
        listed = chips.get(chip.lower())
        flags = (listed or next(iter(chips.values()))).call_component(None, None, _Flags())
        self.options["soc_model"] = str(flags["soc_model"]) if listed else chip
        return {**flags, **self.options}

    def run(self, model: str, output: Path, log: Path) -> int:
        """Gives the status. Both streams are added to the log."""
        flags = {"cmd": "apply", "model": model, "o": output, **self._flags}
        command = [str(self._program), *[f"--{name}={value}" for name, value in flags.items()]]
        with log.open("ab") as stream:
            tie = _end_with_parent if sys.platform == "linux" else None
            done = subprocess.run(
                command, stdout=stream, stderr=stream, env=self._environment, preexec_fn=tie, check=False
            )
        return done.returncode


def _end_with_parent() -> None:
    """A build or a trial is stopped by killing its process, which would leave the tool running."""
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _options(words: Sequence[str]) -> dict[str, str]:
    options = {}
    for word in words:
        name, is_pair, value = word.lstrip("-").partition("=")
        if not (name and is_pair):
            raise OpmapError(f"{word}: expected KEY=VALUE after `--`, such as soc_model=SM8650")
        if name in OWN_FLAGS and name != "libs":
            raise OpmapError(f"{name}: is set by opmap, and cannot be given after `--`")
        options[name] = value
    return options
