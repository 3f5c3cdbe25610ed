"""What the drivers of PyTorch's compilers share: opening a .pt2 file."""

import contextlib
import importlib
import os
import re
import zipfile
from pathlib import Path
from typing import Any

from opmap import formats
from opmap.compilers.job import Job
from opmap.errors import OpmapError
from opmap.graph import Graph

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
    """Unpickling can run any code, so only tensors are let through."""
    with zipfile.ZipFile(job.model) as archive:
        if pickled := [name for name in archive.namelist() if re.search(r"/(custom|opaque)_obj_\d", name)]:
            raise OpmapError(
                f"{job.model_name}: {pickled[0]} is a pickled object, which opmap does not load; "
                "lower the model in your own script, under `opmap run`"
            )
    os.environ.pop("TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD", None)
    os.environ["TORCH_FORCE_WEIGHTS_ONLY_LOAD"] = "1"
    import torch

    for module in _QUANTISERS:
        with contextlib.suppress(ImportError):
            importlib.import_module(module)
    try:
        with Path(job.model).open("rb") as stream:  # given a path, PyTorch minds its extension
            return torch.export.load(stream)
    except Exception as error:
        job.log_request.touch()  # PyTorch logs the cause, and raises something vaguer
        raise OpmapError(
            f"{job.model_name}: torch {torch.__version__} cannot load it: {str(error).strip().splitlines()[0]}"
        ) from error
