"""From a build that opmap watched or ran to a mapping."""

import json
from pathlib import Path

from opmap import formats
from opmap.compilers.rknn import hook
from opmap.compilers.rknn.log import read_logs, which_build
from opmap.compilers.rknn.matching import match
from opmap.compilers.rknn.options import read_value
from opmap.errors import OpmapError
from opmap.formats.onnx.graph import MAIN
from opmap.graph import HOST, Graph
from opmap.inputs import Input
from opmap.mapping import Mapping, Refusal
from opmap.reports.model import Build
from opmap.running.captured import Captured


def collect(captured: Captured) -> Mapping:
    build = json.loads(captured.read(hook.SETTINGS))
    if hook.SOURCE not in captured.files:
        raise OpmapError(
            f"{captured.name}: opmap follows only a model that the same process has loaded with load_onnx. For a "
            "hybrid quantisation in two scripts, give `opmap report` the verbose log of each"
        )
    log = Input("the toolkit's log", captured.read(hook.LOG), role="log")
    mapping = map_build(formats.read(captured.open(hook.SOURCE)), log, build["version"], build["settings"])
    mapping.record.build.model = Path(captured.name).stem
    return mapping


def map_build(source: Graph, log: Input, version: str, settings: dict[str, str]) -> Mapping:
    """`settings` are those of `hook.changed_settings`."""
    if not (builds := read_logs([log])):
        raise OpmapError(f"{source.origin}: the toolkit printed no table of layers")
    own = {value.type.shape for value in source.inputs[MAIN] if value.type}
    build = max(builds, key=lambda each: own.issuperset(each.input_shapes))
    mapping, options = match(source, build, is_trusted=True), dict(sorted(settings.items()))
    if len(builds) > 1:
        mapping.record.notes.append(which_build(build, builds))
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
