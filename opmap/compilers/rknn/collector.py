"""From a build that opmap watched or ran to a mapping."""

import json
from pathlib import Path

from opmap import formats
from opmap.compilers.rknn import hook
from opmap.compilers.rknn.log import read_logs
from opmap.compilers.rknn.matching import match
from opmap.compilers.rknn.options import read_value
from opmap.errors import OpmapError
from opmap.graph import HOST, Graph
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal
from opmap.reports.model import Build
from opmap.running.captured import Captured


def collect(captured: Captured) -> Mapping:
    build = json.loads(captured.read(hook.SETTINGS))
    if hook.SOURCE not in captured.files:
        raise OpmapError(f"{captured.name}: opmap follows a build only if its RKNN object has called load_onnx")
    log = Input("the toolkit's log", captured.read(hook.LOG), role="log")
    mapping = map_build(formats.read(captured.open(hook.SOURCE)), log, build["version"], build["settings"])
    mapping.record.build.model = Path(captured.name).stem
    return mapping


def map_build(source: Graph, log: Input, version: str, settings: dict[str, str]) -> Mapping:
    """`settings` are those of `hook.changed_settings`."""
    if not (builds := read_logs([log])):
        raise OpmapError(f"{source.origin}: the toolkit printed no table of layers")
    mapping, options = match(source, builds[0], is_trusted=True), dict(sorted(settings.items()))
    if len(builds) > 1:
        mapping.record.notes.append("The toolkit built the model for several shapes. This is the first.")
    target = options.pop("target_platform", "").lower() or None
    mapping.record.build = Build(None, f"RKNN-Toolkit2 {version}", target, options, all_options=True)
    _explain_op_target(mapping, read_value(options.get("op_target", "{}")))
    return mapping


def _explain_op_target(mapping: Mapping, targets: object) -> None:
    """The log does not mention the option. Its keys are operators' results, or kinds of layer."""
    keys = {key for key, target in targets.items() if str(target).lower() == "cpu"} if isinstance(targets, dict) else ()
    for operator, found in mapping.matches.items() if keys else ():
        kinds = [layer.op for layer in found.counterparts if layer.placement.target == HOST]
        if kinds and any(
            name in keys for name in (*kinds, *[each.tensor for each in mapping.source.results(operator)])
        ):
            mapping.record.reasons[operator] = Refusal("left on the CPU by op_target", "on purpose")
