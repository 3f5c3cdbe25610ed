"""What the drivers of PyTorch's compilers share: opening a .pt2 file."""

import contextlib
import importlib
import os
import zipfile
import zlib
from pathlib import Path
from typing import Any

from opmap import formats
from opmap.compilers.export_archive import UnsafeError, check_name, copy_checked
from opmap.errors import OpmapError
from opmap.graph import Graph
from opmap.running.job import Job

# Importing these registers the operators of quantised models, and lets torchao's kinds of tensor be loaded.
_QUANTISERS = ("torch.ao.quantization.fx._decomposed", "torchao.quantization")


def refuse_options(job: Job, advice: str = "") -> None:
    if job.options:
        raise OpmapError(f"the target {job.target} takes no options after `--`{advice}")


def read_source(job: Job) -> Graph:
    """Refuse bad files before PyTorch is imported, which takes seconds."""
    source = job.source()
    graph = formats.read(source)
    if graph.is_partitioned:
        raise source.error("this program is already partitioned; give the one that it was lowered from")
    return graph


def load_program(job: Job) -> Any:
    """Load a model without running any code that the file holds."""
    checked = job.folder / "checked.pt2"
    try:
        copy_checked(Path(job.model), checked)
        program = _load(job, checked)
        for name in _keys(program.example_inputs):  # these are saved apart from the program's JSON
            check_name(name)
    except UnsafeError as error:
        advice = "if you trust the model, lower it in your own script, under `opmap run`"
        raise OpmapError(f"{job.model_name}: {error}; {advice}") from None
    except (zipfile.BadZipFile, zlib.error) as error:
        raise OpmapError(f"{job.model_name}: the zip archive is truncated or damaged: {error}") from None
    finally:
        checked.unlink(missing_ok=True)
    return program


def _keys(inputs: Any) -> list[str]:
    from torch.utils._pytree import tree_leaves_with_path

    return [str(getattr(step, "key", "")) for path, _ in tree_leaves_with_path(inputs) for step in path]


def _load(job: Job, archive: Path) -> Any:
    """Unpickling can run any code, so only tensors are let through."""
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    import torch

    for module in _QUANTISERS:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    try:
        with archive.open("rb") as stream:
            return torch.export.load(stream)
    except Exception as error:
        job.log_request.touch()  # PyTorch logs the cause, and raises something vaguer
        raise OpmapError(
            f"{job.model_name}: torch {torch.__version__} cannot load it: {str(error).strip().splitlines()[0]}"
        ) from error
