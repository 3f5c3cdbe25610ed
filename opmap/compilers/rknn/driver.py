"""`opmap compile` for RKNN-Toolkit2: the four calls of a conversion script."""

import os
import re
from functools import partial
from pathlib import Path
from typing import Any

from opmap import formats
from opmap.compilers.rknn import collector, hook
from opmap.compilers.rknn.options import Options, parse_options
from opmap.errors import BuildError, OpmapError
from opmap.formats.onnx.dimensions import CUT_OUT, fix_dimensions
from opmap.formats.onnx.graph import MAIN
from opmap.graph import Graph
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.running.job import Job

# Options that describe the whole model's inputs and outputs, and so do not fit a part that was cut out of it.
_OF_WHOLE_MODEL = ("mean_values", "std_values", "quant_img_RGB2BGR", "inputs_yuv_fmt", "dynamic_input", "op_target")
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def build(job: Job) -> None:
    chosen, source = parse_options(job), formats.read(job.source())
    if source.is_partitioned:
        raise OpmapError(f"{job.model_name}: this model is already compiled; give the one that it was compiled from")
    source = fix_dimensions(source, chosen.sizes)
    conversion = Conversion(job, source, for_part(job, source, chosen) if _is_part(source) else chosen)
    if job.wants_report:
        job.publish(conversion.mapping())
    conversion.call("export_rknn", {"export_path": str(job.artifact)})


def load_toolkit() -> Any:
    """The class `RKNN`."""
    os.environ["TQDM_DISABLE"] = "1"  # in a file, its progress bars are hundreds of lines
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # it folds constants with ONNX Runtime
    from rknn.api import RKNN

    return RKNN


def _is_part(source: Graph) -> bool:
    return source.graph_names.get(MAIN) == CUT_OUT


class Conversion:
    """Making one builds the model. The toolkit is not verbose, and so writes nothing into the working directory."""

    def __init__(self, job: Job, source: Graph, chosen: Options) -> None:
        self._source, self._log, self._settings = source, job.folder / hook.LOG, dict[str, str]()
        load = {"model": _with_suffix(job), **chosen.load}
        if not {"input_size_list", "dynamic_input"} & {*chosen.load, *chosen.config}:
            load |= _input_sizes(source, bool(chosen.sizes))
        self._toolkit = load_toolkit()()
        self.call("config", chosen.config, OpmapError)
        self.call("load_onnx", load)
        with hook.logged(self._log):
            self.call("build", chosen.build)

    def call(self, name: str, arguments: dict[str, Any], failure: type[OpmapError] = BuildError) -> None:
        call = partial(getattr(type(self._toolkit), name), self._toolkit, **arguments)
        try:
            self._settings.update(hook.changed_settings(call))
            status = call()
        except Exception as error:  # the toolkit puts its own traceback before the cause
            cause = _COLOUR.sub("", str(error)).strip().rpartition("\n")[2]
            raise failure(f"RKNN-Toolkit2 failed in {name}: {cause.removeprefix('ValueError: ')}") from error
        if status:
            raise failure(f"RKNN-Toolkit2 failed in {name}, with status {status}")

    def mapping(self) -> Mapping:
        log = Input("the toolkit's log", self._log.read_bytes(), role="log")
        return collector.map_build(self._source, log, self._toolkit.rknn_base.toolkit_version, self._settings)


def _with_suffix(job: Job) -> str:
    """The toolkit tells a model's format by its name."""
    if job.model.endswith(".onnx"):
        return job.model
    (link := job.folder / "model.onnx").symlink_to(Path(job.model).resolve())
    return str(link)


def _input_sizes(source: Graph, are_set: bool) -> dict[str, Any]:
    """The arguments of `load_onnx` that fix symbolic dimensions. The toolkit builds no model that has any."""
    shapes = {value.op: value.type.shape if value.type else None for value in source.inputs[MAIN]}
    for value in source.inputs[MAIN]:
        if None in (shapes[value.op] or ()):
            names = [f"--dimension {name}=N" for name in dict.fromkeys(value.symbols) if name]
            remedy = " ".join(names) or "inputs=['NAME'] input_size_list=[[1,3,224,224]]"
            raise OpmapError(f"{source.origin}: the input {value.op!r} has no fixed shape; after `--`, add {remedy}")
    return (
        {"inputs": list(shapes), "input_size_list": [list(each or ()) for each in shapes.values()]} if are_set else {}
    )


def for_part(job: Job, part: Graph, chosen: Options) -> Options:
    """The options for operators that were cut out of the model. Random values stand in for the calibration set."""
    import numpy as np

    config = {key: value for key, value in chosen.config.items() if key not in _OF_WHOLE_MODEL}
    build = {"do_quantization": chosen.build["do_quantization"]}
    if build["do_quantization"]:
        random, files = np.random.default_rng(0), []
        for number, value in enumerate(part.inputs[MAIN]):
            dtype, shape = value.type or ("float32", ())
            files.append(f"input{number}.npy")
            np.save(job.folder / files[-1], random.uniform(0.1, 1, [size or 1 for size in shape or ()]).astype(dtype))
        (dataset := job.folder / "dataset.txt").write_text(" ".join(files), encoding="utf-8")
        build["dataset"] = str(dataset)
    return Options(config, {}, build, {})
