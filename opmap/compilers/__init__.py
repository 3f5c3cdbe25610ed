"""The compilers that opmap knows. Each has one package, and one row here. Their order decides nothing."""

from importlib.util import find_spec
from typing import TYPE_CHECKING, TypeVar

from opmap.compilers.custom import CustomOperators
from opmap.compilers.edgetpu import EdgeTpu
from opmap.compilers.executorch import ExecuTorch
from opmap.compilers.litert import LiteRt
from opmap.compilers.litert.npu import LiteRtNpu
from opmap.compilers.neutron import Neutron
from opmap.compilers.onnxruntime import OnnxRuntime
from opmap.compilers.protocols import Builder, Compiler, Matcher
from opmap.compilers.relax import Relax
from opmap.compilers.relay import Relay
from opmap.compilers.rknn import Rknn
from opmap.compilers.table import PlacementTable
from opmap.compilers.vela import Vela
from opmap.compilers.xla import Xla
from opmap.errors import OpmapError
from opmap.formats import Format

if TYPE_CHECKING:
    from opmap.graph import Graph

COMPILERS: tuple[Compiler, ...] = (
    Vela(),
    EdgeTpu(),
    Neutron(),
    LiteRt(),
    LiteRtNpu(),
    Relay(),
    Relax(),
    OnnxRuntime(),
    Rknn(),
    ExecuTorch(),
    Xla(),
    PlacementTable(),
)

_Compiler = TypeVar("_Compiler", bound=Compiler)


def implementing(protocol: type[_Compiler], format: str | None = None) -> list[_Compiler]:
    """The compilers that implement a protocol, of one format or of all."""
    return [each for each in COMPILERS if isinstance(each, protocol) and (format is None or format in each.formats)]


def rightful(claimants: list[_Compiler]) -> list[_Compiler]:
    """Leave out the compilers that claim a file only because it quotes them."""
    return [each for each in claimants if each.quotes_others] or claimants


def sole(claimants: list[_Compiler], what: str) -> _Compiler | None:
    """The one compiler that claims a file or a target, if any does."""
    first, *others = list[_Compiler | None](rightful(claimants)) or [None]
    if first and others:
        titles = " and ".join(each.title for each in (first, *others) if each)
        raise OpmapError(f"{what}: is claimed by {titles}, and opmap cannot tell whose it is")
    return first


def matcher_of(partitioned: "Graph") -> Matcher:
    """The compiler that wrote a graph. Where none is known to have, the graph's custom operators are its regions."""
    claimants = [each for each in implementing(Matcher, partitioned.format) if each.wrote(partitioned)]
    return sole(claimants, partitioned.origin) or CustomOperators()


def builder_for(model: Format, target: str) -> Builder:
    """The installed compiler that builds a model of this format for this target."""
    able = [each for each in implementing(Builder) if model.name in each.model_formats]
    if not able:
        raise OpmapError(f"{model.title} is not compiled by opmap; put your own command after `opmap run --`")
    if not (knowing := [each for each in able if each.has_target(target)]):
        known = "".join(f"\n  {each.title}: {each.known_targets}" for each in able)
        raise OpmapError(f"unknown target {target!r}; {model.title} models are compiled for{known}")
    installed = [each for each in knowing if _is_installed(each.module)]
    preferred = [each for each in installed if target not in each.shared_targets] or installed
    if builder := sole(preferred, f"the target {target}"):
        return builder
    wanted = min(knowing, key=lambda each: model.name not in each.formats)  # the format's own compiler
    raise OpmapError(f"the target {target} needs {wanted.title}; install it with: {wanted.install}")


def _is_installed(module: str) -> bool:
    try:
        return find_spec(module) is not None
    except ImportError:  # its parent package is missing
        return False
