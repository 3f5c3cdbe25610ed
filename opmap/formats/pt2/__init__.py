"""Programs saved by `torch.export.save` or `executorch.exir.save`. Only their JSON is read: nothing is unpickled."""

import lzma
import re
import zipfile
import zlib

from opmap import limits
from opmap.formats.pt2 import schema
from opmap.formats.pt2.costs import COSTS
from opmap.formats.pt2.inlining import Inliner
from opmap.graph import Graph
from opmap.graph.rules import Rules
from opmap.inputs import Input, as_stream

SAVE_EDGE = 'executorch.exir.save(edge.exported_program(), "edge.pt2")'

_VIEWS = "alias detach detach_ expand flatten narrow permute reshape select slice squeeze t transpose unsqueeze view"
_COPIES = "clone contiguous lift_fresh_copy to type_as _to_copy _clone_dim_order _to_dim_order_copy"
_DROPOUTS = "alpha_dropout dropout dropout_ feature_dropout feature_dropout_"
# Operators are named here without their namespace and overload.
RULES = Rules(
    macs=COSTS,
    removable=frozenset(f"{_VIEWS} {_COPIES} {_DROPOUTS}".split()),
    landmarks=frozenset({"addmm", "bmm", "convolution", "linear", "mm"}),
    insertable=frozenset(
        f"{verb}_{kind}"
        for verb in ("quantize", "dequantize", "choose_qparams")
        for kind in ("per_tensor", "per_channel", "per_channel_group", "per_token", "per_token_asymmetric", "affine")
    )
    | {"choose_qparams"},
    folds_into_producer={
        "batch_norm": frozenset({"conv1d", "conv2d", "conv3d", "conv_transpose1d", "conv_transpose2d", "linear"})
    },
)

# The second form is ExecuTorch's, and PyTorch's up to 2.7.
_PROGRAM = re.compile(r"(?:^|/)(?:models/[^/]+|serialized_exported_program)\.json$")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, OSError, ValueError, RuntimeError)


def read(given: Input) -> Graph:
    if given.data[:2] != b"PK":
        raise given.error(
            "a .pte file does not record which operators its delegates hold. Give the source program, from "
            f'torch.export.save(program, "model.pt2"), and then the edge program, from {SAVE_EDGE} '
            "before to_executorch(); or put your export script after `opmap run --`"
        )
    return read_json(Input(given.name, _unpack(given)))


def read_json(given: Input) -> Graph:
    """The program's JSON, outside its archive."""
    try:
        return Inliner(Graph("pt2", given.name, RULES)).run(schema.parse(given.data[:], schema.Program))
    except schema.DamagedError as error:
        raise given.error(f"the exported program is damaged: {error}") from None
    except RecursionError:
        raise given.error("the exported program is nested too deeply") from None


def _unpack(given: Input) -> bytes:
    try:
        with zipfile.ZipFile(as_stream(given.data)) as archive:
            member = _choose(given, archive.namelist())
            if archive.getinfo(member).file_size > limits.UNPACKED_BYTES:
                raise given.error(f"{member} unpacks to more than the limit of {limits.UNPACKED_BYTES >> 30} GiB")
            with archive.open(member) as stream:
                return stream.read(limits.UNPACKED_BYTES)
    except _ZIP_ERRORS as error:
        raise given.error(f"the zip archive is truncated or damaged: {error}") from None


def _choose(given: Input, names: list[str]) -> str:
    programs = [name for name in names if _PROGRAM.search(name) and not name.startswith("__MACOSX/")]
    if len(programs) == 1:
        return programs[0]
    if programs:
        cause = f"holds {len(programs):,} programs; save one alone with"
    elif any("/aotinductor/" in name for name in names):
        cause = "an AOTInductor package, which holds compiled code and no graph; save the program with"
    elif any(name.endswith("data.pkl") for name in names):
        cause = "a pickle from torch.save or TorchScript, which opmap does not open; export the model and save it with"
    elif any("ETRECORD" in name for name in names):
        raise given.error(f"an ETRecord; give the edge program after partitioning instead, from {SAVE_EDGE}")
    else:
        cause = "a zip archive with no exported program in it; save one with"
    raise given.error(f'{cause} torch.export.save(program, "model.pt2")')
