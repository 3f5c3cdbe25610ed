"""From a captured run of the `aot` package to a mapping."""

from pathlib import Path

import msgspec

from opmap.compilers.litert.npu import hook, results
from opmap.errors import OpmapError
from opmap.mapping import Mapping
from opmap.running.captured import Captured


def collect(capture: Captured) -> Mapping:
    settings = results.Settings(**msgspec.json.decode(capture.read(hook.RUN)))
    output = capture.open(hook.LOG, "LiteRT's log")
    compiled = capture.open(hook.COMPILED, "LiteRT's output") if hook.COMPILED in capture.files else None
    # By default the package goes on after a failure, so a report would be taken for that of a compiled model.
    is_usable = compiled or results.took_nothing(output)
    if not is_usable or not (mapping := results.to_mapping(capture.open(hook.SOURCE), compiled, output, settings)):
        chip, cause = settings.options.get("soc_model", ""), results.failure(output)
        raise OpmapError(f"{capture.name}: the build for {settings.target} {chip} failed{': ' * bool(cause)}{cause}")
    mapping.record.build.model = capture.model and Path(capture.model).stem
    return mapping
