"""`opmap compile` for an NPU: one run of LiteRT's own tool."""

import re
from pathlib import Path

import ai_edge_litert

from opmap.compilers.litert.npu import placing, results
from opmap.compilers.litert.npu.tool import Tool
from opmap.errors import BuildError, OpmapError
from opmap.formats import tflite
from opmap.inputs import Input, open_input
from opmap.running.job import Job
from opmap.wording import ending

_BAD_FLAG = re.compile(r"ERROR: (Unknown command line flag.*|Illegal value.*)")
_BAD_CHIP = re.compile(r"(?i)(?:Unexpected|Unsupported|Unknown) SoC.model")
_NO_LIBRARY = re.compile(r"(?:Could not|Failed to) load .*library")
_SDKS = {"google": "google-tensor", "intelopenvino": "intel"}  # where a package is not named after its target


def build(job: Job) -> None:
    tool = Tool(job.target, job.options)
    placing.check_is_source(tflite.read(job.source()))
    output, error = attempt(tool, job, job.artifact)
    if job.wants_report:
        compiled = None if error else open_input(job.artifact)
        settings = results.Settings(ai_edge_litert.__version__, tool.target, tool.options)
        if mapping := results.to_mapping(job.source(), compiled, output, settings):
            job.publish(mapping)
    if error and not results.took_nothing(output):
        raise error
    if error and job.wants_artifact:
        raise BuildError(f"{job.model_name}: the plug-in takes none of its operators, so LiteRT writes no model")


def attempt(tool: Tool, job: Job, artifact: Path) -> tuple[Input, BuildError | None]:
    """The tool's output, and its failure. What is wrong with the options or the installation is raised."""
    start = job.log.stat().st_size if job.log.exists() else 0
    status = tool.run(job.model, artifact, job.log)
    output = Input("LiteRT's log", job.log.read_bytes()[start:], role="log")
    if not status:
        return output, None
    cause = results.failure(output)
    if flag := _BAD_FLAG.search(output.text):
        raise OpmapError(f"after `--`: {flag[1]}")
    if _BAD_CHIP.search(output.text):
        raise OpmapError(
            f"soc_model={tool.options['soc_model']}: the plug-in does not know this chip; try {tool.chips}"
        )
    if "Loaded 0 plugins" in output.text or _NO_LIBRARY.search(cause):
        raise OpmapError(
            f"LiteRT cannot load the plug-in for {tool.target}; install the vendor's libraries with: "
            f"pip install ai-edge-litert-sdk-{_SDKS.get(tool.target, tool.target)}\n{cause}".strip()
        )
    return output, BuildError(f"LiteRT's compiler {ending(status)}{': ' * bool(cause)}{cause}")
