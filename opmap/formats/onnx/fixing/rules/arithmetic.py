"""Rules that write arithmetic in other operators."""

import onnx_ir as ir

from opmap.formats.onnx.fixing.rule import Site, rule


@rule("divide", "a Div", lambda op, x, y: op.Mul(x, op.Reciprocal(y)))
def divide(site: Site, x: ir.Value, y: ir.Value) -> ir.Value:
    return site.op.Div(x, y)
