"""`opmap compile` and `opmap run`."""

from collections import Counter
from pathlib import Path
from typing import Annotated, Any

import typer

from opmap import api
from opmap.cli.common import HostTargetOption, app
from opmap.cli.destinations import CONSOLE, Destinations
from opmap.cli.help import Command
from opmap.cli.progress import StatusLine
from opmap.cli.signals import catching, running_compilers
from opmap.errors import OpmapError
from opmap.outputs import as_folder
from opmap.wording import count

PrintOption = Annotated[
    bool, typer.Option("--print-operators-offloading", help="List every operator with the target that it went to.")
]
ReportOption = Annotated[
    str | None,
    typer.Option(
        "--report", metavar="FILE", help="Save the report; the extension picks the format. FOLDER/ gets one a model."
    ),
]
DumpOption = Annotated[
    str | None, typer.Option(metavar="PATH", help="As in tvmc: write the listing to PATH, or to the console for -.")
]
_OPTIONS = "compiler options"


class _WithCompilerOptions(Command):
    """Sets aside what follows `--`, which the parser would mix with the models."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        end = args.index("--") if "--" in args else len(args)
        ctx.meta[_OPTIONS] = args[end + 1 :]
        return super().parse_args(ctx, args[:end])


@app.command(
    "compile",
    cls=_WithCompilerOptions,
    epilog="Example: opmap compile kws.tflite --target ethos-u55-128 --report kws.json -- --optimise Size",
)
def compile_models(
    context: typer.Context,
    target: Annotated[
        str, typer.Option(metavar="T", help="Such as ethos-u55-128, cutlass,cublas,cuda, qnn, xnnpack or xla.")
    ],
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="MODEL... [-- COMPILER OPTIONS]",
            help="TFLite, ONNX or torch.export (.pt2) models. What follows -- is passed to the compiler.",
        ),
    ] = None,
    output: Annotated[
        str | None,
        typer.Option("--output", "-o", metavar="ARTIFACT", help="The compiled model, or a FOLDER/ for it."),
    ] = None,
    printed: PrintOption = False,
    report: ReportOption = None,
    dump_offloads: DumpOption = None,
    host_target: HostTargetOption = None,
    verbose: Annotated[bool, typer.Option("--verbose", help="Show the compiler's output beside a report too.")] = False,
) -> None:
    """Compile MODEL for a target, and say where its operators went."""
    from opmap.running.building import Request, file_name
    from opmap.running.naming import safe_name
    from opmap.running.outcome import Outcome

    models, options = _models_and_options(words or [], context.meta[_OPTIONS])
    if output == str(CONSOLE):
        raise OpmapError("-o -: the compiled model is written to a file; name one")
    folder, wanted = as_folder(output), Destinations.of(printed, report, dump_offloads, models)
    names = [safe_name(file_name(model).stem) for model in models]
    if len(models) > 1:
        _check_several(names, None if folder else output, wanted)
    whole, artifact = Outcome(), folder or Path(output or "")
    for model in models:
        request = Request(model, target, options, artifact, host_target, bool(wanted), wanted.files, verbose)
        try:
            with running_compilers():
                outcome = api.build(request, StatusLine())
        except OpmapError as error:
            if len(models) == 1:
                raise
            (outcome := Outcome()).fail(error)
        if outcome.status and len(models) > 1:
            outcome.fail(OpmapError(f"{model} was not compiled"))
        whole.add(outcome)
    wanted.deliver(whole, by_model=len(models) > 1)
    raise typer.Exit(whole.status)


def _models_and_options(before: list[str], after: list[str]) -> tuple[list[str], list[str]]:
    """The first word is a model even after `--`, and a later `KEY=VALUE` is an option even before it."""
    if not before and not after:
        raise OpmapError("no model to compile; see `opmap compile --help`")
    first, *others = before or after[:1]
    settings = [word for word in others if "=" in word and not Path(word).is_file()]
    return [first, *(word for word in others if word not in settings)], settings + after[0 if before else 1 :]


def _check_several(names: list[str], artifact: str | None, wanted: Destinations) -> None:
    if artifact:
        raise OpmapError(f"-o {artifact}: one file cannot hold {len(names)} compiled models; name a FOLDER/")
    if wanted.files:
        raise OpmapError(f"{wanted.files[0]}: one file cannot hold {len(names)} reports; give --report FOLDER/")
    name, times = Counter(names).most_common(1)[0]
    if times > 1:
        raise OpmapError(f"{times} models are named {name}, and one would overwrite the other; compile them one by one")


@app.command(
    cls=Command,
    context_settings={"allow_interspersed_args": False},
    epilog="Example: opmap run --report reports/ -- make -j4",
)
def run(
    command: Annotated[
        list[str],
        typer.Argument(metavar="-- COMMAND...", help="Such as vela ..., make, python build.py or python app.py."),
    ],
    printed: PrintOption = False,
    report: ReportOption = None,
    dump_offloads: DumpOption = None,
    host_target: HostTargetOption = None,
    profile: Annotated[
        bool, typer.Option("--profile", help="Switch the runtime's profiler on, and report measured time.")
    ] = False,
    partitioning: Annotated[
        int | None, typer.Option(metavar="N", min=1, help="Which partitioning to report on, if COMMAND makes several.")
    ] = None,
) -> None:
    """Run your build or application, and say where operators went."""
    wanted = Destinations.of(printed, report, dump_offloads, [word for word in command if word != "-"])
    if wanted.folder and partitioning:
        raise OpmapError("--partitioning chooses one report, but a folder gets them all; give --report FILE")
    with running_compilers():
        outcome = api.watch(
            command,
            host_target=host_target,
            profile=profile,
            every_model=bool(wanted.folder),
            signals=catching,
            progress=StatusLine(delay=1),
        )
    made = len(outcome.made)
    if made and not wanted:
        outcome.warn("no report was asked for; add --print-operators-offloading or --report FILE")
    elif made and partitioning:
        outcome.made = outcome.made[partitioning - 1 : partitioning]
        if not outcome.made:
            outcome.fail(OpmapError(f"--partitioning {partitioning}: there is only {count(made, 'partitioning')}"))
    elif made > 1 and wanted.files:
        outcome.warn(f"saved the last of {made} partitionings; choose with --partitioning N, or give --report FOLDER/")
    wanted.deliver(outcome, is_whole_build=True)
    raise typer.Exit(outcome.status)
