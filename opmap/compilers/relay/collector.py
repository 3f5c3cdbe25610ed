"""From a captured Relay partitioning to a mapping."""

import json

from opmap import formats
from opmap.compilers.relay import hook
from opmap.compilers.relay.matching import match
from opmap.inputs import Input
from opmap.mapping import Mapping
from opmap.reports.model import Build
from opmap.running.captured import Captured


def collect(capture: Captured) -> Mapping:
    source, partitioned = (formats.read(Input(name, capture.read(name))) for name in (hook.SOURCE, hook.PARTITIONED))
    mapping = match(source, partitioned, is_one_build=True)
    settings = json.loads(capture.read(hook.TARGET)) if hook.TARGET in capture.files else {}
    mapping.traits.host, mapping.traits.launcher = settings.pop("host", None), settings.pop("launcher", None)
    version = capture.read(hook.VERSION).decode()
    mapping.record.build = Build(compiler=f"TVM {version}", target=settings.pop("target", None), options=settings)
    back_ends = set((mapping.record.build.target or "").split(",")) - {"", mapping.traits.host}
    mapping.traits.meant_for_host = bool(mapping.record.build.target) and not back_ends
    mapping.traits.integer_only = bool(back_ends) and back_ends <= {"ethos-u", "cmsis-nn"}
    return mapping
