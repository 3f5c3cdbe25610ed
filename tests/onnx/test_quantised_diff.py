"""A model against its copies from ONNX Runtime's quantiser, and against the results of `opmap fix`."""

import re
import warnings

import pytest
from msgspec.structs import replace

import opmap
from opmap.diffing.quantisation import conversions
from opmap.render.diff_summary import headline
from opmap.render.diff_text import render_diff
from opmap.reports.layers import in_layer, layer_path
from opmap.reports.roles import roles
from opmap.reports.times import Times
from tests.onnx.models import Model, random_model, transformer
from tests.onnx.runtime import optimise

pytestmark = pytest.mark.onnxruntime

QNN = ["soc_model=60", "htp_arch=73"]
WAYS = ["dynamic", "QDQ", "QOperator"]


def quantised(model, way, folder):
    import numpy as np
    import onnx
    from onnxruntime import quantization

    class Samples(quantization.CalibrationDataReader):
        def __init__(self):
            types = {each.name: each.type.tensor_type for each in onnx.load_from_string(model).graph.input}
            random = np.random.default_rng(0).random
            dtypes = {name: onnx.helper.tensor_dtype_to_np_dtype(each.elem_type) for name, each in types.items()}
            shapes = {name: [size.dim_value or 2 for size in each.shape.dim] for name, each in types.items()}
            self.left = [{name: (2 * random(shapes[name])).astype(dtypes[name]) for name in types}]

        def get_next(self):
            return self.left.pop() if self.left else None

    source, copy, unsigned = folder / "float.onnx", folder / "copy.onnx", quantization.QuantType.QUInt8
    source.write_bytes(model)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        if way == "dynamic":
            quantization.quantize_dynamic(source, copy, weight_type=unsigned)
        else:
            form = quantization.QuantFormat[way]
            quantization.quantize_static(source, copy, Samples(), quant_format=form, activation_type=unsigned)
    return copy.read_bytes()


def on_cpu(model, folder):
    return opmap.report(model, optimise(model, folder / "optimised.onnx"))


def wrong_pairs(found, old, new):
    """By the names in `old` and `new`, which the quantiser continues."""
    converting = conversions(old)
    pairs = [pair for pair in found.pairs if None not in pair and pair[0] not in converting]
    names = [(old.operators[first].name, new.operators[second].name) for first, second in pairs]
    return [(first, second) for first, second in names if first != re.sub("(_MatMul)?_quant$", "", second)]


@pytest.mark.parametrize("way", WAYS)
@pytest.mark.parametrize("seed", [None, 0])
def test_each_operator_pairs_with_its_quantised_form(seed, way, tmp_path):
    model = transformer() if seed is None else random_model(seed)
    old, new = on_cpu(model, tmp_path), on_cpu(quantised(model, way, tmp_path), tmp_path)
    found = opmap.diff(old, new)
    assert wrong_pairs(found, old, new) == []
    assert found.regressions == []
    assert "added" not in {change.counted_as for change in found.changes}
    paired = {first for first, second in found.pairs if second is not None}
    assert {index for index, operator in enumerate(old.operators) if operator.macs != 0} <= paired
    assert re.search(r"\d+ quantised.* \d+ conversions added", headline(found))
    assert set(opmap.diff(new, old).pairs) == {pair[::-1] for pair in found.pairs}


def profiled(model, folder):
    import numpy as np
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.enable_profiling, options.profile_file_prefix = True, str(folder / "profile")
    session = onnxruntime.InferenceSession(model, options, ["CPUExecutionProvider"])
    for _ in range(2):
        session.run(None, {"x": np.ones((1, 4, 16), "float32")})
    return opmap.report(model, optimise(model, folder / "optimised.onnx"), profiles=[session.end_profiling()])


