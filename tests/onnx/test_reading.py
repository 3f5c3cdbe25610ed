"""The ONNX reader: weights, computed shapes, subgraphs and functions."""

import tracemalloc
from contextlib import suppress

import pytest

import opmap
from opmap import formats, limits
from opmap.formats.onnx.dimensions import fix_dimensions, symbolic_dimensions
from opmap.formats.protobuf import header
from opmap.inputs import open_input
from tests.onnx.models import Model, control_model, one_region, parsed, random_model, rewired, transformer
from tests.onnx.runtime import optimise, tensors
from tests.truth import mutations

pytestmark = pytest.mark.onnxruntime


def read(data):
    return formats.read(open_input(data))


def shown(data):
    """The type of each value, as the listing has it."""
    graph = read(data)
    return {node.tensor: graph.lines[node.line].partition(": ")[2].partition(" = ")[0] for node in graph.operators}


def test_a_file_past_2_gib_is_read_without_its_weights(tmp_path):
    model, size = Model(), 3 * 2**30
    y = model.add("MatMul", model.add("Reshape", model.input(shape=[2, 2**14]), model.constant([1, -1], "int64")), "w")
    # protobuf merges a second `graph` field into the first, so that the weight can be a hole at the file's end.
    tensor = model.onnx.TensorProto(name="w", data_type=1, dims=[2**15, size >> 17]).SerializeToString() + header(
        9, size
    )
    graph = header(5, len(tensor) + size) + tensor
    with (tmp_path / "m.onnx").open("wb") as file:
        file.write(model.bytes(y) + header(7, len(graph) + size) + graph)
        file.truncate(file.tell() + size)
    compiled = one_region(model.bytes(y))
    tracemalloc.start()
    report = opmap.report(tmp_path / "m.onnx", compiled)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert report.operators[1].macs == size // 4
    assert peak < 2**26


def test_the_size_limit_leaves_out_constants_and_embedded_contexts(monkeypatch):
    model = Model()
    weight = model.add("Constant", value=model.onnx.numpy_helper.from_array(model.np.ones((4, 5000), "float32")))
    source = model.bytes(model.add("MatMul", model.input(), weight))
    compiled = model.onnx.load_model_from_string(one_region(source))
    compiled.graph.node[0].attribute.append(model.onnx.helper.make_attribute("ep_cache_context", bytes(50_000)))
    files = [open_input(data) for data in (source, compiled.SerializeToString())]
    monkeypatch.setattr(limits, "FILE_BYTES", 2000)
    assert opmap.report(*files).operators[1].macs == 128 * 5000
    monkeypatch.setattr(limits, "FILE_BYTES", 100)
    with pytest.raises(opmap.OpmapError, match="without its weights, still larger"):
        opmap.report(*files)


@pytest.mark.parametrize("build", [transformer, lambda: random_model(4, 40, dynamic=True)])
def test_with_its_dimensions_fixed_every_shape_is_the_runtimes(build):
    graph = read(data := build())
    sizes = {name: {"batch": 1, "sequence": 5}[name] for name in symbolic_dimensions(graph)}
    _, values = tensors(data, sizes)
    found = {node.tensor: node.type.shape for node in fix_dimensions(graph, sizes) if node.tensor in values}
    assert found == {name: value.shape for name, value in values.items()}


def test_symbolic_sizes_keep_their_names_through_computed_shapes():
    types = shown(
        parsed("""main (float[batch, 3, height, 8] x, float[batch, past] old, float[4, 3, 3, 3] w) => (float[] rows)
        <int64 zero = {0}, int64 one = {1}, int64[1] rest = {-1}, int64[1] first = {0}, int64[1] two = {2}> {
            sizes = Shape(x) height = Gather(sizes, two) length = Squeeze(height)
            steps = Range(zero, length, one)
            shape = Concat<axis = 0>(height, rest) rows = Reshape(x, shape)
            back = Reshape(rows, sizes) flat = Flatten(back) joined = Concat<axis = 1>(old, flat)
            window = Conv<strides = [2, 2]>(x, w)
            longest = ReduceMax<keepdims = 0>(x) limit = Cast<to = 7>(longest) ticks = Range(zero, limit, one)
            found = NonZero(x) same = Shape(found) again = Reshape(found, same)
        }""")
    )
    assert [types[name] for name in ("steps", "rows", "back", "joined", "window", "ticks", "again")] == [
        "int64[height]",
        "float32[height,24*batch]",
        "float32[batch,3,height,8]",
        "float32[batch,24*height + past]",
        "float32[batch,4,f(height),3]",
        "int64[?]",
        "int64[4,?]",
    ]


