"""The options of `opmap compile` for ONNX Runtime, and how a report records a session's."""

import argparse
import re
from collections.abc import Mapping
from typing import Any, NoReturn

from opmap.errors import OpmapError
from opmap.reports.model import Build
from opmap.running.job import Job

LEVELS = {
    "disable": "ORT_DISABLE_ALL",
    "basic": "ORT_ENABLE_BASIC",
    "extended": "ORT_ENABLE_EXTENDED",
    "all": "ORT_ENABLE_ALL",
}
_SUFFIX = "ExecutionProvider"
# Where results go, and addresses: they differ between two runs of one build.
_LOCAL_KEY = re.compile(r"(?<!backend_)path|dir|(?<!pro)file|stream|external_(?:alloc|free|empty)|op_trace")


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OpmapError(f"{message}\n{self.format_usage().strip()}")


def parse_options(job: Job) -> argparse.Namespace:
    parser = _Parser(prog=f"opmap compile MODEL --target {job.target} --")
    pair: dict[str, Any] = {"type": _pair, "default": [], "metavar": "KEY=VALUE"}
    parser.add_argument("provider_options", nargs="*", help="an option of the provider, such as soc_model=60", **pair)
    parser.add_argument("--config", action="append", help="an entry of the session's configuration", **pair)
    parser.add_argument("--dimension", action="append", help="the size of a symbolic dimension", **pair)
    parser.add_argument("--optimization-level", choices=LEVELS, default="all")
    chosen = parser.parse_intermixed_args(job.options)
    if wrong := [f"{name}={size}" for name, size in chosen.dimension if not re.fullmatch("[0-9]{1,18}", size)]:
        raise OpmapError(f"--dimension {wrong[0]}: the size must be a whole number")
    if "ep.context_file_path" in dict(chosen.config):
        raise OpmapError("name the compiled model with -o, not with ep.context_file_path")
    return chosen


def _pair(text: str) -> tuple[str, str]:
    key, equals, value = text.partition("=")
    if not key or not equals:
        raise argparse.ArgumentTypeError(f"{text!r} is not of the form KEY=VALUE")
    return key, value


def short_name(provider: str) -> str:
    return provider.lower().removesuffix(_SUFFIX.lower())


def describe_build(
    version: str, providers: list[str], settings: Mapping[str, str], level: str, dimensions: Mapping[str, int]
) -> Build:
    """The same for `compile` and `run`. `level` is the name of one of the runtime's optimisation levels."""
    options = {key: value for key, value in settings.items() if not _LOCAL_KEY.search(key)}
    if level != LEVELS["all"]:
        options["optimization-level"] = level.removeprefix("ORT_").removeprefix("ENABLE_").partition("_")[0].lower()
    options.update({f"dimension {name}": str(size) for name, size in dimensions.items()})
    target = ",".join(name for name in map(short_name, providers) if name != "cpu") or "cpu"
    return Build(
        compiler=f"ONNX Runtime {version}", target=target, options=dict(sorted(options.items())), all_options=True
    )
