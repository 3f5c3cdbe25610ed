"""XNNPACK's answer to `opmap probe`, from the nodes that LiteRT's interpreter lists."""

from collections.abc import Mapping
from types import MappingProxyType

from opmap.compilers.litert import driver, interpreter
from opmap.graph import ON_HOST
from opmap.running.job import Job


class Prober:
    sizes: Mapping[str, int] = MappingProxyType({})
    is_host = False

    def __init__(self, job: Job) -> None:
        """LiteRT is loaded already, as it also writes the models."""

    def refusal(self, job: Job) -> str | None:
        places = interpreter.placements(driver.load(job.model)).get(0, (ON_HOST,))
        return "" if ON_HOST in places else None