def test_a_dynamically_quantised_product_has_its_time_in_its_own_layer_and_names_its_row(tmp_path):
    import numpy as np
    from onnx import helper, numpy_helper

    nodes, x = [], "x"
    values = {"w": np.eye(16), "b": np.ones(16), "root": 2**0.5, "one": 1, "half": 0.5}
    weights = [numpy_helper.from_array(np.array(value, "float32"), name) for name, value in values.items()]

    def add(layer, op, *inputs):
        name = f"/{layer}/{op}_{len(nodes)}"
        nodes.append(helper.make_node(op, inputs, [f"{name}_output_0"], name))
        return nodes[-1].output[0]

    for block in ("first", "second"):
        x = add(f"{block}/dense", "Add", add(f"{block}/dense", "MatMul", x, "w"), "b")
        act = f"{block}/gelu"
        gate = add(act, "Add", add(act, "Erf", add(act, "Div", x, "root")), "one")
        x = add(act, "Mul", add(act, "Mul", x, gate), "half")
    ends = [[helper.make_tensor_value_info(name, 1, [1, "length", 16])] for name in ("x", x)]
    graph, opsets = helper.make_graph(nodes, "g", *ends, weights), [helper.make_opsetid("", 13)]
    model = helper.make_model(graph, opset_imports=opsets, ir_version=8).SerializeToString()
    old, new = profiled(model, tmp_path), profiled(quantised(model, "dynamic", tmp_path), tmp_path)

    assert Times(new, roles(new)).within(in_layer(new, "second/dense")) > 0
    for report, microseconds in ((old, 100), (new, 1)):  # so that every row is a change
        report.timings = [replace(timing, microseconds=microseconds) for timing in report.timings]
    text = render_diff(opmap.diff(old, new))
    assert re.search(r"DynamicQuantizeMatMul %.*# second/dense\n", text)
    assert re.search(r"\nregrouped +2 Erf +host +BiasGelu -> Gelu\n", text)


@pytest.mark.parametrize("way", WAYS)
def test_what_a_quantiser_adds_to_a_model_with_module_notes_is_in_no_wrong_or_made_up_layer(way, tmp_path):
    model = Model()

    def add(module, op, *inputs):
        result = model.add(op, *inputs)
        model.nodes[-1].name = f"node_{op}_{len(model.nodes)}"
        model.nodes[-1].metadata_props.add(key="pkg.torch.onnx.name_scopes", value=str(["", module, "call"]))
        return result

    x = add("net.norm", "Erf", model.input(shape=[4, 8]))
    x = add("net.fc", "Add", add("net.fc", "MatMul", x, model.weight(8, 8)), model.weight(8))
    x = add("net.out", "MatMul", add("net.act", "Erf", x), model.weight(8, 8))
    report = on_cpu(quantised(model.bytes(add("net.end", "Erf", x)), way, tmp_path), tmp_path)
    products = ["/".join(layer_path(each)) for each in report.operators if each.macs]
    expected = {"dynamic": ["net/fc", "net"], "QDQ": ["net/fc", "net/out"], "QOperator": ["net", "net"]}
    assert products == expected[way]
    assert {layer_path(each)[:1] for each in report.operators} <= {("net",), ()}


def preprocessed(model, folder):
    from onnxruntime.quantization.shape_inference import quant_pre_process

    (folder / "raw.onnx").write_bytes(model)
    quant_pre_process(folder / "raw.onnx", folder / "ready.onnx", skip_symbolic_shape=True)
    return (folder / "ready.onnx").read_bytes()


def without_names(model):
    import onnx

    parsed = onnx.load_from_string(model)
    for node in parsed.graph.node:
        node.name = ""
    return parsed.SerializeToString()


def with_batch_norms(*extra):
    model = Model()
    x = model.input()
    for activation in ("Relu", "HardSwish", "Mish", *extra):
        statistics = [*(model.weight(8) for _ in range(3)), model.add("Abs", model.weight(8))]
        normalised = model.add("BatchNormalization", model.add("Conv", x, model.weight(8, 8, 1, 1)), *statistics)
        x = model.add("Add", model.add("Conv", model.add(activation, normalised), model.weight(8, 8, 1, 1)), x)
    return model.bytes(model.add("Add", model.add("MatMul", x, model.weight(4, 4)), model.weight(4)))


@pytest.mark.parametrize("way", [None, "dynamic", "QDQ"])
@pytest.mark.parametrize("case", ["bert", "batch norms", "layer norms"])
def test_preprocessing_reorders_nothing_and_names_are_not_needed(case, way, corpus, tmp_path):
    def compared(model):
        copy = preprocessed(model, tmp_path)
        return opmap.diff(on_cpu(model, tmp_path), on_cpu(quantised(copy, way, tmp_path) if way else copy, tmp_path))

    bert = (corpus / "fusion/bert-symbolic/source.onnx").read_bytes
    model = {"bert": bert, "batch norms": with_batch_norms, "layer norms": lambda: random_model(2)}[case]()
    named, unnamed = compared(model), compared(without_names(model))
    for found in (named, unnamed):
        assert found.regressions == []
        assert {"added", "reordered"}.isdisjoint(change.counted_as for change in found.changes)
    assert {pair for pair in unnamed.pairs if None not in pair} == {pair for pair in named.pairs if None not in pair}
    if case == "bert":
        assert wrong_pairs(named, named.old, named.new) == []
        assert "edited" not in headline(named)


