"""The arithmetic of sizes with the real QNN provider, scored against ONNX Runtime's own assignment record."""

import json

import pytest

import opmap
from tests.onnx.models import Model
from tests.onnx.sizes import sizes_model

pytestmark = pytest.mark.onnxruntime

COMPILE = ("compile", "m.onnx", "--target", "qnn", "--report", "r.json", "--", "soc_model=60", "htp_arch=73")


def assignment(path):
    """The record of a session like the one that `opmap compile` builds."""
    import onnxruntime as ort

    from opmap.compilers.onnxruntime import driver, hook

    provider, options = driver.find_provider(ort, "qnn"), ort.SessionOptions()
    options.add_session_config_entry(hook.RECORD, "1")
    options.add_session_config_entry("ep.context_enable", "1")
    devices = [device for device in ort.get_ep_devices() if device.ep_name == provider]
    options.add_provider_for_devices(devices, {"backend_type": "htp", "soc_model": "60", "htp_arch": "73"})
    return hook.assignment(ort.InferenceSession(path, options))


def misplaced(report, record):
    """The operators that the record contradicts. In a region, a merged duplicate counts as a member."""
    ran = {
        node["name"]: "host" if part["ep_name"].startswith("CPU") else "offloaded"
        for part in record
        for node in part["nodes"]
    }
    kept = {(op.op, op.placements) for op in report.operators if ran.get(op.name) == "offloaded"}
    return [
        (op.name, op.status)
        for op in report.operators
        if op.status != ran.get(op.name, "removed") and (op.name in ran or (op.op, op.placements) not in kept)
    ]


@pytest.mark.parametrize("seed", [0, 1, 10, 13, 14, 15, 33, 46, 55])
def test_sizes_are_placed_as_the_runtime_records(tmp_path, seed):
    (source := tmp_path / "m.onnx").write_bytes(sizes_model(seed))
    record = assignment(source)
    (saved := tmp_path / "record.json").write_text(json.dumps(record))
    compiled = tmp_path / "m_ctx.onnx"
    for second, logs in ((compiled, []), (compiled, [saved]), (None, [saved])):
        report = opmap.report(source, second, logs=logs)
        assert misplaced(report, record) == []
        assert "mismatch" not in [finding.code for finding in report.findings]


def test_a_not_goes_into_each_where_that_reads_it(cli, tmp_path):
    model = Model()
    x = model.input()
    mask = model.add("Not", model.add("Greater", x, model.constant(0)))
    for _ in range(2):
        x = model.add("Where", model.add("Cast", mask, to=9), model.constant(-1), model.add("Sigmoid", x))
    (tmp_path / "m.onnx").write_bytes(model.bytes(x))
    cli(*COMPILE)
    assert [op.status for op in opmap.load(tmp_path / "r.json").operators if op.op == "Not"] == ["offloaded"]


def test_a_build_for_the_cpu_has_nothing_to_fix(cli, tmp_path):
    model = Model()
    (tmp_path / "m.onnx").write_bytes(model.bytes(model.add("Conv", model.input(), model.weight(8, 8, 1, 1))))
    cli("compile", "m.onnx", "--target", "cpu", "--report", "r.json")
    report = opmap.load(tmp_path / "r.json")
    assert (report.findings, report.operators[0].reason) == ([], None)


def test_the_fix_that_joins_robertas_regions_is_the_one_finding(cli, tmp_path, corpus):
    (tmp_path / "m.onnx").write_bytes((corpus / "unfixed" / "roberta-dynamic-int8.onnx").read_bytes())
    cli(*COMPILE)
    (finding,) = opmap.load(tmp_path / "r.json").findings
    assert (finding.code, finding.gain.regions, finding.minor) == ("host-island", 1, False)
