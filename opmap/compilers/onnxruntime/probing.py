"""A provider's answer to `opmap probe`, from ONNX Runtime's record of which provider took which node."""

import ctypes
import os
from contextlib import suppress
from importlib import import_module

import msgspec

from opmap.compilers.onnxruntime import driver
from opmap.compilers.onnxruntime.hook import CPU
from opmap.compilers.onnxruntime.observing import qnn
from opmap.compilers.onnxruntime.options import parse_options
from opmap.compilers.onnxruntime.reasons import Trace
from opmap.errors import BuildError
from opmap.formats.operation import OPTIMISED_AWAY
from opmap.running.job import Job

_CONVERSIONS = {"DequantizeLinear", "QuantizeLinear"}


class Prober:
    def __init__(self, job: Job) -> None:
        os.environ["ORT_DISABLE_TELEMETRY"] = "1"
        import onnxruntime

        self._runtime, self._chosen = onnxruntime, parse_options(job)
        self._provider = driver.find_provider(onnxruntime, job.target)
        self.sizes = {name: int(size) for name, size in self._chosen.dimension}
        self.is_host = self._provider == CPU
        self._chosen.config.append(("ep.context_enable", "0"))
        settings = dict(self._chosen.provider_options)
        if self._provider == qnn.QNN and settings.get("backend_path", settings.get("backend_type", "htp")) == "htp":
            with suppress(ImportError, AttributeError, OSError):  # loading the back end is most of a refusal's time
                ctypes.CDLL(import_module("onnxruntime_qnn").get_qnn_htp_path())

    def refusal(self, job: Job) -> str | None:
        try:
            record = driver.compile_model(self._runtime, job, self._provider, self._chosen)
        except BuildError as error:
            if "NOT_IMPLEMENTED" not in str(error):  # the provider refused it, and the CPU has no kernel either
                raise
            return _reason(job) or "there is no kernel for its types"
        if any(subgraph.ep_name != self._provider for subgraph in record):
            return _reason(job)
        taken = {node.op_type for subgraph in record for node in subgraph.nodes}
        return None if taken - _CONVERSIONS else OPTIMISED_AWAY


def _reason(job: Job) -> str:
    """Only QNN gives one. The operator's own counts before those of its conversions."""
    trace = job.folder / qnn.TRACE
    if not (refusals := msgspec.json.decode(trace.read_bytes(), type=Trace).refusals if trace.exists() else []):
        return ""
    op, name, reason = min(refusals, key=lambda refusal: refusal.op_type in _CONVERSIONS)
    return reason.strip().removesuffix(f"{op} node `{name}` will not be assigned to QNN EP.")
