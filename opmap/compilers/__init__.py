"""The compilers that opmap knows. Each has one package, and one row here."""

import re
from importlib.util import find_spec

from opmap.compilers import custom, edgetpu, executorch, litert, neutron, onnxruntime, relax, relay, vela, xla
from opmap.compilers.compiler import Compiler, Driver
from opmap.errors import OpmapError
from opmap.formats import Format

# Where several could serve a file, the first does; for a target, the first that is installed.
COMPILERS = (
    edgetpu.COMPILER,
    neutron.COMPILER,
    litert.COMPILER,
    vela.COMPILER,
    custom.COMPILER,
    relay.COMPILER,
    relax.COMPILER,
    onnxruntime.COMPILER,
    executorch.COMPILER,
    xla.COMPILER,
)


def of_format(name: str) -> list[Compiler]:
    return [compiler for compiler in COMPILERS if compiler.format == name]


def choose(model: Format, target: str) -> tuple[Compiler, Driver]:
    """The installed compiler that builds a model of this format for this target."""
    able = [(each, each.driver) for each in COMPILERS if each.driver and model.name in each.driver.formats]
    if not able:
        raise OpmapError(f"{model.title} is not compiled by opmap; put your own command after `opmap run --`")
    fitting = [(each, driver) for each, driver in able if re.fullmatch(driver.targets, target, re.DOTALL)]
    for compiler, driver in fitting:
        if _is_installed(driver.module):
            return compiler, driver
    if fitting:
        compiler, driver = min(fitting, key=lambda each: each[0].format != model.name)  # the format's own
        raise OpmapError(f"the target {target} needs {compiler.title}; install it with: {driver.install}")
    known = "".join(f"\n  {compiler.title}: {driver.known}" for compiler, driver in able)
    raise OpmapError(f"unknown target {target!r}; {model.title} models are compiled for{known}")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # its parent package is missing
        return False