@pytest.mark.parametrize("way", [None, "QDQ"])
@pytest.mark.parametrize("seed", [18, 36, 40, 71, 74, 90, 223])
def test_a_preprocessed_model_that_is_optimised_again_passes_the_gate(seed, way, tmp_path):
    """These have reused names, a Mish after a Tanh, outputs that are copies, and products between reshapes."""
    model = random_model(seed, named=seed % 2 == 0)
    copy = preprocessed(model, tmp_path)
    found = opmap.diff(on_cpu(model, tmp_path), on_cpu(quantised(copy, way, tmp_path) if way else copy, tmp_path))
    assert found.regressions == []
    assert "unknown" not in {operator.status for operator in found.new.operators}


@pytest.mark.parametrize("strip", [bytes, without_names])
def test_an_operator_added_before_preprocessing_is_still_a_regression(strip, tmp_path):
    copy = quantised(preprocessed(strip(with_batch_norms("Erf")), tmp_path), "QDQ", tmp_path)
    found = opmap.diff(on_cpu(strip(with_batch_norms()), tmp_path), on_cpu(copy, tmp_path))
    assert sorted(change.op for change in found.changes if change.regression) == ["Add", "Conv", "Conv", "Erf"]


def test_the_quantised_copy_of_another_model_is_unrelated(tmp_path):
    other = on_cpu(quantised(transformer(), "QDQ", tmp_path), tmp_path)
    with pytest.raises(opmap.OpmapError, match="unrelated models"):
        opmap.diff(on_cpu(random_model(0), tmp_path), other)


def test_transformers_of_one_width_are_unrelated(corpus):
    cases = [corpus / "fusion" / case for case in ("vit", "bert-symbolic")]
    with pytest.raises(opmap.OpmapError, match="unrelated models"):
        opmap.diff(*(opmap.report(case / "source.onnx", case / "partitioned.onnx") for case in cases))


def test_an_operator_added_while_quantising_is_still_a_regression(tmp_path):
    def network(*extra):
        model = Model()
        x = model.add("Conv", model.input(), model.weight(8, 8, 1, 1))
        for op in extra:
            x = model.add(op, x)
        return model.bytes(model.add("Conv", x, model.weight(4, 8, 3, 3)))

    found = opmap.diff(on_cpu(network(), tmp_path), on_cpu(quantised(network("Erf"), "QDQ", tmp_path), tmp_path))
    assert [change.op for change in found.changes if change.regression] == ["Erf"]


def test_on_qnn_a_quantised_copy_regresses_only_where_operators_fall_and_its_fix_does_not(corpus, tmp_path):
    old = opmap.compile(corpus / "unfixed/roberta-float.onnx", "qnn", options=QNN)
    fixed = opmap.fix(corpus / "unfixed/roberta-dynamic-int8.onnx", "qnn", options=QNN, output=tmp_path / "f.onnx")
    found = opmap.diff(old, fixed.before)
    assert [change.op for change in found.changes if change.regression] == ["Gather"] * 3
    assert headline(found).endswith("12 quantised, 47 conversions added")
    assert headline(opmap.diff(fixed.before, fixed.after)).endswith("operators: 3 moved, 3 conversions deleted")
    assert opmap.diff(old, fixed.after).regressions == []


@pytest.mark.parametrize("named", [True, False])
def test_an_operator_that_fix_wrote_out_is_one_rewritten_operator(named, tmp_path):
    import onnx

    from opmap.formats.onnx.fixing.rules import RULES
    from tests.fix.support import rewrite

    model = Model(named)
    x = model.add("Mish", model.add("Conv", model.input(), model.weight(8, 8, 1, 1)))
    source = onnx.shape_inference.infer_shapes(onnx.load_from_string(model.bytes(model.add("Tanh", x))))
    fixed, _ = rewrite(source, next(rule for rule in RULES if rule.name == "expand"))
    found = opmap.diff(*(on_cpu(each.SerializeToString(), tmp_path) for each in (source, fixed)))
    assert headline(found) == "3 -> 5 operators: 1 rewritten"
    assert [(change.old_op, change.op) for change in found.changes] == [
        (None, "Softplus"),
        (None, "Tanh"),
        ("Mish", "Mul"),
    ]
    assert found.regressions == []
