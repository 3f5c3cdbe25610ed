"""A small model, and what the toolkit and a board print for it, in the layouts of several releases."""

from tests.onnx.models import Model

# A row: kind, device, shapes read, shape written, cycles, microseconds, name.
IMAGE, TURNED = "(1,8,16,16)", "(1,16,8,16)"
LAYERS = [
    ("InputOperator", "CPU", "\\", IMAGE, 0, 5, "InputOperator:x"),
    ("Conv", "NPU", f"{IMAGE},(8,8,1,1)", IMAGE, 300, 20, ""),
    ("ConvRelu", "NPU", f"{IMAGE},(8,8,3,3)", IMAGE, 2304, 100, "Conv:/Conv_0"),
    ("Celu", "CPU", IMAGE, IMAGE, 0, 400, "Celu:/Celu_2"),
    ("exSwish", "NPU", IMAGE, IMAGE, 0, 30, "exSwish:/Mul_4_2exswish"),
    ("Transpose", "CPU", IMAGE, TURNED, 0, 250, "Transpose:t4_0_tp"),
    ("Conv", "NPU", f"{TURNED},(16,16,1,1)", TURNED, 512, 40, "Conv:t4_0_tp_conv"),
    ("Transpose", "NPU", TURNED, IMAGE, 0, 10, "Transpose:t4_0_tp_conv_tp"),
    ("OutputOperator", "CPU", IMAGE, "\\", 0, 15, "OutputOperator:t5_0"),
]
REWRITES = """I rknn-toolkit2 version: 2.5.0
D base_optimize ...
D base_optimize done.
D fuse_ops results:
D     fuse_sigmoid_mul_to_exswish: remove node = ['/Sigmoid_3', '/Mul_4'], add node = ['/Mul_4_2exswish']
D     convert_cumsum_to_einsum: remove node = ['/CumSum_5'], add node = ['/CumSum_5#1']
D     convert_einsum_to_conv: remove node = ['/CumSum_5#1'], add node = ['t4_0_tp', 't4_0_tp_conv', 't4_0_tp_conv_tp']
D fuse_ops done.
"""
TOO_WIDE = (
    "Transpose will fallback to CPU, because input shape has exceeded the max limit, height(16) * width(16) = 256"
)
RULE = "-" * 60
SCRIPT = """
import sys
from rknn.api import RKNN
toolkit = RKNN(verbose=sys.argv[1] == "verbose")
toolkit.config(target_platform=sys.argv[2])
toolkit.load_onnx("model.onnx")
print("building")
toolkit.build(do_quantization=False)
toolkit.export_rknn("model.rknn")
print("done")
"""


def model(activation="Relu", kernel=3, channels=8, between=None, after=None):
    """The arguments edit it. Operators keep their names."""
    net = Model()
    x = net.input("x", [1, 8, 16, 16])
    x = net.add("Conv", x, net.weight(channels, 8, kernel, kernel), **convolution(kernel))
    x = net.add("Celu", net.add(activation, x), alpha=1.0)
    x = net.add("Mul", x, net.add("Sigmoid", x))
    x = net.add("CumSum", x, net.constant(3, "int64"))
    net.nodes[1].name = "/Relu_1"
    if between:
        net.nodes.insert(2, net.onnx.helper.make_node(between, ["t1_0"], ["added"], "/added"))
        net.nodes[3].input[0] = "added"
    return finished(net, net.add(after, x) if after else x)


def convolution(kernel):
    """The toolkit needs every attribute."""
    sizes = {"kernel_shape": [kernel] * 2, "pads": [kernel // 2] * 4}
    return {**sizes, "strides": [1, 1], "dilations": [1, 1], "group": 1}


def finished(net, *outputs, opset=17):
    """With the outputs' shapes, which the toolkit needs."""
    return net.onnx.shape_inference.infer_shapes(net.bytes(*outputs, opset=opset)).SerializeToString()


def table(timed=False, old=False, scale=1):
    """Releases before 2.1 have a column for each count of cycles, and the time even when they build."""
    cycles_header = "DDR Cycles  NPU Cycles  Total Cycles" if old else "Cycles(DDR/NPU/Total)"
    timing_header = "Time(us)  MacUsage(%)  WorkLoad(0/1/2)" * (timed or old)
    lines = [f"ID  OpType  DataType Target InputShape  OutputShape  {cycles_header}  {timing_header}  RW(KB)  FullName"]
    lines += [RULE] * (not old)
    for number, (kind, device, reads, writes, cycles, time, name) in enumerate(LAYERS, int(timed)):
        estimate = ("  " if old else "/").join(map(str, (cycles // 2, cycles, cycles)))
        load = "100.0%/0.0%/0.0%" + " - Up:0.0%" * old
        timing = f"{time * scale * timed}  {'3.50/0.00/0.00' * bool(cycles)}  {load}" * (timed or old)
        lines.append(f"{number}  {kind}  FLOAT16  {device}  {reads}  {writes}  {estimate}  {timing}  4  {name}")
    return lines + [RULE] * (not old)


def native_half(old=False):
    lines = [">>>>>> start: rknn::RKNNSetOpTargetPass", TOO_WIDE, ">>>>>> start: rknn::RKNNModelBuildPass"]
    lines += [*table(old=old), "<<<<<<<< end: rknn::RKNNModelBuildPass"]
    for number, tensor in ((1, "x"), (3, "t1_0"), (5, "t4_0")):
        lines.append(f"{number} {LAYERS[number][0]} {tensor} FLOAT16 NC1HWC2 {IMAGE} (1,1,16,16,8) | 0x0 0x1000 0x1000")
    sizes = ("12288", "1536") if old else ("12KB", "1.5KB")
    lines += [f"Total Internal Memory Size: {sizes[0]}", f"Total Weight Memory Size: {sizes[1]}"]
    reason = "No lowering found for: /Celu_2, node type = Celu, use CustomOperatorLower instead.\n"
    return "".join(f"D RKNN: [12:00:00.000] {line}\n" for line in lines) + reason


def log(old=False):
    return REWRITES + native_half(old)


def eval_perf(old=False, scale=1):
    total = f"Total Operator Elapsed{' Per Frame' * (not old)} Time(us): {870 * scale}"
    return "\n".join([*table(True, old, scale), total, ""])


def places(report):
    return [(each.op, *{place.region or place.target for place in each.placements}) for each in report.operators]


def layers_of(report, operator):
    """The kinds of the operator's layers."""
    return [report.program[line].partition(" = ")[2].split()[0] for line in operator.counterparts]
