"""Partitions a program for Core ML, and saves the partitioner's log and the table of get_delegation_info."""

import logging
from pathlib import Path

import torch
from executorch import exir
from executorch.backends.apple.coreml.partition import CoreMLPartitioner
from executorch.devtools.backend_debug import get_delegation_info
from tabulate import tabulate


class Network(torch.nn.Module):
    def forward(self, x):
        return torch.add(torch.acosh(x.relu()).sin(), x, alpha=2).sigmoid()


logging.getLogger(CoreMLPartitioner.__module__).addHandler(logging.FileHandler("core_ml.log"))
program = torch.export.export(Network(), (torch.ones(1, 8),))
torch.export.save(program, "model.pt2")
partitioner = CoreMLPartitioner(skip_ops_for_coreml_delegation=["aten.sin.default"])
edge = exir.to_edge(program).to_backend(partitioner).exported_program()
exir.save(edge, "edge.pt2")
info = get_delegation_info(edge.graph_module)
table = tabulate(info.get_operator_delegation_dataframe(), headers="keys", tablefmt="fancy_grid")
Path("table.log").write_text(f"{info.get_summary()}{table}\n", encoding="utf-8")
