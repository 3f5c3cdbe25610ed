"""`opmap compile` for Ethos-U: one run of Vela's own command line, watched by the hook."""

import argparse
import shutil
import sys
from pathlib import Path

from opmap.capture.captures import Captures
from opmap.capture.patching import replaced
from opmap.compilers.vela import hook
from opmap.errors import OpmapError
from opmap.running.job import Job

RESULTS = "output"  # Vela's folder, inside the job's


def build(job: Job) -> None:
    chosen, options = take_own_options(job)
    if "ethosu.vela.vela" in sys.modules:  # in a worker
        forget_earlier_models()

    from ethosu.vela import vela

    fixed = ["--accelerator-config", job.target, "--output-dir", str(job.folder / RESULTS)]
    if chosen.output_format != "tflite":  # Vela 3 has no such option
        fixed += ["--output-format", chosen.output_format]
    # A worker may build several models, so each build takes its hook out again.
    with replaced(vela, **{name: plain for name, plain in vars(vela).items() if name.startswith("process")}):
        if job.wants_report:
            hook.install(vela, Captures(job.folder, "Vela"))
        # The model goes last, after `--`, where its name cannot be taken for an option.
        if status := vela.main([*options, *fixed, "--", _with_extension(job)]):
            sys.exit(status)


def forget_earlier_models() -> None:
    """Vela's Python compiler keeps tensors' addresses and compressed weights in globals, which `main` never clears."""
    from ethosu.vela import debug_database, range_set, tensor, weight_compressor

    tensor.TensorAddressMap.address_map.clear()
    tensor.create_equivalence_id.cache_clear()
    weight_compressor.CompressedWeightCache.cache.clear()
    range_set.MemoryAccessSet.conflicts.cache_clear()
    for name, table in vars(debug_database.DebugDatabase).items():
        if name.endswith(("UID", "Table")):
            table.clear()


def _with_extension(job: Job) -> str:
    """Vela 4 knows a model by its file's extension, which one that came as bytes or through a pipe lacks."""
    model = Path(job.model)
    if model.suffix in (".tflite", ".tosa"):
        return job.model
    return str(shutil.copyfile(model, job.folder / f"{model.stem}.tflite"))


def take_own_options(job: Job) -> tuple[argparse.Namespace, list[str]]:
    """Separate the options that opmap has to know about from the rest."""
    parser = argparse.ArgumentParser(prog="vela", add_help=False)
    parser.add_argument("--accelerator-config", default=job.target)
    parser.add_argument("--output-format", default="tflite")
    parser.add_argument("--output-dir", type=Path)
    chosen, rest = parser.parse_known_args(job.options)
    if chosen.accelerator_config != job.target:
        raise OpmapError(f"--accelerator-config {chosen.accelerator_config} contradicts --target {job.target}")
    if chosen.output_format == "raw" and job.wants_report:
        raise OpmapError("a report needs Vela's TFLite output; leave out --output-format raw")
    return chosen, rest
