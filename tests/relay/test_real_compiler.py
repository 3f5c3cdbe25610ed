"""Real Relay pipelines, against the truth that a run with a unique span on every call gives."""

import re

import pytest

import opmap
from tests.relay.support import mismatch

pytestmark = pytest.mark.relay


def tagged(module):
    """The module with each operator's span named by its place in the text."""
    from tvm import IRModule, ir, relay

    class Tagger(relay.ExprMutator):
        count = 0

        def visit_call(self, call):
            operands = [self.visit(operand) for operand in call.args]
            self.count += 1
            span = ir.Span(ir.SourceName(f"tag{self.count}"), 0, 0, 0, 0)
            return relay.Call(call.op, operands, call.attrs, call.type_args, span)

    return relay.transform.InferType()(IRModule.from_expr(Tagger().visit(module["main"])))


def homes(module):
    """Each tag's operators, with their regions and composites."""
    from tvm import ir, relay

    found = {}

    class Finder(relay.ExprVisitor):
        def __init__(self, region, composite):
            super().__init__()
            self.place = region, composite

        def visit_call(self, call):
            for operand in call.args:
                self.visit(operand)
            if isinstance(call.op, ir.Op):
                if call.span:
                    found.setdefault(call.span.source_name.name, set()).add((call.op.name, *self.place))
                return
            callee = module[call.op] if isinstance(call.op, ir.GlobalVar) else call.op
            attrs = {key: str(value) for key, value in (callee.attrs or {}).items()}
            Finder(self.place[0] or attrs.get("global_symbol"), self.place[1] or attrs.get("Composite")).visit(
                callee.body
            )

    Finder(None, None).visit(module["main"].body)
    return found


def without_spans(module):
    return re.sub(r" span=tag\d+:0:0", "", module.astext(show_meta_data=False))


def offload(module, parameters, passes):
    from tvm import relay, transform
    from tvm.relay.dataflow_pattern import is_op, wildcard

    convolution = is_op("nn.conv2d")(wildcard(), wildcard())
    biased = convolution.optional(lambda x: (is_op("add") | is_op("nn.bias_add"))(x, wildcard()))
    table = [
        ("npu.conv2d", biased.optional(is_op("nn.relu"))),
        ("npu.add", is_op("add")(wildcard(), wildcard())),
        ("npu.dense", is_op("nn.dense")(wildcard(), wildcard())),
    ]
    module["main"] = relay.build_module.bind_params_by_name(module["main"], parameters)
    steps = [getattr(relay.transform, name)(*arguments) for name, *arguments in passes]
    steps += [relay.transform.MergeComposite(table), relay.transform.AnnotateTarget("npu")]
    steps += [relay.transform.MergeCompilerRegions(), relay.transform.PartitionGraph(), relay.transform.InferType()]
    with transform.PassContext(opt_level=4):
        return transform.Sequential([relay.transform.InferType(), *steps])(module)


def network():
    """Identical residual blocks, with something for each simplifying pass to do."""
    import numpy as np
    from tvm import IRModule, relay

    parameters, rng = {}, np.random.default_rng(0)

    def weight(*shape):
        name = f"w{len(parameters)}"
        parameters[name] = rng.uniform(0.5, 1, shape).astype("float32")
        return relay.var(name, shape=shape)

    def normalised(x):
        return relay.nn.batch_norm(x, *(weight(4) for _ in range(4)))[0]

    def convolved(x):
        return relay.nn.conv2d(x, weight(4, 4, 3, 3), padding=(1, 1), channels=4, kernel_size=(3, 3))

    x = relay.var("x", shape=(1, 4, 8, 8))
    for _ in range(3):
        inner = relay.nn.relu(normalised(relay.nn.bias_add(convolved(x), weight(4))))
        x = relay.nn.relu(normalised(convolved(inner)) + x)
    x = relay.tanh(relay.exp(x)) * relay.sigmoid(relay.exp(x))
    x = relay.nn.dropout(relay.nn.batch_flatten(x))
    x = relay.nn.softmax(relay.nn.dense(x, relay.transpose(weight(256, 10))))
    return IRModule.from_expr(x), parameters


SIMPLIFY = [("SimplifyInference",), ("FoldConstant",)]
PIPELINES = {
    "plain": [],
    "decomposed": [("SimplifyInference",), ("CanonicalizeOps",)],
    "folded": [*SIMPLIFY, ("FoldScaleAxis",), ("FoldConstant",), ("SimplifyExpr",), ("FoldConstant",)],
    "layout": [*SIMPLIFY, ("ConvertLayout", {"nn.conv2d": ["NHWC", "HWIO"]}), ("FoldConstant",)],
    "precision": [*SIMPLIFY, ("ToMixedPrecision",), ("FoldConstant",), ("FastMath",)],
    "merged": [("EliminateCommonSubexpr",), ("CanonicalizeOps",), ("FoldConstant",)],
}


@pytest.mark.parametrize("pipeline", PIPELINES)
def test_operators_are_where_their_spans_went(pipeline):
    module, parameters = network()
    module = tagged(module)
    source, labelled = without_spans(module), opmap.report(module, module)
    partitioned = offload(module, parameters, PIPELINES[pipeline])
    report, truth = opmap.report(source, without_spans(partitioned)), homes(partitioned)
    assert not mismatch(report)
    compared = 0
    for operator, label in zip(report.operators, labelled.operators, strict=True):
        assert operator.status != "unknown", operator.text
        assert operator.status != "removed" or label.name not in truth, operator.text
        if wanted := {place[1:] for place in truth.get(label.name, ()) if place[0] == operator.op}:
            assert {(place.region, place.composite) for place in operator.placements} == wanted, operator.text
            compared += 1
    assert compared


@pytest.mark.parametrize("passes", ["FakeQuantizationToInteger", "CombineParallelConv2D", "FoldExplicitPadding", "qnn"])
def test_what_a_real_pass_does_is_no_mismatch(passes):
    import numpy as np
    from tvm import IRModule, relay

    def real(x):
        return relay.qnn.op.dequantize(x, relay.const(0.5), relay.const(0))

    def convolved(x):
        weights = real(relay.const(np.ones((4, 4, 3, 3), "int8")))
        return relay.nn.conv2d(x, weights, channels=4, kernel_size=(3, 3))

    def quantised(x):
        return relay.qnn.op.quantize(x, relay.const(0.5), relay.const(0))

    x = real(quantised(relay.nn.relu(convolved(real(relay.var("x", shape=(1, 4, 12, 12), dtype="int8"))))))
    x = convolved(relay.nn.pad(relay.erf(x), ((0, 0), (0, 0), (1, 1), (1, 1))))
    y = relay.nn.relu(convolved(x)) + relay.clip(convolved(x), 0, 6) + convolved(x)
    source = relay.transform.InferType()(IRModule.from_expr(y))
    text = source.astext()
    rewrite = relay.qnn.transform.CanonicalizeOps if passes == "qnn" else getattr(relay.transform, passes)
    compiled = relay.transform.InferType()(rewrite()(source)).astext()
    assert compiled != text
    assert not mismatch(opmap.report(text, compiled))
