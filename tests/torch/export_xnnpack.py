"""Each way of lowering a program to XNNPACK, in one script so that PyTorch is imported once."""

import logging
from pathlib import Path

import networks
import records
import torch
from executorch import exir
from executorch.backends.xnnpack.partition.config.xnnpack_config import ConfigPrecisionType
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir.backend.backend_api import to_backend
from torchao.quantization import Int8DynamicActivationIntxWeightConfig, PerGroup, quantize_

logger = logging.getLogger("executorch.backends.xnnpack.partition")
logger.setLevel(logging.DEBUG)
logger.addHandler(handler := logging.FileHandler("plain.log"))


def lower(name, program):
    torch.export.save(program, f"{name}.pt2")
    edge = exir.to_edge_transform_and_lower(program, partitioner=[XnnpackPartitioner()])
    records.save(edge, f"{name}-edge")
    return edge


edge = lower("plain", networks.export(networks.Classifier))
logger.removeHandler(handler)
Path("plain.pte").write_bytes(edge.to_executorch().buffer)
exir.save(edge.exported_program(), "late-edge.pt2")

lower("strict", networks.export(networks.Classifier, strict=True).run_decompositions())

# One partitioner after another, on two methods.
edge = exir.to_edge({"forward": networks.export(networks.Mixer), "classify": networks.export(networks.Classifier)})
edge.transform([]).to_backend(XnnpackPartitioner(config_precisions=ConfigPrecisionType.STATIC_QUANT)).to_backend(
    XnnpackPartitioner()
)

to_backend(exir.to_edge(networks.export(networks.Keyword)).exported_program(), XnnpackPartitioner())

# Weights in one of torchao's own kinds of tensor, for `opmap compile`.
model = torch.nn.Sequential(torch.nn.Linear(32, 8)).eval()
quantize_(model, Int8DynamicActivationIntxWeightConfig(weight_dtype=torch.int4, weight_granularity=PerGroup(32)))
torch.export.save(torch.export.export(model, (torch.randn(1, 32),)), "torchao.pt2")
