"""Ask OpenVINO which operators a device takes: `python openvino_table.py model.onnx NPU > table.csv`."""

import csv
import sys

import onnx
import openvino

path, device = sys.argv[1:]
core = openvino.Core()
model = core.read_model(path)
supported = core.query_model(model, device)

# OpenVINO splits some operators, and keeps only the name of the result. So a refusal is passed on to the next name.
nodes = onnx.load(path, load_external_data=False).graph.node
results = {node.output[0] for node in nodes}
refused: dict[str, bool] = {}
table = csv.writer(sys.stdout, lineterminator="\n")
table.writerow(["operator", "target"])
for op in model.get_ordered_ops():
    name, operands = op.get_friendly_name(), [value.get_node().get_friendly_name() for value in op.input_values()]
    refused[name] = name not in supported or any(refused[operand] for operand in operands)
    if op.get_type_name() != "Result" and (named := results & op.output(0).get_names()):
        table.writerows([result, "host" if refused[name] else f"openvino-{device.lower()}"] for result in sorted(named))
        refused[name] = False