def test_sizes_that_the_compiled_model_fixed_apply_to_the_source():
    report = opmap.report(transformer(1), one_region(transformer(1, (1, 8))))
    assert {op.status for op in report.operators if op.op in ("Shape", "Concat", "Range")} == {"removed"}
    assert report.regions[0].macs == 6 * 8 * 16 * 16 + 2 * 8 * 8 * 16
    with pytest.raises(opmap.OpmapError, match="no symbolic dimension 'length'; it has batch, sequence"):
        fix_dimensions(read(transformer(1)), {"length": 8})


def test_operators_in_subgraphs_and_functions_are_listed_placed_and_costed(tmp_path):
    source = control_model()
    report = opmap.report(source, optimise(source, tmp_path / "m.onnx"))
    assert [(op.function, op.op, op.calls, op.macs) for op in report.operators if op.macs != 0] == [
        ("choose.then_branch", "Conv", 1, 1024),
        ("repeat.body", "Conv", 1, 1024),
        ("Block", "Conv", 2, 2048),
        ("each.body", "MatMul", 1, 512),
    ]
    assert [(op.op, op.note) for op in report.operators if op.status != "host"] == [("Block", "inlined")] * 2
    assert [op.op for op in report.operators if op.function == "main"] == [
        "If",
        "Loop",
        "Block",
        "Block",
        "Scan",
        "Add",
    ]
    assert report.opsets == {"ai.onnx": 18, "own": 1}


def test_an_edit_inside_a_branch_shows_in_the_diff():
    old, new = (opmap.report(model, one_region(model)) for model in (control_model(), control_model(strides=2)))
    assert [(change.after.function, change.edits[0].attribute) for change in opmap.diff(old, new).changes] == [
        ("choose.then_branch", "strides")
    ]


def test_a_branch_that_fixed_sizes_decide_is_inlined(tmp_path):
    source = parsed("""main (float[batch, 4] x) => (float[] y) <int64 zero = {0}, int64 one = {1}> {
        sizes = Shape(x) batch = Gather(sizes, zero) single = Equal(batch, one)
        [choose] a = If(single) <then_branch = first () => (float[] r) { [inner] t = Asinh(x) r = Tanh(t) },
                                 else_branch = second () => (float[] r) { r = Sinh(x) }>
        y = Abs(a) }""")
    report = opmap.report(source, optimise(source, tmp_path / "m.onnx", sizes={"batch": 1}))
    assert [op.op for op in report.operators if op.status != "removed"] == ["Abs", "Asinh", "Tanh"]
    assert {op.status for op in report.operators} == {"host", "removed"}


def test_a_value_that_grows_in_a_loop_has_no_fixed_size():
    source = parsed("""main (float[1, 4] x, float[4, 4] w, int64 n, bool flag) => (float[] y) {
        y = Loop(n, flag, x) <body = step (int64 i, bool go, float[] s) => (bool on, float[] r) {
            on = Identity(go) product = MatMul(s, w) r = Concat<axis = 0>(s, product) }> }""")
    assert [op.macs for op in opmap.report(source, source).operators if op.op == "MatMul"] == [None]


def test_functions_that_never_end_are_refused_at_once():
    main = "main (float[1] x) => (float[1] y) { y = own.F0(x) }"
    doubling = [f"function F{n} (a) => (c) {{ b = own.F{n + 1}(a) c = own.F{n + 1}(b) }}" for n in range(40)]
    for functions, message in [
        (" ".join(doubling), "more than the limit of 2,000,000 operators"),
        ("function F0 (a) => (b) { b = own.F0(a) }", "its functions call themselves"),
    ]:
        with pytest.raises(opmap.OpmapError, match=message):
            read(parsed(main, functions))


def test_the_path_comes_from_the_exporters_name_scopes():
    model = Model()
    y = model.add("Transpose", model.add("Relu", model.input()))
    scopes = "['', 'net', 'net.layers.0', 'net.layers.0.act', 'relu']"
    model.nodes[0].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=scopes)
    assert [node.path for node in read(model.bytes(y)).operators] == [("net", "layers", "0", "act")] * 2


def test_damage_to_shapes_subgraphs_and_kernels_gives_a_report_or_an_error(tmp_path):
    reports, runs = 0, []
    for source in (control_model(), transformer(1, width=4)):
        optimised = optimise(source, tmp_path / "m.onnx")
        runs += [(data, optimised) for damage in (mutations, rewired) for data in damage(source, 25)]
        runs += [(source, data) for damage in (mutations, rewired) for data in damage(optimised, 25)]
    for first, second in runs:
        with suppress(opmap.OpmapError):
            reports += bool(opmap.report(first, second))
    assert 0 < reports < len(runs)
