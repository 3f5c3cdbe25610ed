"""`opmap compile` with TVM: import, partition for each back end in turn, and build."""

import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import tvm
from tvm import relax

from opmap.compilers.relax.backends import BACK_ENDS, partition, split_target
from opmap.compilers.relax.frontends import import_model
from opmap.compilers.relax.history import History
from opmap.compilers.relax.layers import Noted
from opmap.compilers.relax.mapping import map_history
from opmap.compilers.relax.options import describe, make_target, parse_options
from opmap.compilers.relax.recorder import Recorder
from opmap.compilers.relax.states import State
from opmap.errors import BuildError
from opmap.running.job import Job


class _NoGeneratorError(BuildError):
    """This installation of TVM can generate no code for a back end or a target."""


def build(job: Job) -> None:
    try:
        _build(job)
    except BuildError as error:
        if job.needs_code or not isinstance(error.__cause__, _NoGeneratorError):
            raise


def _build(job: Job) -> None:
    options = parse_options(job.options)
    back_ends, device = split_target(job.target)
    target = make_target(device, options.target_host, job)
    module, layers = import_model(job, options.input_shapes)
    with target, tvm.transform.PassContext(options.opt_level, disabled_pass=options.disabled_pass):
        with _reporting(job, module, layers, back_ends, describe(options)) as publish:
            for name in back_ends:
                module = partition(module, name)
            partitioned = module
            if used := _used_back_ends(module):
                publish()  # a code generator may crash
                with _keeping(partitioned, job):
                    _require({name: f"relax.ext.{name}" for name in used})
                    module = _run_codegen(module, job)
            module = _pipeline(target)(relax.transform.DecomposeOpsForInference()(module))
        with _keeping(partitioned, job):
            _require({target.kind.name: f"target.build.{target.kind.name}"})
            executable = tvm.compile(module, _buildable(target), relax_pipeline=None)
    _link(executable, job, options.cross_compiler)


@contextmanager
def _reporting(
    job: Job, source: Any, layers: Noted, back_ends: list[str], options: dict[str, str]
) -> Iterator[Callable[[], None]]:
    """Track the block's passes, and publish the mapping when asked to and however the block ends."""
    if not job.wants_report:
        yield lambda: None
        return
    states: list[State] = []
    recorder = Recorder(states.append)
    states += filter(None, [recorder.see(source)])  # some recipes rewrite it before their first pass

    def publish() -> None:
        mapping = map_history(History(states[-1].record(layers)), states[-1].scripts())
        mapping.traits.preferred, mapping.record.build.target, mapping.record.build.options = (
            back_ends,
            job.target,
            options,
        )
        job.publish(mapping)

    recorder.start()
    try:
        yield publish
    finally:
        recorder.stop()
        publish()


@contextmanager
def _keeping(partitioned: Any, job: Job) -> Iterator[None]:
    """If no code can be generated here, the user gets the module to take to a TVM that can."""
    try:
        yield
    except Exception as error:
        script = f"# Partitioned by opmap\n{partitioned.script(show_meta=True)}"
        job.beside(".partitioned.py").write_text(script, encoding="utf-8")
        cause = str(error) if isinstance(error, BuildError) else f"TVM cannot generate code: {str(error).strip()}"
        raise BuildError(f"{cause}\nNo library was built.") from error


def _used_back_ends(module: Any) -> list[str]:
    functions = [function for function in module.functions.values() if "Codegen" in (function.attrs or ())]
    return sorted({str(function.attrs["Codegen"]) for function in functions})


def _require(generators: dict[str, str]) -> None:
    if missing := [name for name, key in generators.items() if not tvm.get_global_func(key, allow_missing=True)]:
        flags = [BACK_ENDS[name].build_flag if name in BACK_ENDS else f"USE_{name.upper()}" for name in missing]
        raise _NoGeneratorError(
            f"this TVM has no code generator for {' or '.join(missing)}; "
            f"that needs a TVM built with {' and '.join(f'{flag}=ON' for flag in flags)}"
        )


def _run_codegen(module: Any, job: Job) -> Any:
    home = Path.cwd()
    os.chdir(job.folder)  # code generators leave files in the working directory
    try:
        return relax.transform.RunCodegen()(module)
    finally:
        os.chdir(home)


def _buildable(target: Any) -> Any:
    """TVM fails on a host of kind hexagon, but generates the DSP's code for LLVM with the same triple."""
    if target.host is None or target.host.kind.name != "hexagon":
        return target
    attrs = {key: value for key, value in target.host.attrs.items() if key in ("mcpu", "mattr")}
    return target.with_host(tvm.target.Target({"kind": "llvm", "mtriple": "hexagon", **attrs}))


def _link(executable: Any, job: Job, compiler: str | None) -> None:
    try:
        executable.export_library(str(job.artifact), **({"cc": compiler} if compiler else {}))
    except (RuntimeError, OSError) as error:
        print(error)  # the linker's own words, for the log
        raise BuildError(
            "the library could not be linked; for another processor name its compiler with `-- --cross-compiler CC`, "
            "or keep the object files with `-o NAME.tar`"
        ) from error


def _pipeline(target: Any) -> Any:
    try:
        return relax.get_default_pipeline(target)
    except ValueError:  # TVM names none for hexagon or c; nothing in the CPU's is particular to LLVM
        return relax.backend.cpu_generic.get_default_pipeline(target)
