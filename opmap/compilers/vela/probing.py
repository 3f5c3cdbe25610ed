"""Vela's answer to `opmap probe`: whether the model that it writes holds nothing but `ethos-u` operators."""

from collections.abc import Mapping
from types import MappingProxyType

from ethosu.vela import vela

from opmap.compilers.vela.driver import forget_earlier_models, take_own_options
from opmap.compilers.vela.output import CODE
from opmap.compilers.vela.records.reasons import read_runs
from opmap.errors import BuildError
from opmap.formats import tflite
from opmap.formats.operation import OPTIMISED_AWAY
from opmap.inputs import Input, read_text
from opmap.running.job import Job


class Prober:
    sizes: Mapping[str, int] = MappingProxyType({})
    is_host = False

    def __init__(self, job: Job) -> None:
        """Importing this module has loaded Vela."""

    def refusal(self, job: Job) -> str | None:
        forget_earlier_models()
        _, options = take_own_options(job)  # the default output is TFLite, and Vela 3 has no option to ask for it
        fixed = ["--accelerator-config", job.target, "--output-dir", str(job.folder)]
        if vela.main([*options, *fixed, "--", job.model]):
            raise BuildError(read_text(job.log).strip().rpartition("\n")[2])
        (compiled,) = job.folder.glob("*.tflite")
        left = {node.op for node in tflite.read(Input(compiled.name, compiled.read_bytes())).operators}
        if left <= {CODE}:
            return None if left else OPTIMISED_AWAY
        return next((message.text for run in read_runs(read_text(job.log)) for message in run), "")
