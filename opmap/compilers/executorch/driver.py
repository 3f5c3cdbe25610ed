"""`opmap compile` for XNNPACK and the Ethos-U: ExecuTorch's own lowering, watched by the hook."""

import argparse
from importlib import import_module
from typing import Any

from opmap.capture.captures import Captures
from opmap.compilers.executorch import collector, hook
from opmap.compilers.executorch.ethos_u_hook import BACKEND
from opmap.compilers.exported import load_program, read_source, refuse_options
from opmap.errors import OpmapError
from opmap.running.captured import read_captures
from opmap.running.job import Job


def build(job: Job) -> None:
    if job.target == "xnnpack":
        refuse_options(job, "; for another partitioner or its options, put your own script after `opmap run --`")
    read_source(job)
    program = load_program(job)

    from executorch import exir

    partitioner = _xnnpack() if job.target == "xnnpack" else _ethos_u(job)
    if job.wants_report:
        for module in ("executorch.exir", *([] if job.target == "xnnpack" else [BACKEND])):
            hook.install(import_module(module), Captures(job.folder, "ExecuTorch"))
    edge = exir.to_edge_transform_and_lower(program, partitioner=[partitioner])
    _publish(job)
    with job.artifact.open("wb") as stream:
        edge.to_executorch().write_to_file(stream)
    if job.target != "xnnpack":
        _publish(job)  # now with the planned arena


def _publish(job: Job) -> None:
    for mapping in map(collector.collect, read_captures(job.folder)):
        mapping.record.build.target, mapping.traits.integer_only = job.target, job.target != "xnnpack"
        job.publish(mapping)


def _xnnpack() -> Any:
    from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner

    return XnnpackPartitioner()


def _ethos_u(job: Job) -> Any:
    """The options are Vela's. ExecuTorch takes three of them as arguments of its own."""
    from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner

    import_module("executorch.backends.arm.quantizer")  # registers the host's kernels for quantise and dequantise
    parser = argparse.ArgumentParser(add_help=False, allow_abbrev=False, exit_on_error=False)
    parser.add_argument("--system-config")
    parser.add_argument("--memory-mode")
    parser.add_argument("--config", dest="config_ini")
    try:
        named, others = parser.parse_known_args(job.options)
    except argparse.ArgumentError as error:
        raise OpmapError(f"after `--`: {error}") from None
    return EthosUPartitioner(EthosUCompileSpec(job.target, extra_flags=others, **vars(named)))
