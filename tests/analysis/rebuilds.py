"""Removes a finding's causes from a seeded model, builds it again with the real compiler, and compares the gain."""

import json
import os
import subprocess
import sys
from typing import NamedTuple

import opmap
from tests.onnx.models import random_model
from tests.tflite.models import Vector
from tests.tflite.random_models import Network


class NotBuiltError(Exception):
    """The compiler failed on a model."""


class Outcome(NamedTuple):
    before: int  # regions
    predicted: int
    after: int
    predicted_bytes: int | None  # no longer moved
    saved_bytes: int | None


def outcomes(build, folder, seed, blocks):
    """One for each island finding of a model. `build` is `vela` or `qnn`."""
    report = build(folder, seed, blocks, ())
    for finding in report.findings:
        if finding.code == "host-island":
            rebuilt = build(folder, seed, blocks, finding.indices)
            moved, left = _boundary_bytes(report), _boundary_bytes(rebuilt)
            saved = None if None in (moved, left) else moved - left
            before = len(report.regions)
            yield Outcome(before, before - finding.gain.regions, len(rebuilt.regions), finding.gain.bytes, saved)


def _boundary_bytes(report):
    sizes = [size for region in report.regions for size in (region.bytes_in, region.bytes_out)]
    return None if None in sizes else sum(sizes)


def _case(folder, seed, fixed):
    case = folder / f"{seed}-{hash(tuple(fixed)):x}"
    case.mkdir(parents=True, exist_ok=True)
    return case


def vela(folder, seed, blocks, fixed):
    """The operators with the indices in `fixed` become an int8 LEAKY_RELU. Even seeds are for U55, odd ones for U85."""
    network = Network(seed, "unique", same_scales=False)
    network.build(blocks, scattered=False)
    model = network.model
    for index in fixed:
        operator = model.operators[index]
        operator.update({0: ("I", model.codes.setdefault("LEAKY_RELU", len(model.codes))), 3: ("B", 75)})
        operator[4] = {0: ("f", 0.1)}
        result = model.tensors[int.from_bytes(operator[2].data[:4], "little")]
        result.update({1: ("B", 9), 4: result.get(4) or {2: Vector("f", [0.05]), 3: Vector("q", [0])}})
    case = _case(folder, seed, fixed)
    if not (case / "output").exists():
        (case / "m.tflite").write_bytes(model.bytes())
        target = ("ethos-u55-128", "ethos-u85-256")[seed % 2]
        command = [sys.executable, "-m", "ethosu.vela", "m.tflite", "--accelerator-config", target, "--enable-debug-db"]
        (case / "log").write_bytes(subprocess.run(command, cwd=case, capture_output=True, check=True).stdout)
    logs = [case / "output/m_debug.xml", case / "log"]
    return opmap.report(case / "m.tflite", case / "output/m_vela.tflite", logs=logs)


def qnn(folder, seed, blocks, fixed):
    """The nodes with the indices in `fixed` become a LeakyRelu, each with its own slope so that none are merged."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    import onnx
    import onnxruntime as ort
    import onnxruntime_qnn as plugin

    model = onnx.load_from_string(random_model(seed, blocks))
    for node in model.graph.node:  # ONNX Runtime fails to save a model in which it has expanded one of these
        node.op_type = {"Selu": "Celu", "Softsign": "Sinh", "Mish": "Tanh"}.get(node.op_type, node.op_type)
    for index in fixed:
        node = model.graph.node[index]
        node.CopyFrom(onnx.helper.make_node("LeakyRelu", node.input[:1], node.output, node.name, alpha=index / 1000))
    case = _case(folder, seed, fixed)
    if not (case / "ctx.onnx").exists():
        onnx.save(model, case / "m.onnx")
        if all(device.ep_name != plugin.get_ep_name() for device in ort.get_ep_devices()):
            ort.register_execution_provider_library(plugin.get_ep_name(), plugin.get_library_path())
        options = ort.SessionOptions()
        options.log_severity_level = 3
        options.add_session_config_entry("ep.context_enable", "1")
        options.add_session_config_entry("ep.context_file_path", str(case / "ctx.onnx"))
        options.add_session_config_entry("session.record_ep_graph_assignment_info", "1")
        devices = [device for device in ort.get_ep_devices() if device.ep_name == plugin.get_ep_name()]
        options.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "60", "htp_arch": "73"})
        try:
            session = ort.InferenceSession(str(case / "m.onnx"), options, enable_fallback=False)
        except Exception as error:  # its classes share no other base
            raise NotBuiltError(str(error)) from None
        record = [
            {"ep_name": each.ep_name, "nodes": [{"name": n.name, "op_type": n.op_type} for n in each.get_nodes()]}
            for each in session.get_provider_graph_assignment_info()
        ]
        (case / "assignment.json").write_text(json.dumps(record))
    return opmap.report(case / "m.onnx", case / "ctx.onnx", logs=[case / "assignment.json"])
