"""What the user asks of TVM: its target, and the options after `--`."""

import re
from argparse import ArgumentParser, Namespace
from typing import Any, NoReturn

import tvm

from opmap.compilers.relax.backends import BACK_ENDS
from opmap.errors import OpmapError
from opmap.running.job import Job

_SHAPE = re.compile(r"\s*(\S+?):\s*\[([\d\s,]*)\]\s*,?")
_HEXAGON = "qcom/hexagon-v68"  # TVM cannot generate code for a Hexagon that names no version


class _Parser(ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise OpmapError(f"TVM's options: {message}\n{self.format_usage().strip()}")


def parse_options(options: tuple[str, ...]) -> Namespace:
    parser = _Parser(prog="opmap compile MODEL --target T --", add_help=False, allow_abbrev=False)
    parser.add_argument("--target-host", metavar="T")
    parser.add_argument("--input-shapes", metavar="NAME:[N,...]", type=_parse_shapes, default={})
    parser.add_argument("--opt-level", "-O", type=int, choices=range(5), default=3)
    parser.add_argument("--disabled-pass", metavar="PASS,...", type=lambda text: text.split(","), action="extend")
    parser.add_argument("--cross-compiler", metavar="CC")
    return parser.parse_args(options)


def describe(options: Namespace) -> dict[str, str]:
    """Those that shape the module, for the report. The cross compiler only links it, and may be a path."""
    texts = {
        "opt-level": str(options.opt_level),
        "target-host": options.target_host,
        "disabled-pass": ",".join(options.disabled_pass or ()),
        "input-shapes": " ".join(f"{name}:{shape}".replace(", ", ",") for name, shape in options.input_shapes.items()),
    }
    return {name: text for name, text in texts.items() if text}


def _parse_shapes(text: str) -> dict[str, list[int]]:
    if _SHAPE.sub("", text).strip():
        raise OpmapError(f'--input-shapes {text}: expected names with shapes, as in "image:[1,3,224,224] mask:[1,8]"')
    return {name: [int(size) for size in sizes.replace(",", " ").split()] for name, sizes in _SHAPE.findall(text)}


def make_target(device: str, host: str | None, job: Job) -> Any:
    target = _target(device, "--target", job)
    if host:
        return target.with_host(_target(host, "--target-host", job))
    if target.kind.name == "hexagon" and target.host is None:
        job.warn("with no host, TVM compiles a hexagon target for this CPU; for the DSP add `-- --target-host hexagon`")
    return target


def _target(text: str, option: str, job: Job) -> Any:
    if text == "hexagon":
        job.warn(f"{option} hexagon names no version, so it is taken as {_HEXAGON}")
    try:
        return tvm.target.Target(_HEXAGON if text == "hexagon" else text)
    except (ValueError, TypeError, RuntimeError, AttributeError) as error:
        cause = str(error).partition(". Target creation")[0].strip().rstrip(".")
        raise OpmapError(
            f"{option}: TVM does not accept {text!r}: {cause}\nA TVM target is a kind (llvm, cuda), a tag "
            f"({_HEXAGON}, nvidia/nvidia-a100) or JSON; the back ends are {', '.join(BACK_ENDS)}"
        ) from error
