"""Profiles of providers that cannot run here, laid out as ONNX Runtime's source writes them."""

import json

import pytest

import opmap

onnx = pytest.importorskip("onnx", reason="needs onnx")

CUDA, DML, WEBGPU, CPU = (f"{name}ExecutionProvider" for name in ("CUDA", "Dml", "WebGpu", "CPU"))


def model(*names, ops=("Sin", "Cos")):
    tensors = ["x", *"abcdef"[: len(ops) - 1], "y"]
    nodes = [onnx.helper.make_node(op, [tensors[at]], [tensors[at + 1]], names[at]) for at, op in enumerate(ops)]
    x, y = (onnx.helper.make_tensor_value_info(name, 1, [1, 4, 4, 4]) for name in "xy")
    return onnx.helper.make_model(onnx.helper.make_graph(nodes, "g", [x], [y])).SerializeToString()


def event(category, name, start, time, thread=1, **arguments):
    return {"cat": category, "tid": thread, "dur": time, "ts": start, "name": name, "args": arguments}


def run(number, kernels, time=1000, thread=1):
    """`kernels` has the name, type, provider and host's time of each, and then any times on a CUDA device."""
    start = now = number * 1000
    for index, (name, op, provider, own, *device) in enumerate(kernels):
        name = f"{name or f'{op}_{index}'}_kernel_time"
        yield event("Node", name, now, own, thread, op_name=op, provider=provider, node_index=str(index))
        yield from (event("Kernel", "k", now + 1, each, -1, op_name=op, parent_name=name) for each in device)
        now += own + 1
    yield event("Session", "model_run", start, time - 1, thread)


def runs(kernels, number=3):
    return [each for at in range(number) for each in run(at, kernels)]


def report_of(source, events):
    return opmap.report(source, profiles=[json.dumps(events).encode()])


def times(report):
    return [(timing.indices, timing.microseconds) for timing in report.timings]


@pytest.mark.parametrize("provider", [CUDA, DML, WEBGPU, "ROCMExecutionProvider"])
def test_queueing_and_waiting_are_no_kernels_time(provider):
    kernels = [("s", "Sin", provider, 5), ("Memcpy", "MemcpyToHost", provider, 800), ("c", "Cos", CPU, 30)]
    report = report_of(model("s", "c"), runs(kernels))
    assert (times(report), report.inference_time) == ([((1,), 30), ((), 969)], 999)
    assert report.timings[-1].name == f"queueing and waiting for {provider}"


@pytest.mark.parametrize("layout", ["after the node", "at the end", "without parents"])
def test_cuda_kernels_go_to_the_node_that_launched_them_without_the_warm_up(layout):
    cold, warm = ([("s", "Sin", CUDA, 5, *device), ("c", "Cos", CUDA, 5, 200)] for device in ([90] * 5, [100, 20]))
    events = [*run(0, cold), *run(1, warm), *run(2, warm)]
    if layout == "at the end":
        events.sort(key=lambda each: each["cat"] == "Kernel")
    for each in events if layout == "without parents" else ():
        each["args"].pop("parent_name", None)
    report = report_of(model("s", "c"), events)
    assert (times(report), report.warnings) == ([((0,), 120), ((1,), 200), ((), 679)], [])


@pytest.mark.parametrize("names", [("s", "t"), ("", ""), ("Sin_0", "a&b")])
def test_webgpu_shaders_go_to_their_nodes_by_order(names):
    events = runs([(name, "Sin", WEBGPU, 5) for name in names])
    for first in (900, 100, 300):
        events += [event("Api", f"{names[0]}&Sin&Sin", 0, first, -1), event("Api", f"{names[1]}&Sin&Sin", 0, 50, -1)]
    assert times(report_of(model(*names, ops=["Sin", "Sin"]), events)) == [((0,), 200), ((1,), 50), ((), 749)]


def test_a_replayed_graph_has_only_its_total():
    kernels = [("s", "Sin", CUDA, 5, 100), ("c", "Cos", CUDA, 5, 100)]
    report = report_of(model("s", "c"), [*runs(kernels, 2), *run(2, [], 301), *run(3, [], 301)])
    assert (times(report), report.runs) == ([((), 300)], 2)


@pytest.mark.parametrize("op", ["FusedInstanceNormalization", "DmlFusedInstanceNormalization"])
def test_directml_names_a_fused_operator_after_both_members(op):
    kernels = [("fused op (#0 'norm') + (#1 'relu')", op, DML, 600), ("sin", "Sin", DML, 300)]
    ops = ["InstanceNormalization", "Relu", "Sin"]
    report = report_of(model("norm", "relu", "sin", ops=ops), runs(kernels))
    assert (times(report), report.warnings) == ([((0, 1), 600), ((2,), 300), ((), 99)], [])
    with pytest.raises(opmap.OpmapError, match="another build"):
        report_of(model("other", "relu", "sine", ops=ops), runs(kernels))


@pytest.mark.parametrize("names", [('blocks["a"]', "dir\\x"), ("dir\\new", "c")])
def test_names_that_the_runtime_did_not_escape_are_read(names):
    events = runs([("FIRST", "Sin", CUDA, 5, 70), ("SECOND", "Cos", CPU, 9)])
    text = json.dumps(events, separators=(",", " : ")).replace('"name" : ', '"name" :')
    report = opmap.report(
        model(*names), profiles=[text.replace("FIRST", names[0]).replace("SECOND", names[1]).encode()]
    )
    assert [(timing.name, timing.microseconds) for timing in report.timings[:2]] == [(names[0], 70), (names[1], 9)]


def test_concurrent_runs_are_told_apart_by_their_threads():
    kernels = [("s", "Sin", CPU, 400), ("c", "Cos", CPU, 400)]
    events = [each for at in range(6) for each in run(at / 2, kernels, thread=at % 2)]
    report = report_of(model("s", "c"), events)
    assert (times(report), report.runs, report.warnings) == ([((0,), 400), ((1,), 400), ((), 199)], 4, [])


def test_events_that_are_missing_or_not_understood_are_said():
    source, events = model("s", "c"), runs([("s", "Sin", WEBGPU, 5), ("c", "Cos", CPU, 9)])
    [warning] = report_of(source, [*events, event("Api", "shader", 0, 5)]).warnings
    assert "1 event of the GPU could not be matched to a node, such as 'shader'" in warning
    events[-2]["name"] = "c_duration"
    unread, missing = report_of(source, events).warnings
    assert "could not be read, such as 'c_duration'" in unread
    assert "'c' is missing from 1 of 2 runs" in missing
    del events[0]["args"]["provider"]
    with pytest.raises(opmap.OpmapError, match="'s_kernel_time' lacks its provider"):
        report_of(source, events)


def test_tensorrt_waits_for_its_engine_so_a_region_keeps_the_hosts_time():
    provider, engine = "TensorrtExecutionProvider", "TRTKernel_graph_g_123_0"
    report = report_of(model("s", "c"), runs([(f"{provider}_{engine}_0", engine, provider, 500)]))
    assert times(report) == [((0, 1), 500), ((), 499)]
