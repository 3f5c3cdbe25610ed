"""Expanding an operator by its function body: the one that ONNX defines, or the model's own."""

from collections.abc import Sequence
from typing import Any

import onnx
import onnx_ir as ir

from opmap.formats.onnx.fixing.builder import DoesNotApplyError, require
from opmap.formats.onnx.fixing.execution import operands_of
from opmap.formats.onnx.fixing.rule import Site, rule

# Their bodies overflow where the operator does not, or take a variance as the difference of two large numbers.
_UNSTABLE = ("GroupNormalization", "LayerNormalization", "MeanVarianceNormalization", "ReduceLogSumExp", "Softplus")
# Their bodies are random, divide 0 by 0, and let infinity through.
_INEXACT = ("Bernoulli", "DynamicQuantizeLinear", "Clip")


@rule("expand", "the operators of its function body", "*")
def expand(site: Site, *inputs: ir.Value | None) -> Any:
    """Equal by definition. What the body computes from static shapes is folded."""
    body = site.facts.model.functions.get(site.node.op_identifier()) or _standard_body(site)
    return inline(site, body, inputs)[: len(site.node.outputs)]


def inline(site: Site, body: ir.Function | ir.Graph, inputs: Sequence[ir.Value | None], scope: Any = None) -> list[Any]:
    """Copy a function or a subgraph into the replacement, and return its results.

    `scope` has the copies of the values that a nested subgraph reads from those around it.
    """
    values = dict(scope or {each: each for each in operands_of(site.node)})
    values.update(zip(body.inputs, inputs, strict=False))
    for weight in body.initializers.values() if isinstance(body, ir.Graph) else ():
        values.setdefault(weight, site.op.constant(site.constant(weight)))
    for node in body:
        operands: list[Any] = [values.get(each) for each in node.inputs]
        if node.op_type == "If":
            results = inline(site, taken_branch(site, node, operands[0]), [], values)
            values.update(zip(node.outputs, results, strict=True))
            continue
        arguments = {name: _resolved(site, body, each) for name, each in node.attributes.items()}
        if node.op_type == "CastLike":
            made = site.op.cast(operands[0], site.dtype(operands[1]))
        elif (node.op_type == "Cast" and arguments["to"].value == operands[0].dtype) or node.op_type == "Identity":
            made = operands[0]
        elif node.op_type == "Constant":
            ((name, given),) = arguments.items()
            made = site.op.constant(given.value.numpy() if name == "value" else given.value)
        else:
            made = site.op.call(node.op_type, *operands, _outputs=len(node.outputs), _domain=node.domain, **arguments)
        for old, new in zip(node.outputs, made if isinstance(made, list) else [made], strict=True):
            values[old] = _folded(site, new)
    return [values.get(each) for each in body.outputs]


def taken_branch(site: Site, node: ir.Node, condition: ir.Value) -> Any:
    """The subgraph that an If runs, if its condition is constant."""
    return node.attributes["then_branch" if site.constant(condition).item() else "else_branch"].as_graph()


def _standard_body(site: Site) -> ir.Function:
    """That for the model's opset, or else for the next, whose operators the model's may have too."""
    node, schema = site.node, site.facts.schema(site.node)
    require(schema and site.name not in (*_UNSTABLE, *_INEXACT))
    versions = sorted([*schema.function_opset_versions, *schema.context_dependent_function_opset_versions])
    require(versions)
    opset = site.facts.model.opset_imports[node.domain]
    version = max((each for each in versions if each <= opset), default=versions[0])
    if version in schema.function_opset_versions:
        data = schema.get_function_with_opset_version(version)
    else:
        types = [b"" if each is None else site.facts.type_proto(each).SerializeToString() for each in node.inputs]
        call = ir.serde.serialize_node(node).SerializeToString()
        try:
            data = schema.get_context_dependent_function_with_opset_version(version, call, types)
        except (RuntimeError, ValueError, onnx.shape_inference.InferenceError) as error:
            raise DoesNotApplyError from error
    proto = onnx.FunctionProto.FromString(data)
    require(proto.node)
    computed = {name for each in proto.node for name in each.output}
    for name in set(proto.output) - computed:  # an optional result that the call does not ask for
        proto.node.add(op_type="Identity", input=[""], output=[name])
    return ir.serde.deserialize_function(proto)


def _resolved(site: Site, body: Any, attribute: ir.Attr) -> Any:
    """An attribute of the body may refer to one of the call, or to its default."""
    require(attribute.type not in (ir.AttributeType.GRAPH, ir.AttributeType.GRAPHS))
    if (name := attribute.ref_attr_name) is None:
        return attribute
    require(isinstance(body, ir.Function))
    default = body.attributes.get(name)
    value = site.argument(name, default and default.value)
    return None if value is None else ir.Attr(attribute.name, attribute.type, value)


def _folded(site: Site, value: Any) -> Any:
    node = value and value.producer()
    if node is None or node.graph is not None:
        return value
    site.facts.note([node])
    array = site.facts.constant(value)
    return value if array is None else site.op.constant(array)
