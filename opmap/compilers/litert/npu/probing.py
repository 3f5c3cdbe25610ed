"""A plug-in's answer to `opmap probe`: whether it selects every operator, and then compiles them."""

from collections.abc import Mapping
from types import MappingProxyType

from opmap.compilers.litert.npu import driver, log, results
from opmap.compilers.litert.npu.tool import Tool
from opmap.running.job import Job


class Prober:
    sizes: Mapping[str, int] = MappingProxyType({})
    is_host = False

    def __init__(self, job: Job) -> None:
        self._tool = Tool(job.target, job.options)

    def refusal(self, job: Job) -> str | None:
        output, error = driver.attempt(self._tool, job, job.artifact)
        if error and not results.took_nothing(output):
            raise error
        subgraphs = [subgraph for run in log.read(output.text) for subgraph in run.subgraphs]
        if subgraphs and all(each.selected == each.total for each in subgraphs):
            return None
        return next((verdict.refusal.text for each in subgraphs for verdict in each.verdicts), "")
