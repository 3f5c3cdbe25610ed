"""A mapping of one run of `apply_plugin_main` that opmap started or watched."""

import re
from typing import NamedTuple

from opmap.compilers.litert.npu import log, matching, placing, records
from opmap.errors import OpmapError
from opmap.formats import tflite
from opmap.inputs import Input
from opmap.mapping import Mapping

_CAUSE = re.compile(
    r"(?:ERROR: (?:\[\S+\] )?|└ |what\(\): +|\[ ERROR \] +\S+:ERROR:|(?=LiteRT check failed))(?!ERROR|\[)(\w.*)"
)
# Where the tool's steps begin. An earlier step may have printed errors and gone on.
_STEP = re.compile(r"Partitioned subgraph<|Partition strategy|Starting Load Plugins")


class Settings(NamedTuple):
    version: str
    target: str
    options: dict[str, str]


def to_mapping(source: Input, compiled: Input | None, output: Input, settings: Settings) -> Mapping | None:
    """Without a compiled file, what the plug-in had selected; None if it failed before that."""
    model = tflite.read(source)
    if compiled:
        mapping = matching.match(model, tflite.read(compiled))
        try:
            records.apply(mapping, output)
        except OpmapError as error:  # the two models are enough for a report
            mapping.record.leave_out(error)
    elif log.read(output.text):
        _, mapping = placing.selection(model, output)
    else:
        return None
    build = mapping.record.build
    build.compiler, build.target, build.options = (
        f"LiteRT {settings.version}",
        settings.target.lower(),
        settings.options,
    )
    return mapping


def took_nothing(output: Input) -> bool:
    """The tool then fails, as its plug-in has nothing to compile."""
    runs = log.read(output.text)
    return bool(runs) and runs[-1].succeeded is False and not any(each.selected for each in runs[-1].subgraphs)


def failure(output: Input) -> str:
    """Why the tool failed. Most of its errors only name the source file that passed a status on."""
    last_step = _STEP.split(output.text)[-1]
    is_compiling = "Partitioned subgraph<" in output.text
    causes = [cause.strip() for cause in _CAUSE.findall(last_step)]
    return causes[0 if is_compiling else -1] if causes else ""
