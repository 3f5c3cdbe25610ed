"""Relax against Relay, on large pairs of identical residual blocks: `python -m tests.benchmarks.relax [OPERATORS]`.

`chain` and `fanout` are as FuseTIR leaves them, `regions` as FuseOpsByPattern does, and `rewrites` has in every block
a decomposed batch norm and a kernel that no rule explains.
"""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from tests.benchmarks import relay
from tests.benchmarks.measuring import apart, compare, measure, opmap, show
from tests.relax.scripts import call_tir, constant, function, module, primfunc

_CONV = 'strides=[1, 1], padding=[0, 0, 0, 0], dilation=[1, 1], groups=1, data_layout="NCHW", kernel_layout="OIHW"'
_KERNELS = {"fused_conv2d_relu": 2, "fused_conv2d_add_relu": 3, "fused_conv2d_subtract_divide_multiply_add": 6}


def pair(shape, operators):
    source, compiled, functions, ends = [], [], [], []
    x = "x"
    for block in range(operators // 5):
        a, b, c, d, y = (f"lv{5 * block + step}" for step in range(5))
        weights = [constant(6 * block + index) for index in range(6)]
        source.append(f"{a}: $ = R.nn.conv2d({x}, {weights[0]}, {_CONV})")
        if shape == "rewrites":
            source.append(f"{b}_all: R.Tuple($, $, $) = R.nn.batch_norm({a}, {', '.join(weights[2:])}, axis=1)")
            source.append(f"{b}: $ = {b}_all[0]")
        else:
            source.append(f"{b}: $ = R.nn.relu({a})")
        rest = [f"{c}: $ = R.nn.conv2d({b}, {weights[1]}, {_CONV})", f"{d}: $ = R.add({c}, {x})"]
        rest.append(f"{y}: $ = R.nn.relu({d})")
        source += rest
        if shape == "regions":
            functions.append(_region(f"fused_relax_nn_conv2d_relax_nn_relu{block}_npu"))
            compiled += [f"{b}: $ = cls.fused_relax_nn_conv2d_relax_nn_relu{block}_npu({x}, {weights[0]})", *rest]
        elif shape == "rewrites":
            compiled.append(call_tir(b, "fused_conv2d_subtract_divide_multiply_add", x, weights[0], *weights[2:]))
            compiled.append(call_tir(c, "vendor_copy", b))
            compiled.append(call_tir(y, "fused_conv2d_add_relu", c, weights[1], x))
        else:
            compiled.append(call_tir(b, "fused_conv2d_relu", x, weights[0]))
            compiled.append(call_tir(y, "fused_conv2d_add_relu", b, weights[1], x))
        ends.append(y)
        x = "x" if shape == "fanout" else y
    if shape == "fanout":
        x = "gv"
        source.append(f"gv: $ = R.concat(({', '.join(ends)}), axis=1)")
        compiled.append(call_tir("gv", "concatenate", *ends))
        functions.append(primfunc("concatenate", len(ends)))
    if shape != "regions":
        functions += [primfunc(name, operands) for name, operands in {**_KERNELS, "vendor_copy": 1}.items()]
    first, second = (function("\n".join([*lines, f"return {x}"])) for lines in (source, compiled))
    return module(first).encode(), module(*functions, second).encode()


def _region(name):
    body = f"lv: $ = R.nn.conv2d(x_1, w_1, {_CONV})\ngv: $ = R.nn.relu(lv)\nreturn gv"
    inner = function(body, "local_func", "x_1 w_1", '"Composite": "npu.conv2d_relu"')
    return function(f"{inner}\noutput: $ = local_func(x, w)\nreturn output", name, "x w", '"Codegen": "npu"')


def _write(folder, make, shape, operators):
    paths = [Path(folder, f"{make.__module__}-{side}") for side in ("source", "partitioned")]
    for path, data in zip(paths, make(shape, operators), strict=True):
        path.write_bytes(data)
    return paths


def main(operators=100_000, runs=2):
    for shape in ("chain", "fanout", "regions", "rewrites"):
        with TemporaryDirectory() as folder:
            files = [apart(_write, folder, make, shape, operators) for make in (pair, relay.pair)]
            ours, theirs = measure(*(opmap("report", *each, "--format", "json") for each in files), runs=runs)
        compare(f"Relax, {operators:,} operators ({shape}), against Relay", ours, theirs, 2.5)
        show("  its memory, against 1 GiB", ours.mebibytes / 1024, 1, "")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
