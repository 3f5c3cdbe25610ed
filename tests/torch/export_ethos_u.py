"""An export script as a user of an Ethos-U writes it. It also saves what the tests compare opmap's report with."""

import logging
from pathlib import Path

import networks
import records
import torch
from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
from executorch.exir import to_edge_transform_and_lower
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

logging.getLogger("executorch.backends.arm.tosa.partitioner").setLevel(logging.INFO)


def lower(network, target, prefix=""):
    spec = EthosUCompileSpec(target)
    spec.dump_intermediate_artifacts_to(f"{prefix}intermediates")
    quantizer = EthosUQuantizer(spec)
    quantizer.set_global(get_symmetric_quantization_config())

    program = networks.export(network)
    inputs = program.example_inputs[0]
    torch.export.save(program, f"{prefix}float.pt2")
    observed = prepare_pt2e(program.module(check_guards=False), quantizer)
    observed(*inputs)
    quantized = torch.export.export(convert_pt2e(observed), inputs)
    torch.export.save(quantized, f"{prefix}quantized.pt2")

    edge = to_edge_transform_and_lower(quantized, partitioner=[EthosUPartitioner(spec)])
    records.save(edge, f"{prefix}edge")
    return edge


attention = lower(networks.Attention, "ethos-u85-256", "attention-").to_executorch()
Path("attention-arena").write_text(str(attention.executorch_program.execution_plan[0].non_const_buffer_sizes[1]))
Path("model.pte").write_bytes(lower(networks.Keyword, "ethos-u55-128").to_executorch().buffer)
